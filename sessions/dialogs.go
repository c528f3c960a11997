package sessions

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions/plain"
)

const (
	// dialogRest lets a dialog's hook, report and drawing all arrive before anyone is told. CLIs also ignore keys for its first 0.2 s.
	dialogRest = 300 * time.Millisecond
	// undrawnRest is for a dialog that is reported but not drawn. Claude Code holds one back for a while after any input.
	undrawnRest = 5 * time.Second
	// answerRest is how long an answered dialog may linger without being taken for a new one.
	answerRest = 700 * time.Millisecond
)

// dialog is the choice that a panel waits on, from a hook's request if there is one and else from the screen.
type dialog struct {
	menu     Menu
	text     string // all of what is asked
	evidence Evidence
	request  *request
	screen   *backend.ScreenMenu
	since    time.Time

	announced bool
	alerted   bool
	wantsText bool // the free-text option has been chosen
}

func (d *dialog) status() status {
	state := StateAwaitingSelection
	if d.menu.Kind == backend.AskPermission {
		state = StateAwaitingPermission
	}
	return status{state, d.evidence, headline(d.menu.Question)}
}

func (p *panel) mainMayAnswer(ask backend.Ask) bool {
	return ask != backend.AskPermission || p.role.Approver == roles.ApproverMain && !p.Main
}

func errHumansToAnswer(p *panel) error {
	return fmt.Errorf("%s waits for a permission that only the user can give; it is in their inbox, and the result will follow", p)
}

func (e *Engine) advanceDialog(p *panel) {
	r := p.run
	// A request is over once its dialog has come and gone, whoever answered it.
	hidden := r.hasComposer && r.sight.Composer == backend.ComposerAbsent
	if _, blocked := r.blocked(); !blocked {
		r.closeRequests(func(q *request) bool {
			q.seen = q.seen || hidden
			return q.seen && !hidden
		})
	}
	if r.loggingIn && !hidden && e.due(r.notBefore, 0) {
		r.loggingIn = false
	}
	r.menuWanted = r.menuWanted && r.sight.Menu != nil
	before, now := r.dialog, e.currentDialog(p)
	if now != nil && before != nil && before.request == now.request {
		if now.menu.ID = before.menu.ID; reflect.DeepEqual(now.menu, before.menu) {
			before.screen, now = now.screen, before
		}
	}
	if now != before {
		e.replaceDialog(p, now)
	}
	if d := r.dialog; d != nil && !d.announced {
		wait := dialogRest
		if len(d.menu.Options) == 0 && r.sight.Composer != backend.ComposerAbsent {
			wait = undrawnRest
		}
		if d.request != nil || e.due(d.since, wait) {
			e.announce(p, d)
		}
	}
}

func (e *Engine) replaceDialog(p *panel, now *dialog) {
	before := p.run.dialog
	p.run.dialog = now
	if now != nil {
		now.menu.ID, now.since = ItemID(newID()), e.now
		// One wait, seen better or redrawn, alerts the human once.
		if before != nil && (before.request == nil || before.request == now.request) {
			now.since, now.alerted = before.since, before.alerted
			now.announced = before.announced && before.request == nil && now.request == nil && len(before.menu.Options) > 0 &&
				!slices.ContainsFunc(e.rec.Notices, func(n *Notice) bool { return n.Menu == before.menu.ID })
		}
	}
	if before != nil {
		e.rec.Notices = slices.DeleteFunc(e.rec.Notices, func(n *Notice) bool { return n.Menu == before.menu.ID && n.lease == nil })
	}
}

func (e *Engine) currentDialog(p *panel) *dialog {
	r := p.run
	if len(r.requests) > 0 {
		return requestDialog(r.requests[0])
	}
	report, blocked := r.blocked()
	screen := r.sight.Menu
	// A menu that the human opened at an idle prompt blocks nothing of ours but typing.
	midTurn := p.Turn != nil && (!p.isProgram() || !r.reports() || r.busy())
	waits := screen != nil && (!r.ready || midTurn || r.loggingIn || r.menuWanted)
	if !blocked && !waits || !e.due(r.answeredAt, answerRest) {
		return nil
	}
	d := &dialog{evidence: EvidenceScreen, screen: screen, menu: Menu{Kind: backend.AskPermission, Options: []MenuOption{}}}
	switch {
	case r.loggingIn && p.Turn == nil:
		d.menu.Kind = backend.AskLogin
	case blocked:
		d.evidence, d.menu.Kind, d.menu.Question = EvidenceOSC, report.Ask, cmp.Or(report.Message, "It waits for input; look at its screen.")
	case screen.Ask != "":
		d.menu.Kind = screen.Ask
	case p.isProgram():
		d.menu.Kind = backend.AskQuestion
	}
	if screen != nil {
		d.menu = screenMenu(screen, d.menu)
	}
	d.text = d.menu.Question
	return d
}

