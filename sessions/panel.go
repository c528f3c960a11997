package sessions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"caucus/pty"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/worktree"
)

// panel is a place in the team. It outlasts the processes that run in it.
type panel struct {
	ID           PanelID        `json:"panel_id"`
	Order        int            `json:"order_index"`
	Main         bool           `json:"is_main"`
	Shell        bool           `json:"is_shell,omitempty"` // the human's own
	RequestID    string         `json:"request_id,omitempty"`
	Role         string         `json:"role"`
	CLI          backend.CLI    `json:"agent_cli"`
	Model        string         `json:"model,omitempty"`
	Instructions string         `json:"inline_prompt,omitempty"`
	Access       backend.Access `json:"access"`
	Level        int            `json:"level"`
	// FirstCLI and FirstModel are those of level 0.
	FirstCLI   backend.CLI `json:"primary_cli"`
	FirstModel string      `json:"primary_model,omitempty"`
	Failures   int         `json:"failures,omitempty"` // in a row, at Level
	Exhausted  bool        `json:"exhausted,omitempty"`
	Recent     []exchange  `json:"recent_turns,omitempty"`

	Tree     *worktree.Tree `json:"worktree,omitempty"`
	Guest    bool           `json:"worktree_guest,omitempty"` // Tree is another panel's
	Created  bool           `json:"worktree_created,omitempty"`
	Prepared bool           `json:"worktree_set_up,omitempty"`
	Notes    []string       `json:"notes,omitempty"`
	// Warned holds the conflicting files that main knows of, by the worktree they conflict with.
	Warned map[string][]string `json:"conflicts,omitempty"`

	Process      *pty.Identity `json:"process,omitempty"`
	Conversation string        `json:"conversation_id,omitempty"` // set once it has had a turn, as only then can it be resumed
	Exit         string        `json:"exit,omitempty"`            // why it no longer runs
	Unresumed    bool          `json:"failed_to_start,omitempty"` // so the next resume tries again
	Limit        string        `json:"limit,omitempty"`           // the provider's message, while limited
	LimitResets  time.Time     `json:"limit_resets,omitzero"`
	Usage        backend.Usage `json:"usage,omitzero"`

	Queue []*prompt     `json:"queue,omitempty"`
	Turn  *turn         `json:"open_turn,omitempty"`
	Ahead []*typedAhead `json:"typed_ahead,omitempty"`
	// Signals and Reports are set once a plain program has used `signal post` or OSC 7501.
	Signals     bool   `json:"signals,omitempty"`
	Reports     bool   `json:"reports,omitempty"`
	Turns       int    `json:"turns"`
	LastMessage string `json:"last_message,omitempty"` // shortened like a result's text
	LastPath    string `json:"last_message_path,omitempty"`
	// Owes is set while the last task that a tool gave it has not ended in done.
	Owes bool `json:"unfinished_task,omitempty"`

	base        roles.Role    // with its levels
	role        roles.Role    // at Level
	desk        *Desk         // set when a policy runs the panel
	pause       time.Duration // before the next start
	pauseReason string
	refusals    refusals
	uncommitted []string // in the user's checkout, when a process last took over there
	console     *Console
	run         *run // nil while no agent runs
	starting    bool // a start is under way, up to the agent's launch
	tentative   bool // its spawn has not yet succeeded
	cancelStart context.CancelFunc
	started     chan struct{} // closed when the last start has given up or launched
	closed      bool          // killed
	captures    []*capture
	facts       worktree.Facts
	shown       ItemID // the menu that a tool was last shown
	reported    status
}

// status is a State with what it rests on.
type status struct {
	state    State
	evidence Evidence
	detail   string
}

// startPatience is how long an agent may take to become ready before we admit to not knowing. opencode has taken 30 s.
const startPatience = 45 * time.Second

// statusOf derives a panel's state. Nothing else decides one.
func (e *Engine) statusOf(p *panel) status {
	r := p.run
	switch {
	case p.desk != nil:
		return status{p.desk.state.State, EvidenceProcess, p.desk.state.Detail}
	case p.Exit != "":
		return status{StateExited, EvidenceProcess, p.Exit}
	case r == nil && p.Created && !p.Prepared:
		return status{StateSpawning, EvidenceProcess, "setting up its worktree"}
	case r == nil && p.runsPerPrompt() && !p.starting:
		return status{StateIdle, EvidenceProcess, "it runs its command for each prompt"}
	case r == nil:
		return status{StateSpawning, EvidenceProcess, p.pauseReason}
	case r.dialog != nil:
		return r.dialog.status()
	case p.Limit != "":
		return status{StateLimited, r.evidence, p.Limit}
	case r.delivery != nil && r.delivery.stalled:
		return status{StateUnknown, EvidenceScreen, "stalled: a prompt was typed, and no turn has begun"}
	case r.delivery != nil:
		return status{StateWorking, EvidenceScreen, "a prompt is being typed"}
	case p.Turn != nil && !p.Turn.paused.IsZero():
		return status{StateWorking, EvidenceHook, "waiting for its background tasks"}
	case p.Turn != nil && p.Turn.unconfirmed:
		return status{StateUnknown, EvidenceProcess, "the program has not reported on its last input"}
	case p.Turn != nil:
		return status{StateWorking, r.evidence, ""}
	case !r.ready && e.due(r.started, startPatience):
		return status{StateUnknown, EvidenceScreen, "it has not become ready; look at its screen"}
	case !r.ready:
		return status{StateSpawning, EvidenceProcess, ""}
	case r.busy():
		return status{StateWorking, EvidenceOSC, "outside a turn"}
	case r.covered():
		return status{StateUnknown, EvidenceScreen, "something other than its prompt is on screen"}
	}
	return status{StateIdle, r.evidence, ""}
}

