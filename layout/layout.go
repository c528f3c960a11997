// Package layout divides a terminal among panels. It is pure arithmetic.
//
// Cells count from (0, 0) at the top left. The last row is the status line.
// Above it comes the strip, which lists every panel while some are out of sight.
// The rest is cut into columns, one cell apart, and each column into tiles: a
// title row over a body. The parts of a Plan never overlap and leave no cell over.
//
// When panels would fall under a usable size they go on pages, and the page with
// the focus shows. Pages fill in order, so a new panel resizes only the last one.
// The first panel of a page has its roomiest tile. A terminal too small for all
// of this loses the strip, then the status line, then the title.
package layout

// Size is an extent in cells.
type Size struct{ Cols, Rows int }

// Rect is an area of the terminal.
type Rect struct{ X, Y, Cols, Rows int }

// Empty reports whether r has no cells.
func (r Rect) Empty() bool { return r.Cols <= 0 || r.Rows <= 0 }

// Contains reports whether r covers the cell (x, y).
func (r Rect) Contains(x, y int) bool {
	return x >= r.X && x < r.X+r.Cols && y >= r.Y && y < r.Y+r.Rows
}

// Intersect returns the cells that r and other share.
func (r Rect) Intersect(other Rect) Rect {
	x, y := max(r.X, other.X), max(r.Y, other.Y)
	shared := Rect{x, y, min(r.X+r.Cols, other.X+other.Cols) - x, min(r.Y+r.Rows, other.Y+other.Rows) - y}
	if shared.Empty() {
		return Rect{}
	}
	return shared
}

// Size returns r's extent.
func (r Rect) Size() Size { return Size{r.Cols, r.Rows} }

// Spec is everything that a layout depends on. Cols by Rows is the whole terminal.
type Spec struct {
	Mode          Mode
	Panels, Focus int
	Zoom          bool
	Cols, Rows    int
}

// Tile is where one panel shows. Title may be empty; Body never is.
type Tile struct {
	Panel       int
	Title, Body Rect
}

// Plan is what is visible. Strip and Status may be empty.
type Plan struct {
	Tiles         []Tile
	Separators    []Rect
	Strip, Status Rect
	Page, Pages   int // Page counts from 0
}

// Arrange lays out the page that holds the focus, or the focused panel alone under zoom.
func Arrange(spec Spec) Plan {
	spec = spec.normal()
	book := paginate(spec)
	page := book.pageOf(spec.Focus)
	plan := Plan{Page: page, Pages: book.pages}
	area, strip, status := divide(spec, book.pages > 1 || spec.Zoom && spec.Panels > 1)
	plan.Strip, plan.Status = strip, status
	switch {
	case spec.Panels == 0:
	case spec.Zoom:
		plan.Tiles = []Tile{tile(spec.Focus, area)}
	default:
		plan.Tiles, plan.Separators = book.page(page)
	}
	return plan
}

// Sizes returns the size of every panel's body, on whichever page it is.
// Panels that zoom hides keep the size that they have without it.
func Sizes(spec Spec) []Size {
	spec = spec.normal()
	sizes := make([]Size, spec.Panels)
	book := paginate(spec)
	for page := range book.pages {
		tiles, _ := book.page(page)
		for _, t := range tiles {
			sizes[t.Panel] = t.Body.Size()
		}
	}
	if spec.Zoom && spec.Panels > 0 {
		sizes[spec.Focus] = Arrange(spec).Tiles[0].Body.Size()
	}
	return sizes
}

func (s Spec) normal() Spec {
	s.Cols, s.Rows, s.Panels = max(s.Cols, 1), max(s.Rows, 1), max(s.Panels, 0)
	s.Focus = max(min(s.Focus, s.Panels-1), 0)
	return s
}

// divide takes the status line and, if wanted, the strip off the bottom of the terminal.
func divide(spec Spec, wantStrip bool) (area, strip, status Rect) {
	const smallestTile = 2
	area = Rect{Cols: spec.Cols, Rows: spec.Rows}
	take := func(rows int) Rect {
		if area.Rows-rows < smallestTile {
			return Rect{}
		}
		area.Rows -= rows
		return Rect{Y: area.Rows, Cols: spec.Cols, Rows: rows}
	}
	status = take(1)
	if wantStrip {
		// At its densest the strip has a cell for each panel.
		strip = take(min(ceilDiv(spec.Panels, spec.Cols), max(spec.Rows/4, 1)))
	}
	return area, strip, status
}

func tile(panel int, r Rect) Tile {
	if r.Rows < 2 {
		return Tile{Panel: panel, Body: r}
	}
	return Tile{Panel: panel, Title: Rect{r.X, r.Y, r.Cols, 1}, Body: Rect{r.X, r.Y + 1, r.Cols, r.Rows - 1}}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
