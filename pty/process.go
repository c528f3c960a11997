// Package pty starts programs, on a pseudo-terminal or a pipe, and ends them
// with everything they started.
//
// A Process is a session leader and a non-blocking descriptor. While it is
// quiet it costs one parked goroutine: no thread, no timer and no buffer.
//
// A tree is the leader, every process that carries the run's token, and
// whatever descends from those or shares a session with them. The process
// table is read only to end or count a tree, and a PID counts only together
// with its start time.
package pty

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	creack "github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Grace is how long a tree should get to end by itself. Agent CLIs were
// measured to need about 0.6 s to save their state.
const Grace = 3 * time.Second

// Spec describes a program to start.
type Spec struct {
	Argv       []string // Argv[0] is a path
	Env        []string // the whole environment; a later entry overrides an earlier
	Dir        string
	Cols, Rows int
	// Token is unique to this run. It goes into the environment, so that
	// processes which leave the tree can be found later.
	Token string
	// Output gets every byte, in order, from one goroutine at a time. The slice
	// is valid only during the call. Output must not block: floods take turns.
	Output func([]byte)
	// Stdin and Stderr, if set, take the place of the terminal or, for Run, of no input and Output.
	Stdin, Stderr *os.File
	// Grace is how long Run lets the tree take to end. Zero means the usual.
	Grace time.Duration
}

// Process is a started program. Its methods are safe for concurrent use.
type Process struct {
	id     Identity
	file   *os.File
	conn   syscall.RawConn
	tty    string // the path of the program's end
	input  input
	reader reader
	exit   Exit // set before done is closed
	done   chan struct{}
	stop   sync.Once
}

// Start runs a program on a new pseudo-terminal.
func Start(spec Spec) (*Process, error) {
	master, tty, err := creack.Open()
	if err != nil {
		return nil, fmt.Errorf("cannot open a terminal: %w; close some panels or raise the system's limit", err)
	}
	defer master.Close()
	defer tty.Close()
	if err := unix.IoctlSetWinsize(int(tty.Fd()), unix.TIOCSWINSZ, winsize(spec.Cols, spec.Rows)); err != nil {
		return nil, fmt.Errorf("cannot size a terminal: %w", err)
	}
	if err := expectUTF8(int(tty.Fd())); err != nil {
		return nil, fmt.Errorf("cannot set up a terminal: %w", err)
	}
	p, err := launch(spec, master, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1})
	if err == nil {
		p.tty = tty.Name()
	}
	return p, err
}

// Run runs a program with no terminal and no input, and gives its standard
// output and error to spec.Output. The whole tree has ended when Run returns.
// The error is the context's if that cut the run short.
func Run(ctx context.Context, spec Spec) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	began := time.Now()
	p, err := startPiped(spec)
	if err != nil {
		return Exit{}, err
	}
	select {
	case <-p.done:
		if leftNothing(p.id, time.Since(began)) {
			return p.exit, nil
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	p.Stop(cmp.Or(spec.Grace, Grace))
	return p.Exit(), err
}

func startPiped(spec Spec) (*Process, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer theirs.Close()
	return launch(spec, ours, null, theirs, &syscall.SysProcAttr{Setsid: true})
}

// launch starts the program on stdin and stdout and reads from a copy of ours.
func launch(spec Spec, ours, stdin, stdout *os.File, attr *syscall.SysProcAttr) (*Process, error) {
	if len(spec.Argv) == 0 {
		return nil, errors.New("cannot start an empty command")
	}
	file, conn, err := unwatched(ours)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", spec.Argv[0], err)
	}
	pid, err := syscall.ForkExec(spec.Argv[0], spec.Argv, &syscall.ProcAttr{
		Dir:   spec.Dir,
		Env:   withToken(spec.Env, spec.Token),
		Files: []uintptr{cmp.Or(spec.Stdin, stdin).Fd(), stdout.Fd(), cmp.Or(spec.Stderr, stdout).Fd()},
		Sys:   attr,
	})
	if err != nil {
		file.Close()
		if _, dirErr := os.Stat(spec.Dir); spec.Dir != "" && dirErr != nil {
			err = dirErr
		}
		return nil, fmt.Errorf("cannot start %s: %w", spec.Argv[0], err)
	}
	p := &Process{id: identify(pid, spec.Token), file: file, conn: conn, done: make(chan struct{})}
	p.input.conn, p.reader.conn, p.reader.input = conn, conn, make(chan struct{}, 1)
	if p.reader.output = spec.Output; spec.Output == nil {
		p.reader.output = func([]byte) {}
	}
	alive, exited := context.WithCancel(context.Background())
	p.input.alive = alive
	onExit(pid, func(exit Exit) {
		p.exit = exit
		exited()
	})
	go func() {
		p.reader.run(alive)
		file.Close()
		close(p.done)
	}()
	return p, nil
}

