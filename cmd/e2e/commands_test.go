package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caucus/cmd/internal/rig"
)

func TestBadStartsGetOneLineAndLeaveTheTerminalAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		roles string
		args  []string
		code  int
		want  []string
	}{
		"no agent":     {"", nil, 3, []string{"npm install -g @anthropic-ai/claude-code", "caucus demo"}},
		"unknown role": {shellMain, []string{"--roles", "wroker"}, 2, []string{`unknown role "wroker"`, "worker, architect"}},
		"unknown CLI":  {"", []string{"--agent-cli", "clod"}, 2, []string{"claude, codex"}},
		"bad TOML":     {"[roles.main]\n\nmodel = opus\n", nil, 2, []string{"roles.toml:3:"}},
		"bad prefix":   {shellMain, []string{"--prefix", "f1"}, 2, []string{"use a letter"}},
		"no session":   {shellMain, []string{"attach"}, 2, []string{"no live session"}},
		"no repo":      {shellMain, nil, 2, []string{"git init"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.roles)
			if name == "no repo" {
				w.Dir = w.Home
			}
			screen := w.Open(300, 10, c.args...)
			wantEqual(t, screen.Wait(), c.code)
			screen.ExpectRestored()
			if wantAll(t, screen.Screen(), c.want...); strings.Count(string(screen.Raw()), "\n") != 1 || strings.Contains(string(screen.Raw()), "\x1b") {
				t.Errorf("want one plain line, got %q", screen.Raw())
			}
			if exists(filepath.Join(w.Repo, ".caucus")) {
				t.Error("it left state behind")
			}
		})
	}
}

func TestWithNoTerminalOnlyDetachStarts(t *testing.T) {
	w := newWorld(t, shellMain)
	out := w.Run()
	wantAll(t, out.Stderr, "needs a terminal", "--detach")
	wantEqual(t, out.Code, 3)
	out = w.Run("--roles", "worker,reviewer", "--detach")
	s := w.Session(strings.TrimSuffix(out.Stdout, "\n"))
	wantEqual(t, []bool{s.AwaitState("worker", "idle").Branch != "", s.AwaitState("reviewer", "idle").Branch != ""}, []bool{true, false})
	wantAll(t, fmt.Sprint(s.TryCall("spawn_role", rig.Args{"role": "qa", "agent_cli": "scripted"}, nil)), "no permission checks")
	wantAll(t, w.Run("--detach").Stderr, "already has a live session", s.ID)
	wantAll(t, w.Run("stop").Stderr, "2 live sessions")
	w.MustRun("stop", strings.ToLower(s.ID))
	wantAll(t, w.Run("attach", s.ID).Stderr, "caucus resume "+s.ID)
	for path, mode := range map[string]os.FileMode{s.Dir(): 0o700, filepath.Join(s.Dir(), "session.json"): 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		wantEqual(t, info.Mode().Perm(), mode)
	}
}

func TestRepositoryFilesRunNothingUntilTrusted(t *testing.T) {
	w := newWorld(t, shellMain)
	w.WriteRepo(".caucus/roles.toml", "[roles.worker]\nmodel = 'small'\nallowed_tools = ['Read']\n")
	w.MustRun("stop", w.Start().ID) // it only narrows
	runs := func(marker string) {
		w.WriteRepo(".caucus/roles.toml", fmt.Sprintf("[roles.main]\ncommand = ['sh', '-c', 'echo %s; exec cat']\nenv = { KEY = 'the-key' }\n", marker))
	}
	runs("first")
	wantAll(t, w.Run("--detach").Stderr, "caucus trust")
	wantAll(t, w.MustRun("trust"), "echo first")
	s := w.Start()
	s.AwaitText("main", "first")
	w.MustRun("stop")
	if stored := w.Read(s.Dir(), "session.json") + w.Read(s.Dir(), "session.log") + w.MustRun("role", "show", "main"); strings.Contains(stored, "the-key") {
		t.Errorf("a variable's value is in:\n%s", stored)
	}
	runs("second")
	wantAll(t, w.Run("resume", s.ID, "--detach").Stderr, "caucus trust")
	for _, answer := range []string{"n", "y"} {
		screen := w.Open(200, 24)
		screen.Expect("Trust this repository?")
		if screen.Type(answer + "\r"); answer == "n" {
			wantEqual(t, screen.Wait(), 2)
		} else {
			screen.ExpectGone("Trust this repository?")
			screen.Expect("second")
		}
	}
}

