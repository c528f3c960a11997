package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"caucus/pty"
	"caucus/roles/backend"
	"caucus/roles/crewfile"
	"caucus/sessions"
	"caucus/sessions/policy/fallback"
)

const (
	// stopGrace is how long an agent's processes have between TERM and KILL.
	stopGrace = 10 * time.Second
	// deniedRuns is how many runs in a row may get nothing but denials.
	deniedRuns = 3
)

// request is why a person ended an agent.
type request string

func (r request) Error() string { return string(r) }

// agent is one start of an agent. Only its goroutine uses the fields below done.
type agent struct {
	config *crewfile.Config
	spec   crewfile.Agent
	desk   *sessions.Desk
	record *record
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}

	place    place
	seat     Seat // nil in the endless loop
	log      *agentLog
	watchdog *watchdog // nil if it is off
	chain    fallback.Chain
	token    string
	runs     int     // since this start, less those that a limit or a login refused
	cost     float64 // since this start
	waited   int     // for a reset, in a row
	denied   int     // runs in a row that got only denials
}

// prepare does what can fail, and changes nothing that a running agent of the same name uses.
func prepare(ctx context.Context, config *crewfile.Config, spec crewfile.Agent, options Options) (a *agent, err error) {
	a = &agent{config: config, spec: spec, done: make(chan struct{}), token: string(sessions.NewID())}
	if err := checkPlugin(ctx, config, spec); err != nil {
		return nil, err
	} else if a.place, err = placeFor(ctx, config, spec); err != nil {
		return nil, err
	}
	a.chain = fallback.Chain{Role: spec.Role, Interval: spec.Interval}
	a.chain.Role.Instructions = a.place.instructions(spec)
	if settings := config.Watchdog; settings.Enabled && !options.NoWatchdog {
		settings.CheckInterval = cmp.Or(options.CheckInterval, settings.CheckInterval)
		a.watchdog = &watchdog{Watchdog: settings, agent: a}
	}
	a.log, err = newLog(LogPath(config, spec.Name), SecretsOf(spec.Role, config.Env))
	return a, err
}

// checkPlugin asks the plugin of an agent's first level, if it has one, whether its program is there.
func checkPlugin(ctx context.Context, config *crewfile.Config, spec crewfile.Agent) error {
	plugin, ok := config.Plugin(spec.Levels[0].Type)
	if !ok {
		return nil
	}
	check := fallback.Chain{Role: spec.AtLevel(0)}
	check.Role.Command, check.Role.Timeout = plugin.Check(), 30*time.Second
	if failure := check.Run(ctx, nil, fallback.Job{Dir: config.Root, Env: config.Env}).Failure; failure != nil {
		return errors.New(failure.Message)
	}
	return nil
}

// seatAt gives the agent the panel of its earlier start, or a new one.
func (a *agent) seatAt(engine *sessions.Engine, earlier *agent) (err error) {
	if earlier != nil && earlier.desk.Context().Err() == nil {
		a.desk = earlier.desk
	} else if a.desk, err = engine.OpenDesk(a.spec.Name); err != nil {
		return err
	}
	a.ctx, a.cancel = context.WithCancelCause(a.desk.Context())
	return nil
}

func (a *agent) ended() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// begin ends whatever a crash left of the agent, and records that it runs.
func (a *agent) begin() {
	before := readStatus(a.config, a.spec.Name)
	before.reap()
	a.record = &record{dir: RunDir(a.config), lastLine: a.log.lastLine, status: AgentStatus{
		Name: a.spec.Name, State: Running, Since: time.Now().UTC(), Token: a.token, Tree: a.place.tree, History: before.History,
	}}
	a.noteLevel()
	for _, note := range a.place.notes {
		a.say("%s", note)
	}
}

func (a *agent) noteLevel() {
	level := a.spec.Levels[a.chain.Level]
	a.record.update(func(s *AgentStatus) { s.Level, s.Label, s.Type = a.chain.Level, level.Label, level.Type })
	a.record.save()
}

// say writes a line of the supervisor's to the log and the panel.
func (a *agent) say(format string, args ...any) {
	line := a.log.clean(fmt.Sprintf(format, args...))
	a.log.note(line)
	_, _ = a.desk.Write([]byte("\x1b[2m[crew] " + line + "\x1b[0m\n")) // a panel takes anything
}

// ending is why an agent runs no more.
type ending struct {
	state  State
	reason string
	alert  bool
}

