// Package roles defines agents: the presets, the roles and settings that users
// write, the environment that an agent gets, and whether a repository's files
// are trusted to set them.
//
// Configuration comes in three layers, each changing only the fields that it
// names: the presets, ~/.caucus, and the repository's .caucus.
package roles

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"caucus/roles/backend"
)

// The roles that the engine knows by name.
const (
	Main   = "main"
	Worker = "worker" // also the base of every role that is not a preset
)

// Approver is who answers a role's permission requests.
type Approver string

// The approvers.
const (
	ApproverHuman Approver = "human"
	ApproverMain  Approver = "main"
)

// UnmarshalText accepts an approver in any letter case.
func (a *Approver) UnmarshalText(text []byte) error {
	switch *a = Approver(strings.ToLower(strings.TrimSpace(string(text)))); *a {
	case ApproverHuman, ApproverMain:
		return nil
	}
	return fmt.Errorf("unknown approver %q; use human or main", text)
}

// Role is the definition of an agent.
type Role struct {
	backend.Access

	Name         string            `json:"name"`
	Description  string            `json:"description"`
	CLI          backend.CLI       `json:"agent_cli"`
	Model        string            `json:"model"`
	Command      []string          `json:"command,omitempty"`
	Approver     Approver          `json:"approver"`
	Instructions string            `json:"instructions"`
	Env          map[string]string `json:"-"` // may hold keys
	Source       string            `json:"source"`

	MaxRestarts int           `json:"max_restarts"` // failures in a row that end a level; 0 for the default
	Timeout     time.Duration `json:"-"`            // of one headless run; 0 for the default
	Fallback    []Level       `json:"fallback,omitempty"`

	withheld []string // prefixes of the inherited variables that are another level's
}

// Backend returns the adapter of the role's CLI.
func (r Role) Backend() backend.Backend {
	b, _ := backend.For(r.CLI) // checked wherever CLI is set
	return b
}

// withCLI moves the role to another CLI. A model's name means nothing there, and its variables were for another provider.
func (r Role) withCLI(cli backend.CLI) (Role, error) {
	b, err := backend.For(cli)
	if err != nil {
		return r, err
	}
	if cli = b.Profile().CLI; cli == r.CLI {
		return r, nil
	} else if b.Profile().HeadlessOnly {
		return r, fmt.Errorf("%s runs only headless, in a crew or a mesh; choose another agent CLI for a panel", cli)
	} else if cli == backend.Plain {
		return r, errors.New("a program is named by a role's command field, not by agent_cli")
	}
	r.CLI, r.Model, r.Command, r.Env = cli, "", nil, nil
	return r, nil
}

// Override holds what a spawn may change about a role. None of it widens what the role may do.
type Override struct {
	CLI          backend.CLI
	Model        string
	Instructions string
}

// Limits on what names and describes a role. Instructions must fit in one command-line argument.
const (
	maxNameLength   = 64
	maxInstructions = 60_000
)

func (r Role) with(o Override) (Role, error) {
	if o.CLI != "" {
		moved, err := r.withCLI(o.CLI)
		if err != nil {
			return r, err
		} else if moved.CLI == backend.Scripted && r.CLI != backend.Scripted {
			return r, errors.New("the scripted agent has no permission checks, so only a role's configuration can choose it")
		}
		r = moved
	}
	if len(o.Instructions) > maxInstructions {
		return r, fmt.Errorf("the role's prompt is %d bytes and the limit is %d; send the detail as a task instead", len(o.Instructions), maxInstructions)
	}
	if strings.ContainsFunc(o.Model, unicode.IsControl) || strings.ContainsRune(o.Instructions, 0) {
		return r, errors.New("the model or prompt holds a control character; remove it")
	}
	r.Model, r.Instructions = cmp.Or(o.Model, r.Model), cmp.Or(o.Instructions, r.Instructions)
	return r, nil
}

func checkName(name string) error {
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a role's name is one line of 1 to %d characters, such as \"worker\"", maxNameLength)
	}
	return nil
}

// Placement is where an agent works.
type Placement struct {
	Main   bool
	Dir    string
	Branch string // set in a worktree
	Guest  bool   // the worktree is another panel's
}

// SystemPrompt returns the role's instructions, and after them what only the session can know.
func (r Role) SystemPrompt(at Placement) string {
	parts := []string{strings.TrimSpace(r.Instructions)}
	switch {
	case at.Guest:
		parts = append(parts, fmt.Sprintf("You are in another agent's git worktree, %s, on branch %s. Read and test there; change nothing.", at.Dir, at.Branch))
	case at.Branch != "":
		parts = append(parts, fmt.Sprintf("Your checkout is the git worktree %s, on branch %s. Work only inside it, never in the repository's other checkouts, and stay on that branch. Commit your work before you answer, if you can.", at.Dir, at.Branch))
	}
	if !at.Main {
		parts = append(parts, "Ending your turn sends your last message to the main agent as your result. End it only when the task is done or you need an answer.")
	}
	return strings.Join(parts, "\n\n")
}

//go:embed prompts
var prompts embed.FS

func prompt(name string) string {
	text, _ := prompts.ReadFile("prompts/" + name + ".md") // a test reads each preset's
	return string(text)
}
