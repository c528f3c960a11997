package paint

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"caucus/pty"
)

// finishTimeout is how long a leaving terminal gets to read its last bytes. It is a guess.
const finishTimeout = time.Second

// output writes to a terminal without waiting for it. What the terminal does not take at
// once is finished in the background, so that it never sees half a sequence.
type output struct {
	file     *os.File
	raw      syscall.RawConn
	caughtUp func(error)
	behind   bool // set by write, and cleared by whoever hears of catching up
	draining sync.WaitGroup

	// These let write call the kernel without allocating.
	attempt func(fd uintptr) bool
	rest    []byte
	err     error
}

func newOutput(file *os.File, caughtUp func(error)) (*output, error) {
	raw, err := file.SyscallConn()
	o := &output{file: file, raw: raw, caughtUp: caughtUp}
	o.attempt = func(fd uintptr) bool {
		var n int
		n, o.err = pty.WriteShared(fd, o.rest)
		o.rest = o.rest[max(n, 0):]
		return true
	}
	return o, err
}

// write must not be called while the terminal is behind.
func (o *output) write(data []byte) error {
	o.rest = data
	if err := o.raw.Write(o.attempt); err != nil {
		return err
	}
	if o.err != nil && !errors.Is(o.err, syscall.EAGAIN) && !errors.Is(o.err, syscall.EINTR) {
		return o.err
	}
	if len(o.rest) > 0 {
		rest := slices.Clone(o.rest)
		o.behind = true
		o.draining.Go(func() {
			_, err := o.file.Write(rest)
			o.caughtUp(err)
		})
	}
	return nil
}

// finish writes the last bytes. If that fails the terminal is gone, and nobody is left to tell.
func (o *output) finish(last []byte) {
	_ = o.file.SetWriteDeadline(time.Now().Add(finishTimeout))
	o.draining.Wait()
	_, _ = o.file.Write(last)
	_ = o.file.SetWriteDeadline(time.Time{})
}
