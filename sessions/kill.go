package sessions

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"caucus/pty"
	"caucus/roles/backend"
	"caucus/worktree"
)

// disconnect ends the engine's part in whatever runs in a panel, and accounts for the turn that it cuts off.
func (e *Engine) disconnect(p *panel, end ending) {
	if p.cancelStart != nil {
		p.cancelStart()
	}
	if r := p.run; r != nil {
		if d := r.delivery; d != nil && d.prompt.push != nil {
			d.prompt.push.giveBack()
		} else if d != nil && d.enters == 0 {
			d.prompt.Typed = false // never submitted, so the next process can have it
		} else if d != nil {
			e.confirmDelivery(p)
		}
		e.replaceDialog(p, nil)
		r.closeRequests(func(*request) bool { return true })
		r.cancel()
	}
	if p.run = nil; p.Turn != nil {
		e.endTurn(p, end)
	}
	e.dropAhead(p, end)
	p.starting, p.Limit, e.dirty = false, "", true
	p.console.observer.Store(nil)
}

// halt leaves a panel exited, with its screen still there to read.
func (e *Engine) halt(p *panel, reason string) {
	e.disconnect(p, ending{status: StatusFailed, text: reason})
	p.Exit = reason
	e.dropQueue(p, reason, false)
	process := p.console.current()
	var once sync.Once
	p.console.connect(nil, func(key string) {
		if key == "\r" || key == "n" {
			go once.Do(func() { _, _ = e.Restart(context.Background(), p.ID, key == "n") }) // the panel shows how it went
		}
	})
	line, _, _ := strings.Cut(reason, "; it ")
	if line += "\nPress Enter to start it again"; p.Conversation != "" {
		line += ", or n to start it with a new conversation"
	}
	e.after(func() {
		p.console.say(line + ".")
		if process != nil {
			go process.Stop(pty.Grace)
		}
	})
}

// fail is halt for a reason that the human should hear of.
func (e *Engine) fail(p *panel, reason string) {
	if !p.closed && p.Exit == "" && p.desk == nil {
		e.halt(p, reason)
		e.raise(p, ItemFailure, reason)
	}
}

// crash is fail for a process that ended badly, which another may make good.
func (e *Engine) crash(p *panel, reason string) {
	// One that ended while idle was most likely told to.
	owed := p.Turn != nil || len(p.Queue) > 0
	if e.confirmDelivery(p); !owed || !e.failOver(p, backend.Failure{Class: backend.FailureOther, Message: reason}) {
		e.fail(p, reason)
	}
}

// Restart replaces a panel's process. It keeps its id, worktree, queue and, unless fresh, conversation.
// A panel that has fallen back returns to its first level, with a new conversation.
func (e *Engine) Restart(ctx context.Context, name PanelID, fresh bool) (PanelInfo, error) {
	var target *panel
	err := e.onPanel(name, func(p *panel) error {
		if err := p.drivable(); err != nil {
			return err
		} else if p.role.Name == "" {
			return errors.New(p.Exit)
		}
		target = p
		e.disconnect(p, ending{status: StatusInterrupted, text: "The panel was restarted during this turn.", quiet: true})
		if fresh || p.Level > 0 {
			e.forgetConversation(p)
		}
		p.Failures, p.Exhausted = 0, false
		p.setLevel(0)
		e.dismiss(func(n *inboxNote) bool { return n.Panel == p.ID })
		e.start(p)
		return nil
	})
	if err != nil {
		return PanelInfo{}, err
	}
	return e.awaitSpawn(ctx, target)
}

// Kill ends a panel's process tree, saves its work under a git ref and removes its worktree.
func (e *Engine) Kill(ctx context.Context, name PanelID) (Killed, error) {
	return e.kill(ctx, name, true)
}

// KillAgent is Kill for a tool, which leaves the human's shells alone.
func (e *Engine) KillAgent(ctx context.Context, name PanelID) (Killed, error) {
	return e.kill(ctx, name, false)
}

func (e *Engine) kill(ctx context.Context, name PanelID, byHuman bool) (Killed, error) {
	var outcome <-chan Killed
	err := e.onPanel(name, func(p *panel) error {
		if p.Main {
			return errors.New("the main panel cannot be killed; restart it, or stop the session")
		} else if p.Shell && !byHuman {
			return p.drivable()
		}
		if p.desk != nil {
			p.desk.close()
		} else {
			outcome = e.retire(p)
		}
		return nil
	})
	if outcome == nil {
		return Killed{}, err
	}
	select {
	case saved := <-outcome:
		return saved, nil
	case <-ctx.Done():
		return Killed{}, ctx.Err()
	}
}

// retire takes a panel off the team at once, and clears up behind it in the background.
func (e *Engine) retire(p *panel) <-chan Killed {
	p.closed = true
	e.disconnect(p, ending{status: StatusInterrupted, text: "The panel was killed during this turn.", quiet: true})
	e.captureTurn(p)
	e.dropQueue(p, "the panel was killed", true)
	e.removePanel(p)
	remains, started := &killed{ID: p.ID, Role: p.Role, Process: p.Process}, p.started
	if p.Tree != nil && !p.Guest {
		remains.Tree = p.Tree
		e.forgetConflictsWith(p.Tree.Name)
	}
	e.rec.Killed = append(e.rec.Killed, remains)
	outcome := make(chan Killed, 1)
	e.background(nil, func() {
		if started != nil {
			<-started
		}
		p.console.stopProcess()
		outcome <- e.putAway(p, remains)
	})
	return outcome
}

// putAway saves a killed panel's work, and removes its worktree unless another panel is in it.
func (e *Engine) putAway(p *panel, remains *killed) (saved Killed) {
	var err error
	var tree *worktree.Tree
	shared := false
	e.react(func() {
		const remembered = 256 // the work of older ones is still in git
		remains.Process, e.dirty = nil, true
		if p.Created {
			tree = p.Tree
			shared = slices.ContainsFunc(e.rec.Panels, func(q *panel) bool { return q.Tree != nil && q.Tree.Path == tree.Path })
		}
		if !p.Guest {
			remains.Tree = tree
		}
		for len(e.rec.Killed) > remembered && e.rec.Killed[0].Process == nil {
			e.rec.Killed = e.rec.Killed[1:]
		}
	})
	switch {
	case tree == nil, shared && p.Guest:
		return saved
	case shared:
		saved.Note = "the worktree stays until the panels that joined it are killed"
		saved.Snapshot, err = e.Repo.Snapshot(context.Background(), *tree)
	default:
		saved.Snapshot, err = e.Repo.Remove(context.Background(), *tree)
	}
	if saved.Snapshot != "" {
		saved.Branch = tree.Branch
	}
	if err != nil {
		saved.Note = err.Error()
	} else if saved.Snapshot == "" && !shared {
		e.react(func() { remains.Tree, e.dirty = nil, true }) // there is nothing to merge
	}
	return saved
}

// findKilled returns the last killed panel with that id or role, unless the name is a live panel's.
func (e *Engine) findKilled(name PanelID) *killed {
	means := func(id PanelID, role string) bool { return id == name || strings.EqualFold(role, string(name)) }
	if slices.ContainsFunc(e.rec.Panels, func(p *panel) bool { return means(p.ID, p.Role) }) {
		return nil
	}
	var found *killed
	for _, k := range e.rec.Killed {
		if means(k.ID, k.Role) {
			if found != nil {
				return nil
			}
			found = k
		}
	}
	return found
}
