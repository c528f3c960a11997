package card

import (
	"fmt"
	"slices"
	"strings"

	"caucus/roles"
	"caucus/roles/backend"
)

// Mode is what a task may do.
type Mode string

// The modes. A task that names none gets the narrowest that its worker can keep to.
const (
	ReadOnly Mode = "read-only"
	Write    Mode = "write"
)

// EnvMode tells a card's command which mode its task has.
const EnvMode = "CAUCUS_MESH_MODE"

// UnmarshalText accepts a mode in any letter case, with or without its hyphen.
func (m *Mode) UnmarshalText(text []byte) error {
	switch strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(string(text))) {
	case "readonly":
		*m = ReadOnly
	case "write":
		*m = Write
	case "":
		*m = ""
	default:
		return fmt.Errorf("unknown mode %q; use read-only or write", text)
	}
	return nil
}

// Permissions is the ceiling on a worker's tasks.
type Permissions struct {
	Modes       []Mode   `json:"allowed_modes"`
	AutoApprove []string `json:"auto_approve,omitempty"` // in write mode
}

func (c *Card) mayWrite() bool { return slices.Contains(c.Permissions.Modes, Write) }

// unconfined reports whether a role is an agent CLI that cannot be held to reading.
func unconfined(role roles.Role) bool {
	return role.Command == nil && role.Backend().Profile().Unconfined
}

// Unrestricted reports whether some level is a command, which no mode can hold.
func (c *Card) Unrestricted() bool {
	return c.role.Command != nil || slices.ContainsFunc(c.role.Fallback, func(l roles.Level) bool { return l.Command != nil })
}

// Modes lists the modes that a task can have, the default first.
func (c *Card) Modes() []Mode {
	modes := []Mode{}
	if !unconfined(c.role) {
		modes = append(modes, ReadOnly)
	}
	if c.mayWrite() {
		modes = append(modes, Write)
	}
	return modes
}

// Grant returns the mode of a task that asks for that one, or for none.
func (c *Card) Grant(asked Mode) (Mode, error) {
	switch modes := c.Modes(); {
	case len(modes) == 0:
		return "", fmt.Errorf(`%s cannot be held to read-only; to use it anyway, add "write" to permissions.allowed_modes in %s`, c.role.CLI, c.path)
	case asked == "":
		return modes[0], nil
	case slices.Contains(modes, asked):
		return asked, nil
	case asked == ReadOnly:
		return "", fmt.Errorf("%s cannot be held to read-only; use another worker", c.role.CLI)
	}
	return "", fmt.Errorf("%s does not allow the mode %s; the user can add it to permissions.allowed_modes in %s", c.Name, asked, c.path)
}

// Role returns the worker as it runs in a mode that it has granted.
func (c *Card) Role(mode Mode) roles.Role {
	role := c.role
	// There is no shell tool: the user's own settings for a CLI may approve commands that write.
	role.Access = backend.Access{Mode: backend.ModeDefault, Tools: []backend.Tool{backend.ToolRead, backend.ToolGlob, backend.ToolGrep}}
	if mode == Write {
		role.Mode, role.AutoApprove = backend.ModeAcceptEdits, c.Permissions.AutoApprove
		role.Tools = append(role.Tools, backend.ToolEdit, backend.ToolWrite, backend.ToolBash, backend.ToolTodoWrite)
		return role
	}
	role.Fallback = nil
	for i, next := range c.role.Fallback {
		if next.Label = c.role.LevelLabel(i + 1); !unconfined(c.role.AtLevel(i + 1)) {
			role.Fallback = append(role.Fallback, next)
		}
	}
	return role
}

// Placeholder stands for the prompt in a command. A command without it reads the prompt on standard input.
const Placeholder = "{prompt}"

// Fill returns a command with the prompt in it, or nil if it has no place for one.
func Fill(command []string, prompt string) ([]string, error) {
	const longestArgument = 128<<10 - 1 // on Linux
	const advice = "; take " + Placeholder + " out of the card's cliCommand, and the prompt comes on standard input"
	if !slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, Placeholder) }) {
		return nil, nil
	} else if strings.ContainsRune(prompt, 0) {
		return nil, fmt.Errorf("the prompt holds a NUL, which no argument can%s", advice)
	}
	filled := make([]string, len(command))
	for i, word := range command {
		if filled[i] = strings.ReplaceAll(word, Placeholder, prompt); len(filled[i]) > longestArgument {
			return nil, fmt.Errorf("the prompt is too long for an argument: %d bytes, and the limit is 128 KiB%s", len(prompt), advice)
		}
	}
	return filled, nil
}
