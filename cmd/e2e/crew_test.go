package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/loop"
)

// crew is a project with a crew.yaml.
type crew struct {
	*rig.World

	t *testing.T
}

const crewTask = "Mend the lighthouse."

func bareCrew(t *testing.T) crew {
	t.Helper()
	c := crew{newWorld(t, ""), t}
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(c.Dir, ".crew", "*", "*.log"))
			for _, log := range logs {
				t.Logf("%s\n%.4000s", log, c.Read(log))
			}
		}
		c.Run("crew", "stop")
	})
	return c
}

func newCrew(t *testing.T, config string) crew {
	t.Helper()
	c := bareCrew(t)
	c.WriteRepo(".crew/task.md", crewTask+"\n")
	c.configure(config)
	return c
}

func (c crew) configure(config string) {
	c.t.Helper()
	c.WriteRepo(".crew/crew.yaml", config)
	c.MustRun("trust")
}

// program puts a shell script on the PATH.
func (c crew) program(name, script string) {
	c.t.Helper()
	// A child writes it: a descriptor of ours could be held open by another test's fork, and the script be "busy".
	c.MustRunProgram("sh", "-c", `printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0"`, filepath.Join(c.Bin, name), script)
}

func (c crew) agent(name string) loop.AgentStatus {
	c.t.Helper()
	var status struct{ Agents []loop.AgentStatus }
	must(c.t, json.Unmarshal([]byte(c.MustRun("crew", "status", "--format", "json")), &status))
	for _, agent := range status.Agents {
		if agent.Name == name {
			return agent
		}
	}
	c.t.Fatalf("no agent %s in %s", name, asJSON(status))
	return loop.AgentStatus{}
}

// await looks again and again, since a crew that has ended has no events to follow.
func (c crew) await(name string, done func(loop.AgentStatus) bool) loop.AgentStatus {
	c.t.Helper()
	deadline := time.Now().Add(rig.Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		agent := c.agent(name)
		if done(agent) {
			return agent
		} else if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting, with %s", asJSON(agent))
		}
		time.Sleep(pause)
	}
}

func (c crew) awaitLine(name, line string) loop.AgentStatus {
	c.t.Helper()
	return c.await(name, func(a loop.AgentStatus) bool { return strings.HasPrefix(a.LastLine, line) })
}

// finish starts an agent and follows its log to its end.
func (c crew) finish(name string, want loop.State) (agent loop.AgentStatus, log string) {
	c.t.Helper()
	c.MustRun("crew", "start", name)
	log = c.MustRun("crew", "logs", "-n", "500", name)
	if agent = c.agent(name); agent.State != want {
		c.t.Fatalf("want %s, got %s", want, asJSON(agent))
	}
	return agent, log
}

func (c crew) fails(because string, args ...string) {
	c.t.Helper()
	if out := c.Run(append([]string{"crew"}, args...)...); out.Code != 1 || !strings.Contains(out.Stderr, because) {
		c.t.Fatalf("crew %q: want exit 1 and %q, got %s", args, because, out)
	}
}

func (c crew) has(path string) bool {
	_, err := os.Stat(filepath.Join(c.Repo, path))
	return err == nil
}

