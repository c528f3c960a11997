package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions"
)

const pullingMain = "[roles.main]\ncommand = ['sh']\n"

func realWorld(t *testing.T, roles string) (*rig.World, *modelapi.API) {
	t.Helper()
	w, api := newWorld(t, roles), modelapi.Start(t)
	w.UseAgents(api, "claude", "codex")
	return w, api
}

func realTeam(t *testing.T, roles string) (team, *modelapi.API) {
	t.Helper()
	w, api := realWorld(t, roles)
	return team{w.Start(), t, w}, api
}

func withClaudeAndCodex(t *testing.T, test func(t *testing.T, cli string)) {
	t.Parallel()
	for _, cli := range []string{"claude", "codex"} {
		t.Run(cli, func(t *testing.T) { test(t, cli) })
	}
}

func TestRealTeamFromOneRequest(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		w, api := realWorld(t, "")
		settings := w.WriteHome(".claude/settings.json", `{"theme": "dark"}`)
		config := w.Read(w.Home, ".codex/config.toml")
		api.Script("@@lead",
			modelapi.MCP("spawn_role", `{"role":"first"}`),
			modelapi.MCP("spawn_role", `{"role":"second","agent_cli":"codex"}`),
			modelapi.MCP("register_round", `{"panels":["first","second"]}`),
			modelapi.MCP("send_keys", `{"panel":"first","text":"Write it.\n@@first","enter":true}`),
			modelapi.MCP("send_keys", `{"panel":"second","text":"Write it.\n@@second","enter":true}`),
			modelapi.Say("The team is at work."))
		for _, name := range []string{"first", "second"} {
			api.Script("@@"+name,
				modelapi.Shell("touch "+name+".txt"), modelapi.Shell("git add "+name+".txt && git commit -m 'Add "+name+"'"), modelapi.Say("finished-"+name))
		}
		api.Script("[caucus] News", modelapi.Say("Both are in."))

		screen := w.Open(200, 50, "--agent-cli", cli)
		screen.Expect("idle")
		screen.Type("Split this up. @@lead")
		screen.Expect("@@lead")
		screen.Paste(" Thanks.") // ends the completion that @ opens
		screen.Expect("Thanks.")
		screen.Type("\r")
		news := api.Await(t, func(r modelapi.Request) bool { return r.Contains("finished-first") && r.Contains("@@lead") })
		wantAll(t, strings.Join(news.UserTexts, "\n"), "finished-second", "commits: 1, nothing uncommitted")
		screen.Expect("Both are in.")

		s := team{w.Session(""), t, w}
		for _, name := range []string{"first", "second"} {
			p := s.Panel(name)
			wantEqual(t, w.Git("log", "--format=%s", "--name-only", "main.."+p.Branch), "Add "+name+"\n\n"+name+".txt")
			request := api.AwaitStep(t, "@@"+name, 0)
			if wantAll(t, request.System, p.WorktreePath); strings.Contains(string(request.Body), "spawn_role") {
				t.Errorf("the %s worker was offered the tools that drive panels", p.AgentCLI)
			}
		}
		wantEqual(t, w.Git("status", "--porcelain")+w.Git("rev-list", "--count", "main"), "1")
		wantEqual(t, w.Read(settings), `{"theme": "dark"}`)
		if after := w.Read(w.Home, ".codex/config.toml"); !strings.HasPrefix(after, config) || strings.Contains(after[len(config):], "caucus") {
			t.Errorf("the user's Codex settings changed beyond its own bookkeeping:\n%s", after)
		}
	})
}

// lastPrompt returns what a request's newest user text says, through a pointer to a file if it is one.
func lastPrompt(w *rig.World, r modelapi.Request) string {
	text := r.LastUser()
	if _, path, pointer := strings.Cut(text, "as if it had been typed here: "); pointer {
		return w.Read(strings.Fields(path)[0])
	}
	return text
}

