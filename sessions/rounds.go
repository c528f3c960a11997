package sessions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
)

// RoundID names a round.
type RoundID string

// round holds its panels' results back until all have settled. Its backlog is prompts in their queues.
type round struct {
	ID       RoundID   `json:"round"`
	Panels   []PanelID `json:"panels"`
	Mode     ReadMode  `json:"read_mode"`
	Deadline time.Time `json:"deadline"`
	// Overdue rounds hold nothing back. They stay for their backlog.
	Overdue  bool      `json:"overdue,omitempty"`
	Answered []PanelID `json:"answered,omitempty"`
	Hints    Hints     `json:"selection_hints,omitzero"`
}

// Hints answer a round's questions in advance. They are matched against the options' labels, in any letter case.
type Hints struct {
	Prefer []string `json:"prefer,omitempty"`
	Avoid  []string `json:"avoid,omitempty"`
}

// pick returns the only option that the hints prefer and do not avoid. Anything less would be a guess.
func (h Hints) pick(menu Menu) (MenuOption, bool) {
	fitting := slices.DeleteFunc(slices.Clone(menu.Options), func(option MenuOption) bool {
		inLabel := func(hint string) bool {
			return hint != "" && strings.Contains(strings.ToLower(option.Label), strings.ToLower(hint))
		}
		return !slices.ContainsFunc(h.Prefer, inLabel) || slices.ContainsFunc(h.Avoid, inLabel)
	})
	if len(fitting) != 1 || menu.Kind != backend.AskQuestion || menu.FreeText && fitting[0].Index == len(menu.Options) {
		return MenuOption{}, false
	}
	return fitting[0], true
}

// RoundRequest asks for the results of several panels in one message.
type RoundRequest struct {
	Panels       []PanelID
	Mode         ReadMode
	FallbackSecs int
	Backlog      map[PanelID][]string
	Hints        Hints
}

// RoundInfo describes an open round.
type RoundInfo struct {
	ID       RoundID         `json:"round"`
	Panels   []PanelID       `json:"panels"`
	Waiting  []PanelID       `json:"waiting_for"`
	Backlog  map[PanelID]int `json:"backlog,omitempty"`
	Deadline time.Time       `json:"deadline"`
	Overdue  bool            `json:"overdue,omitempty"`
}

// RegisterRound opens a round. It adopts the results that its panels already have waiting.
func (e *Engine) RegisterRound(request RoundRequest) (info RoundInfo, err error) {
	seconds := cmp.Or(request.FallbackSecs, e.Config.Settings.RoundFallbackSecs)
	r := &round{ID: RoundID(newID()), Hints: request.Hints, Mode: cmp.Or(request.Mode, ReadLastMessage), Deadline: time.Now().UTC().Add(time.Duration(seconds) * time.Second)}
	switch {
	case len(request.Panels) == 0:
		return info, errors.New("a round needs at least one panel in panels")
	case seconds < 1 || seconds > roles.MaxFallbackSecs:
		return info, fmt.Errorf("fallback_secs must be from 1 to %d", roles.MaxFallbackSecs)
	case r.Mode != ReadLastMessage && r.Mode != ReadSinceLastTurn:
		return info, fmt.Errorf("read_mode must be %s or %s", ReadLastMessage, ReadSinceLastTurn)
	}
	backlog := map[PanelID][]*prompt{}
	for name, tasks := range request.Backlog {
		for _, task := range tasks {
			if strings.TrimSpace(task) == "" {
				return info, fmt.Errorf("the backlog of %s has an empty task; remove it", name)
			}
			pr, err := e.newPrompt(task)
			if err != nil {
				return info, err
			}
			pr.Round, backlog[name] = r.ID, append(backlog[name], pr)
		}
	}
	queues := map[*panel][]*prompt{}
	err = e.update(func() error { return e.openRound(r, request.Panels, backlog, queues) })
	e.react(func() {
		if err != nil {
			e.withdraw(func(pr *prompt) bool { return pr.Round == r.ID })
			e.closeRound(r)
			return
		}
		for p, prompts := range queues {
			for _, pr := range prompts {
				e.admit(p, pr)
			}
		}
		info = e.roundInfo(r)
	})
	return info, err
}

func (e *Engine) openRound(r *round, names []PanelID, backlog map[PanelID][]*prompt, queues map[*panel][]*prompt) error {
	for _, name := range names {
		p, err := e.find(name)
		if err != nil {
			return err
		} else if other := e.roundOf(p.ID); other != nil && !other.Overdue {
			return fmt.Errorf("%s is in round %s; wait for that, or end it with cancel_round", p, other.ID)
		} else if p.Main {
			return errors.New("main receives a round's results and cannot be in it; list only sub-agents")
		} else if !slices.Contains(r.Panels, p.ID) {
			r.Panels = append(r.Panels, p.ID)
		}
	}
	for name, prompts := range backlog {
		p, err := e.find(name)
		if err != nil {
			return err
		} else if !slices.Contains(r.Panels, p.ID) {
			return fmt.Errorf("%s has a backlog but is not in the round; add it to panels", p)
		} else if err := p.acceptsPrompts(len(prompts)); err != nil {
			return err
		}
		queues[p] = append(queues[p], prompts...)
	}
	for p, prompts := range queues {
		p.Queue = append(p.Queue, prompts...)
	}
	for _, result := range e.rec.Results {
		if result.lease == nil && slices.Contains(r.Panels, result.Panel) {
			r.take(result)
		}
	}
	e.rec.Rounds, e.dirty = append(e.rec.Rounds, r), true
	e.emit(Event{Type: EventRoundOpened, Round: r.ID})
	return nil
}

