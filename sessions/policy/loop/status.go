package loop

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"caucus/pty"
	"caucus/roles/backend"
	"caucus/roles/crewfile"
	"caucus/sessions/policy/fallback"
	"caucus/worktree"
)

// State is how an agent stands.
type State string

// The states.
const (
	Running   State = "running"
	Limited   State = "limited" // it has no fallback, and waits for its limit to reset
	Stale     State = "stale"   // its session died
	Stopped   State = "stopped"
	Exhausted State = "exhausted"
)

// Live reports whether a session is supervising the agent.
func (s State) Live() bool { return s == Running || s == Limited }

// AgentStatus is what is known of one agent. Its texts hold no control characters and none of the agent's keys.
type AgentStatus struct {
	Name     string         `json:"name"`
	Icon     string         `json:"icon,omitempty"`
	State    State          `json:"state"`
	Detail   string         `json:"detail"`
	PID      int            `json:"pid"` // of the program that it is running; 0 between runs
	Level    int            `json:"level"`
	Label    string         `json:"label"`
	Type     string         `json:"type"`
	Job      string         `json:"job,omitempty"` // what Work has handed it
	LastLine string         `json:"last_line"`
	Denials  []string       `json:"denials,omitempty"` // since it started, as auto_approve rules
	Since    time.Time      `json:"since,omitzero"`
	Tree     *worktree.Tree `json:"worktree,omitempty"`
	History  History        `json:"history"`
	Token    string         `json:"token,omitempty"` // marks its processes
}

// History is what an agent has done in all its starts.
type History struct {
	Runs      int      `json:"runs"`
	Errors    int      `json:"errors"` // the failed runs, limits and timeouts among them
	Limits    int      `json:"limits"`
	Timeouts  int      `json:"timeouts"`
	Seconds   float64  `json:"seconds"`
	LastError string   `json:"last_error,omitempty"`
	Spending  []Spend  `json:"spending,omitempty"`
	Edited    []string `json:"edited,omitempty"` // the latest files, as its CLI reported them
}

