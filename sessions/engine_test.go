package sessions

import (
	"os"
	"strings"
	"testing"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/worktree"
)

// startCats starts a session in this process whose roles all run cat.
func startCats(t *testing.T) *Engine {
	t.Helper()
	dir := t.TempDir()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	must(worktree.Init(t.Context(), dir))
	repo, err := worktree.Open(t.Context(), dir)
	must(err)
	config := roles.Defaults()
	for i := range config.Roles {
		config.Roles[i].CLI, config.Roles[i].Command = backend.Plain, []string{"cat"}
	}
	store := StoreIn(Folder(repo.Home), NewID())
	must(store.Create())
	e, err := New(Options{Repo: repo, Config: config, Env: []string{"PATH=" + os.Getenv("PATH"), "SHELL=cat"}}, store, Start{Roles: []string{"worker"}})
	must(err)
	t.Cleanup(func() {
		e.Stop()
		<-e.Done()
	})
	return e
}

func awaitScene(e *Engine, ready func(*Scene) bool) {
	changed, cancel := e.Subscribe()
	defer cancel()
	for !ready(e.Scene()) {
		<-changed
	}
}

func TestPanicInOnePanelEndsOnlyThatPanel(t *testing.T) {
	e := startCats(t)
	awaitScene(e, func(s *Scene) bool { return s.Panels[0].State == StateIdle && s.Panels[1].State == StateIdle })
	var stop func()
	stop = e.Scene().Panels[1].Console.Watch(func() {
		stop()
		panic("on purpose")
	})
	if _, err := e.Send("worker", "hello"); err != nil {
		t.Fatal(err)
	}
	batch, err := e.Wait(t.Context(), WaitRequest{Timeout: time.Minute})
	if err != nil || len(batch.Results) != 1 || !strings.Contains(batch.Results[0].Text, "internal error") {
		t.Fatalf("got %+v, %v", batch, err)
	}
	if receipt, err := e.Send("main", "still here"); err != nil || receipt.Status != Submitted || e.Scene().Panels[1].State != StateExited {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestToolsCanOnlyReadTheHumansShell(t *testing.T) {
	e := startCats(t)
	shell, err := e.SpawnShell(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_, send := e.Send(shell.ID, "x")
	_, typed := e.Type(shell.ID, "x")
	_, press := e.Interrupt(shell.ID)
	_, restart := e.Restart(t.Context(), shell.ID, false)
	_, kill := e.KillAgent(t.Context(), shell.ID)
	for i, err := range []error{send, typed, press, restart, kill} {
		if err == nil || !strings.Contains(err.Error(), "own shell") {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	e.Scene().Panels[2].Console.Type([]byte("\x04"))
	awaitScene(e, func(s *Scene) bool { return len(s.Panels) == 2 })
}

func TestPromptWaitsForTheLineThatTheHumanIsTyping(t *testing.T) {
	e := startCats(t)
	awaitScene(e, func(s *Scene) bool { return s.Panels[1].State == StateIdle })
	if err := e.awaitLaunch("worker"); err != nil {
		t.Fatal(err)
	}
	console := e.Scene().Panels[1].Console
	console.Type([]byte("héé"))
	console.Type([]byte("\x7f\x7f"))
	if receipt, _ := e.Send("worker", "task"); receipt.Status != Queued || receipt.Reason != heldByDraft {
		t.Fatalf("got %+v", receipt)
	}
	console.Type([]byte("\x7f"))
	awaitScene(e, func(s *Scene) bool { return s.Panels[1].Queued == 0 })
}
