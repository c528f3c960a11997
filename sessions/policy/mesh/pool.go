// Package mesh runs pools of headless workers behind a mailbox, and sends them tasks.
//
// Senders and pools share nothing but the mailbox's files. A pool is one loop,
// which alone claims tasks, and which sleeps until something below happens:
//
//	inbox/ changed ────────► the queue, oldest first ─► a free slot claims and runs a task
//	cancel/ changed ───────► its task is withdrawn or stopped
//	affinity/ changed ─────► a turn that waited for its context can start
//	contexts/ changed ─────► the timer is set for the next context to fall idle
//	workers/ changed ──────► another pool is watched, and what it leaves on dying is recovered
//	a slot came free, or a timer ran out (a half-written task, an idle context, an idle pool)
package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"caucus/roles/card"
	"caucus/sessions"
	"caucus/sessions/policy/mesh/contexts"
	"caucus/sessions/policy/mesh/mailbox"
)

// Plan says which pools a session runs.
type Plan struct {
	Home    mailbox.Home `json:"home"`
	Agents  []string     `json:"agents"`
	Workers int          `json:"workers"` // 0 for each agent's poolSize
	Dir     string       `json:"dir"`     // where a task that names no folder runs
	// OnDemand is set for a pool that a sender started. It leaves when it is idle, or when another pool has come.
	OnDemand bool `json:"on_demand"`
}

// Start opens the pools of a plan. The session ends when one of them does.
func Start(engine *sessions.Engine, plan Plan) error {
	for _, agent := range plan.Agents {
		p, err := openPool(engine, plan, agent)
		if err != nil {
			return err
		}
		engine.Go(func(ctx context.Context) {
			defer engine.Stop()
			p.serve(ctx)
		})
	}
	return nil
}

// pool serves one mailbox. Its fields belong to the loop in serve.
type pool struct {
	*mailbox.Worker

	engine  *sessions.Engine
	plan    Plan
	config  card.Config
	watcher *fsnotify.Watcher
	queue   queue
	free    []*slot
	running map[mailbox.TaskID]context.CancelCauseFunc
	peers   map[int]bool // the other pools
	removed bool         // someone is deleting the mailbox

	freed    chan *slot
	peerGone chan int
	retry    *time.Timer
	sweep    *time.Timer
	idle     *time.Timer
}

// slot runs one task at a time.
type slot struct {
	label string
	desk  *sessions.Desk // nil past the session's limit on panels
	task  mailbox.TaskID
}

func openPool(engine *sessions.Engine, plan Plan, agent string) (*pool, error) {
	box, err := plan.Home.Find(agent)
	if err != nil {
		return nil, err
	}
	p := &pool{
		engine: engine, plan: plan, running: map[mailbox.TaskID]context.CancelCauseFunc{}, peers: map[int]bool{},
		freed: make(chan *slot), peerGone: make(chan int),
	}
	if p.config, err = card.LoadConfig(box.Dir()); err != nil {
		return nil, err
	}
	for n := range cmp.Or(plan.Workers, int(p.config.PoolSize)) {
		s := &slot{label: fmt.Sprintf("%s-%d", agent, n+1)}
		s.desk, _ = engine.OpenDesk(s.label)
		p.free = append(p.free, s)
	}
	if err := box.Create(); err != nil {
		return nil, err
	}
	if p.watcher, err = watch(box, mailbox.Inbox, mailbox.Cancels, mailbox.Affinity, mailbox.Contexts, mailbox.Workers); err != nil {
		return nil, err
	}
	if p.Worker, err = box.Join(string(engine.ID())); err != nil {
		p.watcher.Close()
		return nil, err
	}
	p.Log(mailbox.Event{Kind: mailbox.PoolStarted, PID: p.PID, Message: fmt.Sprintf("%d workers", len(p.free))})
	return p, nil
}

func watch(box mailbox.Box, folders ...mailbox.Folder) (*fsnotify.Watcher, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, errCannotWatch(err)
	}
	for _, folder := range folders {
		if err := watcher.Add(box.Path(folder)); err != nil {
			watcher.Close()
			return nil, errCannotWatch(err)
		}
	}
	return watcher, nil
}

func errCannotWatch(cause error) error {
	return fmt.Errorf("cannot watch the mailbox: %w; the system's limit on file watches may be used up", cause)
}

func (p *pool) serve(ctx context.Context) {
	defer p.close()
	idleLimit := mailbox.Millis(p.config.IdleMs).Duration()
	p.retry, p.sweep, p.idle = time.NewTimer(0), time.NewTimer(0), time.NewTimer(idleLimit)
	p.check(p.Recover())
	p.rescan(ctx)
	for !p.yields() || len(p.running) > 0 {
		select {
		case <-ctx.Done():
			return
		case event := <-p.watcher.Events:
			needed := event.Name == p.Path(mailbox.Inbox) || event.Name == p.WorkerDir(p.PID)
			if p.removed = needed && event.Has(fsnotify.Remove|fsnotify.Rename); p.removed {
				p.check(fmt.Errorf("%s was removed, so the pool stops", event.Name))
				return
			}
			p.notice(ctx, event)
		case err := <-p.watcher.Errors: // events were lost
			p.check(err)
			p.rescan(ctx)
		case pid := <-p.peerGone:
			delete(p.peers, pid)
			p.check(p.Recover())
		case s := <-p.freed:
			p.release(s)
			p.idle.Reset(idleLimit)
		case <-p.retry.C:
		case <-p.sweep.C:
			p.sweepContexts()
		case <-p.idle.C:
			if p.plan.OnDemand {
				if p.rescan(ctx); len(p.running)+len(p.queue) == 0 {
					return
				}
				p.idle.Reset(idleLimit)
			}
		}
		p.dispatch(ctx)
	}
}

