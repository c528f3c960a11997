package sessions

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"caucus/layout"
	"caucus/pty"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/term"
	"caucus/worktree"
)

// The terminal that panels are sized for until one attaches.
const detachedCols, detachedRows = 200, 50

// Start describes a new session.
type Start struct {
	Topic   string        `json:"topic"`
	MainCLI backend.CLI   `json:"main_cli"`
	Roles   []string      `json:"roles"` // started beside main
	Grid    term.GridKind `json:"grid"`
	Size    layout.Size   `json:"size"` // zero with no terminal
}

// Team returns the roles that s starts, main first, having checked that each can run.
func (s Start) Team(options Options) ([]roles.Role, error) {
	main, err := options.Config.Resolve(roles.Main, roles.Override{CLI: s.MainCLI})
	if err != nil {
		return nil, err
	}
	team := []roles.Role{main}
	for _, name := range s.Roles {
		role, err := options.Config.Find(name)
		if err != nil {
			return nil, err
		}
		if role.Name != roles.Main {
			team = append(team, role)
		}
	}
	if limit := options.Config.Settings.MaxPanels; len(team) > limit {
		return nil, errTooManyPanels(limit)
	}
	for _, role := range team {
		if _, err := role.Program(role.Environment(options.Env), options.Repo.Root); err != nil {
			return nil, err
		}
	}
	return team, nil
}

// New starts a session in a store that the caller has claimed.
func New(options Options, store *Store, start Start) (*Engine, error) {
	team, err := start.Team(options)
	if err != nil {
		return nil, err
	}
	settings := options.Config.Settings
	e := newEngine(options, store, &record{
		Version: recordVersion, ID: store.ID, Topic: start.Topic, RepoPath: options.Repo.Root, CreatedAt: time.Now().UTC(),
		Layout: settings.Layout, Grid: cmp.Or(start.Grid, settings.Grid),
		Cols: cmp.Or(start.Size.Cols, detachedCols), Rows: cmp.Or(start.Size.Rows, detachedRows),
	})
	return e, e.open(func() {
		for i, role := range team {
			e.addPanel(&panel{Main: i == 0}, role, i > 0 && wantsWorktree(role))
		}
		e.rec.Focus = e.rec.Panels[0].ID
	})
}

// Resume brings back the session in a store that the caller has claimed.
func Resume(options Options, store *Store, size layout.Size) (*Engine, error) {
	rec, err := readRecord(store.recordPath())
	if err != nil {
		return nil, err
	}
	if worktree.Tracked(context.Background(), store.recordPath()) {
		return nil, fmt.Errorf("%s came with the repository, so its prompts and processes are not yours; start a new session", store.recordPath())
	}
	// An agent that outlived a crash would work beside its successor.
	pty.Reap(rec.processes(), pty.Grace)
	rec.ID, rec.RepoPath = store.ID, options.Repo.Root
	rec.Cols, rec.Rows = cmp.Or(size.Cols, rec.Cols), cmp.Or(size.Rows, rec.Rows)
	e := newEngine(options, store, rec)
	return e, e.open(func() {
		for _, k := range rec.Killed {
			k.Process = nil
		}
		rec.Notices = slices.DeleteFunc(rec.Notices, func(n *Notice) bool { return n.Kind == NoticeQuestion })
		for _, p := range rec.Panels {
			p.Process, p.console = nil, e.newConsole()
		}
		for _, p := range rec.Panels {
			e.revive(p)
		}
	})
}

// open sets the team up, and starts it once it is on record.
func (e *Engine) open(setUp func()) error {
	err := e.update(func() error {
		setUp()
		e.resize()
		return nil
	})
	if err != nil {
		e.stop()
		return err
	}
	e.react(func() {
		e.refreshFacts()
		for _, p := range e.rec.Panels {
			if p.Exit == "" {
				e.start(p)
			} else {
				e.halt(p, p.Exit)
			}
		}
	})
	context.AfterFunc(e.ctx, e.shutDown)
	return nil
}

// revive accounts for what the end of the last process cut off, and readies the panel to start again.
func (e *Engine) revive(p *panel) {
	const cause = "The session ended during this turn and has been resumed. The agent keeps its conversation and files; prompt it to go on."
	end := ending{status: StatusInterrupted, text: cause}
	if p.Shell {
		p.Queue = nil
	}
	if len(p.Queue) > 0 && p.Queue[0].Typed {
		if p.Turn != nil {
			e.endTurn(p, end)
		}
		// It may have been submitted, so typing it again could run it twice.
		pr := e.dequeue(p)
		end.text = "The session ended as this prompt was being typed, and has been resumed. The agent may or may not have it. Its text is in " + e.keepText(pr)
		e.beginTurn(p, pr)
	}
	e.dropAhead(p, end)
	if p.Turn != nil && p.Turn.Stopped {
		e.endTurn(p, ending{status: StatusDone})
	} else if p.Turn != nil {
		if p.Main {
			e.notify(p, Notice{Kind: NoticeResumed, Text: p.Turn.resumeNotice(), Quiet: len(p.Turn.Carried) == 0})
		}
		e.endTurn(p, end)
	}
	if p.LimitResets.IsZero() {
		p.Limit = ""
	}
	if p.Main || p.Unresumed {
		p.Exit = ""
	}
	if err := e.resolveRole(p); err != nil {
		p.Exit, p.Unresumed = err.Error(), true
		e.raise(p, ItemFailure, p.Exit)
	}
}

// resolveRole rebuilds a stored panel's role. Anyone who can write the record could have edited it,
// so commands and variables come from the configuration, and access is never wider than that allows.
func (e *Engine) resolveRole(p *panel) error {
	if p.Shell {
		p.base = shellRole(e.Env)
		p.setLevel(0)
		return nil
	}
	role, err := e.Config.Resolve(p.Role, roles.Override{CLI: p.FirstCLI, Model: p.FirstModel, Instructions: p.Instructions})
	if err != nil {
		return fmt.Errorf("role %q can no longer be started as %s: restore its entry in %s and resume again", p.Role, p.FirstCLI, roles.RolesFile)
	}
	role.Model, role.Access = p.FirstModel, p.Access.Narrow(role.Access)
	before := p.CLI
	p.base = role
	if p.setLevel(min(max(p.Level, 0), role.Levels()-1)); p.CLI != before {
		p.Conversation = "" // the chain has been edited
	}
	return nil
}

// Stop ends the session. It can be resumed.
func (e *Engine) Stop() { e.stop() }

// Done is closed when the session has ended.
func (e *Engine) Done() <-chan struct{} { return e.done }

func (e *Engine) shutDown() {
	defer close(e.done)
	var panels []*panel
	e.apply(func() { panels = slices.Clone(e.rec.Panels) }) // after this, nothing begins
	e.tasks.Wait()
	var ending sync.WaitGroup
	for _, p := range panels {
		ending.Go(func() {
			p.console.stopProcess()
			if tree, err := locked(e, p.ownTree); err == nil {
				if _, err := e.Repo.Snapshot(context.Background(), tree); err != nil {
					slog.Error("snapshot failed; the worktree stays", "worktree", tree.Path, "error", err)
				}
			}
		})
	}
	ending.Wait()
	e.react(func() {
		for _, p := range panels {
			if p.Process = nil; p.run != nil && p.run.delivery != nil && p.run.delivery.enters == 0 {
				p.run.delivery.prompt.Typed = false // never submitted, so a resume can type it
			}
		}
		e.dirty = true
		e.emit(Event{Type: EventStopped})
	})
}
