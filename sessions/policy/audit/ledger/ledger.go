// Package ledger keeps an audit's rows: a JSON array that people read, edit and roll back.
//
// The rows are the file plus its journal. A result is one line appended to the
// journal; Save rewrites the file and empties the journal, at a pace that
// follows the file's size. Claims live in memory and are only shown in the
// file, so a crash releases them.
//
// The file is the person's. Before anything is claimed, recorded or written, a
// changed file is read again and the journal is replayed over it, exactly as
// after a crash. A file that cannot be read is left alone until it can.
// Whatever an edit displaces, or misses the file, is copied and named in a notice.
package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Options say where a ledger and its checkpoints are.
type Options struct {
	Path            string
	StateDir        string // holds checkpoints/, edits/ and manifest.json
	CheckpointEvery int    // results; 0 for no checkpoints
	// Notice is told what became of an edit to the file.
	Notice func(string)
}

// Claim is a row that an agent is working on.
type Claim struct {
	Row   Row // as it was claimed
	Stage Stage
	Agent string
	Since time.Time
}

// Ledger is an open ledger, which no other audit can have. It is not safe for concurrent use.
type Ledger struct {
	sheet

	options     Options
	lock        *flock.Flock
	journal     *os.File
	checkpoints *checkpoints
	edits       *copies    // apart from the checkpoints, which would soon crowd them out
	replaced    []replaced // oldest first
	queues      queues
	claims      map[string]*Claim // by id
	counts      map[Status]int
	unsaved     bool
	results     int   // since the last checkpoint
	unreadable  error // why the file as it is now must be left alone
}

// Open takes the ledger, and recovers what a crash left in its journal.
func Open(options Options) (_ *Ledger, err error) {
	path := resolve(options.Path)
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	options.Path = path
	l := &Ledger{options: options, claims: map[string]*Claim{}}
	if l.lock, err = take(path); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.stopWatching()
			l.journal.Close()
			l.lock.Close()
		}
	}()
	removeStaged(filepath.Dir(path), func(name string) bool { return name == filepath.Base(path) })
	if l.sheet, err = load(path); err != nil {
		return nil, err
	}
	if l.checkpoints, err = openCheckpoints(options.StateDir, path); err != nil {
		return nil, err
	}
	l.edits = openCopies(filepath.Join(options.StateDir, "edits"))
	if l.journal, err = os.OpenFile(journalPath(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, 0o600); err != nil {
		return nil, err
	}
	if len(l.checkpoints.taken) == 0 {
		l.results = options.CheckpointEvery // so that the whole audit can be rolled back
	}
	l.arrange()
	return l, l.Save()
}

