package backend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// Claude is Claude Code, the CLI of the presets.
const Claude CLI = "claude"

// Claude Code's aliases for the latest model of each size.
const (
	ClaudeLarge  = "opus"
	ClaudeMedium = "sonnet"
	ClaudeSmall  = "haiku"
)

type claude struct{}

// claudeHooks lists the hooks we use, each with the first version known to accept its name.
// A name that a version does not know raises a dialog at start-up.
var claudeHooks = []struct {
	event    hookEvent
	since    Version
	standsIn string
}{
	{event: hookSessionStart},
	{event: hookPrompt},
	{event: hookStop},
	{hookPermission, Version{2, 0, 45}, "menus are read from the screen"},
	{hookStopFailure, Version{2, 1, 78}, "API errors are read from the screen"},
	{hookInterrupt, Version{2, 1, 358}, "interrupts are inferred"},
}

func (claude) Profile() Profile {
	return Profile{
		CLI: Claude, Program: "claude", Install: "npm install -g @anthropic-ai/claude-code",
		Checked: Version{2, 1, 358},
		Lacks: func(v Version) (lacks []string) {
			for _, hook := range claudeHooks {
				if !v.AtLeast(hook.since) {
					lacks = append(lacks, fmt.Sprintf("no %s hook: %s", hook.event, hook.standsIn))
				}
			}
			if !v.AtLeast(Version{2, 1, 295}) {
				lacks = append(lacks, "no OSC 7501: states rest on hooks and the screen")
			}
			return lacks
		},
		Markers: []string{
			"CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION",
			"CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_CODE_SSE_PORT",
		},
		Provider: []string{"ANTHROPIC_", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_", "CLAUDE_CODE_SUBAGENT_MODEL"}, ReportsCost: true,
		Interrupt: "\x1b", ClearDraft: "\x03",
		Commands: map[LocalCommand]string{Compact: "/compact", Clear: "/clear", Login: "/login"},
	}
}

type claudeHook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitempty"`
}

type claudeHookGroup struct {
	Matcher string       `json:"matcher,omitempty"`
	Hooks   []claudeHook `json:"hooks"`
}

type claudeSettings struct {
	Renderer    string                          `json:"tui"`
	Suggestions bool                            `json:"promptSuggestionEnabled"`
	Hooks       map[hookEvent][]claudeHookGroup `json:"hooks"`
	StatusLine  claudeHook                      `json:"statusLine"`
	Permissions claudePermissions               `json:"permissions"`
}

type claudePermissions struct {
	Allow []string `json:"allow,omitempty"`
}

func (claude) Command(launch Launch) (Command, error) {
	settings, err := writeJSON(launch.StateDir, "claude-settings.json", claudeSettingsFor(launch))
	if err != nil {
		return Command{}, err
	}
	instructions := filepath.Join(launch.StateDir, "instructions.md")
	if err := os.WriteFile(instructions, []byte(launch.Instructions), 0o600); err != nil {
		return Command{}, err
	}
	// Every flag takes the = form, since several would swallow the argument that follows.
	args := append(claudeAccessFlags(launch.Access, claudeQuestionTool, claudePlanTool), "--settings="+settings, "--append-system-prompt-file="+instructions)
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	if launch.Conversation != "" {
		args = append(args, "--resume="+launch.Conversation)
	}
	if launch.MCP != nil {
		type server struct {
			Command    string   `json:"command"`
			Args       []string `json:"args"`
			AlwaysLoad bool     `json:"alwaysLoad"`
		}
		path, err := writeJSON(launch.StateDir, "claude-mcp.json",
			map[string]map[string]server{"mcpServers": {ServerName: {launch.MCP[0], launch.MCP[1:], true}}})
		if err != nil {
			return Command{}, err
		}
		args = append(args, "--mcp-config="+path)
	}
	return Command{Args: args, Env: claudeEnv(launch)}, nil
}

// claudeEnv caps the retries of a failing request, which otherwise take three minutes.
func claudeEnv(launch Launch) []string {
	const retries = "CLAUDE_CODE_MAX_RETRIES"
	if launch.Impatient && Getenv(launch.Env, retries) == "" {
		return []string{fmt.Sprint(retries, "=", ImpatientTries-1)}
	}
	return nil
}

