package term

// Snapshot is a frozen copy of the history and the screen, wrapped to the terminal's width.
// It is safe for concurrent use, and later output does not change it.
type Snapshot struct {
	cols      int
	screenTop int
	rows      []packedRow
}

// Snapshot freezes the history and the screen. Most of its work is done without the lock.
func (t *Terminal) Snapshot() *Snapshot {
	t.mu.Lock()
	cols, past, visible := t.cols, t.history.since(0), t.packScreen()
	t.mu.Unlock()

	rows, _ := past.rows()
	rows = rewrap(rows, max(cols, minCols))
	return &Snapshot{cols: cols, screenTop: len(rows), rows: append(rows, visible...)}
}

func (t *Terminal) packScreen() []packedRow {
	rows := make([]packedRow, t.rows)
	for y := range rows {
		rows[y] = t.screen.row(y).freeze()
	}
	return rows
}

// Cols returns the width that the rows are wrapped to.
func (s *Snapshot) Cols() int { return s.cols }

// Len returns the number of rows. Row 0 is the oldest.
func (s *Snapshot) Len() int { return len(s.rows) }

// ScreenTop returns the index of the screen's first row, which is the number of history rows.
func (s *Snapshot) ScreenTop() int { return s.screenTop }

// Row returns row i. Its cells use buf's memory if there is enough; buf may be nil.
func (s *Snapshot) Row(i int, buf []Cell) Row {
	return Row{Cells: clip(unpack(buf[:0], s.rows[i].data), s.cols), Wrapped: s.Wrapped(i)}
}

// Wrapped reports whether the line in row i continues on the next row.
func (s *Snapshot) Wrapped(i int) bool { return s.rows[i].wrap != hardBreak }

// AppendText appends the text of row i, which costs far less than Row. Trailing blanks are dropped
// unless the row is wrapped, so the rows of a line join up to its exact text.
func (s *Snapshot) AppendText(dst []byte, i int) []byte { return s.rows[i].appendText(dst) }
