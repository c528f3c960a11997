package backend

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

func (claude) Batch(launch Launch, promptFile string) (Command, Reader, error) {
	launch.Access = launch.Access.unattended()
	interactive := claudeSettingsFor(launch)
	limits := struct {
		Hooks       map[hookEvent][]claudeHookGroup `json:"hooks"`
		Permissions claudePermissions               `json:"permissions"`
	}{map[hookEvent][]claudeHookGroup{}, interactive.Permissions}
	if guard := interactive.Hooks[hookPreTool]; guard != nil {
		limits.Hooks[hookPreTool] = guard
	}
	settings, err := writeJSON(launch.StateDir, "claude-settings.json", limits)
	if err != nil {
		return Command{}, nil, err
	}
	args := append(claudeAccessFlags(launch.Access), "--print", "--output-format=stream-json", "--verbose", "--settings="+settings)
	if launch.Wary || launch.TrustedRoot == "" && !claudeTrusts(launch) {
		args = append(args, "--setting-sources=user") // with --print it asks nothing, and would run the project's hooks
	}
	if launch.Instructions != "" {
		instructions := filepath.Join(launch.StateDir, "instructions.md")
		if err := os.WriteFile(instructions, []byte(launch.Instructions), 0o600); err != nil {
			return Command{}, nil, err
		}
		args = append(args, "--append-system-prompt-file="+instructions)
	}
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	run := &claudeRun{before: parseThread(launch.Conversation), calls: map[string]toolCall{}}
	if run.before.id != "" {
		args = append(args, "--resume="+run.before.id)
	}
	return Command{Args: args, Env: claudeEnv(launch)}, &eventReader[claudeEvent]{take: run.take}, preparePrompt(promptFile, "")
}

// claudeTrusts reports whether the user has told Claude Code itself to trust the folder.
func claudeTrusts(launch Launch) bool {
	var state struct {
		Projects map[string]struct{ HasTrustDialogAccepted bool }
	}
	data, _ := os.ReadFile(filepath.Join(cmp.Or(Getenv(launch.Env, "CLAUDE_CONFIG_DIR"), Getenv(launch.Env, "HOME")), ".claude.json"))
	_ = json.Unmarshal(data, &state) // no record is no trust
	for dir := launch.Dir; !state.Projects[dir].HasTrustDialogAccepted; dir = filepath.Dir(dir) {
		// Its trust in a folder does not reach a separate repository inside it.
		if git, err := os.Stat(filepath.Join(dir, ".git")); err == nil && git.IsDir() || dir == filepath.Dir(dir) {
			return false
		}
	}
	return true
}

type claudeEvent struct {
	Type, Subtype string
	Session       string `json:"session_id"`
	Error         string // the code of an API error, on the message that stands for it
	Message       struct {
		Content []struct {
			Type, Text, ID, Name string
			Input                toolUse
			Call                 string `json:"tool_use_id"`
			Failed               bool   `json:"is_error"`
		}
	}
	Result  string
	Errors  []string
	Failed  bool    `json:"is_error"`
	Status  int     `json:"api_error_status"`
	Cost    float64 `json:"total_cost_usd"`
	Denials []struct {
		Tool  Tool    `json:"tool_name"`
		Input toolUse `json:"tool_input"`
	} `json:"permission_denials"`
	Usage struct {
		Input   int64 `json:"input_tokens"`
		Written int64 `json:"cache_creation_input_tokens"`
		Read    int64 `json:"cache_read_input_tokens"`
		Output  int64 `json:"output_tokens"`
	}
}

type claudeRun struct {
	before   thread
	calls    map[string]toolCall
	apiError string
}

func (run *claudeRun) take(report *Report, event claudeEvent) (shown string) {
	if event.Session != "" {
		report.Conversation = thread{event.Session, run.before.used}.String()
	}
	for _, block := range event.Message.Content {
		switch {
		case block.Type == "text" && event.Type == "assistant":
			report.Text, run.apiError, shown = block.Text, event.Error, shown+asLine(block.Text)
		case block.Type == "tool_use":
			run.calls[block.ID], shown = toolCall{Tool(block.Name), block.Input}, shown+block.Input.shown(block.Name)
		case block.Type == "tool_result":
			if call := run.calls[block.Call]; !block.Failed {
				report.succeed(call.tool, call.use)
			}
			delete(run.calls, block.Call)
		}
	}
	if event.Subtype == "api_retry" {
		return "the request failed; retrying\n"
	} else if event.Type != "result" {
		return shown
	}
	for _, denial := range event.Denials {
		shown += report.deny(denial.Tool, denial.Input)
	}
	used := event.Usage
	report.Text, report.Conversation = event.Result, thread{event.Session, Usage{CostUSD: event.Cost}}.String()
	report.Usage = Usage{InputTokens: used.Input + used.Written + used.Read, OutputTokens: used.Output, CostUSD: since(run.before.used.CostUSD, event.Cost)}
	if event.Failed {
		report.Text, report.Failure = "", statusFailure(event.Status, cmp.Or(event.Result, strings.Join(event.Errors, "; "), event.Subtype))
		if class := claudeFailureClass(run.apiError); class != FailureOther {
			report.Failure.Class = class
		}
	}
	return shown
}
