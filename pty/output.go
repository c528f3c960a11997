package pty

import (
	"sync"
	"syscall"
)

const (
	bufferSize = 32 << 10
	lastWords  = 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// pump delivers output until the read deadline says that the leader exited.
func pump(conn syscall.RawConn, output func([]byte)) {
	if output == nil {
		output = func([]byte) {}
	}
	drain := func(fd uintptr) (more bool) {
		buf := buffers.Get().(*[bufferSize]byte)
		defer buffers.Put(buf)
		for total := 0; total < lastWords; {
			n, _ := syscall.Read(int(fd), buf[:])
			if n <= 0 {
				return false
			}
			output(buf[:n])
			total += n
		}
		return true
	}
	for conn.Read(drain) == nil {
	}
	_ = conn.Control(func(fd uintptr) { drain(fd) })
}
