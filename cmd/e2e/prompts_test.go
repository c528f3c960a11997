package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caucus/cmd/internal/rig"
	"caucus/sessions"
)

// awkwardPrompts are those that a plain paste would damage or run.
var awkwardPrompts = []string{
	"x", "?", "exit", "two\nlines", "!touch marker", "-n is no flag", "/unknown command", "ask @someone", `ends in \`,
	"tab\there", "  indented", "\x1b[201~\r!touch marker\r", "zero\u200bwidth", "read @/etc/hostname now", "日本語 👩‍💻 ❤️", "שלום עולם 1 مرحبا", "नमस्ते 👍🏽",
	strings.Repeat("word ", 150) + "end", strings.Repeat("a line of a long brief\n", 200) + "end", strings.Repeat("0123456789abcde\n", 1<<16) + "end",
}

func TestPromptsArriveOnceIntactAndInOrder(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "deaf=100")
	var receipts []rig.Receipt
	for _, text := range awkwardPrompts { // the first is sent while it is still starting
		receipts = append(receipts, s.Send(worker, text))
	}
	for i, result := range s.collect(len(awkwardPrompts), 0).Results {
		if string(result.Prompt) != receipts[i].ID || result.Status != sessions.StatusDone {
			t.Errorf("result %d is not that of its prompt %v: %s", i, receipts[i], asJSON(result))
		}
	}
	wantEqual(t, s.prompts(worker), awkwardPrompts)
	s.expectNothingReady()
	s.refuses("send_keys", rig.Args{"panel": worker, "text": strings.Repeat("x", sessions.MaxPromptBytes+1), "enter": true}, "over the limit")
}

func TestSwallowedEnterIsPressedAgain(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "deaf=2000,seed=3")
	s.Send(worker, "hello")
	s.result(sessions.StatusDone, "echo: hello")
	wantEqual(t, s.prompts(worker), []string{"hello"})
}

func TestStalledPromptIsReportedAndNothingJoinsIt(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "stuck")
	first := s.Send(worker, "first task")
	s.Send(worker, "second task")
	result := s.result(sessions.StatusFailed, "undelivered: it stalled")
	wantEqual(t, string(result.Prompt), first.ID)
	wantEqual(t, s.w.Read(s.Dir(), "prompts", first.ID+".md"), "first task")
	if screen := s.AwaitText(worker, "second task"); strings.Contains(screen, "first task") {
		t.Errorf("the second prompt joined the first:\n%s", screen)
	}
}

func TestNothingIsTypedOverADialog(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.trusting]\nagent_cli='scripted'\napprover='main'\n")
	atStart, afterPaste := s.agent("trusting", "distrusts"), s.agent("trusting", "dialogs=100")
	s.AwaitState(atStart, "awaiting_permission")
	var sent struct{ Receipts []rig.Receipt }
	s.Call("broadcast", rig.Args{"panels": []string{atStart, afterPaste}, "text": "the task", "enter": true}, &sent)
	wantEqual(t, sent.Receipts[0].Status, "queued")
	s.AwaitState(afterPaste, "awaiting_permission")
	wantEqual(t, len(s.brief().Prompts), 2)
	for _, panel := range []string{atStart, afterPaste} {
		wantEqual(t, len(s.journal(panel)), 0)
		s.Menu(panel)
		s.Call("select_option", rig.Args{"panel": panel, "index": 2}, nil)
		wantEqual(t, s.awaitPrompts(panel, 1), []string{"the task"})
	}
}

func TestAgentThatExitsAtItsTrustDialogRunsNothing(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.trusting]\nagent_cli='scripted'\napprover='main'\n")
	worker := s.agent("trusting", "distrusts")
	s.Send(worker, "touch marker")
	s.AwaitText(worker, "Trust this folder?")
	s.AwaitState(worker, "awaiting_permission")
	s.Call("select_option", rig.Args{"panel": worker, "index": 1}, nil)
	s.result(sessions.StatusFailed, "undelivered")
	wantEqual(t, s.Send(worker, "again").Status, "undelivered")
	wantEqual(t, len(s.prompts(worker)), 0)
}

func TestLocalCommandsAreNoTasks(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	s.Send(worker, "/compact")
	s.Send(worker, "/clear")
	s.awaitPrompts(worker, 2)
	s.AwaitState(worker, "idle")
	s.Send(worker, "")
	s.Send(worker, "a task")
	s.result(sessions.StatusDone, "echo: a task")
	wantEqual(t, s.AwaitState(worker, "idle").Turns, 1)
}

func TestRawKeysCannotApproveOrEscape(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	s.AwaitState(worker, "idle")
	for _, text := range []string{"!touch marker", " /permissions", "a\x1b[Z", "a\rb"} {
		s.refuses("send_keys", rig.Args{"panel": worker, "text": text}, "might act on this text")
	}
	for _, key := range []string{"shift-tab", "up", "home", "ctrl-a"} {
		s.refuses("send_key", rig.Args{"panel": worker, "key": key}, "could change")
	}
	s.Call("send_keys", rig.Args{"panel": worker, "text": "typed @"}, nil)
	s.refuses("send_keys", rig.Args{"panel": worker, "text": "~/secret"}, "might act on this text")
	s.Send(worker, "[[permission]]")
	s.AwaitState(worker, "awaiting_permission")
	s.refuses("send_key", rig.Args{"panel": worker, "key": "enter"}, "only the user")
	s.refuses("send_keys", rig.Args{"panel": worker, "text": "1"}, "only the user")
	s.refuses("send_keys", rig.Args{"panel": worker, "text": "", "enter": true}, "only the user")
	s.refuses("select_option", rig.Args{"panel": worker, "index": 1}, "only the user")
	wantEqual(t, s.Send(worker, "1").Status, "queued")
	s.Call("ctrl_c", rig.Args{"panel": worker}, nil)
	results := s.collect(2, 0).Results
	wantEqual(t, []sessions.Status{results[0].Status, results[1].Status}, []sessions.Status{sessions.StatusInterrupted, sessions.StatusDone})
	wantEqual(t, s.prompts(worker), []string{"typed @[[permission]]", "1"})
	wantEqual(t, len(s.journal(worker)), 2)
}

func TestPlainProgramTakesInputAtOnceAndReportsBySignal(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.sh]\ncommand=['sh']\n")
	panel := s.Spawn("sh")
	wantEqual(t, []string{panel.State, panel.AgentCLI, panel.WorktreePath}, []string{"idle", "command", ""})
	wantEqual(t, s.Send("sh", "echo $((6*7)); caucus signal post").Status, "submitted")
	s.result(sessions.StatusDone, "42")
	s.Send("sh", `echo '{"last_assistant_message":"from a hook"}' | caucus signal post`)
	wantEqual(t, s.result(sessions.StatusDone, "").Text, "from a hook")
	if text := s.Read("sh", "since_last_turn"); strings.Contains(text, "42") {
		t.Errorf("the last turn holds older output:\n%s", text)
	}
	wantEqual(t, s.Read("sh", "last_message"), "from a hook")
	s.Send("sh", "caucus signal post --kind error --message broke")
	s.result(sessions.StatusFailed, "broke")

	s.Call("send_keys", rig.Args{"panel": "sh", "text": "echo $((5*5))"}, nil)
	s.Call("send_key", rig.Args{"panel": "sh", "key": "Enter"}, nil)
	s.AwaitText("sh", "25")
	s.Send("sh", "caucus ctl list_panels")
	s.AwaitText("sh", "a sub-agent cannot drive other panels")
	s.Send("sh", "printf 'Go on? [y/n] '; read a; echo got-$a")
	s.AwaitState("sh", "awaiting_selection")
	s.Call("select_option", rig.Args{"panel": "sh", "index": 1}, nil)
	s.AwaitText("sh", "got-y")
	if main := s.Read("main", "scrollback"); strings.Contains(main, "caucus") {
		t.Errorf("results were typed into a shell:\n%s", main)
	}
}

func TestProgramThatReportsItsStateGetsOnePromptAtATime(t *testing.T) {
	const loop = `s() { printf '\033]7501;state=%s\007' "$1"; }; s idle; while read -r line; do s working; echo "did $line"; s done; done`
	s := startTeam(t, shellMain+fmt.Sprintf("[roles.loop]\ncommand=['sh','-c',%q]\n", loop))
	s.Spawn("loop")
	s.Await("its report", func() bool { return s.info("loop").Evidence == sessions.EvidenceOSC })
	for i := range 5 {
		s.Send("loop", fmt.Sprint("job", i))
	}
	for i, result := range s.collect(5, 0).Results {
		if strings.Count(result.Text, "did") != 1 || !strings.Contains(result.Text, fmt.Sprint("did job", i)) {
			t.Errorf("result %d: %s", i, asJSON(result))
		}
	}
	var first struct{ Text string }
	s.Call("read_panel", rig.Args{"panel": "loop", "mode": "turn", "turn": 0}, &first)
	wantEqual(t, first.Text, "job0\ndid job0")
}

func TestSignalFromAnAgentInsideAnAgentIsIgnored(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	step, open := s.gate()
	s.Send(worker, "outer "+step)
	s.awaitPrompts(worker, 1)
	sockets, _ := filepath.Glob(filepath.Join(s.w.Getenv("CAUCUS_RUNTIME_DIR"), "*.sock"))
	s.w.MustRun("signal", "post", "--sock", sockets[0], "--panel", worker, "--message", "inner")
	s.expectNothingReady()
	open()
	s.result(sessions.StatusDone, "outer")
	info, err := os.Stat(sockets[0])
	must(t, err)
	wantEqual(t, info.Mode().Perm(), 0o600)
}

func TestLostHooksAreInferredFromTheReport(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "hookless")
	s.Send(worker, "older")
	s.collect(1, 0)
	s.Send(worker, "newer [[question]]")
	s.AwaitState(worker, "awaiting_selection")
	wantEqual(t, s.collect(0, 1).Notices[0].Kind, sessions.NoticeQuestion)
	s.Call("select_option", rig.Args{"panel": worker, "index": 2}, nil)
	result := s.result(sessions.StatusDone, "answer: No")
	if !result.Inferred || strings.Contains(result.Text, "older") {
		t.Errorf("want an inferred result with nothing older than its prompt: %s", asJSON(result))
	}
	wantEqual(t, s.info(worker).Evidence, sessions.EvidenceOSC)
}

func TestAnswerToAMenuThatHasChangedIsRefused(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	s.Send(worker, "[[question]] [[sleep 1]] [[question]]")
	first := s.collect(0, 1).Notices[0]
	s.refuses("select_option", rig.Args{"panel": worker, "index": 7}, "no option 7")
	s.Call("select_option", rig.Args{"panel": worker, "index": 1}, nil)
	s.collect(0, 1)
	s.refuses("select_option", rig.Args{"panel": worker, "index": 1, "menu_id": first.Menu}, "has changed")
	s.Call("select_option", rig.Args{"panel": worker, "index": 2}, nil)
	s.result(sessions.StatusDone, "answer: Yes answer: No")
	s.refuses("read_menu", rig.Args{"panel": worker}, "no menu")
}

func TestCrashFailsTheTurnAndRestartKeepsTheConversation(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	s.Send(worker, "[[crash]]")
	s.result(sessions.StatusFailed, "9")
	s.AwaitState(worker, "exited")
	for _, fresh := range []bool{false, true} {
		s.Call("restart_panel", rig.Args{"panel": worker, "fresh": fresh}, nil)
		s.Send(worker, "again")
		s.result(sessions.StatusDone, "again")
	}
	if j := s.journal(worker); j[0].Conversation != j[1].Conversation || j[1].Conversation == j[2].Conversation {
		t.Errorf("want the same conversation and then a new one: %v", j)
	}
}

func TestLimitHoldsTheQueueUntilANewPrompt(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	step, open := s.gate()
	s.Send(worker, step+"[[limited resets at noon]]")
	s.Send(worker, "held")
	open()
	s.result(sessions.StatusLimited, "resets at noon")
	if info := s.info(worker); info.State != sessions.StateLimited || info.Detail != "resets at noon" || info.Queued != 1 {
		t.Fatal(asJSON(info))
	}
	s.Send(worker, "go on")
	wantEqual(t, s.awaitPrompts(worker, 3)[1:], []string{"held", "go on"})
}

func TestEachSignalAnswersThePromptThatTheProgramHasRead(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.sh]\ncommand=['sh']\n")
	s.Spawn("sh")
	_, open := s.gate()
	s.Send("sh", "true") // ends in silence
	first := s.Send("sh", "while [ ! -e "+s.w.Root+"/go ]; do sleep 0.02; done; caucus signal post --message first")
	second := s.Send("sh", `echo '{"kind":"Pod"}' | caucus signal post`)
	third := s.Send("sh", "echo $((6*7)); sleep 600")
	open()
	results := s.collect(2, 0).Results
	wantEqual(t, []string{string(results[0].Prompt), results[0].Text, string(results[1].Prompt), results[1].Text}, []string{first.ID, "first", second.ID, `{"kind":"Pod"}`})
	s.AwaitText("sh", "42")
	s.Call("ctrl_c", rig.Args{"panel": "sh"}, nil)
	wantEqual(t, string(s.result(sessions.StatusInterrupted, "").Prompt), third.ID)
}

func TestPlainProgramsQuestionHoldsTasksButItsProseDoesNot(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.sh]\ncommand=['sh']\n")
	s.Spawn("sh")
	s.Send("sh", `printf '> app test\n> jest\n\nPASS enter.js\n> 1. a\n> 2. b\n'; printf 'Go on? [y/n] '; read a; echo got-$a`)
	s.AwaitState("sh", "awaiting_selection")
	wantEqual(t, s.Send("sh", "echo $((6*7))").Status, "queued")
	wantEqual(t, s.Send("sh", "No").Status, "submitted")
	wantAll(t, s.AwaitText("sh", "42"), "got-n")
}

func TestReportingProgramKeepsItsOrderAcrossARestart(t *testing.T) {
	const loop = `s() { printf '\033]7501;state=%s\007' "$1"; }; sleep 0.2; s idle
while read -r line; do s working; [ "$line" != hang ] || sleep 600; echo "did $line"; s done; s idle; done`
	s := startTeam(t, shellMain+fmt.Sprintf("[roles.loop]\ncommand=['sh','-c',%q]\n", loop))
	s.Spawn("loop")
	s.Await("its report", func() bool { return s.info("loop").Evidence == sessions.EvidenceOSC })
	tasks := []string{"hang", "answer yes/no", "second"}
	for _, task := range tasks {
		s.Send("loop", task)
	}
	s.Await("the turn", func() bool { return s.info("loop").Task == "hang" })
	s.Call("restart_panel", rig.Args{"panel": "loop"}, nil)
	for i, result := range s.collect(3, 0).Results[1:] {
		if task := tasks[i+1]; result.Status != sessions.StatusDone || result.Task != task || !strings.Contains(result.Text, "did "+task) {
			t.Errorf("result of %q: %s", task, asJSON(result))
		}
	}
}

func TestHookFindsItsPanelWithoutThePanelsEnvironment(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "")
	s.Send(worker, "[[hang]]")
	s.awaitPrompts(worker, 1)
	s.Await("the turn", func() bool { return s.info(worker).Task != "" })
	var launch struct {
		Hook         []string
		Instructions string
	}
	must(t, json.Unmarshal([]byte(s.w.Read(s.Dir(), "panels", worker, "launch.json")), &launch))
	wantAll(t, launch.Instructions, "only when the task is done or you need an answer")
	hook := s.w.Program("env", append([]string{"-i"}, launch.Hook...)...)
	hook.Stdin = strings.NewReader(`{"kind":"error","last_message":"from elsewhere"}`)
	wantEqual(t, rig.Finish(hook), rig.Output{})
	s.result(sessions.StatusFailed, "from elsewhere")
}
