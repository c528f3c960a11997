package tui

import (
	tea "charm.land/bubbletea/v2"

	"caucus/sessions"
	"caucus/term"
	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/pager"
	"caucus/tui/paint"
)

// scrollback is the pager on a panel's history, in the panel's own tile.
type scrollback struct {
	app   *app
	panel sessions.PanelID
	pager *pager.Pager
	// byWheel is set when the wheel opened it, and then scrolling back to the end closes it.
	byWheel bool
}

func openScrollback(a *app, _ keys.Key) tea.Cmd {
	a.modal, a.overlay = a.freeze(a.focused()), false
	return nil
}

// freeze returns a pager on a panel that is in sight, at its newest line.
func (a *app) freeze(panel sessions.PanelView) *scrollback {
	tile, _ := a.tileOf(panel.ID)
	return &scrollback{app: a, panel: panel.ID, pager: pager.AtNewest(panel.Console.Term.Snapshot(), tile.Body)}
}

// origin is the cell of a panel's screen at the top left of its tile.
func (a *app) origin(panel sessions.PanelView) (x, y int) {
	tile, _ := a.tileOf(panel.ID)
	panel.Console.Term.View(func(v term.View) { x, y = paint.Origin(v, tile.Body.Size()) })
	return x, y
}

// follow keeps the pager in its panel's tile, and reports whether that is still in sight.
func (s *scrollback) follow() bool {
	tile, inSight := s.app.tileOf(s.panel)
	if inSight {
		s.pager.Place(tile.Body)
	}
	return inSight
}

func (s *scrollback) press(key keys.Key) tea.Cmd { return s.app.afterPager(s.pager.Press(key)) }

// afterPager does what a key in a pager asked for.
func (a *app) afterPager(result pager.Result) tea.Cmd {
	if result.Close {
		a.modal = nil
	}
	if result.Problem != "" {
		return a.say(a.theme.Warn, result.Problem)
	}
	return a.copy(result.Copy)
}

func (s *scrollback) wheel(lines int) {
	s.pager.ScrollTo(s.pager.Top() + lines)
	if s.byWheel && s.pager.AtEnd() {
		s.app.modal = nil
	}
}

func (s *scrollback) field() *look.Field            { return s.pager.Prompt() }
func (s *scrollback) status() (string, []look.Hint) { return "Scrollback", s.pager.Hints() }
func (s *scrollback) layers() []paint.Layer         { return s.app.pagerLayers(s.pager) }

func (a *app) pagerLayers(p *pager.Pager) []paint.Layer {
	if query := p.Prompt(); query != nil {
		return []paint.Layer{p.Layer(), a.promptLayer("/", query)}
	}
	return []paint.Layer{p.Layer()}
}
