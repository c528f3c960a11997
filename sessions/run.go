package sessions

import (
	"context"
	"reflect"
	"time"

	"caucus/roles/backend"
	"caucus/term"
)

// run is what we know of one agent process. Signals carry its token, so those of an earlier one change nothing.
type run struct {
	token    string
	backend  backend.Backend
	observer *observer
	cancel   context.CancelFunc
	started  time.Time

	ready    bool
	evidence Evidence // the source of the last change
	hooked   bool     // a hook has been heard

	status     report            // the program's last report on itself; zero if it makes none
	blockers   map[string]report // its dialogs that report under an id
	saysDone   bool              // it tells done from idle
	resumes    bool              // it has said that it goes on by itself after a limit
	background bool              // it reports working only because of background tasks

	sight       backend.Sight
	hasComposer bool // one has been recognised, so its absence means something
	outputs     uint64
	outputAt    time.Time // when outputs was seen to change

	requests   []*request
	dialog     *dialog
	answeredAt time.Time
	loggingIn  bool // a tool sent the login command, so the screens that follow are its to drive
	menuWanted bool // a tool has read the menu of a plain program

	delivery    *delivery
	notBefore   time.Time // of the next delivery
	heldSince   time.Time // when the screen began to hold a prompt back
	heldFor     string
	warnedHeld  bool
	staged      string // typed by a tool and not submitted
	leftover    string // a prompt of ours that may be in the composer
	humanKeys   uint64 // the console's count when a tool or a turn last acted
	interrupted time.Time
	inferredEnd bool // the last turn ended without a hook

	meter *meter
}

// reports says whether the program tells us when it is busy, so that prompts can wait for it.
func (r *run) reports() bool { return r.status.Activity != "" }

func (r *run) busy() bool { return r.status.Activity == backend.ActivityWorking && !r.background }

// covered reports whether something hides the composer.
func (r *run) covered() bool {
	return r.sight.Menu != nil || r.hasComposer && r.sight.Composer == backend.ComposerAbsent
}

// blocked returns the report of what the program waits for, if it does.
func (r *run) blocked() (report, bool) {
	for _, blocker := range r.blockers {
		return blocker, true
	}
	// After a refused key, a CLI may say that it is blocked on login and still take prompts.
	stale := r.status.Ask == backend.AskLogin && r.sight.Composer != backend.ComposerAbsent
	return r.status, r.status.Activity == backend.ActivityBlocked && !stale
}

// look reads the screen, and reports false if it is half drawn.
func (e *Engine) look(p *panel) bool {
	r := p.run
	if outputs := p.console.outputs.Load(); outputs != r.outputs {
		r.outputs, r.outputAt = outputs, e.now
	}
	screen := p.console.Term.Text()
	const longestFrame = time.Second
	if screen.Partial && !e.due(r.outputAt, longestFrame) {
		return false
	}
	r.sight = r.backend.Look(screen)
	// vt10x has no dim text to tell a placeholder by, so there a draft is only what somebody is known to have typed.
	if e.rec.Grid == term.GridVT10x && r.sight.Composer == backend.ComposerDraft && p.console.typing().unsent == 0 && !r.showsOurText() {
		r.sight.Composer, r.sight.Draft = backend.ComposerEmpty, ""
	}
	r.hasComposer = r.hasComposer || r.sight.Composer != backend.ComposerAbsent
	return true
}

func (r *run) showsOurText() bool {
	return r.sight.Holds(r.staged) || r.sight.Holds(r.leftover) || r.delivery != nil && (r.delivery.enters == 0 || r.sight.Holds(r.delivery.expected))
}

// quiet reports whether the panel has printed nothing for a while.
func (e *Engine) quiet(p *panel, wait time.Duration) bool {
	if outputs := p.console.outputs.Load(); outputs != p.run.outputs {
		e.look(p)
	}
	return e.due(p.run.outputAt, wait)
}

// observe takes a batch from a run's observer. Most are output that changes nothing, and those cost no update.
func (e *Engine) observe(p *panel, r *run, reports []report) {
	changed, _ := locked(e, func() (bool, error) {
		if p.run != r {
			return false, nil
		}
		e.now = time.Now()
		before := r.sight
		whole := e.look(p)
		before.Top, before.Draft = r.sight.Top, r.sight.Draft
		return len(reports) > 0 || r.observer.eager.Load() || whole && !reflect.DeepEqual(before, r.sight), nil
	})
	if changed {
		e.noticed(func() {
			for _, report := range reports {
				if p.run == r {
					e.onReport(p, report)
				}
			}
		})
	}
}

// onReport applies one OSC 7501 report.
func (e *Engine) onReport(p *panel, now report) {
	r := p.run
	if now.ID != "" { // a task or dialog of the program's, which matters only if it blocks
		if delete(r.blockers, now.ID); now.Activity == backend.ActivityBlocked && len(r.blockers) < 64 {
			r.blockers[now.ID] = now
		}
		return
	}
	if r.status.Activity == backend.ActivityBlocked && now.Activity != backend.ActivityBlocked {
		r.closeRequests(func(q *request) bool { return q.since.Before(now.at) })
	}
	if now.Activity == backend.ActivityClear {
		clear(r.blockers)
		r.status = report{}
		return
	}
	if p.isProgram() && !p.Reports {
		p.Reports, e.dirty = true, true
	}
	// How a turn ended must not be overwritten by a report that follows at once.
	ended := r.status.Activity == backend.ActivityDone || r.status.Activity == backend.ActivityError
	if p.isProgram() && (ended || now.Activity == backend.ActivityWorking) || r.status.Activity == backend.ActivityError || p.Turn != nil && p.Turn.Stopped {
		if e.inferEnd(p, true); p.run != r {
			return
		}
	}
	r.status = now
	if !r.hooked {
		r.evidence = EvidenceOSC
	}
	switch now.Activity {
	case backend.ActivityWorking:
		e.onWorking(p)
	case backend.ActivityDone, backend.ActivityError:
		r.saysDone = true
		if p.isProgram() && (p.Turn != nil || r.delivery != nil) && !r.hooked {
			e.onWorking(p) // some programs report only the end
		}
		r.ready, r.background = true, false
	case backend.ActivityIdle:
		r.ready, r.background = true, false
	default:
	}
}

func (e *Engine) onWorking(p *panel) {
	r := p.run
	if !r.background {
		e.confirmDelivery(p)
	}
	// With hooks, work that none announced is a local command, such as a compaction.
	if p.Turn == nil && !r.hooked && r.ready && e.now.After(r.notBefore) {
		e.beginTurn(p, nil)
	}
	if p.Turn != nil {
		p.Turn.sawWorking, p.Turn.unconfirmed = true, false
	}
}