// yields reports whether the pool was only standing in for one that has now come.
func (p *pool) yields() bool { return p.plan.OnDemand && len(p.peers) > 0 }

func (p *pool) close() {
	for _, cancel := range p.running {
		cancel(errPoolStopped)
	}
	for len(p.running) > 0 {
		p.release(<-p.freed)
	}
	p.check(p.Leave())
	if !p.removed { // a new file would make the removal fail
		p.Log(mailbox.Event{Kind: mailbox.PoolStopped, PID: p.PID})
	}
	p.watcher.Close()
}

// check reports a failure that the pool outlives.
func (p *pool) check(err error) bool {
	if err != nil {
		slog.Error(err.Error(), "agent", p.Agent)
	}
	return err == nil
}

func (p *pool) notice(ctx context.Context, event fsnotify.Event) {
	switch filepath.Dir(event.Name) {
	case p.Path(mailbox.Inbox):
		if id, ok := mailbox.TaskAt(event.Name); ok {
			p.look(id)
		}
	case p.Path(mailbox.Cancels):
		p.cancel(mailbox.TaskID(filepath.Base(event.Name)))
	case p.Path(mailbox.Affinity), p.Path(mailbox.Contexts):
		p.sweep.Reset(0)
	case p.Path(mailbox.Workers):
		p.watchPeers(ctx)
	}
}

func (p *pool) rescan(ctx context.Context) {
	p.queue = nil
	queued, err := p.Queued()
	p.check(err)
	for _, id := range queued {
		if task, err := p.Peek(id); err == nil {
			p.queue = append(p.queue, waitingOf(task))
		}
	}
	slices.SortFunc(p.queue, byAge)
	markers, err := mailbox.List(p.Path(mailbox.Cancels), "")
	p.check(err)
	for _, id := range markers {
		p.cancel(mailbox.TaskID(id))
	}
	p.watchPeers(ctx)
}

// look brings the queue up to date with one task's file.
func (p *pool) look(id mailbox.TaskID) {
	p.queue.remove(id)
	if task, err := p.Peek(id); err == nil {
		p.queue.add(waitingOf(task))
	}
}

func (p *pool) cancel(id mailbox.TaskID) {
	if !p.IsCanceled(id) {
		return
	} else if stop := p.running[id]; stop != nil {
		stop(mailbox.ErrCanceled)
		return
	}
	p.check(p.Withdraw(id, mailbox.Failure(mailbox.Canceled, mailbox.ErrCanceled)))
	p.DropSpentMarker(id)
}

func (p *pool) watchPeers(ctx context.Context) {
	for _, pid := range p.Pools() {
		if pid == p.PID || p.peers[pid] {
			continue
		}
		p.peers[pid] = true
		go func() {
			if p.AwaitExit(pid) {
				select {
				case p.peerGone <- pid:
				case <-ctx.Done():
				}
			}
		}()
	}
}

func (p *pool) sweepContexts() {
	if next, err := (contexts.Store{Box: p.Box}).Sweep(); p.check(err) && !next.IsZero() {
		p.sweep.Reset(time.Until(next))
	}
}

// dispatch starts the oldest tasks that can start, while there are slots.
func (p *pool) dispatch(ctx context.Context) {
	const afterFailure = time.Second
	var busy []mailbox.ContextID // no later turn may pass one that waits
	for i := 0; i < len(p.queue) && len(p.free) > 0 && !p.yields() && ctx.Err() == nil; {
		next := p.queue[i]
		if wait := time.Until(next.settled); wait > 0 {
			p.retry.Reset(wait)
		} else if !slices.Contains(busy, next.context) {
			gone, err := p.take(next)
			if gone {
				p.queue.remove(next.id)
				continue
			} else if !p.check(err) {
				p.retry.Reset(afterFailure)
			}
			if next.context != "" {
				busy = append(busy, next.context)
			}
		}
		i++
	}
}

// take tries to start a task, and reports whether it has left the inbox.
func (p *pool) take(next waiting) (gone bool, err error) {
	if next.context != "" {
		if held, err := p.Hold(next.context); !held {
			return false, err
		}
	}
	task, claimed, err := p.Claim(next.id)
	if claimed && task.Context == next.context {
		p.begin(task)
		return true, nil
	} else if claimed {
		err = p.Finish(next.id, mailbox.Failure(mailbox.Failed, errors.New("the task was rewritten as it was claimed; rename a whole file into the inbox")))
	}
	if next.context != "" {
		err = errors.Join(err, p.Release(next.context))
	}
	return err == nil, err
}

func (p *pool) begin(task mailbox.Task) {
	s := p.free[0]
	p.free, s.task = p.free[1:], task.ID
	if s.desk != nil && s.desk.Context().Err() != nil { // the user closed it
		s.desk, _ = p.engine.OpenDesk(s.label)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	p.running[task.ID] = cancel
	go func() {
		defer cancel(nil)
		if s.desk != nil {
			defer context.AfterFunc(s.desk.Context(), func() { cancel(errPoolStopped) })()
		}
		p.check(p.Finish(task.ID, p.answer(ctx, s.desk, task)))
		if task.Context != "" {
			p.check(p.Release(task.Context))
		}
		p.freed <- s
	}()
}

// release frees a slot. The lowest is used first, so that a quiet pool works in the panel that has the focus.
func (p *pool) release(s *slot) {
	delete(p.running, s.task)
	p.free = append(p.free, s)
	slices.SortFunc(p.free, func(a, b *slot) int { return cmp.Compare(a.label, b.label) })
}
