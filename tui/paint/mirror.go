package paint

import (
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/term"
)

// mirror is what the outer terminal shows once it has read out. The terminal has
// automatic wrapping off, so nothing that is drawn can leave its row.
type mirror struct {
	abilities Abilities
	size      layout.Size
	cells     []term.Cell
	stale     []bool // the columns of the row in hand that are yet to be drawn
	pen       pen
	x, y      int // the cursor; -1 when unknown
	out       []byte
	rowsDrawn int
}

// unknown differs from every real cell, and draws as a blank.
var unknown = term.Cell{Style: term.Style{FG: 1 << 31}}

// reset clears the terminal.
func (m *mirror) reset(size layout.Size) {
	m.size, m.cells, m.stale = size, make([]term.Cell, size.Cols*size.Rows), make([]bool, size.Cols)
	m.usePen(&term.Cell{})
	m.out = append(m.out, "\x1b[m\x1b[H\x1b[2J"...)
	m.x, m.y, m.rowsDrawn = 0, 0, size.Rows
}

func (m *mirror) row(y int) []term.Cell { return m.cells[y*m.size.Cols:][:m.size.Cols] }

// put shows cells[skip:] in the columns from x up to end, with blanks after them.
// A wide character that an edge cuts shows as a blank.
func (m *mirror) put(x, end, y int, cells []term.Cell, skip int) {
	row := m.row(y)
	if x > 0 && row[x].Width() == 0 {
		row[x-1] = unknown
	}
	if end < len(row) && row[end].Width() == 0 {
		row[end] = unknown
	}
	cells = cells[min(skip, len(cells)):min(skip+end-x, len(cells))]
	if n := len(cells); n > 0 && cells[n-1].Width() == 2 {
		cells = cells[:n-1]
	}
	first, last := end, -1
	set := func(at int, c *term.Cell) {
		row[at], m.stale[at], first, last = *c, true, min(first, at), at
	}
	var blank term.Cell
	for i := range cells {
		c := &cells[i]
		if i == 0 && c.Width() == 0 {
			c = &blank
		}
		if row[x+i] != *c {
			set(x+i, c)
		}
	}
	for at := x + len(cells); at < end; at++ {
		if row[at] != blank {
			set(at, &blank)
		}
	}
	if last >= 0 {
		m.draw(y, first, last+1)
	}
}

// draw sends the stale cells of a row, which lie from x up to end.
func (m *mirror) draw(y, x, end int) {
	m.rowsDrawn++
	row := m.row(y)
	for ; x < end; x++ {
		if !m.stale[x] {
			continue
		}
		m.stale[x] = false
		c := &row[x]
		if c.Width() == 0 {
			continue
		}
		if x != m.x || y != m.y {
			m.approach(x, y)
		}
		m.usePen(c)
		switch r := c.Rune(); {
		case r == ' ' && *c == term.Cell{}:
			x = m.drawBlanks(row, x, end) - 1
		case r < utf8.RuneSelf && c.Simple():
			m.out = append(m.out, byte(r))
			m.x++
		case hasAgreedWidth(r) && c.Marks() == "":
			m.out = utf8.AppendRune(m.out, r)
			m.x += c.Width()
		default:
			end = max(end, m.drawDisputed(c, x))
		}
	}
	if m.x >= m.size.Cols {
		m.x = -1
	}
}

func (m *mirror) usePen(c *term.Cell) {
	if !m.pen.matches(c) {
		m.out = m.pen.change(m.out, c, m.abilities.Profile)
	}
}

// drawBlanks clears the run of blanks that starts at x and returns where it stopped.
func (m *mirror) drawBlanks(row []term.Cell, x, end int) int {
	const worthErasing = 8 // the bytes of an erase and of the move that follows it
	next, lastStale := x+1, x
	for ; next < len(row) && row[next] == (term.Cell{}) && (next < end || end-x > worthErasing); next++ {
		if m.stale[next] {
			m.stale[next], lastStale = false, next
		}
	}
	switch n := lastStale + 1 - x; {
	case next == len(row) && n > len(ansi.EraseLineRight):
		m.out = append(m.out, ansi.EraseLineRight...)
	case n > worthErasing:
		m.control(n, 'X')
	default:
		m.out = append(m.out, "        "[:n]...)
		m.x += n
	}
	return next
}

