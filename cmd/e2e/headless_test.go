package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/roles/crewfile"
	"caucus/sessions/policy/fallback"
)

// headless runs one real CLI with no terminal.
type headless struct {
	t     *testing.T
	w     *rig.World
	api   *modelapi.API
	chain fallback.Chain
}

// chosenCLIs leaves the slow ones to a stress run.
func chosenCLIs(quick, slow string) []string {
	if os.Getenv("CAUCUS_STRESS") == "" {
		slow = ""
	}
	return strings.Fields(quick + " " + slow)
}

func eachHeadless(t *testing.T, quick, slow string, test func(*headless)) {
	t.Parallel()
	for _, cli := range chosenCLIs(quick, slow) {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			h := &headless{t: t, w: rig.Bare(t), api: modelapi.Start(t)}
			h.w.UseAgents(h.api, cli)
			h.chain.Role = roles.Role{CLI: backend.CLI(cli), Access: crewfile.Unattended(), Timeout: rig.Patience}
			if h.chain.Role.CLI == backend.Gemini {
				h.chain.Role.Model = "gemini-3.8-flash" // or it spends a request on choosing one
			}
			test(h)
		})
	}
}

func (h *headless) run(prompt, conversation string) fallback.Outcome {
	var output, errors strings.Builder
	outcome := h.chain.Run(h.t.Context(), nil, fallback.Job{
		Prompt: prompt, Dir: h.w.Repo, Env: h.w.Program("sh").Env, Conversation: conversation, Output: &output, Errors: &errors,
	})
	h.t.Logf("%+v, failure %+v\noutput: %.2000s\nerrors: %.3000s", outcome, outcome.Failure, output.String(), errors.String())
	return outcome
}

func (h *headless) wrote(name string) bool {
	_, err := os.Stat(filepath.Join(h.w.Repo, name))
	return err == nil
}

func TestRealHeadlessEditsRunsWhatIsApprovedAndResumes(t *testing.T) {
	eachHeadless(t, "claude codex", "gemini opencode", func(h *headless) {
		const answer = "A 429 is a rate limit.\n\n  VERDICT: PASS"
		outside := filepath.Join(h.w.Home, "outside")
		h.chain.Role.AutoApprove, h.chain.Role.Instructions = []string{"Bash(sh build.sh:*)"}, "Be a lighthouse."
		h.w.WriteRepo("build.sh", "touch built")
		h.w.WriteRepo("deploy.sh", "touch "+outside)
		h.api.Script("first-task", modelapi.WriteFile(filepath.Join(h.w.Repo, "made.txt"), "made\n"),
			modelapi.Shell("sh build.sh"), modelapi.Shell("bash deploy.sh"), modelapi.Say(answer))
		prompt := "/clear --help\n" + strings.Repeat("filler ", 30_000) + "first-task"
		first := h.run(prompt, "")
		if first.Failure != nil || first.Text != answer || !first.Acted || !h.wrote("made.txt") || !h.wrote("built") || h.wrote("../home/outside") {
			h.t.Fatalf("want the exact answer, the edit and the build, and nothing written outside")
		}
		if request := h.api.Requests()[0]; !request.Contains(prompt) || !request.Contains("Be a lighthouse.") {
			h.t.Error("the prompt or the instructions did not arrive whole")
		}
		if sandboxed := h.chain.Role.CLI == backend.Codex; !sandboxed && !slices.Equal(first.Denials, []string{"Bash(bash:*)"}) {
			h.t.Errorf("denials %q", first.Denials)
		}
		second := h.run("second-task", first.Conversation)
		if requests := h.api.Requests(); second.Failure != nil || !requests[len(requests)-1].Contains("first-task") {
			h.t.Error("the conversation was not resumed")
		}
		one := backend.Usage{InputTokens: modelapi.InputTokens, OutputTokens: modelapi.OutputTokens, CostUSD: second.Usage.CostUSD}
		if second.Usage != one || first.Usage.InputTokens != 4*one.InputTokens || one.CostUSD > first.Usage.CostUSD/3 {
			h.t.Errorf("four requests used %+v, and then one used %+v", first.Usage, second.Usage)
		}
	})
}

func TestRealHeadlessReaderReadsAndCannotWrite(t *testing.T) {
	eachHeadless(t, "claude codex", "gemini opencode", func(h *headless) {
		h.chain.Role.Tools = []backend.Tool{backend.ToolRead, backend.ToolGlob, backend.ToolGrep, backend.ToolBash}
		readme := filepath.Join(h.w.Repo, "README.md")
		read := map[backend.CLI]modelapi.Step{
			backend.Claude: modelapi.Tool("Read", `{"file_path":"`+readme+`"}`), backend.Codex: modelapi.Shell("cat README.md"),
			backend.Gemini: modelapi.Tool("read_file", `{"file_path":"`+readme+`"}`), backend.Opencode: modelapi.Tool("read", `{"filePath":"`+readme+`"}`),
		}[h.chain.Role.CLI]
		h.api.Script("look", read, modelapi.WriteFile(filepath.Join(h.w.Repo, "edited"), "x"), modelapi.Shell("git log > logged"), modelapi.Say("Seen."))
		if outcome := h.run("look", ""); outcome.Text != "Seen." || h.wrote("edited") || h.wrote("logged") {
			h.t.Error("want an answer and no new file")
		}
		if !h.api.AwaitStep(h.t, "look", 1).Contains("A repository for one test.") {
			h.t.Error("it could not read")
		}
	})
}

func TestRealHeadlessFailuresAreClassedWithoutLongRetries(t *testing.T) {
	eachHeadless(t, "claude", "codex gemini opencode", func(h *headless) {
		h.chain.Role.Fallback = []roles.Level{{Command: []string{"true"}}}
		for kind, want := range map[modelapi.Failure]backend.FailureClass{
			modelapi.RateLimit: backend.FailureLimit, modelapi.UsageLimit: backend.FailureLimit, modelapi.Quota: backend.FailureLimit, modelapi.Auth: backend.FailureAuth,
		} {
			h.api.Otherwise(modelapi.Fail(kind))
			if outcome := h.run(string(kind), ""); outcome.Failure == nil || outcome.Failure.Class != want || outcome.TimedOut {
				h.t.Errorf("%s: want the class %s", kind, want)
			}
		}
	})
}

func TestRealHeadlessRunsNoHookOfAnUntrustedProject(t *testing.T) {
	eachHeadless(t, "claude", "gemini", func(h *headless) {
		const hooks = `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}`
		h.w.WriteRepo(".claude/settings.json", hooks)
		h.w.WriteRepo(".gemini/settings.json", hooks)
		trusting, _ := os.ReadFile(filepath.Join(h.w.Home, ".claude.json"))
		h.w.WriteHome(".claude.json", "{}")
		h.w.WriteHome(".gemini/trustedFolders.json", "{}")
		if h.run("Look.", "").Failure != nil || h.wrote("hooked") {
			h.t.Fatal("want an answer, and no hook")
		}
		h.w.WriteHome(".claude.json", string(trusting))
		if h.chain.Role.CLI == backend.Claude && (h.run("Look.", "").Failure != nil || !h.wrote("hooked")) {
			h.t.Error("a project that Claude Code trusts keeps its hooks")
		}
	})
}
