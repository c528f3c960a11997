// Package audit has agents work through a ledger, a row at a time, until every row is final.
//
// An agent takes a Seat, which hands it a job for each row and rules on the
// outcome. Agents never write the ledger. A row is done only on a verdict
// whose evidence exists; whatever else happens in its run counts against the
// row and not the agent, except a limit, a failed login or a program that does
// not start, which count against the agent and not the row.
//
// The audit is over when no seat is working and none could get a row by waiting.
package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"caucus/roles/backend"
	"caucus/sessions/policy/audit/ledger"
	"caucus/sessions/policy/fallback"
)

// Config describes an audit. Its paths are absolute.
type Config struct {
	Ledger          string
	StateDir        string // for checkpoints and the summary
	Report          string
	Dir             string   // where the completion and report scripts run
	Env             []string // theirs
	Reviewed        bool     // there is a reviewer, so an audited row is not final
	CheckpointEvery int
	MaxFailures     int
	Backoff         time.Duration
	BlameAgent      bool     // a row's failure counts against its agent too
	Verify          []string // a command that must pass for each finding
	CompletionGate  string   // a script that replaces the built-in gate
	ReportScript    string
}

// Audit is a running audit. It is safe for concurrent use.
type Audit struct {
	config Config
	closed chan struct{}

	mu       sync.Mutex
	ledger   *ledger.Ledger // nil once closed
	seats    []*Seat
	wake     *sync.Cond // a waiting seat may have a row, or no reason to wait
	saver    *time.Timer
	saving   bool // saver is set
	returner *time.Timer
	over     bool  // no seat gets another row
	broken   error // why no more can be recorded
	meter    meter
	failures []Failure // the latest last
	notices  []string
	final    Summary
}

// Open takes the ledger. Every agent that starts with the audit should Join before any asks for a row.
func Open(config Config) (*Audit, error) {
	a := &Audit{config: config, closed: make(chan struct{})}
	var err error
	if a.ledger, err = ledger.Open(ledger.Options{
		Path: config.Ledger, StateDir: config.StateDir, CheckpointEvery: config.CheckpointEvery, Notice: a.notice,
	}); err != nil {
		return nil, err
	}
	a.wake, a.failures = sync.NewCond(&a.mu), failuresOf(a.ledger.Rows())
	a.saver, a.returner = time.AfterFunc(time.Hour, a.save), time.AfterFunc(time.Hour, a.rouse)
	a.saver.Stop()
	a.returner.Stop()
	a.meter.note(time.Now(), config.finished(a.ledger.Counts()))
	return a, os.RemoveAll(config.summaryPath())
}

// Closed is closed once the Summary is final.
func (a *Audit) Closed() <-chan struct{} { return a.closed }

// notice keeps the last few things that the ledger says of edits. They are part of every Summary from then on.
func (a *Audit) notice(text string) {
	const kept = 5
	slog.Warn(text)
	a.notices = slices.DeleteFunc(a.notices, func(earlier string) bool { return earlier == text })
	a.notices = append(a.notices[max(0, len(a.notices)+1-kept):], text)
}

func (a *Audit) rouse() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wake.Broadcast()
}

// changed follows every change to the ledger or the seats.
func (a *Audit) changed() {
	if a.over {
		return
	}
	if !a.saving {
		a.saving = true
		a.saver.Reset(a.ledger.Pace())
	}
	a.over = a.broken != nil || !slices.ContainsFunc(a.seats, a.hasWork)
	a.wake.Broadcast()
}

// hasWork reports whether a seat has a row, or can get one without any other's help.
func (a *Audit) hasWork(s *Seat) bool {
	_, parked := a.ledger.NextReturn()
	return s.claim != nil || a.ledger.Ready(s.stage) || parked && s.stage == ledger.StageAudit
}

// refresh takes in an edit to the ledger.
func (a *Audit) refresh() {
	if a.ledger.Refresh() {
		a.failures = failuresOf(a.ledger.Rows())
		a.changed()
	}
}

func (a *Audit) save() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ledger == nil {
		return
	}
	a.refresh()
	a.meter.note(time.Now(), a.config.finished(a.ledger.Counts()))
	a.saving = false
	switch err := a.ledger.Save(); {
	case errors.Is(err, ledger.ErrEdited): // it is tried again, since no row may come to prompt it
		a.changed()
	case err != nil:
		a.broken = err
		a.changed()
	}
}

