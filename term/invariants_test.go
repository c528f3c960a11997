package term

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Check returns the first broken invariant. It is slow, and for tests to call after each step.
func (t *Terminal) Check() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.scanner.str) > maxString || len(t.scanner.partial) >= utf8.UTFMax {
		return errors.New("scanner buffer over its limit")
	}
	if c := t.cursor(); c.X < 0 || c.Y < 0 || c.Y >= t.rows {
		return fmt.Errorf("cursor off the screen: %+v", c)
	}
	if g, native := t.screen.(*grid); native {
		if err := g.check(t.rows); err != nil {
			return err
		}
	}
	return t.history.check()
}

func (g *grid) check(height int) error {
	if len(g.rows) != height || g.top < 0 || g.top > g.bottom || g.bottom >= height || g.x > g.cols {
		return fmt.Errorf("bad geometry: %d rows, region %d-%d, x %d", len(g.rows), g.top, g.bottom, g.x)
	}
	seen := map[Stamp]bool{0: true}
	for y, r := range slices.Concat(g.rows, g.other.rows) {
		if seen[r.stamp] {
			return fmt.Errorf("row %d: stamp %d is not its own", y, r.stamp)
		}
		seen[r.stamp] = true
		cells := r.read(new([]Cell))
		if len(cells) != r.width() || len(cells) > g.cols {
			return fmt.Errorf("row %d: %d cells, width %d, %d columns", y, len(cells), r.width(), g.cols)
		}
		if err := checkCells(cells); err != nil {
			return fmt.Errorf("row %d: %w", y, err)
		}
	}
	return nil
}

func checkCells(cells []Cell) error {
	for x, c := range cells {
		text := string(c.AppendText(nil))
		switch {
		case c.isWide() && (x+1 == len(cells) || cells[x+1] != c.spacer()):
			return fmt.Errorf("wide cell %d has no spacer", x)
		case c.isSpacer() && (x == 0 || !cells[x-1].isWide()):
			return fmt.Errorf("spacer %d has no wide cell", x)
		case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
			return fmt.Errorf("cell %d holds %q", x, text)
		case utf8.RuneCountInString(c.Marks()) > maxMarks:
			return fmt.Errorf("cell %d has too many marks", x)
		}
	}
	if !slices.Equal(unpack(nil, pack(nil, cells)), cells) {
		return errors.New("packing changes the cells")
	}
	return nil
}

func (h *history) check() error {
	chunks := append(slices.Clone(h.closed), h.open)
	row, line, size := chunks[0].row, chunks[0].line, 0
	if h.first < row || h.first > h.end {
		return fmt.Errorf("history keeps rows %d-%d but holds them from %d", h.first, h.end, row)
	}
	for _, c := range chunks {
		if c.row != row || c.line != line {
			return fmt.Errorf("chunk starts at row %d, line %d, want %d, %d", c.row, c.line, row, line)
		}
		size += c.size
		for data := c.records(); len(data) > 0; row++ {
			var r packedRow
			if r, data = readRecord(data); r.wrap == hardBreak {
				line++
			}
			if width := len(unpack(nil, r.data)); width != r.width {
				return fmt.Errorf("history row %d has %d cells but width %d", row, width, r.width)
			}
		}
	}
	if row != h.end || line != h.lines || size != h.size {
		return fmt.Errorf("history holds %d rows, %d lines, %d bytes but counts %d, %d, %d", row, line, size, h.end, h.lines, h.size)
	}
	return nil
}