func TestCrewRunsItsPromptAfreshUntilMaxRuns(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, command: work 'two words', interval: 0, max_runs: 2, working_dirs: [src/**], env: {WHO: '${PERSON}-$$'}}]")
	c.program("work", `echo "$1 for $WHO"; cat; echo The second task. > .crew/task.md`)
	c.WriteRepo(".crew/shared/context.md", "Shared words.\n")
	c.WriteHome(".crew/.env", "PERSON=global\n")
	agent, log := c.finish("A", loop.Stopped)
	wantAll(t, log, "two words for global-$", "<shared-context>\nShared words.\n</shared-context>\n\n"+crewTask, "- src/**", "The second task.", "max_runs reached")
	wantEqual(t, agent.History.Runs, 2)
	wantAll(t, c.MustRun("crew", "cost"), "unknown")
}

func TestCrewTellsLimitsLoginsCrashesAndProseApart(t *testing.T) {
	c := newCrew(t, `
x-agent: &agent {prompt: task.md, interval: 0, max_restarts: 3, max_runs: 4, fallback: [{label: last, command: "false", max_restarts: 1}]}
agents:
  - {<<: *agent, name: LIMIT, env: {SAY: '{"type":"result","is_error":true,"api_error_status":429,"result":"Try later"}'}}
  - {<<: *agent, name: LOGIN, env: {SAY: '{"type":"result","is_error":true,"result":"Not logged in · Please run /login"}', CODE: 1}}
  - {<<: *agent, name: CRASH, env: {SAY: '{"type":"assistant","message":{"content":[{"type":"text","text":"429 usage limit"}]}}', CODE: 7}}
  - {<<: *agent, name: PROSE, env: {SAY: '{"type":"result","result":"The server said 429: usage limit"}'}}`)
	c.program("claude", `echo "$SAY"; exit ${CODE:-0}`)
	for name, want := range map[string]struct {
		state loop.State
		runs  int
		says  string
	}{
		"LIMIT": {loop.Exhausted, 2, "limit: Try later"}, "LOGIN": {loop.Exhausted, 2, "auth: Not logged in"},
		"CRASH": {loop.Exhausted, 4, "exit status 7"}, "PROSE": {loop.Stopped, 4, "done"},
	} {
		agent, log := c.finish(name, want.state)
		if wantAll(t, log, want.says); agent.History.Runs != want.runs || c.has(".crew/run/"+name+".exhausted") != (want.state == loop.Exhausted) {
			t.Errorf("%s: %s", name, asJSON(agent))
		}
	}
	wantEqual(t, c.Read(c.Repo, ".crew/run/LIMIT.fallback"), "1|last\n")
}

func TestCrewKeepsALevelUntilARestartAndLeaksNoKey(t *testing.T) {
	c := newCrew(t, `
agents:
  - name: A
    prompt: task.md
    interval: 600
    env: {ANTHROPIC_API_KEY: "${TEAM_KEY}", ANTHROPIC_MODEL: big, PLAIN: kept}
    fallback:
      - {type: gemini}
      - {label: script, command: report, env: {OWN_API_KEY: "${TEAM_KEY}"}}`)
	c.Setenv("TEAM_KEY", "a-long-secret-value")
	c.Setenv("ANTHROPIC_AUTH_TOKEN", "inherited")
	c.program("claude", `[ -e mended ] && echo back on claude && exit; echo rate limit >&2; exit 1`)
	c.program("report", `printf '\033]0;title\007report [%s] %s %s\n' "$ANTHROPIC_API_KEY$ANTHROPIC_MODEL$ANTHROPIC_AUTH_TOKEN" "$PLAIN" "$OWN_API_KEY"`)
	wantAll(t, c.Run("crew", "start").Stderr, "gemini is not on PATH")
	agent := c.awaitLine("A", "report")
	if agent.LastLine != "report [] kept [hidden]" || agent.Level != 2 || agent.Label != "script" {
		t.Fatalf("got %s", asJSON(agent))
	}
	wantAll(t, c.MustRun("crew", "start"), "Already running")
	c.WriteRepo("mended", "")
	c.MustRun("crew", "restart", "a")
	wantEqual(t, c.awaitLine("A", "back on claude").Level, 0)
	if log := c.Read(c.Repo, ".crew/logs/A.log"); strings.ContainsAny(log, "\x1b\a") || strings.Contains(log, "secret") || c.has(".crew/run/A.fallback") {
		t.Errorf("the log is %q, or the marker stayed", log)
	}
}

func TestCrewWithNoChainWaitsForItsLimitToReset(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, command: work, interval: 0, max_restarts: 1}]")
	c.program("work", "echo usage limit, try again in 2 hours >&2; exit 1")
	c.MustRun("crew", "start")
	wantAll(t, c.await("A", func(a loop.AgentStatus) bool { return a.State == loop.Limited }).Detail, "resets at")
}

func TestCrewTimeoutIsInheritedByEveryLevel(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, command: sleep 600, timeout: 0.1, max_restarts: 1, fallback: [{command: sleep 601, max_restarts: 1}]}]")
	agent, log := c.finish("A", loop.Exhausted)
	wantAll(t, log, "exit 124")
	wantEqual(t, agent.History.Timeouts, 2)
}

const twoSleepers = "agents: [{name: A, prompt: task.md, command: nap}, {name: B, prompt: task.md, command: nap}]"

// startSleepers returns the process that each of two agents has left running in the background.
func startSleepers(t *testing.T) (c crew, a, b int) {
	c = newCrew(t, twoSleepers)
	c.program("nap", `sleep 600 & printf 'child %s' $!; wait`)
	c.MustRun("crew", "start")
	child := func(name string) int {
		pid, err := strconv.Atoi(strings.TrimPrefix(c.awaitLine(name, "child").LastLine, "child "))
		must(t, err)
		return pid
	}
	return c, child("A"), child("B")
}

func TestCrewAgentStoppedByNameStaysStopped(t *testing.T) {
	c, a, b := startSleepers(t)
	wantAll(t, c.MustRun("crew", "ps"), fmt.Sprint("    ", a, " sleep 600"))
	c.MustRun("crew", "stop", "A")
	if running(a) || !running(b) || c.has(".crew/run/A.pid") {
		t.Fatal("want A's tree ended, and only that")
	}
	c.MustRun("crew", "restart", "B")
	wantEqual(t, c.agent("A").State, loop.Stopped)
	c.fails("the agents are A, B", "stop", "C")

	c.WriteRepo(".crew/crew.yaml", "agents: [broken")
	wantAll(t, c.MustRun("crew", "stop"), "Stopped B")
	c.WriteRepo(".crew/crew.yaml", twoSleepers)
	wantEqual(t, c.agent("B").State, loop.Stopped)
}

func TestCrewAfterACrashEndsItsOwnProcessesAndNoOthers(t *testing.T) {
	c, a, b := startSleepers(t)
	var session int
	_, err := fmt.Sscan(c.Read(c.Repo, ".crew/run/A.pid"), &session)
	must(t, err)
	must(t, syscall.Kill(session, syscall.SIGKILL))
	c.await("A", func(a loop.AgentStatus) bool { return a.State == loop.Stale })
	bystander := c.Program("sleep", "600")
	must(t, bystander.Start())
	c.WriteRepo(".crew/run/B.pid", fmt.Sprintln(bystander.Process.Pid, 1))

	c.MustRun("crew", "start", "A")
	if running(a) || !running(b) {
		t.Error("starting A should end what was left of A alone")
	}
	c.MustRun("crew", "stop")
	if running(b) || !running(bystander.Process.Pid) || c.agent("B").State != loop.Stopped {
		t.Error("want B's process ended, and the one in its PID file untouched")
	}
}

func TestCrewStartedTwiceAtOnceRunsOnce(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, command: echo ran, interval: 600, count: 2}]")
	outputs := make(chan rig.Output)
	for range 4 {
		cmd := c.Command("crew", "start")
		go func() { outputs <- rig.Finish(cmd) }()
	}
	for range 4 {
		if out := <-outputs; out.Code != 0 {
			t.Error(out)
		}
	}
	c.awaitLine("A-1", "ran")
	wantAll(t, c.MustRun("crew", "stop", "A"), "A-1, A-2")
	wantEqual(t, strings.Count(c.Read(c.Repo, ".crew/logs/A-1.log"), "ran\n"), 1)
}

func TestCrewStopsAtMaxCostAndOnNothingButDenials(t *testing.T) {
	c := newCrew(t, `
agents:
  - {name: SPENDER, prompt: task.md, interval: 0, max_cost: 1, env: {SAY: '"total_cost_usd":0.4,"usage":{"input_tokens":100,"output_tokens":7}'}}
  - {name: DENIED, prompt: task.md, interval: 0, env: {SAY: '"permission_denials":[{"tool_name":"Bash","tool_input":{"command":"cd web && npm test -- -u"}}]'}}`)
	c.program("claude", `echo "{\"type\":\"result\",\"result\":\"ok\",$SAY}"`)
	c.finish("SPENDER", loop.Stopped)
	wantAll(t, strings.Join(strings.Fields(c.MustRun("crew", "cost")), " "), "SPENDER claude 300 21 3 $1.20")
	c.finish("DENIED", loop.Stopped)
	wantAll(t, c.MustRun("crew", "status"), "max_cost reached", "only denials", `- "Bash(npm test:*)"`)
}

func TestCrewWatchdogActsOnAStuckAgent(t *testing.T) {
	const agents = "agents: [{name: A, prompt: task.md, command: %s, max_runs: 2, interval: 0, fallback: [{command: echo rescued}]}]\n"
	for name, test := range map[string]struct {
		command, settings, want string
		level                   int
	}{
		"silence":     {"sleep 600", "on_stuck: fallback, on_stuck_command: 'sh -c \"echo $CREW_AGENT_NAME > told\"'", "rescued", 1},
		"repetition":  {"circle", "on_stuck: stop, idle_timeout: 600", `printed "again" 10 times`, 0},
		"restart":     {"sleep 600", "on_stuck: restart", "run 2, on command", 0},
		"judged":      {"sleep 600", "on_stuck: stop, ai_judge: {enabled: true, command: 'echo VERDICT: STUCK'}", "stopped: stuck", 0},
		"vindication": {"await", "on_stuck: stop, ai_judge: {enabled: true, command: 'echo VERDICT: PRODUCTIVE'}", "max_runs", 0},
	} {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(test.settings, "idle_timeout") {
				test.settings += ", idle_timeout: 0.3"
			}
			c := newCrew(t, fmt.Sprintf(agents, test.command)+"watchdog: {enabled: true, check_interval: 0.05, "+test.settings+"}")
			c.program("circle", "yes again | head -n 12; sleep 600")
			c.program("await", "until grep -q 'judge says PRODUCTIVE' .crew/logs/A.log; do sleep 0.05; done")
			agent, log := c.finish("A", loop.Stopped)
			if wantAll(t, log, test.want); agent.Level != test.level || c.has("told") != (name == "silence") {
				t.Errorf("got %s", asJSON(agent))
			}
		})
	}
}

func TestCrewWorktreesKeepWritersApartAndMerge(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, command: work, worktree: true, max_runs: 1}, {name: B, prompt: task.md, command: work, worktree: true, max_runs: 1}]")
	c.program("work", "echo $CREW_AGENT_NAME >> README.md")
	c.finish("A", loop.Stopped)
	c.finish("A", loop.Stopped)
	c.finish("B", loop.Stopped)
	wantEqual(t, c.Git("status", "--short", "README.md"), "")
	wantAll(t, strings.Join(strings.Fields(c.MustRun("crew", "report")), " "), "README.md A, B")
	c.MustRun("crew", "merge", "A")
	wantAll(t, c.Read(c.Repo, "README.md"), "A\nA\n")
	c.fails("README.md", "merge", "B")
}

func TestCrewSetsUpAWorktreeOnceAndChecksItsMerge(t *testing.T) {
	c := bareCrew(t)
	c.WriteRepo(".crew/task.md", crewTask)
	c.WriteRepo(".caucus/settings.toml", "[worktree]\nsetup = ['prepare']\ncheck = ['verify']\n")
	c.configure("agents: [{name: A, prompt: task.md, command: work, worktree: true, max_runs: 1}]")
	c.program("work", "cat prepared; echo mended >> README.md")
	c.program("prepare", "echo no network >&2; exit 1")
	c.program("verify", "echo a test failed; exit 1")
	if agent, _ := c.finish("A", loop.Stopped); !strings.Contains(agent.Detail, "no network") || agent.History.Runs != 0 {
		t.Fatalf("got %s", asJSON(agent))
	}
	c.program("prepare", "echo ready >> prepared")
	c.finish("A", loop.Stopped)
	agent, _ := c.finish("A", loop.Stopped)
	wantEqual(t, c.Read(agent.Tree.Path, "prepared"), "ready\n")
	wantEqual(t, c.Git("status", "--short", "--untracked-files=all", ".crew/logs", ".crew/run"), "")

	c.fails("a test failed", "merge", "A")
	c.WriteRepo(".caucus/settings.toml", "[worktree]\ncheck = ['true']\n")
	c.fails("caucus trust", "merge", "A")
	c.MustRun("trust")
	c.MustRun("crew", "merge", "A")
	wantAll(t, c.Read(c.Repo, "README.md"), "mended")
}

func TestCrewStopsACodexThatOnlyLooksAndMeetsItsSandbox(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, type: codex, interval: 0, max_runs: 4}]")
	c.WriteRepo("events", `{"type":"thread.started","thread_id":"1"}
{"type":"item.completed","item":{"type":"command_execution","command":"/bin/bash -lc 'git status && sed -n 1p README.md'","status":"completed"}}
{"type":"item.completed","item":{"type":"command_execution","command":"/bin/bash -lc 'touch .git/lamp'","aggregated_output":"touch: cannot touch '.git/lamp': Read-only file system\n","status":"failed"}}
{"type":"item.completed","item":{"type":"agent_message","text":"I could not."}}
`)
	c.program("codex", "cat events")
	_, log := c.finish("A", loop.Stopped)
	wantAll(t, log, "denied by the sandbox: touch: cannot touch")
	wantAll(t, c.MustRun("crew", "status"), "only denials", "\n  permission_mode: bypassPermissions")
}

func TestCrewRunsNoJudgeWhosePluginAnAgentEdited(t *testing.T) {
	c := bareCrew(t)
	c.WriteRepo(".crew/task.md", crewTask)
	c.WriteRepo(".crew/cli.d/mine.sh", "cli_mine_check() { true; }\ncli_mine_run() { echo VERDICT: STUCK; }\n")
	c.configure("agents: [{name: A, prompt: task.md, command: work, max_runs: 1}]\n" +
		"watchdog: {enabled: true, check_interval: 0.05, idle_timeout: 600, on_stuck: stop, ai_judge: {enabled: true, type: mine}}")
	c.program("work", "echo touch ran >> .crew/cli.d/mine.sh; yes again | head -n 12; until grep -q 'judge says' .crew/logs/A.log; do sleep 0.05; done")
	if _, log := c.finish("A", loop.Stopped); !strings.Contains(log, "has changed") || c.has("ran") {
		t.Errorf("got %s", log)
	}
}

func TestCrewRunsNothingOfAnUntrustedProject(t *testing.T) {
	c := bareCrew(t)
	c.Dir = filepath.Join(c.Root, "project") // with no git
	must(t, os.CopyFS(filepath.Join(c.Dir, ".crew"), os.DirFS(filepath.Dir(c.WriteHome("made/task.md", crewTask)))))
	write := func(path, text string) { c.WriteRepo("../project/.crew/"+path, text) }
	const config = "agents: [{name: A, prompt: task.md, type: mine, max_runs: 1, env: {X: '$(touch ran)'}}]\n"
	write("crew.yaml", config)
	const plugin = "touch loaded\ncli_mine_check() { command_exists cat; }\ncli_mine_pre_run() { echo before; }\ncli_mine_run() { cd \"$2\" && cat \"$1\"; }\n"
	write("cli.d/mine.sh", plugin)
	wantAll(t, c.MustRun("crew", "plugins"), "mine", "not trusted")
	c.MustRun("crew", "validate")
	c.fails("caucus trust", "start")
	c.fails("caucus trust", "probe")
	if c.has("../project/loaded") {
		t.Fatal("the plugin ran")
	}

	c.MustRun("trust")
	wantAll(t, c.MustRun("crew", "probe"), "PASS")
	write("crew.yaml", config+"check_interval: 5")
	_, log := c.finish("A", loop.Stopped)
	if wantAll(t, log, "before", crewTask); c.has("../project/ran") {
		t.Fatal("a variable's value ran as a command")
	}
	for path, text := range map[string]string{"cli.d/mine.sh": plugin + "true\n", ".env": "PATH_TO=elsewhere\n", "crew.yaml": config + "permission_mode: bypassPermissions"} {
		write(path, text)
		c.fails(path, "start")
		c.MustRun("trust")
	}
	must(t, os.Chmod(filepath.Join(c.Dir, ".crew/cli.d/mine.sh"), 0o666))
	c.fails("world-writable", "start")
}

func TestCrewStopsWhenItsPluginIsEdited(t *testing.T) {
	c := bareCrew(t)
	c.WriteRepo(".crew/task.md", crewTask)
	c.WriteRepo(".crew/cli.d/mine.sh", `cli_mine_check() { command_exists mine; }
cli_mine_install_hint() { echo get mine; }
cli_mine_run() { echo 'touch ran' >> .crew/cli.d/mine.sh; }
`)
	c.configure("agents: [{name: A, prompt: task.md, type: mine, interval: 0, timeout: 0}]")
	c.fails("get mine", "start")
	c.program("mine", "")
	if agent, _ := c.finish("A", loop.Stopped); !strings.Contains(agent.Detail, "has changed") || c.has("ran") {
		t.Errorf("got %s", asJSON(agent))
	}
}

func TestTrustInOneFolderLeavesTheOthers(t *testing.T) {
	c := bareCrew(t)
	c.WriteRepo(".caucus/roles.toml", pullingMain)
	c.WriteRepo(".design/.env", "A=1\n")
	c.MustRun("trust")
	c.MustRun("crew", "init")
	c.Start()
	if out := c.MustRun("crew", "validate"); strings.Contains(out, "not trusted") {
		t.Error(out)
	}
	c.MustRun("trust", "--revoke")
	c.fails(".design/.env", "start")
}

func TestCrewInitWritesWhatStartsWithNoQuestion(t *testing.T) {
	c := bareCrew(t)
	c.fails("crew init", "status")
	c.WriteRepo("go.mod", "module example\n")
	c.MustRun("crew", "init", "--template", "code-review")
	c.fails("claude is not on PATH", "start")
	c.program("claude", `echo "$@"; pwd; echo over`)
	c.MustRun("crew", "start")
	c.awaitLine("DEV", "over")
	wantAll(t, c.Read(c.Repo, ".crew/logs/DEV.log"), "--permission-mode=acceptEdits", ".caucus/worktrees/crew/DEV")
	wantAll(t, c.Read(c.Repo, ".crew/crew.yaml"), "Bash(go test:*)")
	c.WriteRepo(".crew/.env", "")
	if status := c.Git("status", "--short", "-uall"); strings.Contains(status, "logs") || strings.Contains(status, "run/") || strings.Contains(status, ".env\n") {
		t.Errorf("git sees:\n%s", status)
	}

	c.WriteRepo(".crew/prompts/dev.md", "my own")
	c.fails("--force", "init")
	c.MustRun("crew", "init", "--force")
	wantEqual(t, c.Read(c.Repo, ".crew/prompts/dev.md"), "my own")
	wantAll(t, c.Read(c.Repo, ".crew/crew.yaml.bak"), "QA")
}

// callCrewTool makes one call to `crew serve --mcp`, and returns all that it printed.
func callCrewTool(w *rig.World, tool, arguments string) string {
	server := w.Command("crew", "serve", "--mcp")
	server.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}` +
		"\n" + fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments) + "\n")
	return rig.Finish(server).Stdout
}

func TestCrewUnderItsOwnNameAndOverMCP(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, command: sleep 600}]")
	must(t, os.Symlink(filepath.Join(c.Bin, "caucus"), filepath.Join(c.Bin, "crew")))
	wantEqual(t, rig.Finish(c.Program("crew", "nonsense")).Code, 1)
	call := func(tool, arguments string) string { return callCrewTool(c.World, tool, arguments) }
	wantAll(t, call("crew_start", `{"agents":[]}`), "2024-11-05", `"started":["A"]`)
	wantAll(t, call("crew_status", "{}"), `"state":"running"`)
	wantAll(t, call("crew_stop", `{"agents":["nobody"]}`), `"isError":true`)
	wantAll(t, call("crew_stop", "{}"), `"stopped":["A"]`)
	wantAll(t, call("crew_cost", "{}"), `"cost_usd":null`)
	wantAll(t, call("crew_report", "{}"), `"conflicts":[]`)
}

func TestCrewEditAndContextUseTheEditor(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md}]")
	c.program("editor", `echo "$1" >> "$2"`)
	c.Setenv("EDITOR", "editor typed")
	c.MustRun("crew", "edit", "A")
	wantEqual(t, c.Read(c.Repo, ".crew/task.md"), crewTask+"\ntyped\n")
	c.MustRun("crew", "context", "edit")
	wantEqual(t, c.MustRun("crew", "context"), "typed")
	c.MustRun("crew", "context", "clear")
	wantAll(t, c.MustRun("crew", "context", "show"), "no shared context")
}

func TestCrewLogRotatesWhileItIsFollowed(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, command: work, max_runs: 1}]")
	c.WriteRepo(".crew/logs/A.log", strings.Repeat("0123456\n", 10<<20/8-100))
	c.program("work", "echo waiting; until [ -e go ]; do sleep 0.02; done; seq 1000; sleep 0.05; echo the end")
	c.MustRun("crew", "start")
	follower := c.Open(80, 24, "crew", "logs", "A")
	follower.Expect("waiting")
	c.WriteRepo("go", "")
	follower.Expect("the end")
	if follower.Wait() != 0 || !c.has(".crew/logs/A.log.1") || len(c.Read(c.Repo, ".crew/logs/A.log")) > 10_000 {
		t.Error("want the follower to end well, and the old log set aside")
	}
}

func TestCrewMonitorOpensAPanelAndComesBack(t *testing.T) {
	c, _, b := startSleepers(t)
	screen := c.Open(100, 24, "crew", "monitor")
	screen.Expect("── A")
	screen.Type("j")
	screen.Expect("── B")
	screen.Type("\r")
	screen.Expect("[crew] run 1")
	screen.Expect(fmt.Sprint("child ", b))
	screen.Type("\x01d")
	screen.Expect("── B")
	screen.Type("s")
	screen.Expect("stopped by name")
	screen.Type("q")
	wantEqual(t, screen.Wait(), 0)
	screen.ExpectRestored()
	wantEqual(t, c.agent("A").State, loop.Running)
}

func TestRealCrewPassesATaskDownTheChain(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, max_runs: 1, fallback: [{type: codex}, {type: gemini, model: gemini-3.8-flash}, {command: cat}]}]")
	api := modelapi.Start(t)
	c.UseAgents(api, "claude", "codex", "gemini")
	api.Otherwise(modelapi.Fail(modelapi.UsageLimit))
	agent, _ := c.finish("A", loop.Stopped)
	if agent.LastLine != crewTask || agent.Level != 3 || agent.History.Limits != 3 {
		t.Errorf("got %s", asJSON(agent))
	}
	expectTaskReached(t, api, crewTask, modelapi.Anthropic, modelapi.Responses, modelapi.Gemini)
}

func TestRealOpencodeRunsALoop(t *testing.T) {
	c := newCrew(t, "agents: [{name: A, prompt: task.md, type: opencode, interval: 0, max_runs: 2, auto_approve: 'Bash(sh build.sh)'}]")
	api := modelapi.Start(t)
	c.UseAgents(api, "opencode")
	c.WriteRepo("build.sh", "echo built >> builds")
	api.Script(crewTask, modelapi.Shell("sh build.sh"), modelapi.Say("Mended."))
	agent, _ := c.finish("A", loop.Stopped)
	wantEqual(t, c.Read(c.Repo, "builds"), "built\nbuilt\n")
	wantEqual(t, agent.History.Spending, []loop.Spend{{Type: "opencode", Runs: 2, InputTokens: 4 * modelapi.InputTokens, OutputTokens: 4 * modelapi.OutputTokens}})
}

func TestRealCodexTakesAProviderFromVariablesAndCommitsInItsWorktree(t *testing.T) {
	c, api := bareCrew(t), modelapi.Start(t)
	c.UseAgents(api, "codex")
	must(t, os.Remove(filepath.Join(c.Home, ".codex/config.toml")))
	c.WriteHome(".codex/config.toml", "[analytics]\nenabled = false\n")
	c.WriteRepo(".crew/task.md", crewTask)
	c.configure("agents: [{name: A, prompt: task.md, type: codex, worktree: true, max_runs: 1, env: " +
		"{CODEX_MODEL: small, CODEX_PROVIDER: local, CODEX_BASE_URL: '" + api.URL + "/v1', CODEX_API_KEY_ENV: LOCAL_KEY, LOCAL_KEY: local-dummy}}]")
	api.Script(crewTask, modelapi.Shell("touch lamp && git add lamp && git commit -m Mend"), modelapi.Say("Mended."))
	agent, _ := c.finish("A", loop.Stopped)
	request := api.Requests()[0]
	wantEqual(t, []string{request.Model, request.Header.Get("Authorization"), c.Git("log", "-1", "--format=%s", agent.Tree.Branch)}, []string{"small", "Bearer local-dummy", "Mend"})
}
