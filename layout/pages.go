package layout

// Body sizes, in cells.
const (
	// Agent CLIs show their dialogs whole down to about this size.
	usableCols, usableRows = 38, 10
	// Whoever picks a mode other than Tiled wants that shape, and gets it down to this size.
	leastCols, leastRows = 24, 5
	// Tiled aims for these proportions.
	idealCols, idealRows = 80, 24
)

// book is a set of panels split into pages.
type book struct {
	mode    Mode
	area    Rect
	panels  int
	pinned  int // 1 when the first panel is on every page
	perPage int // besides the pinned one
	pages   int
}

func paginate(spec Spec) book {
	area, _, _ := divide(spec, false)
	b := bind(spec, area)
	if b.pages > 1 {
		area, _, _ = divide(spec, true)
		b = bind(spec, area)
	}
	return b
}

func bind(spec Spec, area Rect) book {
	b := book{mode: spec.Mode, area: area, panels: spec.Panels}
	if b.mode == MainVertical && (b.panels < 2 || across(area, leastCols) < 2) {
		b.mode = EvenVertical
	}
	switch b.mode {
	case EvenHorizontal:
		b.perPage = across(area, leastCols)
	case EvenVertical:
		b.perPage = down(area, leastRows)
	case MainVertical:
		b.pinned, b.perPage = 1, down(area, leastRows)
	default:
		b.perPage = across(area, usableCols) * down(area, usableRows)
	}
	b.pages = ceilDiv(b.panels-b.pinned, b.perPage)
	return b
}

// across and down count the bodies of a given width or height that fit in area. One always does.
func across(area Rect, cols int) int { return max((area.Cols+1)/(cols+1), 1) }
func down(area Rect, rows int) int   { return max(area.Rows/(rows+1), 1) }

func (b book) pageOf(panel int) int { return max(panel-b.pinned, 0) / b.perPage }

func (b book) page(page int) (tiles []Tile, separators []Rect) {
	next := b.pinned + page*b.perPage
	x := 0
	for i, col := range b.columns(min(b.perPage, b.panels-next)) {
		if i > 0 {
			separators = append(separators, Rect{x, 0, 1, b.area.Rows})
			x++
		}
		y := 0
		for row := range col.tiles {
			panel := 0
			if i >= b.pinned {
				panel = next
				next++
			}
			rows := share(b.area.Rows, col.tiles, row)
			tiles = append(tiles, tile(panel, Rect{x, y, col.width, rows}))
			y += rows
		}
		x += col.width
	}
	return tiles, separators
}

type column struct{ width, tiles int }

// columns shapes a page that has n panels besides the pinned one.
func (b book) columns(n int) []column {
	var count int
	switch b.mode {
	case MainVertical:
		room := b.area.Cols - 1
		side := min(max(room*2/5, usableCols), room/2)
		return []column{{room - side, 1}, {side, n}}
	case EvenHorizontal:
		count = n
	case EvenVertical:
		count = 1
	default:
		count = b.tiledColumns(n)
	}
	columns := make([]column, count)
	for i := range columns {
		// Spare width goes to the first columns, and spare tiles to the last.
		columns[i] = column{share(b.area.Cols-(count-1), count, i), share(n, count, count-1-i)}
	}
	return columns
}

// tiledColumns picks the number of columns that brings the smallest of n usable tiles nearest the ideal.
func (b book) tiledColumns(n int) int {
	best, bestScore := 1, -1
	for count := ceilDiv(n, down(b.area, usableRows)); count <= min(n, across(b.area, usableCols)); count++ {
		cols, rows := (b.area.Cols+1)/count-1, b.area.Rows/ceilDiv(n, count)-1
		if score := min(cols*idealRows, rows*idealCols); score > bestScore {
			best, bestScore = count, score
		}
	}
	return best
}

// share is the i-th of n nearly equal parts of total, the larger ones first.
func share(total, n, i int) int {
	if i < total%n {
		return total/n + 1
	}
	return total / n
}
