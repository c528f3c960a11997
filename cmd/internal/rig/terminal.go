package rig

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"caucus/term"
)

// Terminal is the user's terminal: a real PTY whose far end is an emulator.
type Terminal struct {
	// Emulator shows what the program drew, and answers its queries.
	Emulator *term.Terminal

	w       *World
	cmd     *exec.Cmd
	master  *os.File
	modes   xterm.State // of the tty, before the program started
	changed chan struct{}
	drained chan struct{} // closed when nothing more can be read
	exited  chan struct{}

	reading sync.Mutex // held while paused
	mu      sync.Mutex
	raw     []byte
}

// Open runs caucus in a terminal.
func (w *World) Open(cols, rows int, args ...string) *Terminal {
	w.t.Helper()
	return w.OpenCommand(cols, rows, w.Command(args...))
}

// OpenCommand runs a prepared command in a terminal, which hangs up when the test ends.
func (w *World) OpenCommand(cols, rows int, cmd *exec.Cmd) *Terminal {
	w.t.Helper()
	t := &Terminal{w: w, cmd: cmd, changed: make(chan struct{}, 1), drained: make(chan struct{}), exited: make(chan struct{})}
	tty := t.openPTY()
	defer tty.Close()
	t.Emulator = term.New(term.Options{Cols: cols, Rows: rows, History: 1000, Reply: func(b []byte) {
		_, _ = t.master.Write(b) // a query may outlive its program
	}})
	t.Emulator.SetHost(term.Host{Foreground: term.RGB(0xdd, 0xdd, 0xdd), Background: term.RGB(0x1e, 0x1e, 0x1e)})
	t.Resize(cols, rows)
	t.modes = t.ttyModes()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	w.must(cmd.Start())
	go t.read()
	go func() {
		_ = cmd.Wait() // Wait reports the exit code
		close(t.exited)
	}()
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("terminal of %v:\n%s", cmd.Args[1:], t.Screen())
		}
		t.Hangup()
	})
	return t
}

// openPTY sets master to a non-blocking file, since closing a blocking one under a reader hangs nothing up.
func (t *Terminal) openPTY() (tty *os.File) {
	blocking, tty, err := pty.Open()
	t.w.must(err)
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	t.w.must(err)
	t.w.must(unix.SetNonblock(fd, true))
	t.master = os.NewFile(uintptr(fd), blocking.Name())
	return tty
}

func (t *Terminal) read() {
	defer close(t.drained)
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.master.Read(buffer)
		if err != nil {
			return
		}
		t.reading.Lock()
		t.mu.Lock()
		t.raw = append(t.raw, buffer[:n]...)
		t.mu.Unlock()
		_, _ = t.Emulator.Write(buffer[:n]) // never fails
		t.reading.Unlock()
		nudge(t.changed)
	}
}

// Pause stops reading, like a stalled connection, until resume is called.
func (t *Terminal) Pause() (resume func()) {
	t.reading.Lock()
	resume = sync.OnceFunc(t.reading.Unlock)
	t.w.t.Cleanup(resume)
	return resume
}

// Process is the program that the terminal started.
func (t *Terminal) Process() *os.Process { return t.cmd.Process }

// Type sends keys in one write.
func (t *Terminal) Type(keys string) {
	t.w.t.Helper()
	t.w.must(t.master.SetWriteDeadline(time.Now().Add(Patience)))
	_, err := t.master.WriteString(keys)
	t.w.must(err)
}

// Paste sends text as a terminal does: between markers if the program asked for them.
func (t *Terminal) Paste(text string) {
	t.w.t.Helper()
	if t.Emulator.Modes().BracketedPaste {
		text = "\x1b[200~" + text + "\x1b[201~"
	}
	t.Type(text)
}

// Resize changes the window, which signals the program.
func (t *Terminal) Resize(cols, rows int) {
	t.w.t.Helper()
	t.Emulator.Resize(cols, rows)
	t.w.must(pty.Setsize(t.master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))
}

// Hangup closes the terminal under the program.
func (t *Terminal) Hangup() { t.master.Close() }

// Raw is every byte that the program has written.
func (t *Terminal) Raw() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.raw)
}

// Screen is the visible rows, joined by newlines.
func (t *Terminal) Screen() string { return join(t.Emulator.Text()) }

func join(screen term.TextScreen) string {
	rows := make([]string, len(screen.Rows))
	for y, row := range screen.Rows {
		rows[y] = row.Text
	}
	return strings.Join(rows, "\n")
}

// Await waits for a whole frame that matches, and returns it.
func (t *Terminal) Await(match func(screen string) bool) string {
	t.w.t.Helper()
	return t.await("a matching screen", match)
}

// Expect waits for text to show, and returns the screen.
func (t *Terminal) Expect(text string) string {
	t.w.t.Helper()
	return t.await(fmt.Sprintf("%q", text), func(screen string) bool { return strings.Contains(screen, text) })
}

// ExpectGone waits for text not to show, and returns the screen.
func (t *Terminal) ExpectGone(text string) string {
	t.w.t.Helper()
	return t.await(fmt.Sprintf("%q to go", text), func(screen string) bool { return !strings.Contains(screen, text) })
}

func (t *Terminal) await(what string, match func(string) bool) string {
	t.w.t.Helper()
	timeout := time.After(Patience)
	for closed := false; ; {
		if frame := t.Emulator.Text(); !frame.Partial && match(join(frame)) {
			return join(frame)
		}
		if closed {
			t.w.t.Fatalf("the terminal closed while waiting for %s", what)
		}
		select {
		case <-t.changed:
		case <-t.drained:
			closed = true
		case <-timeout:
			t.w.t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// Wait returns the exit code once the program has ended and everything has let go of its terminal.
func (t *Terminal) Wait() int {
	t.w.t.Helper()
	timeout := time.After(Patience)
	for _, step := range []struct {
		done  <-chan struct{}
		fault string
	}{{t.exited, "the program still runs"}, {t.drained, "the program has ended, but its terminal is still held open"}} {
		select {
		case <-step.done:
		case <-timeout:
			t.w.t.Fatalf("after %v %s", Patience, step.fault)
		}
	}
	return t.cmd.ProcessState.ExitCode()
}

// ExpectRestored checks, after Wait, that the tty and the emulator are in the modes they began in.
func (t *Terminal) ExpectRestored() {
	t.w.t.Helper()
	if got := t.ttyModes(); got != t.modes {
		t.w.t.Errorf("the tty was left as %+v, but began as %+v", got, t.modes)
	}
	if got, want := t.Emulator.Modes(), term.New(term.Options{Cols: 1, Rows: 1}).Modes(); got != want {
		t.w.t.Errorf("the terminal was left in modes %+v, but began in %+v", got, want)
	}
	if !t.Emulator.Text().CursorVisible {
		t.w.t.Error("the cursor was left hidden")
	}
}

func (t *Terminal) ttyModes() xterm.State {
	t.w.t.Helper()
	state, err := xterm.GetState(int(t.master.Fd()))
	t.w.must(err)
	return *state
}
