package term

import (
	"bytes"
	"math"
)

// Mark is a place in the output that survives scrolling, reflow and eviction.
// The zero value is the start of the output.
type Mark struct{ place *place }

// place is a line's number, counted from the start of the output.
type place struct {
	line int
	next *place // the mark taken after it: what was drawn after that is after this one too
}

func (m Mark) line() int {
	if m.place == nil {
		return 0
	}
	line := m.place.line
	for p := m.place.next; p != nil; p = p.next {
		line = min(line, p.line)
	}
	return line
}

// Mark returns the start of the line that the main screen's cursor is in. If the program then draws
// above that line, the mark moves up with it: an agent CLI writes its answer over its input box,
// which is above its cursor.
func (t *Terminal) Mark() Mark {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.settleMarks()
	p := &place{line: t.screen.cursorLine()}
	t.newestMark.next, t.newestMark = p, p
	return Mark{p}
}

func (t *Terminal) settleMarks() {
	t.newestMark.line = min(t.newestMark.line, t.screen.takeFirstDrawn())
}

// TextSince returns the lines from m to the end of the screen, with wrapped rows joined and without
// trailing blank lines. The alternate screen is included whole. If the start has left the history,
// complete is false.
func (t *Terminal) TextSince(m Mark) (text string, complete bool) {
	t.mu.Lock()
	t.settleMarks()
	line := m.line()
	past, visible := t.history.since(line), t.packScreen()
	skip := line - t.history.lines
	if t.onAltScreen() {
		skip = 0
	}
	t.mu.Unlock()

	for ; skip > 0 && len(visible) > 0; visible = visible[1:] {
		if visible[0].wrap == hardBreak {
			skip--
		}
	}
	rows, complete := past.rows()
	rows = append(rows, visible...)
	out := make([]byte, 0, textRoom(rows))
	for _, r := range rows {
		out = r.appendText(out)
		if r.wrap == hardBreak {
			out = append(trimBlanks(out), '\n')
		}
	}
	return string(bytes.TrimRight(out, " \n")), complete
}

// drawnLines finds the first line of the main page that was drawn on after some moment.
type drawnLines struct {
	after Stamp
	first int
}

const noLine = math.MaxInt

func (d *drawnLines) note(r *row, line int) {
	if line < d.first && r.stamp > d.after {
		d.first = line
	}
}

// noteDrawn looks at every row of the main page, and returns the cursor's line.
func (g *grid) noteDrawn() (line int) {
	rows, cursorY := g.rows, g.y
	if g.onAlt {
		rows, cursorY = g.other.rows, g.mainY
	}
	next := g.history.lines
	for y, r := range rows {
		g.drawn.note(r, next)
		if y == cursorY {
			line = next
		}
		if r.wrap == hardBreak {
			next++
		}
	}
	return line
}

func (g *grid) cursorLine() int { return g.noteDrawn() }

func (g *grid) takeFirstDrawn() int {
	g.noteDrawn()
	first := g.drawn.first
	g.drawn = drawnLines{after: g.clock, first: noLine}
	return first
}
