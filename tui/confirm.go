package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/paint"
)

// confirmation is a question that only "y" answers with yes.
type confirmation struct {
	app             *app
	title, question string
	yes             func() tea.Cmd
}

func (a *app) ask(title, question string, yes func() tea.Cmd) {
	a.modal = &confirmation{a, title, question, yes}
}

func (c *confirmation) press(key keys.Key) tea.Cmd {
	c.app.modal = nil
	return c.answer(key)
}

func (c *confirmation) answer(key keys.Key) tea.Cmd {
	if strings.EqualFold(key.String(), "y") {
		return c.yes()
	}
	return nil
}

func (*confirmation) wheel(int)          {}
func (*confirmation) field() *look.Field { return nil }

func (c *confirmation) status() (string, []look.Hint) {
	return c.title, []look.Hint{{Key: "y", Action: "yes"}, {Key: "n", Action: "no"}}
}

func (c *confirmation) layers() []paint.Layer {
	const width = 56
	area, theme := c.app.area(), &c.app.theme
	lines := append(look.Lines(c.question, look.Inside(area, width).Cols), "", theme.Key.Render("y/n"))
	return []paint.Layer{theme.Box(area, width, c.title, lines)}
}
