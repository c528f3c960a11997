package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"caucus/sessions"
	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/paint"
)

// picker chooses what to start in a new panel. Typing narrows the list.
type picker struct {
	app     *app
	choices []choice
	filter  look.Field
	cursor  int
}

type choice struct {
	sessions.RoleChoice

	shell bool
}

func openPicker(a *app, _ keys.Key) tea.Cmd {
	p := &picker{app: a, choices: []choice{{sessions.RoleChoice{Name: "shell", Description: "Your own shell, in the repository"}, true}}}
	for _, role := range a.session.Roles() {
		p.choices = append(p.choices, choice{RoleChoice: role})
	}
	a.modal = p
	return nil
}

// matches lists the choices whose names hold the filter: those that start with it, then the rest.
func (p *picker) matches() []choice {
	var starting, holding []choice
	for _, c := range p.choices {
		switch name, filter := strings.ToLower(c.Name), strings.ToLower(p.filter.String()); {
		case name == filter:
			starting = slices.Insert(starting, 0, c)
		case strings.HasPrefix(name, filter):
			starting = append(starting, c)
		case strings.Contains(name, filter):
			holding = append(holding, c)
		}
	}
	matches := slices.Concat(starting, holding)
	p.cursor = max(min(p.cursor, len(matches)-1), 0)
	return matches
}

func (p *picker) press(key keys.Key) tea.Cmd {
	switch key.String() {
	case "esc", "ctrl+c":
		p.app.modal = nil
	case "up", "ctrl+p", "shift+tab":
		p.cursor--
	case "down", "ctrl+n", "tab":
		p.cursor++
	case "enter":
		if matches := p.matches(); len(matches) > 0 {
			return p.start(matches[p.cursor])
		}
	default:
		p.filter.Press(key)
		p.cursor = 0
	}
	return nil
}

func (p *picker) start(c choice) tea.Cmd {
	a, typed := p.app, p.app.typings.Load()
	a.modal, a.notice = nil, &notice{"Starting " + c.Name + "…", a.theme.Faint}
	spawn := func() (sessions.PanelInfo, error) {
		if c.shell {
			return a.session.SpawnShell(a.ctx)
		}
		return a.session.Spawn(a.ctx, sessions.SpawnRequest{Role: c.Name})
	}
	return a.holdInput(later(spawn, func(panel sessions.PanelInfo, err error) tea.Cmd {
		// If it took so long that the human went on typing, the focus stays where they are.
		if err != nil || a.typings.Load() != typed {
			return a.report(err, fmt.Sprintf("Started %s as panel %d.", c.Name, a.indexOf(panel.ID)+1))
		}
		a.notice = nil
		a.session.Focus(panel.ID)
		return nil
	}))
}

func (p *picker) wheel(lines int)    { p.cursor += max(min(lines, 1), -1) }
func (p *picker) field() *look.Field { return &p.filter }

func (*picker) status() (string, []look.Hint) {
	return "New", []look.Hint{{Key: "Enter", Action: "start"}, {Key: "↑/↓", Action: "choose"}, {Key: "Esc", Action: "cancel"}}
}

func (p *picker) layers() []paint.Layer {
	const width = 96
	theme, area := &p.app.theme, p.app.area()
	inside := look.Inside(area, width)
	rows := [][]string{{"", "", ""}}
	for _, c := range p.matches() {
		rows = append(rows, []string{look.Plain(c.Name), theme.Faint.Render(look.Plain(string(c.CLI))), theme.Faint.Render(look.Plain(c.Description))})
	}
	list := look.Table(rows)[1:]
	for i, line := range list {
		list[i] = theme.Choice(line, i == p.cursor)
	}
	if len(list) == 0 {
		list = []string{theme.Faint.Render("  No role has that name.")}
	}
	// The box keeps its height while the list narrows.
	list = append(list, make([]string, len(p.choices)-len(list))...)
	lines := append([]string{p.filter.View(theme.Faint.Render("Filter: "), inside.Cols)}, look.Around(list, p.cursor, inside.Rows-1)...)
	return []paint.Layer{theme.Box(area, width, "New panel", lines)}
}
