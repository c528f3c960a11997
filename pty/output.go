package pty

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Each terminal has a reader goroutine. It delivers a little output at once.
// Beyond an allowance the terminal counts as flooding and is read in turns, on
// one of a few lanes, so that floods never fill every scheduler slot and an
// echo elsewhere finds one free.
//
// Pausing to batch a flood's reads was measured and gains nothing: they come
// back as full as the kernel's 4 KiB queue allows.
const (
	bufferSize = 16 << 10
	// The allowance per period is several full screens at any frame rate.
	allowance = 32 << 10
	period    = 10 * time.Millisecond
	// A turn takes well under a millisecond and makes up for its hand-over.
	turnSize = 64 << 10
	// lastWords is more than a terminal or pipe holds. It bounds the reading
	// after the leader's exit, while another process may go on writing.
	lastWords = 1 << 20
)

var (
	buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}
	lanes   = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
)

// reader delivers one terminal's output.
type reader struct {
	output func([]byte)
	typed  atomic.Bool // it was written to, which renews the allowance
	since  time.Time   // the start of this period
	spent  int         // bytes in this period
}

// run returns once a read deadline has said that the leader exited, and the
// rest of its output is delivered.
func (r *reader) run(conn syscall.RawConn) {
	serve := r.serve
	for err := error(nil); err == nil; {
		err = conn.Read(serve)
	}
	_ = conn.Control(func(fd uintptr) { r.deliver(fd, lastWords) })
}

// serve reports whether there may be more to read without waiting.
func (r *reader) serve(fd uintptr) (more bool) {
	if now := time.Now(); r.typed.Swap(false) || now.Sub(r.since) > period {
		r.since, r.spent = now, 0
	}
	if r.spent < allowance {
		return r.deliver(fd, allowance-r.spent)
	}
	lanes <- struct{}{}
	defer func() { <-lanes }()
	if more = r.deliver(fd, turnSize); more {
		giveWay()
	}
	return more
}

// giveWay makes sure that the other terminals are watched while a flood keeps
// its reader busy. Only an idle scheduler slot polls them, and a yield wakes one.
func giveWay() {
	if runtime.GOMAXPROCS(0) > 1 {
		runtime.Gosched()
	} else {
		time.Sleep(50 * time.Microsecond)
	}
}

// deliver reads until the terminal is empty or about limit bytes have come.
// EIO, which Linux gives while nobody holds the terminal, counts as empty,
// because the program may open it again.
func (r *reader) deliver(fd uintptr, limit int) (more bool) {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for limit > 0 {
		n, errno := readNow(fd, buf[:])
		if errno == syscall.EINTR {
			continue
		}
		if errno != 0 || n == 0 {
			return false
		}
		r.output(buf[:n])
		r.spent += n
		limit -= n
	}
	return true
}