func (claude) Mapping(access Access) string {
	return strings.Join(claudeAccessFlags(access, claudeQuestionTool, claudePlanTool), " ")
}

func claudeAccessFlags(access Access, extra ...Tool) []string {
	tools := slices.DeleteFunc(slices.Clone(access.Tools), Tool.isServer)
	flags := []string{
		"--permission-mode=" + string(access.EffectiveMode()),
		"--tools=" + JoinTools(append(tools, extra...), ","),
	}
	if len(tools) == len(access.Tools) {
		flags = append(flags, "--strict-mcp-config")
	}
	return flags
}

func claudeSettingsFor(launch Launch) claudeSettings {
	post := shellquote.Join(launch.Hook...)
	settings := claudeSettings{
		Renderer:   "default", // inline, so that the panel has history
		Hooks:      map[hookEvent][]claudeHookGroup{},
		StatusLine: claudeHook{Type: "command", Command: claudeStatusLine(launch, post)},
	}
	for _, hook := range claudeHooks {
		if launch.Version.AtLeast(hook.since) {
			handler := claudeHook{Type: "command", Command: post}
			if hook.event == hookPermission {
				handler.Timeout = 7 * 24 * 60 * 60 // it waits for the human
			}
			settings.Hooks[hook.event] = []claudeHookGroup{{Hooks: []claudeHook{handler}}}
		}
	}
	if matcher := claudeOtherServers(launch.Access); matcher != "" {
		refuse := claudeHook{Type: "command", Command: "echo \"This tool is not in the role's allowed_tools.\" >&2; exit 2"}
		settings.Hooks[hookPreTool] = []claudeHookGroup{{Matcher: matcher, Hooks: []claudeHook{refuse}}}
	}

	// Claude Code approves git's read commands itself, and checks their flags as a prefix rule would not.
	allow := slices.Clone(launch.Access.AutoApprove)
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "(", `\(`, ")", `\)`)
	for _, dir := range launch.ReadDirs {
		allow = append(allow, "Read(/"+literal.Replace(dir)+"/**)")
	}
	if launch.CommitDirs != nil && launch.Access.CanWrite() {
		allow = append(allow, "Bash(git add:*)", "Bash(git commit:*)")
	}
	if launch.MCP != nil {
		allow = append(allow, serverPrefix+ServerName)
	}
	settings.Permissions.Allow = allow
	return settings
}

// claudeOtherServers matches the MCP tools that a role lacks. --tools leaves those alone,
// and a role that names no server gets --strict-mcp-config instead.
func claudeOtherServers(access Access) string {
	allowed := []string{serverPrefix + ServerName}
	for _, tool := range access.Tools {
		if tool.isServer() {
			allowed = append(allowed, regexp.QuoteMeta(strings.TrimSuffix(string(tool), "__*")))
		}
	}
	if len(allowed) == 1 || access.Has(AnyServer) {
		return ""
	}
	return "^(?!(" + strings.Join(allowed, "|") + ")(__|$))" + serverPrefix + ".*"
}

// claudeStatusLine posts the status line's input, the only live source of cost, and then runs the user's own status line.
func claudeStatusLine(launch Launch, post string) string {
	project := filepath.Join(launch.Dir, ".claude")
	for _, path := range []string{filepath.Join(project, "settings.local.json"), filepath.Join(project, "settings.json"), ClaudeUserSettings(launch.Env)} {
		var theirs claudeSettings
		data, _ := os.ReadFile(path)
		_ = json.Unmarshal(data, &theirs) // Claude Code reports a damaged file itself
		if own := theirs.StatusLine.Command; own != "" {
			return `input=$(cat); printf %s "$input" | ` + post + `; printf %s "$input" | {` + "\n" + own + "\n}"
		}
	}
	return post
}

// ClaudeUserSettings is the path of the user's own Claude Code settings.
func ClaudeUserSettings(env []string) string {
	return filepath.Join(cmp.Or(Getenv(env, "CLAUDE_CONFIG_DIR"), filepath.Join(Getenv(env, "HOME"), ".claude")), "settings.json")
}
