package sessions

import (
	"strings"
	"time"

	"caucus/roles/backend"
	"caucus/sessions/plain"
)

// A prompt is delivered in steps, each of which the screen must confirm:
//
//	wait ─► paste ─► the composer shows it ─► Enter ─► the agent confirms its turn
//
// The human's keys are held back from the paste until the end. A dialog suspends the steps and returns the keys.
const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"

	keyRest      = 400 * time.Millisecond // after the human's last key, for it to show
	keyPatience  = 3 * time.Second        // the same when nothing at all has been drawn since
	blindEcho    = 300 * time.Millisecond // for a program that may not show a paste
	oddEcho      = time.Second            // for a composer that shows a paste in a form that we do not know
	enterRetry   = 600 * time.Millisecond // CLIs take an Enter that closely follows a paste for part of it
	stallAfter   = 5 * time.Second
	giveUpAfter  = 20 * time.Second
	commandRest  = 700 * time.Millisecond // for a local command to show that it is running
	heldTooLong  = 30 * time.Second
	maxRepasting = 3
)

// backOff is the pause after a failed delivery to main, which is tried again since its results have nowhere else to go.
const backOff = 10 * time.Second

// delivery is a prompt on its way into a composer.
type delivery struct {
	wording

	prompt    *prompt
	expected  string // the composer's text once the paste is in
	since     time.Time
	entered   time.Time // the last Enter
	enters    int
	outputs   uint64 // the console's count at the last Enter
	pastes    int
	suspended bool // by a dialog, which may have swallowed the paste
	stalled   bool
}

// gated reports whether prompts wait for the panel and are confirmed by it.
func (p *panel) gated() bool { return !p.isProgram() || p.run.reports() }

func (e *Engine) advanceDelivery(p *panel) {
	r := p.run
	if r.delivery != nil {
		e.continueDelivery(p)
	}
	waiting := false
	for r.delivery == nil && e.hasPrompt(p) {
		if waiting = !e.clearToType(p); waiting {
			break
		}
		e.beginDelivery(p)
	}
	if !waiting {
		r.heldFor, r.heldSince, r.warnedHeld = "", time.Time{}, false
	}
	r.observer.want(p.gated() || p.Turn != nil || r.dialog != nil || waiting, r.delivery != nil || waiting && r.heldFor != "")
}

func (e *Engine) hasPrompt(p *panel) bool {
	if len(p.Queue) > 0 {
		return !p.Queue[0].unsaved
	}
	return p.Main && !p.isProgram() && e.worthPushing() // a program might be a shell, so it pulls
}

// clearToType reports whether a prompt can be typed now, and if so has seized the keyboard.
func (e *Engine) clearToType(p *panel) bool {
	r := p.run
	backlog := len(p.Queue) > 0 && p.Queue[0].Round != ""
	occupied := p.Turn != nil || r.busy() || p.Limit != ""
	if !r.ready || p.runsPerPrompt() || p.console.current() == nil || r.dialog != nil || occupied && (p.gated() || backlog) || !e.due(r.notBefore, 0) || !e.due(r.answeredAt, answerRest) {
		r.heldFor, r.heldSince = "", time.Time{}
		return false
	}
	if e.awaitsCapture(p) {
		return false
	}
	if r.heldFor = e.screenObstacle(p); r.heldFor == "" {
		return true
	}
	if r.heldSince.IsZero() {
		r.heldSince = e.now
	}
	if !p.Main && !r.warnedHeld && e.due(r.heldSince, heldTooLong) {
		r.warnedHeld = true
		e.notify(p, Notice{Kind: NoticeStalled, Text: "Its next prompt is still queued: " + r.heldFor + "."})
	}
	return false
}

const heldByDraft = "the user has a draft in the panel"

// screenObstacle says what on the screen holds a prompt back. With nothing, it has seized the keyboard.
func (e *Engine) screenObstacle(p *panel) string {
	r, human := p.run, p.console.typing()
	if !e.look(p) {
		return "the screen is being drawn"
	}
	ours := func(text string) bool { return text != "" && human.keys == r.humanKeys && r.sight.Holds(text) }
	switch draft := r.sight.Composer == backend.ComposerDraft; {
	case r.covered():
		return "a dialog is open"
	case r.sight.Busy:
		return "the agent is busy"
	case draft && ours(r.leftover):
		e.press(p, r.backend.Profile().ClearDraft)
		r.leftover = ""
		return "an earlier prompt is being cleared"
	case draft && !ours(r.staged), !r.hasComposer && human.unsent > 0 && !p.console.Term.Modes().AltScreen:
		return heldByDraft
	case p.gated() && !e.keysHaveShown(p, human), !p.console.seize(human):
		return heldByDraft
	}
	return ""
}

