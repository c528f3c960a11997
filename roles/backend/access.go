package backend

import (
	"fmt"
	"slices"
	"strings"
)

// Mode decides what an agent does without asking.
type Mode string

// The permission modes.
const (
	ModePlan        Mode = "plan"
	ModeDefault     Mode = "default"
	ModeAcceptEdits Mode = "acceptEdits"
	ModeBypass      Mode = "bypassPermissions"
)

// modes runs from the narrowest to the widest.
var modes = []Mode{ModePlan, ModeDefault, ModeAcceptEdits, ModeBypass}

// UnmarshalText accepts a mode in any letter case.
func (m *Mode) UnmarshalText(text []byte) error {
	for _, mode := range modes {
		if strings.EqualFold(string(mode), strings.TrimSpace(string(text))) {
			*m = mode
			return nil
		}
	}
	return fmt.Errorf("unknown permission mode %q; use plan, default, acceptEdits or bypassPermissions", text)
}

// Tool names a tool that a role may have, or an MCP server as mcp__NAME.
type Tool string

// The tools of a role. Backends map them to their own.
const (
	ToolRead      Tool = "Read"
	ToolGlob      Tool = "Glob"
	ToolGrep      Tool = "Grep"
	ToolEdit      Tool = "Edit"
	ToolWrite     Tool = "Write"
	ToolBash      Tool = "Bash"
	ToolTodoWrite Tool = "TodoWrite"
	ToolWebFetch  Tool = "WebFetch"
	ToolWebSearch Tool = "WebSearch"
	// AnyServer stands for every MCP server that the user has configured.
	AnyServer Tool = serverPrefix + "*"
)

const serverPrefix = "mcp__"

var knownTools = []Tool{
	ToolRead, ToolGlob, ToolGrep, ToolEdit, ToolWrite, ToolBash, ToolTodoWrite, ToolWebFetch, ToolWebSearch,
	"NotebookEdit", "Skill", "LSP", "AskUserQuestion", "ExitPlanMode",
}

// UnmarshalText gives a known tool its usual spelling. Other names pass, since CLIs gain tools.
func (t *Tool) UnmarshalText(text []byte) error {
	name := strings.TrimSpace(string(text))
	switch {
	case strings.EqualFold(name, "Task"), strings.EqualFold(name, "Agent"):
		return fmt.Errorf("%s starts agents that no panel shows; remove it and let main use spawn_role", name)
	case name == "" || strings.ContainsAny(name, "(), "):
		return fmt.Errorf("%q is not a tool's name; list one name per string, and put rules such as Bash(go test:*) in auto_approve", name)
	}
	*t = Tool(name)
	if i := slices.IndexFunc(knownTools, func(known Tool) bool { return strings.EqualFold(string(known), name) }); i >= 0 {
		*t = knownTools[i]
	}
	return nil
}

// Known reports whether t is a tool that backends map, or an MCP server.
func (t Tool) Known() bool { return slices.Contains(knownTools, t) || t.isServer() }

func (t Tool) isServer() bool { return strings.HasPrefix(string(t), serverPrefix) }

// Access is what a role may do.
type Access struct {
	Tools       []Tool   `json:"allowed_tools"`
	Mode        Mode     `json:"permission_mode"`
	AutoApprove []string `json:"auto_approve,omitempty"`
}

// Has reports whether the role has tool.
func (a Access) Has(tool Tool) bool { return slices.Contains(a.Tools, tool) }

// CanWrite reports whether the role has a tool that changes files.
func (a Access) CanWrite() bool { return a.Has(ToolEdit) || a.Has(ToolWrite) }

// EffectiveMode is Mode, less acceptEdits for a role that cannot write: CLIs take that mode to cover shell writes too.
func (a Access) EffectiveMode() Mode {
	if a.Mode == ModeAcceptEdits && !a.CanWrite() {
		return ModeDefault
	}
	return a.Mode
}

// AllowsServer reports whether the role has any tool of the user's MCP server of that name.
func (a Access) AllowsServer(name string) bool {
	server := serverPrefix + name
	return slices.ContainsFunc(a.Tools, func(t Tool) bool {
		return t == AnyServer || string(t) == server || strings.HasPrefix(string(t), server+"__")
	})
}

// Within reports whether a allows nothing that limit does not.
func (a Access) Within(limit Access) bool {
	narrowed := a.Narrow(limit)
	return narrowed.Mode == a.Mode && len(narrowed.Tools) == len(a.Tools) && len(narrowed.AutoApprove) == len(a.AutoApprove)
}

// Narrow returns what both a and limit allow.
func (a Access) Narrow(limit Access) Access {
	if slices.Index(modes, limit.Mode) < slices.Index(modes, a.Mode) {
		a.Mode = limit.Mode
	}
	a.Tools = common(a.Tools, limit.Tools)
	a.AutoApprove = common(a.AutoApprove, limit.AutoApprove)
	return a
}

func common[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !slices.Contains(b, item) })
}

// JoinTools writes tools as one list.
func JoinTools(tools []Tool, separator string) string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = string(tool)
	}
	return strings.Join(names, separator)
}
