package mailbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"caucus/pty"
)

// Grace is the time between TERM and KILL.
const Grace = 2 * time.Second

// MaxRuns is how many pools may die with one task before it fails.
const MaxRuns = 3

// A pool is present while workers/PID exists and PID runs, which is all that crewmate looks at. Ours also
// hold a lock on this file in it, since a PID can be reused or be a zombie's. It holds the session's id.
const presenceFile = ".lock"

// Locks on a task's or a pool's file are taken on the descriptor that wrote it, which the library cannot do.
func lock(file *os.File, how int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

func isLocked(file *os.File) bool {
	return errors.Is(lock(file, syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Exclusively runs change while no other process runs one on the same folder.
func (b Box) Exclusively(folder Folder, change func() error) error {
	guard := flock.New(b.Path(folder), flock.SetFlag(os.O_RDONLY))
	if err := guard.Lock(); err != nil {
		return err
	}
	defer guard.Close()
	return change()
}

// WorkerDir holds the claims of the pool in process pid.
func (b Box) WorkerDir(pid int) string { return b.Path(Workers, strconv.Itoa(pid)) }

// SessionDir holds the session of the pool in process pid, and goes when its claims do.
func (b Box) SessionDir(pid int) string { return filepath.Join(b.Dir(), ".session-"+strconv.Itoa(pid)) }

func (b Box) presencePath(pid int) string { return filepath.Join(b.WorkerDir(pid), presenceFile) }

func (b Box) workers() (pids []int) {
	names, _ := List(b.Path(Workers), "") // unreadable, it holds no pool that we could use
	for _, name := range names {
		if pid, err := strconv.ParseInt(name, 10, 32); err == nil && pid > 0 {
			pids = append(pids, int(pid))
		}
	}
	return pids
}

func (b Box) alive(pid int) bool {
	file, err := os.Open(b.presencePath(pid))
	if err != nil {
		return b.madeItsFolder(pid)
	}
	defer file.Close()
	return isLocked(file)
}

// madeItsFolder reports whether a process runs with that PID and is old enough to have made workers/PID.
func (b Box) madeItsFolder(pid int) bool {
	const clockError = 5 * time.Second // a guess that covers coarse file times and small corrections
	folder, err := os.Stat(b.WorkerDir(pid))
	began, running := pty.StartTime(pid)
	return err == nil && running && began.Before(folder.ModTime().Add(clockError))
}

// Pools lists the processes that serve the mailbox.
func (b Box) Pools() []int {
	return slices.DeleteFunc(b.workers(), func(pid int) bool { return !b.alive(pid) })
}

// Session returns the id of a pool's session, or "" for one of crewmate's.
func (b Box) Session(pid int) string {
	id, _ := os.ReadFile(b.presencePath(pid))
	return string(id)
}

// AwaitExit blocks until one of our pools has left or died. It reports false at once for one of crewmate's.
func (b Box) AwaitExit(pid int) bool {
	var file *os.File
	err := b.Exclusively(Workers, func() (err error) { // not while it is half way through joining
		file, err = os.Open(b.presencePath(pid))
		return err
	})
	if err != nil {
		return !b.alive(pid)
	}
	defer file.Close()
	return lock(file, syscall.LOCK_SH) == nil
}

// Worker is this process's presence in a mailbox.
type Worker struct {
	Box

	PID      int
	presence *os.File
}

// Join announces this process as a pool.
func (b Box) Join(session string) (*Worker, error) {
	w := &Worker{Box: b, PID: os.Getpid()}
	if err := b.Create(); err != nil {
		return nil, err
	}
	return w, b.Exclusively(Workers, func() error {
		// What is there under our PID is from an earlier process.
		if err := errors.Join(b.salvage(w.PID), b.releaseContexts(w.PID), os.MkdirAll(b.WorkerDir(w.PID), 0o700)); err != nil {
			return err
		}
		file, err := b.draft([]byte(session))
		if err != nil {
			return err
		}
		w.presence = file.File
		return errors.Join(lock(file.File, syscall.LOCK_EX), os.Rename(file.Name(), b.presencePath(w.PID)))
	})
}

// Leave ends the presence. A claim that could not be answered is treated as a dead pool's.
func (w *Worker) Leave() error {
	defer w.presence.Close()
	return w.Exclusively(Workers, func() error { return w.clear(w.PID) })
}

// Claim takes a task from the inbox. It reports false if there is nothing to run: another process was first, or has answered it.
func (w *Worker) Claim(id TaskID) (Task, bool, error) {
	claim := w.claimPath(w.PID, id)
	if err := os.Rename(w.queuedPath(id), claim); errors.Is(err, fs.ErrNotExist) && exists(w.WorkerDir(w.PID)) {
		return Task{}, false, nil
	} else if err != nil {
		return Task{}, false, err
	} else if w.Answered(id) {
		return Task{}, false, w.fileAway(id, claim)
	}
	w.restore(w.Path(Logs))
	task, err := readTask(claim, id)
	w.Log(Event{Kind: TaskClaimed, Task: id, PID: w.PID})
	return task, err == nil, err
}

// Finish answers a claimed task.
func (w *Worker) Finish(id TaskID, result Result) error {
	return w.finish(id, w.claimPath(w.PID, id), result)
}

// Token marks the processes of a task that the pool in process pid runs.
func Token(pid int, id TaskID) string { return fmt.Sprintf("mesh-%d-%s", pid, id) }

// Recover deals with what dead pools left: their processes, their claims and their holds on contexts.
func (b Box) Recover() error {
	return b.Exclusively(Workers, func() (err error) {
		for _, pid := range b.workers() {
			if !b.alive(pid) {
				err = errors.Join(err, b.clear(pid))
			}
		}
		return errors.Join(err, b.releaseContexts(0))
	})
}

func (b Box) clear(pid int) error {
	if err := errors.Join(b.salvage(pid), b.releaseContexts(pid)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(b.SessionDir(pid)), os.RemoveAll(b.WorkerDir(pid)))
}

// salvage ends the runs of a dead pool's tasks, so that none has two at once, and then settles each.
func (b Box) salvage(pid int) error {
	ids, err := tasksIn(b.WorkerDir(pid))
	var runs []pty.Identity
	for _, id := range ids {
		runs = append(runs, pty.Identity{Token: Token(pid, id)})
	}
	pty.Reap(runs, Grace)
	for _, id := range ids {
		if failed := b.settleOrphan(id, b.claimPath(pid, id)); !errors.Is(failed, fs.ErrNotExist) { // crewmate recovers too
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (b Box) settleOrphan(id TaskID, claim string) error {
	task, err := readTask(claim, id)
	tally := b.Path(recovered, string(id))
	earlier, _ := os.ReadFile(tally) // there is none the first time
	switch {
	case err != nil:
		return err
	case b.Answered(id):
		return b.fileAway(id, claim)
	case b.IsCanceled(id):
		return b.finish(id, claim, Failure(Canceled, ErrCanceled))
	case task.InContext():
		lost := Failure(Failed, Errorf(ContextLost, "the pool died during this turn; the earlier turns are intact"))
		if task.Context != "" {
			lost.Context = &task.Context
		}
		return b.finish(id, claim, lost)
	case len(earlier)+1 >= MaxRuns:
		return b.finish(id, claim, Failure(Failed, Errorf(InternalError, "%d pools died while they ran this task, so it is not tried again", MaxRuns)))
	}
	if err := errors.Join(os.MkdirAll(b.Path(recovered), 0o700), os.WriteFile(tally, append(earlier, '.'), 0o600)); err != nil {
		return err
	}
	b.Log(Event{Kind: TaskRequeued, Task: id})
	return os.Rename(claim, b.queuedPath(id))
}
