package mailbox

import (
	"errors"
	"io/fs"
	"os"
)

// hold is the file that gives one pool a context for the length of a turn.
type hold struct {
	PID       int  `json:"workerPid"`
	ClaimedAt Time `json:"claimedAt"`
}

// Hold takes a context for a turn. It reports false if another turn has it.
func (w *Worker) Hold(id ContextID) (bool, error) {
	path := w.Path(Affinity, string(id))
	if exists(path) {
		return false, nil
	}
	file, err := w.draft(Encode(hold{w.PID, Now()}))
	if err != nil {
		return false, err
	}
	defer file.discard()
	if err = os.Link(file.Name(), path); errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

// Release ends a hold.
func (b Box) Release(id ContextID) error {
	if err := os.Remove(b.Path(Affinity, string(id))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Holder returns the process that runs a turn of a context, or 0.
func (b Box) Holder(id ContextID) int {
	held, _ := ReadJSON[hold](b.Path(Affinity, string(id)))
	return max(held.PID, 0)
}

// releaseContexts ends the holds of process gone, and of any that is dead.
func (b Box) releaseContexts(gone int) error {
	names, err := List(b.Path(Affinity), "")
	for _, name := range names {
		id := ContextID(name)
		if pid := b.Holder(id); pid != 0 && (pid == gone || !b.alive(pid) && b.Holder(id) == pid) {
			err = errors.Join(err, b.Release(id))
		}
	}
	return err
}