func (a *agent) supervise() {
	defer a.cancel(nil)
	stopWatching := a.watchdog.start(a.ctx)
	end := a.setUp()
	for end == nil && a.ctx.Err() == nil {
		end = a.step()
	}
	if stopWatching(); a.seat != nil {
		a.seat.Leave()
	}
	if end == nil {
		asked, _ := errors.AsType[request](context.Cause(a.ctx))
		end = &ending{state: Stopped, reason: string(asked)}
	}
	if end.reason = a.log.clean(end.reason); end.alert {
		a.desk.Alert(sessions.ItemFailure, end.reason)
	}
	a.say("%s", strings.TrimSuffix(string(end.state)+": "+end.reason, ": "))
	a.desk.Update(func(s *sessions.DeskState) { s.State, s.Detail = sessions.StateExited, end.reason })
	a.record.update(func(s *AgentStatus) { s.State, s.Detail, s.Job, s.Token = end.state, end.reason, "", "" })
	a.record.save()
	a.log.close()
}

// step does one run and the pause after it.
func (a *agent) step() *ending {
	prompt, err := composePrompt(a.config, a.spec)
	if err = cmp.Or(err, a.config.PluginUnchanged(a.chain.Current().Command)); err != nil {
		return &ending{Stopped, err.Error(), true}
	}
	job := fallback.Job{
		Prompt: prompt, Dir: a.place.dir, CommitDirs: a.place.commitDirs, Env: a.config.Env, ExtraEnv: []string{"CREW_AGENT_NAME=" + a.spec.Name},
		TrustedRoot: a.config.TrustedRoot(), Token: a.token, Grace: stopGrace, Output: &a.log.output, Errors: &a.log.errors,
	}
	var name string
	if a.seat != nil {
		var more bool
		if job, name, more = a.seat.Next(a.ctx, job); !more && a.ctx.Err() == nil {
			return &ending{state: Stopped, reason: "no work is left"}
		} else if !more {
			return nil
		}
	}
	outcome, stuck := a.run(job, name)
	failed := outcome.Failure != nil
	var summary string
	if a.seat != nil {
		if outcome.Text = a.log.clean(outcome.Text); failed { // the work may store them
			outcome.Failure.Message = a.log.clean(outcome.Failure.Message)
		}
		if summary, failed = a.seat.Finish(a.ctx, outcome, a.chain.HasNext()); summary != "" {
			a.say("%s", summary)
		}
	}
	if a.ctx.Err() != nil {
		return nil
	}
	pause, end := a.follow(outcome, failed, stuck)
	if end != nil && outcome.Failure == nil { // the run went well, and it was the work that failed it
		end.reason = summary
	}
	if end = cmp.Or(end, a.spent(outcome)); end == nil && pause > 0 {
		fallback.Pause(a.ctx, pause)
	}
	return end
}

// run runs a job and counts it. stuck is set if the watchdog cut it off.
func (a *agent) run(job fallback.Job, name string) (outcome fallback.Outcome, stuck *stuckError) {
	var number int
	level := a.spec.Levels[a.chain.Level]
	a.record.update(func(s *AgentStatus) { s.State, s.Detail, s.Job, number = Running, "working", name, s.History.Runs+1 })
	a.say("run %d, on %s%s", number, level.Label, strings.TrimSuffix(": "+name, ": "))
	ctx, cut := context.WithCancelCause(a.ctx)
	defer cut(nil)
	a.watchdog.enter(cut)
	outcome = a.chain.Run(ctx, a.desk, job)
	a.log.flush()
	a.watchdog.leave(outcome.Failure == nil, a.seat != nil)
	if outcome.Cancelled {
		stuck, _ = errors.AsType[*stuckError](context.Cause(ctx))
	}
	problem := ""
	if stuck != nil {
		problem = stuck.Error()
	} else if outcome.Failure != nil && !outcome.Cancelled {
		problem = a.log.clean(outcome.Problem())
	}
	for i, rule := range outcome.Denials {
		outcome.Denials[i] = a.log.clean(rule)
	}
	a.record.update(func(s *AgentStatus) {
		s.Detail, s.Job, s.Denials = "", "", addNew(s.Denials, outcome.Denials, mostDenials)
		s.History.count(level.Type, outcome, problem, a.place.dir)
	})
	if !outcome.Cancelled {
		a.say("run %d took %s: %s", number, outcome.Duration.Round(time.Millisecond), cmp.Or(problem, "done"))
	}
	return outcome, stuck
}

