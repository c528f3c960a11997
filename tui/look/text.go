// Package look draws everything around the panels: titles, the strip, the status line and boxes.
//
// Text is styled with lipgloss and then turned into cells. Only cells reach the terminal, so
// no sequence can pass through. Text from an agent first goes through Plain or Lines, so that
// it cannot restyle or overwrite our own either.
package look

import (
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/term"
	"caucus/tui/paint"
)

// Plain makes text fit for one line. Control characters become visible, so that nothing in a request is hidden.
func Plain(text string) string {
	const controlPictures = '␀'
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n':
			return ' '
		case r < ' ':
			return controlPictures + r
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Lines splits text into plain lines of at most width columns.
func Lines(text string, width int) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = Plain(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		lines = append(lines, strings.Split(ansi.Wrap(line, max(width, 2), ""), "\n")...)
	}
	return lines
}

// Fit cuts or pads styled text to exactly width columns.
func Fit(text string, width int) string {
	text = Cut(text, width)
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// Cut shortens styled text to at most width columns.
func Cut(text string, width int) string { return ansi.Truncate(text, max(width, 0), "…") }

// spread puts left and right at the ends of a line. When both do not fit, right stays whole.
func spread(left, right string, width int, fill string, style lipgloss.Style) string {
	room := width - ansi.StringWidth(right)
	left = Cut(left, room)
	return left + style.Render(strings.Repeat(fill, max(room-ansi.StringWidth(left), 0))) + right
}

// Layer turns styled lines into a layer that fills rect.
func Layer(rect layout.Rect, lines ...string) paint.Layer {
	lines = lines[:max(min(len(lines), rect.Rows), 0)]
	layer := paint.Layer{Rect: rect, Rows: make([][]term.Cell, len(lines))}
	// The spare column takes whatever is too long.
	screen := term.New(term.Options{Cols: rect.Cols + 1, Rows: len(lines)})
	_, _ = screen.Write([]byte(ansi.ResetModeAutoWrap + strings.Join(lines, "\x1b[m\r\n"))) // a grid takes everything
	screen.View(func(v term.View) {
		for y := range lines {
			layer.Rows[y] = append(layer.Rows[y], v.Row(y).Cells...)
		}
	})
	return layer
}
