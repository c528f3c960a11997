package backend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// unattended narrows access for a run in which nobody can be asked. A role that may not write loses every way to:
// its shell too, unless it lists what that may run, since the user's own settings might approve anything.
func (a Access) unattended() Access {
	if a.CanWrite() && a.Mode != ModePlan {
		return a
	}
	a.Mode = ModeDefault
	a.Tools = slices.DeleteFunc(slices.Clone(a.Tools), func(tool Tool) bool {
		return tool == ToolEdit || tool == ToolWrite || tool == "NotebookEdit" || tool == ToolBash && len(a.AutoApprove) == 0
	})
	return a
}

// preparePrompt puts instructions ahead of the prompt, for a CLI that has no other place for them,
// and sees that the CLI does not take the prompt for one of its own commands.
func preparePrompt(promptFile, instructions string) error {
	prompt, err := os.ReadFile(promptFile)
	if err != nil {
		return err
	}
	if start := bytes.TrimSpace(prompt); instructions == "" && !bytes.HasPrefix(start, []byte("/")) && !bytes.HasPrefix(start, []byte("!")) {
		return nil
	}
	return os.WriteFile(promptFile, slices.Concat([]byte(strings.TrimSpace(instructions+"\n\nThe request:")+"\n"), prompt), 0o600)
}

// eventReader reads a CLI that prints a JSON object, an E, on each line.
type eventReader[E any] struct {
	// take adds an event to the report, and returns what to show of it.
	take func(report *Report, event E) (shown string)

	report  Report
	pending []byte
}

// longestEvent bounds one line of a CLI's output. One that is longer is dropped.
const longestEvent = 64 << 20

func (r *eventReader[E]) Read(output []byte) (shown []byte) {
	for {
		part, rest, whole := bytes.Cut(output, []byte("\n"))
		if len(r.pending) < longestEvent {
			r.pending = append(r.pending, part...)
		}
		if !whole {
			return shown
		}
		shown = append(shown, r.line(r.pending)...)
		r.pending, output = r.pending[:0], rest
	}
}

func (r *eventReader[E]) line(line []byte) string {
	var event E
	if !bytes.HasPrefix(line, []byte("{")) || !json.Valid(line) {
		// A wrapper script, or a version that ignores the format, answers in plain text.
		if len(line) < longestEvent && len(r.report.Text) < longestEvent && r.report.Conversation == "" {
			r.report.Text += string(line) + "\n"
			return string(line) + "\n"
		}
		return ""
	}
	_ = json.Unmarshal(line, &event) // a field of another shape, in an event that we do not read, leaves the rest decoded
	return r.take(&r.report, event)
}

func (r *eventReader[E]) End(code int, errors string) Report {
	if len(r.pending) > 0 {
		r.line(r.pending)
	}
	unstructured := ""
	if r.report.Conversation == "" && r.report.Usage == (Usage{}) {
		unstructured = r.report.Text
	}
	// Some versions exit 0 at a limit, having said so and nothing else.
	unanswered := r.report.Usage == (Usage{}) && (r.report.Text == "" || isErrorDisplay(lastLine(unstructured)))
	if failure := exitFailure(code, unstructured, errors); r.report.Failure == nil && (code != 0 || unanswered && failure.Class == FailureLimit) {
		r.report.Failure = failure
	}
	return r.report
}

// exitFailure classes a failure by the last line of standard error. An answer may mention a limit without having met one,
// so the output's last line counts only in the form in which an agent CLI prints its own errors.
func exitFailure(code int, output, errors string) *Failure {
	failure := classifyDisplay(lastLine(errors))
	if last := lastLine(output); failure.Class == FailureOther && isErrorDisplay(last) {
		return new(classifyDisplay(last))
	}
	failure.Message = cmp.Or(strings.TrimSpace(errors), fmt.Sprintf("exit status %d", code))
	return &failure
}