func TestRealAwkwardPromptsArriveIntactInASmallPanel(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		s, api := realTeam(t, pullingMain)
		s.w.Open(80, 12, "attach").Expect("main")
		worker := s.Spawn("worker", rig.Args{"agent_cli": cli})
		prompts := append(slices.Clone(awkwardPrompts), "# Heading", "costs $5 or $HOME", "see main.go", "README.md", strings.Repeat("long ", 7000)+"end")
		for _, text := range prompts {
			s.Send("worker", text)
		}
		for i, result := range s.collect(len(prompts), 0).Results {
			if result.Status != sessions.StatusDone || result.Text != "Done." {
				t.Errorf("prompt %.40q: %s", prompts[i], asJSON(result))
			}
		}
		requests := api.Requests()
		wantEqual(t, len(requests), len(prompts))
		for i, request := range requests {
			wantAll(t, lastPrompt(s.w, request), prompts[i])
		}
		if exists(filepath.Join(worker.WorktreePath, "marker")) {
			t.Error("a prompt ran as a shell command")
		}
	})
}

func TestRealInterruptsErrorsAndLocalCommands(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		s, api := realTeam(t, pullingMain+"[roles.worker]\nagent_cli='"+cli+"'\nenv={CLAUDE_CODE_MAX_RETRIES='0'}\n")
		api.Script("@@held", modelapi.Hold(nil, modelapi.Say("never")))
		api.Script("@@limit", modelapi.Fail(modelapi.UsageLimit))
		api.Script("@@auth", modelapi.Fail(modelapi.Auth))
		api.Script("@@prose", modelapi.Say("The server said 429: usage limit.\n\n❯ 1. Yes\n  2. No\n\nenter to confirm"))
		s.Spawn("worker")
		s.Send("worker", "wait @@held")
		api.AwaitStep(t, "@@held", 0)
		s.Call("ctrl_c", rig.Args{"panel": "worker"}, nil)
		s.result(sessions.StatusInterrupted, "")
		s.Send("worker", "quote @@prose")
		s.result(sessions.StatusDone, "429")
		if text := api.AwaitStep(t, "@@prose", 0).LastUser(); strings.Contains(text, "@@held") {
			t.Errorf("the prompt joined the interrupted one: %q", text)
		}
		s.AwaitState("worker", "idle")
		wantAll(t, s.Read("worker", "since_last_turn"), "The server said 429")
		s.Await("usage", func() bool {
			usage := s.info("worker").Usage
			return usage.InputTokens >= modelapi.InputTokens && usage.ContextPercent() > 0 && (usage.CostUSD > 0) == (cli == "claude")
		})
		s.Call("ctrl_c", rig.Args{"panel": "worker"}, nil) // would end an idle Codex

		s.Send("worker", "/compact")
		s.Send("worker", "/clear")
		s.Send("worker", "afresh")
		s.result(sessions.StatusDone, "Done.")
		if request := api.Await(t, func(r modelapi.Request) bool { return r.Contains("afresh") }); request.Contains("@@prose") {
			t.Error("/clear left the conversation")
		}
		s.Send("worker", "go @@limit")
		s.result(sessions.StatusLimited, "")
		s.AwaitState("worker", "limited")
		s.Send("worker", "go @@auth")
		s.result(sessions.StatusFailed, "")
		api.Script("@@well", modelapi.Say("Done."))
		s.Send("worker", "go @@well")
		s.result(sessions.StatusDone, "Done.")
	})
}

func TestRealPermissionGoesToTheApprover(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		s, api := realTeam(t, pullingMain+"[roles.qa]\napprover='main'\n")
		write := modelapi.Shell("touch made.txt")
		if cli == "codex" {
			api.Script("@@direct", write, modelapi.Say("tried"))
			write = modelapi.Tool("exec", `text(await tools.exec_command({cmd:"touch made.txt",sandbox_permissions:"require_escalated",justification:"May I?"}))`)
		}
		api.Script("@@write", write, modelapi.Say("wrote"))
		api.Script("@@read", modelapi.Shell("git log --oneline"), modelapi.Say("read"))
		made := func() bool { return exists(filepath.Join(s.w.Repo, "made.txt")) }
		s.w.Open(80, 12, "attach").Expect("main")

		s.Spawn("reviewer", rig.Args{"agent_cli": cli})
		s.Send("reviewer", "go @@read")
		s.result(sessions.StatusDone, "read")
		if cli == "codex" {
			s.Send("reviewer", "go @@direct")
			s.result(sessions.StatusDone, "tried")
		}
		s.Send("reviewer", "go @@write")
		s.AwaitState("reviewer", "awaiting_permission")
		s.refuses("select_option", rig.Args{"panel": "reviewer", "index": 1}, "only the user")
		s.refuses("send_key", rig.Args{"panel": "reviewer", "key": "1"}, "only the user")
		s.Call("kill_panel", rig.Args{"panel": "reviewer"}, nil)
		s.result(sessions.StatusInterrupted, "killed")
		wantEqual(t, made(), false)

		s.Spawn("qa", rig.Args{"agent_cli": cli})
		s.Send("qa", "go @@write")
		wantAll(t, s.collect(0, 1).Notices[0].Text, "touch made.txt", "1. Allow once")
		s.Call("select_option", rig.Args{"panel": "qa", "index": 1}, nil)
		s.result(sessions.StatusDone, "wrote")
		wantEqual(t, made(), true)
	})
}

