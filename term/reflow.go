package term

import "slices"

// maxPulledRows limits how much of a line that began in the history a resize wraps at once.
const maxPulledRows = 256

func (r packedRow) hasText() bool {
	var buf [256]byte
	return r.wrap != hardBreak || len(r.appendText(buf[:0])) > 0
}

// firstLine splits rows after the end of the first line.
func firstLine(rows []packedRow) (line, rest []packedRow) {
	n := 1
	for n < len(rows) && rows[n-1].wrap != hardBreak {
		n++
	}
	return rows[:n], rows[n:]
}

// rewrap wraps the lines in rows to a new width.
func rewrap(rows []packedRow, cols int) []packedRow {
	w := wrapper{cols: cols, rows: make([]packedRow, 0, len(rows))}
	for len(rows) > 0 {
		var line []packedRow
		line, rows = firstLine(rows)
		w.addLine(line, 0)
	}
	return w.rows
}

// wrapper collects lines as rows of one width.
type wrapper struct {
	cols    int
	rows    []packedRow
	pending []Cell
	arena   []byte // the newest rows' data
}

// addLine wraps one line. Blanks at its end do not get rows of their own, except for those in its
// first keep columns.
func (w *wrapper) addLine(line []packedRow, keep int) {
	misfit := func(r packedRow) bool { return r.width > w.cols || r.width < w.cols && r.wrap != hardBreak }
	if !slices.ContainsFunc(line, misfit) {
		w.rows = append(w.rows, line...)
		return
	}
	cells := w.pending[:0]
	for _, r := range line {
		cells = unpack(cells, r.data)
		if last := len(cells) - 1; r.wrap == paddedWrap && last >= 0 && cells[last].isSpace() {
			cells = cells[:last]
		}
		end, done := len(cells), 0
		for r.wrap == hardBreak && end > max(keep, 0) && cells[end-1].isSpace() {
			end--
		}
		for end-done > w.cols {
			done += w.addFullRow(cells[done:])
		}
		cells, keep = slices.Delete(cells, 0, done), keep-done
	}
	w.addRow(cells[:min(len(cells), w.cols)], min(line[len(line)-1].wrap, softWrap))
	w.pending = cells
}

// addFullRow takes a row from the start of cells, which has more than that, and returns how many.
func (w *wrapper) addFullRow(cells []Cell) int {
	if !cells[w.cols].isSpacer() {
		w.addRow(cells[:w.cols], softWrap)
		return w.cols
	}
	wide := cells[w.cols-1]
	cells[w.cols-1] = Cell{}
	w.addRow(cells[:w.cols], paddedWrap)
	cells[w.cols-1] = wide
	return w.cols - 1
}

func (w *wrapper) addRow(cells []Cell, wrap wrapKind) {
	if cap(w.arena) < 2*len(cells) {
		w.arena = make([]byte, 0, chunkBytes)
	}
	data := pack(w.arena, cells)
	w.arena = data[len(data):]
	w.rows = append(w.rows, packedRow{slices.Clip(data), len(cells), wrap})
}

// span returns how many of its line's columns the row holds.
func (r packedRow) span() int {
	if r.wrap == paddedWrap {
		return r.width - 1
	}
	return r.width
}

// reflow wraps rows to a new width and follows the position x, y.
func reflow(rows []packedRow, cols, x, y int) (out []packedRow, newX, newY int) {
	start := y
	for ; start > 0 && rows[start-1].wrap != hardBreak; start-- {
		x += rows[start-1].span()
	}
	w := wrapper{cols: cols, rows: rewrap(rows[:start], cols)}
	line, rest := firstLine(rows[start:])
	y = len(w.rows)
	w.addLine(line, x)
	for ; y < len(w.rows)-1 && x >= w.rows[y].span(); y++ {
		x -= w.rows[y].span()
	}
	if x > cols || x == cols && w.rows[y].width < cols {
		x = cols - 1
	}
	return append(w.rows, rewrap(rest, cols)...), x, y
}

func (g *grid) resize(cols, height int) {
	g.noteDrawn()
	if g.onAlt {
		g.cropAlt(cols, height)
		g.mainX, g.mainY = g.reflowMain(&g.other, cols, height, g.mainX, g.mainY)
	} else {
		g.x, g.y = g.reflowMain(&g.page, cols, height, g.x, g.y)
	}
	g.cols, g.drawn.after = cols, g.clock
	g.extendTabs()
}

// cropAlt cuts the alternate page to size and keeps the cursor's row. Its program redraws it anyway.
func (g *grid) cropAlt(cols, height int) {
	dropped := max(g.y+1-height, 0)
	old, saved := g.rows[dropped:], g.saved
	g.page = g.newPage(height)
	for y, r := range old[:min(len(old), height)] {
		r.edit(0)
		g.rows[y].cells, g.rows[y].unpacked = clip(r.cells, cols), true
	}
	g.saved, g.x, g.y = saved, min(g.x, cols-1), g.y-dropped
}

// reflowMain gives the main page a new size and returns where its cursor went. Rows that no longer
// fit go to the history, and a page that was full takes rows back to stay full.
func (g *grid) reflowMain(p *page, cols, height, x, y int) (newX, newY int) {
	used := max(usedRows(p.rows), y+1)
	rows := make([]packedRow, used)
	for i := range rows {
		rows[i] = p.rows[i].packed()
	}
	if typed := min(x, p.rows[y].width()); rows[y].width < typed { // packing drops a prompt's last blank
		rows[y].data = appendSpaces(append(rows[y].data, opReset), typed-rows[y].width)
		rows[y].width = typed
	}
	rows[used-1].wrap = hardBreak

	var pulled []packedRow
	if g.history.midLine() {
		pulled = g.history.popLine()
	}
	rows, newX, newY = reflow(append(pulled, rows...), cols, x, y+len(pulled))
	for used == len(p.rows) && len(rows) < height && g.history.end > g.history.first {
		pulled = g.history.popLine()
		rows, newX, newY = prependRows(pulled, rows, cols, newX, newY)
	}
	if extra := len(rows) - height; extra > 0 {
		// At the greater width they take fewer of the history's rows.
		for _, r := range rewrap(rows[:extra], max(cols, g.cols)) {
			g.history.add(r)
		}
		rows, newY = rows[extra:], max(newY-extra, 0)
	}

	saved := p.saved
	if saved.x == x && saved.y == y {
		saved.x = newX
	}
	saved.y += newY - y
	*p = g.newPage(height)
	p.saved = saved
	for i, r := range rows {
		p.rows[i].load(r)
	}
	return newX, newY
}

func prependRows(pulled, rows []packedRow, cols, x, y int) (out []packedRow, newX, newY int) {
	if pulled[len(pulled)-1].wrap != hardBreak {
		return reflow(append(pulled, rows...), cols, x, y+len(pulled))
	}
	pulled = rewrap(pulled, cols)
	return append(pulled, rows...), x, y + len(pulled)
}

// popLine takes back the newest line, or the end of it if it is very long.
func (h *history) popLine() (rows []packedRow) {
	for len(rows) < maxPulledRows && (len(rows) == 0 || h.midLine()) {
		r, ok := h.pop()
		if !ok {
			break
		}
		rows = append(rows, r)
	}
	slices.Reverse(rows)
	return rows
}

// load fills a blank row from a packed one.
func (r *row) load(p packedRow) {
	r.data, r.packedW, r.wrap = append(r.data, p.data...), p.width, p.wrap
	if n := len(r.data); n > 0 && r.data[n-1] != opReset {
		r.data = append(r.data, opReset) // so that the pen at the end is known
	}
}
