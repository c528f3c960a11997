package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/tui/look"
)

// alert takes the inbox items that nobody has heard of, and tells every attached terminal once.
func (a *app) alert() tea.Cmd {
	if a.scene.Alerts == 0 || a.alerting {
		return nil
	}
	a.alerting = true
	return func() tea.Msg {
		if items := a.session.TakeAlerts(); len(items) > 0 {
			for _, t := range a.host.attached() {
				t.painter.Send("\a" + notification(t.facts.Load().name, items))
			}
		}
		return then(func() tea.Cmd {
			a.alerting = false
			return nil
		})
	}
}

// summary is an item in one line.
func summary(item sessions.InboxItem) string {
	const enough = 400
	return look.Plain(plain.Head(plain.FirstLine(item.Text), enough))
}

// notification is the desktop notification that the named terminal understands, if it has one.
func notification(terminal string, items []sessions.InboxItem) string {
	const longest = 120
	text := look.Cut(fmt.Sprintf("%s (%s): %s", look.Plain(items[0].Role), items[0].Kind, summary(items[0])), longest)
	if len(items) > 1 {
		text += fmt.Sprintf(", and %d more", len(items)-1)
	}
	text = strings.ReplaceAll(text, ";", ",")
	for _, known := range [...]struct{ name, opening string }{
		{"kitty", "99;;caucus: "},
		{"iterm", "9;caucus: "},
		{"ghostty", "777;notify;caucus;"},
		{"wezterm", "777;notify;caucus;"},
		{"foot", "777;notify;caucus;"},
		{"rxvt", "777;notify;caucus;"},
	} {
		if strings.Contains(terminal, known.name) {
			return "\x1b]" + known.opening + text + "\x1b\\"
		}
	}
	return ""
}
