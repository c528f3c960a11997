package mailbox

import (
	"errors"
	"io/fs"
	"os"
	"time"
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

// releaseContexts ends the holds of process gone, of any that is dead, and of none, as a power cut leaves them.
func (b Box) releaseContexts(gone int) error {
	names, err := List(b.Path(Affinity), "")
	for _, name := range names {
		id := ContextID(name)
		if pid := b.Holder(id); pid == 0 && b.holdIsOld(id) || pid != 0 && (pid == gone || !b.alive(pid) && b.Holder(id) == pid) {
			err = errors.Join(err, b.Release(id))
		}
	}
	return err
}

// holdIsOld tells a damaged hold from one that has just been taken, or that crewmate is still writing.
func (b Box) holdIsOld(id ContextID) bool {
	const writing = 2 * time.Second
	info, err := os.Lstat(b.Path(Affinity, string(id)))
	return err == nil && time.Since(info.ModTime()) > writing
}
