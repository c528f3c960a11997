package term

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/hinshun/vt10x"
)

// vt10x does not export the bits of Glyph.Mode and Cursor.State.
const (
	vtReverse, vtUnderline, vtBold, vtItalic, vtBlink, vtWrapped = 1, 2, 4, 16, 32, 64
	vtWrapPending                                                = 2
)

// vtScreen is the screen that runs on hinshun/vt10x. It passes on only whole characters and the
// sequences that vt10x reads correctly, with counts that it survives.
type vtScreen struct {
	vt          vt10x.Terminal
	history     *history
	top, bottom int
	version     Stamp // vt10x does not say which rows changed, so all do
	out         []byte
	current     row
}

func newVT10x(cols, rows int, h *history) *vtScreen {
	return &vtScreen{vt: vt10x.New(vt10x.WithSize(cols, rows)), history: h, bottom: rows - 1, version: 1}
}

func (s *vtScreen) send(p ...byte) {
	s.version++
	_, _ = s.vt.Write(p) // it fails only on an unfinished character
}

// keepTopRow is called before a line feed or a wrap, since vt10x has no history of its own.
func (s *vtScreen) keepTopRow() {
	if s.vt.Cursor().Y == s.bottom && s.top == 0 && s.vt.Mode()&vt10x.ModeAltScreen == 0 {
		s.history.push(s.row(0).packed())
	}
}

func (s *vtScreen) print(text []byte, ascii bool) {
	if !ascii {
		text = bytes.Map(vtRune, text)
	}
	cols, _ := s.vt.Size()
	for len(text) > 0 {
		x, _ := s.position()
		if x == cols && s.vt.Mode()&vt10x.ModeWrap != 0 {
			s.keepTopRow()
		}
		size := 0
		for room := cols - x%cols; room > 0 && size < len(text); room-- {
			_, n := utf8.DecodeRune(text[size:])
			size += n
		}
		s.send(text[:size]...)
		text = text[size:]
	}
}

// vtRune drops what vt10x would wrongly give a cell.
func vtRune(r rune) rune {
	if classOf(r).width() == 0 || r == unicode.ReplacementChar {
		return -1
	}
	return r
}

func (s *vtScreen) control(code byte) {
	if code >= '\n' && code <= '\f' {
		s.keepTopRow()
	}
	s.send(code)
}

func (s *vtScreen) escape(intermediate, final byte) {
	switch {
	case intermediate == '(':
		s.send(esc, intermediate, final)
	case intermediate == 0 && final == 'c':
		s.softReset()
		s.setMode(modeAlt, false)
		s.send([]byte("\x1b[H\x1b[2J")...)
	case intermediate == 0 && bytes.ContainsRune([]byte("78DEHM"), rune(final)):
		if final == 'D' || final == 'E' {
			s.keepTopRow()
		}
		s.send(esc, final)
	}
}

func (s *vtScreen) csi(seq *sequence) {
	if seq.intermediate != 0 || seq.colons != 0 {
		return
	}
	cols, rows := s.vt.Size()
	s.out = append(s.out[:0], esc, '[')
	for i, n := range seq.params[:seq.count] {
		if seq.final != 'm' {
			n = min(n, uint16(max(cols, rows)))
		}
		if n == 0 && !bytes.ContainsRune([]byte("JKgm"), rune(seq.final)) {
			n = 1 // vt10x takes 0 literally
			if seq.final == 'r' && i == 1 {
				n = uint16(rows)
			}
		}
		s.out = append(strconv.AppendUint(s.out, uint64(n), 10), ';')
	}
	if seq.final == 'r' {
		s.top, s.bottom = min(seq.amount(0), rows)-1, rows-1
		if seq.param(1) > 0 {
			s.bottom = min(seq.param(1), rows) - 1
		}
	}
	s.out[len(s.out)-1] = seq.final
	s.send(s.out...)
}

func (s *vtScreen) setMode(m mode, on bool) {
	if alt, _ := s.mode(modeAlt); m != modeOrigin && m != modeWrap && (!m.switchesScreen() || alt == on) {
		return
	}
	final := byte('l')
	if on {
		final = 'h'
	}
	s.send(append(strconv.AppendInt([]byte("\x1b[?"), int64(m), 10), final)...)
}

func (s *vtScreen) mode(m mode) (on, known bool) {
	return s.vt.Mode()&vt10x.ModeAltScreen != 0 && m.switchesScreen(), m.switchesScreen()
}

func (s *vtScreen) softReset() {
	_, rows := s.vt.Size()
	s.top, s.bottom = 0, rows-1
	s.send([]byte("\x1b[m\x1b(B\x1b[?7h\x1b7\x1b[r\x1b8")...)
}

func (s *vtScreen) resize(cols, rows int) {
	s.vt.Resize(cols, rows)
	s.top, s.bottom = 0, rows-1
	s.version++
}

func (s *vtScreen) position() (x, y int) {
	c := s.vt.Cursor()
	if cols, _ := s.vt.Size(); c.State&vtWrapPending != 0 {
		return cols, c.Y
	}
	return c.X, c.Y
}

func (s *vtScreen) takeFirstDrawn() int        { return noLine }
func (s *vtScreen) setLink(Link)               {}
func (s *vtScreen) margins() (top, bottom int) { return s.top, s.bottom }
func (s *vtScreen) stamp(y int) Stamp          { return s.version*maxSize + Stamp(y) }

func (s *vtScreen) cursorLine() int {
	lines := s.history.lines
	for y := range s.vt.Cursor().Y {
		if s.row(y).wrap == hardBreak {
			lines++
		}
	}
	return lines
}

// row converts a row. vt10x gives a wide character one column, so the rest of its row moves right.
func (s *vtScreen) row(y int) *row {
	cols, _ := s.vt.Size()
	r := &s.current
	r.stamp, r.unpacked, r.wrap, r.cells = s.stamp(y), true, hardBreak, r.cells[:0]
	for x := range cols {
		glyph := s.vt.Cell(x, y)
		p := pen{Style: vtStyle(glyph)}
		char := max(glyph.Char, ' ')
		if r.cells = append(r.cells, p.cell(char)); classOf(char).width() == 2 {
			r.cells = widenLast(r.cells)
		}
		if x == cols-1 && glyph.Mode&vtWrapped != 0 {
			r.wrap = softWrap
		}
	}
	return r
}

func vtStyle(g vt10x.Glyph) Style {
	if g.Mode&vtReverse != 0 { // vt10x has swapped them already
		g.FG, g.BG = g.BG, g.FG
	}
	s := Style{FG: vtColor(g.FG), BG: vtColor(g.BG)}
	for _, a := range [...]struct {
		bit   int16
		attrs Attrs
	}{
		{vtReverse, Reverse}, {vtBold, Bold}, {vtItalic, Italic}, {vtBlink, Blink},
		{vtUnderline, Attrs(SingleUnderline) << underlineShift},
	} {
		if g.Mode&a.bit != 0 {
			s.Attrs |= a.attrs
		}
	}
	return s
}

func vtColor(c vt10x.Color) Color {
	switch {
	case c >= vt10x.DefaultFG:
		return 0
	case c < 256:
		return Indexed(uint8(c))
	}
	return rgbColor | Color(c)
}