// drawDisputed draws a character to which terminals give different widths. It blanks the
// cell in case the terminal's is less, and marks as stale all that it covers if it is more.
// It returns the end of that.
func (m *mirror) drawDisputed(c *term.Cell, x int) (end int) {
	if c.Width() == 2 {
		m.out = append(m.out, ' ', ' ')
		m.x = -1
		m.moveTo(x, m.y)
	}
	m.out, m.x = c.AppendText(m.out), -1
	widest := 2
	for _, mark := range c.Marks() {
		if mark > 0xffff || mark >= 0x2190 && mark < 0x2c00 {
			widest += 2 // a terminal that does not join emoji draws each one
		}
	}
	end = min(x+widest, m.size.Cols)
	for at := x + c.Width(); at < end; at++ {
		m.stale[at] = true
	}
	return end
}

// hasAgreedWidth covers the alphabets, punctuation, box drawing, braille and common CJK.
func hasAgreedWidth(r rune) bool {
	return r < 0x530 && r != 0xad || r >= 0x2010 && r <= 0x2027 || r >= 0x2500 && r <= 0x259f || r >= 0x2800 && r <= 0x28ff ||
		r >= 0x3000 && r <= 0x3029 || r >= 0x3041 && r <= 0x30ff || r >= 0x4e00 && r <= 0x9fff || r >= 0xac00 && r <= 0xd7a3 ||
		r >= 0xff01 && r <= 0xff60
}

// approach moves to a cell, by drawing the cells in between again when that is shorter.
func (m *mirror) approach(x, y int) {
	const worthMoving = 4
	if y == m.y && m.x >= 0 && x > m.x && x-m.x < worthMoving {
		row := m.row(y)
		for ; m.x < x && m.pen.matches(&row[m.x]) && row[m.x].Width() == 1 && row[m.x].Rune() < utf8.RuneSelf; m.x++ {
			m.out = append(m.out, byte(row[m.x].Rune()))
		}
	}
	m.moveTo(x, y)
}

func (m *mirror) moveTo(x, y int) {
	switch {
	case y == m.y && x == m.x:
	case y == m.y && x == 0:
		m.out = append(m.out, '\r')
	case y == m.y && m.x >= 0 && x > m.x:
		m.control(x-m.x, 'C')
	case y == m.y:
		m.control(x+1, 'G')
	case y == m.y+1 && m.y >= 0 && x == 0:
		m.out = append(m.out, '\r', '\n')
	default:
		m.control2(y+1, x+1, 'H')
	}
	m.x, m.y = x, y
}

func (m *mirror) control(n int, final byte) {
	m.out = append(appendNumber(append(m.out, ansi.ESC, '['), n), final)
}

func (m *mirror) control2(a, b int, final byte) {
	m.control(a, ';')
	m.out = append(appendNumber(m.out, b), final)
}

// canScroll reports whether the terminal can move the content of r without touching anything else.
func (m *mirror) canScroll(r layout.Rect) bool { return r.Cols == m.size.Cols || m.abilities.Margins }

// scroll moves the content of r up, or down for a negative number of lines.
func (m *mirror) scroll(r layout.Rect, lines int) {
	m.usePen(&term.Cell{})
	narrow := r.Cols < m.size.Cols
	if narrow {
		m.out = append(m.out, ansi.SetModeLeftRightMargin...)
		m.control2(r.X+1, r.X+r.Cols, 's')
	}
	m.control2(r.Y+1, r.Y+r.Rows, 'r')
	m.control2(r.Y+1, r.X+1, 'H')
	if lines > 0 {
		m.control(lines, 'M')
	} else {
		m.control(-lines, 'L')
	}
	if narrow {
		m.out = append(m.out, "\x1b[s"+ansi.ResetModeLeftRightMargin...)
	}
	m.out = append(m.out, "\x1b[r"...)
	m.x, m.y = -1, -1
	m.rowsDrawn += r.Rows

	part := func(y int) []term.Cell { return m.row(r.Y + y)[r.X : r.X+r.Cols] }
	for i := range r.Rows {
		y := i
		if lines < 0 {
			y = r.Rows - 1 - i
		}
		if from := y + lines; from >= 0 && from < r.Rows {
			copy(part(y), part(from))
		} else {
			clear(part(y))
		}
	}
}
