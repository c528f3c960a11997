package sessions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ReadMode is which part of a panel's output to read.
type ReadMode string

// The parts of a panel's output.
const (
	ReadScreen        ReadMode = "screen"
	ReadScrollback    ReadMode = "scrollback"
	ReadSinceLastTurn ReadMode = "since_last_turn"
	ReadLastMessage   ReadMode = "last_message"
	ReadTurn          ReadMode = "turn"
)

// Read returns a panel's output as plain text. turn counts from 0, and matters only to ReadTurn.
func (e *Engine) Read(name PanelID, mode ReadMode, turn int) (string, error) {
	p, err := locked(e, func() (*panel, error) { return e.find(name) })
	if err != nil {
		return "", err
	}
	switch mode {
	case ReadScreen:
		var rows []string
		for _, row := range p.console.Term.Text().Rows {
			rows = append(rows, row.Text)
		}
		return strings.TrimRight(strings.Join(rows, "\n"), "\n"), nil
	case ReadScrollback:
		return p.console.Term.Scrollback(), nil
	case ReadLastMessage:
		last, _ := locked(e, func() (Result, error) { return Result{Text: p.LastMessage, Path: p.LastPath}, nil })
		if whole, err := os.ReadFile(filepath.Join(e.store.Dir, resultsDir, filepath.Base(last.Path))); err == nil && len(whole) > len(last.Text) {
			return string(whole), nil
		}
		return last.Text, nil
	case ReadSinceLastTurn, ReadTurn:
		c, err := locked(e, func() (capture, error) { return p.captureFor(mode, turn) })
		return e.shownSince(p, &c), err
	}
	return "", fmt.Errorf("unknown mode %q; use screen, scrollback, since_last_turn, last_message or turn", mode)
}

func (p *panel) captureFor(mode ReadMode, turn int) (capture, error) {
	if mode == ReadSinceLastTurn {
		if n := len(p.Ahead); n > 0 {
			return capture{from: p.Ahead[n-1].from}, nil
		} else if len(p.captures) == 0 {
			return capture{}, nil
		}
		return *p.captures[len(p.captures)-1], nil
	}
	if i := slices.IndexFunc(p.captures, func(c *capture) bool { return c.number == turn }); i >= 0 {
		return *p.captures[i], nil
	} else if len(p.captures) == 0 {
		return capture{frozen: true}, fmt.Errorf("%s has had no turn since it started; use mode screen", p)
	}
	return capture{frozen: true}, fmt.Errorf("turn %d is not kept; use %d to %d", turn, p.captures[0].number, p.captures[len(p.captures)-1].number)
}

// Briefing is all that a main agent needs to pick the session up again.
type Briefing struct {
	Session   ID             `json:"session_id"`
	PID       int            `json:"pid"`
	Topic     string         `json:"topic,omitempty"`
	Panels    []PanelInfo    `json:"panels"`
	Rounds    []RoundInfo    `json:"rounds"`
	Prompts   []QueuedPrompt `json:"queued_prompts"`
	Questions []InboxItem    `json:"questions"`
	Unread    []UnreadResult `json:"unread_results"`
	Killed    []KilledPanel  `json:"killed_panels,omitempty"`
}

// QueuedPrompt is a prompt that has not been submitted yet.
type QueuedPrompt struct {
	Receipt

	Task  string  `json:"task"`
	Round RoundID `json:"round,omitempty"`
}

// UnreadResult is a result that has not been delivered. Listing it does not deliver it.
type UnreadResult struct {
	ID       ResultID `json:"id"`
	Panel    PanelID  `json:"panel_id"`
	Role     string   `json:"role"`
	Status   Status   `json:"status"`
	Headline string   `json:"headline"`
	Path     string   `json:"path"`
	Round    RoundID  `json:"round,omitempty"`
}

// KilledPanel is a killed panel whose work can still be read and merged.
type KilledPanel struct {
	ID     PanelID `json:"panel_id"`
	Role   string  `json:"role"`
	Branch string  `json:"branch"`
}

// Brief describes the session. Each panel's row has its count of queued prompts; the list shows the first few.
func (e *Engine) Brief() Briefing {
	const promptsListed, killedListed = 10, 20
	e.mu.Lock()
	defer e.mu.Unlock()
	b := Briefing{
		Session: e.rec.ID, PID: os.Getpid(), Topic: e.rec.Topic,
		Rounds: []RoundInfo{}, Prompts: []QueuedPrompt{}, Questions: []InboxItem{}, Unread: []UnreadResult{},
	}
	for _, p := range e.rec.Panels {
		b.Panels = append(b.Panels, p.info())
		for _, pr := range p.Queue[:min(len(p.Queue), promptsListed)] {
			b.Prompts = append(b.Prompts, QueuedPrompt{p.receipt(pr), pr.Task, pr.Round})
		}
		if p.run != nil && p.run.dialog != nil {
			b.Questions = append(b.Questions, p.run.dialog.item(p))
		}
	}
	for _, r := range e.rec.Rounds {
		b.Rounds = append(b.Rounds, e.roundInfo(r))
	}
	for _, r := range e.rec.Results {
		b.Unread = append(b.Unread, UnreadResult{r.ID, r.Panel, r.Role, r.Status, headline(r.Text), r.Path, r.Round})
	}
	for _, k := range slices.Backward(e.rec.Killed) {
		if k.Tree != nil && len(b.Killed) < killedListed {
			b.Killed = append(b.Killed, KilledPanel{k.ID, k.Role, k.Tree.Branch})
		}
	}
	return b
}

// MayDrive returns an error if a process in that panel is not to have the tools. Outside any panel, id is empty.
func (e *Engine) MayDrive(id PanelID) error {
	_, err := locked(e, func() (bool, error) {
		if p := e.byID(id); p != nil && !p.Main && !p.Shell {
			return false, errors.New("a sub-agent cannot drive other panels; report to the main agent instead")
		}
		return true, nil
	})
	return err
}
