package look

import (
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/sessions"
	"caucus/tui/paint"
)

// Transcript is the overlay with a row for each panel. Where that leaves a
// panel's last message too little room, the message goes on a row of its own.
func (t *Theme) Transcript(scene *sessions.Scene, area layout.Rect) paint.Layer {
	const widest, shortestMessage, longestRole = 180, 30, 20
	inside := Inside(area, widest)
	rows := [][]string{{"panel", "state", "turns", "branch", "lines", "usage"}}
	for i, p := range scene.Panels {
		changes := ""
		if p.Added+p.Deleted > 0 {
			changes = t.Changes(p.Added, p.Deleted)
		}
		name := Cut(Name(i, p.PanelInfo), longestRole)
		if i == scene.Focus {
			name = t.Key.Render(name)
		}
		usage := strings.Join(t.usage(p.Usage), " ")
		rows = append(rows, []string{name, t.stateLabel(p.State), strconv.Itoa(p.Turns), Plain(p.Branch), changes, usage})
	}
	table := Table(rows)
	if widthOf(table) > inside.Cols {
		for _, row := range rows {
			row[3] = shortBranch(row[3])
		}
		table = Table(rows)
	}
	width := widthOf(table) + 2
	beside := width+shortestMessage <= inside.Cols || 2*len(scene.Panels) >= inside.Rows

	heading, focus := table[0], 0
	if beside {
		heading = Fit(heading, width) + "last message"
	}
	var lines []string
	for i, p := range scene.Panels {
		if i == scene.Focus {
			focus = len(lines)
		}
		switch message := Plain(p.LastMessage); {
		case beside:
			lines = append(lines, Fit(table[i+1], width)+message)
		case message != "":
			lines = append(lines, table[i+1], "  "+t.Faint.Render("└ ")+message)
		default:
			lines = append(lines, table[i+1])
		}
		if len(p.Conflicts) > 0 {
			lines = append(lines, "  "+t.Bad.Render("conflicts: "+Plain(strings.Join(p.Conflicts, ", "))))
		}
	}
	lines = slices.Concat([]string{t.Faint.Render(heading)}, Around(lines, focus, inside.Rows-1))
	return t.Box(area, widest, "Transcript (Esc hides)", lines)
}

// shortBranch keeps the last part of a branch's name, which is the one that differs between panels.
func shortBranch(branch string) string {
	if slash := strings.LastIndexByte(branch, '/'); slash >= 0 {
		return "…" + branch[slash:]
	}
	return branch
}

func widthOf(lines []string) (width int) {
	for _, line := range lines {
		width = max(width, ansi.StringWidth(line))
	}
	return width
}
