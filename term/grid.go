package term

// grid is the native screen.
//
// The cursor's x runs from 0 to cols: cols means that the last column was just written and the next
// character wraps. Every change to a row's cells goes through touch, which gives it a new stamp.
type grid struct {
	page         // the one that shows
	other   page // the one that does not; the alternate page has no rows while hidden
	onAlt   bool
	history *history
	cols    int
	clock   Stamp // the last stamp given out

	cursorState
	mainX, mainY int // the main page's cursor while the alternate one shows
	last         lastChar
	drawn        drawnLines
	tabs         []bool

	noWrap, reverseWrap, insert, newline bool
}

// page is the main or the alternate screen.
type page struct {
	rows        []*row
	top, bottom int // the scrolling region; bottom is its last row
	saved       cursorState
}

// cursorState is what DECSC saves.
type cursorState struct {
	x, y     int
	pen      pen
	origin   bool
	charsets [4]charset
	shift    uint8 // the charset in use
}

const tabWidth = 8

func newGrid(cols, rows int, h *history) *grid {
	g := &grid{history: h, cols: cols}
	g.page = g.newPage(rows)
	g.extendTabs()
	return g
}

func (g *grid) newPage(height int) page {
	p := page{rows: make([]*row, height), bottom: height - 1}
	rows := make([]row, height)
	for y := range rows {
		g.clock++
		rows[y].stamp, p.rows[y] = g.clock, &rows[y]
	}
	return p
}

func (g *grid) extendTabs() {
	for x := len(g.tabs); x < g.cols; x++ {
		g.tabs = append(g.tabs, x%tabWidth == 0)
	}
}

// touch returns row y for changing.
func (g *grid) touch(y int) *row {
	r := g.rows[y]
	g.clock++
	r.stamp = g.clock
	return r
}

func (g *grid) position() (x, y int)       { return g.x, g.y }
func (g *grid) margins() (top, bottom int) { return g.top, g.bottom }
func (g *grid) row(y int) *row             { return g.rows[y] }
func (g *grid) stamp(y int) Stamp          { return g.rows[y].stamp }

// moveTo puts the cursor at a screen position, or as near as the origin mode allows.
func (g *grid) moveTo(x, y int) {
	g.last.stamp = 0 // a program that places each code point itself, as vim does, expects no joining
	g.x, g.y = clamp(x, 0, g.cols-1), clamp(y, 0, len(g.rows)-1)
	if g.origin {
		g.y = clamp(y, g.top, g.bottom)
	}
}

// column returns the cursor's column, ignoring a pending wrap.
func (g *grid) column() int { return min(g.x, g.cols-1) }

// homeRow returns the row that absolute positions count from.
func (g *grid) homeRow() int {
	if g.origin {
		return g.top
	}
	return 0
}

// moveRows moves down, or up if n is negative, and stops at a margin that it meets.
func (g *grid) moveRows(x, n int) {
	y := g.y + n
	if g.y >= g.top {
		y = max(y, g.top)
	}
	if g.y <= g.bottom {
		y = min(y, g.bottom)
	}
	g.moveTo(x, y)
}

func (g *grid) control(code byte) {
	switch code {
	case '\r':
		g.x = 0
	case '\n', '\v', '\f':
		if g.newline {
			g.x = 0
		}
		g.index()
	case '\b':
		g.backspace()
	case '\t':
		g.tab(1, 1)
	case 0x0e:
		g.shift = 1
	case 0x0f:
		g.shift = 0
	}
}

func (g *grid) index() {
	g.x = g.column()
	if g.y == g.bottom {
		g.scrollUp(1)
	} else if g.y < len(g.rows)-1 {
		g.y++
	}
}

func (g *grid) reverseIndex() {
	g.x = g.column()
	if g.y == g.top {
		g.insertRows(g.top, 1)
	} else if g.y > 0 {
		g.y--
	}
}

func (g *grid) backspace() {
	switch {
	case !g.reverseWrap || g.noWrap:
		g.x = max(g.column()-1, 0)
	case g.x > 0:
		g.x--
	case g.y > g.top && g.y <= g.bottom && g.rows[g.y-1].wrap != hardBreak:
		g.x, g.y = g.cols-1, g.y-1
	}
}

// tab moves n stops in the direction of step.
func (g *grid) tab(n, step int) {
	if g.x == g.cols {
		return
	}
	for n > 0 && g.x+step >= 0 && g.x+step < g.cols {
		if g.x += step; g.tabs[g.x] {
			n--
		}
	}
}

func (g *grid) escape(intermediate, final byte) {
	switch intermediate {
	case 0:
		g.plainEscape(final)
	case '(', ')', '*', '+':
		g.charsets[intermediate-'('] = charsetNamed(final)
	case '#':
		if final == '8' {
			g.alignmentPattern()
		}
	}
}

func (g *grid) plainEscape(final byte) {
	switch final {
	case '7':
		g.saved = g.cursorState
	case '8':
		g.restoreCursor()
	case 'D':
		g.index()
	case 'E':
		g.x = 0
		g.index()
	case 'H':
		g.tabs[g.column()] = true
	case 'M':
		g.reverseIndex()
	case 'c':
		g.hardReset()
	case 'n':
		g.shift = 2
	case 'o':
		g.shift = 3
	}
}

func (g *grid) restoreCursor() {
	link := g.pen.rare.value().link
	g.cursorState = g.saved
	g.setLink(link)
	g.moveTo(g.x, g.y)
}

func (g *grid) softReset() {
	g.cursorState, g.saved = cursorState{x: g.x, y: g.y}, cursorState{}
	g.top, g.bottom = 0, len(g.rows)-1
	g.noWrap, g.reverseWrap, g.insert = false, false, false
}

func (g *grid) hardReset() {
	g.showMain()
	g.softReset()
	g.clearScreen()
	g.x, g.y, g.newline, g.tabs = 0, 0, false, g.tabs[:0]
	g.extendTabs()
}

// flag returns where a plain on-or-off mode is kept, and the value that means on.
func (g *grid) flag(m mode) (flag *bool, on bool) {
	switch m {
	case modeInsert:
		return &g.insert, true
	case modeNewline:
		return &g.newline, true
	case modeOrigin:
		return &g.origin, true
	case modeReverseWrap:
		return &g.reverseWrap, true
	case modeWrap:
		return &g.noWrap, false
	default:
		return nil, false
	}
}

func (m mode) switchesScreen() bool {
	return m == modeAltLegacy || m == modeAlt || m == modeAltSaveCursor
}

func (g *grid) mode(m mode) (on, known bool) {
	if flag, set := g.flag(m); flag != nil {
		return *flag == set, true
	}
	return g.onAlt, m.switchesScreen()
}

func (g *grid) setMode(m mode, on bool) {
	if flag, set := g.flag(m); flag != nil {
		*flag = on == set
	}
	savesCursor := m == modeSaveCursor || m == modeAltSaveCursor
	if savesCursor && on {
		g.saved = g.cursorState
	}
	switch {
	case m == modeOrigin:
		g.moveTo(0, 0)
	case m.switchesScreen() && on:
		g.showAlt()
	case m.switchesScreen():
		g.showMain()
	}
	if savesCursor && !on {
		g.restoreCursor()
	}
}

func (g *grid) showAlt() {
	if g.onAlt {
		return
	}
	g.onAlt, g.mainX, g.mainY = true, g.x, g.y
	g.page, g.other = g.newPage(len(g.rows)), g.page
	g.clearScreen()
}

func (g *grid) showMain() {
	if g.onAlt {
		g.onAlt, g.page, g.other = false, g.other, page{}
	}
}