func TestRealQuestionsAndPlansInANarrowPanel(t *testing.T) {
	s, api := realTeam(t, pullingMain)
	question := func(text string, multiple bool) string {
		return fmt.Sprintf(`{"question":%q,"header":"H","multiSelect":%t,"options":[{"label":"Red","description":"r"},{"label":"Green","description":"g"},{"label":"Blue","description":"b"}]}`, text, multiple)
	}
	api.Script("@@ask", modelapi.Tool("AskUserQuestion", `{"questions":[`+question("One?", false)+","+question("Many?", true)+","+question("Own?", false)+`]}`), modelapi.Say("thanks"))
	api.Script("@@plan", modelapi.Tool("ExitPlanMode", `{}`), modelapi.Say("approved"))
	s.w.Open(80, 13, "attach").Expect("main")
	s.Spawn("architect")
	s.Send("architect", "go @@ask")
	s.Await("the question's data", func() bool { return s.info("architect").Detail == "One?" })
	wantEqual(t, len(s.Menu("architect").Options), 4)
	s.Call("select_option", rig.Args{"panel": "architect", "index": 3}, nil)
	s.Call("select_option", rig.Args{"panel": "architect", "indexes": []int{1, 2}}, nil)
	s.Call("select_option", rig.Args{"panel": "architect", "index": 4}, nil)
	s.Send("architect", "my own words")
	s.result(sessions.StatusDone, "thanks")
	wantAll(t, api.AwaitStep(t, "@@ask", 1).LastOutput(), `"Blue"`, `"Red, Green"`, "my own words")

	s.Send("architect", "go @@plan")
	s.Await("the plan", func() bool { return s.info("architect").Detail == "Approve this plan?" })
	wantEqual(t, s.info("architect").State, sessions.StateAwaitingSelection)
	s.Call("select_option", rig.Args{"panel": "architect", "index": 1}, nil)
	s.result(sessions.StatusDone, "approved")
	request := api.AwaitStep(t, "@@plan", 1)
	wantAll(t, request.LastOutput(), "approved")
	if slices.Contains(request.Tools, "Write") || slices.Contains(request.Tools, "Bash") {
		t.Errorf("an architect has %v", request.Tools)
	}
}

func TestRealBackgroundTaskKeepsTheTurnOpen(t *testing.T) {
	s, api := realTeam(t, pullingMain+"[roles.worker]\nauto_approve=['Bash']\n")
	_, open := s.gate()
	api.Script("@@background",
		modelapi.Tool("Bash", fmt.Sprintf(`{"command":"while [ ! -e %s/go ]; do sleep 0.1; done","run_in_background":true}`, s.w.Root)),
		modelapi.Say("started"), modelapi.Say("really finished"))
	s.Spawn("worker")
	s.Send("worker", "go @@background")
	s.Await("the pause", func() bool { return s.info("worker").Detail == "waiting for its background tasks" })
	s.expectNothingReady()
	open()
	s.result(sessions.StatusDone, "started\n\nreally finished")
}

func TestRealStopHookOfTheUsersDoesNotEndTheTurnEarly(t *testing.T) {
	w, api := realWorld(t, pullingMain)
	w.WriteHome(".claude/settings.json", `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"mkdir $HOME/once 2>/dev/null || exit 0; echo @@lint >&2; exit 2"}]}]}}`)
	api.Script("@@lint", modelapi.Say("mended"))
	s := team{w.Start(), t, w}
	s.Spawn("worker")
	s.Send("worker", "go")
	s.result(sessions.StatusDone, "Done.\n\nmended")
}

