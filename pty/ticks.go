package pty

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// tick is the longest that output waits. Panels without the focus are painted no more often.
	tick = time.Second / 30
	// A flow is judged over a window. After quietTicks without output, a terminal goes back to the poller.
	window     = 3 * tick
	quietTicks = 8
	// Ticks pay once all terminals together are read this many times in each. A wake was measured
	// at about five times the cost of a read on a tick.
	crowd = 4
	// attention is how long after input a terminal's output is never kept waiting.
	attention = time.Second
)

// reads counts the pieces of output of all terminals.
var reads atomic.Int64

// flow is one terminal's recent output.
type flow struct {
	began    time.Time
	reads    int64 // of all terminals, at that time
	bytes    int
	inputAt  time.Time
	trickles bool
}

func (f *flow) restart(now time.Time) {
	f.began, f.reads, f.bytes, f.trickles = now, reads.Load(), 0, false
}

func (f *flow) add(bytes int) {
	f.bytes += bytes
	reads.Add(1)
}

// judge decides, at the end of a window, whether the output is steady, small enough
// for the kernel to hold between ticks, and part of a crowd.
func (f *flow) judge(now time.Time, input <-chan struct{}) {
	span := now.Sub(f.began)
	if span < window {
		return
	}
	select {
	case <-input:
		f.inputAt = now
	default:
	}
	ticks := int(span / tick)
	trickles := ticks < quietTicks && f.bytes < ticks*queueSize/2 && reads.Load()-f.reads >= int64(ticks*crowd) && now.Sub(f.inputAt) > attention
	f.restart(now)
	f.trickles = trickles
}

// noteInput has the terminal's output delivered at once from now on.
func (r *reader) noteInput() {
	select {
	case r.input <- struct{}{}:
	default:
	}
}

// readOnTicks returns when the program gets input, falls quiet, or may have had to wait for a tick.
func (r *reader) readOnTicks(alive context.Context) {
	read := func(fd uintptr) { r.deliver(fd, queueSize, shortRead) }
	for quiet := 0; quiet < quietTicks; quiet++ {
		select {
		case <-nextTick():
		case <-r.input:
			r.flow.inputAt = time.Now()
			return
		case <-alive.Done():
			return
		}
		r.flow.bytes = 0
		_ = r.conn.Control(read) // the terminal is open until run returns
		if r.flow.bytes > queueSize*3/4 {
			return
		} else if r.flow.bytes > 0 {
			quiet = -1
		}
	}
}

// ticker runs only while a reader waits for it.
var ticker struct {
	sync.Mutex
	next chan struct{}
}

// nextTick returns a channel that is closed within a tick.
func nextTick() <-chan struct{} {
	ticker.Lock()
	defer ticker.Unlock()
	if ticker.next == nil {
		ticker.next = make(chan struct{})
		time.AfterFunc(tick, func() {
			ticker.Lock()
			defer ticker.Unlock()
			close(ticker.next)
			ticker.next = nil
		})
	}
	return ticker.next
}
