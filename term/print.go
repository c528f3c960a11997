package term

import (
	"unicode"
	"unicode/utf8"
)

// maxMarks limits the code points that join one cell. The longest emoji sequence needs 9.
const maxMarks = 15

// lastChar is the character printed last. It counts while its row is unchanged and the cursor is
// just after it.
type lastChar struct {
	stamp       Stamp
	end         int // the column after it
	first, last rune
	marks       uint8
	widened     bool
}

// joins reports whether r continues the character, and whether that makes it an emoji.
func (l *lastChar) joins(r rune) (joined, emoji bool) {
	pictorial := classOf(l.first)&pictograph != 0
	switch c := classOf(r); {
	case r == emojiSelector:
		return true, pictorial || isKeycapBase(l.first)
	case c.width() == 0:
		return true, false
	case isRegionalIndicator(r):
		emoji = isRegionalIndicator(l.first) && l.marks == 0
	case isSkinTone(r):
		emoji = pictorial && !isSkinTone(l.last)
	default:
		emoji = pictorial && l.last == zeroWidthJoiner && c&pictograph != 0
	}
	return emoji, emoji
}

func (g *grid) afterLastChar() bool { return g.last.stamp == g.rows[g.y].stamp && g.last.end == g.x }

func (g *grid) print(text []byte, ascii bool) {
	set := g.charsets[g.shift]
	if set == asciiCharset {
		g.printRuns(text, ascii)
		return
	}
	for _, r := range string(text) {
		g.printRune(set.translate(r))
	}
}

// printRuns writes as many characters at a time as the row has room for, and leaves the special
// cases to printRune.
func (g *grid) printRuns(text []byte, ascii bool) {
	for len(text) > 0 {
		var size, width int
		var last rune
		switch {
		case ascii && (g.x < g.cols || g.makeRoom(1)):
			size = min(len(text), g.cols-g.x)
			width, last = size, rune(text[size-1])
		case g.last.last != zeroWidthJoiner:
			size, width, last = fit(text, g.cols-g.x)
		}
		if size > 0 {
			g.put(text[:size], width, last)
		} else {
			last, size = utf8.DecodeRune(text)
			g.printRune(last)
		}
		text = text[size:]
	}
}

func (g *grid) put(text []byte, width int, last rune) {
	r := g.touch(g.y)
	if g.insert {
		r.insert(g.x, width, g.cols, g.pen.blank())
	}
	r.put(g.x, text, width, &g.pen)
	g.x += width
	g.last = lastChar{stamp: g.clock, end: g.x, first: last, last: last}
}

func (g *grid) printRune(r rune) {
	if unicode.IsControl(r) {
		return
	}
	width := classOf(r).width()
	if g.afterLastChar() {
		if joined, emoji := g.last.joins(r); joined {
			g.join(r, emoji)
			return
		}
	}
	if width == 0 {
		g.markPrevious(r)
	} else if g.makeRoom(width) {
		var buf [utf8.UTFMax]byte
		g.put(utf8.AppendRune(buf[:0], r), width, r)
	}
}

// makeRoom brings the cursor to where a character of this width goes, if it can go anywhere.
func (g *grid) makeRoom(width int) bool {
	switch {
	case g.x+width <= g.cols:
	case !g.noWrap:
		g.wrapLine()
	default:
		g.x = g.cols - 1
		return width == 1
	}
	return true
}

func (g *grid) wrapLine() {
	r := g.touch(g.y)
	r.wrap = softWrap
	if g.x < g.cols {
		r.put(g.x, []byte{' '}, 1, &g.pen)
		r.wrap = paddedWrap
	}
	g.x = 0
	g.index()
}

// join adds r to the character printed last. If that makes a narrow one an emoji, it grows.
func (g *grid) join(r rune, emoji bool) {
	char := g.last
	if char.marks == maxMarks {
		return
	}
	widen := emoji && !char.widened && classOf(char.first).width() == 1 && (g.x < g.cols || !g.noWrap)
	switch row := g.touch(g.y); {
	case !row.unpacked && (!widen || g.x < g.cols):
		row.data = appendJoin(row.data, r, widen)
		if widen {
			row.packedW++
			g.x++
		}
	case widen:
		g.addMark(r)
		g.widenPrevious()
	default:
		g.addMark(r)
	}
	char.stamp, char.end, char.last = g.rows[g.y].stamp, g.x, r
	char.marks, char.widened = char.marks+1, char.widened || widen
	g.last = char
}

// markPrevious puts a mark that came after a cursor move on the cell left of the cursor.
func (g *grid) markPrevious(r rune) {
	if g.x > 0 {
		g.touch(g.y)
		g.addMark(r)
	}
}

func (g *grid) addMark(r rune) {
	row, x := g.rows[g.y], g.x-1
	row.edit(g.x)
	if row.cells[x].isSpacer() {
		x--
	}
	if c := row.cells[x]; utf8.RuneCountInString(c.Marks()) < maxMarks {
		row.cells[x] = c.withMarks(c.Marks() + string(r))
	}
}

// widenPrevious prints the narrow cell left of the cursor again as a wide one, which may wrap it.
func (g *grid) widenPrevious() {
	g.x--
	row := g.rows[g.y]
	c := row.cells[g.x]
	c.code |= wideFlag
	if g.insert {
		row.remove(g.x, 1, g.cols, g.erased())
	}
	g.makeRoom(2)
	g.put([]byte("  "), 2, ' ')
	cells := g.rows[g.y].span(g.x-2, g.x, Cell{})
	cells[0], cells[1] = c, c.spacer()
}

// repeat is REP. More than a screenful is cut to that, so that eight bytes cannot buy much time.
func (g *grid) repeat(n int) {
	if !g.afterLastChar() {
		return
	}
	var buf [256]byte
	r := g.last.first
	size := utf8.RuneLen(r)
	n = min(n, g.cols*len(g.rows))
	run := buf[:0]
	for len(run) < min(n*size, len(buf)-utf8.UTFMax) {
		run = utf8.AppendRune(run, r)
	}
	for left := n * size; left > 0; left -= len(run) {
		g.printRuns(run[:min(left, len(run))], size == 1)
	}
}

func (g *grid) setLink(link Link) {
	r := g.pen.rare.value()
	r.link = link
	g.pen.rare = intern(r)
}

// charset is a set of 94 characters that can stand in for ASCII.
type charset uint8

const (
	asciiCharset charset = iota
	lineCharset          // DEC special graphics
	britishCharset
)

func charsetNamed(final byte) charset {
	switch final {
	case '0':
		return lineCharset
	case 'A':
		return britishCharset
	}
	return asciiCharset
}

var lineDrawing = [...]rune{
	'◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺',
	'⎻', '─', '⎼', '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
}

func (c charset) translate(r rune) rune {
	switch {
	case c == lineCharset && r >= '`' && r <= '~':
		return lineDrawing[r-'`']
	case c == britishCharset && r == '#':
		return '£'
	}
	return r
}
