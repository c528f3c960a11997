package tui

import (
	"unicode"

	tea "charm.land/bubbletea/v2"

	"caucus/layout"
	"caucus/sessions"
	"caucus/tui/look"
	"caucus/tui/paint"
)

// frame describes the whole terminal.
func (a *app) frame() paint.Frame {
	frame := paint.Frame{Size: a.cells, Abilities: a.facts.Load().abilities, Mouse: a.scene.Mouse}
	add := func(layers ...paint.Layer) { frame.Layers = append(frame.Layers, layers...) }
	if _, fullScreen := a.modal.(*review); !fullScreen {
		add(a.panelLayers()...)
	}
	add(a.statusLine())
	if a.overlay {
		add(a.theme.Transcript(a.scene, a.area()))
	}
	if a.modal != nil {
		add(a.modal.layers()...)
	} else {
		frame.Focus = a.focused().Console.Term
	}
	if a.notice != nil {
		add(a.noticeLayer())
	}
	return frame
}

func (a *app) panelLayers() (layers []paint.Layer) {
	history, _ := a.modal.(*scrollback)
	for _, tile := range a.plan.Tiles {
		panel, note := a.scene.Panels[tile.Panel], ""
		if history != nil && history.panel == panel.ID {
			note = history.pager.Position()
		} else {
			layers = append(layers, paint.Layer{Rect: tile.Body, Live: a.live(panel.Console)})
		}
		title := a.theme.Title(tile.Panel, panel.PanelInfo, tile.Panel == a.scene.Focus, note, tile.Title.Cols)
		layers = append(layers, look.Layer(tile.Title, title))
	}
	for _, rect := range a.plan.Separators {
		layers = append(layers, a.theme.Separator(rect, a.plan.Tiles))
	}
	if a.strip = nil; !a.plan.Strip.Empty() {
		var strip paint.Layer
		strip, a.strip = a.theme.Strip(a.scene, a.plan)
		layers = append(layers, strip)
	}
	return layers
}

// live follows a panel's output, and passes on what its program copies while it has the focus.
func (a *app) live(console *sessions.Console) *paint.Live {
	return &paint.Live{Term: console.Term, Watch: func(changed func()) func() {
		console.Copied() // what it copied while out of sight is dropped
		return console.Watch(func() {
			changed()
			if !a.host.leads(a.terminal) {
				return
			}
			if text, ok := console.Copied(); ok {
				go a.program.Send(then(func() tea.Cmd {
					if a.focused().Console != console {
						return nil
					}
					return a.copy(text)
				}))
			}
		})
	}}
}

func (a *app) prefixName() string { return "Ctrl-" + string(unicode.ToUpper(a.prefix)) }

func (a *app) statusLine() paint.Layer {
	badge, hints := look.Pill(a.theme.Faint, "caucus"), []look.Hint{{Key: a.prefixName() + " ?", Action: "help"}}
	switch {
	case a.prefixed:
		badge, hints = look.Pill(a.theme.Warn, a.prefixName()), commandHints()
	case a.modal != nil:
		name, hints := a.modal.status()
		badge = look.Pill(a.theme.Accent, name)
		return look.Layer(a.plan.Status, badge+a.theme.Hints(hints, a.plan.Status.Cols-len(name)-2))
	}
	return look.Layer(a.plan.Status, a.theme.Status(a.scene, a.plan, badge, hints, a.prefixName()))
}

// noticeLayer covers the status line, and grows upwards if the message is long.
func (a *app) noticeLayer() paint.Layer {
	lines := look.Lines(a.notice.text, a.cells.Cols-2)
	lines = lines[:min(len(lines), max(a.cells.Rows/3, 1))]
	for i, line := range lines {
		lines[i] = a.notice.style.Bold(true).Render(" " + line)
	}
	return a.bottomLines(lines...)
}

// bottomLines puts styled lines at the foot of the terminal, over the status line.
func (a *app) bottomLines(lines ...string) paint.Layer {
	return look.Layer(layout.Rect{Y: a.cells.Rows - len(lines), Cols: a.cells.Cols, Rows: len(lines)}, lines...)
}

// promptLayer shows text being typed in place of the status line.
func (a *app) promptLayer(label string, field *look.Field) paint.Layer {
	return a.bottomLines(field.View(a.theme.Key.Render(label), a.cells.Cols))
}
