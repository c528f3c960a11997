package backend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"caucus/term"
)

const (
	claudeQuestionTool Tool = "AskUserQuestion"
	claudePlanTool     Tool = "ExitPlanMode"
)

type claudePayload struct {
	hookPayload

	Error      string `json:"error"`
	Background []struct {
		Status string `json:"status"`
	} `json:"background_tasks"`
	Context struct {
		Window int64 `json:"context_window_size"`
	} `json:"context_window"`
	Cost struct {
		Total float64 `json:"total_cost_usd"`
	} `json:"cost"`
}

func (claude) Decode(data []byte) (Signal, error) {
	var payload claudePayload
	if err := json.Unmarshal(data, &payload); err != nil {
		return Signal{}, err
	}
	signal := payload.signal()
	signal.Usage = Usage{ContextWindow: payload.Context.Window, CostUSD: payload.Cost.Total}
	switch {
	case signal.Kind == SignalStop && len(payload.Background) > 0:
		signal.Kind = SignalPause
	case payload.Event == hookStopFailure && payload.NestedAgent == "":
		signal.Kind, signal.Failure = SignalFailure, Failure{claudeFailureClass(payload.Error), payload.Answer}
	case signal.Kind == SignalAsk && payload.Tool == claudeQuestionTool:
		return signal, claudeQuestions(signal.Request, payload.ToolInput)
	case signal.Kind == SignalAsk && payload.Tool == claudePlanTool:
		return signal, claudePlan(signal.Request, payload.ToolInput)
	}
	return signal, nil
}

func claudeFailureClass(code string) FailureClass {
	switch code {
	case "rate_limit", "billing_error":
		return FailureLimit
	case "authentication_failed":
		return FailureAuth
	}
	return FailureOther
}

func claudeQuestions(request *Request, toolInput json.RawMessage) error {
	var input struct {
		Questions []struct {
			Question    string   `json:"question"`
			Options     []Option `json:"options"`
			MultiSelect bool     `json:"multiSelect"`
		} `json:"questions"`
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(toolInput, &fields); err != nil {
		return err
	}
	if err := json.Unmarshal(toolInput, &input); err != nil || len(input.Questions) == 0 {
		return err
	}
	*request = Request{Ask: AskQuestion, Reply: func(d Decision) []byte {
		answers := map[string]string{}
		for i, answer := range d.Answers {
			answers[input.Questions[i].Question] = answer
		}
		fields["answers"], _ = json.Marshal(answers)
		answered, _ := json.Marshal(fields)
		return permissionReply(d, hookDecision{Input: answered})
	}}
	for _, q := range input.Questions {
		request.Questions = append(request.Questions, Question{q.Question, q.Options, q.MultiSelect})
	}
	return nil
}

// claudePlan makes approval leave plan mode for the mode that still asks before every change.
func claudePlan(request *Request, toolInput json.RawMessage) error {
	var input struct {
		Plan string `json:"plan"`
	}
	const inReply = "It is in the output of this turn." // from a role that cannot write the plan's file
	err := json.Unmarshal(toolInput, &input)
	*request = Request{Ask: AskPlan, Text: cmp.Or(input.Plan, inReply), Reply: func(d Decision) []byte {
		return permissionReply(d, hookDecision{
			Input:       toolInput,
			Permissions: json.RawMessage(`[{"type":"setMode","mode":"default","destination":"session"}]`),
		})
	}}
	return err
}

func (claude) Look(screen term.TextScreen) Sight {
	sight := ruledComposer(screen, "❯", "[Pasted text")
	if sight.Composer != ComposerAbsent {
		sight.Busy = shows(screen.Rows[max(sight.Top-2, 0):], "esc to interrupt")
		sight.Resumes = shows(screen.Rows[max(sight.Top-4, 0):], "continuing automatically", "continue automatically")
		return sight
	}
	if sight.Menu = readMenu(screen); sight.Menu == nil {
		return sight
	}
	menu := sight.Menu
	if menu.FreeText = strings.HasPrefix(menu.Options[len(menu.Options)-1].Label, "Type something"); menu.FreeText || strings.HasPrefix(menu.Question, "Ask · ") {
		menu.Ask = AskQuestion
	} else if strings.Contains(menu.Question, "Select login method") || strings.Contains(menu.Question, "Choose the text style") {
		menu.Ask = AskLogin
	} else if i := slices.IndexFunc(menu.Options, func(o ScreenOption) bool { return strings.HasPrefix(o.Label, "Stop and wait for") }); i >= 0 {
		menu.GiveUp = menu.Options[i].Number
	}
	return sight
}

func (claude) Meter(tally *Tally, line []byte) {
	if !bytes.Contains(line, []byte(`"usage"`)) && !bytes.Contains(line, []byte(`"compact_boundary"`)) {
		return
	}
	var entry struct {
		Message struct {
			ID    string `json:"id"`
			Usage struct {
				Input      int64 `json:"input_tokens"`
				CacheWrite int64 `json:"cache_creation_input_tokens"`
				CacheRead  int64 `json:"cache_read_input_tokens"`
				Output     int64 `json:"output_tokens"`
			} `json:"usage"`
		} `json:"message"`
		Compacted struct {
			Tokens int64 `json:"postTokens"`
		} `json:"compactMetadata"`
	}
	if json.Unmarshal(line, &entry) != nil {
		return
	}
	usage := entry.Message.Usage
	switch input := usage.Input + usage.CacheWrite + usage.CacheRead; {
	case entry.Compacted.Tokens > 0:
		tally.ContextTokens = entry.Compacted.Tokens
	case input > 0 && entry.Message.ID != tally.lastMessage:
		tally.lastMessage = entry.Message.ID
		tally.InputTokens += input
		tally.OutputTokens += usage.Output
		tally.ContextTokens = input + usage.Output
	}
}

// Diagnose reads the CLI's own error line, which hangs from a bracket where an answer has a bullet.
func (claude) Diagnose(_, shown string) Failure {
	for _, line := range slices.Backward(strings.Split(shown, "\n")) {
		if message, ok := strings.CutPrefix(strings.TrimSpace(line), "⎿"); ok {
			return classifyDisplay(message)
		}
	}
	return Failure{FailureOther, shown}
}

// classifyDisplay classes the text of a CLI's own error display. It is never given an answer.
func classifyDisplay(message string) Failure {
	message = strings.TrimSpace(message)
	rows := []term.TextRow{{Text: strings.ReplaceAll(strings.ToLower(message), "disk quota", "")}}
	status := func(code string) bool { // as a word of its own, and not a port, a line number or part of an id
		return regexp.MustCompile(`(^|[\s("'=\[]|(?i:status|code|error)"?:)` + code + `($|[^\w.]|\.($|\s))`).MatchString(strings.ReplaceAll(message, "line "+code, ""))
	}
	switch {
	case status("429"), shows(rows, "too many requests", "hit your", "usage limit", "rate limit", "quota", "credit balance"):
		return Failure{FailureLimit, message}
	case status("401"), shows(rows, "api key", "/login"):
		return Failure{FailureAuth, message}
	}
	return Failure{FailureOther, message}
}
