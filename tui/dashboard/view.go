package dashboard

import (
	"cmp"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"caucus/sessions/plain"
)

const hints = "↑↓ select · enter open its panel · s stop · r restart · q quit (the agents go on)"

func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.lines(), "\n"))
	view.AltScreen = true
	return view
}

// lines fills the terminal. The table has first call on its height, then the notes, then the log.
func (m *model) lines() []string {
	bold, faint := lipgloss.NewStyle().Bold(true), lipgloss.NewStyle().Faint(true)
	lines := []string{bold.Render("crew · " + plain.Line(m.frame.Title))}
	for _, line := range m.frame.Summary {
		lines = append(lines, plain.Line(line))
	}
	room := max(m.rows-1, 0) // above the hints
	lines = append(append(lines, ""), m.table(room-len(lines)-2)...)
	if len(m.frame.Notes) > 0 {
		lines = append(lines, "")
	}
	for _, note := range m.frame.Notes {
		for line := range strings.SplitSeq(ansi.Wrap(plain.Line(note), max(m.cols, 1), ""), "\n") {
			lines = append(lines, Wary.style().Render(line))
		}
	}
	if left := room - len(lines) - 2; left > 0 && m.selected != "" {
		lines = append(lines, "", faint.Render(ansi.Truncate("── "+plain.Line(m.selected)+" "+strings.Repeat("─", m.cols), m.cols, "")))
		for _, line := range m.tail[max(0, len(m.tail)-left):] {
			lines = append(lines, plain.Line(line))
		}
	}
	lines = append(lines, make([]string, room)...)[:room]
	lines = append(lines, cmp.Or(plain.Line(m.message), faint.Render(hints)))
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.cols, "…")
	}
	return lines
}

// table shows at most so many rows, the selected one among them.
func (m *model) table(most int) []string {
	widths := make([]int, len(m.frame.Columns))
	for i, column := range m.frame.Columns {
		widths[i] = len(column)
		for _, row := range m.frame.Rows {
			widths[i] = max(widths[i], ansi.StringWidth(plain.Line(row.Cells[i])))
		}
	}
	pad := func(text string, width int) string {
		text = ansi.Truncate(plain.Line(text), width, "")
		return text + strings.Repeat(" ", width-ansi.StringWidth(text))
	}
	const iconWidth, stateColumn = 2, 1
	line := func(mark string, row Row, style lipgloss.Style) string {
		text := mark + pad(row.Icon, iconWidth) + " "
		for i, cell := range row.Cells {
			own := style
			if i == stateColumn && row.Name != "" {
				own = row.Tone.style().Inherit(style)
			}
			if i < len(row.Cells)-1 {
				cell = pad(cell, widths[i]+len("  "))
			}
			text += own.Render(plain.Line(cell))
		}
		return text
	}
	lines := []string{line("  ", Row{Cells: m.frame.Columns}, Quiet.style())}
	selected, most := m.frame.index(m.selected), max(most, 1)
	first := max(0, selected+1-most)
	for i, row := range m.frame.Rows[first:min(first+most, len(m.frame.Rows))] {
		if first+i == selected {
			lines = append(lines, line("› ", row, lipgloss.NewStyle().Bold(true)))
		} else {
			lines = append(lines, line("  ", row, lipgloss.NewStyle()))
		}
	}
	return lines
}

func (t Tone) style() lipgloss.Style {
	style := lipgloss.NewStyle()
	switch t {
	case Good:
		return style.Foreground(lipgloss.Green)
	case Wary:
		return style.Foreground(lipgloss.Yellow)
	case Bad:
		return style.Foreground(lipgloss.Red)
	default:
		return style.Faint(true)
	}
}
