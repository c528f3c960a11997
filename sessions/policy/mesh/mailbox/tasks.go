package mailbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	taskSuffix   = ".task.json"
	resultSuffix = ".result.json"
)

// worthSyncing is the length of a run beside which waiting for the disk costs little.
const worthSyncing = time.Second

// Stream is one of a task's logs.
type Stream string

// The streams.
const (
	Stdout Stream = ".stdout.log"
	Stderr Stream = ".stderr.log"
)

// LogPath is where a task's stream is kept.
func (b Box) LogPath(id TaskID, stream Stream) string { return b.Path(Logs, string(id)+string(stream)) }

// CancelPath is the marker that cancels a task.
func (b Box) CancelPath(id TaskID) string { return b.Path(Cancels, string(id)) }

func (b Box) queuedPath(id TaskID) string { return b.Path(Inbox, string(id)+taskSuffix) }
func (b Box) resultPath(id TaskID) string { return b.Path(Outbox, string(id)+resultSuffix) }
func (b Box) donePath(id TaskID) string   { return b.Path(Processed, string(id)+taskSuffix) }
func (b Box) claimPath(pid int, id TaskID) string {
	return b.Path(Workers, strconv.Itoa(pid), string(id)+taskSuffix)
}

// TaskAt returns the task that a file in the inbox is, if it is one. Its id can be printed, but may be malformed.
func TaskAt(path string) (TaskID, bool) {
	const longest = 255 - len(resultSuffix) // a longer one could have no result
	id, ok := strings.CutSuffix(filepath.Base(path), taskSuffix)
	return TaskID(id), ok && id != "" && id[0] != '.' && len(id) <= longest && !strings.ContainsFunc(id, func(r rune) bool { return !strconv.IsPrint(r) })
}

