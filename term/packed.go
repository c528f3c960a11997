package term

import (
	"encoding/binary"
	"unicode/utf8"
)

// A packed row is its text in UTF-8 with operations, which are bytes below ' ', in between.
// It starts with the default pen. Only this package writes it, so readers trust it.
const (
	opJoin  = 0x01 // the next code point belongs to the cell before it
	opWiden = 0x02 // the same, and it makes that cell wide
	opReset = 0x03 // the default pen
	opPen   = 0x10 // with the bits below; the fields that changed follow in this order

	penFG    = 1 << 0 // 4 bytes
	penBG    = 1 << 1 // 4 bytes
	penAttrs = 1 << 2 // 2 bytes
	penRare  = 1 << 3 // the underline colour in 4 bytes, two lengths in 2 each, the link's ID and URL
)

// wrapKind says how a row ends.
type wrapKind uint8

const (
	hardBreak  wrapKind = iota
	softWrap            // the line continues on the next row
	paddedWrap          // the same, and the last column is empty because a wide character did not fit
)

// packedRow is a finished row. Its data is never changed.
type packedRow struct {
	data  []byte
	width int
	wrap  wrapKind
}

func appendPen(dst []byte, from, to *pen) []byte {
	if *to == (pen{}) {
		return append(dst, opReset)
	}
	at, op := len(dst), byte(opPen)
	dst = append(dst, 0)
	if to.FG != from.FG {
		dst, op = binary.LittleEndian.AppendUint32(dst, uint32(to.FG)), op|penFG
	}
	if to.BG != from.BG {
		dst, op = binary.LittleEndian.AppendUint32(dst, uint32(to.BG)), op|penBG
	}
	if to.Attrs != from.Attrs {
		dst, op = binary.LittleEndian.AppendUint16(dst, uint16(to.Attrs)), op|penAttrs
	}
	if to.rare != from.rare {
		r := to.rare.value()
		dst, op = binary.LittleEndian.AppendUint32(dst, uint32(r.underline)), op|penRare
		dst = binary.LittleEndian.AppendUint16(dst, uint16(len(r.link.ID)))
		dst = binary.LittleEndian.AppendUint16(dst, uint16(len(r.link.URL)))
		dst = append(append(dst, r.link.ID...), r.link.URL...)
	}
	dst[at] = op
	return dst
}

// readPen applies the pen operation at the start of data and returns what follows it.
func (p *pen) readPen(data []byte) []byte {
	op, data := data[0], data[1:]
	if op == opReset {
		*p = pen{}
		return data
	}
	if op&penFG != 0 {
		p.FG, data = Color(binary.LittleEndian.Uint32(data)), data[4:]
	}
	if op&penBG != 0 {
		p.BG, data = Color(binary.LittleEndian.Uint32(data)), data[4:]
	}
	if op&penAttrs != 0 {
		p.Attrs, data = Attrs(binary.LittleEndian.Uint16(data)), data[2:]
	}
	if op&penRare != 0 {
		url := 8 + int(binary.LittleEndian.Uint16(data[4:]))
		end := url + int(binary.LittleEndian.Uint16(data[6:]))
		link := Link{ID: string(data[8:url]), URL: string(data[url:end])}
		p.rare, data = intern(rare{underline: Color(binary.LittleEndian.Uint32(data)), link: link}), data[end:]
	}
	return data
}

func appendJoin(dst []byte, r rune, widen bool) []byte {
	if widen {
		return utf8.AppendRune(append(dst, opWiden), r)
	}
	return utf8.AppendRune(append(dst, opJoin), r)
}

func pack(dst []byte, cells []Cell) []byte {
	var current pen
	for i := range cells {
		c := &cells[i]
		if c.isSpacer() {
			continue
		}
		if c.Style != current.Style || c.rare != current.rare {
			if next := c.pen(); next != current {
				dst, current = appendPen(dst, &current, &next), next
			}
		}
		dst = utf8.AppendRune(dst, c.Rune())
		if c.rare != current.rare {
			widen := c.Width() > classOf(c.Rune()).width()
			for _, mark := range c.Marks() {
				dst, widen = appendJoin(dst, mark, widen), false
			}
		}
	}
	return dst
}

func unpack(dst []Cell, data []byte) []Cell {
	var p pen
	for len(data) > 0 {
		switch b := data[0]; {
		case b >= utf8.RuneSelf:
			r, n := utf8.DecodeRune(data)
			dst, data = append(dst, p.cell(r)), data[n:]
			if classOf(r).width() == 2 {
				dst = widenLast(dst)
			}
		case b >= ' ':
			dst, data = append(dst, p.cell(rune(b))), data[1:]
		case b <= opWiden:
			dst, data = unpackMarks(dst, data)
		default:
			data = p.readPen(data)
		}
	}
	return dst
}

func widenLast(cells []Cell) []Cell {
	last := &cells[len(cells)-1]
	last.code |= wideFlag
	return append(cells, last.spacer())
}

// unpackMarks adds the joined code points at the start of data to the last character in cells.
func unpackMarks(cells []Cell, data []byte) ([]Cell, []byte) {
	at := len(cells) - 1
	if cells[at].isSpacer() {
		at--
	}
	marks := make([]byte, 0, maxMarks*utf8.UTFMax)
	for len(data) > 0 && (data[0] == opJoin || data[0] == opWiden) {
		if data[0] == opWiden {
			cells = widenLast(cells)
		}
		_, n := utf8.DecodeRune(data[1:])
		marks, data = append(marks, data[1:1+n]...), data[1+n:]
	}
	cells[at] = cells[at].withMarks(string(marks))
	return cells, data
}

// appendText appends the row's share of its line's text.
func (r packedRow) appendText(dst []byte) []byte {
	start := len(dst)
	var p pen
	for data := r.data; len(data) > 0; {
		switch b := data[0]; {
		case b >= ' ':
			n, _ := textRun(data)
			dst, data = append(dst, data[:n]...), data[n:]
		case b <= opWiden:
			data = data[1:]
		default:
			data = p.readPen(data)
		}
	}
	switch {
	case r.wrap == hardBreak:
		return dst[:start+len(trimBlanks(dst[start:]))]
	case r.wrap == paddedWrap && len(dst) > start && dst[len(dst)-1] == ' ':
		return dst[:len(dst)-1]
	}
	return dst
}

func appendSpaces(dst []byte, n int) []byte {
	const spaces = "                                                                "
	for ; n > len(spaces); n -= len(spaces) {
		dst = append(dst, spaces...)
	}
	return append(dst, spaces[:n]...)
}
