package contexts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"caucus/sessions/policy/mesh/mailbox"
)

const (
	reasonIdle      = "ttl"
	reasonDestroyed = "explicit"
)

// Active describes the contexts that are not archived. It leaves out any that cannot be read.
func (s Store) Active() ([]Meta, error) {
	names, err := mailbox.List(s.Path(mailbox.Contexts), "")
	var active []Meta
	for _, name := range names {
		if meta, err := s.Meta(mailbox.ContextID(name)); err == nil {
			active = append(active, meta)
		}
	}
	return active, err
}

// Archive ends a context and keeps its files.
func (s Store) Archive(id mailbox.ContextID) error {
	return s.Exclusively(mailbox.Contexts, func() error { return s.archive(id, reasonDestroyed) })
}

func (s Store) archive(id mailbox.ContextID, reason string) error {
	if err := os.MkdirAll(s.Path(mailbox.Contexts, archiveDir), 0o700); err != nil {
		return err
	}
	if err := os.Rename(s.dir(id), s.Path(mailbox.Contexts, archiveDir, string(id))); errors.Is(err, fs.ErrNotExist) {
		return errNotFound(id)
	} else if err != nil {
		return err
	}
	s.Log(mailbox.Event{Kind: mailbox.ContextArchived, Context: &id, Message: reason})
	return nil
}

// Sweep archives the contexts that have been idle too long, and returns when the next will have been, if any will.
func (s Store) Sweep() (next time.Time, err error) {
	err = s.Exclusively(mailbox.Contexts, func() error {
		active, err := s.sweep()
		for _, meta := range active {
			if at := meta.expiry(); s.Holder(meta.ID) == 0 && (next.IsZero() || at.Before(next)) {
				next = at
			}
		}
		return err
	})
	return next, err
}

func (s Store) sweep() (kept []Meta, err error) {
	active, err := s.Active()
	for _, meta := range active {
		if time.Now().Before(meta.expiry()) || s.Holder(meta.ID) != 0 {
			kept = append(kept, meta)
		} else if err := s.archive(meta.ID, reasonIdle); err != nil {
			return nil, err
		}
	}
	return kept, err
}

// Purged is how many of an agent's contexts a purge deleted.
type Purged struct {
	Agent string `json:"agent"`
	Count int    `json:"purged"`
}

// Purge deletes the archived contexts, of one agent or of all, that were last used at least age ago.
// One whose age cannot be read stays.
func Purge(home mailbox.Home, agent string, age time.Duration) (total int, perAgent []Purged, err error) {
	boxes, err := home.Boxes(agent)
	if err != nil {
		return 0, nil, err
	}
	perAgent = []Purged{}
	for _, box := range boxes {
		count, failed := Store{box}.purge(age)
		total, perAgent, err = total+count, append(perAgent, Purged{box.Agent, count}), errors.Join(err, failed)
	}
	return total, perAgent, err
}

func (s Store) purge(age time.Duration) (count int, err error) {
	names, err := mailbox.List(s.Path(mailbox.Contexts, archiveDir), "")
	for _, name := range names {
		dir := s.Path(mailbox.Contexts, archiveDir, name)
		meta, unreadable := mailbox.ReadJSON[Meta](filepath.Join(dir, metaFile))
		if unreadable != nil || time.Since(meta.LastUsed.Time) < age {
			continue
		} else if err := os.RemoveAll(dir); err != nil {
			return count, err
		}
		s.Log(mailbox.Event{Kind: mailbox.ContextPurged, Context: new(mailbox.ContextID(name))})
		count++
	}
	return count, err
}
