package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"caucus/cmd/internal/rig"
	"caucus/sessions"
)

func TestFastWorkerIsPushedWithoutWaitingForASlowOne(t *testing.T) {
	s := startTeam(t, agentMain)
	main, slow, fast := s.Panel("main").ID, s.agent("slow", ""), s.agent("fast", "")
	step, open := s.gate()
	s.Send(slow, "slow job "+step)
	s.Send(fast, "fast job [[long 100000]]")
	push := s.awaitPrompts(main, 1)[0]
	wantAll(t, push, "fast (panel "+fast+"): done", "echo: fast job", "All 1000")
	path := strings.TrimSuffix(push[strings.LastIndex(push, " ")+1:], "]")
	if whole := s.w.Read(path); len(push) > 4000 || !strings.HasSuffix(whole, "the end") || s.Read(fast, "last_message") != whole {
		t.Errorf("a long result must be a summary and the path of all of it; the message has %d bytes", len(push))
	}
	open()
	wantAll(t, s.awaitPrompts(main, 2)[1], "echo: slow job")
	s.AwaitState(main, "idle")
	s.expectNothingReady()
}

func TestResultsThatAreReadyTogetherArriveOnceInOneMessage(t *testing.T) {
	s := startTeam(t, agentMain)
	main := s.Panel("main").ID
	step, open := s.gate()
	s.Send(main, "busy "+step)
	s.awaitPrompts(main, 1)
	for _, name := range []string{"a", "b", "c"} {
		s.Send(s.agent(name, ""), "job-"+name)
	}
	s.Await("three results", func() bool { return len(s.brief().Unread) == 3 })
	wantAll(t, s.WaitResults(1, "a")[0].Text, "job-a")
	open()
	push := s.awaitPrompts(main, 2)[1]
	if wantAll(t, push, "job-b", "job-c"); strings.Contains(push, "job-a") {
		t.Errorf("a result that was pulled was pushed too:\n%s", push)
	}
}

func TestResultWaitsForTheHumansDraft(t *testing.T) {
	s := startTeam(t, agentMain)
	main, worker := s.AwaitState("main", "idle").ID, s.agent("worker", "")
	screen := s.w.Open(120, 30, "attach")
	screen.Expect("Scripted agent")
	screen.Type("half a li")
	screen.Expect("half a li")
	s.Send(worker, "the job")
	s.Await("the result", func() bool { return len(s.brief().Unread) == 1 })
	screen.Type("ne\r")
	prompts := s.awaitPrompts(main, 2)
	wantEqual(t, prompts[0], "half a line")
	if !strings.HasPrefix(prompts[1], "[caucus]") || !strings.HasSuffix(prompts[1], "echo: the job") {
		t.Errorf("the second submission is not just the result: %q", prompts[1])
	}
}

func TestRoundHoldsResultsAndFeedsItsBacklog(t *testing.T) {
	s := startTeam(t, shellMain)
	early, late := s.agent("early", ""), s.agent("late", "")
	step, open := s.gate()
	s.Send(early, "before the round")
	s.Send(late, "slow "+step)
	s.Await("a result", func() bool { return len(s.brief().Unread) == 1 })
	s.Call("register_round", rig.Args{"panels": []string{early, late}, "read_mode": "since_last_turn", "backlog": rig.Args{"early": []string{"next", "last"}}}, nil)
	s.refuses("register_round", rig.Args{"panels": []string{late}}, "is in round")
	s.Await("the backlog", func() bool { return len(s.brief().Unread) == 3 })
	s.expectNothingReady()
	open()
	var batch sessions.Batch
	s.Call("wait_results", nil, &batch)
	wantEqual(t, len(batch.Results), 4)
	if text := batch.Results[1].Text; !strings.Contains(text, "> next") || !strings.Contains(text, "● echo: next") || strings.Contains(text, "last") {
		t.Errorf("want the screen of that turn alone:\n%s", text)
	}
	wantEqual(t, len(s.brief().Rounds), 0)
}

