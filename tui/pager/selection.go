package pager

import (
	"strings"

	"caucus/term"
)

type cell struct{ row, col int }

// selection runs from anchor to end, both included, in either order.
type selection struct {
	anchor, end cell
	lines       bool // whole rows
}

// columns returns the selected part of a row's cells, widened to whole characters.
func (s *selection) columns(row int, cells []term.Cell) (from, to int) {
	first, last := s.ordered()
	from, to = 0, len(cells)
	if row == first.row && !s.lines {
		from = min(first.col, to)
	}
	if row == last.row && !s.lines {
		to = min(last.col+1, to)
	}
	if from > 0 && from < len(cells) && cells[from].Width() == 0 {
		from--
	}
	if to < len(cells) && cells[to].Width() == 0 {
		to++
	}
	return from, to
}

func (s *selection) ordered() (first, last cell) {
	if s.end.row < s.anchor.row || s.end.row == s.anchor.row && s.end.col < s.anchor.col {
		return s.end, s.anchor
	}
	return s.anchor, s.end
}

func (s *selection) mark(row int, cells []term.Cell) []term.Cell {
	if s == nil {
		return cells
	}
	if first, last := s.ordered(); row < first.row || row > last.row {
		return cells
	}
	if len(cells) == 0 {
		cells = make([]term.Cell, 1) // so that an empty row shows as selected
	}
	from, to := s.columns(row, cells)
	for x := from; x < to; x++ {
		cells[x].Style = term.Style{Attrs: term.Reverse}
	}
	return cells
}

// selectLine starts a selection of whole rows at the row that the reader is most likely looking at.
func (p *Pager) selectLine() {
	at := cell{row: p.Mark()}
	p.selection = &selection{anchor: at, end: at, lines: true}
}

// Mark returns the row of the selection's end, or of the match in view, or else the row with text where reading starts.
func (p *Pager) Mark() int {
	switch match := p.search.match; {
	case p.selection != nil:
		return p.selection.end.row
	case match != nil && p.inView(match.row):
		return match.row
	case p.search.direction > 0:
		return p.top
	}
	row := min(p.top+p.rect.Rows, p.text.Len()) - 1
	for row > p.top && len(p.text.AppendText(nil, row)) == 0 {
		row--
	}
	return max(row, 0)
}

// extendTo moves the selection's end and scrolls to keep it in view.
func (p *Pager) extendTo(end cell) {
	end.row = max(min(end.row, p.text.Len()-1), 0)
	p.selection.end = end
	p.ScrollTo(max(min(p.top, end.row), end.row-p.rect.Rows+1))
}

// StartDrag begins a selection at a cell of the terminal.
func (p *Pager) StartDrag(x, y int) {
	p.selection = &selection{}
	p.Drag(x, y)
	p.selection.anchor = p.selection.end
}

// Drag extends the selection to a cell of the terminal. Above or below the view, it scrolls a row.
func (p *Pager) Drag(x, y int) {
	if p.selection != nil {
		p.extendTo(cell{
			row: p.top + max(min(y-p.rect.Y, p.rect.Rows), -1),
			col: p.left + max(min(x-p.rect.X, p.rect.Cols-1), 0),
		})
	}
}

// TakeSelection ends the selection and returns its text, with wrapped lines joined.
func (p *Pager) TakeSelection() string {
	s := p.selection
	if p.selection = nil; s == nil {
		return ""
	}
	var copied strings.Builder
	var text []byte
	first, last := s.ordered()
	for row := first.row; row <= last.row; row++ {
		text = p.text.AppendText(text[:0], row)
		part := text
		if row == first.row || row == last.row {
			cells := p.text.Row(row, nil).Cells
			from, to := s.columns(row, cells)
			part = text[min(textSize(cells[:from]), len(text)):min(textSize(cells[:to]), len(text))]
		}
		copied.Write(part)
		if row < last.row && !p.text.Wrapped(row) {
			copied.WriteByte('\n')
		}
	}
	return copied.String()
}
