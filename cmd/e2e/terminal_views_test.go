package e2e

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions"
)

func TestInboxAlertsOnceAndAnswersInPlace(t *testing.T) {
	s := attend(t, 100, 30, showsInput("main", "")+"[roles.worker]\nagent_cli = 'scripted'\n")
	first, second := s.agent("first", ""), s.agent("second", "")
	s.Ask(first, "a routine turn")
	s.Send(first, "[[permission]]")
	s.Expect("inbox 1")
	s.Await(func(string) bool { return bytes.Contains(s.Raw(), []byte("\a")) })
	s.Send(second, "[[permission]]")
	s.Expect("inbox 2")
	s.Await(func(string) bool { return bytes.Count(s.Raw(), []byte("\a")) >= 2 })

	s.Type(prefix + "i")
	wantAll(t, s.Expect("Inbox (2)"), "2 first permission", "3 second permission", "› 1. Yes", "2. No")
	s.Type("\tj\r")
	wantEqual(t, string(s.result(sessions.StatusDone, "answer: No").Panel), second)
	s.Expect("Inbox (1)")
	s.Type("1")
	s.result(sessions.StatusDone, "answer: Yes")
	s.ExpectGone("Inbox")
	s.Type("back")
	s.expectInput("main", "back")
	wantEqual(t, bytes.Count(s.Raw(), []byte("\a")), 2)
}

func TestKeyMeantForAVanishedRequestAnswersNoOther(t *testing.T) {
	s := attend(t, 100, 30, showsInput("main", "")+"[roles.worker]\nagent_cli = 'scripted'\n")
	first, second := s.agent("first", ""), s.agent("second", "")
	s.Send(first, "[[permission]]")
	s.Expect("inbox 1")
	s.Send(second, "[[permission]]")
	s.Expect("inbox 2")
	s.Type(prefix + "i")
	s.Expect("Inbox (2)")
	s.Call("kill_panel", rig.Args{"panel": first}, nil)
	s.Expect("has been answered, or has changed")
	s.Type("1\ra\tg")
	s.ExpectGone("Inbox")
	wantEqual(t, s.info(second).State, sessions.StateAwaitingPermission)
}

func TestDiffViewCommentsMergesAndUndoes(t *testing.T) {
	w := newWorld(t, shellMain)
	w.Settings("[worktree]\ncheck = ['sh', '-c', '! grep BROKEN *.txt']\n")
	s := attendIn(t, w, 160, 30, 0)
	s.Spawn("worker")
	s.Ask("worker", "[[write a.txt first]] [[write b.txt BROKEN]]")
	s.Type(prefix + "v")
	s.Expect("2 files")
	s.Type("/broken\rcWhy this?\r")
	wantAll(t, s.Expect("Sent to worker"), "2 files", "a.txt", "+first", "1 +BROKEN")
	s.result(sessions.StatusDone, "Review comment on b.txt, near line 1")

	s.Type("my")
	wantAll(t, s.Expect("Not merged"), "b.txt:BROKEN")
	s.Type("c[[write b.txt mended]]\r")
	s.result(sessions.StatusDone, "Not merged")
	s.Type("r")
	s.Expect("+mended")
	s.Type("my")
	s.Expect("Merged worker")
	wantEqual(t, w.Read(w.Repo, "b.txt"), "mended\n")

	s.Type("uy")
	s.Expect("Undid the merge")
	if exists(filepath.Join(w.Repo, "b.txt")) {
		t.Error("the merged file is still there")
	}
	s.Type("q")
	s.Expect("1 main")
}

func TestRealQuestionsAndGrantsAreAnsweredInTheInbox(t *testing.T) {
	w, api := realWorld(t, "")
	const options = `"header":"Fruit","options":[{"label":"Apple","description":"crisp"},{"label":"Pear","description":"soft"},{"label":"Plum","description":"dark"}]`
	api.Script("@@ask",
		modelapi.Tool("AskUserQuestion", `{"questions":[{"question":"Which ones?","multiSelect":true,`+options+`}]}`),
		modelapi.Tool("AskUserQuestion", `{"questions":[{"question":"Which other?","multiSelect":false,`+options+`}]}`),
		modelapi.Shell("touch granted"), modelapi.Shell("touch granted"), modelapi.Say("All answered."))
	s := attendIn(t, w, 100, 30, 0)
	s.Send("main", "Go. @@ask")
	for _, step := range [][2]string{{"[ ] Plum", "1jj \r"}, {"Type an answer", "eQuince, please\r"}, {"Allow this for the role main", "a"}} {
		s.Expect("inbox 1")
		s.Type(prefix + "i")
		s.Expect(step[0])
		s.Type(step[1])
		s.ExpectGone("Inbox (")
	}
	s.Expect("All answered.")
	body := string(api.AwaitStep(t, "@@ask", 2).Body)
	if wantAll(t, body, "Quince, please"); !strings.Contains(body, "Apple, Plum") {
		t.Error("the ticked options did not reach the model")
	}
}