func TestDeadlineNamesAStragglerOnceAndKeepsItsWork(t *testing.T) {
	s := startTeam(t, shellMain)
	quick, slow := s.agent("quick", ""), s.agent("slow", "")
	step, open := s.gate()
	s.Send(quick, "quick")
	s.Send(slow, "slow "+step)
	s.Await("a result", func() bool { return len(s.brief().Unread) == 1 })
	s.Call("register_round", rig.Args{"panels": []string{quick, slow}, "fallback_secs": 1, "backlog": rig.Args{slow: []string{"backlog"}}}, nil)
	batch := s.collect(1, 1)
	wantEqual(t, []string{batch.Results[0].Role, batch.Notices[0].Role, string(batch.Notices[0].Kind)}, []string{"quick", "slow", "deadline"})
	var later sessions.Batch
	s.Call("wait_results", rig.Args{"timeout_secs": 1.5}, &later)
	wantEqual(t, len(later.Notices), 0)
	open()
	wantEqual(t, s.collect(2, 0).Results[1].Text, "echo: backlog")
}

func TestCancelledRoundDropsOnlyItsBacklog(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	var round sessions.RoundInfo
	s.Call("register_round", rig.Args{"panels": []string{worker}, "backlog": rig.Args{worker: []string{"[[hang]]", "never"}}}, &round)
	s.awaitPrompts(worker, 1)
	var cancelled struct {
		Dropped []string `json:"dropped_backlog"`
	}
	s.Call("cancel_round", rig.Args{"round": round.ID}, &cancelled)
	wantEqual(t, cancelled.Dropped, []string{"never"})
	s.Call("ctrl_c", rig.Args{"panel": worker}, nil)
	s.result(sessions.StatusInterrupted, "")
	wantEqual(t, s.info(worker).Queued, 0)
}

func TestHintsAnswerOnlyAQuestionThatTheySettle(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	round := rig.Args{"panels": []string{worker}, "backlog": rig.Args{worker: []string{"[[question]]"}}}
	round["selection_hints"] = rig.Args{"prefer": []string{"NO"}}
	s.Call("register_round", round, nil)
	s.result(sessions.StatusDone, "answer: No")
	round["selection_hints"] = rig.Args{"prefer": []string{"no", "yes"}}
	s.Call("register_round", round, nil)
	wantEqual(t, s.collect(0, 1).Notices[0].Kind, sessions.NoticeQuestion)
}

func TestOneCallBriefsAMainThatHasForgotten(t *testing.T) {
	s := startTeam(t, shellMain, "--topic", "the topic")
	asking, finished := s.agent("asking", ""), s.agent("finished", "")
	s.Call("register_round", rig.Args{"panels": []string{asking}, "backlog": rig.Args{asking: []string{"first [[question]]", "second"}}}, nil)
	s.Send(finished, "report")
	s.Await("a menu and a result", func() bool {
		b := s.brief()
		return len(b.Questions) == 1 && len(b.Questions[0].Menu.Options) == 2 && len(b.Unread) == 1
	})
	b := s.brief()
	wantEqual(t, []string{b.Topic, b.Panels[1].Task, b.Prompts[0].Task, b.Questions[0].Text, b.Unread[0].Headline, fmt.Sprint(b.Rounds[0].Backlog)},
		[]string{"the topic", "first [[question]]", "second", "Shall I go on?", "echo: report", "map[" + asking + ":1]"})
	if usage := b.Panels[2].Usage; usage.InputTokens == 0 || usage.ContextPercent() == 0 {
		t.Errorf("no usage: %+v", usage)
	}
}

func TestResultThatDidNotReachItsCallerIsDeliveredAgain(t *testing.T) {
	s := startTeam(t, shellMain)
	s.Send(s.agent("worker", ""), "job")
	s.Await("a result", func() bool { return len(s.brief().Unread) == 1 })
	if out := rig.Finish(s.w.Program("sh", "-c", "caucus ctl wait_results 1</dev/null")); out.Code == 0 {
		t.Fatal("printing to a read-only descriptor succeeded")
	}
	s.result(sessions.StatusDone, "job")
}

