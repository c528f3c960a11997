package ledger

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/google/renameio/v2"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"caucus/roles/crewfile"
)

// Limits of a ledger.
const (
	maxSize     = 512 << 20
	maxID       = 4096
	maxProblems = 10 // named in one error
)

// ErrEmpty says that a ledger has nothing to audit, which is never a success.
var ErrEmpty = errors.New(`has no rows, and an empty ledger proves nothing; add some, such as [{"id": "main.go"}], or use ` + "`caucus crew init audit --from GLOB`")

// checkpointEnd is the white space with which a checkpoint ends and a ledger that we wrote does not.
// It tells a rollback from an edit, even when the checkpoint has the very rows that the ledger had.
const checkpointEnd = " \t \t\n"

// sheet is a ledger's rows, in file order.
type sheet struct {
	rows       []Row
	index      map[string]int // by id
	source     os.FileInfo
	checkpoint bool // the file is a copy of one
}

// readSheet reads and checks a ledger. If the file could be opened, the sheet has its source even with an error.
func readSheet(path string) (s sheet, err error) {
	if s.source, err = os.Stat(path); err != nil {
		return s, err
	} else if !s.source.Mode().IsRegular() || s.source.Size() > maxSize {
		return s, fmt.Errorf("%s is not a file of at most %d MiB; split a larger ledger", path, maxSize>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return s, err
	}
	defer file.Close()
	var text strings.Builder
	text.Grow(int(s.source.Size()))
	if _, err := io.Copy(&text, transform.NewReader(file, unicode.BOMOverride(transform.Nop))); err != nil {
		return s, err
	}
	return s, s.parse(path, text.String())
}

func (s *sheet) parse(path, text string) error {
	mistake := func(line int, message string) crewfile.Problems {
		return crewfile.Problems{{Path: path, Line: line, Message: message, Severity: crewfile.Fatal}}
	}
	lineAt := func(offset int) int { return 1 + strings.Count(text[:offset], "\n") }
	if strings.TrimSpace(text) == "" {
		return fmt.Errorf("%s %w", path, ErrEmpty)
	} else if !utf8.ValidString(text) {
		return mistake(0, "this is not UTF-8; save it as that")
	} else if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(skipped))); bad {
		return mistake(lineAt(int(syntax.Offset)-1), syntax.Error()+"; a ledger is one JSON array of objects")
	}
	array := gjson.Parse(text)
	if !array.IsArray() {
		return mistake(0, `this is not a JSON array; write it as [{"id": "..."}, ...]`)
	}
	s.index, s.checkpoint = map[string]int{}, strings.HasSuffix(text, checkpointEnd)
	var problems crewfile.Problems
	array.ForEach(func(_, element gjson.Result) bool {
		row, err := parseRow(element.Raw)
		if first, taken := s.index[row.ID]; !taken {
			s.index[row.ID] = len(s.rows)
		} else if err == nil {
			err = fmt.Errorf("is a duplicate of row %d; give each row an id of its own", first+1)
		}
		if s.rows = append(s.rows, row); err != nil {
			name := fmt.Sprintf("row %d", len(s.rows))
			if row.ID != "" {
				name += fmt.Sprintf(" (id %.200q)", row.ID)
			}
			problems = append(problems, mistake(lineAt(element.Index), name+" "+err.Error())...)
		}
		return len(problems) < maxProblems
	})
	if len(problems) > 0 {
		return problems
	} else if len(s.rows) == 0 {
		return fmt.Errorf("%s %w", path, ErrEmpty)
	}
	return nil
}

// skipped lets the decoder check syntax and depth without building anything.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// stage writes rows to a file that is to replace path. The caller cleans it up.
func stage(path string, rows iter.Seq[string], end string) (*renameio.PendingFile, error) {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return nil, err
	}
	out, separator := bufio.NewWriterSize(file, 256<<10), "\n  "
	_ = out.WriteByte('[') // Flush reports any error
	for row := range rows {
		_, _ = out.WriteString(separator)
		_, _ = out.WriteString(row)
		separator = ",\n  "
	}
	_, _ = out.WriteString("\n]\n" + end)
	if err := errors.Join(out.Flush(), file.Sync()); err != nil {
		return nil, errors.Join(err, file.Cleanup())
	}
	return file, nil
}

func write(path string, rows iter.Seq[string], end string) error {
	file, err := stage(path, rows, end)
	if err != nil {
		return err
	}
	return errors.Join(file.CloseAtomicallyReplace(), file.Cleanup())
}

// removeStaged removes what a crash left in dir of the staged files whose names, less the number at the end, match.
func removeStaged(dir string, match func(name string) bool) {
	entries, _ := os.ReadDir(dir) // what stays does no harm
	for _, entry := range entries {
		name, hidden := strings.CutPrefix(strings.TrimRight(entry.Name(), "0123456789"), ".")
		if hidden && len(name)+1 < len(entry.Name()) && match(name) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
