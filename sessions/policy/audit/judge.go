package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions/policy/audit/ledger"
	"caucus/sessions/policy/fallback"
	"caucus/sessions/policy/loop"
)

// The variables that an agent and the verify command get.
const (
	envRow     = "CREW_ROW_ID"
	envVerdict = "CREW_VERDICT"
)

// ruling is what a run does to its row.
type ruling struct {
	fields  []ledger.Field // none leaves the row as it was
	summary string
	failure *Failure // if it counts against the row
}

// judge rules on a run that was the row's to win or lose.
func (a *Audit) judge(ctx context.Context, claim *ledger.Claim, job fallback.Job, outcome fallback.Outcome) ruling {
	switch {
	case outcome.Failure != nil:
		return a.failure(claim, outcome.Failure.Message, a.config.Backoff)
	case claim.Stage == ledger.StageReview:
		return a.judgeReview(claim, readAnswer(outcome.Text, "REVIEWER_VERDICT", Agree, Disagree, Uncertain))
	}
	said := readAnswer(outcome.Text, "VERDICT", Pass, Fail, Uncertain, Skip)
	fields, err := a.prove(ctx, claim, job, said)
	if err != nil && ctx.Err() != nil {
		return ruling{summary: "released"}
	} else if err != nil {
		return a.failure(claim, err.Error(), a.config.Backoff)
	}
	status := ledger.Audited
	if said.verdict == Skip {
		status = ledger.Skipped
	}
	return ruling{summary: fmt.Sprintf("%s, %s", status, said.verdict), fields: append(fields,
		ledger.Set("status", status), ledger.Set("audited_by", claim.Agent), ledger.SetTime("audited_at", time.Now()),
		ledger.Unset("backoff_until"), ledger.Unset("diagnostics"), ledger.Unset("reviewer_verdict"), ledger.Unset("reviewer_needs_reaudit"),
	)}
}

// prove returns an auditor's finding, unless it does not hold up.
func (a *Audit) prove(ctx context.Context, claim *ledger.Claim, job fallback.Job, said answer) ([]ledger.Field, error) {
	evidence := clip(strings.Join(said.evidence, "\n"))
	if said.verdict == "" {
		return nil, errors.New(strings.TrimSuffix("the answer has no VERDICT line: "+said.notes, ": "))
	} else if said.verdict == Skip && said.notes+evidence == "" {
		return nil, errors.New("the answer is SKIP with no reason")
	}
	sources, err := checkEvidence(said.evidence, job.Dir)
	if err != nil {
		return nil, err
	}
	finding := []ledger.Field{ledger.Set("verdict", said.verdict), ledger.Set("evidence", evidence), ledger.Set("evidence_sources", sources)}
	if said.notes != "" || claim.Row.Field("verdict") != "" { // notes that came with the row stay, unless there are new ones
		finding = append(finding, ledger.Set("notes", said.notes))
	}
	if a.config.Verify == nil || said.verdict == Skip {
		return finding, nil
	}
	row, err := claim.Row.With(finding...)
	if err != nil {
		return nil, err
	}
	job.Prompt, job.ExtraEnv = row.JSON()+"\n", []string{envRow + "=" + row.ID, envVerdict + "=" + string(said.verdict)}
	if _, err := runCommand(ctx, a.config.Verify, job); err != nil {
		return nil, fmt.Errorf("verify failed: %w", err)
	}
	return finding, nil
}

func (a *Audit) judgeReview(claim *ledger.Claim, said answer) ruling {
	review := []ledger.Field{
		ledger.Set("reviewer_verdict", cmp.Or(said.verdict, Uncertain)), ledger.Set("reviewer_notes", said.notes),
		ledger.Set("reviewer_needs_reaudit", said.verdict != Agree), ledger.Set("reviewed_by", claim.Agent), ledger.SetTime("reviewed_at", time.Now()),
	}
	var r ruling
	switch said.verdict {
	case Agree:
		r = ruling{summary: "reviewed", fields: []ledger.Field{ledger.Set("status", ledger.Reviewed)}}
	case "":
		r = a.failure(claim, "the review has no REVIEWER_VERDICT line", a.config.Backoff)
	default: // the notes are something new to go on, so there is nothing to wait for
		r = a.failure(claim, strings.TrimSuffix(fmt.Sprintf("the reviewer said %s: %s", said.verdict, said.notes), ": "), 0)
	}
	r.fields = append(r.fields, review...)
	return r
}

// failure counts a failure against a row, which returns after pause unless that was its last.
func (a *Audit) failure(claim *ledger.Claim, why string, pause time.Duration) ruling {
	count, status, until := claim.Row.Failures+1, ledger.Pending, ledger.Unset("backoff_until")
	if count >= a.config.MaxFailures {
		status = ledger.Failed
	} else if pause > 0 {
		status, until = ledger.Backoff, ledger.SetTime("backoff_until", time.Now().Add(pause+time.Second-1)) // rounded up to the second
	}
	return ruling{
		failure: &Failure{claim.Row.ID, status, count, clip(why)},
		summary: fmt.Sprintf("%s after failure %d of %d: %s", status, count, a.config.MaxFailures, why),
		fields:  []ledger.Field{ledger.Set("status", status), ledger.Set("failure_count", count), ledger.Set("diagnostics", clip(why)), until},
	}
}

// runCommand runs one of the user's commands, and returns what it printed.
func runCommand(ctx context.Context, argv []string, job fallback.Job) (string, error) {
	job.Output, job.Errors = nil, nil
	chain := fallback.Chain{Role: roles.Role{CLI: backend.Plain, Command: argv}}
	outcome := chain.Run(ctx, nil, job)
	secrets := loop.SecretsOf(chain.Role, job.Env) // what it prints goes to the ledger, the report and the next prompt
	printed := strings.TrimSpace(clip(secrets.Replace(outcome.Text)))
	if outcome.Failure != nil {
		return printed, errors.New(strings.TrimSpace(secrets.Replace(outcome.Failure.Message) + "\n" + printed))
	}
	return printed, nil
}
