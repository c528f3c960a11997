package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"caucus/sessions/policy/audit/ledger"
	"caucus/sessions/policy/fallback"
)

// State is how an audit stands.
type State string

// The states.
const (
	StateRunning  State = "running"
	StateStopped  State = "stopped" // with rows to go
	StateComplete State = "complete"
	StateDeadlock State = "deadlock" // nothing more can be done, and the gate is not met
	StateError    State = "error"    // the ledger or the report could not be written
)

// Summary is an audit at one moment.
type Summary struct {
	State      State                 `json:"state"`
	Message    string                `json:"message,omitempty"` // how it ended
	Total      int                   `json:"total"`
	Finished   int                   `json:"finished"` // rows that are final, the failed included
	Counts     map[ledger.Status]int `json:"counts"`
	Unreviewed bool                  `json:"unreviewed"` // there is no reviewer
	PerMinute  float64               `json:"rows_per_minute"`
	ETASecs    int                   `json:"eta_secs"` // 0 if unknown
	Working    []Work                `json:"working"`
	Failures   []Failure             `json:"failures"`          // the latest few, of rows that have not succeeded since
	Notices    []string              `json:"notices,omitempty"` // about edits to the ledger
	Report     string                `json:"report,omitempty"`
	Output     string                `json:"report_output,omitempty"` // of the report script
}

// Work is a row that an agent has.
type Work struct {
	Agent string `json:"agent"`
	Row   string `json:"row"`
	Secs  int    `json:"secs"`
}

// Failure is a row's latest failed attempt.
type Failure struct {
	Row    string        `json:"row"`
	Status ledger.Status `json:"status"`
	Count  int           `json:"failure_count"`
	Why    string        `json:"diagnostics"`
}

const shownFailures = 20

func failuresOf(rows []ledger.Row) []Failure {
	failures := []Failure{}
	for _, row := range rows {
		if (row.Status == ledger.Failed || row.Status == ledger.Backoff) && len(failures) < shownFailures {
			failures = append(failures, Failure{row.ID, row.Status, row.Failures, clip(row.Field("diagnostics"))})
		}
	}
	return failures
}

func (a *Audit) noteFailure(id string, r ruling) {
	if r.fields != nil {
		a.failures = slices.DeleteFunc(a.failures, func(f Failure) bool { return f.Row == id })
	}
	if r.failure != nil {
		a.failures = append(a.failures[max(0, len(a.failures)+1-shownFailures):], *r.failure)
	}
}

// finished counts the rows that are final.
func (c Config) finished(counts map[ledger.Status]int) int {
	final := counts[ledger.Reviewed] + counts[ledger.Skipped] + counts[ledger.Failed]
	if !c.Reviewed {
		final += counts[ledger.Audited]
	}
	return final
}

func (c Config) summaryOf(state State, counts map[ledger.Status]int) Summary {
	s := Summary{State: state, Counts: map[ledger.Status]int{}, Finished: c.finished(counts), Unreviewed: !c.Reviewed, Working: []Work{}}
	for _, status := range ledger.Statuses() {
		s.Counts[status], s.Total = counts[status], s.Total+counts[status]
	}
	return s
}

// Summary returns how the audit stands.
func (a *Audit) Summary() Summary {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ledger == nil {
		return a.final
	}
	a.refresh()
	return a.summarize()
}

func (a *Audit) summarize() Summary {
	s, now := a.config.summaryOf(StateRunning, a.ledger.Counts()), time.Now()
	s.Notices = slices.Clone(a.notices)
	for _, claim := range a.ledger.Claims() {
		s.Working = append(s.Working, Work{claim.Agent, claim.Row.ID, int(now.Sub(claim.Since).Seconds())})
	}
	if s.Failures, s.PerMinute = slices.Clone(a.failures), a.meter.perMinute(now, s.Finished); s.PerMinute > 0 {
		left := time.Duration(float64(s.Total-s.Finished) / s.PerMinute * float64(time.Minute))
		if at, parked := a.ledger.NextReturn(); parked {
			left = max(left, at.Sub(now))
		}
		s.ETASecs = int((left + time.Second - 1).Seconds())
	}
	return s
}

// meter measures the rate over the last hundred times that the count of finished rows was seen to change.
type meter []reading

type reading struct {
	at       time.Time
	finished int
}

