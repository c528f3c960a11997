package backend

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"caucus/term"
)

// Opencode is the opencode CLI.
const Opencode CLI = "opencode"

// opencode has no hooks. Its interface is a client of an HTTP server in the same process,
// which we have listen on loopback behind a password, and follow as a second client.
type opencode struct{}

const (
	opencodeConfigVariable = "OPENCODE_CONFIG_CONTENT"
	opencodeUser           = "opencode"
)

func (opencode) Profile() Profile {
	checked := Version{1, 19, 5}
	return Profile{
		CLI: Opencode, Program: "opencode", Install: "npm install -g opencode-ai", Checked: checked, ReportsCost: true,
		Lacks: func(v Version) []string {
			if v.AtLeast(checked) {
				return nil
			}
			return []string{"its events are unchecked: results may be read from the screen"}
		},
		Markers: []string{"OPENCODE", "OPENCODE_PID"},
		// Escape twice. Two bare ESC bytes in one write would be read as Alt-Escape.
		Interrupt: "\x1b[27u\x1b[27u", ClearDraft: "\x03",
		Commands: map[LocalCommand]string{Compact: "/compact", Clear: "/new", Login: "/connect"}, BareCommands: true,
	}
}

func (opencode) Command(launch Launch) (Command, error) {
	config, err := opencodeConfig(launch, opencodeRulesFor(launch))
	if err != nil {
		return Command{}, err
	}
	probe, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return Command{}, fmt.Errorf("finding a port for opencode: %w", err)
	}
	defer probe.Close()
	host, port, _ := strings.Cut(probe.Addr().String(), ":")
	args := []string{"--hostname=" + host, "--port=" + port, "--mdns=false", "--agent=" + ServerName}
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	if launch.Conversation != "" {
		args = append(args, "--session="+launch.Conversation)
	}
	server := opencodeServer{url: "http://" + probe.Addr().String(), password: rand.Text()}
	return Command{
		Args: args,
		Env: []string{
			opencodeConfigVariable + "=" + config, "OPENCODE_DISABLE_AUTOUPDATE=1",
			"OPENCODE_SERVER_USERNAME=" + opencodeUser, "OPENCODE_SERVER_PASSWORD=" + server.password,
		},
		Watch: (&opencodeWatcher{server: server, approved: commandsFor(launch), impatient: launch.Impatient}).run,
	}, nil
}

// opencodeConfig is the layer that opencode puts over the user's files. It keeps what the user had in the same variable.
func opencodeConfig(launch Launch, rules opencodeRules) (string, error) {
	instructions := filepath.Join(launch.StateDir, "instructions.md")
	if err := os.WriteFile(instructions, []byte(launch.Instructions), 0o600); err != nil {
		return "", err
	}
	var (
		config map[string]json.RawMessage
		theirs struct {
			Instructions []string
			Agent, MCP   map[string]json.RawMessage
		}
	)
	for _, layer := range []string{`{"agent":{},"mcp":{}}`, Getenv(launch.Env, opencodeConfigVariable)} {
		if layer == "" {
			continue
		}
		if err := errors.Join(json.Unmarshal([]byte(layer), &config), json.Unmarshal([]byte(layer), &theirs)); err != nil || config == nil || theirs.Agent == nil || theirs.MCP == nil {
			return "", fmt.Errorf("%s is not a plain JSON object of settings; fix or unset it", opencodeConfigVariable)
		}
	}
	// An agent's rules come last, and the last match wins. The built-in agents, one Tab away, would allow everything.
	theirs.Agent[ServerName] = rawJSON(struct {
		Mode       string        `json:"mode"`
		Permission opencodeRules `json:"permission"`
	}{"primary", rules})
	theirs.Agent["build"], theirs.Agent["plan"] = json.RawMessage(`{"disable":true}`), json.RawMessage(`{"disable":true}`)
	delete(theirs.MCP, ServerName)
	if launch.MCP != nil {
		theirs.MCP[ServerName] = rawJSON(struct {
			Type    string   `json:"type"`
			Command []string `json:"command"`
			Timeout int      `json:"timeout"`
		}{"local", launch.MCP, longestCallMillis})
	}
	config["agent"], config["mcp"], config["default_agent"] = rawJSON(theirs.Agent), rawJSON(theirs.MCP), rawJSON(ServerName)
	config["instructions"] = rawJSON(append(theirs.Instructions, instructions))
	return string(rawJSON(config)), nil
}