func (e *Engine) noteState(p *panel) {
	before := p.reported
	if p.reported = e.statusOf(p); p.reported.state != before.state {
		e.emit(stateEvent(p))
	}
}

func (p *panel) info() PanelInfo {
	info := PanelInfo{
		ID: p.ID, Role: p.Role, Main: p.Main, CLI: p.CLI, Model: p.Model, Level: p.Level,
		State: cmp.Or(p.reported.state, StateSpawning), Evidence: p.reported.evidence, Detail: p.reported.detail,
		Cols: p.console.size.Cols, Rows: p.console.size.Rows, Turns: p.Turns, Usage: p.Usage,
		LastMessage: headline(p.LastMessage), Queued: len(p.Queue), Added: p.facts.Added, Deleted: p.facts.Deleted, Notes: p.Notes,
	}
	if p.Turn != nil {
		info.Task = p.Turn.Task
	} else if p.desk != nil {
		info.Task = p.desk.state.Task
	}
	if info.Exhausted = p.Exhausted; p.Limit != "" {
		info.LimitResets = p.LimitResets
	}
	if p.Tree != nil {
		info.WorktreePath, info.Branch = p.Tree.Path, p.Tree.Branch
	}
	for _, files := range p.Warned {
		info.Conflicts = append(info.Conflicts, files...)
	}
	slices.Sort(info.Conflicts)
	info.Conflicts = slices.Compact(info.Conflicts)
	return info
}

func (p *panel) String() string { return fmt.Sprintf("%s (panel %s)", p.Role, p.ID) }

// isProgram reports whether the panel runs something other than an agent CLI.
func (p *panel) isProgram() bool { return p.CLI == backend.Plain }

// ownTree returns the worktree that the panel is responsible for.
func (p *panel) ownTree() (worktree.Tree, error) {
	if p.Tree == nil || p.Guest || !p.Created {
		return worktree.Tree{}, fmt.Errorf("%s has no worktree of its own; name a panel whose list_panels row has a branch", p)
	}
	return *p.Tree, nil
}

// mainPanel is nil in a policy's session.
func (e *Engine) mainPanel() *panel {
	if i := slices.IndexFunc(e.rec.Panels, func(p *panel) bool { return p.Main }); i >= 0 {
		return e.rec.Panels[i]
	}
	return nil
}

func (e *Engine) byID(id PanelID) *panel {
	for _, p := range e.rec.Panels {
		if p.ID == id {
			return p
		}
	}
	return nil
}

// find returns the panel that name means: an id, or a role that only one panel has.
func (e *Engine) find(name PanelID) (*panel, error) {
	if p := e.byID(name); p != nil {
		return p, nil
	}
	var matches []*panel
	var ids, all []string
	for _, p := range e.rec.Panels {
		if text := strings.TrimSpace(string(name)); strings.EqualFold(p.Role, text) || strings.EqualFold(string(p.ID), text) {
			matches, ids = append(matches, p), append(ids, string(p.ID))
		}
		all = append(all, p.String())
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("no panel %q; use the id or role of one of: %s", name, strings.Join(all, ", "))
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%d panels have the role %q; use one of their ids: %s", len(ids), name, strings.Join(ids, ", "))
}

// Resolve returns the ids of the panels that names mean, each once.
func (e *Engine) Resolve(names []PanelID) ([]PanelID, error) {
	return locked(e, func() (ids []PanelID, err error) {
		for _, name := range names {
			p, err := e.find(name)
			if err != nil {
				return nil, err
			} else if !slices.Contains(ids, p.ID) {
				ids = append(ids, p.ID)
			}
		}
		return ids, nil
	})
}

// onPanel is update for a change to the panel that name means.
func (e *Engine) onPanel(name PanelID, change func(*panel) error) error {
	return e.update(func() error {
		p, err := e.find(name)
		if err != nil {
			return err
		} else if e.stopping() {
			return ErrStopping
		}
		return change(p)
	})
}