func TestRealTrustDialogHoldsThePrompt(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		w, api := realWorld(t, "")
		other := filepath.Join(w.Root, "other")
		must(t, os.Rename(w.Repo, other)) // the CLIs trust the old path only
		w.Repo, w.Dir = other, other
		s := team{w.Start("--agent-cli", cli), t, w}
		s.Send("main", "the task")
		s.AwaitState("main", "awaiting_permission")
		s.Await("its options", func() bool { return len(s.Menu("main").Options) == 2 })
		s.refuses("send_key", rig.Args{"panel": "main", "key": "enter"}, "only the user")
		wantEqual(t, len(api.Requests()), 0)
		screen := w.Open(100, 30, "attach")
		screen.Expect("Trust this folder?")
		if cli == "claude" {
			screen.Type("\x1b[B")
			screen.Expect("❯ Yes")
		}
		screen.Type("\r")
		wantAll(t, api.Await(t, func(modelapi.Request) bool { return true }).LastUser(), "the task")
	})
}

func TestRealConversationSurvivesACrash(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		s, api := realTeam(t, pullingMain)
		api.Script("@@first", modelapi.Say("the-earlier-answer"))
		api.Script("@@cut", modelapi.Hold(nil, modelapi.Say("never")))
		worker := s.Spawn("scribe", rig.Args{"agent_cli": cli, "prompt": "the-inline-role"})
		s.Spawn("unprompted", rig.Args{"agent_cli": cli})
		s.Send("scribe", "remember this @@first")
		s.result(sessions.StatusDone, "the-earlier-answer")
		s.Send("scribe", "go @@cut")
		before := api.AwaitStep(t, "@@cut", 0)
		s.crash()
		s = s.resume()
		s.result(sessions.StatusInterrupted, "resumed")
		api.Script("@@after", modelapi.Say("back"))
		s.Send("scribe", "go @@after")
		s.result(sessions.StatusDone, "back")
		after := api.AwaitStep(t, "@@after", 0)
		wantAll(t, string(after.Body), "remember this", "the-earlier-answer", "the-inline-role", worker.WorktreePath)
		wantEqual(t, append(after.Tools, after.Model), append(before.Tools, before.Model))
		s.AwaitState("unprompted", "idle")
	})
}

func TestRealRoleHasOnlyTheUsersServersThatItNames(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		w, api := realWorld(t, pullingMain+"[roles.named]\nallowed_tools=['Read','mcp__kodex']\n")
		marker := filepath.Join(w.Root, "started")
		if cli == "claude" {
			w.MustRunProgram("claude", "mcp", "add", "--scope", "user", "kodex", "touch", marker)
		} else {
			w.MustRunProgram("codex", "mcp", "add", "kodex", "--", "touch", marker)
		}
		started := func() bool { return exists(marker) }
		s := team{w.Start(), t, w}
		s.Spawn("worker", rig.Args{"agent_cli": cli})
		s.Ask("worker", "hello")
		wantEqual(t, []bool{started(), len(api.Requests()) == 1}, []bool{false, true})
		s.Spawn("named", rig.Args{"agent_cli": cli})
		s.Await("the server", started)
	})
}

func TestRealHumanAllowsACommandForTheRoleFromTheInbox(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		s, api := realTeam(t, pullingMain)
		run := func(file string) modelapi.Step {
			if cli == "codex" {
				return modelapi.Tool("exec", `text(await tools.exec_command({cmd:"touch `+file+`",sandbox_permissions:"require_escalated",justification:"May I?"}))`)
			}
			return modelapi.Shell("touch " + file)
		}
		api.Script("@@same", run("same.txt"), modelapi.Say("ran"))
		api.Script("@@other", run("other.txt"), modelapi.Say("was refused"))
		screen := s.w.Open(160, 40, "attach")
		screen.Expect("main")
		answer := func(text, key string) {
			screen.Expect("inbox 1")
			screen.Type("\x01i")
			screen.Expect("Bash: " + text)
			screen.Type(key)
		}
		first, second := s.Spawn("qa", rig.Args{"agent_cli": cli}).ID, s.Spawn("qa", rig.Args{"agent_cli": cli}).ID
		s.Send(first, "go @@same")
		answer("touch same.txt", "a")
		s.result(sessions.StatusDone, "ran")
		must(t, os.Remove(filepath.Join(s.w.Repo, "same.txt")))
		s.Send(second, "go @@same")
		s.result(sessions.StatusDone, "ran")
		s.Send(second, "go @@other")
		answer("touch other.txt", "2")
		s.collect(1, 0)
		wantEqual(t, s.w.Git("status", "--porcelain"), "?? same.txt")
	})
}

