package ledger

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/google/renameio/v2"
)

// maxReplaced bounds the replaced files that are watched, each of which holds its space on the disk.
const maxReplaced = 8

// replaced is a version of the file that a rewrite has replaced. A program that opened it before then can still write to it.
type replaced struct {
	file *os.File
	seen os.FileInfo
}

// replace puts the staged file at path, and returns the one that was there, or nil if it cannot be opened.
func replace(staged, path string) (*os.File, error) {
	if exchange(staged, path) == nil { // this gets even a file that was renamed into place an instant ago
		old, _ := os.Open(staged)
		return old, nil
	}
	old, _ := os.Open(path)
	if err := os.Rename(staged, path); err != nil {
		old.Close()
		return nil, err
	}
	return old, nil
}

// rescue keeps what was written to a replaced file, and lets go of those that nobody can write to any more.
func (l *Ledger) rescue() {
	for i := range l.replaced {
		old := &l.replaced[i]
		open, known := openForWriting(old.file) // first, so that a last write is seen below
		if now, err := old.file.Stat(); err == nil && !sameVersion(now, old.seen) && now.Size() > 0 {
			old.seen = now
			l.options.Notice("An edit was made to a version of the ledger that had been replaced, and is not in the ledger;" + l.keepFile(old.file, now.Size()))
		}
		if known && !open || i < len(l.replaced)-maxReplaced {
			old.file.Close()
			old.file = nil
		}
	}
	l.replaced = slices.DeleteFunc(l.replaced, func(old replaced) bool { return old.file == nil })
}

func (l *Ledger) keepFile(file *os.File, size int64) string {
	path, err := l.edits.add(func(path string) error {
		data, err := io.ReadAll(io.NewSectionReader(file, 0, min(size, maxSize)))
		if err != nil {
			return err
		}
		return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(l.edits.dir))
	})
	return whereKept("the edited file is", path, err)
}

// stopWatching warns of the writers whose edits nobody will be there to rescue.
func (l *Ledger) stopWatching() {
	l.rescue()
	for _, old := range l.replaced {
		if open, _ := openForWriting(old.file); open {
			l.options.Notice(fmt.Sprintf("A program still has an earlier version of %s open, and what it writes there will be lost.", l.options.Path))
		}
		old.file.Close()
	}
	l.replaced = nil
}
