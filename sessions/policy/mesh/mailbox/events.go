package mailbox

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// EventKind is what a line of the event log reports. A task's end is "task_" and its Status.
type EventKind string

// The other kinds.
const (
	TaskReceived    EventKind = "task_received"
	TaskClaimed     EventKind = "task_claimed"
	TaskRequeued    EventKind = "task_requeued"
	TaskWarning     EventKind = "task_warning"
	PoolStarted     EventKind = "pool_started"
	PoolStopped     EventKind = "pool_stopped"
	ContextMinted   EventKind = "context_minted"
	ContextArchived EventKind = "context_archived"
	ContextPurged   EventKind = "context_purged"
)

// Event is a line of the event log. It never holds a prompt or an answer.
type Event struct {
	Time     Time       `json:"ts"`
	Kind     EventKind  `json:"event"`
	Agent    string     `json:"agent,omitempty"`
	Task     TaskID     `json:"taskId,omitempty"`
	PID      int        `json:"pid,omitempty"`
	Context  *ContextID `json:"contextId,omitempty"`
	Duration Millis     `json:"durationMs,omitempty"`
	Message  string     `json:"message,omitempty"`
	Code     Code       `json:"error,omitempty"`
}

// EventsPath is the event log, which all agents share.
func (h Home) EventsPath() string { return filepath.Join(string(h), "log.jsonl") }

// Log adds a line to the event log in one write. No task depends on it, so a failure is not reported.
func (b Box) Log(event Event) {
	event.Time, event.Agent = Now(), b.Agent
	line, _ := json.Marshal(event)
	if file, err := OpenLog(b.Home.EventsPath()); err == nil {
		_, _ = file.Write(append(line, '\n'))
		file.Close()
	}
}

// OpenLog opens a private log to add to it or follow it. Whoever comes first creates it.
func OpenLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}
