package pty

import (
	"context"
	"sync"
	"syscall"
)

// replyBacklog bounds the replies kept for a program that asks and never reads.
const replyBacklog = 256 << 10

// input holds what the program has not taken yet. A goroutine runs flush
// exactly while pending is not empty.
type input struct {
	conn    syscall.RawConn
	alive   context.Context // ends when the leader exits
	mu      sync.Mutex
	pending []byte
	replies int // bytes of replies queued since pending was last empty
}

// Write sends data to the program, whole and in order, and never blocks.
func (p *Process) Write(data []byte) {
	p.reader.typed.Store(true)
	p.reader.noteInput()
	p.input.mu.Lock()
	defer p.input.mu.Unlock()
	p.input.send(data)
}

// Reply is Write for answers to the program's own queries. The program decides
// how many there are, so they are dropped once too many lie unread.
func (p *Process) Reply(data []byte) {
	p.reader.noteInput()
	in := &p.input
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.pending) > 0 {
		if in.replies+len(data) > replyBacklog {
			return
		}
		in.replies += len(data)
	}
	in.send(data)
}

func (in *input) send(data []byte) {
	if len(in.pending) == 0 {
		// Control fails only once the terminal is closed.
		if in.conn.Control(func(fd uintptr) { data = offer(fd, data) }) != nil || len(data) == 0 {
			return
		}
		go in.flush()
	}
	in.pending = append(in.pending, data...)
}

func (in *input) flush() {
	emptied := false
	send := func(fd uintptr) bool {
		for stalled := false; !emptied && !stalled; {
			emptied, stalled = in.step(fd)
		}
		return emptied
	}
	for !emptied && in.alive.Err() == nil {
		if watch(in.alive, in.conn, func(conn syscall.RawConn) { _ = conn.Write(send) }) != nil {
			<-nextTick()
		}
	}
	if !emptied {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.pending = nil
	}
}

// step makes one write, so that Write never waits for more than that.
func (in *input) step(fd uintptr) (emptied, stalled bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	rest := offer(fd, in.pending)
	if len(rest) == 0 {
		in.pending, in.replies = nil, 0
		return true, false
	}
	stalled = len(rest) == len(in.pending)
	in.pending = rest
	return false, stalled
}

// offer writes what fits and returns the rest. A terminal that nobody holds
// any more takes everything.
func offer(fd uintptr, data []byte) []byte {
	const most = 16 << 10 // more than a terminal's input queue holds
	for {
		switch n, errno := writeNow(fd, data[:min(len(data), most)]); errno {
		case 0:
			return data[n:]
		case syscall.EAGAIN:
			return data
		case syscall.EINTR:
		default:
			return nil
		}
	}
}
