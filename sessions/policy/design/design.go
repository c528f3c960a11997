// Package design turns an idea into a plan: a writer and a reviewer take turns
// until the reviewer passes the plan, or they stop getting anywhere.
//
// The files in .design are the whole state, saved after each step, so a review
// that is cut short continues at that step. review.md is taken away before the
// reviewer runs, so a pass is always this iteration's. Nothing in the history is
// ever replaced, and a file goes there before an agent may replace it.
package design

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"caucus/pty"
	"caucus/roles/crewfile"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/sessions/policy/fallback"
	"caucus/sessions/policy/loop"
)

// Outcome is how a review stands.
type Outcome string

// The outcomes.
const (
	NotStarted  Outcome = "not started"
	Running     Outcome = "running"
	Interrupted Outcome = "interrupted"
	Failed      Outcome = "failed" // an agent did
	Passed      Outcome = "pass"
	Edited      Outcome = "edited" // since it passed
	Limit       Outcome = "limit"
	Stale       Outcome = "stale"
	Conflict    Outcome = "conflict"
)

// resumes reports whether the next review continues this one.
func (o Outcome) resumes() bool { return o == Running || o == Interrupted || o == Failed }

// EnvStep tells an agent whether it is the writer or the reviewer.
const EnvStep = "DESIGN_STEP"

// Review is a review that is about to run.
type Review struct {
	config *crewfile.Design
	folder Folder
	idea   string
	at     progress
	agents map[Step]*agent
	say    func(string)
}

type agent struct {
	chain  fallback.Chain
	prompt string
	desk   *sessions.Desk
}

// Prepare finds where the review starts, and changes nothing. say is told of each step.
func Prepare(config *crewfile.Design, say func(string)) (r *Review, err error) {
	r = &Review{config: config, folder: Folder(config.Folder()), say: say, agents: map[Step]*agent{
		StepWrite:  {chain: fallback.Chain{Role: config.Writer.Role, Interval: config.Writer.Interval}, prompt: writerPrompt},
		StepReview: {chain: fallback.Chain{Role: config.Reviewer.Role, Interval: config.Reviewer.Interval}, prompt: reviewerPrompt},
	}}
	for step, path := range map[Step]string{StepWrite: config.Writer.Prompt, StepReview: config.Reviewer.Prompt} {
		if path != "" {
			if r.agents[step].prompt, err = crewfile.ReadFile(path); err != nil {
				return nil, err
			}
		}
	}
	if r.idea, err = r.folder.Idea(); err != nil {
		return nil, err
	}
	if r.at, err = r.folder.progress(); err == nil && !r.at.Outcome.resumes() {
		next := max(r.at.Iteration, r.folder.lastVersion()) + 1
		r.at = progress{Iteration: next, First: next, Step: StepWrite}
	}
	return r, err
}

// Next returns the step that the review starts with, and its iteration.
func (r *Review) Next() (Step, int) { return r.at.Step, r.at.Iteration }

// Start opens a panel for each agent, and runs the review. The engine stops when it has ended.
func (r *Review) Start(engine *sessions.Engine) (err error) {
	for _, step := range []Step{StepWrite, StepReview} {
		if r.agents[step].desk, err = engine.OpenDesk(string(step)); err != nil {
			return err
		}
	}
	engine.Go(func(ctx context.Context) {
		defer engine.Stop()
		r.Run(ctx)
	})
	return nil
}

// Result is how the review ended, and a sentence that says so.
func (r *Review) Result() (Outcome, string) { return cmp.Or(r.at.Outcome, Interrupted), r.at.Message }

// Run takes turns until there is an outcome. The caller makes sure that it is the folder's only review.
func (r *Review) Run(ctx context.Context) {
	pty.Reap([]pty.Identity{{Token: r.token()}}, pty.Grace) // an agent that outlived a killed review would still be writing
	if r.at.Outcome.resumes() {
		r.say(fmt.Sprintf("Continuing at iteration %d, with the %s.", r.at.Iteration, r.at.Step))
	}
	r.at.Outcome, r.at.Message = Running, ""
	err := r.folder.save(r.at)
	for err == nil && r.at.Outcome == Running {
		if r.at.Step == StepWrite {
			err = r.write(ctx)
		} else {
			err = r.review(ctx)
		}
		if err == nil {
			err = r.folder.save(r.at)
		}
	}
	if err == nil {
		return
	}
	r.at.Outcome, r.at.Message = Failed, fmt.Sprintf("Iteration %d failed: %v", r.at.Iteration, err)
	if errors.Is(err, context.Canceled) {
		r.at.Outcome, r.at.Message = Interrupted, fmt.Sprintf("Interrupted in iteration %d.", r.at.Iteration)
	}
	_ = r.folder.save(r.at) // the step that was saved last resumes just as well
}

func (r *Review) token() string { return "design-" + digest(string(r.folder)) }

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (r *Review) end(outcome Outcome, format string, args ...any) {
	r.at.Outcome, r.at.Message = outcome, fmt.Sprintf(format, args...)
}

// keep returns the plan or the review as it is now, once the history has it as that version.
func (r *Review) keep(name string, version int) (string, error) {
	text, err := r.folder.read(name)
	if err != nil || !r.config.History {
		return text, err
	}
	return text, r.folder.archive(fmt.Sprintf("%s_v%d", strings.TrimSuffix(name, ".md"), version), ".md", text)
}