func rawJSON[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // every caller's value is plain data
	return data
}

const opencodeAsk verdict = "ask"

// opencodeRule gives a verdict to a permission or, with nested rules, to the patterns that it is asked for.
type opencodeRule struct {
	name    string
	verdict verdict
	nested  opencodeRules
}

type opencodeRules []opencodeRule

// MarshalJSON writes an object in the rules' order, which decides between them.
func (rules opencodeRules) MarshalJSON() ([]byte, error) {
	var fields [][]byte
	for _, rule := range rules {
		value := rawJSON(rule.verdict)
		if rule.nested != nil {
			value = rawJSON(rule.nested)
		}
		fields = append(fields, fmt.Appendf(nil, "%s:%s", rawJSON(rule.name), value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(fields, []byte(","))), nil
}

// opencodeTools lists opencode's permissions for each tool of a role. One covers Edit and Write.
var opencodeTools = []struct {
	tool    Tool
	names   string
	guarded bool // it needs approval
}{
	{ToolRead, "read", false},
	{ToolGlob, "glob list", false},
	{ToolGrep, "grep", false},
	{ToolEdit, "edit", true},
	{ToolBash, "bash", true},
	{ToolTodoWrite, "todowrite", false},
	{ToolWebFetch, "webfetch", true},
	{ToolWebSearch, "websearch", true},
	{"Skill", "skill", false},
	{"LSP", "lsp", false},
}

// opencodeToolRules narrows opencode's default of allowing everything. What runs unasked has no rule, so the user's own hold.
// Approved commands have none either: opencode matches a command without its redirections, so the watcher approves them.
func opencodeToolRules(access Access) opencodeRules {
	rules := opencodeRules{{name: "task", verdict: deny}}
	for _, t := range opencodeTools {
		has, unasked := access.Has(t.tool), access.approves(t.tool) && access.Mode != ModePlan || opencodeBypasses(access)
		if t.tool == ToolEdit {
			has, unasked = access.CanWrite() && access.Mode != ModePlan, unasked || access.Mode == ModeAcceptEdits
		}
		for name := range strings.FieldsSeq(t.names) {
			if !has {
				rules = append(rules, opencodeRule{name: name, verdict: deny})
			} else if t.guarded && !unasked {
				rules = append(rules, opencodeRule{name: name, verdict: opencodeAsk})
			}
		}
	}
	return rules
}

// opencodeBypasses is false for a role that cannot write, since its shell then could.
func opencodeBypasses(access Access) bool { return access.Mode == ModeBypass && access.CanWrite() }

func opencodeRulesFor(launch Launch) opencodeRules {
	access := launch.Access
	asked := func(approved bool) verdict {
		if approved || opencodeBypasses(access) {
			return allow
		}
		return opencodeAsk
	}
	// A server's tools are named SERVER_TOOL. The same pattern catches the two permissions that follow it.
	rules := opencodeRules{{name: "*_*", verdict: deny}}
	if access.Has(AnyServer) {
		rules[0].verdict = asked(access.approves(AnyServer))
	}
	// Opening a folder opens it to edits too, and those are matched by relative path.
	outside, edits := opencodeRules{{name: "*", verdict: asked(false)}}, opencodeRules{}
	for _, dir := range launch.ReadDirs {
		relative, _ := filepath.Rel(launch.Dir, dir) // both are absolute
		outside = append(outside, opencodeRule{name: dir + "/*", verdict: allow})
		edits = append(edits, opencodeRule{name: relative + "/*", verdict: deny})
	}
	rules = append(rules, opencodeRule{name: "external_directory", nested: outside}, opencodeRule{name: "doom_loop", verdict: opencodeAsk})
	for _, grant := range access.servers() {
		if grant.tool == "" {
			grant.tool = "*"
		}
		rules = append(rules, opencodeRule{name: grant.server + "_" + grant.tool, verdict: asked(grant.approved)})
	}
	if launch.MCP != nil {
		rules = append(rules, opencodeRule{name: ServerName + "_*", verdict: allow})
	}
	rules = append(rules, opencodeToolRules(access)...)
	if !slices.ContainsFunc(rules, func(rule opencodeRule) bool { return rule.name == "edit" }) {
		rules = append(rules, opencodeRule{name: "edit", nested: edits})
	}
	return append(rules, opencodeRule{name: "question", verdict: allow})
}

func (opencode) Mapping(access Access) string {
	return "an agent with the permissions " + string(rawJSON(opencodeToolRules(access)))
}

// Decode ignores hooks: any that comes from this panel is a nested agent's.
func (opencode) Decode([]byte) (Signal, error) { return Signal{}, nil }

// Meter has no transcript to read; the watcher reports usage.
func (opencode) Meter(*Tally, []byte) {}

func (opencode) Diagnose(_, shown string) Failure { return Failure{FailureOther, shown} }

// Look finds the composer: a bar down its left side, the agent's name on its last row, and a half-block rule below.
// Dialogs take its place, and their events describe them.
func (opencode) Look(screen term.TextScreen) Sight {
	rows := screen.Rows
	bottom := len(rows) - 1
	for bottom >= 0 && !strings.HasPrefix(strings.TrimLeft(rows[bottom].Text, " "), "╹") {
		bottom--
	}
	if bottom < 0 {
		return Sight{}
	}
	rule := []rune(strings.TrimLeft(rows[bottom].Text, " "))
	left := strings.Index(rows[bottom].Text, "╹")
	width := len(rule) - len([]rune(strings.TrimLeft(string(rule), "╹▀")))
	var lines []string
	top := bottom
	// A completion list above it has the same bar, but less padding.
	for top > 0 && strings.HasPrefix(rows[top-1].Text+"  ", strings.Repeat(" ", left)+"┃  ") {
		top--
		line := []rune(rows[top].Text[left:])
		lines = append(lines, string(line[1:max(1, min(width, len(line)))])) // a side bar may follow
	}
	slices.Reverse(lines)
	// The name may wrap. A blank row parts it from the text.
	name := len(lines) - 1
	for name > 0 && strings.TrimSpace(lines[name-1]) != "" {
		name--
	}
	// The cursor is elsewhere while a picker covers the screen. In shell mode, text would run as a command.
	if name < 1 || screen.CursorRow < top || screen.CursorRow >= bottom || strings.TrimSpace(lines[name]) == "Shell" {
		return Sight{}
	}
	sight := Sight{Composer: ComposerDraft, Draft: strings.TrimSpace(strings.Join(lines[:name], "\n")), Top: top}
	if atStart := screen.CursorCol <= left+len("|  "); sight.Draft == "" || atStart && strings.HasPrefix(sight.Draft, "Ask anything") {
		sight.Composer, sight.Draft = ComposerEmpty, ""
	}
	sight.Folded = strings.HasPrefix(sight.Draft, "[Pasted ~") && strings.HasSuffix(sight.Draft, "]")
	sight.Busy = shows(rows[bottom+1:], "esc interrupt", "esc again", "retrying") || slices.ContainsFunc(rows[bottom+1:], func(row term.TextRow) bool {
		return strings.ContainsAny(row.Text, "⬝■")
	})
	return sight
}
