package sessions

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"caucus/roles/backend"
)

// Desk is a panel in which a policy shows its headless runs. It takes no input, and is not in the record:
// a policy keeps its own state.
type Desk struct {
	engine *Engine
	panel  *panel
	state  DeskState // under the engine's lock
	ctx    context.Context
	cancel context.CancelFunc
}

// DeskState is what a Desk's title and row say. Of each text, only the first line is kept.
type DeskState struct {
	State       State
	Detail      string
	Task        string
	LastMessage string
	CLI         backend.CLI
	Model       string
	Level       int
	Turns       int
	Usage       backend.Usage
}

// OpenDesk adds a panel for a policy.
func (e *Engine) OpenDesk(label string) (*Desk, error) {
	d := &Desk{engine: e, state: DeskState{State: StateIdle}}
	d.ctx, d.cancel = context.WithCancel(e.ctx)
	var err error
	e.react(func() {
		if limit := e.Config.Settings.MaxPanels; len(e.rec.Panels) >= limit {
			err = errTooManyPanels(limit)
			return
		}
		d.panel = &panel{ID: PanelID(newID()), Role: label, desk: d, console: e.newConsole()}
		d.panel.console.connect(nil, func(string) {})
		e.rec.Panels = append(e.rec.Panels, d.panel)
		e.resize()
		e.emit(Event{Type: EventSpawned, Panel: d.panel.ID, Role: label})
	})
	if err != nil {
		d.cancel()
		return nil, err
	}
	return d, nil
}

// ID returns the panel's id.
func (d *Desk) ID() PanelID { return d.panel.ID }

// Context ends when the panel is killed or closed, or the session stops.
func (d *Desk) Context() context.Context { return d.ctx }

// Write shows text in the panel.
func (d *Desk) Write(text []byte) (int, error) {
	d.panel.console.output(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	return len(text), nil
}

// Say shows a line of the policy's own.
func (d *Desk) Say(line string) { d.panel.console.say(line) }

// Update changes the panel's state.
func (d *Desk) Update(change func(*DeskState)) {
	d.engine.react(func() {
		s, p := &d.state, d.panel
		change(s)
		s.Detail, s.Task, s.LastMessage = headline(s.Detail), headline(s.Task), headline(s.LastMessage)
		p.CLI, p.Model, p.Level, p.Turns, p.Usage, p.LastMessage = s.CLI, s.Model, s.Level, s.Turns, s.Usage, s.LastMessage
	})
}

// Alert puts something in the human's inbox.
func (d *Desk) Alert(kind ItemKind, text string) {
	d.engine.react(func() { d.engine.raise(d.panel, kind, text) })
}

// Report gives main a result, as a sub-agent's turn does.
func (d *Desk) Report(status Status, text string) error {
	e := d.engine
	return e.update(func() error {
		e.addResult(d.panel, e.newResult(d.panel, ending{status: status, text: text}))
		return nil
	})
}

// Close removes the panel, unless it is the session's last.
func (d *Desk) Close() { d.engine.react(d.close) }

func (d *Desk) close() {
	d.cancel()
	if d.state.State = StateExited; len(d.engine.rec.Panels) > 1 {
		d.engine.removePanel(d.panel)
	}
}

func errDesk(p *panel) error {
	return fmt.Errorf("%s is run by a policy, and takes no input; read_panel shows its work", p)
}

// NewForPolicy starts a session that has no main agent and keeps no record, in a store that the caller has claimed.
// Options.Repo may be nil. The policy must open a Desk before a terminal can attach.
func NewForPolicy(options Options, store *Store, topic string) *Engine {
	settings := options.Config.Settings
	e := newEngine(options, store, &record{
		ID: store.ID, Topic: topic, CreatedAt: time.Now().UTC(), Layout: settings.Layout, Grid: settings.Grid, Cols: detachedCols, Rows: detachedRows,
	})
	e.react(func() {})
	context.AfterFunc(e.ctx, e.shutDown)
	return e
}

// Go runs a policy's work. Its context ends when the session begins to stop, and the session ends once it has returned.
func (e *Engine) Go(work func(context.Context)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.stopping() {
		e.background(nil, func() { work(e.ctx) })
	}
}

// recorded returns the panels that belong in the record.
func (r *record) recorded() []*panel {
	return slices.DeleteFunc(slices.Clone(r.Panels), func(p *panel) bool { return p.desk != nil })
}
