package look

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/roles/backend"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/tui/paint"
)

// Name is a panel's number and role.
func Name(index int, panel sessions.PanelInfo) string {
	return strconv.Itoa(index+1) + " " + Plain(panel.Role)
}

// Title is the row above a panel. As room runs out it drops usage, then the CLI, then the state's name.
// A note, if there is one, takes the place of usage.
func (t *Theme) Title(index int, panel sessions.PanelInfo, focused bool, note string, width int) string {
	const longestName = 24
	name := Cut(Name(index, panel), min(max(width-6, 1), max(longestName, width/2)))
	rule := t.Rule
	if focused {
		name, rule = Pill(t.Accent, name), t.Accent
	} else {
		name = " " + t.Strong.Render(name) + " "
	}
	mark, style := t.state(panel.State)
	state, extras := t.stateLabel(panel.State), t.usage(panel.Usage)
	if note != "" {
		extras = []string{Pill(t.Warn, note)}
	}
	var left string
	for _, left = range []string{t.Faint.Render(Plain(string(panel.CLI))) + " " + state, state, style.Render(mark)} {
		left = rule.Render("─") + name + " " + left + " "
		if ansi.StringWidth(left)+len(note) <= width {
			break
		}
	}
	for ; len(extras) > 0; extras = extras[:len(extras)-1] {
		right := " " + strings.Join(extras, t.Faint.Render(" · ")) + " " + rule.Render("─")
		if note != "" || ansi.StringWidth(left+right) < width {
			return spread(left, right, width, "─", rule)
		}
	}
	return spread(left, "", width, "─", rule)
}

// usage lists what is known of a panel's consumption, the most useful first.
func (t *Theme) usage(u backend.Usage) (parts []string) {
	const nearlyFull = 80
	if percent := u.ContextPercent(); percent > 0 {
		style := t.Faint
		if percent >= nearlyFull {
			style = t.Warn
		}
		parts = append(parts, style.Render(fmt.Sprintf("%d%% ctx", percent)))
	}
	switch tokens := u.InputTokens + u.OutputTokens; {
	case tokens >= 1e6:
		parts = append(parts, t.Faint.Render(fmt.Sprintf("%.1fM tok", float64(tokens)/1e6)))
	case tokens >= 1e3:
		parts = append(parts, t.Faint.Render(fmt.Sprintf("%dk tok", tokens/1e3)))
	case tokens > 0:
		parts = append(parts, t.Faint.Render(fmt.Sprintf("%d tok", tokens)))
	}
	if u.CostUSD > 0 {
		parts = append(parts, t.Faint.Render(fmt.Sprintf("$%.2f", u.CostUSD)))
	}
	return parts
}

// Separator is the line between two columns, joined to the titles that meet it.
func (t *Theme) Separator(rect layout.Rect, tiles []layout.Tile) paint.Layer {
	joints := make([]int, rect.Rows)
	for _, tile := range tiles {
		switch title := tile.Title; {
		case title.Empty():
		case title.X+title.Cols == rect.X:
			joints[title.Y] |= 1
		case title.X == rect.X+1:
			joints[title.Y] |= 2
		}
	}
	glyphs := Layer(layout.Rect{Cols: 5, Rows: 1}, t.Rule.Render("│┤├┼┬")).Rows[0]
	layer := paint.Layer{Rect: rect}
	for y, joint := range joints {
		if y == 0 && joint != 0 {
			joint = 4
		}
		layer.Rows = append(layer.Rows, glyphs[joint:joint+1])
	}
	return layer
}

// Strip shows the state of every panel, with its number and role if all of them fit.
// Each panel's area is returned too, for clicks.
func (t *Theme) Strip(scene *sessions.Scene, plan layout.Plan) (layer paint.Layer, areas []layout.Rect) {
	rect := plan.Strip
	labels := make([]string, len(scene.Panels))
	for _, format := range []string{" %[1]s %[2]d %.12[3]s ", " %[1]s%[2]d ", "%[1]s%[2]d ", "%[1]s ", "%[1]s"} {
		width := 0
		for i, panel := range scene.Panels {
			mark, _ := t.state(panel.State)
			labels[i] = fmt.Sprintf(format, mark, i+1, Plain(panel.Role))
			width += ansi.StringWidth(labels[i])
		}
		if width <= rect.Cols {
			break
		}
	}
	lines, x := []string{""}, 0
	for i, label := range labels {
		width := ansi.StringWidth(label)
		if x+width > rect.Cols {
			lines, x = append(lines, ""), 0
		}
		_, style := t.state(scene.Panels[i].State)
		if i == scene.Focus {
			style = style.Reverse(true)
		} else if slices.ContainsFunc(plan.Tiles, func(tile layout.Tile) bool { return tile.Panel == i }) {
			style = style.Underline(true)
		}
		y := len(lines) - 1
		lines[y] += style.Render(label)
		areas = append(areas, rect.Intersect(layout.Rect{X: rect.X + x, Y: rect.Y + y, Cols: width, Rows: 1}))
		x += width
	}
	return Layer(rect, lines...), areas
}

// Status is the last row: a badge, hints for the keys, and the facts of the session as room allows.
func (t *Theme) Status(scene *sessions.Scene, plan layout.Plan, badge string, hints []Hint, prefix string) string {
	var urgent, facts []string
	if n := len(scene.Inbox); n > 0 {
		urgent = append(urgent, Pill(t.Warn, fmt.Sprintf("inbox %d: %s i", n, prefix)))
	}
	if n := scene.HeldResults; n > 0 {
		urgent = append(urgent, t.Warn.Render(plain.Count(n, "result")+" held by your draft"))
	}
	if scene.Zoom {
		facts = append(facts, t.Key.Render("zoom"))
	} else if plan.Pages > 1 {
		facts = append(facts, t.Faint.Render(fmt.Sprintf("page %d/%d", plan.Page+1, plan.Pages)))
	}
	facts = append(facts, t.Faint.Render(string(scene.Layout)))

	width := plan.Status.Cols
	right := strings.Join(urgent, " ")
	left := badge + t.Hints(hints, width-ansi.StringWidth(badge+right))
	if more := right + " " + strings.Join(facts, t.Faint.Render(" · ")) + " "; ansi.StringWidth(left+more) <= width {
		right = more
	}
	const shortestTopic = 8
	if room := width - ansi.StringWidth(left+right) - 2; scene.Topic != "" && room >= shortestTopic {
		left += " " + Cut(Plain(scene.Topic), room)
	}
	return spread(left, right, width, " ", t.Faint)
}

// Changes writes counts of added and deleted lines.
func (t *Theme) Changes(added, deleted int) string {
	return t.Good.Render("+"+strconv.Itoa(added)) + " " + t.Bad.Render("-"+strconv.Itoa(deleted))
}
