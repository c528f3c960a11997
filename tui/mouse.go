package tui

import (
	"bytes"
	"slices"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"caucus/layout"
	"caucus/sessions"
	"caucus/term"
	"caucus/tui/keys"
	"caucus/tui/pager"
)

// gesture is what a held button is doing. It stays with the panel where it began.
type gesture struct {
	// Either a panel's program gets the events,
	panel sessions.PanelID
	// or they select in a pager, from the cell that was pressed.
	pager    *pager.Pager
	x, y     int
	dragging bool
	// frozen is the panel at the moment of the press. It shows once the pointer moves.
	frozen *scrollback
}

// mouse handles an event, and reports whether the frame may have changed.
func (a *app) mouse(event keys.Mouse) (cmd tea.Cmd, changed bool) {
	if event.Action == keys.Press {
		a.gesture = nil
	}
	if g := a.gesture; g != nil && event.Action != keys.Wheel {
		return a.continueGesture(g, event)
	}
	if a.modal != nil {
		if !a.mouseInModal(event) {
			return nil, true
		}
		a.modal, changed = nil, true
	}
	at := func(r layout.Rect) bool { return r.Contains(event.X, event.Y) }
	if i := slices.IndexFunc(a.strip, at); i >= 0 && i < len(a.scene.Panels) && event.Action == keys.Press && a.scene.Mouse {
		a.session.Focus(a.scene.Panels[i].ID)
		return nil, true
	}
	for _, tile := range a.plan.Tiles {
		if at(tile.Title) || at(tile.Body) {
			changed = a.mouseInTile(a.scene.Panels[tile.Panel], at(tile.Body), event) || changed
		}
	}
	return nil, changed
}

// mouseInModal reports whether the event is a click that leaves the pager for another panel.
func (a *app) mouseInModal(event keys.Mouse) (leaves bool) {
	if lines := event.Lines(); lines != 0 {
		a.modal.wheel(lines)
	}
	if event.Action != keys.Press || event.Button != uv.MouseLeft {
		return false
	}
	switch m := a.modal.(type) {
	case *scrollback:
		if tile, _ := a.tileOf(m.panel); !tile.Body.Contains(event.X, event.Y) {
			return true
		}
		a.gesture = &gesture{pager: m.pager, x: event.X, y: event.Y}
	case *review:
		m.click(event.X, event.Y)
	}
	return false
}

func (a *app) mouseInTile(panel sessions.PanelView, inBody bool, event keys.Mouse) (changed bool) {
	modes := panel.Console.Term.Modes()
	wanted := modes.Mouse != term.MouseOff && inBody
	if event.Action == keys.Press && a.scene.Mouse {
		a.session.Focus(panel.ID)
		a.observe()
	}
	switch lines := event.Lines(); {
	case wanted:
		if a.forward(panel.ID, event); event.Action == keys.Press {
			a.gesture = &gesture{panel: panel.ID}
		}
	case !a.scene.Mouse || !inBody:
	case event.Action == keys.Press && event.Button == uv.MouseLeft:
		a.startSelection(panel, event)
	case lines != 0 && modes.AltScreen:
		if modes.AltScroll {
			arrow := keys.Key{Key: uv.Key{Code: uv.KeyDown}}
			if lines < 0 {
				arrow.Code = uv.KeyUp
			}
			panel.Console.Report(bytes.Repeat(arrow.Append(nil, modes), max(lines, -lines)))
		}
	case lines < 0:
		history := a.freeze(panel)
		a.modal, history.byWheel = history, true
		history.wheel(lines)
		return true
	}
	return event.Action == keys.Press
}

// startSelection freezes a panel as it shows, so that output cannot move the text under the pointer.
func (a *app) startSelection(panel sessions.PanelView, event keys.Mouse) {
	frozen := a.freeze(panel)
	frozen.pager.ShowScreen(a.origin(panel))
	a.gesture = &gesture{pager: frozen.pager, x: event.X, y: event.Y, frozen: frozen}
}

func (a *app) continueGesture(g *gesture, event keys.Mouse) (cmd tea.Cmd, changed bool) {
	if event.Action == keys.Release {
		a.gesture = nil
	}
	switch {
	case g.pager == nil:
		a.forward(g.panel, event)
		return nil, false
	case !g.dragging && event.X == g.x && event.Y == g.y:
		return nil, false
	case !g.dragging:
		g.dragging = true
		g.pager.StartDrag(g.x, g.y)
		if g.frozen != nil {
			a.modal = g.frozen
		}
	}
	g.pager.Drag(event.X, event.Y)
	if event.Action != keys.Release {
		return nil, true
	}
	if g.frozen != nil {
		a.modal = nil
	}
	return a.copy(g.pager.TakeSelection()), true
}

// forward reports an event to a panel's program, at the nearest cell of its screen.
func (a *app) forward(id sessions.PanelID, event keys.Mouse) {
	tile, inSight := a.tileOf(id)
	if !inSight {
		return
	}
	panel := a.scene.Panels[tile.Panel]
	x, y := a.origin(panel)
	cols, rows := panel.Console.Term.Size()
	event.X = max(min(event.X-tile.Body.X+x, cols-1), 0)
	event.Y = max(min(event.Y-tile.Body.Y+y, rows-1), 0)
	if report := event.Append(nil, panel.Console.Term.Modes()); len(report) > 0 {
		panel.Console.Report(report)
	}
}
