package backend

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func (gemini) Batch(launch Launch, promptFile string) (Command, Reader, error) {
	const mostInput = 8 << 20
	launch.Access = launch.Access.unattended()
	policy, err := geminiPolicyFile(launch)
	if err = errors.Join(err, preparePrompt(promptFile, launch.Instructions)); err != nil {
		return Command{}, nil, err
	}
	if info, err := os.Stat(promptFile); err == nil && info.Size() > mostInput {
		return Command{}, nil, errors.New("the prompt is over 8 MiB, where Gemini CLI would cut it; shorten it")
	}
	home := cmp.Or(Getenv(launch.Env, geminiHomeVariable), Getenv(launch.Env, "HOME"))
	// Unlike GEMINI_CLI_TRUST_WORKSPACE, --skip-trust leaves the project's own hooks off.
	command := Command{Args: append(geminiFlags(launch, policy, home), "--skip-trust", "--output-format=stream-json")}
	if command.Env, err = geminiBlanks(launch, home); err != nil {
		return Command{}, nil, err
	}
	if launch.Impatient {
		// Its pauses start at 5 s and double, so the second refusal is the last worth waiting for.
		refusedAgain := regexp.MustCompile(`^Attempt [2-9] failed.*(?i:429|quota|exhausted|rate limit)`)
		command.GiveUp = func(line string) *Failure {
			if !refusedAgain.MatchString(line) {
				return nil
			}
			return &Failure{FailureLimit, "Gemini CLI's request was rate-limited twice"}
		}
	}
	return command, &geminiReader{eventReader[geminiEvent]{take: (&geminiRun{calls: map[string]toolCall{}}).take}}, nil
}

// geminiFlags are those of every start. Naming any policy turns off the user's, unless that is named too.
func geminiFlags(launch Launch, policy, home string) []string {
	args := []string{geminiModeFlag(launch.Access), "--policy=" + policy, "--policy=" + filepath.Join(home, ".gemini", "policies")}
	if !launch.Access.Has(AnyServer) {
		args = append(args, "--allowed-mcp-server-names="+ServerName)
		for _, grant := range launch.Access.servers() {
			args = append(args, "--allowed-mcp-server-names="+grant.server)
		}
	}
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	if launch.Conversation != "" {
		args = append(args, "--resume="+launch.Conversation)
	}
	return args
}

type geminiEvent struct {
	Type, Role, Content, Status, Message string
	Session                              string `json:"session_id"`
	Tool                                 string `json:"tool_name"`
	Call                                 string `json:"tool_id"`
	Parameters                           toolUse
	Error                                struct{ Type, Message string }
	Stats                                struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	}
}

type geminiRun struct {
	calls  map[string]toolCall
	answer strings.Builder // since the last call
}

func (run *geminiRun) take(report *Report, event geminiEvent) (shown string) {
	if event.Type != "message" && asLine(run.answer.String()) != run.answer.String() {
		shown = "\n"
	}
	switch event.Type {
	case "init":
		report.Conversation = event.Session
	case "message":
		if event.Role == "assistant" {
			run.answer.WriteString(event.Content)
			shown = event.Content
		}
	case "tool_use":
		run.answer.Reset()
		run.calls[event.Call], shown = toolCall{geminiToolOf(event.Tool), event.Parameters}, shown+event.Parameters.shown(event.Tool)
	case "tool_result":
		call := run.calls[event.Call]
		delete(run.calls, event.Call)
		if event.Status == "success" {
			report.succeed(call.tool, call.use)
		} else if event.Error.Type == "policy_violation" {
			shown += report.deny(call.tool, call.use)
		}
	case "error":
		shown += asLine(event.Message)
	case "result":
		report.Usage = Usage{InputTokens: event.Stats.Input, OutputTokens: event.Stats.Output}
		if event.Status != "success" {
			report.Failure = statusFailure(0, cmp.Or(event.Error.Message, "Gemini CLI ended with an error"))
		}
	}
	report.Text = run.answer.String()
	return shown
}

func geminiToolOf(name string) Tool {
	for _, t := range geminiTools {
		if slices.Contains(strings.Fields(t.names), name) {
			return t.tool
		}
	}
	return Tool(name)
}

type geminiReader struct{ eventReader[geminiEvent] }

// End reads the exit code too, which is the HTTP status modulo 256.
func (r *geminiReader) End(code int, errors string) Report {
	const noLogin = 41
	report := r.eventReader.End(code, errors)
	switch code {
	case 429 % 256:
		report.Failure.Class = FailureLimit
	case noLogin, 401 % 256, 403 % 256:
		report.Failure.Class = FailureAuth
	}
	return report
}
