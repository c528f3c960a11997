package look

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/tui/paint"
)

// Inside returns the room for text in a box that is at most cols wide and lies within area.
func Inside(area layout.Rect, cols int) layout.Size {
	return layout.Size{Cols: max(min(cols, area.Cols)-4, 1), Rows: max(area.Rows-2, 1)}
}

// Box frames styled lines in the middle of area. The text starts at (2, 1) of the layer.
func (t *Theme) Box(area layout.Rect, cols int, title string, lines []string) paint.Layer {
	inside := Inside(area, cols)
	lines = lines[:min(len(lines), inside.Rows)]
	side := t.Accent.Render("│")
	top := t.Accent.Render("╭─") + " " + t.Strong.Render(title) + " "
	framed := []string{spread(top, t.Accent.Render("─╮"), inside.Cols+4, "─", t.Accent)}
	for _, line := range lines {
		framed = append(framed, side+" "+Fit(line, inside.Cols)+" "+side)
	}
	framed = append(framed, t.Accent.Render("╰"+strings.Repeat("─", inside.Cols+2)+"╯"))
	rect := layout.Rect{Cols: min(inside.Cols+4, area.Cols), Rows: min(len(framed), area.Rows)}
	rect.X, rect.Y = area.X+(area.Cols-rect.Cols)/2, area.Y+(area.Rows-rect.Rows)/2
	return Layer(rect, framed...)
}

// Choice is one line of a list, marked if the cursor is on it.
func (t *Theme) Choice(text string, chosen bool) string {
	if chosen {
		return t.Key.Render("› " + ansi.Strip(text))
	}
	return "  " + text
}

// Around returns at most n neighbouring lines that include the i-th.
func Around(lines []string, i, n int) []string {
	n = max(min(n, len(lines)), 0)
	return lines[max(min(i-n/2, len(lines)-n), 0):][:n]
}

// Table lines styled cells up in columns. A column is left out if all but its heading is empty.
func Table(rows [][]string) []string {
	lines := make([]string, len(rows))
	for column := range rows[0] {
		width := 0
		for _, row := range rows[1:] {
			width = max(width, ansi.StringWidth(row[column]))
		}
		if width == 0 {
			continue
		}
		width = max(width, ansi.StringWidth(rows[0][column]))
		for i, row := range rows {
			if column == len(row)-1 {
				lines[i] += row[column]
			} else {
				lines[i] += Fit(row[column], width+2)
			}
		}
	}
	return lines
}