// follow moves the chain on from a run, and returns the pause before the next.
func (a *agent) follow(outcome fallback.Outcome, failed bool, stuck *stuckError) (pause time.Duration, end *ending) {
	class, ok := backend.FailureOther, true
	if outcome.Failure != nil {
		class = outcome.Failure.Class
	}
	if class != backend.FailureLimit {
		a.waited = 0
	}
	switch {
	case stuck != nil && stuck.action == crewfile.StuckStop:
		return 0, &ending{Stopped, stuck.Error(), true}
	case stuck != nil && stuck.action == crewfile.StuckRestart:
		a.chain.Level, a.chain.Failures = 0, 0
	case stuck != nil, !outcome.Started:
		ok = a.chain.Advance()
	case !failed && a.seat != nil:
		a.chain.Succeed()
	case !failed:
		a.chain.Succeed()
		pause = a.spec.Interval
		a.wait(Running, "next run at "+clock(pause))
	default:
		if reset, known := resetOf(outcome); known && a.spec.Role.Levels() == 1 {
			a.waited++ // a provider may go on naming a time that has passed
			pause = max(time.Until(reset), a.spec.Interval, fallback.Backoff(max(a.spec.Interval, time.Second), a.waited))
			a.wait(Limited, "resets at "+clock(pause))
			a.desk.Alert(sessions.ItemLimit, a.log.clean(outcome.Problem()))
		} else if pause, ok = a.chain.Fail(class); ok && a.chain.Failures > 0 {
			a.wait(Running, fmt.Sprintf("failed %d of %d times; next try at %s", a.chain.Failures, a.chain.Current().MaxRestarts, clock(pause)))
		}
	}
	if !ok {
		return 0, &ending{Exhausted, a.record.snapshot().History.LastError, true}
	} else if a.chain.Level != outcome.Level {
		a.say("moving to level %d, %s", a.chain.Level, a.spec.Levels[a.chain.Level].Label)
		a.noteLevel()
	}
	return pause, nil
}

func resetOf(outcome fallback.Outcome) (time.Time, bool) {
	if outcome.Failure == nil || outcome.Failure.Class != backend.FailureLimit {
		return time.Time{}, false
	}
	return backend.ResetTime(outcome.Failure.Message, time.Now())
}

func clock(after time.Duration) string {
	if after > 20*time.Hour {
		return time.Now().Add(after).Format("Jan 2 15:04")
	}
	return time.Now().Add(after).Format(time.TimeOnly)
}

// wait shows why the agent is between runs.
func (a *agent) wait(state State, detail string) {
	a.record.update(func(s *AgentStatus) { s.State, s.Detail = state, detail })
	a.desk.Update(func(s *sessions.DeskState) {
		if s.Detail = detail; state == Limited {
			s.State = sessions.StateLimited
		}
	})
}

// spent counts a run against the agent's limits, and returns the ending if one is reached.
func (a *agent) spent(outcome fallback.Outcome) *ending {
	if outcome.Started && (outcome.Failure == nil || outcome.Failure.Class == backend.FailureOther) {
		a.runs++
	}
	if a.denied++; len(outcome.Denials) == 0 || outcome.Acted || a.seat != nil {
		a.denied = 0
	}
	const rounding = 1e-9
	switch a.cost += outcome.Usage.CostUSD; {
	case a.spec.MaxCost > 0 && a.cost+rounding >= a.spec.MaxCost:
		return &ending{Stopped, fmt.Sprintf("max_cost reached: $%.2f of $%.2f", a.cost, a.spec.MaxCost), true}
	case a.spec.MaxRuns > 0 && a.runs >= a.spec.MaxRuns:
		return &ending{state: Stopped, reason: fmt.Sprintf("max_runs reached: %d", a.runs)}
	case a.denied >= deniedRuns:
		return &ending{Stopped, fmt.Sprintf("%d runs in a row got only denials", deniedRuns), true}
	}
	return nil
}

// Processes lists what the agent is running now, each process after its parent.
func (s AgentStatus) Processes() []pty.Member {
	if s.Token == "" {
		return nil
	}
	return pty.Members([]pty.Identity{{Token: s.Token}})
}

func (s AgentStatus) reap() {
	if s.Token != "" {
		pty.Reap([]pty.Identity{{Token: s.Token}}, stopGrace)
	}
}

// addNew appends the items that a list lacks, and keeps its last few.
func addNew(list, items []string, most int) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list[max(0, len(list)-most):]
}
