package pty

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	getTermios = unix.TCGETS
	setTermios = unix.TCSETS
	inputCount = unix.TIOCINQ
	// queueSize is a little less than the output that a terminal was measured to hold unread.
	queueSize = 10 << 10
)

// readNow reads a non-blocking descriptor without telling the scheduler, which
// would wake its monitor thread. That was measured at four times the cost of
// a small read.
func readNow(fd uintptr, buf []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
	return int(n), errno
}

func writeNow(fd uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	return int(n), errno
}

// readableWithin keeps its scheduler slot while it waits, so the wait must be short.
func readableWithin(fd uintptr, wait time.Duration) bool {
	watched, timeout := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.NsecToTimespec(wait.Nanoseconds())
	n, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&watched)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return errno == 0 && n == 1
}

// neverBlocks is checked before each raw call on a descriptor that other processes can change.
func neverBlocks(fd uintptr) bool {
	flags, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, fd, syscall.F_GETFL, 0)
	return errno == 0 && flags&syscall.O_NONBLOCK != 0
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
})

// wallTime converts a start time, which counts hundredths of a second from the boot.
func wallTime(started int64) time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) // every kernel that Go runs on has it
	return time.Now().Add(time.Duration(started)*10*time.Millisecond - time.Duration(up.Nano()))
}

func processes() []proc {
	entries, _ := os.ReadDir("/proc")
	var all []proc
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := inspect(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

// inspect reads /proc/PID/stat, whose fields proc_pid_stat(5) numbers from 1.
func inspect(pid int) (proc, bool) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return proc{}, false
	}
	defer unix.Close(fd)
	var buf [1024]byte
	n, _ := unix.Read(fd, buf[:])
	line := buf[:max(n, 0)]
	// Field 2 is the program's name in brackets, and may hold anything.
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	const state, parent, session, threads, started, ignored = 3, 4, 6, 20, 22, 33
	if len(fields) <= ignored-state {
		return proc{}, false
	}
	number := func(field int) int64 {
		value, _ := strconv.ParseInt(fields[field-state], 10, 64)
		return value
	}
	return proc{
		instance: instance{pid, number(started)},
		parent:   int(number(parent)),
		session:  int(number(session)),
		ignored:  uint64(number(ignored)),
		zombie:   (fields[0] == "Z" || fields[0] == "X") && number(threads) <= 1,
	}, true
}

// brand marks a process in a way that its descendants inherit even when they
// clear their environment, start a session and lose their parent: as its soft
// limit on file locks, which Linux has not enforced since 2.4.25.
func brand(pid int, token string) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: brandOf(token), Max: unix.RLIM_INFINITY}, nil)
}

func marksOf(pid int) marks {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return marks{token: tokenIn(environment), brand: limit.Cur}
}

// awaitExit returns when the process has ended or at the deadline.
func awaitExit(i instance, deadline time.Time) {
	fd, err := unix.PidfdOpen(i.pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return
	}
	if err != nil { // Linux before 5.3 has no event to wait for
		for i.running() && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
		}
		return
	}
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	if conn, err := file.SyscallConn(); err == nil && file.SetReadDeadline(deadline) == nil {
		_ = conn.Read(func(uintptr) bool { return !i.running() })
	}
}

// isLeader reports whether pid leads a tree that this process started.
func isLeader(pid int) bool {
	children.Lock()
	defer children.Unlock()
	return children.waiting[pid] != nil
}

// leftNothing reports that a tree whose leader has just exited is certainly empty. Its members would be
// among the PIDs given out since the leader's, which after a short run are far fewer than the whole table.
func leftNothing(id Identity, age time.Duration) bool {
	const tooSoonToWrap, mostPIDs = 500 * time.Millisecond, 256
	for pid, last := id.PID+1, lastPID(); age < tooSoonToWrap && last >= id.PID && last-id.PID < mostPIDs; last = lastPID() {
		if pid > last {
			return true
		}
		for ; pid <= last; pid++ {
			// A member is in the leader's session, or in a later one that we did not start.
			session, err := unix.Getsid(pid)
			if err == nil && (session == id.PID || session > id.PID && !isLeader(session) && id.marked(marksOf(pid))) {
				return false
			}
		}
	}
	return false
}

var lastPIDFile = sync.OnceValue(func() *os.File {
	file, _ := os.Open("/proc/sys/kernel/ns_last_pid")
	return file
})

// lastPID is the PID that was given out last, or 0 if the kernel does not say.
func lastPID() int {
	var buf [16]byte
	n, _ := lastPIDFile().ReadAt(buf[:], 0)
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(buf[:n])))
	return pid
}

func argsOf(pid int) []string {
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	return strings.FieldsFunc(string(line), func(r rune) bool { return r == 0 })
}
