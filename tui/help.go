package tui

import (
	tea "charm.land/bubbletea/v2"

	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/pager"
	"caucus/tui/paint"
)

const helpWidth = 62

// help lists the commands.
type help struct {
	app *app
	top int
}

func openHelp(a *app, _ keys.Key) tea.Cmd {
	a.modal = &help{app: a}
	return nil
}

// keymap lists what each key does after the prefix.
func keymap(prefixName string) (entries []look.Hint) {
	for _, c := range commands() {
		entries = append(entries, look.Hint{Key: c.label, Action: c.help})
	}
	return append(entries, look.Hint{Key: prefixName, Action: "send " + prefixName + " to the panel"})
}

func (h *help) press(key keys.Key) tea.Cmd {
	if rows, ok := pager.Motion(key, look.Inside(h.app.area(), helpWidth).Rows, len(commands())); ok {
		h.top += rows
	} else {
		h.app.modal = nil
	}
	return nil
}

func (h *help) wheel(lines int)  { h.top += lines }
func (*help) field() *look.Field { return nil }

func (*help) status() (string, []look.Hint) {
	return "Help", []look.Hint{{Key: "Esc", Action: "close"}, {Key: "j/k", Action: "scroll"}}
}

func (h *help) layers() []paint.Layer {
	a := h.app
	var rows [][]string
	for _, entry := range keymap(a.prefixName()) {
		rows = append(rows, []string{a.theme.Key.Render(entry.Key), entry.Action})
	}
	h.top = max(min(h.top, len(rows)-look.Inside(a.area(), helpWidth).Rows), 0)
	return []paint.Layer{a.theme.Box(a.area(), helpWidth, "Press "+a.prefixName()+", then", look.Table(rows)[h.top:])}
}
