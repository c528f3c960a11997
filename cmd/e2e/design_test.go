package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/design"
)

// designWorld has an idea, and a plugin "fake" that runs the script named for its step.
func designWorld(t *testing.T, writer, reviewer string) *rig.World {
	w := newWorld(t, "")
	w.WriteHome(".crew/cli.d/fake.sh", `cli_fake_check() { :; }; cli_fake_run() { . "$HOME/$DESIGN_STEP"; }`)
	w.WriteHome("writer", writer)
	w.WriteHome("reviewer", reviewer)
	w.MustRun("design", "init", "A lighthouse")
	w.Setenv("CREW_AGENT", "fake")
	return w
}

func wantExit(t *testing.T, out rig.Output, code int, parts ...string) {
	t.Helper()
	if out.Code != code {
		t.Fatalf("want exit %d, got %s", code, out)
	}
	wantAll(t, out.Stdout+out.Stderr, parts...)
}

func designStatus(t *testing.T, w *rig.World) (status design.Status) {
	t.Helper()
	must(t, json.Unmarshal([]byte(w.MustRun("design", "status", "--format", "json")), &status))
	return status
}

const (
	growPlan   = "echo more >> .design/plan.md"
	passReview = "echo 'PASS: true' > .design/review.md"
	sameIssue  = "echo '#1 **[GAP]**: No lamp' > .design/review.md"
)

func TestDesignExitCodes(t *testing.T) {
	for name, c := range map[string]struct {
		writer, reviewer, args string
		code                   int
	}{
		"passed":    {growPlan, passReview, "review", 0},
		"limit":     {growPlan, sameIssue, "--max-iter 2 review", 1},
		"no lamp":   {growPlan, "echo no lamp >&2; exit 9", "review", 1},
		"Stale":     {"echo same > .design/plan.md", sameIssue, "review", 2},
		"Conflict":  {growPlan, sameIssue, "review --max-iter 9", 3},
		"Would":     {"exit 1", "", "--dry-run review", 0},
		"npm":       {growPlan, passReview, "review --agent codex", 1},
		"--max-ite": {growPlan, passReview, "review --max-iter 0", 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := designWorld(t, c.writer, c.reviewer)
			must(t, os.Symlink("caucus", filepath.Join(w.Bin, "design")))
			wantExit(t, rig.Finish(w.Program("design", strings.Fields(c.args)...)), c.code, name)
		})
	}
}

func TestDesignIsWatchedAndContinuesAfterAKill(t *testing.T) {
	w := designWorld(t, growPlan, `echo $$ > "$HOME/pid"; echo reading the plan; exec sleep 1000`)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		review := w.Open(100, 20, "design", "review")
		review.Expect("the reviewer (")
		w.Open(160, 30, "attach").Expect("reading the plan")
		wantExit(t, w.Run("design", "review"), 1, "a review is running")
		wantExit(t, w.Run("design", "reset", "--force"), 1, "a review is running")
		must(t, review.Process().Signal(signal))
		if code := review.Wait(); signal == syscall.SIGINT && code != 130 {
			t.Fatalf("exit %d", code)
		}
		wantEqual(t, designStatus(t, w).State, design.Interrupted)
	}
	w.WriteHome("reviewer", passReview)
	wantExit(t, w.Run("design", "review"), 0, "Continuing at iteration 1, with the reviewer")
	wantEqual(t, w.Read(w.Repo, ".design/plan.md"), "more\n")
	if pid, _ := strconv.Atoi(strings.TrimSpace(w.Read(w.Home, "pid"))); running(pid) {
		t.Error("the killed review's agent still runs")
	}
}