// Close ends the audit, once no seat is running a job. If it was over by itself, the gate is asked and the report is written.
// The context bounds the user's scripts, and has ended if the audit was stopped.
func (a *Audit) Close(ctx context.Context) Summary {
	a.mu.Lock()
	a.saver.Stop()
	a.returner.Stop()
	a.over = true
	err := errors.Join(a.broken, a.ledger.Close())
	rows, summary := a.ledger.Rows(), a.summarize()
	a.ledger, a.final = nil, summary
	a.wake.Broadcast()
	a.mu.Unlock()

	summary = a.config.conclude(ctx, summary, rows, err)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.final = summary
	close(a.closed)
	return summary
}

// Seat is one agent's place in an audit. One goroutine uses it.
type Seat struct {
	audit *Audit
	name  string
	stage ledger.Stage
	claim *ledger.Claim // under the audit's lock
	job   fallback.Job
}

// Join gives an agent a seat.
func (a *Audit) Join(name string, stage ledger.Stage) *Seat {
	a.mu.Lock()
	defer a.mu.Unlock()
	seat := &Seat{audit: a, name: name, stage: stage}
	a.seats = append(a.seats, seat)
	return seat
}

// Leave gives up the seat.
func (s *Seat) Leave() {
	a := s.audit
	a.mu.Lock()
	defer a.mu.Unlock()
	a.seats = slices.DeleteFunc(a.seats, func(other *Seat) bool { return other == s })
	a.changed()
}

// Next waits for a row, and returns the agent's job for it and its title. It reports false when the audit is over or ctx has ended.
func (s *Seat) Next(ctx context.Context, job fallback.Job) (_ fallback.Job, title string, ok bool) {
	a := s.audit
	defer context.AfterFunc(ctx, a.rouse)()
	a.mu.Lock()
	defer a.mu.Unlock()
	for ; ctx.Err() == nil && !a.over; a.wake.Wait() {
		a.refresh() // so that the other seats hear of an edit too
		if s.claim = a.ledger.Claim(s.stage, s.name, time.Now()); s.claim != nil {
			a.changed()
			job.Prompt, job.ExtraEnv = promptFor(job.Prompt, s.claim), append(slices.Clip(job.ExtraEnv), envRow+"="+s.claim.Row.ID)
			job.Title = "row " + s.claim.Row.ID
			s.job = job
			return job, job.Title, true
		} else if !slices.ContainsFunc(a.seats, a.hasWork) {
			a.changed()
			break
		}
		if at, parked := a.ledger.NextReturn(); parked && s.stage == ledger.StageAudit {
			a.returner.Reset(time.Until(at))
		}
	}
	return job, "", false
}

// Finish rules on the outcome of the job that Next gave. It returns a line for the log, and whether the run is a failure of the agent's level.
func (s *Seat) Finish(ctx context.Context, outcome fallback.Outcome, canFallBack bool) (summary string, blame bool) {
	a, claim := s.audit, s.claim
	r := ruling{summary: "released"}
	if outcome.Cancelled && ctx.Err() == nil { // only the run was ended. Were that free, a row that always hangs would never be final
		outcome.Cancelled, outcome.Started = false, true
		outcome.Failure = &backend.Failure{Class: backend.FailureOther, Message: "the watchdog cut the run off"}
	}
	agentsFault := outcome.Failure != nil && !outcome.Cancelled && (!outcome.Started || outcome.Failure.Class != backend.FailureOther)
	if !agentsFault && !outcome.Cancelled {
		r = a.judge(ctx, claim, s.job, outcome)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ledger.Settle(claim, r.fields...); err != nil {
		a.broken = fmt.Errorf("cannot record row %q: %w", claim.Row.ID, err)
	}
	s.claim = nil
	a.noteFailure(claim.Row.ID, r)
	a.changed()
	// A level that crashes on one fresh row after another is worth leaving, but is never the end of the agent.
	crashed := r.failure != nil && outcome.Failure != nil && claim.Row.Failures == 0
	return fmt.Sprintf("row %s: %s", claim.Row.ID, r.summary), agentsFault || crashed && canFallBack || r.failure != nil && a.config.BlameAgent
}