func isErrorDisplay(line string) bool {
	return slices.ContainsFunc([]string{
		"You've hit your", "You’ve hit your", "API Error: ", "[API Error: ", "ERROR: ", "Error: ", "stream error: ", "HTTP 429",
		"Claude AI usage limit reached", "Usage limit reached", "Credit balance is", "Not logged in", "Invalid API key",
	}, func(start string) bool { return strings.HasPrefix(line, start) })
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// statusFailure classes an API error by its HTTP status, or else by the CLI's words for it.
func statusFailure(status int, message string) *Failure {
	failure := classifyDisplay(message)
	switch status {
	case 402, 429:
		failure.Class = FailureLimit
	case 401, 403:
		failure.Class = FailureAuth
	}
	return &failure
}

// isSpent reports whether a limit's message tells of an allowance that is used up, which no retry will mend.
func isSpent(message string) bool {
	return regexp.MustCompile(`(?i)usage limit|exceeded your current quota|insufficient.quota|credit balance`).MatchString(message)
}

// toolUse is a call of a tool, in the terms that the CLIs' inputs share.
type toolUse struct {
	Command  string `json:"command"`
	FilePath string `json:"file_path"`
	Path     string `json:"filePath"`
	Pattern  string `json:"pattern"`
	URL      string `json:"url"`
}

// toolCall is one that has no result yet.
type toolCall struct {
	tool Tool
	use  toolUse
}

func (u toolUse) shown(name string) string {
	const most = 200
	subject, _, _ := strings.Cut(cmp.Or(u.Command, u.FilePath, u.Path, u.Pattern, u.URL), "\n")
	return strings.TrimSpace(fmt.Sprintf("> %s %.*s", name, most, subject)) + "\n"
}

// succeed notes a call that went through.
func (r *Report) succeed(tool Tool, use toolUse) {
	const looks = "cat echo find grep head ls nl pwd rg sed tail wc which git/status git/log git/diff git/show git/branch"
	switch path := cmp.Or(use.FilePath, use.Path); {
	case tool == ToolEdit || tool == ToolWrite:
		if r.Acted = true; path != "" && !slices.Contains(r.Edited, path) {
			r.Edited = append(r.Edited, path)
		}
	case tool == ToolBash:
		r.Acted = r.Acted || slices.ContainsFunc(programsOf(use.Command), func(program string) bool {
			first, _, _ := strings.Cut(program, " ")
			return !slices.Contains(strings.Fields(looks), first) && !slices.Contains(strings.Fields(looks), strings.Replace(program, " ", "/", 1))
		})
	case tool.isServer():
		r.Acted = true
	}
}

// deny notes a refused call as the auto_approve rules that would allow it.
func (r *Report) deny(tool Tool, use toolUse) string {
	rules := []string{string(tool)}
	if path := cmp.Or(use.FilePath, use.Path); tool == ToolBash {
		rules = nil
		for _, program := range programsOf(use.Command) {
			rules = append(rules, fmt.Sprintf("%s(%s:*)", tool, program))
		}
	} else if strings.HasPrefix(path, "/") {
		rules = []string{fmt.Sprintf("%s(/%s)", strings.Replace(string(tool), string(ToolWrite), string(ToolEdit), 1), path)}
	}
	for _, rule := range rules {
		if !slices.Contains(r.Denials, rule) {
			r.Denials = append(r.Denials, rule)
		}
	}
	return "denied: " + strings.Join(rules, ", ") + "\n"
}

// programsOf names each program of a command line, with its subcommand if it seems to have one.
func programsOf(line string) (programs []string) {
	unquoted := regexp.MustCompile(`'[^']*'|"(?:[^"\\]|\\.)*"`).ReplaceAllString(line, "''")
	unquoted, _, _ = strings.Cut(unquoted, "<<") // what follows is a document, not commands
	for _, command := range regexp.MustCompile(`&&|\|\||[;|\n]`).Split(unquoted, -1) {
		words := strings.Fields(command)
		if len(words) == 0 || words[0] == "cd" {
			continue
		}
		if len(words) > 1 && strings.Trim(words[1], "abcdefghijklmnopqrstuvwxyz-") == "" && words[1][0] != '-' {
			words[0] += " " + words[1]
		}
		programs = append(programs, words[0])
	}
	return programs
}

func asLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// thread is a conversation and what it has used so far, for a CLI that reports only the running total.
// It travels as Report.Conversation.
type thread struct {
	id   string
	used Usage
}

func parseThread(conversation string) (t thread) {
	_, _ = fmt.Sscan(conversation, &t.id, &t.used.InputTokens, &t.used.OutputTokens, &t.used.CostUSD) // a bare id has used nothing
	return t
}

func (t thread) String() string {
	if t.id == "" {
		return ""
	}
	return fmt.Sprint(t.id, " ", t.used.InputTokens, t.used.OutputTokens, t.used.CostUSD)
}

// since returns what a running total has gained. One that fell was not a running total.
func since[T int64 | float64](before, total T) T {
	if total < before {
		return total
	}
	return total - before
}
