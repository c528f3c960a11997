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

// Scrollback returns every row of the history and the screen, joined by newlines.
func (t *Terminal) Scrollback() string {
	rows := t.Snapshot().rows
	out := make([]byte, 0, textRoom(rows))
	for _, r := range rows {
		out = append(trimBlanks(r.appendText(out)), '\n')
	}
	return string(out[:len(out)-1])
}

// textRoom is enough bytes for the rows' text and line ends.
func textRoom(rows []packedRow) (size int) {
	for _, r := range rows {
		size += len(r.data) + 1
	}
	return size
}
