package backend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"caucus/term"
)

// geminiWindow is the context window that Gemini CLI assumes for every Gemini model.
const geminiWindow = 1 << 20

type geminiPayload struct {
	hookPayload

	Response string `json:"prompt_response"`
	Details  struct {
		Type, Title, Command, FilePath, FileDiff, ServerName, ToolName, Prompt string
	} `json:"details"`
}

func (gemini) Decode(data []byte) (Signal, error) {
	var payload geminiPayload
	if err := json.Unmarshal(data, &payload); err != nil {
		return Signal{}, err
	}
	signal := payload.signal()
	switch payload.Event {
	case hookSessionStart:
		if signal.Kind == SignalReady { // it comes ahead of the trust and login dialogs, so only the screen can tell
			signal.Kind = SignalNone
		}
	case geminiPrompt:
		signal.Kind = SignalPrompt
	case geminiStop:
		// The hook fires for failed turns too, and its response repeats parts of the answer.
		end := geminiTurnEnd(payload.Transcript)
		signal.Kind, signal.Text = SignalStop, end.answer
		if !end.read {
			signal.Text = payload.Response
		} else if end.answer == "" && end.problem != "" {
			signal.Kind, signal.Failure = SignalFailure, classifyDisplay(end.problem)
		}
	case geminiNotice:
		if signal.Request = payload.request(); signal.Request != nil {
			signal.Kind = SignalAsk
		}
	default:
	}
	return signal, nil
}

// request describes a call that awaits approval. It is nil for a question or a plan, which only the screen holds.
func (p geminiPayload) request() *Request {
	d := p.Details
	request := &Request{Ask: AskPermission, Keys: firstOrEscape}
	switch d.Type {
	case "ask_user", "exit_plan_mode", "":
		return nil
	case "exec":
		request.Text, request.Grants = "Bash: "+d.Command, []string{"Bash(" + d.Command + ")"}
	case "edit":
		request.Text, request.Grants = "Edit: "+d.FilePath+"\n"+d.FileDiff, []string{"Edit(" + d.FilePath + ")"}
	case "mcp":
		request.Text = serverPrefix + d.ServerName + "__" + d.ToolName
		request.Grants = []string{request.Text + "()"}
	default:
		request.Text = strings.TrimSpace(d.Title + "\n" + cmp.Or(d.Command, d.Prompt))
	}
	return request
}

// firstOrEscape answers a menu whose first option allows once.
func firstOrEscape(d Decision) string {
	if d.Allow {
		return "1"
	}
	return "\x1b"
}

// geminiEntry is a line of a transcript. A message is written again, under its id, whenever it changes.
type geminiEntry struct {
	ID      string
	Type    string
	Content json.RawMessage // a string, but a list in the user's messages
	Tokens  struct{ Input, Output, Thoughts, Total int64 }
}

// geminiEnd is what followed the last prompt or tool result in a transcript.
type geminiEnd struct {
	answer, problem string
	read            bool
}

func geminiTurnEnd(transcript string) (end geminiEnd) {
	var tail [][]byte // only these lines need parsing
	err := (&Tally{}).Read(func(_ *Tally, line []byte) {
		if bytes.HasPrefix(line, []byte(`{"id"`)) && bytes.Contains(line, []byte(`Z","type":"user"`)) {
			tail, end.read = nil, true
		}
		tail = append(tail, line)
	}, transcript)
	end.read = end.read && err == nil
	for _, line := range tail {
		var entry geminiEntry
		var text string
		if json.Unmarshal(line, &entry) != nil || json.Unmarshal(entry.Content, &text) != nil {
			continue
		}
		switch {
		case entry.Type == "gemini":
			end.answer, end.problem = text, ""
		case entry.Type == "error" && strings.HasPrefix(text, "[API Error"):
			end.answer, end.problem = "", text
		case entry.Type == "error":
			end.problem = text
		}
	}
	return end
}

func (gemini) Meter(tally *Tally, line []byte) {
	var entry geminiEntry
	if !bytes.Contains(line, []byte(`"tokens"`)) || json.Unmarshal(line, &entry) != nil || entry.Tokens.Total == 0 || entry.ID == tally.lastMessage {
		return
	}
	tally.lastMessage = entry.ID
	tally.InputTokens += entry.Tokens.Input
	tally.OutputTokens += entry.Tokens.Output + entry.Tokens.Thoughts
	tally.ContextTokens, tally.ContextWindow = entry.Tokens.Total, geminiWindow
}

