package term

import (
	"slices"
	"time"
)

// frameTimeout is how long an open synchronized update is held back. It is tmux's figure.
const frameTimeout = time.Second

// Stamp names one version of one row of one Terminal, and is never zero. It follows the row when
// the row scrolls. Rows with the same stamp have the same cells; others may have too.
type Stamp uint64

// Row is the content of one row.
type Row struct {
	Cells   []Cell // read-only; the columns past its end are blank
	Wrapped bool   // the line continues on the next row
}

// CursorShape is numbered as in DECSCUSR: 0 is the user's default, then a blinking and a steady
// block, underline and bar.
type CursorShape uint8

// Cursor is the cursor's place, counted from 0 and always on the screen, and its look.
type Cursor struct {
	X, Y    int
	Visible bool
	Shape   CursorShape
}

// View reads the visible screen. It is valid only inside the function given to Terminal.View.
// It keeps no state about its reader, so any number of painters can share a Terminal.
//
// A View never shows half of a synchronized update: while one is open it shows the screen as it was
// before, until the update closes or times out.
type View struct {
	t    *Terminal
	held bool
}

// View calls read with the terminal locked. The function must not block or call the Terminal.
func (t *Terminal) View(read func(View)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	read(View{t, t.frame.holding()})
}

// Size returns the screen's size.
func (v View) Size() (cols, rows int) { return v.t.cols, v.t.rows }

// Held reports whether an open synchronized update is being held back. If no more output comes,
// the View changes by itself at the time returned.
func (v View) Held() (until time.Time, held bool) { return v.t.frame.until, v.held }

// Cursor returns the cursor.
func (v View) Cursor() Cursor {
	if v.held {
		return v.t.frame.cursor
	}
	return v.t.cursor()
}

// Stamp returns the stamp of row y. It costs far less than Row.
func (v View) Stamp(y int) Stamp {
	if v.held {
		return v.t.frame.rows[y].stamp
	}
	return v.t.screen.stamp(y)
}

// Stamps appends the stamp of every row.
func (v View) Stamps(dst []Stamp) []Stamp {
	for y := range v.t.rows {
		dst = append(dst, v.Stamp(y))
	}
	return dst
}

// Row returns row y. Its cells are valid until the next call of Row.
func (v View) Row(y int) Row {
	var r *row
	if v.held {
		r = &v.t.frame.rows[y]
	} else {
		r = v.t.screen.row(y)
	}
	return Row{Cells: clip(r.read(&v.t.scratch), v.t.cols), Wrapped: r.wrap != hardBreak}
}

// clip drops the cells that do not fit whole in cols columns.
func clip(cells []Cell, cols int) []Cell {
	switch {
	case len(cells) <= cols:
		return cells
	case cells[cols].isSpacer():
		return cells[:cols-1]
	}
	return cells[:cols]
}

// Scroll says that the content of rows Top to Bottom-1 moved up by Lines, or down if it is negative.
type Scroll struct{ Top, Bottom, Lines int }

// FindScroll compares the stamps of two frames of one size and returns the scroll that puts the
// longest run of rows in place. Rows whose stamps still differ after it must be painted.
func FindScroll(before, after []Stamp) (best Scroll, found bool) {
	if len(before) != len(after) {
		return Scroll{}, false
	}
	longest := 0
	for y := 0; y < len(after); y++ {
		if after[y] == before[y] {
			continue
		}
		from := slices.Index(before, after[y])
		if from < 0 {
			continue
		}
		run := 1
		for max(y, from)+run < len(after) && after[y+run] == before[from+run] {
			run++
		}
		if run > longest {
			longest, best = run, Scroll{Top: min(y, from), Bottom: max(y, from) + run, Lines: from - y}
		}
		y += run - 1
	}
	return best, longest > 0
}

// frame is the state of synchronized output (mode 2026).
type frame struct {
	open   bool
	until  time.Time // when rows and cursor stop standing in for the screen
	rows   []row
	cursor Cursor
}

func (f *frame) holding() bool { return f.open && time.Now().Before(f.until) }

// beginFrame opens an update and copies the rows that changed since the last one opened.
func (t *Terminal) beginFrame() {
	f := &t.frame
	if f.open {
		return
	}
	f.open, f.until, f.cursor = true, time.Now().Add(frameTimeout), t.cursor()
	if len(f.rows) != t.rows {
		f.rows = make([]row, t.rows)
	}
	for y := range f.rows {
		if f.rows[y].stamp != t.screen.stamp(y) {
			f.rows[y].copyFrom(t.screen.row(y))
		}
	}
}
