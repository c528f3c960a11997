// Package sessions is the engine: panels, prompts, turns, results, rounds, the
// inbox, and the record that brings them all back.
//
// Every change goes through update, under one lock that is never held across
// git, a process or the disk:
//
//	tools, keys of the app ─┐             ┌─ 1. advance: each panel, round and waiter moves as far as it can
//	hooks (Signal)          ├─► update ──►├─ 2. publish: terminals get a new Scene
//	OSC 7501, screen, exit  │             ├─ 3. store:   files, then session.json
//	the one timer           ┘             └─ 4. effects: typing, replies, events
//
// Effects come last, so nobody learns of anything that a crash could take back.
// Panel output and the human's keys go through Console, and never come here.
package sessions

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caucus/roles"
	"caucus/term"
	"caucus/worktree"
)

// Options is what a session takes from the process that runs it.
type Options struct {
	Repo   *worktree.Repo
	Config *roles.Config
	Env    []string // the user's
	Binary string   // this program, for hooks and the MCP server
	Socket string   // where this session listens
	// Failover, if set, is the policy for turns that fail.
	Failover Failover
}

// Engine runs one session.
type Engine struct {
	Options

	store    *Store
	versions sync.Map // program → func() backend.Version
	scene    atomic.Pointer[Scene]
	ctx      context.Context // ends when the session begins to stop
	stop     context.CancelFunc
	tasks    sync.WaitGroup // what a stop waits for
	done     chan struct{}

	flushing  sync.Mutex // keeps saves, and the effects behind them, in order
	lateFlush *time.Timer

	mu        sync.Mutex
	rec       *record
	dirty     bool      // rec differs from the disk
	flushed   time.Time // when rec was last taken for the disk
	files     []pendingFile
	effects   []func()
	now       time.Time // the time of the update under way
	wake      time.Time // the earliest deadline that advance met
	timer     *time.Timer
	advanced  chan struct{} // closed and replaced after each update
	zoom      bool
	host      term.Host
	waiters   []*waiter
	viewers   map[chan struct{}]bool
	followers map[*follower]bool
	grants    map[grant]bool
}

// ErrStopping refuses new work in a session that is ending.
var ErrStopping = errors.New("the session is stopping; bring it back with `caucus resume`")

func newEngine(options Options, store *Store, rec *record) *Engine {
	e := &Engine{
		Options: options, store: store, rec: rec, dirty: true,
		done: make(chan struct{}), advanced: make(chan struct{}),
		viewers: map[chan struct{}]bool{}, followers: map[*follower]bool{}, grants: map[grant]bool{},
	}
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.timer = time.AfterFunc(time.Hour, func() { e.guard(nil, func() { e.noticed(func() {}) }) })
	e.timer.Stop()
	e.lateFlush = time.AfterFunc(time.Hour, func() { e.guard(nil, func() { _ = e.flush() }) })
	e.lateFlush.Stop()
	return e
}

// ID returns the session's id.
func (e *Engine) ID() ID { return e.rec.ID }

// update applies a change and stores it. The error is change's, or else the disk's.
func (e *Engine) update(change func() error) error {
	var refused error
	if e.apply(func() { refused = change() }) {
		if err := e.flush(); refused == nil {
			return err
		}
	}
	return refused
}

// react is update for a change that nobody waits on. A failed save reaches the inbox.
func (e *Engine) react(change func()) {
	if e.apply(change) {
		_ = e.flush()
	}
}

// noticed is react for what the engine finds out by itself. While no prompt is under way it saves
// only now and then, so that a program that reports turn after turn cannot keep the disk busy.
func (e *Engine) noticed(change func()) {
	const pause = 250 * time.Millisecond
	urgent := false
	if !e.apply(func() {
		urgent = e.prompted()
		change()
	}) {
		return
	}
	e.mu.Lock()
	wait := time.Until(e.flushed.Add(pause))
	urgent = urgent || wait <= 0 || e.prompted()
	e.mu.Unlock()
	if urgent {
		_ = e.flush()
	} else {
		e.lateFlush.Reset(wait)
	}
}

