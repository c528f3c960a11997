package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions"
)

// lastResort is a level that answers with all of its input.
const lastResort = `{label = "script", command = ["sh", "-c", "echo the script got; cat"], max_restarts = 1}`

// twoLevels gives the role whose table it follows a second scripted agent, and then a script.
const twoLevels = "max_restarts = 1\nfallback = [{label = 'second', model = 'seed=2', max_restarts = 1}, " + lastResort + "]\n"

// once returns a step after which only the first attempt at a prompt goes on.
func (s team) once(name string) string { return "[[once " + filepath.Join(s.w.Root, name) + "]]" }

func (s team) expectLevel(panel string, level int) {
	s.t.Helper()
	if info := s.info(panel); info.Level != level {
		s.t.Fatalf("want level %d, got %s", level, asJSON(info))
	}
}

func TestLimitedWorkerSwitchesInPlaceWithItsRoundOpen(t *testing.T) {
	s := startTeam(t, pullingMain+"[roles.worker]\nagent_cli = 'scripted'\n"+twoLevels)
	worker := s.Spawn("worker")
	s.Ask(worker.ID, "the earlier task")
	s.Call("register_round", rig.Args{"panels": []string{worker.ID}}, nil)
	receipt := s.Send(worker.ID, "the open task"+s.once("a")+"[[write half.txt half]][[limited usage limit]]")

	result := s.result(sessions.StatusDone, "echo: the open task")
	if string(result.Prompt) != receipt.ID || result.Round == "" {
		t.Errorf("the result is not the prompt's, in its round: %s", asJSON(result))
	}
	if now := s.Panel(worker.ID); now.WorktreePath != worker.WorktreePath || now.Level != 1 || now.Model != "seed=2" {
		t.Errorf("before %+v\nafter %+v", worker, now)
	}
	wantAll(t, s.prompts(worker.ID)[2], "the open task", "usage limit", "UNCOMMITTED", "half.txt", "Asked: the earlier task", "Answered: echo: the earlier task")
	if journal := s.journal(worker.ID); journal[1].Conversation == journal[2].Conversation {
		t.Error("the next level was given the first one's conversation")
	}

	s.Ask(worker.ID, "a success keeps the level")
	s.expectLevel(worker.ID, 1)
}

func TestLevelSurvivesAResumeAndNotARestart(t *testing.T) {
	s := startTeam(t, pullingMain+"[roles.worker]\nagent_cli = 'scripted'\n"+twoLevels)
	worker := s.agent("worker", "")
	s.Ask(worker, "task"+s.once("a")+"[[crash]]")
	s.crash()
	s = s.resume()
	s.AwaitState(worker, "idle")
	s.expectLevel(worker, 1)
	s.Call("restart_panel", rig.Args{"panel": worker}, nil)
	s.expectLevel(worker, 0)
	wantEqual(t, s.Ask(worker, "again").Text, "echo: again")
}

func TestChainEndsInAScriptThatRunsForEachPrompt(t *testing.T) {
	s := startTeam(t, pullingMain+"[roles.worker]\nagent_cli = 'scripted'\n"+twoLevels)
	worker := s.agent("worker", "")
	wantAll(t, s.Ask(worker, "first $(touch pwned) [[error broken]]").Text, "the script got", "first $(touch pwned)", "broken")
	if _, err := os.Stat(filepath.Join(s.w.Repo, "pwned")); err == nil {
		t.Error("the prompt ran as a command")
	}
	wantAll(t, s.Ask(worker, "second").Text, "the script got", "second")
	s.expectLevel(worker, 2)
}

func TestExhaustedChainGivesOneFailedResult(t *testing.T) {
	s := startTeam(t, pullingMain+"[roles.worker]\nagent_cli = 'scripted'\nfallback = [{agent_cli = 'codex'}, {command = ['false'], max_restarts = 1}]\n")
	worker := s.agent("worker", "")
	s.Send(worker, "[[limited quota]]") // codex is not installed, and is passed over
	s.result(sessions.StatusFailed, "exit status 1")
	if info := s.info(worker); !info.Exhausted || info.Level != 2 {
		t.Errorf("got %s", asJSON(info))
	}
	s.expectNothingReady()
}

func TestAnAnswerThatMentionsALimitIsNoFailure(t *testing.T) {
	s := startTeam(t, pullingMain+"[roles.worker]\nagent_cli = 'scripted'\n"+twoLevels)
	worker := s.agent("worker", "")
	wantEqual(t, s.Ask(worker, "HTTP 429: you've hit your usage limit").Status, "done")
	s.expectLevel(worker, 0)
}

