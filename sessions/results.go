package sessions

import (
	"fmt"
	"path/filepath"

	"caucus/sessions/plain"
)

// ResultID names a result, and its file.
type ResultID string

// Status is how a turn ended.
type Status string

// The ways that a turn ends.
const (
	StatusDone        Status = "done"
	StatusInterrupted Status = "interrupted"
	StatusFailed      Status = "failed"
	StatusLimited     Status = "limited"
)

// Sizes of what main is given at once. Claude Code passes a tool result of 45,000 characters whole.
const (
	maxResultText = 8_000
	resultSummary = 2_000
	maxBatchText  = 32_000
)

// Result is the end of one turn. It stays in the record until it has been delivered.
type Result struct {
	ID        ResultID  `json:"id"`
	Panel     PanelID   `json:"panel_id"`
	Role      string    `json:"role"`
	Status    Status    `json:"status"`
	Text      string    `json:"text"`
	Truncated bool      `json:"truncated,omitempty"` // Text is the start, and Path has all of it
	Path      string    `json:"path"`
	Prompt    PromptID  `json:"prompt_id,omitempty"`
	Task      string    `json:"task,omitempty"`
	Inferred  bool      `json:"inferred,omitempty"` // no hook reported the end
	Git       *GitFacts `json:"git,omitempty"`
	Round     RoundID   `json:"round,omitempty"`
	Held      bool      `json:"held,omitempty"`  // by its round
	Quiet     bool      `json:"quiet,omitempty"` // goes along with others, but wakes nobody

	gathering bool // its git facts
	drawing   bool // its text is the screen's, which has not come to rest
	lease     *Batch
}

func (r *Result) whole() bool { return !r.gathering && !r.drawing }

// NoticeKind is what a Notice is about.
type NoticeKind string

// The kinds of notice.
const (
	NoticeQuestion NoticeKind = "question"
	NoticeAnswered NoticeKind = "answered"
	NoticeDeadline NoticeKind = "deadline"
	NoticeConflict NoticeKind = "conflict"
	NoticeStalled  NoticeKind = "stalled"
	NoticeResumed  NoticeKind = "resumed"
)

// Notice is news for main that is not a result.
type Notice struct {
	Kind  NoticeKind `json:"kind"`
	Panel PanelID    `json:"panel_id"`
	Role  string     `json:"role"`
	Text  string     `json:"text"`
	Menu  ItemID     `json:"menu_id,omitempty"`
	Quiet bool       `json:"quiet,omitempty"`

	lease *Batch
}

func (e *Engine) newResult(p *panel, end ending) *Result {
	result := &Result{ID: ResultID(newID()), Panel: p.ID, Role: p.Role, Status: end.status, Inferred: end.inferred}
	e.setText(result, string(result.ID), end.text)
	return result
}

// setText stores a result's whole text in the file of that name, and keeps as much as main should be sent.
func (e *Engine) setText(result *Result, name, text string) {
	result.Path = filepath.Join(e.store.Dir, resultsDir, name+".md")
	result.Text, result.Truncated = text, len(text) > maxResultText
	if result.Truncated {
		result.Text = fmt.Sprintf("%s\n\n[This is the start. All %d bytes are in %s]", plain.Head(text, resultSummary), len(text), result.Path)
	}
	e.files, e.dirty = append(e.files, pendingFile{result.Path, text, result.Truncated}), true
}

func (e *Engine) addResult(p *panel, result *Result) {
	e.rec.Results = append(e.rec.Results, result)
	if r := e.roundOf(p.ID); r != nil {
		r.take(result)
	}
	if tree, err := p.ownTree(); err == nil && !p.closed && !e.stopping() {
		result.gathering = true
		e.background(p, func() { e.gatherFacts(p, tree, result) })
	} else {
		e.emitResult(result)
	}
}

func (e *Engine) notify(p *panel, notice Notice) {
	notice.Panel, notice.Role = p.ID, p.Role
	e.rec.Notices, e.dirty = append(e.rec.Notices, &notice), true
	e.emit(Event{Type: EventNotice, Panel: p.ID, Role: p.Role, Notice: new(notice)})
}