// unwatched returns a non-blocking copy of f that the runtime's poller does not watch, since the
// poller wakes the process for all that it does watch, whether or not anybody is waiting.
func unwatched(f *os.File) (*os.File, syscall.RawConn, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	_ = unix.SetNonblock(fd, false) // NewFile watches what is non-blocking
	file := os.NewFile(uintptr(fd), f.Name())
	if err := unix.SetNonblock(fd, true); err != nil {
		file.Close()
		return nil, nil, err
	}
	conn, err := file.SyscallConn()
	return file, conn, err
}

// watch lends use a copy of a descriptor that the poller does watch, and whose waits end with alive.
// It fails when the process has no descriptor to spare, or the terminal is closed.
func watch(alive context.Context, of syscall.RawConn, use func(syscall.RawConn)) error {
	var fd int
	var err error
	if closed := of.Control(func(ours uintptr) { fd, err = unix.FcntlInt(ours, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil || err != nil {
		return cmp.Or(closed, err)
	}
	file := os.NewFile(uintptr(fd), "terminal")
	defer file.Close()
	defer context.AfterFunc(alive, func() { _ = file.SetDeadline(time.Unix(1, 0)) })()
	conn, err := file.SyscallConn()
	if err == nil {
		use(conn)
	}
	return err
}

// withToken keeps only the last value of each variable, since programs differ on which one counts.
func withToken(env []string, token string) []string {
	return (&exec.Cmd{Env: append(slices.Clip(env), tokenPrefix+token)}).Environ()
}

// expectUTF8 makes the line discipline erase a whole character, not one byte.
func expectUTF8(tty int) error {
	modes, err := unix.IoctlGetTermios(tty, getTermios)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(tty, setTermios, modes)
}

func winsize(cols, rows int) *unix.Winsize {
	clamp := func(n int) uint16 { return uint16(min(max(n, 1), math.MaxUint16)) }
	return &unix.Winsize{Col: clamp(cols), Row: clamp(rows)}
}

// Resize sets the terminal's size. After the program's exit it does nothing.
func (p *Process) Resize(cols, rows int) (err error) {
	// Control fails only once the terminal is closed.
	_ = p.conn.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, winsize(cols, rows))
	})
	return err
}

// Done is closed once the leader has exited and its output has been delivered,
// even if another process still holds the terminal.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit says how the leader ended. It is the zero value until Done is closed.
func (p *Process) Exit() Exit {
	select {
	case <-p.done:
		return p.exit
	default:
		return Exit{}
	}
}

// Identity names the tree in a form that outlives this process.
func (p *Process) Identity() Identity { return p.id }

// Stop asks the whole tree to end, kills what is left after grace, and waits
// for Done. It also works after the leader's exit, and more than once.
func (p *Process) Stop(grace time.Duration) {
	p.stop.Do(func() {
		Reap([]Identity{p.id}, grace)
		select {
		case <-p.done:
		case <-time.After(killWait):
		}
	})
}