func (m *meter) note(at time.Time, finished int) {
	const kept = 100
	if n := len(*m); n == 0 || finished < (*m)[n-1].finished { // a rollback
		*m = meter{{at, finished}}
	} else if finished > (*m)[n-1].finished {
		*m = append((*m)[max(0, n-kept):], reading{at, finished})
	}
}

func (m meter) perMinute(now time.Time, finished int) float64 {
	return float64(max(0, finished-m[0].finished)) / max(now.Sub(m[0].at), time.Millisecond).Minutes()
}

func (c Config) summaryPath() string { return filepath.Join(c.StateDir, "summary.json") }

// Inspect returns how an audit that is not running stands.
func Inspect(config Config) (Summary, error) {
	rows, err := ledger.Read(config.Ledger)
	if err != nil {
		return Summary{}, err
	}
	counts := map[ledger.Status]int{}
	for _, row := range rows {
		counts[row.Status]++
	}
	summary := config.summaryOf(StateStopped, counts)
	summary.Failures = failuresOf(rows)
	if last, ok := LastSummary(config); ok && maps.Equal(last.Counts, summary.Counts) && last.Unreviewed == summary.Unreviewed {
		return last, nil
	}
	return summary, nil
}

// LastSummary returns how the last run ended, unless it is still going or was killed.
func LastSummary(config Config) (summary Summary, ok bool) {
	data, _ := os.ReadFile(config.summaryPath())
	return summary, json.Unmarshal(data, &summary) == nil
}

// conclude asks the gate, and writes the report and the summary.
func (c Config) conclude(ctx context.Context, s Summary, rows []ledger.Row, err error) Summary {
	s.ETASecs, s.Failures = 0, failuresOf(rows)
	if err == nil {
		s.State, s.Message = c.gate(ctx, s)
	}
	if err == nil && s.State != StateStopped {
		s.Report = c.Report
		if err = writeReport(s, rows); err == nil && c.ReportScript != "" {
			if s.Output, err = c.runScript(ctx, c.ReportScript); err != nil {
				err = fmt.Errorf("%s But report_command failed: %w", s.Message, err)
			}
		}
	}
	if err != nil {
		s.State, s.Message = StateError, err.Error()
	}
	slog.Info("audit ended", "state", s.State, "message", s.Message)
	data, _ := json.Marshal(s) // it always encodes
	if err := renameio.WriteFile(c.summaryPath(), data, 0o600); err != nil {
		s.State, s.Message = StateError, errors.Join(errors.New(s.Message), err).Error()
	}
	return s
}

func (c Config) gate(ctx context.Context, s Summary) (State, string) {
	failed, left := s.Counts[ledger.Failed], s.Total-s.Finished
	var refusal error
	if c.CompletionGate != "" && left == 0 {
		_, refusal = c.runScript(ctx, c.CompletionGate)
	}
	switch {
	case ctx.Err() != nil && (left > 0 || refusal != nil):
		return StateStopped, fmt.Sprintf("Stopped with %d of %d rows to go.", left, s.Total)
	case left > 0:
		return StateDeadlock, fmt.Sprintf("DEADLOCK: no agent is left to take %d of %d rows. See why the agents ended, and start again.", left, s.Total)
	case refusal != nil:
		return StateDeadlock, "DEADLOCK: no work is left, and completion_command refuses: " + refusal.Error()
	case failed > 0 && c.CompletionGate == "":
		return StateDeadlock, fmt.Sprintf(`DEADLOCK: %d of %d rows failed. Mend the cause, set their status to "pending" or "skipped", and start again.`, failed, s.Total)
	}
	return StateComplete, "Audit complete: " + s.Tally() + "."
}

func (c Config) runScript(ctx context.Context, script string) (string, error) {
	return runCommand(ctx, []string{"bash", script, c.Ledger}, fallback.Job{Dir: c.Dir, Env: c.Env})
}

// Tally lists the statuses that have rows.
func (s Summary) Tally() string {
	var parts []string
	for _, status := range ledger.Statuses() {
		if count := s.Counts[status]; count > 0 && status == ledger.Audited && s.Unreviewed {
			parts = append(parts, fmt.Sprintf("%d audited (unreviewed)", count))
		} else if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, status))
		}
	}
	return strings.Join(parts, ", ")
}