func screenMenu(screen *backend.ScreenMenu, menu Menu) Menu {
	menu.Question, menu.Multiple, menu.FreeText = cmp.Or(screen.Question, menu.Question), screen.Multiple, screen.FreeText
	for _, option := range screen.Options {
		menu.Options = append(menu.Options, MenuOption{option.Number, option.Label, option.Description})
	}
	return menu
}

func requestDialog(q *request) *dialog {
	d := &dialog{evidence: EvidenceHook, request: q, text: q.Text, menu: Menu{Kind: q.Ask, Question: q.Text, FreeText: q.Keys == nil}}
	offer := func(label, description string) {
		d.menu.Options = append(d.menu.Options, MenuOption{len(d.menu.Options) + 1, label, description})
	}
	switch {
	case len(q.Questions) > 0:
		question := q.Questions[len(q.answers)]
		d.menu.Question, d.text, d.menu.Multiple = question.Text, question.Text, question.Multiple
		for _, option := range question.Options {
			offer(option.Label, option.Description)
		}
		offer("Type something else", "")
	case q.Ask == backend.AskPlan:
		d.menu.Question = "Approve this plan?\n\n" + q.Text
		offer("Approve the plan", "")
		offer("Reject it", "Text says what to change")
	default:
		d.menu.Grantable = len(q.Grants) > 0
		offer("Allow once", "")
		offer("Deny", "")
	}
	return d
}

// announce puts a dialog in the human's inbox, and tells main of those that it may answer.
func (e *Engine) announce(p *panel, d *dialog) {
	if d.screen != nil && d.screen.GiveUp != 0 && (p.Turn != nil || p.Limit != "") {
		// A limit's menu: leaving it ends the turn as limited, and picks nothing that costs money.
		for _, key := range d.screen.Keys([]int{d.screen.GiveUp}, "") {
			e.press(p, key)
		}
		p.run.answeredAt, p.run.dialog = e.now, nil
		return
	}
	d.announced = true
	if r := e.roundOf(p.ID); r != nil {
		if option, ok := r.Hints.pick(d.menu); ok {
			d.alerted = true
			response := Response{Menu: d.menu.ID, Indexes: []int{option.Index}}
			e.notify(p, Notice{Kind: NoticeAnswered, Quiet: true, Text: fmt.Sprintf("Your hints answered %q with %q.", d.menu.Question, option.Label)})
			e.background(p, func() { _ = e.answer(p, response, false) }) // if that fails, the question stays in the inbox
			return
		}
	}
	item := d.item(p)
	e.emit(Event{Type: EventInbox, Panel: p.ID, Role: p.Role, Item: &item})
	if p.Main || !p.mainMayAnswer(d.menu.Kind) {
		return
	}
	var text strings.Builder
	fmt.Fprintf(&text, "It waits for an answer: %s\n", plain.Head(d.menu.Question, maxResultText))
	for _, option := range d.menu.Options {
		fmt.Fprintf(&text, "  %d. %s\n", option.Index, option.Label)
	}
	text.WriteString("Answer with select_option, or ask the user if you would be guessing.")
	e.notify(p, Notice{Kind: NoticeQuestion, Text: text.String(), Menu: d.menu.ID})
}

func (d *dialog) item(p *panel) InboxItem {
	kind, menu := ItemQuestion, d.menu
	if menu.Kind == backend.AskPermission {
		kind = ItemPermission
	}
	return InboxItem{ID: menu.ID, Kind: kind, Panel: p.ID, Role: p.Role, Text: d.text, Since: d.since, Menu: &menu}
}
