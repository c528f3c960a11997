package sessions

import (
	"time"

	"caucus/layout"
	"caucus/roles/backend"
)

// ID names a session. It is a ULID.
type ID string

// PanelID names a panel for the life of its session, across restarts and resumes. It is a ULID.
type PanelID string

// State is what a panel is doing. Doubt is StateUnknown, never StateIdle.
type State string

// The states of a panel.
const (
	StateSpawning           State = "spawning"
	StateIdle               State = "idle"
	StateWorking            State = "working"
	StateAwaitingSelection  State = "awaiting_selection"
	StateAwaitingPermission State = "awaiting_permission"
	StateLimited            State = "limited"
	StateExited             State = "exited"
	StateUnknown            State = "unknown"
)

// Evidence is what a State rests on.
type Evidence string

// The kinds of evidence, the first three in order of trust.
const (
	EvidenceHook    Evidence = "hook"
	EvidenceOSC     Evidence = "osc7501"
	EvidenceScreen  Evidence = "screen"
	EvidenceProcess Evidence = "process"
)

// Scene is an immutable picture of a session. Its strings may hold text from
// agents, so whatever shows them must neutralise control characters.
type Scene struct {
	Session ID
	Topic   string
	Panels  []PanelView // in display order; never empty
	Focus   int         // index into Panels
	Zoom    bool
	Layout  layout.Mode
	Mouse   bool
	Inbox   []InboxItem // oldest first
	Alerts  int         // inbox items that nobody has been alerted to
	// HeldResults counts the results that wait only because main holds a draft.
	HeldResults int
}

// PanelView is a panel as a terminal shows it.
type PanelView struct {
	PanelInfo

	Console *Console // the same for the life of the panel
}

// PanelInfo describes one panel.
type PanelInfo struct {
	ID    PanelID `json:"panel_id"`
	Role  string  `json:"role"`
	Main  bool    `json:"is_main"`
	State State   `json:"state"`
	// Evidence and Detail say what State rests on.
	Evidence     Evidence      `json:"evidence"`
	Detail       string        `json:"detail,omitempty"`
	CLI          backend.CLI   `json:"agent_cli"`
	Model        string        `json:"model"`
	Level        int           `json:"level"`
	Exhausted    bool          `json:"exhausted,omitempty"` // its last level has failed too
	LimitResets  time.Time     `json:"limit_resets,omitzero"`
	Cols         int           `json:"cols"`
	Rows         int           `json:"rows"`
	Turns        int           `json:"turns"`
	Usage        backend.Usage `json:"usage,omitzero"`
	Task         string        `json:"task,omitempty"`         // first line of the open prompt
	LastMessage  string        `json:"last_message,omitempty"` // first line of the last answer
	Queued       int           `json:"queued_prompts"`
	WorktreePath string        `json:"worktree_path"`
	Branch       string        `json:"branch"`
	Added        int           `json:"lines_added,omitempty"`
	Deleted      int           `json:"lines_deleted,omitempty"`
	Conflicts    []string      `json:"conflicts,omitempty"` // files that would not merge cleanly
	Notes        []string      `json:"notes,omitempty"`
}

// ItemID names an inbox item. A menu gets a new one whenever it changes.
type ItemID string

// ItemKind is why an item needs the human.
type ItemKind string

// The kinds of inbox item. The first two carry a Menu and leave when it closes; the others are dismissed.
const (
	ItemPermission ItemKind = "permission"
	ItemQuestion   ItemKind = "question"
	ItemLimit      ItemKind = "limit"
	ItemFailure    ItemKind = "failure"
)

// InboxItem is something that needs the human.
type InboxItem struct {
	ID    ItemID    `json:"id"`
	Kind  ItemKind  `json:"kind"`
	Panel PanelID   `json:"panel_id"`
	Role  string    `json:"role"`
	Text  string    `json:"text"` // may be long, and span lines
	Since time.Time `json:"since"`
	Menu  *Menu     `json:"menu,omitempty"`
}

// Menu is the choice that a panel waits on. With no Options it can be answered only in the panel itself.
type Menu struct {
	ID       ItemID       `json:"menu_id"`
	Kind     backend.Ask  `json:"kind"`
	Question string       `json:"question"`
	Options  []MenuOption `json:"options"`
	Multiple bool         `json:"multiple"`  // several options may be chosen
	FreeText bool         `json:"free_text"` // text may stand in for an option
	// Grantable is set when the human may allow the same request for the role for the rest of the session.
	Grantable bool `json:"-"`
}

// MenuOption is one answer in a Menu.
type MenuOption struct {
	Index       int    `json:"index"` // from 1
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Response answers a Menu with options, with text, or by granting the request to the panel's role.
type Response struct {
	Menu    ItemID
	Indexes []int
	Text    string
	Grant   bool
}

// RoleChoice is a role that the human can start.
type RoleChoice struct {
	Name        string
	Description string
	CLI         backend.CLI
}

// SpawnRequest asks for a new panel. Only Role is needed.
type SpawnRequest struct {
	Role       string
	Prompt     string // instructions that replace the role's own
	Model      string
	CLI        backend.CLI
	Worktree   *bool  // nil lets the role decide
	InWorktree string // the panel whose worktree a role that cannot write joins
	RequestID  string // a repeat returns the panel that the first request made
}

// Killed reports what a kill saved.
type Killed struct {
	Snapshot string `json:"snapshot"` // a git ref with all of the worktree's work, if it had any
	Branch   string `json:"branch,omitempty"`
	Note     string `json:"note,omitempty"`
}
