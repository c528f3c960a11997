package sessions

import (
	"cmp"
	"strings"
	"time"

	"caucus/roles/backend"
	"caucus/sessions/plain"
)

// turn is the work between a prompt and its one result.
type turn struct {
	Prompt  PromptID  `json:"prompt_id,omitempty"`
	Task    string    `json:"task,omitempty"`
	Started time.Time `json:"started"`
	// Text is the prompt, unless it is in the file of TextID. Another level may need it.
	Text    string   `json:"-"`
	TextID  PromptID `json:"-"`
	Human   bool     `json:"by_human,omitempty"`
	Carried []string `json:"carried_results,omitempty"` // the files of the results that began a turn of main's

	// Said holds the answers that did not end the turn. Stopped is set when the last may have.
	Said    string `json:"said,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`

	typed        string
	sawWorking   bool
	unconfirmed  bool // given to a program that has said nothing about it
	paused       time.Time
	warnedPaused bool
}

func (t *turn) say(text string) {
	if t.Said != "" && text != "" {
		t.Said += "\n\n"
	}
	t.Said += text
}

func (t *turn) resumeNotice() string {
	text := "The session ended during your last turn and has been resumed. Call list_panels to see where the team stands."
	if len(t.Carried) > 0 {
		text += " That turn began with these results, in case you no longer have them: " + strings.Join(t.Carried, ", ")
	}
	return text
}

// beginTurn opens a turn, for a prompt of ours or for one that we did not send.
func (e *Engine) beginTurn(p *panel, from *prompt) {
	t := &turn{Started: e.now}
	if from != nil {
		if t.TextID, t.Task, t.Text = from.ID, from.Task, from.Text; !from.Unasked {
			t.Prompt = from.ID
		}
	}
	if r := p.run; r != nil {
		keys := p.console.typing().keys
		t.Human = from == nil && keys != r.humanKeys
		t.sawWorking = r.busy()
		r.humanKeys, r.staged, r.leftover, r.inferredEnd = keys, "", "", false
		if from == nil {
			e.openCapture(p)
		}
	}
	p.Turn, p.Limit, p.LimitResets, e.dirty = t, "", time.Time{}, true
	p.Owes = p.Owes || !t.Human
	e.dismissLimits(p)
}

// ending is how a turn ended.
type ending struct {
	status   Status
	text     string               // empty to use what the turn printed
	inferred bool                 // no hook said so
	quiet    bool                 // main caused it, so it need not be woken
	class    backend.FailureClass // set when another try might succeed
}

func failed(failure backend.Failure) ending {
	if failure.Class == backend.FailureLimit {
		return ending{status: StatusLimited, text: failure.Message, class: failure.Class}
	}
	return ending{status: StatusFailed, text: failure.Message, class: failure.Class}
}

// endTurn closes the open turn with its result.
func (e *Engine) endTurn(p *panel, end ending) {
	t := p.Turn
	fromScreen := end.text == "" && t.Said == ""
	if fromScreen {
		end.text = e.shownThisTurn(p)
	}
	switch {
	case end.class != "" && e.failOver(p, backend.Failure{Class: end.class, Message: end.text}):
		return
	case end.class != "" && p.Exhausted:
		end.text += "\n\n[Its fallback chain is exhausted.]"
	case end.status == StatusDone:
		p.Failures, p.Exhausted = 0, false
		p.remember(t.Task, cmp.Or(end.text, t.Said))
	}
	t.say(end.text)
	result := e.newResult(p, ending{status: end.status, text: t.Said, inferred: end.inferred})
	result.Prompt, result.Task = t.Prompt, t.Task
	// A chat between the human and a worker is not worth a turn of main's, unless it finishes main's task.
	result.Quiet = end.quiet || t.Human && !p.Owes
	reported := !p.Main || t.Prompt != ""
	if n := len(p.captures); n > 0 && p.captures[n-1].ended.IsZero() {
		p.captures[n-1].ended, p.captures[n-1].result = e.now, result
		result.drawing = fromScreen && reported && !p.isProgram() && !p.closed && !e.stopping()
	}
	if reported {
		e.addResult(p, result)
	}
	p.Turn, p.Turns, e.dirty = nil, p.Turns+1, true
	p.LastMessage, p.LastPath = result.Text, result.Path
	p.Owes = p.Owes && end.status != StatusDone
	if r := p.run; r != nil {
		r.closeRequests(func(*request) bool { return true })
		r.inferredEnd, r.notBefore = end.inferred, time.Time{}
		if end.status == StatusInterrupted && r.interrupted.After(t.Started) {
			r.leftover = t.typed // a CLI puts back a prompt that it had not begun to answer
		}
		if len(p.Ahead) > 0 {
			defer e.promote(p, p.console.Term.Mark())
		}
	}
	p.refusals.count(end.status, e.now)
	switch end.status {
	case StatusLimited:
		p.Limit = cmp.Or(headline(end.text), "the provider's limit was reached")
		p.LimitResets, _ = backend.ResetTime(plain.Head(end.text, resultSummary), e.now)
		e.raise(p, ItemLimit, p.Limit)
	case StatusFailed:
		e.raise(p, ItemFailure, result.Text)
	default:
	}
}

