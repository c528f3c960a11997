// Package term turns a program's output into cells and history.
//
// Bytes go through one scanner. The Terminal keeps what does not depend on the cells (input modes,
// titles, answers to queries) and hands the rest to a screen: the native grid, or vt10x. Rows that
// leave the top of the main screen go to the history.
//
// Columns and rows count from 0 at the top left. These hold after every byte:
//   - The result does not depend on how the output was split into writes.
//   - A wide character is always followed by its spacer, and no cell holds a control character.
//   - Every buffer, count and string that the program controls has a limit.
//   - Output never erases history; only age does.
package term

import (
	"fmt"
	"strings"
	"sync"
)

// GridKind selects the emulator behind a Terminal.
type GridKind string

// The emulators. The empty string also means GridNative.
const (
	GridNative GridKind = "native"
	GridVT10x  GridKind = "vt10x"
)

// ParseGridKind reads a grid's name in any letter case.
func ParseGridKind(name string) (GridKind, error) {
	switch GridKind(strings.ToLower(name)) {
	case "", GridNative:
		return GridNative, nil
	case GridVT10x:
		return GridVT10x, nil
	}
	return "", fmt.Errorf("unknown grid %q: use %s or %s", name, GridNative, GridVT10x)
}

// EventKind says what a program asked for.
type EventKind uint8

// The kinds of event, with what Event.Text holds.
const (
	EventStatus       EventKind = iota + 1 // an OSC 7501 payload, such as "state=idle:app=codex"
	EventTitle                             // the new title
	EventBell                              // nothing
	EventNotification                      // the message of OSC 9, 99 or 777
	EventClipboard                         // the decoded text that OSC 52 copies
)

// Event is a request from the program that the screen does not show.
// Except for EventClipboard, Text is valid UTF-8 without control characters.
type Event struct {
	Kind EventKind
	Text string
}

// Options configures a Terminal. Reply and Notify may be nil. They are called in stream order with
// the lock held, so they must not block or call the Terminal.
type Options struct {
	Cols, Rows int
	History    int // how many rows to keep above the screen; 0 keeps none
	Grid       GridKind
	Reply      func([]byte) // gets answers for the program, and must copy what it keeps
	Notify     func(Event)
}

const (
	// minCols is the narrowest screen, so that a wide character always fits. A Terminal of one
	// column shows the left half of it.
	minCols = 2
	// maxSize limits columns and rows alike. No display has that many.
	maxSize = 4096
)

// screen is an emulator: it holds the cells and the cursor.
type screen interface {
	// print draws text that has no C0 control and does not end inside a character.
	print(text []byte, ascii bool)
	control(code byte)
	escape(intermediate, final byte)
	csi(seq *sequence)
	setLink(link Link)
	setMode(m mode, on bool)
	mode(m mode) (on, known bool)
	softReset()
	resize(cols, rows int)

	// position returns the cursor's place; x equals the width while a wrap is pending.
	position() (x, y int)
	margins() (top, bottom int)
	// row returns a visible row, valid until the next call.
	row(y int) *row
	stamp(y int) Stamp
	// cursorLine returns the number of the line that the main screen's cursor is in.
	cursorLine() int
	// takeFirstDrawn returns the number of the first line drawn on since the last call, or noLine.
	takeFirstDrawn() int
}

// Terminal is one emulated terminal. Its methods are safe for concurrent use.
type Terminal struct {
	mu         sync.Mutex
	cols, rows int
	reply      func([]byte)
	notify     func(Event)

	scanner scanner
	screen  screen
	history history
	frame   frame
	input   inputState
	host    Host
	title   string
	titles  []string // saved by CSI 22 t

	newestMark *place
	scratch    []Cell // for reading packed rows
}

// New returns a blank terminal. Sizes below 1 count as 1.
func New(o Options) *Terminal {
	t := &Terminal{cols: clampSize(o.Cols), rows: clampSize(o.Rows), reply: o.Reply, notify: o.Notify}
	t.newestMark = new(place)
	t.history.limit, t.history.lock = max(o.History, 0), &t.mu
	if o.Grid == GridVT10x {
		t.screen = newVT10x(max(t.cols, minCols), t.rows, &t.history)
	} else {
		t.screen = newGrid(max(t.cols, minCols), t.rows, &t.history)
	}
	return t
}

func clampSize(n int) int { return clamp(n, 1, maxSize) }

func clamp(n, low, high int) int { return max(low, min(n, high)) }

// Write takes the program's output. It always takes all of it.
func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.scan(p)
	return len(p), nil
}

// Resize changes the size and wraps the main screen's lines again. The history is wrapped when read.
func (t *Terminal) Resize(cols, rows int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	cols, rows = clampSize(cols), clampSize(rows)
	if cols == t.cols && rows == t.rows {
		return
	}
	t.cols, t.rows, t.frame = cols, rows, frame{}
	t.screen.resize(max(cols, minCols), rows)
}

// Size returns the screen's size.
func (t *Terminal) Size() (cols, rows int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cols, t.rows
}

// Title returns the title that the program set, without control characters.
func (t *Terminal) Title() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.title
}

func (t *Terminal) cursor() Cursor {
	x, y := t.screen.position()
	return Cursor{X: min(x, t.cols-1), Y: y, Visible: !t.input.cursorHidden, Shape: t.input.cursorShape}
}

func (t *Terminal) emit(kind EventKind, text string) {
	if t.notify != nil {
		t.notify(Event{kind, text})
	}
}

func (t *Terminal) control(code byte) {
	if code == bel {
		t.emit(EventBell, "")
		return
	}
	t.screen.control(code)
}

func (t *Terminal) escape(intermediate, final byte) {
	switch [2]byte{intermediate, final} {
	case [2]byte{0, '='}, [2]byte{0, '>'}:
		t.input.AppKeypad = final == '='
		return
	case [2]byte{0, 'c'}:
		t.input, t.frame.open = inputState{}, false
	}
	t.screen.escape(intermediate, final)
}

// csi keeps the sequences that concern the terminal as a whole and gives the screen the plain ones.
func (t *Terminal) csi(seq *sequence) {
	switch seq.final {
	case 'h', 'l':
		t.setModes(seq)
	case 'c', 'n', 'p', 'q', 't':
		t.request(seq)
	case 'b':
		if seq.prefix == 0 {
			t.screen.csi(seq)
		}
		// Each may print a screenful, so a write that is full of them must let readers in.
		t.mu.Unlock()
		t.mu.Lock()
	default:
		switch {
		case seq.prefix == 0, seq.prefix == '?' && (seq.final == 'J' || seq.final == 'K'):
			t.screen.csi(seq)
		case seq.intermediate == 0:
			t.keyboard(seq)
		}
	}
}