func TestEventsTellAPromptsWholeStory(t *testing.T) {
	s := startTeam(t, shellMain)
	s.Await("the first event", func() bool { return len(s.Events()) > 0 })
	worker := s.agent("worker", "")
	s.Send(worker, "job")
	s.collect(1, 0)
	s.Call("kill_panel", rig.Args{"panel": worker}, nil)
	s.w.MustRun("stop")
	s.Await("the last event", func() bool { return strings.Contains(s.Events()[len(s.Events())-1], "session_stopped") })
	var story []string
	for _, line := range s.Events() {
		var event sessions.Event
		if must(t, json.Unmarshal([]byte(line), &event)); event.Receipt != nil {
			story = append(story, string(event.Receipt.Status))
		} else if event.Type != sessions.EventUsage && (event.Type != sessions.EventState || event.State == sessions.StateWorking) {
			story = append(story, string(event.Type))
		}
	}
	wantEqual(t, slices.Compact(story), []string{"panel_spawned", "queued", "state", "submitted", "result", "result_delivered", "panel_closed", "session_stopped"})
}

func TestSpawnIsRepeatableAndLimited(t *testing.T) {
	w := newWorld(t, shellMain)
	w.Settings("[settings]\nmax_panels = 3\n")
	s := team{w.Start(), t, w}
	// The hook holds the checkout, so that the first call can be abandoned half way.
	w.WriteRepo(".git/hooks/post-checkout", "#!/bin/sh\nwhile [ ! -e "+w.Root+"/go ]; do sleep 0.05; done\n")
	w.MustRunProgram("chmod", "+x", ".git/hooks/post-checkout")
	abandoned := w.Command("ctl", "spawn_role", `{"role":"worker","request_id":"r1"}`)
	must(t, abandoned.Start())
	s.Await("the panel", func() bool { return len(s.Panels()) == 2 })
	_ = abandoned.Process.Kill()
	_ = abandoned.Wait()
	_, open := s.gate()
	open()
	wantEqual(t, s.Spawn("worker", rig.Args{"request_id": "r1"}).ID, s.Panels()[1].ID)
	wantEqual(t, strings.Count(w.Git("worktree", "list"), "\n"), 1)
	s.Spawn("worker")
	s.refuses("spawn_role", rig.Args{"role": "worker"}, "max_panels")
	s.refuses("read_panel", rig.Args{"panel": "worker"}, "2 panels have the role")
	s.refuses("kill_panel", rig.Args{"panel": "main"}, "cannot be killed")
	s.refuses("spawn_role", rig.Args{"role": "x", "permission_mode": "bypassPermissions"}, `no argument "permission_mode"`)
}

func TestLongTextIsPagedWhole(t *testing.T) {
	s := startTeam(t, shellMain)
	s.Send("main", "i=0; while [ $i -lt 3000 ]; do echo 行-$i; i=$((i+1)); done")
	s.AwaitText("main", "行-2999\n")
	var joined string
	for offset, more := 0, true; more; {
		var page struct {
			Text string
			Next int `json:"next_offset"`
		}
		s.Call("read_panel", rig.Args{"panel": "main", "mode": "scrollback", "offset": offset, "limit": 7000}, &page)
		joined, offset, more = joined+page.Text, page.Next, page.Next > 0
	}
	wantEqual(t, strings.Count(joined, "\n行-"), 3000)
}

func TestMainsOwnHookNeverContinuesItsTurn(t *testing.T) {
	s := startTeam(t, agentMain)
	main := s.Panel("main").ID
	s.Send(main, "[[hang]]")
	s.Send(s.agent("worker", ""), "job")
	s.Await("a result to be waiting", func() bool { return len(s.brief().Unread) == 1 && s.info(main).Task != "" })
	var launch struct{ Hook []string }
	must(t, json.Unmarshal([]byte(s.w.Read(s.Dir(), "panels", main, "launch.json")), &launch))
	hook := s.w.Program("env", launch.Hook...)
	hook.Stdin = strings.NewReader(`{"kind":"stop","last_message":"finished"}`)
	wantEqual(t, rig.Finish(hook), rig.Output{}) // a CLI would take any output as more to do
	wantEqual(t, s.brief().Unread[0].Role, "worker")
}
