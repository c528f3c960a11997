package sessions

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"caucus/layout"
	"caucus/pty"
	"caucus/term"
	"caucus/worktree"
)

// recordVersion rises only with a change that an older caucus would misread.
const recordVersion = 1

// record is session.json. Its exported fields, and those of the types in it, are the stored format.
type record struct {
	Version   int           `json:"version"`
	ID        ID            `json:"id"`
	Topic     string        `json:"topic"`
	RepoPath  string        `json:"repo_path"`
	CreatedAt time.Time     `json:"created_at"`
	Layout    layout.Mode   `json:"layout_mode"`
	Grid      term.GridKind `json:"grid"`
	Cols      int           `json:"cols"`
	Rows      int           `json:"rows"`
	Focus     PanelID       `json:"focus"`
	Spawned   int           `json:"panels_spawned"`
	Panels    []*panel      `json:"panels"`
	Killed    []*killed     `json:"killed_panels,omitempty"`
	Results   []*Result     `json:"undelivered_results,omitempty"`
	Notices   []*Notice     `json:"undelivered_notices,omitempty"`
	Rounds    []*round      `json:"rounds,omitempty"`
	Inbox     []*inboxNote  `json:"inbox,omitempty"`
}

// killed is what remains of a killed panel: its work can still be read and merged.
type killed struct {
	ID      PanelID        `json:"panel_id"`
	Role    string         `json:"role"`
	Tree    *worktree.Tree `json:"worktree,omitempty"`
	Process *pty.Identity  `json:"process,omitempty"` // until it has ended
}

func (r *record) encode() []byte {
	stored := *r
	stored.Panels = r.recorded()
	for i, p := range stored.Panels {
		p.Order = i
	}
	data, err := json.MarshalIndent(stored, "", " ")
	if err != nil {
		panic(err) // the record holds nothing that JSON cannot
	}
	return append(data, '\n')
}

// processes lists what may still be running.
func (r *record) processes() []pty.Identity {
	var ids []pty.Identity
	for _, p := range r.Panels {
		if p.Process != nil {
			ids = append(ids, *p.Process)
		}
	}
	for _, k := range r.Killed {
		if k.Process != nil {
			ids = append(ids, *k.Process)
		}
	}
	return ids
}

// DamagedError says that a record cannot be read. The file is left as it is.
type DamagedError struct {
	Path  string
	Cause error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%s cannot be read (%v); it was left untouched, and the session's branches and worktrees still hold its work", e.Path, e.Cause)
}

func readRecord(path string) (*record, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rec := &record{}
	err = json.Unmarshal(data, rec)
	if rec.Version > recordVersion {
		err = fmt.Errorf("its format is version %d, so it needs a newer caucus", rec.Version)
	} else if err == nil {
		err = rec.check()
	}
	if err != nil {
		return nil, &DamagedError{path, err}
	}
	return rec, nil
}

// check verifies what the engine assumes of a record. Ids become file names, so they must be ids.
func (r *record) check() error {
	if r.Version < 1 || !validID(string(r.ID)) {
		return errors.New("it has no version or no id")
	}
	if slices.Contains(r.Panels, nil) || slices.Contains(r.Killed, nil) || slices.Contains(r.Results, nil) ||
		slices.Contains(r.Notices, nil) || slices.Contains(r.Rounds, nil) || slices.Contains(r.Inbox, nil) {
		return errors.New("a list holds a null")
	}
	mains := 0
	for _, p := range r.Panels {
		if !validID(string(p.ID)) || slices.Contains(p.Queue, nil) || slices.Contains(p.Ahead, nil) {
			return fmt.Errorf("panel %q is malformed", p.ID)
		}
		if p.Main {
			mains++
		}
	}
	if mains != 1 {
		return fmt.Errorf("it has %d main panels", mains)
	}
	_, err := layout.ParseMode(string(r.Layout))
	return err
}