// keysHaveShown reports whether the screen can be trusted to show what the human last typed.
func (e *Engine) keysHaveShown(p *panel, human typing) bool {
	return e.due(human.at, keyRest) && (p.console.outputs.Load() != human.outputs || e.due(human.at, keyPatience))
}

// press sends keys once the change under way is stored.
func (e *Engine) press(p *panel, keys string) {
	if process := p.console.current(); process != nil {
		e.after(func() { process.Write([]byte(keys)) })
	}
}

func (e *Engine) releaseKeys(p *panel) {
	d := p.run.delivery
	e.after(func() {
		// A later delivery may have seized the keyboard again before this effect has run.
		_, _ = locked(e, func() (bool, error) {
			if r := p.run; r == nil || r.delivery == nil || r.delivery == d && d.suspended {
				p.console.release()
			}
			return true, nil
		})
	})
}

func (e *Engine) beginDelivery(p *panel) {
	r := p.run
	d := &delivery{}
	if len(p.Queue) > 0 {
		d.prompt = p.Queue[0]
		d.prompt.Typed, e.dirty = true, true
	} else {
		d.prompt = e.newPush()
	}
	r.delivery = d
	var err error
	if d.wording, err = e.word(p, d.prompt); err != nil {
		e.abandonDelivery(p, err.Error())
		return
	}
	if d.local == "" && p.Turn == nil {
		e.openCapture(p)
	}
	d.expected, r.humanKeys = r.staged+d.text, p.console.typing().keys
	e.paste(p)
	if !p.gated() {
		e.press(p, "\r")
		d.enters++
		e.confirmDelivery(p)
	}
}