// pauseTurn notes an answer that background tasks will follow up.
func (e *Engine) pauseTurn(p *panel, text string) {
	if p.Turn == nil {
		e.beginTurn(p, nil)
	}
	p.Turn.say(text)
	p.Turn.paused, p.Turn.Stopped, e.dirty = e.now, false, true
	if p.Main { // nobody waits for its result, and a server that it left running must not hold results back
		e.endPausedTurn(p)
	}
}

func (e *Engine) endPausedTurn(p *panel) {
	e.endTurn(p, ending{status: StatusDone, text: "[Its background tasks are still running.]"})
	p.run.background = true
}

// advanceTurn makes up for the signals that did not come.
func (e *Engine) advanceTurn(p *panel) {
	const (
		restBeforeReady = 2 * time.Second // a CLI may draw its composer just ahead of a start-up dialog
		firstReport     = 10 * time.Second
		longPause       = time.Minute
	)
	r, t := p.run, p.Turn
	switch {
	case !r.ready && p.isProgram():
		r.ready = e.due(r.started, firstReport)
	case e.leaveThrottled(p):
		return
	case !r.ready:
		if _, blocked := r.blocked(); !blocked && r.sight.Composer != backend.ComposerAbsent && e.quiet(p, restBeforeReady) {
			r.ready, r.evidence = r.sight.Composer != backend.ComposerAbsent, EvidenceScreen
		}
	case t != nil && !t.paused.IsZero() && r.dialog == nil:
		if e.due(t.paused, time.Duration(e.Config.Settings.RoundFallbackSecs)*time.Second) {
			e.endPausedTurn(p)
			return
		} else if !t.warnedPaused && e.due(t.paused, longPause) {
			t.warnedPaused = true
			e.notify(p, Notice{Kind: NoticeStalled, Text: "It has answered, but its turn stays open while its background tasks run. To take its answer as the result, call ctrl_c. It said: " + plain.Head(t.Said, resultSummary)})
		}
	case t == nil && r.delivery == nil && !r.hooked && !r.reports() && r.sight.Busy && e.now.After(r.notBefore):
		e.beginTurn(p, nil)
	}
	e.inferEnd(p, false)
}

// inferEnd ends a turn that the program's report or its idle prompt shows to be over. Unless told to hurry, it gives a hook time to say so first.
func (e *Engine) inferEnd(p *panel, hurry bool) {
	const hookLag, firstHookLag, restingScreen = time.Second, 250 * time.Millisecond, 1500 * time.Millisecond
	r, t := p.run, p.Turn
	if _, blocked := r.blocked(); t == nil || blocked || r.dialog != nil || r.status.Activity == backend.ActivityWorking {
		return
	}
	if t.Stopped && r.status.Activity != backend.ActivityError {
		e.endTurn(p, ending{status: StatusDone})
		return
	}
	evidence := EvidenceOSC
	if r.reports() && t.sawWorking {
		lag := time.Duration(0)
		if r.hooked && r.status.Activity != backend.ActivityError {
			lag = hookLag
		} else if r.hooked || p.Turns == 0 {
			lag = firstHookLag
		}
		if !hurry && !e.due(r.status.at, lag) {
			return
		}
	} else {
		resting := func() bool { return r.sight.Composer != backend.ComposerAbsent && !r.sight.Busy && t.paused.IsZero() }
		if evidence = EvidenceScreen; !resting() || !e.due(t.Started, restingScreen) || !e.quiet(p, restingScreen) || !resting() {
			return
		}
	}
	end := ending{status: StatusDone}
	interrupted := r.interrupted.After(t.Started) || p.console.typing().interrupted.After(t.Started)
	switch {
	case evidence == EvidenceOSC && r.status.Activity == backend.ActivityError:
		end = failed(r.backend.Diagnose(r.transcript(), e.shownThisTurn(p)))
		end.text = cmp.Or(r.status.Message, end.text)
	case evidence == EvidenceOSC && r.status.Activity == backend.ActivityDone:
	case interrupted, r.sight.Cancelled, evidence == EvidenceOSC && (r.saysDone || !p.isProgram()):
		end.status = StatusInterrupted
	}
	end.inferred, r.evidence = true, evidence
	e.endTurn(p, end)
}

func (r *run) transcript() string {
	if r.meter == nil {
		return ""
	}
	return r.meter.path
}
