package pager

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"caucus/term"
	"caucus/tui/keys"
	"caucus/tui/look"
)

// place is a byte in a row's text.
type place struct{ row, offset int }

type search struct {
	prompt    *look.Field
	direction int // of "n": 1 or -1
	query     []byte
	anyCase   bool // the query has no capitals
	match     *place
	buffer    []byte
}

func (p *Pager) typeQuery(key keys.Key) Result {
	s := &p.search
	switch key.String() {
	case "esc", "ctrl+c":
		s.prompt = nil
	case "enter":
		if query := []byte(s.prompt.String()); len(query) > 0 {
			s.query, s.anyCase, s.match = query, !bytes.ContainsFunc(query, unicode.IsUpper), nil
		}
		s.prompt = nil
		return p.findNext(s.direction)
	default:
		s.prompt.Press(key)
	}
	return Result{}
}

// findNext goes to the nearest match in a direction, round the ends if need be.
// It starts from the last match if that is still in view.
func (p *Pager) findNext(direction int) Result {
	s, rows := &p.search, p.text.Len()
	if len(s.query) == 0 {
		return Result{}
	}
	from := place{p.top, -1}
	if s.match != nil && p.inView(s.match.row) {
		from = *s.match
	} else if direction < 0 {
		from = place{min(p.top+p.rect.Rows, rows), -1}
	}
	for step := range rows + 1 {
		row := (from.row + rows + step*direction) % rows
		offsets := p.matchesIn(row)
		if direction < 0 {
			slices.Reverse(offsets)
		}
		for _, offset := range offsets {
			if step > 0 || (offset-from.offset)*direction > 0 {
				s.match = &place{row, offset}
				if !p.inView(row) {
					p.ScrollTo(row - p.rect.Rows/2)
				}
				if p.selection != nil {
					p.extendTo(cell{row: row})
				}
				return Result{}
			}
		}
	}
	return Result{Problem: "Not found: " + string(s.query)}
}

// matchesIn returns the offsets of the matches that start in a row. They may end on a later one.
func (p *Pager) matchesIn(row int) (offsets []int) {
	s := &p.search
	text := p.text.AppendText(s.buffer[:0], row)
	own := len(text)
	for ; p.text.Wrapped(row) && row+1 < p.text.Len() && len(text) < own+len(s.query); row++ {
		text = p.text.AppendText(text, row+1)
	}
	if s.buffer = text; s.anyCase {
		lower(text)
	}
	for at := 0; ; at += len(s.query) {
		i := bytes.Index(text[at:], s.query)
		if at += i; i < 0 || at >= own {
			return offsets
		}
		offsets = append(offsets, at)
	}
}

// lower folds text in place. The few letters whose length would change stay as they are.
func lower(text []byte) {
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b-'A' <= 'Z'-'A':
			text[i] += 'a' - 'A'
		case b >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(text[i:])
			if small := unicode.ToLower(r); utf8.RuneLen(small) == size {
				utf8.EncodeRune(text[i:], small)
			}
			i += size - 1
		}
	}
}

// highlighter marks the matches in consecutive rows.
type highlighter struct {
	remaining int // bytes of the match in hand
	style     term.Style
}

func (h *highlighter) mark(p *Pager, row int, cells []term.Cell) {
	s := &p.search
	if len(s.query) == 0 {
		return
	}
	const black, yellow, orange = 16, 186, 214
	starts, length := p.matchesIn(row), len(p.text.AppendText(s.buffer[:0], row))
	for x, offset := 0, 0; x < len(cells) && offset < length; x += max(cells[x].Width(), 1) {
		size := textSize(cells[x : x+1])
		for ; len(starts) > 0 && starts[0] < offset+size; starts = starts[1:] {
			h.remaining = starts[0] - offset + len(s.query)
			h.style = term.Style{FG: term.Indexed(yellow), BG: term.Indexed(black), Attrs: term.Reverse}
			if s.match != nil && *s.match == (place{row, starts[0]}) {
				h.style.FG, h.style.Attrs = term.Indexed(orange), term.Reverse|term.Bold
			}
		}
		if h.remaining > 0 {
			for i := range cells[x].Width() {
				cells[x+i].Style = h.style
			}
		}
		offset, h.remaining = offset+size, h.remaining-size
	}
}

// textSize is the length in bytes of the text of some cells.
func textSize(cells []term.Cell) (size int) {
	for _, c := range cells {
		if c.Width() > 0 {
			size += utf8.RuneLen(c.Rune()) + len(c.Marks())
		}
	}
	return size
}
