package sessions

import (
	"reflect"
	"slices"

	"caucus/layout"
	"caucus/term"
)

// Scene returns the latest picture of the session. It takes no lock.
func (e *Engine) Scene() *Scene { return e.scene.Load() }

// Subscribe returns a channel that has a value whenever the Scene has changed since the last was taken.
func (e *Engine) Subscribe() (changed <-chan struct{}, cancel func()) {
	viewer := make(chan struct{}, 1)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.viewers[viewer] = true
	return viewer, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.viewers, viewer)
	}
}

func (e *Engine) publish() {
	scene := &Scene{
		Session: e.rec.ID, Topic: e.rec.Topic, Focus: e.focusIndex(), Zoom: e.zoom, Layout: e.rec.Layout, Mouse: e.Config.Settings.Mouse,
		Panels: make([]PanelView, len(e.rec.Panels)),
	}
	for i, p := range e.rec.Panels {
		scene.Panels[i] = PanelView{p.info(), p.console}
	}
	e.eachItem(func(item InboxItem, alerted *bool) {
		if scene.Inbox = append(scene.Inbox, item); !*alerted {
			scene.Alerts++
		}
	})
	slices.SortStableFunc(scene.Inbox, func(a, b InboxItem) int { return a.Since.Compare(b.Since) })
	if main := e.mainPanel(); main != nil && main.run != nil && main.run.heldFor == heldByDraft {
		results, _ := e.ready(nil)
		scene.HeldResults = len(results)
	}
	if reflect.DeepEqual(scene, e.scene.Load()) {
		return
	}
	e.scene.Store(scene)
	for viewer := range e.viewers {
		select {
		case viewer <- struct{}{}:
		default:
		}
	}
}

func (e *Engine) focusIndex() int {
	return max(0, slices.IndexFunc(e.rec.Panels, func(p *panel) bool { return p.ID == e.rec.Focus }))
}

// resize gives each panel its size on the leading terminal, or on the last one if none is attached.
func (e *Engine) resize() {
	sizes := layout.Sizes(layout.Spec{
		Mode: e.rec.Layout, Panels: len(e.rec.Panels), Focus: e.focusIndex(), Zoom: e.zoom, Cols: e.rec.Cols, Rows: e.rec.Rows,
	})
	for i, p := range e.rec.Panels {
		p.console.resize(sizes[i])
	}
}

// rearrange applies a change of view at once, and leaves the disk to catch up.
func (e *Engine) rearrange(change func()) {
	if e.apply(func() {
		change()
		e.resize()
	}) {
		go e.guard(nil, func() { _ = e.flush() })
	}
}

// Focus moves the keyboard to a panel.
func (e *Engine) Focus(id PanelID) {
	e.rearrange(func() {
		if e.byID(id) != nil {
			e.rec.Focus = id
		}
	})
}

// ToggleZoom gives the focused panel the whole terminal, or takes it back.
func (e *Engine) ToggleZoom() { e.rearrange(func() { e.zoom = !e.zoom }) }

// MoveFocused moves the focused panel by delta places, if there is room.
func (e *Engine) MoveFocused(delta int) {
	e.rearrange(func() {
		panels, from := e.rec.Panels, e.focusIndex()
		if to := from + delta; to >= 0 && to < len(panels) {
			panels[from], panels[to], e.dirty = panels[to], panels[from], true
		}
	})
}

// CycleLayout moves to the next arrangement.
func (e *Engine) CycleLayout() {
	e.rearrange(func() { e.rec.Layout, e.zoom, e.dirty = e.rec.Layout.Next(), false, true })
}

// Lead makes a terminal the one that panels are sized for, and whose colours they are told.
func (e *Engine) Lead(size layout.Size, host term.Host) {
	e.rearrange(func() {
		e.rec.Cols, e.rec.Rows, e.host = size.Cols, size.Rows, host
		for _, p := range e.rec.Panels {
			p.console.Term.SetHost(host)
		}
	})
}