func TestRealInterruptByTheHumanEndsTheRound(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		s, api := realTeam(t, pullingMain)
		api.Script("@@slow", modelapi.Stall("thinking aloud\n\n", nil))
		screen := s.w.Open(160, 40, "attach")
		screen.Expect("main")
		s.Spawn("worker", rig.Args{"agent_cli": cli})
		s.Call("register_round", rig.Args{"panels": []string{"worker"}, "backlog": rig.Args{"worker": []string{"go @@slow"}}}, nil)
		api.AwaitStep(t, "@@slow", 0)
		screen.Expect("thinking aloud")
		screen.Type("\x012")
		screen.Type("\x1b")
		s.result(sessions.StatusInterrupted, "thinking aloud")
		s.AwaitState("worker", "idle")

		screen.Type("my half")
		screen.Expect("my half")
		s.Send("worker", "the next task")
		s.Await("the reason", func() bool { return strings.Contains(s.brief().Prompts[0].Reason, "draft") })
		api.Script("a line", modelapi.Say("to the human"))
		screen.Paste(" a line")
		screen.Expect("my half a line")
		screen.Type("\r")
		s.collect(2, 0)
		requests := api.Requests()
		wantEqual(t, []string{requests[1].LastUser(), requests[2].LastUser()}, []string{"my half a line", "the next task"})
	})
}

func TestRealClaudeWithItsHooksDisabledIsReadFromItsReportsAndScreen(t *testing.T) {
	w, api := realWorld(t, pullingMain)
	w.WriteHome(".claude/settings.json", `{"disableAllHooks": true}`)
	ask := func(multiple bool) modelapi.Step {
		return modelapi.Tool("AskUserQuestion", fmt.Sprintf(`{"questions":[{"question":"Which of these colours should the new button have?","header":"H","multiSelect":%t,`+
			`"options":[{"label":"Red","description":"r"},{"label":"Green","description":"g"},{"label":"Blue","description":"b"}]}]}`, multiple))
	}
	s := team{w.Start(), t, w}
	w.Open(81, 24, "attach").Expect("main")
	wantEqual(t, s.Spawn("worker").Cols, 40)
	for i, c := range []struct {
		answer rig.Args
		want   string
	}{{rig.Args{"index": 2}, `"Green"`}, {rig.Args{"indexes": []int{1, 3}}, `"Red, Blue"`}, {rig.Args{"text": "a warm grey"}, "a warm grey"}} {
		marker := fmt.Sprint("@@ask", i)
		api.Script(marker, ask(i == 1), modelapi.Say("thanks"+marker[2:]))
		s.Send("worker", "go "+marker)
		wantAll(t, s.collect(0, 1).Notices[0].Text, "should the new button have?", "3. Blue")
		c.answer["panel"] = "worker"
		s.Call("select_option", c.answer, nil)
		wantEqual(t, s.result(sessions.StatusDone, "thanks"+marker[2:]).Inferred, true)
		wantAll(t, api.AwaitStep(t, marker, 1).LastOutput(), c.want)
	}
}

func TestRealAgentsTakePromptsOnTheVT10xGrid(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		w, _ := realWorld(t, pullingMain)
		s := team{w.Start("--grid", "vt10x"), t, w}
		s.Spawn("worker", rig.Args{"agent_cli": cli})
		for _, text := range []string{"first", "/clear", "第二 second"} {
			s.Send("worker", text)
		}
		results := s.collect(2, 0).Results
		wantEqual(t, []string{results[0].Text, results[1].Text}, []string{"Done.", "Done."})
	})
}
