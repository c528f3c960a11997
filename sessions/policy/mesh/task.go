package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"caucus/roles/card"
	"caucus/sessions"
	"caucus/sessions/policy/mesh/contexts"
	"caucus/sessions/policy/mesh/mailbox"
)

// patience is how long past its timeout a sender waits for a task.
const patience = 5 * time.Second

var (
	errPoolStopped = errors.New("the pool was stopped, or the task's panel was closed")
	errAbandoned   = errors.New("its sender went away before the task started")
	errExpired     = errors.New("the task waited in the inbox for longer than its timeout, and was not started")
)

// answer returns the result of a claimed task, and shows it. It runs outside the pool's loop.
func (p *pool) answer(ctx context.Context, desk *sessions.Desk, task mailbox.Task) mailbox.Result {
	say := func(line string) {
		if desk != nil {
			desk.Say(line)
		}
	}
	say(fmt.Sprintf("task %.8s: %.200s", task.ID, *cmp.Or(task.Prompt, new(""))))
	result := p.attempt(ctx, desk, task)
	for _, warning := range result.Warnings {
		slog.Warn(warning, "agent", p.Agent)
		p.Log(mailbox.Event{Kind: mailbox.TaskWarning, Task: task.ID, Message: warning})
		say(warning)
	}
	if result.Error != nil {
		say(fmt.Sprintf("%s: %s", result.Status, *result.Error))
	} else {
		say(fmt.Sprintf("completed in %d ms", result.Usage.Duration))
	}
	return result
}

func (p *pool) attempt(ctx context.Context, desk *sessions.Desk, task mailbox.Task) mailbox.Result {
	timeout := cmp.Or(task.Timeout, mailbox.Millis(p.config.TimeoutMs)).Duration()
	switch {
	case task.Malformed != nil:
		return mailbox.Failure(mailbox.Failed, errors.New(task.Malformed.Error()))
	case p.IsCanceled(task.ID):
		return mailbox.Failure(mailbox.Canceled, mailbox.ErrCanceled)
	case task.Abandoned:
		return mailbox.Failure(mailbox.Canceled, errAbandoned)
	case time.Since(task.Posted) > timeout+patience:
		return mailbox.Failure(mailbox.TimedOut, errExpired)
	}
	r, err := p.prepare(task)
	if err != nil {
		return mailbox.Failure(mailbox.Failed, err)
	}
	r.desk, r.role.Timeout = desk, timeout
	for stream, out := range map[mailbox.Stream]*io.Writer{mailbox.Stdout: &r.job.Output, mailbox.Stderr: &r.job.Errors} {
		log, err := mailbox.OpenLog(p.LogPath(task.ID, stream))
		if err != nil {
			return mailbox.Failure(mailbox.Failed, mailbox.Errorf(mailbox.InternalError, "%v", err))
		}
		defer log.Close()
		*out = log
	}
	if task.InContext() {
		return p.turn(ctx, r, task)
	}
	result, _ := r.finish(ctx)
	return result
}

// prepare reads the card afresh, so that a change to its ceiling holds from the next task on.
func (p *pool) prepare(task mailbox.Task) (*run, error) {
	worker, err := card.Load(p.Dir())
	if err != nil {
		return nil, err
	}
	dir := task.Place.Dir
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(p.plan.Dir, dir)
	}
	r, err := newRun(worker, task.Mode, *task.Prompt, dir, p.engine.Env)
	if err != nil {
		return nil, err
	} else if r.role.CanWrite() && task.Place.Dir == "" {
		return nil, errors.New("a task that writes must say where; send it with --cwd")
	}
	r.job.Token = mailbox.Token(p.PID, task.ID)
	return r, nil
}

func checkDir(dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s for the task to run in", dir)
	}
	return nil
}

// turn runs a task in its context, which the pool holds already unless it is a new one.
func (p *pool) turn(ctx context.Context, r *run, task mailbox.Task) mailbox.Result {
	store, id := contexts.Store{Box: p.Box}, task.Context
	var err error
	if task.NewContext {
		id = contexts.NewID()
		if _, err = p.Hold(id); err == nil {
			defer func() { p.check(p.Release(id)) }()
			_, err = store.Mint(id, task.OwnerHint, task.TTL)
		}
	} else {
		r.earlier, err = store.Resume(id)
	}
	if err != nil {
		return mailbox.Failure(mailbox.Failed, err)
	}
	result, native := r.finish(ctx)
	if warning, due := contexts.SizeWarning(id, r.earlier, r.prompt); due {
		result.Warnings = append(result.Warnings, warning)
	}
	if result.Context = &id; !r.started {
		return result
	}
	turn := contexts.Turn{Task: task.ID, Prompt: r.prompt, Response: result.Text, Usage: result.Usage, Native: native}
	if result.Turn, err = store.Append(id, turn); err != nil {
		unsaved := mailbox.Failure(mailbox.Failed, err)
		unsaved.Text, unsaved.Usage, unsaved.Context = result.Text, result.Usage, result.Context
		return unsaved
	}
	return result
}
