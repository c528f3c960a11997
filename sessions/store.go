package sessions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/oklog/ulid/v2"

	"caucus/roles"
)

// Store is one session's folder.
type Store struct {
	ID  ID
	Dir string

	lock *flock.Flock
}

// The folders of a Store.
const (
	promptsDir = "prompts"
	resultsDir = "results"
	panelsDir  = "panels"
)

// NewID returns an id for a new session.
func NewID() ID { return ID(newID()) }

func newID() string { return ulid.Make().String() }

func validID(id string) bool {
	_, err := ulid.ParseStrict(id)
	return err == nil
}

// Short is the end of the id, which names the session's branches and worktrees.
func (id ID) Short() string { return strings.ToLower(string(id[max(0, len(id)-8):])) }

// Folder holds the sessions of the repository whose main checkout is home.
func Folder(home string) string { return filepath.Join(home, roles.Folder, "sessions") }

// StoreIn returns the Store of a session in folder. It touches nothing.
func StoreIn(folder string, id ID) *Store {
	return &Store{ID: id, Dir: filepath.Join(folder, string(id))}
}

// LogPath is the session process's log.
func (s *Store) LogPath() string { return filepath.Join(s.Dir, "session.log") }

func (s *Store) recordPath() string { return filepath.Join(s.Dir, "session.json") }

// Create makes the folder, private and invisible to git.
func (s *Store) Create() error {
	for _, dir := range []string{promptsDir, resultsDir, panelsDir} {
		if err := os.MkdirAll(filepath.Join(s.Dir, dir), 0o700); err != nil {
			return err
		}
	}
	ignore := filepath.Join(s.Dir, ".gitignore")
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return nil
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}

// ErrLive refuses a second owner of a session.
var ErrLive = errors.New("the session is already running")

// Claim makes this process the session's only owner, until it exits or calls Release.
func (s *Store) Claim() error {
	s.lock = flock.New(filepath.Join(s.Dir, "lock"))
	owned, err := s.lock.TryLock()
	if err == nil && !owned {
		err = fmt.Errorf("%w; join it with `caucus attach`", ErrLive)
	}
	return err
}

// Release gives the session up.
func (s *Store) Release() { _ = s.lock.Unlock() }

// pendingFile is written before the record that refers to it.
type pendingFile struct {
	path    string
	text    string
	durable bool // the only copy, so it must outlast a power cut
}

func (f pendingFile) write() error {
	if f.durable {
		return writeDurably(f.path, []byte(f.text))
	}
	return os.WriteFile(f.path, []byte(f.text), 0o600)
}

func writeDurably(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

var errCannotSave = errors.New("the session cannot be saved; free some disk space, and the next change saves it all")

// save writes files and then the record, if there is one. It returns the files that it could not write.
func (s *Store) save(files []pendingFile, record []byte) (unsaved []pendingFile, err error) {
	for i, file := range files {
		if err := file.write(); err != nil {
			return files[i:], fmt.Errorf("%w (%w)", errCannotSave, err)
		}
	}
	if record != nil {
		if err := writeDurably(s.recordPath(), record); err != nil {
			return nil, fmt.Errorf("%w (%w)", errCannotSave, err)
		}
	}
	return nil, nil
}

// SaveBuffer keeps text that the human copied, and returns where.
func (e *Engine) SaveBuffer(text string) (string, error) {
	file := pendingFile{path: filepath.Join(e.store.Dir, "copied.txt"), text: text}
	return file.path, file.write()
}
