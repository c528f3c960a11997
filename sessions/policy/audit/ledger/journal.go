package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// entry is a line of the journal. It applies only to a row that is still where it was,
// so a replay repeats nothing that the file has, and undoes no change that a person made to the row's status.
type entry struct {
	ID     string  `json:"id"`
	From   string  `json:"from"`
	Fields []Field `json:"fields"`
}

// beside names a hidden file that belongs to the ledger at path.
func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+suffix)
}

func journalPath(path string) string { return beside(path, "journal") }

// record appends an entry. One write is enough to outlive the process; the disk is synced at the next rewrite.
func record(journal *os.File, e entry) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	_, err = journal.Write(append([]byte("\n"), line...)) // the newline first, so that a torn line spoils no other
	return err
}

// load reads the ledger at path, and what its journal adds. A rollback has no use for the journal.
func load(path string) (sheet, error) {
	// The journal first: if a running audit rewrites the file in between, the file has all of it.
	journal, err := os.ReadFile(journalPath(path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return sheet{}, err
	}
	s, err := readSheet(path)
	if err != nil || s.checkpoint {
		return s, err
	}
	for line := range bytes.Lines(journal) {
		var e entry
		if json.Unmarshal(line, &e) != nil {
			continue
		}
		if i, found := s.index[e.ID]; found && s.rows[i].mark() == e.From {
			if row, err := s.rows[i].With(e.Fields...); err == nil {
				s.rows[i] = row
			}
		}
	}
	return s, nil
}

// Read returns a ledger's rows as an audit would find them, and changes nothing.
func Read(path string) ([]Row, error) {
	s, err := load(resolve(path))
	return s.rows, err
}

// resolve follows links, so that a rewrite replaces the file and not a link to it.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
