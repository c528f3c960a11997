// Package pager scrolls, searches and selects in a frozen screen with its history.
//
// A place in the text is a row of the snapshot and a byte in that row's text. Searches and
// copies follow soft wraps, so a line that was wrapped is still one line.
package pager

import (
	"fmt"

	"caucus/layout"
	"caucus/term"
	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/paint"
)

// Pager is a view of one snapshot.
type Pager struct {
	text      *term.Snapshot
	rect      layout.Rect
	top, left int
	search    search
	selection *selection
}

// Result is what the owner of a pager has to do after a key.
type Result struct {
	Close   bool
	Copy    string
	Problem string
}

// AtNewest opens text at its end. Searches go towards older lines.
func AtNewest(text *term.Snapshot, rect layout.Rect) *Pager {
	p := &Pager{text: text, rect: rect, search: search{direction: -1}}
	p.ScrollTo(text.Len())
	return p
}

// AtStart opens text at its first row. Searches go forwards.
func AtStart(text *term.Snapshot, rect layout.Rect) *Pager {
	return &Pager{text: text, rect: rect, search: search{direction: 1}}
}

// Place moves the pager to another part of the terminal. If it was at the end it stays there.
func (p *Pager) Place(rect layout.Rect) {
	if rect == p.rect {
		return
	}
	if p.search.direction < 0 && p.AtEnd() {
		p.top = p.text.Len()
	}
	p.rect = rect
	p.ScrollTo(p.top)
}

// Top returns the first row in view.
func (p *Pager) Top() int { return p.top }

// AtEnd reports whether the last row is in view.
func (p *Pager) AtEnd() bool { return p.top+p.rect.Rows >= p.text.Len() }

// ScrollTo puts a row at the top, or as near as it can go.
func (p *Pager) ScrollTo(row int) { p.top = max(min(row, p.text.Len()-p.rect.Rows), 0) }

// ShowScreen puts a cell of the frozen screen at the top left.
func (p *Pager) ShowScreen(x, y int) {
	p.pan(x)
	p.top = p.text.ScreenTop() + y
}

// pan shows the columns from left onwards, for text that is wider than the view.
func (p *Pager) pan(left int) { p.left = max(min(left, p.text.Cols()-p.rect.Cols), 0) }

// Position says how far down the view reaches.
func (p *Pager) Position() string {
	return fmt.Sprintf("%d/%d", min(p.top+p.rect.Rows, p.text.Len()), p.text.Len())
}

// Prompt returns the field that takes the keys while a search is typed, or nil.
func (p *Pager) Prompt() *look.Field { return p.search.prompt }

// Hints lists the pager's keys.
func (p *Pager) Hints() []look.Hint {
	if p.selection != nil {
		return []look.Hint{{Key: "j/k", Action: "extend"}, {Key: "y", Action: "copy"}, {Key: "v", Action: "restart here"}, {Key: "Esc", Action: "cancel"}}
	}
	return []look.Hint{
		{Key: "q", Action: "exit"}, {Key: "/", Action: "search"}, {Key: "n/N", Action: "next/previous"},
		{Key: "v", Action: "select"}, {Key: "y", Action: "copy"}, {Key: "j/k", Action: "line"}, {Key: "g/G", Action: "ends"},
	}
}

// Press handles a key.
func (p *Pager) Press(key keys.Key) Result {
	if p.search.prompt != nil {
		return p.typeQuery(key)
	}
	if rows, ok := Motion(key, p.rect.Rows, p.text.Len()); ok {
		p.move(rows)
		return Result{}
	}
	switch key.String() {
	case "left", "h":
		p.pan(p.left - p.rect.Cols/2)
	case "right", "l":
		p.pan(p.left + p.rect.Cols/2)
	case "/":
		p.search.prompt = &look.Field{}
	case "n":
		return p.findNext(p.search.direction)
	case "N":
		return p.findNext(-p.search.direction)
	case "v":
		p.selectLine()
	case "y":
		if p.selection == nil {
			return Result{Problem: "Nothing is selected. v starts a selection."}
		}
		return Result{Copy: p.TakeSelection()}
	case "esc":
		selecting := p.selection != nil
		p.selection = nil
		return Result{Close: !selecting}
	case "q", "ctrl+c":
		return Result{Close: true}
	}
	return Result{}
}

// Motion returns how many rows a key moves by, in text of the given length with page rows in view.
func Motion(key keys.Key, page, length int) (rows int, ok bool) {
	switch key.String() {
	case "up", "k":
		return -1, true
	case "down", "j":
		return 1, true
	case "pgup", "ctrl+b":
		return -page, true
	case "pgdown", "ctrl+f", "space":
		return page, true
	case "ctrl+u":
		return -page / 2, true
	case "ctrl+d":
		return page / 2, true
	case "home", "g":
		return -length, true
	case "end", "G":
		return length, true
	}
	return 0, false
}

// move scrolls, or while selecting moves the selection's end.
func (p *Pager) move(rows int) {
	if p.selection == nil {
		p.ScrollTo(p.top + rows)
		return
	}
	p.extendTo(cell{p.selection.end.row + rows, p.selection.end.col})
}

func (p *Pager) inView(row int) bool { return row >= p.top && row < p.top+p.rect.Rows }

// Layer draws the rows in view, with matches and the selection marked.
func (p *Pager) Layer() paint.Layer {
	layer := paint.Layer{Rect: p.rect}
	var marks highlighter
	for row := p.top; p.inView(row) && row < p.text.Len(); row++ {
		cells := p.text.Row(row, nil).Cells
		marks.mark(p, row, cells)
		cells = p.selection.mark(row, cells)
		layer.Rows = append(layer.Rows, cells[min(p.left, len(cells)):])
	}
	return layer
}
