package term

import "bytes"

// TextRow is one row as text, without trailing blanks.
type TextRow struct {
	Text    string
	Solid   string // Text with its dim cells blanked, which tells a placeholder from a draft
	Wrapped bool   // the line continues on the next row
}

// TextScreen is the visible screen as text.
type TextScreen struct {
	Rows                 []TextRow
	CursorRow, CursorCol int
	CursorVisible        bool
	Partial              bool // a synchronized update is open and has not timed out
}

// Text returns the visible screen, including the part of an open update that has arrived.
func (t *Terminal) Text() TextScreen {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.cursor()
	s := TextScreen{
		Rows:      make([]TextRow, t.rows),
		CursorRow: c.Y, CursorCol: c.X, CursorVisible: c.Visible,
		Partial: t.frame.holding(),
	}
	var text, solid []byte
	for y := range s.Rows {
		r := t.screen.row(y)
		text, solid = text[:0], solid[:0]
		for _, cell := range r.read(&t.scratch) {
			start := len(text)
			text = cell.AppendText(text)
			if cell.Style.Attrs&Dim != 0 {
				solid = appendSpaces(solid, cell.Width())
			} else {
				solid = append(solid, text[start:]...)
			}
		}
		row := TextRow{Text: string(trimBlanks(text)), Wrapped: r.wrap != hardBreak}
		row.Solid = row.Text
		if !bytes.Equal(text, solid) {
			row.Solid = string(trimBlanks(solid))
		}
		s.Rows[y] = row
	}
	return s
}

func trimBlanks(text []byte) []byte { return bytes.TrimRight(text, " ") }

// Mark is a place in the output that survives scrolling, reflow and eviction.
// The zero value is the start of the output.
type Mark struct {
	line int // how many lines ended before it
}

// Mark returns the start of the line that the main screen's cursor is in.
func (t *Terminal) Mark() Mark {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Mark{t.history.lines + t.screen.cursorLine()}
}

// TextSince returns the lines from m to the end of the screen, with wrapped rows joined and without
// trailing blank lines. The alternate screen is included whole. If the start has left the history,
// complete is false.
func (t *Terminal) TextSince(m Mark) (text string, complete bool) {
	t.mu.Lock()
	past, visible := t.history.since(m.line), t.packScreen()
	skip := m.line - t.history.lines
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
	var out []byte
	for _, r := range append(rows, visible...) {
		out = r.appendText(out)
		if r.wrap == hardBreak {
			out = append(trimBlanks(out), '\n')
		}
	}
	return string(bytes.TrimRight(out, " \n")), complete
}

// Scrollback returns every row of the history and the screen, joined by newlines.
func (t *Terminal) Scrollback() string {
	var out []byte
	for _, r := range t.Snapshot().rows {
		out = append(trimBlanks(r.appendText(out)), '\n')
	}
	return string(out[:len(out)-1])
}
