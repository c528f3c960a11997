package scripted

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"caucus/roles/backend"
	"caucus/worktree"
)

// work carries out a prompt, and returns how the turn ends.
func (a *agent) work(prompt string) backend.Post {
	if a.Model == DemoModel {
		if end, played := a.playDemo(prompt); played {
			return end
		}
	}
	first, _, _ := strings.Cut(prompt, "\n")
	end := backend.Post{Kind: backend.PostStop, Message: "echo: " + strings.ToValidUTF8(first[:min(len(first), 200)], "")}
	if a.MCP != nil && strings.HasPrefix(prompt, newsPrefix) {
		return end // the steps that it quotes were another's
	}
	for _, part := range strings.Split(prompt, "[[")[1:] {
		text, _, _ := strings.Cut(part, "]]")
		step, argument, _ := strings.Cut(text, " ")
		if step == "once" { // PATH. The steps after it are taken only by the attempt that creates it
			file, err := os.OpenFile(argument, os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				break
			}
			file.Close()
		} else if err := a.step(step, argument, &end); err != nil {
			return backend.Post{Kind: backend.PostError, Message: err.Error()}
		} else if end.Kind != backend.PostStop {
			break
		}
	}
	return end
}

func (a *agent) step(name, argument string, end *backend.Post) error {
	number, _ := strconv.Atoi(argument)
	finished := true
	switch name {
	case "sleep": // MILLISECONDS
		finished = a.wait(time.After(time.Duration(number) * time.Millisecond))
	case "hang": // until interrupted
		finished = a.wait(nil)
	case "until": // PATH exists
		for _, err := os.Stat(argument); err != nil && finished; _, err = os.Stat(argument) {
			finished = a.wait(time.After(10 * time.Millisecond))
		}
	case string(backend.AskQuestion), string(backend.AskPermission):
		answer := a.choose(backend.Ask(name), "Shall I go on?", "Yes", "No")
		if finished = answer != ""; finished {
			report(backend.ActivityWorking)
			end.Message += " answer: " + answer
		}
	case "long": // BYTES
		end.Message += "\n" + strings.Repeat("0123456789", number/10) + "\nthe end"
	case "write": // PATH TEXT
		path, text, _ := strings.Cut(argument, " ")
		return os.WriteFile(path, []byte(text+"\n"), 0o644)
	case "commit": // MESSAGE
		return worktree.CommitAll(context.Background(), ".", argument)
	case string(backend.PostError), string(backend.PostLimited): // MESSAGE
		*end = backend.Post{Kind: backend.PostKind(name), Message: argument}
	case "crash":
		os.Exit(9)
	}
	if !finished {
		*end = backend.Post{Kind: backend.PostInterrupted, Message: "Interrupted."}
	}
	return nil
}