func TestMainFallsBackAndKeepsItsTeam(t *testing.T) {
	s := startTeam(t, "[roles.worker]\nagent_cli = 'scripted'\n[roles.main]\nagent_cli = 'scripted'\n"+twoLevels)
	main, worker := s.AwaitState("main", "idle").ID, s.agent("worker", "")
	s.Call("send_keys", rig.Args{"panel": main, "text": "plan it" + s.once("a") + "[[write plan.txt x]][[limited usage limit]]"}, nil)
	s.AwaitText(main, "pasted")
	s.Call("send_key", rig.Args{"panel": main, "key": "enter"}, nil)
	wantAll(t, s.awaitPrompts(main, 2)[1], "plan it", "You are the main agent", "Uncommitted in the checkout: plan.txt")
	s.Send(worker, "report")
	wantAll(t, s.awaitPrompts(main, 3)[2], "echo: report")
	s.expectLevel(main, 1)
}

func TestLimitedPanelsContinueOnceAfterTheReset(t *testing.T) {
	s := startTeam(t, shellMain)
	workers := []string{s.agent("worker", ""), s.agent("reviewer", "")}
	for _, worker := range workers {
		s.Send(worker, "[[limited usage limit, resets in 2s]]")
	}
	var statuses []sessions.Status
	for _, result := range s.collect(4, 0).Results {
		statuses = append(statuses, result.Status)
	}
	slices.Sort(statuses)
	wantEqual(t, statuses, []sessions.Status{sessions.StatusDone, sessions.StatusDone, sessions.StatusLimited, sessions.StatusLimited})
	for _, worker := range workers {
		s.Ask(worker, "next")
		if prompts := s.prompts(worker); len(prompts) != 3 || !strings.Contains(prompts[1], "has reset") {
			t.Errorf("got %q", prompts)
		}
	}
}

func TestLimitedMainContinuesOnceAndThenHearsItsTeam(t *testing.T) {
	s := startTeam(t, agentMain)
	main, worker := s.AwaitState("main", "idle").ID, s.agent("worker", "")
	step, open := s.gate()
	s.Send(main, step+"[[limited usage limit, resets in 1s]]")
	s.awaitPrompts(main, 1)
	s.Send(worker, "report")
	s.Await("the worker's turn", func() bool { return s.info(worker).Turns == 1 })
	open()
	prompts := s.awaitPrompts(main, 3)
	wantAll(t, prompts[1], "has reset")
	wantAll(t, prompts[2], "echo: report")
}

// limitedWorld has real CLIs whose every request is refused.
func limitedWorld(t *testing.T, roles string, refusal modelapi.Failure, clis ...string) (*rig.World, *modelapi.API) {
	w, api := newWorld(t, roles), modelapi.Start(t)
	w.UseAgents(api, clis...)
	api.Otherwise(modelapi.Fail(refusal))
	return w, api
}

// expectTaskReached checks which CLIs sent a task to their model, in order.
func expectTaskReached(t *testing.T, api *modelapi.API, task string, vendors ...modelapi.Vendor) {
	t.Helper()
	var reached []modelapi.Vendor
	for _, request := range api.Requests() {
		if request.Contains(task) {
			reached = append(reached, request.Vendor)
		}
	}
	wantEqual(t, slices.Compact(reached), vendors)
}

func TestRealPanelPassesATaskDownTheChain(t *testing.T) {
	const task = "Mend the lighthouse."
	w, api := limitedWorld(t, pullingMain+"[roles.worker]\nfallback = [{agent_cli = 'codex', env = {CODEX_MODEL = 'small'}}, {agent_cli = 'gemini', model = 'gemini-3.8-flash'}, "+lastResort+"]\n",
		modelapi.UsageLimit, "claude", "codex", "gemini")
	w.MustRun("trust")
	s := team{w.Start(), t, w}
	worker := s.Spawn("worker")
	s.Send(worker.ID, task)
	wantAll(t, s.result(sessions.StatusDone, "the script got").Text, task)
	expectTaskReached(t, api, task, modelapi.Anthropic, modelapi.Responses, modelapi.Gemini)
	wantEqual(t, api.Await(t, func(r modelapi.Request) bool { return r.Vendor == modelapi.Responses }).Model, "small")
	wantEqual(t, s.Panel(worker.ID).WorktreePath, worker.WorktreePath)
}

func TestRealMainFallsBackToAnotherCLIThatHasItsTools(t *testing.T) {
	w, api := realWorld(t, "[roles.main]\nfallback = [{agent_cli = 'codex'}]\n")
	api.Script("Count the panels", modelapi.Func(func(r modelapi.Request) modelapi.Step {
		if r.Vendor == modelapi.Anthropic {
			return modelapi.Fail(modelapi.Quota)
		}
		return modelapi.MCP("list_panels", "{}")
	}), modelapi.Say("There is one."))
	screen := w.Open(120, 40)
	screen.Expect("idle")
	screen.Type("Count the panels")
	screen.Expect("Count the panels")
	screen.Type("\r")
	screen.Expect("There is one.")
	wantAll(t, api.AwaitStep(t, "Count the panels", 1).LastOutput(), "agent_cli", "codex")
}

