// Package contexts keeps the conversations that tasks continue.
//
// A context is a folder with meta.json and a file for each turn. A turn counts
// once meta.json counts it, and is never rewritten. An idle context is moved to
// the archive, from which only Purge deletes. Changes are made under one lock
// for each agent, and are on the disk before they are reported.
package contexts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"caucus/roles/backend"
	"caucus/sessions/policy/mesh/mailbox"
)

// Limits of an agent's contexts.
const (
	MaxActive                 = 50
	DefaultTTL mailbox.Millis = 30 * 60 * 1000
)

const (
	metaFile   = "meta.json"
	archiveDir = ".archived"
)

// Meta describes a context.
type Meta struct {
	ID        mailbox.ContextID `json:"contextId"`
	Agent     string            `json:"agent"`
	Created   mailbox.Time      `json:"created"`
	LastUsed  mailbox.Time      `json:"lastUsed"`
	OwnerHint string            `json:"ownerHint,omitempty"`
	Turns     int               `json:"turnCount"`
	TTL       mailbox.Millis    `json:"ttlMs"`
}

func (m Meta) expiry() time.Time { return m.LastUsed.Add(m.TTL.Duration()) }

// Turn is one prompt and its answer.
type Turn struct {
	Task     mailbox.TaskID `json:"taskId"`
	Prompt   string         `json:"prompt"`
	Response string         `json:"response"`
	Usage    mailbox.Usage  `json:"usage"`
	Time     mailbox.Time   `json:"timestamp"`
	Native   *Native        `json:"conversation,omitempty"`
}

// Native is the agent CLI's own copy of the conversation, up to the end of a turn.
type Native struct {
	ID    string      `json:"id"`
	CLI   backend.CLI `json:"cli"`
	Level int         `json:"level"`
	Dir   string      `json:"cwd"`
}

// Store is one agent's contexts.
type Store struct{ mailbox.Box }

func (s Store) dir(id mailbox.ContextID) string { return s.Path(mailbox.Contexts, string(id)) }

func (s Store) turnPath(id mailbox.ContextID, n int) string {
	return filepath.Join(s.dir(id), fmt.Sprintf("turn_%03d.json", n))
}

func write[T any](path string, value T) error {
	return renameio.WriteFile(path, mailbox.Encode(value), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

func (s Store) writeMeta(meta Meta) error {
	return write(filepath.Join(s.dir(meta.ID), metaFile), meta)
}

func errNotFound(id mailbox.ContextID) error {
	return mailbox.Errorf(mailbox.ContextNotFound, "there is no active context %s; it may have expired, so start a new one", id)
}

// Meta reads an active context's description.
func (s Store) Meta(id mailbox.ContextID) (Meta, error) {
	meta, err := mailbox.ReadJSON[Meta](filepath.Join(s.dir(id), metaFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = errNotFound(id)
	}
	meta.ID, meta.TTL = id, cmp.Or(meta.TTL, DefaultTTL)
	return meta, err
}

// Find returns the store that has an active context. With no agent it looks in all.
func Find(home mailbox.Home, agent string, id mailbox.ContextID) (Store, error) {
	boxes, err := home.Boxes(agent)
	if err = cmp.Or(id.Check(), err); err != nil {
		return Store{}, err
	}
	var owners []Store
	for _, box := range boxes {
		if _, err := os.Stat(Store{box}.dir(id)); err == nil {
			owners = append(owners, Store{box})
		}
	}
	switch len(owners) {
	case 0:
		return Store{}, errNotFound(id)
	case 1:
		return owners[0], nil
	}
	return Store{}, mailbox.Errorf(mailbox.AmbiguousOwner, "both %s and %s have %s; name the agent", owners[0].Agent, owners[1].Agent, id)
}

// NewID returns an id for a new context, without the characters that are easily misread.
func NewID() mailbox.ContextID {
	const alphabet = "abcdefghjkmnpqrstuvwxyz23456789"
	id := mailbox.ContextPrefix
	for range 8 {
		id += string(alphabet[rand.N(len(alphabet))])
	}
	return mailbox.ContextID(id)
}

// Mint starts a context, unless the agent has its fill of them.
func (s Store) Mint(id mailbox.ContextID, ownerHint string, ttl mailbox.Millis) (Meta, error) {
	now := mailbox.Now()
	meta := Meta{ID: id, Agent: s.Agent, Created: now, LastUsed: now, OwnerHint: ownerHint, TTL: cmp.Or(ttl, DefaultTTL)}
	if err := cmp.Or(mailbox.CheckNewContext(ownerHint, ttl), s.Create()); err != nil {
		return meta, err
	}
	return meta, s.Exclusively(mailbox.Contexts, func() error {
		if active, err := s.sweep(); err != nil {
			return err
		} else if len(active) >= MaxActive {
			return mailbox.Errorf(mailbox.ContextsFull, "%s has %d contexts, which is the limit; destroy one", s.Agent, MaxActive)
		}
		if err := os.Mkdir(s.dir(id), 0o700); err != nil {
			return err
		}
		s.Log(mailbox.Event{Kind: mailbox.ContextMinted, Context: &id})
		return s.writeMeta(meta)
	})
}

// Resume returns the turns of a context that the caller holds. One that has been idle too long is archived instead.
func (s Store) Resume(id mailbox.ContextID) (turns []Turn, err error) {
	err = s.Exclusively(mailbox.Contexts, func() error {
		meta, err := s.Meta(id)
		if err != nil {
			return err
		} else if time.Now().After(meta.expiry()) {
			return cmp.Or(s.archive(id, reasonIdle), errNotFound(id))
		}
		turns, err = s.turns(meta)
		return err
	})
	return turns, err
}

func (s Store) turns(meta Meta) ([]Turn, error) {
	turns := []Turn{}
	for n := 1; n <= meta.Turns; n++ {
		turn, err := mailbox.ReadJSON[Turn](s.turnPath(meta.ID, n))
		if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
	}
	return turns, nil
}

// Append adds a turn to a context that the caller holds, and returns its number.
func (s Store) Append(id mailbox.ContextID, turn Turn) (number int, err error) {
	err = s.Exclusively(mailbox.Contexts, func() error {
		meta, err := s.Meta(id)
		if err != nil {
			return err
		}
		turn.Time = mailbox.Now()
		meta.Turns, meta.LastUsed = meta.Turns+1, turn.Time
		if err := write(s.turnPath(id, meta.Turns), turn); err != nil {
			return err
		}
		number = meta.Turns
		return s.writeMeta(meta)
	})
	if err != nil {
		return 0, mailbox.Errorf(mailbox.ContextWriteFailed, "the turn ran but was not saved (%v)", err)
	}
	return number, nil
}