func tasksIn(dir string) (ids []TaskID, err error) {
	names, err := List(dir, "")
	for _, name := range names {
		if id, ok := TaskAt(name); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Queued lists the inbox.
func (b Box) Queued() ([]TaskID, error) { return tasksIn(b.Path(Inbox)) }

// Post queues a task. It counts as abandoned once the Closer is closed, or this process has ended.
func (b Box) Post(request Request) (io.Closer, error) {
	request.Agent, request.CreatedAt, request.Version, request.SenderWaits = b.Agent, Now(), 1, true
	if request.InContext() || request.OwnerHint != "" || request.TTL != 0 || request.Mode != "" {
		request.Version = 2
	}
	file, err := b.draft(Encode(request))
	if err != nil {
		return nil, err
	}
	if err = lock(file.File, syscall.LOCK_EX); err == nil {
		b.Log(Event{Kind: TaskReceived, Task: request.ID})
		err = os.Rename(file.Name(), b.queuedPath(request.ID))
	}
	if err != nil {
		file.discard()
		return nil, err
	}
	return file, nil
}

// Task is a task's file as it was read.
type Task struct {
	Request

	Posted    time.Time // when the file was last written
	Malformed error     // why it cannot be run
	Abandoned bool      // its sender has gone
}

// Peek reads a task in the inbox. The error says that it is no longer there.
func (b Box) Peek(id TaskID) (Task, error) { return readTask(b.queuedPath(id), id) }

func readTask(path string, id TaskID) (task Task, err error) {
	info, err := os.Lstat(path)
	if err != nil {
		return task, err
	}
	task.Posted = info.ModTime()
	if !info.Mode().IsRegular() || info.Size() > maxRequest {
		err = fmt.Errorf("it is not a plain file of at most %d MiB", maxRequest>>20)
	} else if err = task.read(path); err == nil {
		err = cmp.Or(id.Check(), task.Check())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return task, err
	} else if err == nil && task.ID != id {
		err = fmt.Errorf("its taskId must be %s, as in its file's name", id)
	}
	if task.ID = id; err != nil {
		task.Request, task.Malformed = Request{ID: id}, fmt.Errorf("the task is malformed: %w", err)
	}
	return task, nil
}

func (t *Task) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err == nil {
		err = json.Unmarshal(data, &t.Request)
	}
	t.Abandoned = t.SenderWaits && !isLocked(file)
	return err
}

// Result returns a task's result. The error is fs.ErrNotExist until it has one.
func (b Box) Result(id TaskID) (Result, error) { return ReadJSON[Result](b.resultPath(id)) }

// finish publishes the result of a task that this process owns, and then files the task away.
func (b Box) finish(id TaskID, claim string, result Result) error {
	file, err := b.draftResult(id, result)
	if err != nil {
		return err
	}
	defer file.discard()
	if err := b.publish(id, file, result); err != nil {
		return err
	}
	return b.fileAway(id, claim)
}

func (b Box) draftResult(id TaskID, result Result) (draft, error) {
	result.ID, result.Agent, result.CompletedAt = id, b.Agent, Now()
	file, err := b.draft(Encode(result))
	if err == nil && result.Status == Completed && result.Usage.Duration.Duration() >= worthSyncing {
		_ = file.Sync() // the answer is still better delivered
	}
	return file, err
}

func (b Box) publish(id TaskID, file draft, result Result) error {
	if err := b.moveInto(file.Name(), b.resultPath(id)); err != nil {
		return err
	}
	b.Log(Event{Kind: EventKind("task_" + result.Status), Task: id, Context: result.Context, Code: result.Code, Duration: result.Usage.Duration})
	return nil
}

func (b Box) fileAway(id TaskID, from string) error {
	_, _ = os.Remove(b.CancelPath(id)), os.Remove(b.Path(recovered, string(id))) // most tasks have neither
	return b.moveInto(from, b.donePath(id))
}

// moveInto renames a file into a folder of finished work, which the user may have deleted.
func (b Box) moveInto(from, to string) error {
	b.restore(filepath.Dir(to))
	return os.Rename(from, to)
}

// restore makes a missing folder again, unless the whole mailbox is being deleted.
func (b Box) restore(dir string) {
	if !exists(dir) && exists(b.Path(Inbox)) {
		_ = os.Mkdir(dir, 0o700) // its first use reports a failure
	}
}

// Withdraw answers a task that is still in the inbox, so that it never starts. One that has left it is no error.
func (b Box) Withdraw(id TaskID, result Result) error {
	if !exists(b.queuedPath(id)) {
		return nil
	}
	// The result is drafted first, so that a full disk leaves the task where it is.
	file, err := b.draftResult(id, result)
	if err != nil {
		return err
	}
	defer file.discard()
	if err := b.moveInto(b.queuedPath(id), b.donePath(id)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || b.Answered(id) {
		return err
	}
	return b.publish(id, file, result)
}

// ErrCanceled is the error of a cancelled task.
var ErrCanceled = errors.New("the task was canceled")

// Cancel ends a task wherever it is: a queued one at once, and a running one by the marker that its pool watches for.
func (b Box) Cancel(id TaskID) error {
	if err := errors.Join(id.Check(), b.Create()); err != nil {
		return err
	}
	// The marker comes second, so that it also wakes the sender of a withdrawn task.
	return errors.Join(b.Withdraw(id, Failure(Canceled, ErrCanceled)), os.WriteFile(b.CancelPath(id), nil, 0o600))
}

// IsCanceled reports whether a task has a cancel marker.
func (b Box) IsCanceled(id TaskID) bool { return exists(b.CancelPath(id)) }

// DropSpentMarker removes the cancel marker of a task that has its result.
func (b Box) DropSpentMarker(id TaskID) {
	if b.Answered(id) {
		_ = os.Remove(b.CancelPath(id)) // another pool may have been first
	}
}

// Answered reports whether a task has a result.
func (b Box) Answered(id TaskID) bool { return exists(b.resultPath(id)) }