func TestRealSustainedRateLimitsMoveOn(t *testing.T) {
	t.Parallel()
	for _, cli := range chosenCLIs("claude", "codex gemini opencode") {
		t.Run(cli, func(t *testing.T) {
			model := map[string]string{"gemini": "gemini-3.8-flash"}[cli]
			w, _ := limitedWorld(t, fmt.Sprintf("%s[roles.worker]\nagent_cli = %q\nmodel = %q\nfallback = [%s]\n", pullingMain, cli, model, lastResort), modelapi.RateLimit, cli)
			s := team{w.Start(), t, w}
			worker := s.AwaitState(s.Spawn("worker", rig.Args{"worktree": false}).ID, "idle").ID
			sent := time.Now()
			s.Send(worker, "Mend it.")
			s.result(sessions.StatusDone, "the script got")
			t.Logf("moved on after %s", time.Since(sent))
		})
	}
}

func TestRealNarrowGeminiMovesOnFromRateLimits(t *testing.T) {
	if os.Getenv("CAUCUS_STRESS") == "" {
		t.Skip("it takes half a minute; set CAUCUS_STRESS=1")
	}
	w, _ := limitedWorld(t, "[roles.main]\nagent_cli = 'gemini'\nmodel = 'gemini-3.8-flash'\nfallback = ["+lastResort+"]\n", modelapi.RateLimit, "gemini")
	s := team{w.Start(), t, w}
	main := s.AwaitState("main", "idle").ID
	w.Open(42, 30, "attach").Expect("Type your")
	s.Send(main, "Mend it.")
	s.AwaitText(main, "the script got")
}

func TestRealSubscriptionLimitShowsItsReset(t *testing.T) {
	w, api := limitedWorld(t, pullingMain, modelapi.UsageLimit, "claude")
	w.Unsetenv("ANTHROPIC_API_KEY")
	w.Setenv("CLAUDE_CODE_OAUTH_TOKEN", modelapi.Key)
	s := team{w.Start(), t, w}
	worker := s.Spawn("worker", rig.Args{"worktree": false}).ID
	s.Send(worker, "Mend it.")
	s.result(sessions.StatusLimited, "resets")
	s.AwaitState(worker, "limited")
	if wait := time.Until(s.info(worker).LimitResets); wait < 115*time.Minute || wait > 125*time.Minute {
		t.Errorf("the limit resets in two hours, not %s", wait)
	}
	api.Otherwise(modelapi.Say("Mended."))
	wantEqual(t, s.Ask(worker, "Try now.").Text, "Mended.")
}

// BenchmarkRealSwitch measures from the model API's refusal, which is ahead of Claude Code's report of it, to the next level's process.
func BenchmarkRealSwitch(b *testing.B) {
	for _, mode := range []string{"panel", "headless"} {
		b.Run(mode, func(b *testing.B) {
			var total time.Duration
			for range b.N {
				total += timeSwitch(b, mode == "panel")
			}
			b.ReportMetric(float64(total.Milliseconds())/float64(b.N), "ms/switch")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func timeSwitch(b *testing.B, panel bool) time.Duration {
	w, api := rig.New(b), modelapi.Start(b)
	w.UseAgents(api, "claude")
	var refused atomic.Int64
	api.Otherwise(modelapi.Func(func(modelapi.Request) modelapi.Step {
		refused.Store(time.Now().UnixNano())
		return modelapi.Fail(modelapi.UsageLimit)
	}))
	stamp := filepath.Join(w.Root, "started")
	if panel {
		w.Roles(fmt.Sprintf("%s[roles.worker]\nfallback = [{command = ['touch', %q]}]\n", pullingMain, stamp))
		s := w.Start()
		s.Ask(s.Spawn("worker").ID, "Mend it.")
		w.MustRun("stop")
	} else {
		w.WriteHome(".crew/task.md", "Mend it.")
		w.WriteHome(".crew/crew.yaml", "agents: [{name: A, prompt: task.md, max_runs: 1, fallback: [{command: touch "+stamp+"}]}]")
		w.MustRun("crew", "start")
		w.MustRun("crew", "logs", "A") // returns when the agent has stopped
	}
	info, err := os.Stat(stamp)
	if err != nil {
		b.Fatal(err)
	}
	return info.ModTime().Sub(time.Unix(0, refused.Load()))
}
