// Package scripted is an agent CLI with a script in place of a model. It has a
// composer, dialogs, hooks and OSC 7501 like the real ones, so the demo and the
// tests exercise the same paths.
//
// It answers a prompt with "echo: " and the prompt's first line, after carrying
// out any steps in it, such as [[sleep 50]]; steps.go lists them. Its model's
// name can make it misbehave; see quirks.
package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	xterm "golang.org/x/term"

	"caucus/roles/backend"
)

// Journal is the file, in a panel's own folder, with a line for each Entry.
const Journal = "journal.jsonl"

// Entry records one thing that the agent was given.
type Entry struct {
	Conversation string `json:"conversation"`
	Prompt       string `json:"prompt,omitempty"` // with a pointer to a file followed
	Answer       string `json:"answer,omitempty"` // to a dialog
	Stray        string `json:"stray,omitempty"`  // a paste or an Enter that landed on a dialog
}

type agent struct {
	backend.Launch

	screen screen
	quirks quirks
	keys   <-chan key
	tools  *tools

	deafUntil time.Time // to Enter
	usage     backend.Usage
}

// Run is the agent's main function.
func Run(launchFile string) error {
	data, err := os.ReadFile(launchFile)
	if err != nil {
		return err
	}
	a := &agent{usage: backend.Usage{ContextWindow: 200_000}}
	if err := json.Unmarshal(data, &a.Launch); err != nil {
		return err
	}
	if _, err := xterm.MakeRaw(int(os.Stdin.Fd())); err != nil {
		return err
	}
	a.quirks, a.keys = quirksOf(a.Model), readKeys(os.Stdin)
	a.Conversation = cmp.Or(a.Conversation, strconv.FormatInt(time.Now().UnixNano(), 36))
	fmt.Print("\x1b[?2004h")
	a.screen.print(bold("Scripted agent") + dim(" · no model, no network") + "\n")
	if a.quirks.distrusts && a.choose(backend.AskPermission, "Trust this folder?", "No, exit", "Yes") != "Yes" {
		return nil
	}
	a.hook(backend.ScriptedHook{Ready: true})
	report(backend.ActivityIdle)
	for k := range a.keys {
		if prompt, submitted := a.edit(k); submitted {
			a.submit(prompt)
		} else if k.pasted && a.quirks.roll(a.quirks.dialogs) {
			a.choose(backend.AskPermission, "Allow a background job to run?", "Yes", "No")
			report(backend.ActivityIdle)
		}
	}
	return nil
}

// edit applies a key to the composer, and returns the draft if the key submits it.
func (a *agent) edit(k key) (prompt string, submitted bool) {
	s := &a.screen
	defer s.print("")
	switch {
	case k.pasted:
		s.draft += k.text
		a.deafUntil = time.Now().Add(a.quirks.deafness())
	case k.text == "\r":
		if prompt = strings.TrimSpace(s.draft); prompt != "" && time.Now().After(a.deafUntil) {
			s.draft = ""
			return prompt, true
		}
	case k.text == "\x03":
		s.draft = ""
	case k.text == "\x7f":
		runes := []rune(s.draft)
		s.draft = string(runes[:max(len(runes)-1, 0)])
	case k.text >= " ":
		s.draft += k.text
	}
	return "", false
}

func (a *agent) submit(prompt string) {
	a.screen.print(dim("> "+summary(prompt)) + "\n")
	if _, path, pointer := strings.Cut(prompt, "as if it had been typed here: "); pointer {
		text, err := os.ReadFile(path)
		prompt = cmp.Or(string(text), fmt.Sprint(err))
	}
	a.record(Entry{Prompt: prompt})
	report(backend.ActivityWorking)
	if command := backend.LocalCommand(prompt); command == backend.Compact || command == backend.Clear {
		a.usage.ContextTokens = 1
		report(backend.ActivityDone)
		return
	}
	a.hook(backend.ScriptedHook{Post: backend.Post{Kind: backend.PostStart, Message: prompt}})
	end := a.work(prompt)
	a.screen.print("● " + summary(end.Message) + "\n")
	tokens := int64(len(prompt)+len(end.Message))/4 + 4_000
	a.usage.InputTokens, a.usage.ContextTokens = a.usage.InputTokens+tokens, a.usage.ContextTokens+tokens
	if end.Kind == backend.PostInterrupted { // like several CLIs, it has no hook for this
		report(backend.ActivityIdle)
		return
	}
	a.hook(backend.ScriptedHook{Post: end, Usage: a.usage})
	report(backend.ActivityDone)
}

// wait lets the human type ahead for a while, and reports false if they interrupt.
func (a *agent) wait(until <-chan time.Time) bool {
	for {
		select {
		case <-until:
			return true
		case k, open := <-a.keys:
			switch {
			case !open:
				os.Exit(0)
			case k.text == "\x1b":
				return false
			case k.pasted:
				a.record(Entry{Stray: k.text})
			case k.text != "\r":
				a.edit(k)
			}
		}
	}
}

// choose shows a menu, and returns the option that a digit picks, or "" for Esc.
func (a *agent) choose(ask backend.Ask, question string, options ...string) string {
	a.screen.showMenu(question, options)
	defer a.screen.showMenu("", nil)
	fmt.Printf("\x1b]7501;state=blocked:kind=%s\a", ask)
	for k := range a.keys {
		number, _ := strconv.Atoi(k.text)
		switch {
		case k.pasted || k.text == "\r":
			a.record(Entry{Stray: k.text})
		case k.text == "\x1b":
			return ""
		case number >= 1 && number <= len(options):
			a.record(Entry{Answer: options[number-1]})
			return options[number-1]
		}
	}
	return ""
}

func report(activity backend.Activity) { fmt.Printf("\x1b]7501;state=%s\a", activity) }

// hook runs as a CLI's does: the agent waits for it, and goes on whatever comes of it.
func (a *agent) hook(payload backend.ScriptedHook) {
	if a.quirks.hookless {
		return
	}
	payload.Conversation = a.Conversation
	input, _ := json.Marshal(payload)
	cmd := exec.Command(a.Hook[0], a.Hook[1:]...)
	cmd.Stdin = bytes.NewReader(input)
	_ = cmd.Run()
}

func (a *agent) record(entry Entry) {
	entry.Conversation = a.Conversation
	journal, err := os.OpenFile(filepath.Join(a.StateDir, Journal), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		defer journal.Close()
		err = json.NewEncoder(journal).Encode(entry)
	}
	if err != nil {
		a.screen.print(err.Error() + "\n")
	}
}

// key is a keystroke, or a whole paste.
type key struct {
	text   string
	pasted bool
}

func readKeys(in io.Reader) <-chan key {
	const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	keys := make(chan key)
	go func() {
		defer close(keys)
		pending, buffer := "", make([]byte, 64<<10)
		for n, err := in.Read(buffer); err == nil; n, err = in.Read(buffer) {
			for pending += string(buffer[:n]); pending != ""; {
				if rest, pasting := strings.CutPrefix(pending, pasteStart); pasting {
					text, after, whole := strings.Cut(rest, pasteEnd)
					if !whole {
						break
					}
					keys <- key{text, true}
					pending = after
					continue
				}
				_, _, size, _ := ansi.DecodeSequence(pending, ansi.NormalState, nil)
				keys <- key{text: pending[:size]}
				pending = pending[size:]
			}
		}
	}()
	return keys
}
