package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"caucus/roles/card"
	"caucus/sessions/policy/mesh/mailbox"
)

// Sender posts tasks and waits for their results.
type Sender struct {
	Home mailbox.Home
	Dir  string   // where its tasks run, unless they say otherwise
	Env  []string // what a pool that it starts gets
	// StartPool starts a pool in the background, unless another sender is doing so.
	StartPool func(Plan) error
}

// Observer follows a task. Either field may be nil.
type Observer struct {
	Progress func(message string)
	Output   func(line string)
}

// ErrNoResult says that no result came in time. The task has been cancelled.
var ErrNoResult = errors.New("no result came within the timeout")

// Send runs a task and returns its result, starting a pool if none runs. If ctx ends or no result
// comes in time it cancels the task, and returns an error with a result that says so.
func (s Sender) Send(ctx context.Context, request mailbox.Request, observer Observer) (mailbox.Result, error) {
	box, err := s.Home.Find(request.Agent)
	if err = cmp.Or(request.Check(), err); err != nil {
		return mailbox.Result{}, err
	}
	request.ID = mailbox.TaskID(uuid.NewString())
	w := &wait{Sender: s, box: box, id: request.ID, observer: observer, began: time.Now()}
	if err := w.prepare(&request); err != nil {
		return mailbox.Result{}, err
	}
	interest, err := box.Post(request)
	if err != nil {
		return mailbox.Result{}, err
	}
	defer interest.Close()
	w.say("task %s → %s (queued)", w.id, box.Agent)
	ctx, cancel := context.WithTimeoutCause(ctx, request.Timeout.Duration()+patience, ErrNoResult)
	defer cancel()
	result, err := w.await(ctx)
	if err != nil {
		result = mailbox.Failure(mailbox.TimedOut, err)
		result.ID, result.Agent, result.CompletedAt = w.id, box.Agent, mailbox.Now()
		if errors.Is(err, ErrNoResult) {
			err = errors.Join(err, box.Withdraw(w.id, result))
		} else {
			result.Status, result.Summary = mailbox.Canceled, "Task canceled"
		}
		return result, errors.Join(fmt.Errorf("task %s was canceled: %w", w.id, err), box.Cancel(w.id))
	}
	for _, warning := range result.Warnings {
		w.say("warning: %s", warning)
	}
	turn := ""
	if result.Context != nil && result.Turn > 0 {
		turn = fmt.Sprintf(" (context: %s, turn %d)", *result.Context, result.Turn)
	}
	w.say("task %s → %s in %dms%s", w.id, result.Status, time.Since(w.began).Milliseconds(), turn)
	return result, nil
}

// wait is one task on its way.
type wait struct {
	Sender

	box      mailbox.Box
	id       mailbox.TaskID
	observer Observer
	began    time.Time
	claimant int
	logs     taskLogs // nil until the task has proved slow, or has ended
}

func (w *wait) say(format string, args ...any) {
	if w.observer.Progress != nil {
		w.observer.Progress(fmt.Sprintf(format, args...))
	}
}

// prepare fills in a request's defaults, refuses what the pool would, and sees that there is a pool.
func (w *wait) prepare(request *mailbox.Request) error {
	if !filepath.IsAbs(request.Place.Dir) {
		request.Place.Dir = filepath.Join(w.Dir, request.Place.Dir)
	}
	config, err := card.LoadConfig(w.box.Dir())
	if err = cmp.Or(err, checkDir(request.Place.Dir), w.box.Create()); err != nil {
		return err
	}
	request.Timeout = cmp.Or(request.Timeout, mailbox.Millis(config.TimeoutMs))
	if request.Mode != "" {
		worker, err := card.Load(w.box.Dir())
		if err != nil {
			return err
		} else if _, err := worker.Grant(request.Mode); err != nil {
			return err
		}
		foreign := slices.ContainsFunc(w.box.Pools(), func(pid int) bool { return w.box.Session(pid) == "" })
		if foreign {
			w.say("warning: a pool of crewmate's serves %s, and it ignores the mode", w.box.Agent)
		} else if request.Mode == card.ReadOnly && worker.Unrestricted() {
			w.say("warning: %s runs its cliCommand as written, so nothing holds it to read-only", w.box.Agent)
		}
	}
	return w.ensurePool()
}

func (w *wait) ensurePool() error {
	if len(w.box.Pools()) > 0 {
		return nil
	} else if err := Describe(w.box, w.Env).NotReady(); err != nil {
		return err
	}
	w.say("no pool runs for %s, so one is started", w.box.Agent)
	return w.StartPool(Plan{Home: w.Home, Agents: []string{w.box.Agent}, Dir: w.Dir, OnDemand: true})
}

// await looks for the result by the clock at first, and then sleeps on file events.
// Closing a watch was measured at 8 to 50 ms on Linux, which is longer than a quick task takes.
func (w *wait) await(ctx context.Context) (mailbox.Result, error) {
	const quick, glance, heartbeat = 200 * time.Millisecond, time.Millisecond, 5 * time.Second
	defer w.endOutput()
	var (
		changes  = newChanges()
		posted   = time.Now()
		lastBeat = posted
		// A pool that is killed touches no file.
		checkup = time.NewTicker(time.Second)
	)
	defer checkup.Stop()
	defer changes.close()
	for {
		w.noteClaim() // first, so that a task which moves on meanwhile is found at one place or the other
		result, err := w.box.Result(w.id)
		if !errors.Is(err, fs.ErrNotExist) {
			return result, err
		}
		var soon <-chan time.Time
		if waited := time.Since(posted); waited < quick {
			soon = time.After(glance + waited/16)
		} else if w.follow(changes) {
			continue // something may have happened before the watch began
		}
		select {
		case <-soon:
		case <-changes.seen:
		case <-ctx.Done():
			return result, context.Cause(ctx)
		case now := <-checkup.C:
			if err := cmp.Or(w.box.Recover(), w.ensurePool()); err != nil {
				return result, err
			}
			if now.Sub(lastBeat).Round(time.Second) >= heartbeat {
				lastBeat = now
				w.beat()
			}
		}
	}
}

func (w *wait) noteClaim() {
	if pid := w.box.Claimant(w.id); pid != 0 && pid != w.claimant {
		w.claimant = pid
		w.say("task %s → claimed by worker pid=%d", w.id, pid)
	}
}

func (w *wait) beat() {
	state := "awaiting claim"
	if w.claimant != 0 {
		state = fmt.Sprintf("running (pid=%d)", w.claimant)
	}
	w.say("task %s → %s %ds elapsed", w.id, state, int(time.Since(w.began).Seconds()))
}

// follow passes on new output, and watches the places where the task can move next. It reports whether one is new.
// The outbox is not among them: on macOS, watching a folder opens every file in it.
func (w *wait) follow(changes *changes) bool {
	paths := []string{w.box.Path(mailbox.Inbox), w.box.Path(mailbox.Cancels)}
	if w.claimant != 0 {
		paths = append(paths, w.box.WorkerDir(w.claimant))
		if w.observer.Output != nil {
			w.readOutput()
			paths = append(paths, w.logs.paths()...)
		}
	}
	return changes.add(paths...)
}

func (w *wait) readOutput() {
	if w.logs == nil {
		w.logs = openTaskLogs(w.box, w.id, w.observer.Output)
	}
	w.logs.read()
}

func (w *wait) endOutput() {
	if w.observer.Output != nil {
		w.readOutput()
		w.logs.close()
	}
}
