package pty

import (
	"encoding/binary"
	"errors"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	getTermios = unix.TIOCGETA
	setTermios = unix.TIOCSETA
	inputCount = 0x4004667f // FIONREAD
	// queueSize is a cautious guess at the output that a terminal holds unread.
	queueSize = 1 << 10
)

func readNow(fd uintptr, buf []byte) (n int, errno syscall.Errno) {
	n, err := syscall.Read(int(fd), buf)
	errors.As(err, &errno)
	return n, errno
}

func writeNow(fd uintptr, data []byte) (n int, errno syscall.Errno) {
	n, err := syscall.Write(int(fd), data)
	errors.As(err, &errno)
	return n, errno
}

// readableWithin uses select, because poll does not work on terminals here.
func readableWithin(fd uintptr, wait time.Duration) bool {
	if fd >= unix.FD_SETSIZE {
		return false
	}
	var watched unix.FdSet
	watched.Set(int(fd))
	n, _ := unix.Select(int(fd)+1, &watched, nil, nil, new(unix.NsecToTimeval(wait.Nanoseconds())))
	return n == 1
}

// neverBlocks is not worth finding out, since readNow and writeNow are ordinary calls here.
func neverBlocks(uintptr) bool { return false }

// bootID is empty because start times are wall-clock times here.
func bootID() string { return "" }

func wallTime(started int64) time.Time { return time.Unix(0, started) }

func processes() []proc {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]proc, len(infos))
	for i := range infos {
		all[i] = fromInfo(&infos[i])
	}
	return all
}

func inspect(pid int) (proc, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return proc{}, false
	}
	return fromInfo(info), true
}

func fromInfo(info *unix.KinfoProc) proc {
	const zombie = 5 // SZOMB in sys/proc.h
	pid := int(info.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return proc{
		instance: instance{pid, info.Proc.P_starttime.Nano()},
		parent:   int(info.Eproc.Ppid),
		session:  session,
		ignored:  uint64(info.Proc.P_sigignore),
		zombie:   info.Proc.P_stat == zombie,
	}
}

// brand does nothing: macOS shows no inherited value but the environment.
func brand(int, string) {}

func marksOf(pid int) marks {
	argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return marks{token: tokenIn(argumentsAndEnvironment)}
}

// awaitExit returns when the process has ended or at the deadline.
func awaitExit(i instance, deadline time.Time) {
	queue, err := unix.Kqueue()
	if err != nil {
		time.Sleep(10 * time.Millisecond) // out of descriptors; the caller looks again
		return
	}
	defer unix.Close(queue)
	events := []unix.Kevent_t{{Ident: uint64(i.pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	if _, err := unix.Kevent(queue, events, nil, nil); err != nil || !i.running() {
		return
	}
	for {
		timeout := unix.NsecToTimespec(max(time.Until(deadline), 0).Nanoseconds())
		if _, err := unix.Kevent(queue, nil, events, &timeout); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// leftNothing cannot tell here, where the whole table is one system call anyway.
func leftNothing(Identity, time.Duration) bool { return false }

// argsOf reads kern.procargs2: a count, the program's path, the arguments, and then the environment.
func argsOf(pid int) []string {
	const countSize = 4
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	if len(data) < countSize {
		return nil
	}
	_, rest, _ := strings.Cut(string(data[countSize:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[:min(len(words), int(binary.NativeEndian.Uint32(data)))]
}
