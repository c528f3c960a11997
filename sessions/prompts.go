package sessions

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"
)

// PromptID names a prompt, in its receipt and in its result.
type PromptID string

// ReceiptStatus is how far a prompt has come.
type ReceiptStatus string

// A prompt is queued, and then submitted or undelivered.
const (
	Queued      ReceiptStatus = "queued"
	Submitted   ReceiptStatus = "submitted"
	Undelivered ReceiptStatus = "undelivered"
)

// Receipt says what has become of a prompt.
type Receipt struct {
	ID     PromptID      `json:"id"`
	Panel  PanelID       `json:"panel_id"`
	Status ReceiptStatus `json:"status"`
	Reason string        `json:"reason"`
}

// Limits on prompts. Agent CLIs have been seen to take pastes of 50 KB whole.
const (
	MaxPromptBytes = 16 << 20
	maxPaste       = 40_000
	maxInline      = 2_000 // longer text is kept in a file, so that saving the record stays cheap
	maxQueue       = 10_000
)

// prompt is a task that waits for its panel.
type prompt struct {
	ID    PromptID `json:"id"`
	Task  string   `json:"task"`
	Text  string   `json:"text,omitempty"` // or else it is in the prompt's file
	Round RoundID  `json:"round,omitempty"`
	// Typed is stored before the first byte is typed, so that a crash cannot make it go twice.
	Typed bool `json:"typed,omitempty"`
	// Handover is why an earlier attempt at it ended.
	Handover string `json:"handover,omitempty"`
	Unasked  bool   `json:"unasked,omitempty"` // no tool sent it, so its result names no prompt

	unsaved bool
	status  ReceiptStatus
	reason  string
	push    *Batch // set when it carries results to main
}

func (e *Engine) promptPath(id PromptID) string {
	return filepath.Join(e.store.Dir, promptsDir, filepath.Base(string(id))+".md")
}

// newPrompt checks text, and stores it if it is long. Call it without the lock.
func (e *Engine) newPrompt(text string) (*prompt, error) {
	if len(text) > MaxPromptBytes {
		return nil, fmt.Errorf("the prompt is over the limit of %d MiB; put the text in a file and send its path", MaxPromptBytes>>20)
	}
	pr := &prompt{ID: PromptID(newID()), Task: headline(text), Text: text, unsaved: true}
	if len(text) > maxInline || !utf8.ValidString(text) {
		if err := writeDurably(e.promptPath(pr.ID), []byte(text)); err != nil {
			return nil, fmt.Errorf("the prompt was not accepted: %w (%w)", errCannotSave, err)
		}
		pr.Text = ""
	}
	return pr, nil
}

// Send gives a panel a prompt. Once it has returned a receipt, the prompt is delivered or yields a failed result.
func (e *Engine) Send(name PanelID, text string) (Receipt, error) {
	if receipt, handled, err := e.sendAsKeys(name, text); handled {
		return receipt, err
	}
	pr, err := e.newPrompt(text)
	if err != nil {
		return Receipt{}, err
	}
	var target *panel
	err = e.onPanel(name, func(p *panel) error {
		if err := p.acceptsPrompts(1); err != nil {
			return err
		}
		target, p.Queue, e.dirty = p, append(p.Queue, pr), true
		return nil
	})
	if target == nil {
		return Receipt{}, err
	}
	e.react(func() {
		if err != nil {
			e.withdraw(func(queued *prompt) bool { return queued == pr })
			return
		}
		target.Limit, target.LimitResets = "", time.Time{} // a new prompt is the sender's decision to try again
		e.admit(target, pr)
	})
	if err != nil {
		return Receipt{}, fmt.Errorf("the prompt was not accepted: %w", err)
	}
	return locked(e, func() (Receipt, error) { return target.receipt(pr), nil })
}

// Comment gives a panel a prompt from the human.
func (e *Engine) Comment(id PanelID, text string) error {
	receipt, err := e.Send(id, text)
	if receipt.Status == Undelivered {
		return errors.New(receipt.Reason)
	}
	return err
}

// drivable refuses the panels that tools may only read.
func (p *panel) drivable() error {
	if p.desk != nil {
		return errDesk(p)
	} else if p.Shell {
		return fmt.Errorf("%s is the user's own shell, which tools can only read; spawn a role with a command instead", p)
	}
	return nil
}

func (p *panel) acceptsPrompts(count int) error {
	if err := p.drivable(); err != nil {
		return err
	} else if len(p.Queue)+count > maxQueue {
		return fmt.Errorf("%s would have more than %d prompts waiting; send the rest later", p, maxQueue)
	}
	return nil
}

// admit lets a prompt that is now on record be delivered.
func (e *Engine) admit(p *panel, pr *prompt) {
	pr.unsaved = false
	if pr.status == "" {
		e.setReceipt(p, pr, Queued, "")
	}
	if p.Exit != "" {
		e.dropQueue(p, p.Exit, false)
	}
}

// withdraw removes the prompts that have not been typed, and returns their tasks.
func (e *Engine) withdraw(which func(*prompt) bool) (tasks []string) {
	for _, p := range e.rec.Panels {
		p.Queue = slices.DeleteFunc(p.Queue, func(pr *prompt) bool {
			leaving := !pr.Typed && which(pr)
			if leaving {
				tasks, e.dirty = append(tasks, pr.Task), true
			}
			return leaving
		})
	}
	return tasks
}

func (p *panel) receipt(pr *prompt) Receipt {
	receipt := Receipt{ID: pr.ID, Panel: p.ID, Status: pr.status, Reason: pr.reason}
	if pr.status != Submitted && pr.status != Undelivered {
		receipt.Status = Queued
		switch {
		case len(p.Queue) > 0 && p.Queue[0] != pr:
			receipt.Reason = "earlier prompts go first"
		case pr.Typed:
			receipt.Reason = "being typed"
		case p.run != nil && p.run.heldFor != "":
			receipt.Reason = p.run.heldFor
		default:
			receipt.Reason = "the panel is " + string(p.reported.state)
		}
	}
	return receipt
}

func (e *Engine) setReceipt(p *panel, pr *prompt, status ReceiptStatus, reason string) {
	pr.status, pr.reason = status, reason
	if pr.push == nil && !pr.Unasked && pr.Handover == "" {
		e.emit(Event{Type: EventReceipt, Panel: p.ID, Role: p.Role, Receipt: &Receipt{pr.ID, p.ID, status, reason}})
	}
}

func (e *Engine) dequeue(p *panel) *prompt {
	pr := p.Queue[0]
	p.Queue, e.dirty = p.Queue[1:], true
	return pr
}

// keepText returns the file that has a prompt's text once the record no longer does.
func (e *Engine) keepText(pr *prompt) string {
	path := e.promptPath(pr.ID)
	if pr.Text != "" {
		e.files = append(e.files, pendingFile{path, pr.Text, true})
	}
	return path
}

// reportUndelivered gives a prompt that has left the queue its failed result, which says where its text is.
func (e *Engine) reportUndelivered(p *panel, pr *prompt, reason string, quiet bool) {
	path := e.keepText(pr)
	e.setReceipt(p, pr, Undelivered, reason)
	result := e.newResult(p, ending{status: StatusFailed, text: fmt.Sprintf("The prompt was undelivered: %s. Its text is in %s", reason, path)})
	result.Prompt, result.Task, result.Quiet = pr.ID, pr.Task, quiet
	e.addResult(p, result)
}

func (e *Engine) dropQueue(p *panel, reason string, quiet bool) {
	for len(p.Queue) > 0 {
		e.reportUndelivered(p, e.dequeue(p), reason, quiet)
	}
}
