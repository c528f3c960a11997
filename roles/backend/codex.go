package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/kballard/go-shellquote"
)

// Codex is OpenAI's Codex CLI.
const Codex CLI = "codex"

type codex struct{}

// codexChecked is the oldest version whose hook settings we know. An unknown setting stops Codex from starting.
var codexChecked = Version{0, 177, 0}

// codexHooks pairs each hook with its name in trust records, and with its time limit in seconds.
var codexHooks = []struct {
	event   hookEvent
	key     string
	timeout int
}{
	{hookSessionStart, "session_start", 30},
	{hookPrompt, "user_prompt_submit", 30},
	{hookPermission, "permission_request", 30},
	{hookStop, "stop", 30},
	{hookInterrupt, "interrupt", 3},
}

func (codex) Profile() Profile {
	return Profile{
		CLI: Codex, Program: "codex", Install: "npm install -g @openai/codex", Checked: Version{0, 177, 4},
		Lacks: func(v Version) []string {
			if v.AtLeast(codexChecked) {
				return nil
			}
			return []string{"no hooks: results are read from the screen, and conversations are not resumed"}
		},
		Markers:   []string{"CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_CI"},
		Provider:  []string{"OPENAI_", "CODEX_API_KEY", "CODEX_MODEL", "CODEX_PROVIDER", "CODEX_BASE_URL", "CODEX_WIRE_API"},
		Interrupt: "\x1b", ClearDraft: "\x03",
		Commands: map[LocalCommand]string{Compact: "/compact", Clear: "/clear"},
	}
}

func (codex) Command(launch Launch) (Command, error) {
	args, err := codexVariables(Codex, launch.Env)
	if err != nil {
		return Command{}, err
	} else if launch.Conversation != "" {
		args = slices.Insert(args, 0, "resume")
	}
	args = append(append(args, codexAccessFlags(launch.Access)...), "--no-alt-screen", "--cd", launch.Dir)
	set := func(key, value string) { args = append(args, "-c", key+"="+value) }
	set("check_for_update_on_startup", "false")
	set("developer_instructions", tomlString(launch.Instructions))
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	if codexSandbox(launch.Access) == codexWorkspace {
		for _, dir := range launch.CommitDirs {
			args = append(args, "--add-dir", dir)
		}
	}
	if launch.TrustedRoot != "" {
		set("projects", "{"+tomlString(launch.TrustedRoot)+`={trust_level="trusted"}}`)
	}
	if servers := codexServers(launch); servers != "" {
		set("mcp_servers", "{"+servers+"}")
	}
	if launch.Version.AtLeast(codexChecked) {
		command := tomlString(shellquote.Join(launch.Hook...))
		var trusted []string
		for _, hook := range codexHooks {
			set("hooks."+string(hook.event), fmt.Sprintf(`[{hooks=[{type="command",command=%s,timeout=%d}]}]`, command, hook.timeout))
			// Codex runs a hook only with the hash of this exact text on record.
			identity := fmt.Sprintf(`{"event_name":"%s","hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]}`, hook.key, command, hook.timeout)
			trusted = append(trusted, fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={trusted_hash="sha256:%x"}`, hook.key, sha256.Sum256([]byte(identity))))
		}
		set("hooks.state", "{"+strings.Join(trusted, ",")+"}")
	}
	if launch.Conversation != "" {
		args = append(args, "--", launch.Conversation)
	}
	return Command{Args: args}, nil
}

func (codex) Mapping(access Access) string { return strings.Join(codexAccessFlags(access), " ") }

type sandbox string

const (
	codexReadOnly  sandbox = "read-only"
	codexWorkspace sandbox = "workspace-write"
	codexNoSandbox sandbox = "danger-full-access"
)

func codexSandbox(access Access) sandbox {
	switch mode := access.EffectiveMode(); {
	case mode == ModeBypass && access.CanWrite():
		return codexNoSandbox
	case mode == ModeAcceptEdits:
		return codexWorkspace
	}
	return codexReadOnly
}

func codexAccessFlags(access Access) []string {
	approvals := "on-request"
	if access.Mode == ModeBypass {
		approvals = "never"
	}
	flags := []string{"--sandbox=" + string(codexSandbox(access)), "--ask-for-approval=" + approvals}
	if !access.Has(ToolWebSearch) {
		flags = append(flags, "-c", `web_search="disabled"`)
	}
	return flags
}

// codexServers adds our server for main, and turns off those of the user's that the role does not name.
func codexServers(launch Launch) string {
	var config struct {
		Servers map[string]toml.Primitive `toml:"mcp_servers"`
	}
	home := cmp.Or(Getenv(launch.Env, "CODEX_HOME"), filepath.Join(Getenv(launch.Env, "HOME"), ".codex"))
	_, _ = toml.DecodeFile(filepath.Join(home, "config.toml"), &config) // Codex reports a damaged file itself
	var servers []string
	for _, name := range slices.Sorted(maps.Keys(config.Servers)) {
		if !launch.Access.AllowsServer(name) && (name != ServerName || launch.MCP == nil) {
			servers = append(servers, tomlString(name)+"={enabled=false}")
		}
	}
	if launch.MCP != nil {
		var args []string
		for _, arg := range launch.MCP[1:] {
			args = append(args, tomlString(arg))
		}
		servers = append(servers, fmt.Sprintf(`%s={command=%s,args=[%s],default_tools_approval_mode="approve",tool_timeout_sec=3660}`,
			ServerName, tomlString(launch.MCP[0]), strings.Join(args, ",")))
	}
	return strings.Join(servers, ",")
}

// tomlString quotes text. For text without control characters the result is also compact JSON.
func tomlString(text string) string {
	quoted, _ := toml.Marshal(text) // a string always encodes
	return strings.TrimSpace(string(quoted))
}
