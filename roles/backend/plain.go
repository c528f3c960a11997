package backend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"caucus/term"
)

// plain runs any program. It may report through OSC 7501 or `caucus signal post`, and need not.
type plain struct{}

func (plain) Profile() Profile {
	return Profile{
		CLI: Plain, Unconfined: true, Interrupt: "\x03", ClearDraft: "\x15",
		Commands: map[LocalCommand]string{Compact: "/compact", Clear: "/clear"},
	}
}

func (plain) Command(Launch) (Command, error) { return Command{}, nil }

func (plain) Mapping(Access) string { return "none: the program runs with your own permissions" }

// Post is a turn signal from a program that is not an agent CLI.
type Post struct {
	Kind    PostKind `json:"kind"`
	Message string   `json:"last_message"`
}

// PostKind is what a Post reports.
type PostKind string

// The kinds of Post.
const (
	PostStart       PostKind = "start"
	PostStop        PostKind = "stop"
	PostError       PostKind = "error"
	PostToolBlocked PostKind = "tool_blocked"
	PostLimited     PostKind = "limited"
	PostInterrupted PostKind = "interrupted"
)

// Set reads a kind in any letter case.
func (k *PostKind) Set(text string) error {
	if *k = PostKind(strings.ToLower(text)); !slices.Contains([]PostKind{PostStart, PostStop, PostError, PostToolBlocked, PostLimited, PostInterrupted}, *k) {
		return errors.New("use start, stop, error, limited or interrupted")
	}
	return nil
}

// Decode reads a Post, an agent's hook payload, or text, which ends the turn as its message.
func (plain) Decode(payload []byte) (Signal, error) {
	var post struct {
		Post

		Event  string `json:"hook_event_name"`
		Answer string `json:"last_assistant_message"`
	}
	asText := Signal{Kind: SignalStop, Text: strings.TrimRight(string(payload), "\r\n")}
	if json.Unmarshal(payload, &post) != nil || post.Post == (Post{}) && post.Event == "" && post.Answer == "" && len(bytes.TrimSpace(payload)) > len("{}") {
		return asText, nil
	}
	if post.Event != "" {
		return claude{}.Decode(payload)
	}
	text := cmp.Or(post.Message, post.Answer)
	switch PostKind(strings.ToLower(string(post.Kind))) {
	case PostStop, "":
		return Signal{Kind: SignalStop, Text: text}, nil
	case PostStart:
		return Signal{Kind: SignalPrompt, Text: text}, nil
	case PostInterrupted:
		return Signal{Kind: SignalInterrupt, Text: text}, nil
	case PostError, PostToolBlocked:
		return Signal{Kind: SignalFailure, Failure: Failure{FailureOther, text}}, nil
	case PostLimited:
		return Signal{Kind: SignalFailure, Failure: Failure{FailureLimit, text}}, nil
	}
	return asText, nil
}

// Look takes the cursor's line for the draft, and a menu for open only when nothing but a footer follows it.
func (plain) Look(screen term.TextScreen) Sight {
	start := screen.CursorRow
	for start > 0 && screen.Rows[start-1].Wrapped {
		start--
	}
	var sight Sight
	for _, row := range screen.Rows[start : screen.CursorRow+1] {
		sight.Draft += row.Text
	}
	if ending := strings.ToLower(strings.TrimRight(sight.Draft, " :?])")); strings.HasSuffix(ending, "y/n") || strings.HasSuffix(ending, "yes/no") {
		sight.Menu = &ScreenMenu{YesNo: true, Question: sight.Draft, Options: []ScreenOption{
			{Number: 1, Option: Option{Label: "Yes"}}, {Number: 2, Option: Option{Label: "No"}},
		}}
	} else if menu := readMenu(screen); menu != nil {
		after := slices.DeleteFunc(slices.Clone(screen.Rows[menu.lastRow+1:]), func(row term.TextRow) bool { return row.Text == "" })
		if len(after) == 0 || isFooter(after[max(0, len(after)-2):]) && len(after[len(after)-1].Text) > len("> ") {
			sight.Menu = menu
		}
	}
	return sight
}

func (plain) Meter(*Tally, []byte) {}

func (plain) Diagnose(_, shown string) Failure { return Failure{FailureOther, shown} }

// PromptFileVariable names the file that a program also gets as its standard input.
const PromptFileVariable = "CAUCUS_PROMPT_FILE"

func (plain) Batch(_ Launch, promptFile string) (Command, Reader, error) {
	return Command{Env: []string{PromptFileVariable + "=" + promptFile}}, &textReader{}, nil
}

// textReader reads a program whose answer is all that it prints.
type textReader struct{ text []byte }

func (r *textReader) Read(output []byte) []byte {
	const most = 16 << 20 // past it, the end is kept
	if len(r.text) > 2*most {
		r.text = append(r.text[:0], r.text[len(r.text)-most:]...)
	}
	r.text = append(r.text, output...)
	return output
}

func (r *textReader) End(code int, stderr string) Report {
	report := Report{Text: string(r.text)}
	if code != 0 {
		report.Failure = exitFailure(code, report.Text, stderr)
	}
	return report
}
