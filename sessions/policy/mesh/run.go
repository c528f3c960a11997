package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/roles/card"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/sessions/policy/fallback"
	"caucus/sessions/policy/mesh/contexts"
	"caucus/sessions/policy/mesh/mailbox"
)

// run takes one prompt down a worker's chain. Each starts at the first level, and the role's timeout covers them all.
type run struct {
	role    roles.Role
	prompt  string
	earlier []contexts.Turn
	job     fallback.Job
	desk    *sessions.Desk

	started bool // some program has had the prompt
	spent   backend.Usage
}

func newRun(worker *card.Card, asked card.Mode, prompt, dir string, env []string) (*run, error) {
	mode, err := worker.Grant(asked)
	if err != nil {
		return nil, err
	}
	job := fallback.Job{Title: prompt, Dir: dir, Wary: mode == card.ReadOnly, Env: env, ExtraEnv: []string{card.EnvMode + "=" + string(mode)}, Grace: mailbox.Grace}
	return &run{role: worker.Role(mode), prompt: prompt, job: job}, checkDir(dir)
}

// RunOnce answers a prompt in this process and folder, in the worker's default mode. The caller keeps the time.
func RunOnce(ctx context.Context, box mailbox.Box, prompt string) (mailbox.Result, error) {
	const unlimited = 366 * 24 * time.Hour
	worker, err := card.Load(box.Dir())
	dir, lost := os.Getwd()
	if err = cmp.Or(err, lost); err != nil {
		return mailbox.Result{}, err
	}
	r, err := newRun(worker, "", prompt, dir, os.Environ())
	if err != nil {
		return mailbox.Result{}, err
	}
	r.role.Timeout = unlimited
	result, _ := r.finish(ctx)
	return result, nil
}

// finish returns the result, and the CLI's own conversation if the next turn can continue that.
func (r *run) finish(ctx context.Context) (mailbox.Result, *contexts.Native) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, r.role.Timeout)
	defer cancel()
	chain := fallback.Chain{Role: r.role, Interval: time.Second}
	outcome := r.try(ctx, chain)
	for outcome.Failure != nil && ctx.Err() == nil {
		pause, ok := chain.Fail(outcome.Failure.Class)
		if !ok || !fallback.Pause(ctx, pause) {
			break
		}
		outcome = r.try(ctx, chain)
	}
	result := r.resultOf(ctx, outcome)
	result.Usage.Duration = mailbox.Millis(time.Since(began).Milliseconds())
	if outcome.Failure != nil || outcome.Conversation == "" {
		return result, nil
	}
	return result, &contexts.Native{ID: outcome.Conversation, CLI: r.role.AtLevel(outcome.Level).CLI, Level: outcome.Level, Dir: r.job.Dir}
}

// try runs the chain's current level, on the CLI's own conversation if it can, and otherwise on the transcript.
func (r *run) try(ctx context.Context, chain fallback.Chain) fallback.Outcome {
	if len(r.earlier) > 0 {
		if native := r.earlier[len(r.earlier)-1].Native; native != nil && native.CLI == chain.Current().CLI && native.Level == chain.Level && native.Dir == r.job.Dir {
			outcome := r.launch(ctx, chain, r.prompt, native.ID)
			// A failure before the model was reached means that the CLI no longer has the conversation.
			if outcome.Failure == nil || outcome.Failure.Class != backend.FailureOther || outcome.Cancelled || outcome.TimedOut || outcome.Acted || outcome.Usage.OutputTokens > 0 {
				return outcome
			}
		}
	}
	return r.launch(ctx, chain, contexts.Transcript(r.earlier, r.prompt), "")
}

func (r *run) launch(ctx context.Context, chain fallback.Chain, prompt, conversation string) fallback.Outcome {
	job := r.job
	job.Prompt, job.Conversation = prompt, conversation
	command, err := card.Fill(chain.Current().Command, prompt)
	if err != nil {
		return fallback.Outcome{Level: chain.Level, Report: backend.Report{Failure: &backend.Failure{Class: backend.FailureOther, Message: err.Error()}}}
	} else if command != nil {
		job.Prompt, job.Command = "", command
	}
	outcome := chain.Run(ctx, r.desk, job)
	r.started, r.spent = r.started || outcome.Started, r.spent.Add(outcome.Usage)
	return outcome
}

func (r *run) resultOf(ctx context.Context, outcome fallback.Outcome) (result mailbox.Result) {
	const errorBytes = 500
	switch cause := context.Cause(ctx); {
	case outcome.Failure == nil:
		result = mailbox.Success(outcome.Text)
	case errors.Is(cause, context.DeadlineExceeded):
		result = mailbox.Failure(mailbox.TimedOut, fmt.Errorf("timed out after %s", r.role.Timeout))
	case cause != nil:
		result = mailbox.Failure(mailbox.Canceled, cause)
	case outcome.TimedOut:
		result = mailbox.Failure(mailbox.TimedOut, errors.New(outcome.Failure.Message))
	default:
		result = mailbox.Failure(mailbox.Failed, errors.New(plain.Tail(outcome.Failure.Message, errorBytes)))
	}
	result.Text = outcome.Text
	result.Usage = mailbox.Usage{StdoutBytes: outcome.OutputBytes, InputTokens: r.spent.InputTokens, OutputTokens: r.spent.OutputTokens, CostUSD: r.spent.CostUSD}
	if outcome.Started && outcome.Exit.Signal == 0 {
		result.Usage.ExitCode = &outcome.Exit.Code
	}
	if outcome.Level > 0 {
		result.Level = r.role.LevelLabel(outcome.Level)
	}
	if len(outcome.Denials) > 0 {
		result.Warnings = append(result.Warnings, "the worker was refused what these would allow: "+strings.Join(outcome.Denials, ", "))
	}
	if int64(len(outcome.Text)) < outcome.OutputBytes && r.role.AtLevel(outcome.Level).Command != nil {
		result.Warnings = append(result.Warnings, "the result is only the end of the output; the task's stdout log has all of it")
	}
	return result
}