func TestRolesAreListedAndShown(t *testing.T) {
	w := newWorld(t, "[roles.reviewer]\nmodel = 'mine'\n")
	w.Dir = w.Home // no repository is needed
	wantAll(t, w.MustRun("role", "list"), "main", "worker", "architect", "backend", "reviewer", "qa", "scribe", "serious-reviewer")
	wantAll(t, w.MustRun("role", "show", "Reviewer"), "mine", "--tools=Read,Glob,Grep,Bash,AskUserQuestion,ExitPlanMode", "--sandbox=read-only", "You review")
	wantEqual(t, []int{w.Run("role", "show", "nobody").Code, w.Run("role", "lsit").Code}, []int{2, 2})
}

func TestInitKeepsWhatIsThere(t *testing.T) {
	w := newWorld(t, shellMain)
	const original = `{"model": "a<b", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "mine && true", "extra": 1}]}]}}`
	settings := filepath.Join(w.Home, ".claude", "settings.json")
	linked := w.WriteHome("dotfiles/settings.json", original)
	must(t, os.MkdirAll(filepath.Dir(settings), 0o700))
	must(t, os.Symlink(linked, settings))
	w.WriteRepo(".caucus/roles.toml", "# mine\n")
	w.MustRun("init")
	wantEqual(t, w.Read(settings), original)
	w.MustRun("init", "--install-hook")
	w.MustRun("init", "--install-hook")
	script, after := filepath.Join(w.Home, ".caucus/bin/turn-signal"), w.Read(linked)
	if wantAll(t, after, "a<b", "mine && true", `"extra": 1`); strings.Count(after, script) != 1 || strings.Contains(after, w.Repo) || !json.Valid([]byte(after)) {
		t.Errorf("want one hook, outside the repository:\n%s", after)
	}
	wantEqual(t, w.Read(linked+".before-caucus")+w.Read(w.Repo, ".caucus/roles.toml"), original+"# mine\n")
	w.MustRunProgram("sh", script) // does nothing outside a panel

	s := team{w.Start(), t, w}
	s.Send("main", `echo '{"hook_event_name":"Stop","last_assistant_message":"by hand"}' | .caucus/bin/turn-signal`)
	wantEqual(t, s.WaitResults(1, "main")[0].Text, "by hand")
	w.WriteHome("dotfiles/settings.json", "{ damaged")
	wantAll(t, w.Run("init", "--install-hook").Stderr, "left as it is")
	wantEqual(t, w.Read(linked), "{ damaged")
}

func TestDoctorGivesAFixForEachFault(t *testing.T) {
	w := newWorld(t, "[roles.qa]\nallowed_tools = ['Raed']\n")
	out := w.Run("doctor")
	wantEqual(t, out.Code, 3)
	wantAll(t, out.Stdout, "npm install -g @anthropic-ai/claude-code", `"Raed"`, "a signal from a panel's hook reached its session")
	binary, err := os.Readlink(filepath.Join(w.Bin, "caucus"))
	must(t, err)
	for name, text := range map[string]string{"claude": "2.1.100 (Claude Code)", "caucus": "caucus v0.0.1", "tmux": "C-a"} {
		must(t, os.WriteFile(filepath.Join(w.Home, name), []byte("#!/bin/sh\necho '"+text+"'\n"), 0o700))
	}
	w.Setenv("PATH", w.Home+":"+w.Bin)
	w.Setenv("TMUX", "set")
	screen := w.OpenCommand(400, 30, w.Program("env", binary, "doctor"))
	wantEqual(t, screen.Wait(), 0)
	wantAll(t, screen.Screen(), "no Interrupt hook", "no OSC 7501", "another version", "its prefix is Ctrl-A too", "COLORTERM")
	left, _ := os.ReadDir(w.Getenv("TMPDIR"))
	wantEqual(t, len(left), 0)
}

func TestDemoRunsToItsEndAndLeavesNothing(t *testing.T) {
	w := newWorld(t, "[roles.main]\ncommand = ['false']\n")
	w.Dir = w.Home
	screen := w.Open(160, 40, "demo")
	wantAll(t, screen.Expect("both branches are merged"), "Scripted agent", "coder", "tester", "merge_panel")
	repos, _ := filepath.Glob(filepath.Join(w.Getenv("TMPDIR"), "caucus-demo-*"))
	w.Dir = repos[0]
	wantEqual(t, rig.Finish(w.Program("sh", "greet_test.sh")).Stdout, "ok\n")
	w.Session("").AwaitState("main", "idle")
	screen.Type("\x01q")
	wantEqual(t, screen.Wait(), 0)
	screen.ExpectRestored()
	if exists(repos[0]) {
		t.Error("the scratch repository is still there")
	}
}
