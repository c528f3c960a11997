package backend

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// geminiRule is one rule of Gemini CLI's policy engine, where the highest priority that matches wins.
type geminiRule struct {
	Tool     string   `toml:"toolName"`
	Server   string   `toml:"mcpName,omitempty"`
	Prefixes []string `toml:"commandPrefix,omitempty"`
	Pattern  string   `toml:"commandRegex,omitempty"` // matched against the command as JSON, so a quote ends it
	Modes    []string `toml:"modes,omitempty"`
	Decision verdict  `toml:"decision"`
	Priority int      `toml:"priority"`
}

// verdict is what a CLI does with a tool call.
type verdict string

const (
	allow     verdict = "allow"
	deny      verdict = "deny"
	geminiAsk verdict = "ask_user"
)

// Our rules share a tier with the user's own. Approvals rank below theirs, and the role's limits above.
const (
	geminiCaution  = 0
	geminiApproval = 1
	geminiVeto     = 2
	geminiServer   = 150 // above the approval that --allowed-mcp-server-names implies, below a server's trust: true
	geminiLimit    = 998
	geminiExcepted = 999
)

const geminiShell = "run_shell_command"

// geminiTools lists Gemini CLI's names for each tool of a role.
var geminiTools = []struct {
	tool  Tool
	names string
}{
	{ToolRead, "read_file read_many_files"},
	{ToolGlob, "glob list_directory"},
	{ToolGrep, "grep_search"},
	{ToolEdit, "replace"},
	{ToolWrite, "write_file"},
	{ToolBash, geminiShell + " list_background_processes read_background_output"},
	{ToolTodoWrite, "write_todos"},
	{ToolWebFetch, "web_fetch"},
	{ToolWebSearch, "google_web_search"},
	{"Skill", "activate_skill"},
}

func (gemini) Mapping(access Access) string {
	return geminiModeFlag(access) + ", and a policy that denies " + strings.Join(geminiDenied(access), ", ")
}

// geminiModeFlag never picks yolo for a role that cannot write, since its shell then could.
func geminiModeFlag(access Access) string {
	mode := "default"
	switch {
	case access.Mode == ModePlan:
		mode = "plan"
	case access.Mode == ModeBypass && access.CanWrite():
		mode = "yolo"
	case access.EffectiveMode() == ModeAcceptEdits:
		mode = "auto_edit"
	}
	return "--approval-mode=" + mode
}

func geminiDenied(access Access) []string {
	// Leaving plan mode changes the approval mode, so no role may enter it by itself.
	denied := []string{"invoke_agent", "enter_plan_mode"}
	if access.Mode != ModePlan || !access.CanWrite() {
		denied = append(denied, "exit_plan_mode")
	}
	for _, t := range geminiTools {
		if !access.Has(t.tool) {
			denied = append(denied, strings.Fields(t.names)...)
		}
	}
	return denied
}

func geminiPolicyFile(launch Launch) (string, error) {
	data, err := toml.Marshal(map[string][]geminiRule{"rule": geminiRules(launch)})
	if err != nil {
		return "", err
	}
	path := filepath.Join(launch.StateDir, "gemini-policy.toml")
	return path, os.WriteFile(path, data, 0o600)
}

func geminiRules(launch Launch) []geminiRule {
	access := launch.Access
	asking := []string{"default", "autoEdit"} // plan refuses what these ask about, and yolo allows it
	rules := []geminiRule{
		{Tool: "web_fetch", Modes: asking, Decision: geminiAsk, Priority: geminiCaution}, // auto_edit alone would allow it
		{Tool: geminiShell, Pattern: gitReads + `"`, Decision: allow, Priority: geminiApproval},
		{Tool: geminiShell, Pattern: `git [^"]*` + gitWriteFlag, Modes: append(asking, "plan"), Decision: geminiAsk, Priority: geminiVeto},
	}
	for _, name := range geminiDenied(access) {
		rules = append(rules, geminiRule{Tool: name, Decision: deny, Priority: geminiLimit})
	}
	approve := func(rule geminiRule) {
		rule.Modes, rule.Decision, rule.Priority = asking, allow, geminiApproval
		rules = append(rules, rule)
	}
	for _, t := range geminiTools {
		for name := range strings.FieldsSeq(t.names) {
			if access.approves(t.tool) {
				approve(geminiRule{Tool: name})
			}
		}
	}
	commands := commandsFor(launch)
	if commands.prefixes != nil {
		approve(geminiRule{Tool: geminiShell, Prefixes: commands.prefixes})
	}
	for _, command := range commands.exact {
		approve(geminiRule{Tool: geminiShell, Pattern: jsonPattern(command) + `"`})
	}
	// read_file refuses whatever git ignores, as it does our folders.
	for _, dir := range launch.ReadDirs {
		file := jsonPattern(dir) + `/[\w-][\w.-]*`
		rules = append(rules, geminiRule{Tool: geminiShell, Pattern: `cat (?:` + file + `|'` + file + `'|\\"` + file + `\\")"`, Decision: allow, Priority: geminiExcepted})
	}
	if launch.MCP != nil {
		rules = append(rules, geminiRule{Tool: "*", Server: ServerName, Decision: allow, Priority: geminiServer})
	}
	return append(rules, geminiServerRules(access, asking)...)
}

func geminiServerRules(access Access, asking []string) (rules []geminiRule) {
	grants := access.servers()
	for _, grant := range grants {
		rule := geminiRule{Tool: cmp.Or(grant.tool, "*"), Server: grant.server, Modes: asking, Decision: geminiAsk, Priority: geminiServer}
		if grant.approved || access.Mode == ModeBypass {
			rule.Modes, rule.Decision = slices.Concat(asking, []string{"yolo"}), allow
		}
		whole := func(g serverGrant) bool { return g.server == grant.server && g.tool == "" }
		if !access.Has(AnyServer) && !slices.ContainsFunc(grants, whole) {
			rule.Priority = geminiExcepted
			rules = append(rules, geminiRule{Tool: "*", Server: grant.server, Decision: deny, Priority: geminiLimit})
		}
		rules = append(rules, rule)
	}
	return rules
}

// jsonPattern matches text as it stands inside a JSON string.
func jsonPattern(text string) string {
	return regexp.QuoteMeta(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text))
}