func (r *Review) write(ctx context.Context) error {
	before, err := r.keep(planFile, r.at.Iteration-1)
	if err != nil {
		return err
	}
	review, err := r.keep(reviewFile, r.at.Iteration-1)
	if err != nil {
		return err
	}
	said, err := r.run(ctx, tagged("idea", r.idea)+tagged("previous-plan", before)+tagged("review", review)+writerRules)
	if err != nil {
		return err
	}
	plan, err := r.keep(planFile, r.at.Iteration)
	if err != nil || plan == "" {
		return cmp.Or(err, wroteNothing(StepWrite, planFile, said))
	}
	if r.at.Unchanged++; digest(plan) != r.at.Plan { // against the last one reviewed: a try that was cut short may have changed the file
		r.at.Unchanged = 0
	}
	if r.at.Step, r.at.Plan = StepReview, digest(plan); r.at.Unchanged >= r.config.StaleThreshold {
		r.end(Stale, "Stale: the writer left the plan unchanged %s running. Read the review, and change the plan or the idea yourself.", plain.Count(r.at.Unchanged, "time"))
	}
	return nil
}

func (r *Review) review(ctx context.Context) error {
	plan, err := r.keep(planFile, r.at.Iteration)
	if err != nil {
		return err
	} else if plan == "" { // it was deleted while the review was stopped
		r.at.Step = StepWrite
		return nil
	}
	if _, err := r.keep(reviewFile, r.at.Iteration-1); err != nil {
		return err
	}
	var earlier []string
	if n := len(r.at.Issues); n > 0 {
		earlier = r.at.Issues[n-1]
	}
	said, err := r.run(ctx, tagged("idea", r.idea)+tagged("plan", plan)+tagged("earlier-issues", strings.Join(earlier, "\n"))+reviewerRules)
	if err != nil {
		return err
	}
	review, err := r.keep(reviewFile, r.at.Iteration)
	if err != nil || review == "" {
		return cmp.Or(err, wroteNothing(StepReview, reviewFile, said))
	}
	now, err := r.folder.read(planFile)
	if err == nil {
		r.at.Plan = digest(plan)
		r.decide(review, now != plan)
	}
	return err
}

// decide ends the review, or moves to the next iteration.
func (r *Review) decide(review string, planChanged bool) {
	issues, pass := issuesIn(review), passes(review)
	r.at.Issues = append(r.at.Issues, issues)
	stuckOn := recurring(r.at.Issues, r.config.ConflictThreshold)
	switch {
	case pass && !planChanged:
		r.end(Passed, "The plan passed review in iteration %d.", r.at.Iteration)
		return
	case pass:
		r.say("The plan changed while it was being reviewed, so that pass does not count.")
	default:
		r.say("The plan did not pass: " + plain.Count(len(issues), "issue") + ".")
	}
	switch done := r.at.Iteration - r.at.First + 1; {
	case !pass && stuckOn != "":
		r.end(Conflict, "Conflict: %d reviews running raised %q. Settle it in the idea or the plan.", r.config.ConflictThreshold, stuckOn)
	case done >= r.config.MaxIterations:
		r.end(Limit, "No pass after %s, which is the limit. Another review carries on from this plan.", plain.Count(done, "iteration"))
	case pass:
		r.at.Iteration++
	default:
		r.at.Iteration, r.at.Step = r.at.Iteration+1, StepWrite
	}
}

// run gives the agent whose step it is its prompt, and returns its answer.
func (r *Review) run(ctx context.Context, task string) (string, error) {
	step := r.at.Step
	a := r.agents[step]
	if a.desk != nil { // killing a panel interrupts the review
		ctx = a.desk.Context()
	}
	job := fallback.Job{
		Prompt: strings.TrimRight(a.prompt, "\n") + "\n\n" + task, Dir: r.config.Root, Env: r.config.Env,
		ExtraEnv: []string{EnvStep + "=" + string(step)}, Token: r.token(), TrustedRoot: r.config.TrustedRoot(),
	}
	secrets := loop.SecretsOf(a.chain.Role, job.Env)
	for {
		r.say(fmt.Sprintf("Iteration %d: the %s (%s) is working.", r.at.Iteration, step, a.chain.Current().CLI))
		if step == StepReview { // before every try, since one that fails may leave a verdict
			if err := r.folder.remove(reviewFile); err != nil {
				return "", err
			}
		}
		outcome := a.chain.Run(ctx, a.desk, job)
		if outcome.Cancelled {
			return "", context.Canceled
		} else if outcome.Failure == nil {
			a.chain.Succeed()
			return secrets.Replace(outcome.Text), nil
		}
		why := secrets.Replace(outcome.Failure.Message)
		pause, ok := a.chain.Fail(outcome.Failure.Class)
		if !ok {
			return "", fmt.Errorf("the %s: %s", step, why)
		}
		if r.say(fmt.Sprintf("The %s failed: %s", step, why)); !fallback.Pause(ctx, pause) {
			return "", context.Canceled
		}
	}
}

func wroteNothing(step Step, file, said string) error {
	return fmt.Errorf("the %s wrote no %s/%s; its answer was %.300q", step, crewfile.DesignFolder, file, strings.TrimSpace(said))
}

func tagged(tag, text string) string {
	if text == "" {
		return ""
	}
	return "<" + tag + ">\n" + strings.TrimRight(text, "\n") + "\n</" + tag + ">\n\n"
}

const (
	writerRules   = "Write the whole plan to .design/plan.md, and change no other file.\n"
	reviewerRules = `Write your review to .design/review.md, and change no other file.
Begin each open issue with a line such as "#1 **[CATEGORY]**: title". An earlier issue that is still open keeps its title exactly.
End the file with a line that is "PASS: true" if the plan can be built as it stands, or else "PASS: false".
`
)
