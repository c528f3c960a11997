package backend

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// CodexLegacy is Codex 0.80, the last that speaks the chat API which most other providers offer.
const CodexLegacy CLI = "codex_legacy"

type codexLegacy struct{ batchOnly }

func (codexLegacy) Profile() Profile {
	return Profile{
		CLI: CodexLegacy, Program: "codex-legacy", Checked: Version{0, 80, 0}, Provider: codex{}.Profile().Provider, HeadlessOnly: true,
		Install: "npm install -g @openai/codex@0.80.0 --prefix ~/.codex-legacy && ln -s ~/.codex-legacy/bin/codex ~/.local/bin/codex-legacy",
	}
}

func (codexLegacy) Batch(launch Launch, promptFile string) (Command, Reader, error) {
	return codexBatch(CodexLegacy, launch, promptFile)
}

func (codex) Batch(launch Launch, promptFile string) (Command, Reader, error) {
	return codexBatch(Codex, launch, promptFile)
}

// CheckVariables reports a variable that the CLI would refuse to start with.
func CheckVariables(cli CLI, env []string) error {
	if cli != Codex {
		return nil
	}
	_, err := codexVariables(cli, env)
	return err
}

// codexVariables turns the CODEX_* variables, which Codex itself does not read, into its settings.
func codexVariables(cli CLI, env []string) (args []string, err error) {
	if model := Getenv(env, "CODEX_MODEL"); model != "" {
		args = []string{"-c", "model=" + tomlString(model)}
	}
	id := Getenv(env, "CODEX_PROVIDER")
	if id == "" {
		return args, nil
	}
	wire := Getenv(env, "CODEX_WIRE_API")
	if cli == Codex && wire == "chat" {
		return nil, errors.New("CODEX_WIRE_API is chat, which Codex has refused since 0.105; use type codex_legacy for this provider, or set it to responses")
	} else if cli == CodexLegacy {
		wire = cmp.Or(wire, "chat")
	}
	fields := fmt.Sprintf("name=%s,env_key=%s,wire_api=%s", tomlString(cmp.Or(Getenv(env, "CODEX_PROVIDER_NAME"), id)),
		tomlString(cmp.Or(Getenv(env, "CODEX_API_KEY_ENV"), "OPENAI_API_KEY")), tomlString(cmp.Or(wire, "responses")))
	if url := Getenv(env, "CODEX_BASE_URL"); url != "" {
		fields += ",base_url=" + tomlString(url)
	}
	return append(args, "-c", "model_provider="+tomlString(id), "-c", fmt.Sprintf("model_providers={%s={%s}}", tomlString(id), fields)), nil
}

func codexBatch(cli CLI, launch Launch, promptFile string) (Command, Reader, error) {
	variables, err := codexVariables(cli, launch.Env)
	if err != nil {
		return Command{}, nil, err
	}
	sandbox := codexSandbox(launch.Access.unattended())
	args := append([]string{"exec", "--json", "--skip-git-repo-check", "--sandbox=" + string(sandbox), "--cd", launch.Dir}, variables...)
	set := func(key, value string) { args = append(args, "-c", key+"="+value) }
	set("approval_policy", `"never"`)
	if cli == Codex && !launch.Access.Has(ToolWebSearch) {
		set("web_search", `"disabled"`)
	}
	if cli == Codex && launch.Impatient && launch.Version.AtLeast(codexChecked) {
		set("features.unbounded_connection_retries", "false")
	}
	if servers := codexServers(launch); servers != "" {
		set("mcp_servers", "{"+servers+"}")
	}
	if launch.Instructions != "" {
		set("developer_instructions", tomlString(launch.Instructions))
	}
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	if sandbox == codexWorkspace {
		for _, dir := range slices.Concat(launch.CommitDirs, buildCaches(launch)) {
			args = append(args, "--add-dir", dir)
		}
	}
	before := parseThread(launch.Conversation)
	if before.id != "" {
		args = append(args, "resume", "--", before.id)
	}
	var env []string
	// Headless, its own provider takes a key from CODEX_API_KEY alone. A key that the user merely exported does not displace their login.
	if key := Getenv(launch.Env, "OPENAI_API_KEY"); key != "" && slices.Contains(launch.Configured, "OPENAI_API_KEY") && Getenv(launch.Env, "CODEX_API_KEY") == "" && Getenv(launch.Env, "CODEX_PROVIDER") == "" {
		env = []string{"CODEX_API_KEY=" + key}
	}
	return Command{Args: append(args, "-"), Env: env}, &eventReader[codexEvent]{take: (&codexRun{before, sandbox == codexWorkspace}).take}, preparePrompt(promptFile, "")
}