func take(path string) (*flock.Flock, error) {
	lock := flock.New(beside(path, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another audit is working on %s; stop it first", path)
	}
	return lock, err
}

// Add gives a ledger, which need not exist, a pending row for each id that it lacks. It returns how many that was.
func Add(path string, ids []string) (added int, err error) {
	path = resolve(path)
	lock, err := take(path)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	s, err := load(path)
	if err != nil && !errors.Is(err, ErrEmpty) && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if len(s.rows) == 0 || s.checkpoint {
		if err := os.RemoveAll(journalPath(path)); err != nil {
			return 0, err
		}
	}
	for _, id := range ids {
		if _, taken := s.index[id]; !taken {
			s.rows, added = append(s.rows, Row{text: patch("{}", []Field{Set("id", id), Set("status", Pending)})}), added+1
		}
	}
	if added == 0 && s.source != nil {
		return 0, nil
	}
	return added, write(path, s.texts(nil), "")
}

// arrange builds what follows from the rows.
func (l *Ledger) arrange() {
	l.queues, l.counts, l.unsaved = queues{}, map[Status]int{}, true
	for i, row := range l.rows {
		if l.counts[row.Status]++; l.claims[row.ID] == nil {
			l.queues.add(l.rows, i)
		}
	}
}

// Claim takes the first row that is ready for a stage, or returns nil.
func (l *Ledger) Claim(stage Stage, agent string, now time.Time) *Claim {
	l.Refresh()
	i, ok := l.queues.take(l.rows, stage, now)
	if !ok {
		return nil
	}
	claim := &Claim{l.rows[i], stage, agent, now}
	l.claims[claim.Row.ID], l.unsaved = claim, true
	return claim
}

// Settle ends a claim, and records those fields; with none, the row is as it was.
// A claim that an edit has withdrawn records nothing.
func (l *Ledger) Settle(claim *Claim, fields ...Field) error {
	if l.Refresh(); l.checkpoint { // the journal does not count until a rolled-back file has been rewritten
		if err := l.Save(); err != nil && !errors.Is(err, ErrEdited) {
			return err
		}
	}
	if l.claims[claim.Row.ID] != claim {
		return nil
	}
	delete(l.claims, claim.Row.ID)
	i := l.index[claim.Row.ID]
	defer l.queues.add(l.rows, i)
	if l.unsaved = true; len(fields) == 0 {
		return nil
	}
	before := l.rows[i]
	after, err := before.With(fields...)
	if err != nil {
		return err
	}
	l.rows[i] = after
	l.counts[before.Status]--
	l.counts[after.Status]++
	l.results++
	return record(l.journal, entry{before.ID, before.mark(), fields})
}

// Ready reports whether a row waits for a stage.
func (l *Ledger) Ready(stage Stage) bool { return len(l.queues.ready[stage]) > 0 }

// NextReturn is when the first row comes back from its backoff.
func (l *Ledger) NextReturn() (at time.Time, ok bool) {
	if len(l.queues.parked) == 0 {
		return at, false
	}
	return l.rows[l.queues.parked[0]].Until, true
}

// Rows returns the rows, which are valid until the ledger is next used.
func (l *Ledger) Rows() []Row { return l.rows }

// Claims returns the rows being worked on, in file order.
func (l *Ledger) Claims() []*Claim {
	return slices.SortedFunc(maps.Values(l.claims), func(a, b *Claim) int { return l.index[a.Row.ID] - l.index[b.Row.ID] })
}

// Counts returns the number of rows of each status.
func (l *Ledger) Counts() map[Status]int {
	counts := maps.Clone(l.counts)
	for id, claim := range l.claims {
		if claim.Stage == StageAudit {
			counts[l.rows[l.index[id]].Status]--
			counts[Claimed]++
		}
	}
	return counts
}

// Pace is how long to leave between saves, so that rewriting takes the same small share of the time at any size.
func (l *Ledger) Pace() time.Duration {
	const bytesPerSecond = 8 << 20 // a guess at a small share of what a disk can write
	if l.source == nil {
		return time.Second
	}
	return max(time.Second, time.Duration(l.source.Size())*time.Second/bytesPerSecond)
}

// texts returns the rows for a file, showing those claims.
func (s sheet) texts(claims map[string]*Claim) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, row := range s.rows {
			if claim := claims[row.ID]; claim != nil {
				if claim.Stage == StageAudit {
					row.Status = Claimed
				}
				row.text = patch(row.text, []Field{Set("status", row.Status), Set("claimed_by", claim.Agent), SetTime("claimed_at", claim.Since)})
			}
			if !yield(row.text) {
				return
			}
		}
	}
}

// ErrEdited says that a save gave way to an edit. The journal has lost nothing.
var ErrEdited = errors.New("the ledger was left as it is")

// Save brings the file up to date, and takes a checkpoint if one is due.
func (l *Ledger) Save() error {
	if l.Refresh(); l.unreadable != nil {
		return fmt.Errorf("%w: %w", ErrEdited, l.unreadable)
	} else if !l.unsaved {
		return nil
	}
	if l.checkpoint { // first, so that a crash cannot leave the old journal beside a file that is no longer marked
		if err := l.journal.Truncate(0); err != nil {
			return err
		}
	}
	if err := l.rewrite(); err != nil {
		return err
	}
	l.unsaved, l.checkpoint = false, false
	err := l.journal.Truncate(0)
	if every := l.options.CheckpointEvery; err == nil && every > 0 && l.results >= every {
		l.results = 0
		err = l.checkpoints.take(l.texts(nil))
	}
	return err
}

func (l *Ledger) rewrite() error {
	file, err := stage(l.options.Path, l.texts(l.claims), "")
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // the next Open removes what stays
	written, err := file.Stat()
	if err != nil {
		return err
	}
	if l.edited() {
		return fmt.Errorf("%w: it was edited during a save", ErrEdited)
	}
	old, err := replace(file.Name(), l.options.Path)
	if err != nil {
		return err
	} else if old != nil {
		l.replaced = append(l.replaced, replaced{old, l.source})
	}
	l.source = written
	l.rescue()
	return nil
}

// Close releases the claims, makes the file exact and lets go of it. If it cannot be written, the journal stays.
func (l *Ledger) Close() error {
	defer l.lock.Close()
	defer l.journal.Close()
	defer l.stopWatching()
	l.Refresh()
	l.unsaved = l.unsaved || len(l.claims) > 0
	clear(l.claims)
	err := l.Save()
	if errors.Is(err, ErrEdited) {
		err = l.Save()
	}
	if err == nil {
		return os.Remove(journalPath(l.options.Path))
	}
	return fmt.Errorf("%w;%s", err, l.keep(l.sheet, "the rows as they stood are"))
}
