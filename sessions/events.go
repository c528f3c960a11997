package sessions

import (
	"time"

	"caucus/roles/backend"
	"caucus/worktree"
)

// EventType is what an Event reports.
type EventType string

// The types of event.
const (
	EventSpawned     EventType = "panel_spawned"
	EventState       EventType = "state"
	EventClosed      EventType = "panel_closed"
	EventReceipt     EventType = "receipt"
	EventResult      EventType = "result"
	EventDelivered   EventType = "result_delivered"
	EventNotice      EventType = "notice"
	EventInbox       EventType = "inbox"
	EventUsage       EventType = "usage"
	EventRoundOpened EventType = "round_opened"
	EventRoundClosed EventType = "round_closed"
	EventFallback    EventType = "fallback"
	EventMerge       EventType = "merge"
	EventStopped     EventType = "session_stopped"
)

// Event is one line of `caucus events`.
type Event struct {
	Time     time.Time             `json:"ts"`
	Type     EventType             `json:"type"`
	Panel    PanelID               `json:"panel_id,omitempty"`
	Role     string                `json:"role,omitempty"`
	State    State                 `json:"state,omitempty"`
	Evidence Evidence              `json:"evidence,omitempty"`
	Detail   string                `json:"detail,omitempty"`
	Level    *int                  `json:"level,omitempty"`
	Receipt  *Receipt              `json:"receipt,omitempty"`
	Result   *Result               `json:"result,omitempty"`
	ResultID ResultID              `json:"result_id,omitempty"`
	Notice   *Notice               `json:"notice,omitempty"`
	Item     *InboxItem            `json:"item,omitempty"`
	Usage    *backend.Usage        `json:"usage,omitempty"`
	Round    RoundID               `json:"round,omitempty"`
	Merge    *worktree.MergeResult `json:"merge,omitempty"`
}

// follower receives events. Its fields are used only by effects, which run one at a time.
type follower struct {
	events chan *Event
	behind bool
}

// Follow returns each panel's state, and then every event. The channel is closed if its reader falls far behind.
func (e *Engine) Follow() (events <-chan *Event, cancel func()) {
	const backlog = 1 << 14
	f := &follower{events: make(chan *Event, backlog)}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.now = time.Now()
	for _, p := range e.rec.Panels {
		event := stateEvent(p)
		event.Time = e.now.UTC()
		f.events <- &event
	}
	e.followers[f] = true
	return f.events, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.followers, f)
	}
}

func (e *Engine) emit(event Event) {
	event.Time = e.now.UTC()
	for f := range e.followers {
		e.after(func() {
			if f.behind {
				return
			}
			select {
			case f.events <- &event:
			default:
				f.behind = true
				close(f.events)
			}
		})
	}
}

func stateEvent(p *panel) Event {
	return Event{Type: EventState, Panel: p.ID, Role: p.Role, State: p.reported.state, Evidence: p.reported.evidence, Detail: p.reported.detail}
}

// emitResult reports a result once it has all of its parts.
func (e *Engine) emitResult(result *Result) {
	if result.whole() {
		e.emit(Event{Type: EventResult, Panel: result.Panel, Role: result.Role, Result: new(*result)})
	}
}
