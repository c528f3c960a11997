package paint

import (
	"slices"
	"sync/atomic"
	"time"

	"caucus/layout"
	"caucus/term"
)

// Layer is an opaque rectangle that shows fixed Rows or a Live screen. Where they fall short it is blank.
type Layer struct {
	Rect layout.Rect
	Rows [][]term.Cell
	Live *Live
}

// Live is a screen that the painter follows for as long as it is in the frame.
type Live struct {
	Term *term.Terminal
	// Watch calls changed after each piece of output, until cancel is called.
	Watch func(changed func()) (cancel func())
}

// Origin returns the cell of a screen that shows at the top left of an area. It is
// (0, 0) unless the screen is the larger, and then it keeps the cursor in view.
func Origin(v term.View, area layout.Size) (x, y int) {
	const rowsBelow = 3 // agents keep hints and status under their input
	cols, rows := v.Size()
	cursor := v.Cursor()
	if cursor.X >= area.Cols {
		step := max(area.Cols/2, 1)
		x = min((cursor.X-area.Cols)/step*step+step, cols-area.Cols)
	}
	y = cursor.Y + 1 + min(rowsBelow, area.Rows/2) - area.Rows
	return x, max(min(y, rows-area.Rows), 0)
}

// window is a layer's place on the terminal.
type window struct {
	rect   layout.Rect
	covers []layout.Rect // the later layers that overlap it, from left to right
}

// windowOf clips the i-th layer to the terminal and finds what lies over it.
func windowOf(layers []Layer, i int, size layout.Size) window {
	w := window{rect: layers[i].Rect.Intersect(layout.Rect{Cols: size.Cols, Rows: size.Rows})}
	for _, later := range layers[i+1:] {
		if overlap := later.Rect.Intersect(w.rect); !overlap.Empty() {
			w.covers = append(w.covers, overlap)
		}
	}
	slices.SortFunc(w.covers, func(a, b layout.Rect) int { return a.X - b.X })
	return w
}

func (w *window) equal(other window) bool {
	return w.rect == other.rect && slices.Equal(w.covers, other.covers)
}

func (w *window) shows(x, y int) bool {
	return w.rect.Contains(x, y) && !slices.ContainsFunc(w.covers, func(r layout.Rect) bool { return r.Contains(x, y) })
}

// put shows cells[skip:] in the uncovered parts of one of the window's rows.
func (w *window) put(m *mirror, row int, cells []term.Cell, skip int) {
	x, y := w.rect.X, w.rect.Y+row
	upTo := func(end int) {
		if x < end {
			m.put(x, end, y, cells, skip+x-w.rect.X)
		}
	}
	for _, cover := range w.covers {
		if cover.Contains(cover.X, y) {
			upTo(cover.X)
			x = max(x, cover.X+cover.Cols)
		}
	}
	upTo(w.rect.X + w.rect.Cols)
}

// pane is a Live layer and what has been painted of it.
type pane struct {
	term    *term.Terminal
	unwatch func()
	dirty   atomic.Bool // output has come since it was painted

	window
	shown     []term.Stamp // for each row of the window; 0 is unknown
	next      []term.Stamp
	originX   int
	cursor    term.Cursor // on the terminal
	heldUntil time.Time   // when an unfinished synchronized update shows by itself
}

// pastEnd stands for the rows of a window that is taller than its screen.
const pastEnd = ^term.Stamp(0)

func (p *pane) paint(m *mirror) {
	p.dirty.Store(false)
	p.term.View(func(v term.View) {
		x, y := Origin(v, p.rect.Size())
		if x != p.originX || len(p.shown) != p.rect.Rows {
			p.originX, p.shown, p.next = x, make([]term.Stamp, p.rect.Rows), make([]term.Stamp, p.rect.Rows)
		}
		_, rows := v.Size()
		for i := range p.next {
			p.next[i] = pastEnd
			if y+i < rows {
				p.next[i] = v.Stamp(y + i)
			}
		}
		p.scroll(m)
		for i, stamp := range p.next {
			switch stamp {
			case p.shown[i]:
			case pastEnd:
				p.put(m, i, nil, 0)
			default:
				p.put(m, i, v.Row(y+i).Cells, x)
			}
		}
		p.shown, p.next = p.next, p.shown

		p.cursor = v.Cursor()
		p.cursor.X, p.cursor.Y = p.cursor.X-x+p.rect.X, p.cursor.Y-y+p.rect.Y
		p.cursor.Visible = p.cursor.Visible && p.shows(p.cursor.X, p.cursor.Y)
		p.heldUntil = time.Time{}
		if until, held := v.Held(); held {
			p.heldUntil = until
		}
	})
}

// scroll has the terminal move the rows that it already shows, when enough of them only moved.
func (p *pane) scroll(m *mirror) {
	const worthScrolling = 2
	if len(p.covers) > 0 || !m.canScroll(p.rect) || p.shown[0] == 0 {
		return
	}
	s, found := term.FindScroll(p.shown, p.next)
	distance := max(s.Lines, -s.Lines)
	if !found || s.Bottom-s.Top-distance < worthScrolling {
		return
	}
	m.scroll(layout.Rect{X: p.rect.X, Y: p.rect.Y + s.Top, Cols: p.rect.Cols, Rows: s.Bottom - s.Top}, s.Lines)
	region := p.shown[s.Top:s.Bottom]
	if s.Lines > 0 {
		clear(region[copy(region, region[distance:]):])
	} else {
		copy(region[distance:], region)
		clear(region[:distance])
	}
}