// prompted reports whether any panel has a prompt of ours, waiting or in hand.
func (e *Engine) prompted() bool {
	return slices.ContainsFunc(e.rec.Panels, func(p *panel) bool {
		return len(p.Queue) > 0 || p.Turn != nil && p.Turn.TextID != "" || p.run != nil && p.run.delivery != nil
	})
}

// apply runs change and what follows from it, and reports whether there is anything to flush.
func (e *Engine) apply(change func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.now, e.wake = time.Now(), time.Time{}
	change()
	e.advance()
	e.publish()
	close(e.advanced)
	e.advanced = make(chan struct{})
	if e.wake.IsZero() {
		e.timer.Stop()
	} else {
		e.timer.Reset(time.Until(e.wake))
	}
	return e.dirty || len(e.effects) > 0
}

func (e *Engine) advance() {
	if e.stopping() {
		return
	}
	for _, p := range e.rec.Panels {
		if p.run != nil {
			e.advanceDialog(p)
			e.advanceTurn(p)
		}
		if e.captureTurn(p); p.Limit != "" {
			e.advanceLimit(p)
		}
	}
	e.advanceRounds()
	e.serveWaiters()
	for _, p := range e.rec.Panels {
		if p.run != nil {
			e.advanceDelivery(p)
		} else if p.runsPerPrompt() && !p.starting && p.Exit == "" && e.hasPrompt(p) {
			e.start(p)
		}
		e.noteState(p)
	}
}

// due reports whether wait has passed since a time, and if not, has the engine woken when it has.
func (e *Engine) due(since time.Time, wait time.Duration) bool {
	at := since.Add(wait)
	if !e.now.Before(at) {
		return true
	}
	if e.wake.IsZero() || at.Before(e.wake) {
		e.wake = at
	}
	return false
}

// after runs an effect, which must not block, once the change under way is stored.
func (e *Engine) after(effect func()) { e.effects = append(e.effects, effect) }

// flush stores what has changed and then runs the effects. They run even when the disk is full:
// the agents are still working, and their results are better delivered than held.
func (e *Engine) flush() error {
	e.flushing.Lock()
	defer e.flushing.Unlock()
	e.mu.Lock()
	files, effects := e.files, e.effects
	var data []byte
	if e.dirty && e.mainPanel() != nil {
		data, e.flushed = e.rec.encode(), time.Now()
	}
	e.files, e.effects, e.dirty = nil, nil, false
	e.mu.Unlock()

	unsaved, err := e.store.save(files, data)
	for _, effect := range effects {
		effect()
	}
	if err != nil {
		slog.Error("save failed", "error", err)
		e.apply(func() {
			e.files, e.dirty = append(unsaved, e.files...), true
			e.raise(e.rec.Panels[0], ItemFailure, errCannotSave.Error())
		})
	}
	return err
}

// await blocks until ready, which runs under the lock, reports true.
func (e *Engine) await(ctx context.Context, ready func() bool) error {
	for {
		e.mu.Lock()
		ok, advanced := ready(), e.advanced
		e.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		case <-e.ctx.Done():
			return ErrStopping
		}
	}
}

// locked reads the engine's state.
func locked[T any](e *Engine, read func() (T, error)) (T, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return read()
}

// background runs a task for a panel that no caller's cancellation can leave half done. Call it under the lock.
func (e *Engine) background(p *panel, task func()) {
	if e.stopping() { // the stop may already be waiting
		go e.guard(p, task)
	} else {
		e.tasks.Go(func() { e.guard(p, task) })
	}
}

// guard keeps a panic to the panel that it came from.
func (e *Engine) guard(p *panel, task func()) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		slog.Error("panic", "cause", cause, "stack", string(debug.Stack()))
		if p != nil {
			go e.guard(nil, func() { e.react(func() { e.fail(p, "caucus hit an internal error here; see "+e.store.LogPath()) }) })
		}
	}()
	task()
}

func (e *Engine) stopping() bool { return e.ctx.Err() != nil }