// Spend is what an agent has used of one type. A figure that the CLI does not report is zero.
type Spend struct {
	Type         string  `json:"type"`
	Runs         int     `json:"runs"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	CostUSD      float64 `json:"cost_usd"`
}

// Add returns the sum of two, under the first's type.
func (s Spend) Add(more Spend) Spend {
	return Spend{s.Type, s.Runs + more.Runs, s.InputTokens + more.InputTokens, s.OutputTokens + more.OutputTokens, s.CostUSD + more.CostUSD}
}

const mostDenials, mostEdited = 10, 500

func (h *History) count(kind string, outcome fallback.Outcome, problem, dir string) {
	h.Runs, h.Seconds = h.Runs+1, h.Seconds+outcome.Duration.Seconds()
	if problem != "" {
		h.Errors, h.LastError = h.Errors+1, problem
		if outcome.TimedOut {
			h.Timeouts++
		} else if outcome.Failure.Class == backend.FailureLimit {
			h.Limits++
		}
	}
	for _, path := range outcome.Edited {
		h.Edited = addNew(h.Edited, []string{strings.TrimPrefix(filepath.Clean(path), dir+"/")}, mostEdited)
	}
	h.spend(kind, outcome.Usage)
}

func (h *History) spend(kind string, used backend.Usage) {
	h.Spending = slices.Clone(h.Spending) // snapshots share the old one
	i := slices.IndexFunc(h.Spending, func(s Spend) bool { return s.Type == kind })
	if i < 0 {
		i, h.Spending = len(h.Spending), append(h.Spending, Spend{Type: kind})
	}
	h.Spending[i] = h.Spending[i].Add(Spend{kind, 1, used.InputTokens, used.OutputTokens, used.CostUSD})
}

// RunDir holds the agents' state and their session's.
func RunDir(config *crewfile.Config) string { return filepath.Join(config.Folder(), "run") }

// LogPath is an agent's log.
func LogPath(config *crewfile.Config, name string) string {
	return filepath.Join(config.LogDir, name+".log")
}

// record keeps a running agent's status, and its files in step.
type record struct {
	dir      string
	lastLine func() string

	saving sync.Mutex
	mu     sync.Mutex
	status AgentStatus
	due    *time.Timer
}

// update changes the status. The files follow shortly, so that a quick succession of runs costs one write.
func (r *record) update(change func(*AgentStatus)) {
	const delay = 500 * time.Millisecond
	r.mu.Lock()
	defer r.mu.Unlock()
	if change(&r.status); r.due == nil {
		r.due = time.AfterFunc(delay, r.save)
	}
}

func (r *record) snapshot() AgentStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.LastLine = r.lastLine()
	return r.status
}

func (r *record) save() {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	due := r.due
	r.due = nil
	r.mu.Unlock()
	if due == nil {
		return
	}
	due.Stop()
	if err := r.snapshot().write(r.dir); err != nil {
		slog.Error("an agent's state was not saved", "error", err)
	}
}

// write saves the status, and the marker files that scripts read. We never act on the PID there.
func (s AgentStatus) write(dir string) error {
	marker := func(suffix string, present bool, text string) error {
		path := filepath.Join(dir, s.Name+suffix)
		if old, _ := os.ReadFile(path); present && string(old) == text {
			return nil
		} else if present {
			return os.WriteFile(path, []byte(text), 0o600)
		} else if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	self := pty.Self()
	data, err := json.Marshal(s)
	return errors.Join(err,
		marker(".pid", s.State.Live(), fmt.Sprintln(self.PID, self.Started)),
		marker(".fallback", s.Level > 0, fmt.Sprintf("%d|%s\n", s.Level, s.Label)),
		marker(".exhausted", s.State == Exhausted, s.Detail+"\n"),
		renameio.WriteFile(filepath.Join(dir, s.Name+".json"), data, 0o600, renameio.WithTempDir(dir)),
	)
}

func readStatus(config *crewfile.Config, name string) AgentStatus {
	status := AgentStatus{State: Stopped}
	data, _ := os.ReadFile(filepath.Join(RunDir(config), name+".json"))
	_ = json.Unmarshal(data, &status) // with no record, or a damaged one, it has never run
	status.Name = name
	return status
}

// Statuses describes the configured agents and any others that have not been stopped. live is what the session reports, if there is one.
func Statuses(config *crewfile.Config, live []AgentStatus) []AgentStatus {
	find := func(name string) AgentStatus {
		if i := slices.IndexFunc(live, func(s AgentStatus) bool { return s.Name == name }); i >= 0 {
			return live[i]
		}
		status := readStatus(config, name)
		if status.State.Live() {
			status.State, status.Detail, status.Job = Stale, "its session died; `crew start` or `crew stop` ends what it left", ""
		}
		return status
	}
	all := []AgentStatus{}
	for _, spec := range config.Agents {
		status := find(spec.Name)
		if status.Icon = spec.Icon; status.Type == "" {
			status.Type, status.Label = spec.Levels[0].Type, spec.Levels[0].Label
		}
		all = append(all, status)
	}
	entries, _ := os.ReadDir(RunDir(config)) // there is none before the first start
	for _, entry := range entries {
		name, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if isRecord && !slices.ContainsFunc(all, func(s AgentStatus) bool { return s.Name == name }) {
			if status := find(name); status.Token != "" {
				all = append(all, status)
			}
		}
	}
	trees := make([]pty.Identity, len(all))
	for i, status := range all {
		trees[i].Token = status.Token
	}
	for i, pid := range pty.Oldest(trees) {
		all[i].PID = cmp.Or(pid, all[i].PID)
	}
	return all
}

// ClearStale ends the processes that a dead session left of an agent, and records it as stopped.
func ClearStale(config *crewfile.Config, status AgentStatus) error {
	status.reap()
	status.State, status.Detail, status.Token, status.PID = Stopped, "", "", 0
	return status.write(RunDir(config))
}