func (e *Engine) paste(p *panel) {
	d := p.run.delivery
	text := d.text
	if !p.isProgram() && (d.local != "" && !p.run.backend.Profile().BareCommands || strings.HasSuffix(text, `\`) || strings.ContainsAny(text[strings.LastIndexAny(text, " \n")+1:], "@$")) {
		text += " " // or Enter would pick a completion, or continue the line
	}
	if p.console.Term.Modes().BracketedPaste {
		text = pasteStart + text + pasteEnd
	}
	e.press(p, text)
	d.since, d.pastes = e.now, d.pastes+1
}

func (e *Engine) continueDelivery(p *panel) {
	r, d := p.run, p.run.delivery
	if !e.look(p) {
		return
	}
	holds := r.sight.Holds(d.expected)
	// A prompt that ends like a question is no dialog.
	if _, blocked := r.blocked(); blocked || r.dialog != nil || r.sight.Menu != nil && !holds {
		if d.enters > 0 && d.local != "" {
			e.confirmDelivery(p) // the command opened it
		} else if !d.suspended {
			d.suspended = true
			e.releaseKeys(p)
		}
		return
	}
	if d.suspended && !e.resumeDelivery(p) {
		return
	}
	// Nobody else has had the keyboard, so a draft is ours even if it is drawn otherwise, as right-to-left text may be.
	holds = holds || d.enters == 0 && r.sight.Composer == backend.ComposerDraft && e.due(d.since, oddEcho)
	taken := d.enters > 0 && !holds && (r.sight.Composer == backend.ComposerEmpty || !r.hasComposer)
	// Without a signal to wait for, the text leaving the composer is all the confirmation there will be.
	if taken && (d.local != "" || p.Turn != nil || r.hasComposer && !r.hooked && !r.reports() && r.sight.Busy) {
		e.confirmDelivery(p)
		return
	}
	overdue := e.due(d.since, stallAfter)
	switch {
	case overdue && holds && d.enters >= int(stallAfter/enterRetry)-2:
		e.abandonDelivery(p, "it stalled: the agent did not accept Enter")
	case overdue && e.due(d.since, giveUpAfter):
		e.abandonDelivery(p, "it stalled: no turn began")
	case holds && e.mayEnter(p), !r.hasComposer && d.enters == 0 && e.due(d.since, blindEcho):
		e.press(p, "\r")
		d.entered, d.enters, d.outputs = e.now, d.enters+1, r.outputs
		e.due(d.entered, enterRetry)
	case overdue:
		if !d.stalled && !p.Main {
			e.notify(p, Notice{Kind: NoticeStalled, Text: "Its prompt was typed, but no turn has begun. A result will follow either way, so do not send it again."})
		}
		d.stalled = true
	case r.hasComposer && !holds && d.enters == 0 && r.sight.Composer == backend.ComposerAbsent && e.due(d.since, blindEcho):
		d.suspended = true // a dialog that we cannot read
		e.releaseKeys(p)
	}
}

// mayEnter reports whether it is time for the first Enter, or for another.
func (e *Engine) mayEnter(p *panel) bool {
	d, profile := p.run.delivery, p.run.backend.Profile()
	if d.enters == 0 {
		return e.due(d.since, profile.EnterDelay)
	}
	return e.due(d.entered, enterRetry) && (!profile.EntersPileUp || p.run.outputs != d.outputs)
}

// resumeDelivery picks up after a dialog has closed, and reports whether the steps can go on.
func (e *Engine) resumeDelivery(p *panel) bool {
	r, d, human := p.run, p.run.delivery, p.console.typing()
	if r.covered() || r.busy() || !e.due(r.answeredAt, answerRest) || !e.keysHaveShown(p, human) || !e.quiet(p, blindEcho) || r.covered() {
		return false
	}
	holds := r.sight.Holds(d.expected)
	if r.sight.Composer == backend.ComposerDraft && !holds && d.enters == 0 {
		if !strings.Contains(r.sight.Draft, plain.Head(d.text, 8)) {
			return false // the paste was swallowed, and this is the human's own draft
		}
		e.abandonDelivery(p, "a dialog interrupted it, and the user has since typed beside it")
		return false
	}
	if !p.console.seize(human) {
		return false
	}
	d.suspended, d.since, r.humanKeys = false, e.now, human.keys
	if !holds && d.enters == 0 { // never submitted, so it is safe to paste again
		if d.pastes == maxRepasting {
			e.abandonDelivery(p, "dialogs kept swallowing it")
			return false
		}
		e.paste(p)
	}
	return true
}

// confirmDelivery records that the prompt in flight, if Enter has been sent for it, has been taken.
func (e *Engine) confirmDelivery(p *panel) {
	r := p.run
	if r == nil || r.delivery == nil || r.delivery.enters == 0 {
		return
	}
	d := r.delivery
	r.delivery, r.staged = nil, ""
	e.releaseKeys(p)
	if d.prompt.push == nil {
		e.dequeue(p)
	}
	e.setReceipt(p, d.prompt, Submitted, "")
	if d.local != "" {
		if p.gated() {
			r.notBefore = e.now.Add(commandRest)
		}
		if r.loggingIn = d.local == backend.Login; d.local == backend.Clear {
			e.forgetConversation(p)
		}
		return
	}
	if !p.gated() && p.Turn != nil {
		e.typeAhead(p, d.prompt, len(d.text)+len("\r"))
		return
	}
	e.beginTurn(p, d.prompt)
	p.Turn.typed, p.Turn.unconfirmed = d.expected, !p.gated()
	if push := d.prompt.push; push != nil {
		for _, result := range push.Results {
			p.Turn.Carried = append(p.Turn.Carried, result.Path)
		}
		e.consume(push)
	}
}

// abandonDelivery reports the prompt in flight as undelivered, and takes its text back out of the composer.
func (e *Engine) abandonDelivery(p *panel, reason string) {
	r, d := p.run, p.run.delivery
	r.delivery, r.staged, r.leftover = nil, "", d.expected
	if r.sight.Holds(d.expected) && p.console.typing().keys == r.humanKeys {
		e.press(p, r.backend.Profile().ClearDraft)
		r.leftover = ""
	}
	e.releaseKeys(p)
	r.notBefore = e.now.Add(commandRest)
	if push := d.prompt.push; push != nil {
		push.giveBack()
		r.notBefore = e.now.Add(backOff)
	} else {
		e.reportUndelivered(p, e.dequeue(p), reason, false)
	}
	e.raise(p, ItemFailure, "A prompt was undelivered: "+reason)
}
