package pty

import "syscall"

// ReadShared is read(2) on a terminal that other processes hold too. While the terminal is
// non-blocking it goes round the scheduler, which takes a thread's wake off the path of each key.
func ReadShared(fd uintptr, buf []byte) (int, error) { return shared(fd, buf, readNow, syscall.Read) }

// WriteShared is the same for write(2).
func WriteShared(fd uintptr, data []byte) (int, error) {
	return shared(fd, data, writeNow, syscall.Write)
}

func shared(fd uintptr, buf []byte, raw func(uintptr, []byte) (int, syscall.Errno), ordinary func(int, []byte) (int, error)) (int, error) {
	if !neverBlocks(fd) {
		return ordinary(int(fd), buf)
	}
	n, errno := raw(fd, buf)
	if errno != 0 {
		return n, errno
	}
	return n, nil
}
