package audit

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"caucus/roles/backend"
	"caucus/sessions/policy/audit/ledger"
	"caucus/sessions/policy/fallback"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configFor(t *testing.T, ids ...string) Config {
	dir := t.TempDir()
	config := Config{
		Ledger: filepath.Join(dir, "rows.json"), StateDir: dir, Report: filepath.Join(dir, "report.md"), Dir: dir,
		MaxFailures: 3, Backoff: 10 * time.Minute,
	}
	_, err := ledger.Add(config.Ledger, ids)
	must(t, err)
	return config
}

func open(t *testing.T, config Config) *Audit {
	a, err := Open(config)
	must(t, err)
	return a
}

func says(text string) fallback.Outcome {
	return fallback.Outcome{Started: true, Report: backend.Report{Text: text}}
}

func fails(class backend.FailureClass) fallback.Outcome {
	return fallback.Outcome{Started: true, Report: backend.Report{Text: "VERDICT: PASS", Failure: &backend.Failure{Class: class, Message: "boom"}}}
}

// take runs one row, which must be that one, and returns its prompt and whether the agent was blamed.
func take(t *testing.T, seat *Seat, id string, outcome fallback.Outcome) (prompt string, blame bool) {
	t.Helper()
	job, row, _ := seat.Next(t.Context(), fallback.Job{Dir: seat.audit.config.Dir})
	if row != "row "+id {
		t.Fatalf("got row %q, want %q", row, id)
	}
	_, blame = seat.Finish(t.Context(), outcome, false)
	return job.Prompt, blame
}

func expectEnd(ctx context.Context, t *testing.T, a *Audit, state State, tally string) {
	t.Helper()
	summary := a.Close(ctx)
	if stored, err := Inspect(a.config); summary.State != state || summary.Tally() != tally || err != nil || stored.Message != summary.Message {
		t.Fatalf("got %+v, and later %+v, %v; want %s with %s", summary, stored, err, state, tally)
	}
}

func TestBadRowBacksOffAloneReturnsAndAtLastFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, configFor(t, "bad", "good"))
		seat, began := a.Join("A", ledger.StageAudit), time.Now()
		_, blame := take(t, seat, "bad", fails(backend.FailureOther))
		take(t, seat, "good", says("VERDICT: FAIL"))
		if s := a.Summary(); blame || time.Since(began) != 0 || s.Tally() != "1 backoff, 1 audited (unreviewed)" || s.Failures[0].Why != "boom" || s.ETASecs != 600 {
			t.Fatalf("blame %v, %+v", blame, s)
		}
		if prompt, _ := take(t, seat, "bad", says("All fine.")); !strings.Contains(prompt, `"diagnostics":"boom"`) {
			t.Fatalf("the retry is not told why: %s", prompt)
		}
		take(t, seat, "bad", says("VERDICT: PASS\nEVIDENCE: missing.go:1"))
		if _, _, more := seat.Next(t.Context(), fallback.Job{}); more || time.Since(began) != 20*time.Minute {
			t.Fatalf("more is %v after %v", more, time.Since(began))
		}
		expectEnd(t.Context(), t, a, StateDeadlock, "1 audited (unreviewed), 1 failed")
	})
}

func TestLimitsAndLoginsAreNeverHeldAgainstARow(t *testing.T) {
	config := configFor(t, "a")
	config.MaxFailures = 1
	a := open(t, config)
	seat, unstarted := a.Join("A", ledger.StageAudit), fails(backend.FailureOther)
	unstarted.Started = false
	for _, outcome := range []fallback.Outcome{fails(backend.FailureLimit), fails(backend.FailureAuth), unstarted} {
		if _, blame := take(t, seat, "a", outcome); !blame {
			t.Errorf("%+v is not held against the agent", outcome.Failure)
		}
	}
	seat.Leave()
	expectEnd(t.Context(), t, a, StateDeadlock, "1 pending")
}

func TestRowThatTheWatchdogCutsOffIsNotTriedForever(t *testing.T) {
	config := configFor(t, "a")
	config.MaxFailures = 1
	a, cutOff := open(t, config), fails(backend.FailureOther)
	cutOff.Cancelled = true
	take(t, a.Join("A", ledger.StageAudit), "a", cutOff)
	expectEnd(t.Context(), t, a, StateDeadlock, "1 failed")
}

func TestOnlyAgreementFinishesAReviewedRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := configFor(t, "a", "b")
		config.Reviewed, config.MaxFailures = true, 5
		a := open(t, config)
		auditor, reviewer := a.Join("A", ledger.StageAudit), a.Join("R", ledger.StageReview)
		take(t, auditor, "a", says("VERDICT: UNCERTAIN"))
		take(t, auditor, "b", says("VERDICT: SKIP"))
		for _, review := range []string{"REVIEWER_VERDICT: DISAGREE\nNOTES: look again", "REVIEWER_VERDICT: UNCERTAIN look again"} {
			take(t, reviewer, "a", says(review))
			if prompt, _ := take(t, auditor, "a", says("VERDICT: FAIL")); !strings.Contains(prompt, `"reviewer_notes":"look again"`) {
				t.Fatalf("the notes did not come back: %s", prompt)
			}
		}
		take(t, auditor, "b", says("VERDICT: SKIP generated code"))
		take(t, reviewer, "a", says("VERDICT: PASS"))
		take(t, auditor, "a", says("VERDICT: FAIL"))
		take(t, reviewer, "a", says("REVIEWER_VERDICT: AGREE"))
		expectEnd(t.Context(), t, a, StateComplete, "1 reviewed, 1 skipped")
		if rows, _ := ledger.Read(config.Ledger); rows[0].Failures != 3 || rows[1].Failures != 1 || rows[1].Field("notes") != "generated code" {
			t.Fatalf("got %+v", rows)
		}
	})
}

func TestFileIsCurrentWithinSecondsAndStopWritesNoReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := configFor(t, "a", "b")
		a := open(t, config)
		take(t, a.Join("A", ledger.StageAudit), "a", says("VERDICT: PASS"))
		time.Sleep(2 * time.Second)
		if text, _ := os.ReadFile(config.Ledger); !strings.Contains(string(text), `"verdict": "PASS"`) {
			t.Fatalf("the file is behind: %s", text)
		}
		expectEnd(stopped(), t, a, StateStopped, "1 pending, 1 audited (unreviewed)")
		if _, err := os.Stat(config.Report); err == nil {
			t.Fatal("a stopped audit has a report")
		}
	})
}
