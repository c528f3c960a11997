package sessions

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"caucus/pty"
)

// Summary describes a stored session.
type Summary struct {
	ID        ID        `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	Panels    int       `json:"panels"`
	Topic     string    `json:"topic"`
	RepoPath  string    `json:"repo_path"`
	// Unfinished counts the prompts and results that a resume would still deliver.
	Unfinished int    `json:"unfinished"`
	Damaged    string `json:"damaged,omitempty"`

	Processes []pty.Identity `json:"-"`
}

// IDs lists the sessions in folder, newest first.
func IDs(folder string) ([]ID, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []ID
	for _, entry := range slices.Backward(entries) {
		if validID(entry.Name()) {
			ids = append(ids, ID(entry.Name()))
		}
	}
	return ids, err
}

// ErrNoSession says that nothing answers to an id.
var ErrNoSession = errors.New("no such session")

// Match picks the id that is text, or the only one that starts or ends with it, in any letter case.
func Match(ids []ID, text string) (ID, error) {
	part := strings.ToUpper(strings.TrimSpace(text))
	ids = slices.DeleteFunc(slices.Clone(ids), func(id ID) bool {
		return part == "" || !strings.HasPrefix(string(id), part) && !strings.HasSuffix(string(id), part)
	})
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("%w: %q; `caucus sessions` lists them", ErrNoSession, text)
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%q fits %d sessions; give more of the id", text, len(ids))
}

// Summary reads the session's record. A damaged one still has a Summary, beside the error.
func (s *Store) Summary() (Summary, error) {
	rec, err := readRecord(s.recordPath())
	if err != nil {
		id, _ := ulid.Parse(string(s.ID))
		return Summary{ID: s.ID, CreatedAt: id.Timestamp().UTC(), Damaged: err.Error()}, err
	}
	summary := Summary{
		ID: s.ID, CreatedAt: rec.CreatedAt, Panels: len(rec.Panels), Topic: rec.Topic, RepoPath: rec.RepoPath,
		Unfinished: len(rec.Results), Processes: rec.processes(),
	}
	if info, err := os.Stat(s.recordPath()); err == nil {
		summary.UpdatedAt = info.ModTime().UTC()
	}
	for _, p := range rec.Panels {
		summary.Unfinished += len(p.Queue)
	}
	return summary, nil
}
