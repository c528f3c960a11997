package term

import "slices"

func (g *grid) csi(seq *sequence) {
	if seq.intermediate != 0 {
		return
	}
	if seq.final == 'm' {
		g.pen.applySGR(seq)
		return
	}
	if !g.move(seq) {
		g.change(seq)
	}
}

// move handles the sequences that only concern the cursor, and reports whether seq was one.
func (g *grid) move(seq *sequence) bool {
	switch n := seq.amount(0); seq.final {
	case 'A':
		g.moveRows(g.x, -n)
	case 'B':
		g.moveRows(g.x, n)
	case 'e':
		g.moveTo(g.x, g.y+n)
	case 'C', 'a':
		g.moveTo(g.x+n, g.y)
	case 'D':
		g.moveTo(g.column()-n, g.y)
	case 'E':
		g.moveRows(0, n)
	case 'F':
		g.moveRows(0, -n)
	case 'G', '`':
		g.moveTo(n-1, g.y)
	case 'H', 'f':
		g.moveTo(seq.amount(1)-1, g.homeRow()+n-1)
	case 'd':
		g.moveTo(g.x, g.homeRow()+n-1)
	case 'I':
		g.tab(n, 1)
	case 'Z':
		g.tab(n, -1)
	case 's':
		g.saved = g.cursorState
	case 'u':
		g.restoreCursor()
	default:
		return false
	}
	return true
}

func (g *grid) change(seq *sequence) {
	switch n := seq.amount(0); seq.final {
	case 'J':
		g.eraseInDisplay(seq.param(0))
	case 'K':
		g.eraseInLine(seq.param(0))
	case 'X':
		g.x = g.column()
		g.erase(g.y, g.x, g.x+n)
	case '@':
		g.x = g.column()
		g.touch(g.y).insert(g.x, n, g.cols, g.erased())
	case 'P':
		g.x = g.column()
		g.touch(g.y).remove(g.x, n, g.cols, g.erased())
	case 'L', 'M':
		g.editRows(seq.final == 'L', n)
	case 'S':
		g.scrollUp(n)
	case 'T':
		if seq.count == 1 { // with more parameters it starts highlight tracking
			g.insertRows(g.top, n)
		}
	case 'b':
		g.repeat(n)
	case 'g':
		g.clearTabs(seq.param(0))
	case 'r':
		g.setMargins(n-1, seq.param(1)-1)
	}
}

// erased returns the cell that erasing leaves: a blank in the pen's background colour.
func (g *grid) erased() Cell { return Cell{Style: Style{BG: g.pen.BG}} }

// erase blanks columns x to end of row y. A line does not continue past an erased end.
func (g *grid) erase(y, x, end int) {
	end = min(end, g.cols)
	r := g.rows[y]
	if x >= end || x >= r.width() && g.pen.BG == 0 && r.wrap == hardBreak {
		return
	}
	g.touch(y).erase(x, end, g.pen.BG)
	if end == g.cols {
		r.wrap = hardBreak
	}
}

// detach ends the line that runs into row y, whose text is about to be replaced.
func (g *grid) detach(y int) {
	switch {
	case y > 0 && g.rows[y-1].wrap != hardBreak:
		g.touch(y - 1).wrap = hardBreak
	case y == 0 && !g.onAlt:
		g.history.endLine()
	}
}

func (g *grid) eraseRows(from, to int) {
	if from < to {
		g.detach(from)
	}
	for y := from; y < to; y++ {
		g.erase(y, 0, g.cols)
	}
}

func (g *grid) eraseInLine(part int) {
	switch part {
	case 0:
		g.erase(g.y, g.x, g.cols)
	case 1:
		g.erase(g.y, 0, g.x+1)
	case 2:
		g.eraseRows(g.y, g.y+1)
	}
}

// eraseInDisplay ignores part 3, which asks to erase the history.
func (g *grid) eraseInDisplay(part int) {
	switch {
	case part == 0 && g.x == 0:
		g.eraseRows(g.y, len(g.rows))
	case part == 0:
		g.eraseInLine(0)
		g.eraseRows(g.y+1, len(g.rows))
	case part == 1:
		g.eraseRows(0, g.y)
		g.eraseInLine(1)
	case part == 2:
		g.clearScreen()
	}
}

// clearScreen moves the main screen's text to the history, so that clearing hides nothing for good.
func (g *grid) clearScreen() {
	if !g.onAlt {
		g.retire(usedRows(g.rows))
	}
	g.eraseRows(0, len(g.rows))
}

// retire copies the top n rows to the history.
func (g *grid) retire(n int) {
	for _, r := range g.rows[:n] {
		g.drawn.note(r, g.history.lines)
		g.history.push(r.packed())
	}
}

// usedRows counts the rows down to the last one that has text.
func usedRows(rows []*row) int {
	n := len(rows)
	for n > 0 && !rows[n-1].packed().hasText() {
		n--
	}
	return n
}

func (g *grid) editRows(insert bool, n int) {
	if g.x = g.column(); g.y < g.top || g.y > g.bottom {
		return
	}
	if g.x = 0; insert {
		g.insertRows(g.y, n)
	} else {
		g.detach(g.y)
		g.removeRows(g.y, n)
	}
}

// scrollUp scrolls the region. Rows that leave the top of the main screen go to the history.
func (g *grid) scrollUp(n int) {
	if g.top == 0 && !g.onAlt {
		g.retire(min(n, g.bottom+1))
	} else {
		g.detach(g.top)
	}
	g.removeRows(g.top, n)
}

// removeRows drops n rows at y and fills the region up from below.
func (g *grid) removeRows(y, n int) {
	rows := g.rows[y : g.bottom+1]
	n = min(n, len(rows))
	rotate(rows, n)
	g.renewRows(g.bottom+1-n, n)
}

// insertRows opens n rows at y and drops as many from the bottom of the region.
func (g *grid) insertRows(y, n int) {
	rows := g.rows[y : g.bottom+1]
	n = min(n, len(rows))
	rotate(rows, len(rows)-n)
	g.renewRows(y, n)
	g.detach(y)
	g.detach(g.bottom + 1)
}

func (g *grid) renewRows(y, n int) {
	for end := y + n; y < end; y++ {
		r := g.touch(y)
		r.reset()
		if g.pen.BG != 0 {
			r.erase(0, g.cols, g.pen.BG)
		}
	}
}

// rotate moves the first n rows to the end.
func rotate(rows []*row, n int) {
	if n == 1 { // every line feed at the bottom comes here
		first := rows[0]
		rows[copy(rows, rows[1:])] = first
		return
	}
	slices.Reverse(rows[:n])
	slices.Reverse(rows[n:])
	slices.Reverse(rows)
}

func (g *grid) clearTabs(which int) {
	switch which {
	case 0:
		g.tabs[g.column()] = false
	case 3:
		clear(g.tabs)
	}
}

func (g *grid) setMargins(top, bottom int) {
	if bottom < 0 || bottom >= len(g.rows) {
		bottom = len(g.rows) - 1
	}
	if top < bottom {
		g.top, g.bottom = top, bottom
		g.moveTo(0, 0)
	}
}

// alignmentPattern is DECALN, which fills the screen with E.
func (g *grid) alignmentPattern() {
	text := slices.Repeat([]byte{'E'}, g.cols)
	for y := range g.rows {
		r := g.touch(y)
		r.reset()
		r.put(0, text, g.cols, &g.pen)
	}
	g.moveTo(0, 0)
}
