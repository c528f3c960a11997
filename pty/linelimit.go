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
