package pty

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Each terminal has a reader goroutine, which works in one of three ways.
//
//	at once   A little output is delivered as it comes.
//	in turns  Beyond an allowance the terminal counts as flooding, and is read on one of a few
//	          lanes, so that floods never fill every scheduler slot and an echo finds one free.
//	on ticks  When many terminals trickle, waking costs more than reading. Those that have had no
//	          input lately then leave the poller, and all are read on one tick (see ticks.go).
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
	// A flood has paused when nothing comes for this long. It is a guess.
	floodPause = time.Millisecond
	// A read of less than shortRead has emptied the terminal, so no second one is needed to learn that.
	shortRead = 1 << 10
	// lastWords is more than a terminal or pipe holds. It bounds the reading
	// after the leader's exit, while another process may go on writing.
	lastWords = 1 << 20
)

var (
	buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}
	lanes   = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	floods  atomic.Int32 // the terminals that are read in turns
)

// reader delivers one terminal's output.
type reader struct {
	conn   syscall.RawConn
	output func([]byte)
	input  chan struct{} // has a value if the program has had input since the reader looked
	typed  atomic.Bool   // it was written to, which renews the allowance
	since  time.Time     // the start of this period
	spent  int           // bytes in this period, or in this turn
	flow   flow
}

// run returns once the leader has exited, which ends alive, and the rest of its output is delivered.
func (r *reader) run(alive context.Context) {
	for alive.Err() == nil {
		_ = watch(alive, r.conn, r.follow) // failing that, ticks have to do
		if r.spent >= allowance {
			_ = r.conn.Control(func(fd uintptr) { r.readInTurns(alive, fd) })
		} else {
			r.readOnTicks(alive)
		}
	}
	_ = r.conn.Control(func(fd uintptr) { r.deliver(fd, lastWords, 0) })
}

// follow reads output as it comes, until it floods or trickles, or the leader exits.
func (r *reader) follow(conn syscall.RawConn) {
	r.flow.restart(time.Now())
	r.spent = 0
	_ = conn.Read(func(fd uintptr) (done bool) {
		now := time.Now()
		if r.typed.Swap(false) || now.Sub(r.since) > period {
			r.since, r.spent = now, 0
		}
		r.flow.judge(now, r.input)
		r.deliver(fd, allowance-r.spent, shortRead)
		return r.spent >= allowance || r.flow.trickles
	})
}

// readInTurns reads a flood until it pauses or is typed in. The poller is kept out of it, since
// it would wake a second thread for each of the program's writes.
func (r *reader) readInTurns(alive context.Context, fd uintptr) {
	floods.Add(1)
	defer floods.Add(-1)
	turn := func() (flowing bool) {
		lanes <- struct{}{}
		defer func() { <-lanes }()
		for r.spent = 0; !r.deliver(fd, turnSize-r.spent, 0); {
			// With others in the queue for a lane, waiting in it is the pause.
			if int(floods.Load()) > cap(lanes) || runtime.GOMAXPROCS(0) == 1 {
				return r.spent > 0
			}
			// What is readable and yields nothing is a hang-up.
			if alive.Err() != nil || !readableWithin(fd, floodPause) || !r.deliver(fd, 1, 0) {
				return false
			}
		}
		return true
	}
	for alive.Err() == nil && !r.typed.Load() && turn() {
		giveWay()
	}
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

// deliver reads until the terminal is empty, a read brings less than short, or about limit bytes
// have come. EIO, which Linux gives while nobody holds the terminal, counts as empty, because the
// program may open it again.
func (r *reader) deliver(fd uintptr, limit, short int) (more bool) {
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
		r.flow.add(n)
		if limit -= n; n < short {
			return false
		}
	}
	return true
}
