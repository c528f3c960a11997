package sessions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"caucus/roles/backend"
)

// Signal applies a hook's payload, and returns the hook's output. It blocks while the hook holds a menu open.
//
// An agent's own hooks carry the token of its run. A signal without one comes from something that only
// inherited the panel's environment, such as an agent inside the agent, and counts only for a plain program.
func (e *Engine) Signal(ctx context.Context, id PanelID, token string, payload []byte) ([]byte, error) {
	var p *panel
	program := false
	r, err := locked(e, func() (*run, error) {
		if p = e.byID(id); p == nil {
			return nil, errors.New("the signal names no panel of this session; run `caucus signal post` inside a panel")
		}
		if p.run == nil || token != p.run.token && (token != "" || !p.isProgram()) {
			return nil, nil
		}
		program = p.isProgram()
		return p.run, nil
	})
	if r == nil {
		return nil, err
	}
	signal, err := r.backend.Decode(payload)
	if err != nil {
		return nil, err
	}
	if program && signal.Kind == backend.SignalStop && signal.Text == "" {
		const inFlight = 15 * time.Millisecond // its result is what it printed, which travels apart from the signal
		time.Sleep(inFlight)
	}
	reply := e.deliverSignal(p, r, signal)
	if reply == nil {
		return nil, nil
	}
	select {
	case output := <-reply:
		return output, nil
	case <-ctx.Done():
		e.react(func() { r.closeRequests(func(q *request) bool { return q.reply == reply }) })
		return nil, nil
	}
}

// deliverSignal applies a signal, and returns the channel of its reply if it is to have one.
func (e *Engine) deliverSignal(p *panel, r *run, signal backend.Signal) (reply chan []byte) {
	r.observer.drain() // what it reported before the hook goes first
	e.react(func() {
		if p.run == r {
			reply = e.onSignal(p, signal)
		}
	})
	return reply
}

func (e *Engine) onSignal(p *panel, signal backend.Signal) (reply chan []byte) {
	r := p.run
	if signal.Kind != backend.SignalNone {
		r.hooked, r.evidence, p.Signals = true, EvidenceHook, p.isProgram()
	}
	switch signal.Kind {
	case backend.SignalReady:
		r.ready = true
	case backend.SignalCleared:
		e.forgetConversation(p)
	case backend.SignalPrompt:
		r.ready, r.background = true, false
		if p.Turn != nil && p.Turn.Stopped {
			e.endTurn(p, ending{status: StatusDone})
		}
		if e.confirmDelivery(p); p.Turn == nil {
			e.beginTurn(p, nil)
		}
		if p.Turn.Task == "" {
			p.Turn.Task, p.Turn.Text = headline(signal.Text), signal.Text
		}
		p.Turn.paused, p.Turn.unconfirmed = time.Time{}, false
		e.rememberConversation(p, signal.Conversation)
	case backend.SignalPause:
		e.pauseTurn(p, signal.Text)
	case backend.SignalStop:
		e.rememberConversation(p, signal.Conversation)
		e.hookEnd(p, ending{status: StatusDone, text: signal.Text})
	case backend.SignalFailure:
		e.hookEnd(p, failed(signal.Failure))
	case backend.SignalInterrupt:
		if p.Turn != nil {
			e.endTurn(p, ending{status: StatusInterrupted, text: signal.Text})
		}
	case backend.SignalAsk:
		reply = e.onRequest(p, signal.Request)
	case backend.SignalAnswered:
		r.closeRequests(func(*request) bool { return true })
	case backend.SignalNone:
	}
	e.setUsage(p, signal.Usage)
	e.meterSoon(p, signal.Transcript)
	return reply
}

// hookEnd ends the turn. With none open, the agent has gone on by itself, unless the hook is late for an end that we inferred.
func (e *Engine) hookEnd(p *panel, end ending) {
	r := p.run
	if p.Turn == nil {
		e.confirmDelivery(p)
	}
	if p.Turn == nil {
		if r.inferredEnd {
			r.inferredEnd = false
			return
		}
		e.beginTurn(p, nil)
	}
	if t := p.Turn; end.status == StatusDone && !p.isProgram() && r.busy() {
		// A Stop hook of the user's may yet send the agent back to work. Its report will say.
		t.say(end.text)
		t.Stopped, t.paused, e.dirty = true, time.Time{}, true
		return
	}
	e.catchUp(p)
	e.endTurn(p, end)
}

func (e *Engine) rememberConversation(p *panel, id string) {
	if id = cmp.Or(id, p.Conversation); id != p.Conversation && !p.isProgram() {
		p.Conversation, e.dirty = id, true
	}
}

func (e *Engine) forgetConversation(p *panel) {
	p.Conversation, p.Usage.ContextTokens, e.dirty = "", 0, true
}

// request is a choice that a hook described, and that is still open.
type request struct {
	*backend.Request

	since   time.Time
	reply   chan []byte // nil unless the hook waits
	answers []string    // to the questions so far
	seen    bool        // its dialog has been on screen
}

func (e *Engine) onRequest(p *panel, asked *backend.Request) chan []byte {
	q := &request{Request: asked, since: e.now}
	held := q.Keys == nil && q.Call == nil
	granted := len(q.Grants) > 0 && !slices.ContainsFunc(q.Grants, func(name string) bool { return !e.grants[grant{p.Role, name}] })
	if held || granted && q.Reply != nil {
		q.reply = make(chan []byte, 1)
	}
	if granted && q.reply != nil {
		q.reply <- q.Reply(backend.Decision{Allow: true})
		return q.reply
	}
	if q.Keys != nil {
		// Keys answer whatever is on screen, so only the newest request may stand for it.
		p.run.closeRequests(func(*request) bool { return true })
	}
	p.run.requests = append(p.run.requests, q)
	if granted {
		e.background(p, func() { _ = e.approveGranted(p, q) })
	}
	return q.reply
}

// closeRequests forgets the requests that were answered some other way, and lets their hooks go.
func (r *run) closeRequests(which func(*request) bool) {
	r.requests = slices.DeleteFunc(r.requests, func(q *request) bool {
		closing := which(q)
		if closing && q.reply != nil {
			close(q.reply)
		}
		return closing
	})
}
