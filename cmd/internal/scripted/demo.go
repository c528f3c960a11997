package scripted

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"caucus/roles/backend"
	"caucus/worktree"
)

// DemoModel makes the agent play the demo, which begins when main gets DemoRequest.
const (
	DemoModel   = "demo"
	DemoRequest = "Add a greet command, with a test."
)

const newsPrefix = "[caucus]"

// demoTasks are what the demo's main agent splits its request into.
var demoTasks = []struct{ role, task, file, text string }{
	{"coder", "Write greet.sh.", "greet.sh", "#!/bin/sh\n# Greets the first argument.\nname=${1:-world}\necho \"Hello, $name!\"\n"},
	{"tester", "Write a test for greet.sh.", "greet_test.sh", "#!/bin/sh\nset -e\n[ \"$(sh greet.sh)\" = \"Hello, world!\" ]\n[ \"$(sh greet.sh 世界)\" = \"Hello, 世界!\" ]\necho ok\n"},
}

var errInterrupted = errors.New("interrupted")

// playDemo takes the agent's part if the prompt is one of the demo's.
func (a *agent) playDemo(prompt string) (end backend.Post, played bool) {
	var err error
	switch {
	case a.MCP != nil && prompt == DemoRequest:
		end.Message, err = "Both are working, each in its own worktree. Their results will come to me together.", a.delegate()
	case a.MCP != nil && strings.HasPrefix(prompt, newsPrefix) && strings.Count(prompt, ": done\n") == len(demoTasks):
		end.Message, err = "The round is in, and both branches are merged. That was the demo: after the prefix key, ? lists the keys and q quits.", a.mergeAll()
	default:
		for _, t := range demoTasks {
			if prompt == t.task {
				end.Message, err = "I wrote and committed "+t.file+".", a.author(t.file, t.text)
			}
		}
	}
	switch {
	case errors.Is(err, errInterrupted):
		end.Kind = backend.PostInterrupted
	case err != nil:
		end = backend.Post{Kind: backend.PostError, Message: err.Error()}
	}
	return end, end.Message != ""
}

// pace slows the demo to what a person can follow.
func (a *agent) pace() error {
	if !a.wait(time.After(350 * time.Millisecond)) {
		return errInterrupted
	}
	return nil
}

func (a *agent) delegate() error {
	var roles []string
	for _, t := range demoTasks {
		roles = append(roles, fmt.Sprintf("%q", t.role))
		if err := a.pace(); err != nil {
			return err
		} else if _, err := a.call("spawn_role", t.role, fmt.Sprintf(`{"role":%q}`, t.role)); err != nil {
			return err
		}
	}
	for _, t := range demoTasks {
		if _, err := a.call("send_keys", t.role+": "+t.task, fmt.Sprintf(`{"panel":%q,"text":%q,"enter":true}`, t.role, t.task)); err != nil {
			return err
		}
	}
	_, err := a.call("register_round", strings.Join(roles, ", "), `{"panels":[`+strings.Join(roles, ",")+`]}`)
	return err
}

func (a *agent) mergeAll() error {
	for _, t := range demoTasks {
		if err := a.pace(); err != nil {
			return err
		}
		outcome, err := a.call("merge_panel", t.role, fmt.Sprintf(`{"panel":%q}`, t.role))
		if err != nil {
			return err
		} else if !strings.Contains(outcome, `"merged":true`) {
			return errors.New(outcome)
		}
	}
	return nil
}

func (a *agent) author(file, text string) error {
	a.screen.print("\x1b[32m●\x1b[39m " + bold("Write") + " " + file)
	for line := range strings.Lines(text) {
		if err := a.pace(); err != nil {
			return err
		}
		a.screen.print("\x1b[32m  + " + strings.TrimSuffix(line, "\n") + "\x1b[39m")
	}
	if err := os.WriteFile(file, []byte(text), 0o755); err != nil {
		return err
	}
	a.screen.print("\x1b[32m●\x1b[39m " + bold("git commit") + "\n")
	return worktree.CommitAll(context.Background(), ".", "Add "+file)
}
