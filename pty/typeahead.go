package pty

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// LineLimit is the length past which the terminal would cut a typed line, or 0 if the program reads raw input.
func (p *Process) LineLimit() (limit int) {
	// Control fails only once the terminal is closed.
	_ = p.conn.Control(func(fd uintptr) {
		if modes, err := unix.IoctlGetTermios(int(fd), getTermios); err == nil && modes.Lflag&unix.ICANON != 0 {
			limit = 1023
			if runtime.GOOS == "linux" {
				limit = 4095
			}
		}
	})
	return limit
}

// Unread counts the bytes of input that the program has yet to read, up to the terminal's buffer.
func (p *Process) Unread() int {
	tty, err := unix.Open(p.tty, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(tty)
	count, _ := unix.IoctlGetInt(tty, inputCount)
	return count
}
