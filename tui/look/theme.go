package look

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"caucus/sessions"
	"caucus/term"
)

// Theme is the styles for one terminal. None sets a background, and every
// difference that matters also shows without colour.
type Theme struct {
	Accent, Good, Warn, Bad, Faint, Rule lipgloss.Style
	Strong, Key                          lipgloss.Style
}

// NewTheme picks colours for the terminal's background, or mid-tones that suit any when that is unknown.
func NewTheme(host term.Host) Theme {
	pick := func(onDark, onLight, onEither ansi.IndexedColor) lipgloss.Style {
		switch {
		case host.Background == 0:
			return lipgloss.NewStyle().Foreground(onEither)
		case host.Light():
			return lipgloss.NewStyle().Foreground(onLight)
		}
		return lipgloss.NewStyle().Foreground(onDark)
	}
	t := Theme{
		Accent: pick(75, 25, 32), Good: pick(114, 28, 29), Warn: pick(214, 130, 166), Bad: pick(203, 160, 160),
		Faint: pick(246, 241, 243), Rule: pick(240, 249, 243), Strong: lipgloss.NewStyle().Bold(true),
	}
	t.Key = t.Accent.Bold(true)
	return t
}

// Pill sets text on a block of the style's colour.
func Pill(style lipgloss.Style, text string) string {
	return style.Reverse(true).Bold(true).Render(" " + text + " ")
}

// Hint is a key and what it does.
type Hint struct{ Key, Action string }

// Hints lists as many hints as fit whole in width columns.
func (t *Theme) Hints(hints []Hint, width int) string {
	var line strings.Builder
	for _, h := range hints {
		next := " " + t.Key.Render(h.Key) + " " + t.Faint.Render(h.Action) + " "
		if width -= ansi.StringWidth(next); width < 0 {
			break
		}
		line.WriteString(next)
	}
	return line.String()
}

// state returns the mark and style of a state.
func (t *Theme) state(state sessions.State) (mark string, style lipgloss.Style) {
	switch state {
	case sessions.StateSpawning:
		return "◌", t.Faint
	case sessions.StateIdle:
		return "○", t.Faint
	case sessions.StateWorking:
		return "●", t.Good
	case sessions.StateAwaitingSelection:
		return "?", t.Warn.Bold(true)
	case sessions.StateAwaitingPermission:
		return "!", t.Warn.Bold(true)
	case sessions.StateLimited:
		return "◆", t.Warn
	case sessions.StateExited:
		return "×", t.Bad
	default:
		return "·", t.Faint
	}
}

func (t *Theme) stateLabel(state sessions.State) string {
	mark, style := t.state(state)
	return style.Render(mark + " " + string(state))
}