func TestDesignAsksBeforeItReplacesDeletesOrRunsAFilesCommand(t *testing.T) {
	w := designWorld(t, growPlan, passReview)
	w.MustRun("design", "review")
	wantExit(t, w.Run("design", "init", w.WriteRepo("idea.md", "\ufeffA harbour\r\n")), 1, "--force")
	wantExit(t, w.Run("design", "reset"), 1, "nothing was deleted")
	wantEqual(t, designStatus(t, w).State, design.Passed)
	w.MustRun("design", "init", "--force", "idea.md")
	reset := w.Command("design", "reset")
	reset.Stdin = strings.NewReader("y\n")
	wantExit(t, rig.Finish(reset), 0)
	wantEqual(t, designStatus(t, w), design.Status{Idea: "A harbour", State: design.NotStarted, OpenIssues: []string{}})

	w.Unsetenv("CREW_AGENT")
	w.WriteRepo(".design/design.yaml", "agent: fake\nwriter_agent: {command: sh writer.sh}\nmax_iteration: 1\n")
	wantExit(t, w.Run("design", "review"), 1, `design.yaml:3: unknown key "max_iteration"; did you mean "max_iterations"?`)
	w.WriteRepo(".design/design.yaml", "agent: fake\nwriter_agent: {command: sh writer.sh}\n")
	w.WriteRepo("writer.sh", growPlan)
	wantExit(t, w.Run("design", "review"), 1, "caucus trust")
	w.MustRun("trust")
	w.MustRun("design", "review")
}

func TestDesignFallsBackStaysThereAndShowsNoKey(t *testing.T) {
	w := designWorld(t, growPlan, `if [ "$(wc -l < .design/plan.md)" -lt 2 ]; then `+sameIssue+"; else "+passReview+"; fi")
	w.Link("wc")
	w.Unsetenv("CREW_AGENT")
	w.Setenv("SOME_KEY", "a-key-that-must-not-be-shown")
	w.WriteRepo(".design/design.yaml", "agent: fake\nwriter_agent: {command: sh limited, max_restarts: 3, fallback: [{type: fake}]}\n")
	w.WriteRepo("limited", `echo tried >> tries; echo "You've hit your usage limit for $SOME_KEY" >&2; exit 1`)
	w.MustRun("trust")
	wantExit(t, w.Run("design", "review"), 0, "usage limit for [hidden]", "passed review in iteration 2")
	wantEqual(t, w.Read(w.Repo, "tries"), "tried\n")
}

func TestDesignOverMCPNeverReplacesAnIdea(t *testing.T) {
	w := newWorld(t, "")
	call := func(tool, arguments string) string { return callCrewTool(w, tool, arguments) }
	wantAll(t, call("design_status", "{}"), `"isError":true`, "design init")
	wantAll(t, call("design_init", `{"idea":"`+strings.Repeat("é", design.MaxIdea+1)+`"}`), `"isError":true`, "limit")
	wantAll(t, call("design_init", `{"idea":"README.md"}`), `"idea":"README.md"`) // an idea, and never a file's name
	wantAll(t, call("design_init", `{"idea":"A harbour"}`), `"isError":true`, "another idea")
	wantAll(t, call("design_status", "{}"), `"idea":"README.md"`, `"state":"not started"`)
}

func TestRealDesignClaudeWritesAndCodexReviews(t *testing.T) {
	w, api := newWorld(t, ""), modelapi.Start(t)
	w.UseAgents(api, "claude", "codex")
	w.MustRun("design", "init", "A lighthouse")
	plan, review := filepath.Join(w.Repo, ".design/plan.md"), filepath.Join(w.Repo, ".design/review.md")
	api.Script("Write the whole plan", modelapi.Func(func(r modelapi.Request) modelapi.Step {
		if r.Contains("No lamp") {
			args, _ := json.Marshal(map[string]string{"file_path": plan})
			return modelapi.Tool("Read", string(args))
		}
		return modelapi.WriteFile(plan, "A tower.\n")
	}), modelapi.Func(func(r modelapi.Request) modelapi.Step {
		if r.Contains("No lamp") {
			return modelapi.WriteFile(plan, "A tower with a lamp.\n")
		}
		return modelapi.Say("Written.")
	}), modelapi.Say("Revised."))
	api.Script("Write your review", modelapi.Func(func(r modelapi.Request) modelapi.Step {
		if r.Contains("A tower with a lamp.") && r.Vendor == modelapi.Responses {
			return modelapi.WriteFile(review, "PASS: true\n")
		}
		return modelapi.WriteFile(review, "#1 **[GAP]**: No lamp\nPASS: false\n")
	}), modelapi.Say("Reviewed."))
	wantExit(t, w.Run("design", "review"), 0, "passed review in iteration 2")
	wantEqual(t, w.Read(w.Repo, ".design/history/plan_v1.md"), "A tower.\n")
}
