package main

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"

	"caucus/term"
)

const (
	cols, rows  = 200, 50
	historyRows = 10_000
	// patience bounds every wait. Only a failure spends it.
	patience = 30 * time.Second
)

// terminal is the user's side of a PTY.
type terminal struct {
	w             *world
	master, slave *os.File
	emulator      *term.Terminal
	blind         bool // output is only searched for marks, which is as fast as a terminal can be
	received      atomic.Int64

	mu      sync.Mutex
	awaited func(chunk []byte) bool
	arrived chan time.Time
}

func (w *world) newTerminal() *terminal {
	t := &terminal{w: w, arrived: make(chan time.Time, 1)}
	var err error
	t.master, t.slave, err = pty.Open()
	check(err)
	t.emulator = term.New(term.Options{Cols: cols, Rows: rows, Reply: func(answer []byte) {
		_, _ = t.master.Write(answer) // a query may outlive its program
	}})
	t.resize(cols, rows)
	return t
}

// run starts a command on the terminal, which closes when nothing holds it any more.
func (t *terminal) run(cmd *exec.Cmd) {
	defer t.slave.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = t.slave, t.slave, t.slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(cmd.Start())
	go func() {
		t.read()
		t.master.Close()
		_ = cmd.Wait() // the world ends it with a signal
	}()
}

// start measures from running a command until done.
func (t *terminal) start(cmd *exec.Cmd, done func([]byte) bool) time.Duration {
	return t.time(func() { t.run(cmd) }, done)
}

func (t *terminal) read() {
	buffer := make([]byte, 64<<10)
	for {
		n, err := t.master.Read(buffer)
		if err != nil {
			return
		}
		now := time.Now()
		t.received.Add(int64(n))
		t.mu.Lock()
		if !t.blind {
			_, _ = t.emulator.Write(buffer[:n]) // it never fails
		}
		if t.awaited != nil && t.awaited(buffer[:n]) {
			t.awaited = nil
			t.arrived <- now
		}
		t.mu.Unlock()
	}
}

func (t *terminal) resize(cols, rows int) {
	t.emulator.Resize(cols, rows)
	check(pty.Setsize(t.master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))
}

func (t *terminal) press(keys string) { must(t.master.WriteString(keys)) }

// time measures from the start of act until the terminal has read output that satisfies done.
func (t *terminal) time(act func(), done func(chunk []byte) bool) time.Duration {
	t.mu.Lock()
	t.awaited = done
	t.mu.Unlock()
	began := time.Now()
	act()
	select {
	case at := <-t.arrived:
		return at.Sub(began)
	case <-t.w.stop.Done():
	case <-time.After(patience):
	}
	failf("what was awaited did not reach the terminal, which shows:\n%s", t.screen())
	return 0
}

// timeKeys measures from pressing keys until done.
func (t *terminal) timeKeys(keys string, done func([]byte) bool) time.Duration {
	return t.time(func() { t.press(keys) }, done)
}

// screen returns the visible text, or nothing in the middle of a frame.
func (t *terminal) screen() string {
	var text strings.Builder
	if frame := t.emulator.Text(); !frame.Partial {
		for _, row := range frame.Rows {
			text.WriteString(row.Text + "\n")
		}
	}
	return text.String()
}

// shows is the condition that a whole frame has the text.
func (t *terminal) shows(text string) func([]byte) bool {
	return func([]byte) bool { return strings.Contains(t.screen(), text) }
}

// lacks is the condition that a whole frame does not have the text.
func (t *terminal) lacks(text string) func([]byte) bool {
	return func([]byte) bool {
		screen := t.screen()
		return screen != "" && !strings.Contains(screen, text)
	}
}

// A mark is one letter of two bytes that no workload has, so that it reaches the terminal whole
// however a multiplexer works out what to redraw.
const (
	panelMarks rune = 0x100 // and up, a new one for each closing mark
	keyMarks   rune = 0x430 // and up, for the keys from a to z
	markRoom        = 0x150 // how many closing marks a session can have
)

// sees is the condition that all the marks have arrived.
func sees(marks ...rune) func([]byte) bool {
	var previous byte
	return func(chunk []byte) bool {
		marks = slices.DeleteFunc(marks, func(mark rune) bool {
			code := []byte(string(mark))
			return previous == code[0] && chunk[0] == code[1] || bytes.Contains(chunk, code)
		})
		previous = chunk[len(chunk)-1]
		return len(marks) == 0
	}
}