func (gemini) Diagnose(transcript, shown string) Failure {
	if problem := geminiTurnEnd(transcript).problem; problem != "" {
		return classifyDisplay(problem)
	}
	return Failure{FailureOther, shown}
}

func (gemini) Look(screen term.TextScreen) Sight {
	if sight := geminiComposer(screen.Rows); sight.Composer != ComposerAbsent {
		return sight
	}
	menu := readMenu(screen)
	// The trust dialog stays on screen through the restart that its answer causes.
	if menu == nil || !menu.Numbered || shows(screen.Rows[menu.lastRow:], "is restarting to apply") {
		return Sight{}
	}
	below := screen.Rows[menu.lastRow+1:]
	switch first, last := menu.Options[0].Label, menu.Options[len(menu.Options)-1]; {
	case strings.HasPrefix(first, "Allow once"):
		menu.Ask = AskPermission
	case slices.ContainsFunc(menu.Options, func(o ScreenOption) bool { return strings.Contains(o.Label, "accept edits") }):
		menu.Ask = AskPermission // a plan, whose approval also picks the next mode
	case shows(below, "Enter to select") && shows(below, "Esc to cancel"): // a short panel has lost the title
		menu.Ask, menu.doneLast = AskQuestion, true
		menu.FreeText = !menu.Multiple && strings.HasPrefix(last.Label, "Enter a custom value")
		menu.Question = strings.Trim(strings.TrimPrefix(menu.Question, "Answer Questions"), " ▲")
	case last.Label == "Stop" && (first == "Keep trying" || strings.HasPrefix(first, "Switch to")), last.Label == "Stop - Abort request":
		menu.GiveUp = last.Number
	case strings.Contains(first, "with Google"):
		menu.Ask = AskLogin
	}
	return Sight{Menu: menu}
}

// geminiComposer finds the composer. Earlier prompts look the same, but only it follows a rule and has no dialog or answer below.
func geminiComposer(rows []term.TextRow) Sight {
	const statusRows = 6 // at most, between the rule and the composer
	at := len(rows) - 1
	for ; at >= 0 && !slices.Contains([]string{" > ", " * ", " ! "}, (rows[at].Text + "   ")[:3]); at-- {
		if row := strings.TrimLeft(rows[at].Text, " "); strings.HasPrefix(row, "╰") || strings.HasPrefix(rows[at].Text, "✦") {
			return Sight{}
		}
	}
	if at < 0 {
		return Sight{}
	}
	from := max(at-statusRows, 0)
	rule := slices.IndexFunc(rows[from:at], isRule)
	if rule < 0 && at > statusRows {
		return Sight{}
	}
	rule += from
	lines := []string{rows[at].Text[len(" >"):]}
	for _, row := range rows[at+1:] {
		if row.Text != "" && !strings.HasPrefix(row.Text, "   ") {
			break
		}
		lines = append(lines, row.Text)
	}
	sight := Sight{Composer: ComposerDraft, Draft: strings.TrimSpace(strings.Join(lines, "\n")), Top: max(rule-2, 0)}
	// Its placeholder is grey, not dim. In shell mode, where text would run as a command, it differs and so counts as a draft.
	if strings.HasPrefix(lines[0], "   Type your message") || strings.HasPrefix(lines[0], "   Press 'Esc' for NORMAL") {
		sight.Composer, sight.Draft = ComposerEmpty, ""
	}
	sight.Folded = strings.HasPrefix(sight.Draft, "[Pasted Text") && strings.HasSuffix(sight.Draft, "]")
	sight.Busy = slices.ContainsFunc(rows[max(rule-3, 0):at], func(row term.TextRow) bool {
		return strings.HasPrefix(row.Text, " \xe2\xa0") // the spinner, whose frames are braille patterns
	}) || shows(rows[max(rule-3, 0):at], "(esc to cancel")
	sight.Retrying = sight.Busy && shows(rows[max(rule-2, 0):at], "Rate limit reached", "Cooling down")
	sight.Throttled = shows(rows[max(rule-2, 0):at], "Cooling down") && shows(rows[max(rule-2, 0):at], "(Attempt 3/", "(Attempt 4/")
	for _, row := range rows[:max(rule, 0)] {
		if strings.HasPrefix(row.Text, "ℹ") || strings.HasPrefix(row.Text, " > ") {
			sight.Cancelled = strings.HasSuffix(row.Text, "Request cancelled.")
		}
	}
	return sight
}