// buildCaches lists what the approved commands must write to outside the project. Go's tools fail without theirs.
func buildCaches(launch Launch) []string {
	if !slices.ContainsFunc(commandsFor(launch).prefixes, func(prefix string) bool { return strings.HasPrefix(prefix+" ", "go ") }) {
		return nil
	}
	home := Getenv(launch.Env, "HOME")
	caches := cmp.Or(Getenv(launch.Env, "XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	if runtime.GOOS == "darwin" {
		caches = filepath.Join(home, "Library", "Caches")
	}
	dir := cmp.Or(Getenv(launch.Env, "GOCACHE"), filepath.Join(caches, "go-build"))
	if !filepath.IsAbs(dir) || os.MkdirAll(dir, 0o755) != nil {
		return nil
	}
	return []string{dir}
}

type codexEvent struct {
	Type, Message string
	Thread        string `json:"thread_id"`
	Error         struct{ Message string }
	Usage         codexTokens
	Item          struct {
		Type, Text, Command, Status, Message string
		Output                               string `json:"aggregated_output"`
		Changes                              []struct{ Path string }
	}
}

type codexRun struct {
	before thread
	fenced bool // it may write, but only inside its sandbox
}

// shellScript returns the command line that Codex has wrapped in a call of the user's shell.
func shellScript(command string) string {
	if words, _ := shellquote.Split(command); len(words) == 3 && (words[1] == "-lc" || words[1] == "-c") {
		return words[2]
	}
	return command
}

func (run *codexRun) take(report *Report, event codexEvent) (shown string) {
	switch item := event.Item; {
	case event.Type == "thread.started":
		run.before.id = event.Thread
		report.Conversation = run.before.String()
	case event.Type == "error": // also a retry, which a completed turn takes back
		report.Failure = statusFailure(0, event.Message)
		return asLine(event.Message)
	case event.Type == "turn.failed":
		report.Failure = statusFailure(0, event.Error.Message)
	case event.Type == "turn.completed":
		total, before := Usage{InputTokens: event.Usage.Input, OutputTokens: event.Usage.Output}, run.before.used
		report.Usage = Usage{InputTokens: since(before.InputTokens, total.InputTokens), OutputTokens: since(before.OutputTokens, total.OutputTokens)}
		report.Conversation = thread{run.before.id, total}.String()
		if report.Text != "" || report.Usage.OutputTokens > 0 {
			report.Failure = nil
		}
	case event.Type == "item.started" && item.Type == "command_execution":
		return toolUse{Command: shellScript(item.Command)}.shown(string(ToolBash))
	case event.Type != "item.completed":
	case item.Type == "agent_message":
		report.Text, report.Failure = item.Text, nil
		return asLine(item.Text)
	// The sandbox leaves no mark but the command's own complaint.
	case run.fenced && item.Status == "failed" && (strings.Contains(item.Output, "Read-only file system") || strings.Contains(item.Output, "Operation not permitted")):
		report.Denials = []string{SandboxDenial}
		return "denied by the sandbox: " + lastLine(item.Output) + "\n"
	case item.Type == "command_execution", item.Type == "file_change":
		if item.Status != "completed" {
			break
		}
		report.succeed(ToolBash, toolUse{Command: shellScript(item.Command)})
		for _, change := range item.Changes {
			report.succeed(ToolEdit, toolUse{Path: change.Path})
			shown += toolUse{Path: change.Path}.shown(string(ToolEdit))
		}
	}
	return shown
}
