package backend

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

func (opencode) Batch(launch Launch, promptFile string) (Command, Reader, error) {
	launch.Access = launch.Access.unattended()
	config, err := opencodeConfig(launch, opencodeUnattended(opencodeRulesFor(launch), launch))
	if err != nil {
		return Command{}, nil, err
	}
	// With a title it spends no request on making one.
	args := []string{"run", "--format=json", "--agent=" + ServerName, "--title=" + ServerName}
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	if launch.Conversation != "" {
		args = append(args, "--session="+launch.Conversation)
	}
	run := &opencodeRun{}
	command := Command{Args: args, Env: []string{opencodeConfigVariable + "=" + config, "OPENCODE_DISABLE_AUTOUPDATE=1"}}
	if launch.Impatient {
		command.Args, command.GiveUp = append(command.Args, "--print-logs", "--log-level=ERROR"), run.giveUp
	}
	return command, &eventReader[opencodeRunEvent]{take: run.take}, preparePrompt(promptFile, "")
}

type opencodeRun struct {
	refusals atomic.Int32 // since the last reply
}

// giveUp reads the log, which is the only word of a retry.
func (run *opencodeRun) giveUp(line string) *Failure {
	_, message, _ := strings.Cut(line, `error.error="`)
	failure := classifyDisplay(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(message), "AI_APICallError: "), `"`))
	if !strings.Contains(line, `message="stream error"`) || failure.Class != FailureLimit || !isSpent(message) && run.refusals.Add(1) < ImpatientTries {
		return nil
	}
	return &failure
}

// opencodeUnattended denies what the rules would ask about, since an unanswered question ends the run.
func opencodeUnattended(rules opencodeRules, launch Launch) opencodeRules {
	rules = slices.Clone(rules)
	for i, rule := range rules {
		switch {
		case rule.name == "bash" && rule.verdict == opencodeAsk:
			rules[i].nested = opencodeCommands(launch)
		case rule.nested != nil:
			rules[i].nested = opencodeUnattended(rule.nested, launch)
		case rule.verdict == opencodeAsk, rule.name == "question":
			rules[i].verdict = deny
		}
	}
	return rules
}

// opencodeCommands allows the approved commands. It matches one without its redirections, so git's reads are only for a role that can write.
func opencodeCommands(launch Launch) opencodeRules {
	approved, rules := commandsFor(launch), opencodeRules{{name: "*", verdict: deny}}
	if launch.Access.CanWrite() {
		approved.prefixes = append(approved.prefixes, "git status", "git log", "git diff", "git show")
	}
	for _, prefix := range approved.prefixes {
		approved.exact = append(approved.exact, prefix, prefix+" *")
	}
	slices.Sort(approved.exact)
	for _, pattern := range slices.Compact(approved.exact) {
		rules = append(rules, opencodeRule{name: pattern, verdict: allow})
	}
	return rules
}

type opencodeRunEvent struct {
	Type, SessionID string
	Error           struct {
		Name string
		Data struct {
			Message    string
			StatusCode int
		}
	}
	Part struct {
		Text, Tool string
		Cost       float64
		State      struct {
			Status, Error string
			Input         toolUse
		}
		Tokens struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		}
	}
}

func (run *opencodeRun) take(report *Report, event opencodeRunEvent) (shown string) {
	run.refusals.Store(0)
	report.Conversation = cmp.Or(report.Conversation, event.SessionID)
	switch part := event.Part; event.Type {
	case "step_start":
		report.Text = ""
	case "text":
		report.Text, shown = report.Text+part.Text, asLine(part.Text)
	case "tool_use":
		tool := opencodeToolOf(part.Tool)
		if shown = part.State.Input.shown(part.Tool); part.State.Status == "completed" {
			report.succeed(tool, part.State.Input)
		} else if strings.HasPrefix(part.State.Error, "The user has specified a rule") || strings.HasPrefix(part.State.Error, "The user rejected") {
			shown += report.deny(tool, part.State.Input)
		}
	case "step_finish":
		used := part.Tokens
		report.Usage = report.Usage.Add(Usage{InputTokens: used.Input + used.Cache.Read + used.Cache.Write, OutputTokens: used.Output + used.Reasoning, CostUSD: part.Cost})
	case "error":
		report.Failure = statusFailure(event.Error.Data.StatusCode, cmp.Or(event.Error.Data.Message, event.Error.Name))
		shown = asLine(report.Failure.Message)
	}
	return shown
}

func opencodeToolOf(name string) Tool {
	if name == "write" || name == "apply_patch" {
		return ToolEdit
	}
	for _, t := range opencodeTools {
		if slices.Contains(strings.Fields(t.names), name) {
			return t.tool
		}
	}
	return Tool(name)
}