func (r *round) take(result *Result) {
	result.Round, result.Held, result.Quiet = r.ID, !r.Overdue || r.Mode == ReadSinceLastTurn, false
	if !slices.Contains(r.Answered, result.Panel) {
		r.Answered = append(r.Answered, result.Panel)
	}
}

// roundOf returns the newest round that a panel is in.
func (e *Engine) roundOf(id PanelID) *round {
	for _, r := range slices.Backward(e.rec.Rounds) {
		if slices.Contains(r.Panels, id) {
			return r
		}
	}
	return nil
}

// awaitsCapture reports whether a result needs the screen as the panel's last turn leaves it.
func (e *Engine) awaitsCapture(p *panel) bool {
	if len(p.captures) == 0 {
		return false
	}
	c, r := p.captures[len(p.captures)-1], e.roundOf(p.ID)
	return !c.frozen && c.result != nil && (c.result.drawing || r != nil && r.Mode == ReadSinceLastTurn)
}

// waitingFor lists the panels of a round that have more to give.
func (e *Engine) waitingFor(r *round) (panels []*panel) {
	for _, id := range r.Panels {
		if p := e.byID(id); p != nil && p.Exit == "" && (p.Turn != nil || len(p.Queue) > 0 || !slices.Contains(r.Answered, id) && e.roundOf(id) == r) {
			panels = append(panels, p)
		}
	}
	return panels
}

func (e *Engine) advanceRounds() {
	for _, r := range slices.Clone(e.rec.Rounds) {
		if slices.ContainsFunc(e.rec.Results, func(result *Result) bool { return result.Round == r.ID && !e.complete(r, result) }) {
			continue
		}
		waiting := e.waitingFor(r)
		switch {
		case len(waiting) == 0:
			e.closeRound(r)
		case r.Overdue:
			e.releaseRound(r)
		// A limited panel may not go on for hours, so the others do not wait for it.
		case e.due(r.Deadline, 0), !slices.ContainsFunc(waiting, func(p *panel) bool { return p.Limit == "" }):
			r.Overdue, e.dirty = true, true
			e.releaseRound(r)
			for _, p := range waiting {
				e.notify(p, Notice{Kind: NoticeDeadline, Text: fmt.Sprintf(
					"Round %s is no longer waiting for it. It is %s, with %d prompts queued. Its results will still reach you, so do not send the task again.",
					r.ID, p.reported.state, len(p.Queue))})
			}
		}
	}
}

// complete reports whether a result of the round has all that it will be delivered with.
func (e *Engine) complete(r *round, result *Result) bool {
	c := e.captureOf(result)
	return result.whole() && (r.Mode != ReadSinceLastTurn || c == nil || c.frozen)
}

func (e *Engine) captureOf(result *Result) *capture {
	if p := e.byID(result.Panel); p != nil {
		for _, c := range p.captures {
			if c.result == result {
				return c
			}
		}
	}
	return nil
}

func (e *Engine) releaseRound(r *round) {
	for _, result := range e.rec.Results {
		if result.Round == r.ID && result.Held {
			result.Held, e.dirty = false, true
			if c := e.captureOf(result); r.Mode == ReadSinceLastTurn && c != nil && c.frozen {
				e.setText(result, string(result.ID)+"-output", c.text)
			}
		}
	}
}

func (e *Engine) closeRound(r *round) {
	if i := slices.Index(e.rec.Rounds, r); i >= 0 {
		e.releaseRound(r)
		e.rec.Rounds, e.dirty = slices.Delete(e.rec.Rounds, i, i+1), true
		e.emit(Event{Type: EventRoundClosed, Round: r.ID})
	}
}

// CancelRound ends a round, and returns the tasks of its backlog that will now not be sent.
// Turns under way go on, and every result is still delivered.
func (e *Engine) CancelRound(id RoundID) (dropped []string, err error) {
	err = e.update(func() error {
		i := slices.IndexFunc(e.rec.Rounds, func(r *round) bool { return r.ID == id })
		if i < 0 {
			return fmt.Errorf("no open round %q; list_panels shows those that are open", id)
		}
		dropped = e.withdraw(func(pr *prompt) bool { return pr.Round == id })
		e.closeRound(e.rec.Rounds[i])
		return nil
	})
	return dropped, err
}

func (e *Engine) roundInfo(r *round) RoundInfo {
	info := RoundInfo{ID: r.ID, Panels: r.Panels, Waiting: []PanelID{}, Backlog: map[PanelID]int{}, Deadline: r.Deadline, Overdue: r.Overdue}
	for _, p := range e.waitingFor(r) {
		info.Waiting = append(info.Waiting, p.ID)
		for _, pr := range p.Queue {
			if pr.Round == r.ID {
				info.Backlog[p.ID]++
			}
		}
	}
	return info
}
