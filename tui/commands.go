package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/tui/keys"
	"caucus/tui/look"
)

// command is something that a key does after the prefix.
type command struct {
	keys  string // their names, between spaces
	label string // the keys as the help shows them
	help  string
	hint  string // for the status line, if it is to be there
	run   func(*app, keys.Key) tea.Cmd
}

// commands is the one table behind dispatch, the help and docs/keys.md.
func commands() []command {
	return []command{
		{"n right", "n / →", "focus the next panel", "next", focusBy(1)},
		{"p left", "p / ←", "focus the previous panel", "", focusBy(-1)},
		{"1 2 3 4 5 6 7 8 9 0", "1 … 9, 0", "focus panel 1 to 10", "", focusNumber},
		{"down pgdown", "↓ / PgDn", "go to the next page of panels", "", turnPage(1)},
		{"up pgup", "↑ / PgUp", "go to the previous page of panels", "", turnPage(-1)},
		{"z", "z", "zoom the focused panel, or stop zooming", "zoom", arrange(Session.ToggleZoom)},
		{"<", "<", "move the focused panel one step earlier", "", arrange(func(s Session) { s.MoveFocused(-1) })},
		{">", ">", "move the focused panel one step later", "", arrange(func(s Session) { s.MoveFocused(1) })},
		{"space", "Space", "cycle the layout", "", arrange(Session.CycleLayout)},
		{"c", "c", "start a role or a shell in a new panel", "new", openPicker},
		{"x", "x", "kill the focused panel, after asking", "", askToKill},
		{"t", "t", "show or hide the transcript overlay", "team", toggleOverlay},
		{"[", "[", "open the scrollback pager", "scroll", openScrollback},
		{"i", "i", "open the inbox", "inbox", openInbox},
		{"v", "v", "review a panel's changes, comment and merge", "diff", openReview},
		{"d", "d", "detach, and leave the agents running", "detach", func(a *app, _ keys.Key) tea.Cmd { return a.leave(Detached) }},
		{"q", "q", "quit, after asking if agents are working", "quit", quit},
		{"?", "?", "show this list", "", openHelp},
	}
}

func commandHints() []look.Hint {
	hints := []look.Hint{{Key: "?", Action: "help"}}
	for _, c := range commands() {
		if c.hint != "" {
			hints = append(hints, look.Hint{Key: c.keys[:1], Action: c.hint})
		}
	}
	return hints
}

func (a *app) runCommand(key keys.Key) tea.Cmd {
	name := key.String()
	for _, c := range commands() {
		if slices.Contains(strings.Fields(c.keys), name) {
			a.modal = nil
			return c.run(a, key)
		}
	}
	if name == "esc" {
		return nil
	}
	return a.say(a.theme.Warn, fmt.Sprintf("%s %s does nothing. %[1]s ? lists the keys.", a.prefixName(), name))
}

func focusBy(step int) func(*app, keys.Key) tea.Cmd {
	return func(a *app, _ keys.Key) tea.Cmd {
		panels := a.scene.Panels
		a.session.Focus(panels[(a.scene.Focus+step+len(panels))%len(panels)].ID)
		return nil
	}
}

func focusNumber(a *app, key keys.Key) tea.Cmd {
	index := strings.Index("1234567890", key.String())
	if index >= len(a.scene.Panels) {
		return a.say(a.theme.Warn, fmt.Sprintf("There is no panel %d.", index+1))
	}
	a.session.Focus(a.scene.Panels[index].ID)
	return nil
}

// turnPage focuses the nearest panel that is out of sight in a direction.
func turnPage(step int) func(*app, keys.Key) tea.Cmd {
	return func(a *app, _ keys.Key) tea.Cmd {
		panels := a.scene.Panels
		for distance := range panels {
			id := panels[(a.scene.Focus+step*distance+len(panels))%len(panels)].ID
			if _, inSight := a.tileOf(id); !inSight {
				a.session.Focus(id)
				break
			}
		}
		return nil
	}
}

// arrange is a command that resizes panels anyway, so they may as well fit this terminal.
func arrange(change func(Session)) func(*app, keys.Key) tea.Cmd {
	return func(a *app, _ keys.Key) tea.Cmd {
		a.host.typedIn(a.terminal)
		change(a.session)
		return nil
	}
}

func toggleOverlay(a *app, _ keys.Key) tea.Cmd {
	a.overlay = !a.overlay
	return nil
}

func askToKill(a *app, _ keys.Key) tea.Cmd {
	panel := a.focused()
	if panel.Main {
		return a.say(a.theme.Warn, fmt.Sprintf("The main panel ends with the session. %s q quits.", a.prefixName()))
	}
	question := "Kill panel " + look.Name(a.scene.Focus, panel.PanelInfo) + "?"
	if panel.Branch != "" {
		question += "\nIts work is saved in git first."
	}
	a.ask("Kill", question, func() tea.Cmd {
		kill := func() (sessions.Killed, error) { return a.session.Kill(a.ctx, panel.ID) }
		return a.holdInput(later(kill, func(killed sessions.Killed, err error) tea.Cmd {
			text := "Killed " + panel.Role + "."
			if killed.Snapshot != "" {
				text += " Its work is in " + killed.Snapshot + "."
			}
			return a.report(err, strings.TrimSpace(text+" "+killed.Note))
		}))
	})
	return nil
}

func quit(a *app, _ keys.Key) tea.Cmd {
	stop := func() tea.Cmd {
		a.notice = &notice{"Stopping the agents…", a.theme.Warn}
		return func() tea.Msg {
			a.session.Stop()
			return nil
		}
	}
	busy := 0
	for _, panel := range a.scene.Panels {
		switch panel.State {
		case sessions.StateWorking, sessions.StateAwaitingSelection, sessions.StateAwaitingPermission, sessions.StateLimited:
			busy++
		default:
		}
	}
	if busy == 0 {
		return stop()
	}
	a.ask("Quit", fmt.Sprintf("Quit, and stop %s still working?\n%s d detaches instead.", plain.Count(busy, "agent"), a.prefixName()), stop)
	return nil
}
