package term

import (
	"slices"
	"unicode/utf8"
)

// row is one row of a screen, in one of two forms. While text only arrives left to right, as in a
// flood or after an erase, the row stays packed: printing is an append, and so is moving it to the
// history. The first change inside its text unpacks it into cells, until it is cleared again.
//
// In both forms the columns past width() are blank.
type row struct {
	stamp    Stamp
	wrap     wrapKind
	unpacked bool

	data    []byte
	packedW int // the columns that data covers
	endPen  pen // the pen at the end of data

	cells []Cell
}

func (r *row) width() int {
	if r.unpacked {
		return len(r.cells)
	}
	return r.packedW
}

// reset makes the row blank and keeps its memory.
func (r *row) reset() {
	r.wrap, r.unpacked, r.data, r.packedW, r.endPen = hardBreak, false, r.data[:0], 0, pen{}
}

// read returns the cells, unpacking them into scratch if need be.
func (r *row) read(scratch *[]Cell) []Cell {
	if r.unpacked {
		return r.cells
	}
	*scratch = unpack((*scratch)[:0], r.data)
	return *scratch
}

// packed returns the row in packed form, valid until the row changes.
func (r *row) packed() packedRow {
	if !r.unpacked {
		return packedRow{r.data, r.packedW, r.wrap}
	}
	cells := r.cells
	for r.wrap == hardBreak && len(cells) > 0 && cells[len(cells)-1] == (Cell{}) {
		cells = cells[:len(cells)-1]
	}
	r.data = pack(r.data[:0], cells)
	return packedRow{r.data, len(cells), r.wrap}
}

// freeze returns a packed copy.
func (r *row) freeze() packedRow {
	p := r.packed()
	p.data = slices.Clone(p.data)
	return p
}

// copyFrom makes r a read-only copy of src.
func (r *row) copyFrom(src *row) {
	r.stamp, r.wrap, r.unpacked, r.packedW = src.stamp, src.wrap, src.unpacked, src.packedW
	if src.unpacked {
		r.cells = append(r.cells[:0], src.cells...)
	} else {
		r.data = append(r.data[:0], src.data...)
	}
}

// edit unpacks the row and extends it to at least n cells.
func (r *row) edit(n int) {
	if !r.unpacked {
		r.cells, r.unpacked = unpack(r.cells[:0], r.data), true
	}
	if old := len(r.cells); n > old {
		r.cells = slices.Grow(r.cells, n-old)[:n]
		clear(r.cells[old:])
	}
}

// split blanks a wide character that straddles the boundary before column x.
func (r *row) split(x int, blank Cell) {
	if x < len(r.cells) && r.cells[x].isSpacer() {
		r.cells[x-1], r.cells[x] = blank, blank
	}
}

// span returns the cells from x to end for overwriting.
func (r *row) span(x, end int, blank Cell) []Cell {
	r.edit(end)
	r.split(x, blank)
	r.split(end, blank)
	return r.cells[x:end]
}

// extend prepares a packed row for width more columns at x, if x is past its text.
func (r *row) extend(x, width int, p *pen) bool {
	if r.unpacked || x < r.packedW {
		return false
	}
	if x > r.packedW {
		r.usePen(&pen{})
		r.data = appendSpaces(r.data, x-r.packedW)
	}
	r.usePen(p)
	r.packedW = x + width
	return true
}

func (r *row) usePen(p *pen) {
	if r.endPen != *p {
		r.data, r.endPen = appendPen(r.data, &r.endPen, p), *p
	}
}

// put writes text at x. Each of its code points gets a cell, and together they cover width columns.
func (r *row) put(x int, text []byte, width int, p *pen) {
	if r.extend(x, width, p) {
		r.data = append(r.data, text...)
		return
	}
	c := p.blank()
	cells := r.span(x, x+width, c)
	if width == len(text) {
		for i, b := range text {
			c.code = uint32(b - ' ')
			cells[i] = c
		}
		return
	}
	for cells = cells[:0]; len(text) > 0; {
		ch, n := utf8.DecodeRune(text)
		cells, text = append(cells, p.cell(ch)), text[n:]
		if n > 1 && classOf(ch).width() == 2 {
			cells = widenLast(cells)
		}
	}
}

// erase blanks the columns from x to end, in a background colour.
func (r *row) erase(x, end int, bg Color) {
	blank := Cell{Style: Style{BG: bg}}
	switch toEnd := end >= r.width(); {
	case x == 0 && toEnd:
		wrap := r.wrap
		r.reset()
		r.wrap = wrap
	case bg == 0 && toEnd && x < r.width():
		r.edit(0)
		r.split(x, blank)
		r.cells = r.cells[:x]
	}
	switch {
	case bg == 0 && x >= r.width():
	case r.extend(x, end-x, &pen{Style: blank.Style}):
		r.data = appendSpaces(r.data, end-x)
	default:
		fill(r.span(x, end, blank), blank)
	}
}

// insert opens n blank columns at x in a row of cols columns.
func (r *row) insert(x, n, cols int, blank Cell) {
	n = min(n, cols-x)
	r.edit(cols)
	r.split(x, blank)
	r.split(cols-n, blank)
	copy(r.cells[x+n:], r.cells[x:])
	fill(r.cells[x:x+n], blank)
}

// remove closes n columns at x in a row of cols columns.
func (r *row) remove(x, n, cols int, blank Cell) {
	n = min(n, cols-x)
	r.edit(cols)
	r.split(x, blank)
	r.split(x+n, blank)
	copy(r.cells[x:], r.cells[x+n:])
	fill(r.cells[cols-n:], blank)
}

func fill(cells []Cell, c Cell) {
	for i := range cells {
		cells[i] = c
	}
}
