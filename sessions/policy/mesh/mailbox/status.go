package mailbox

import (
	"errors"
	"strconv"
)

// State is how far a task has come.
type State string

// The states. A task with a result is completed whatever its status, unless it was cancelled.
const (
	StatePending   State = "pending"
	StateClaimed   State = "claimed"
	StateCompleted State = "completed"
	StateCanceled  State = "canceled"
	StateUnknown   State = "unknown"
)

// Location is where a task is.
type Location struct {
	ID     TaskID  `json:"taskId"`
	Agent  *string `json:"agent"`
	State  State   `json:"state"`
	Status Status  `json:"status,omitempty"`
	PID    int     `json:"pid,omitempty,string"`
	Path   string  `json:"path,omitempty"`
}

// Locate looks for a task in the order in which it moves, so that a move cannot hide it.
func (b Box) Locate(id TaskID) Location {
	at := Location{ID: id, Agent: &b.Agent, State: StateUnknown}
	if path := b.queuedPath(id); exists(path) {
		at.State, at.Path = StatePending, path
	} else if at.PID = b.Claimant(id); at.PID != 0 {
		at.State, at.Path = StateClaimed, b.claimPath(at.PID, id)
	}
	if result, err := b.Result(id); err == nil {
		at.State, at.Status, at.PID, at.Path = StateCompleted, result.Status, 0, b.resultPath(id)
	} else if at.State == StateUnknown && exists(b.donePath(id)) {
		at.State, at.Path = StateCompleted, b.donePath(id)
	}
	if at.Status == Canceled || at.State != StateCompleted && b.IsCanceled(id) {
		at.State = StateCanceled
	}
	return at
}

// Locate looks for a task in every mailbox.
func (h Home) Locate(id TaskID) (Location, error) {
	if err := id.Check(); err != nil {
		return Location{}, err
	}
	boxes, err := h.Boxes("")
	for _, box := range boxes {
		if at := box.Locate(id); at.State != StateUnknown {
			return at, nil
		}
	}
	return Location{ID: id, State: StateUnknown}, err
}

// Claimant returns the process that holds a task, or 0.
func (b Box) Claimant(id TaskID) int {
	for _, pid := range b.workers() {
		if exists(b.claimPath(pid, id)) {
			return pid
		}
	}
	return 0
}

// Claimed lists the tasks that pools hold.
func (b Box) Claimed() (ids []TaskID) {
	for _, pid := range b.workers() {
		held, _ := tasksIn(b.Path(Workers, strconv.Itoa(pid))) // the pool may have left
		ids = append(ids, held...)
	}
	return ids
}

// Counts says how many files are at each stage.
type Counts struct {
	Inbox    int `json:"inbox"`
	Claimed  int `json:"claimed"`
	Outbox   int `json:"completed"`
	Done     int `json:"done"`
	Canceled int `json:"canceled"` // markers that no pool has acted on
}

// Count counts the mailbox's files.
func (b Box) Count() (counts Counts, err error) {
	count := func(folder Folder, suffix string) int {
		names, failed := List(b.Path(folder), suffix)
		err = errors.Join(err, failed)
		return len(names)
	}
	counts = Counts{count(Inbox, taskSuffix), len(b.Claimed()), count(Outbox, resultSuffix), count(Processed, taskSuffix), count(Cancels, "")}
	return counts, err
}
