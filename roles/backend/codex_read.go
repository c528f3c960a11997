package backend

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"caucus/term"
)

func (codex) Decode(data []byte) (Signal, error) {
	var payload hookPayload
	if err := json.Unmarshal(data, &payload); err != nil {
		return Signal{}, err
	}
	signal := payload.signal()
	if signal.Request != nil {
		// Codex draws its menu only after the hook has returned.
		signal.Request.Keys = func(d Decision) string {
			if d.Allow {
				return "1"
			}
			return "\x1b"
		}
	}
	return signal, nil
}

func (codex) Look(screen term.TextScreen) Sight {
	const glyph, foldLabel = "›", "[Pasted Content"
	sight := ruledComposer(screen, glyph, foldLabel)
	if sight.Composer == ComposerAbsent { // once it knows the terminal's colours, it shades the composer instead
		sight = cursorComposer(withoutSparkles(screen), glyph, foldLabel)
	}
	if sight.Composer != ComposerAbsent {
		sight.Busy = shows(screen.Rows[max(sight.Top-2, 0):], "esc to interrupt")
		return sight
	}
	if sight.Menu = readMenu(screen); sight.Menu != nil && strings.HasPrefix(sight.Menu.Options[0].Label, "Sign in with") {
		sight.Menu.Ask = AskLogin
	}
	return sight
}

// withoutSparkles blanks the braille dots that twinkle in and around a new conversation's composer.
func withoutSparkles(screen term.TextScreen) term.TextScreen {
	blank := func(text string) string {
		return strings.TrimRight(strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Braille, r) {
				return ' '
			}
			return r
		}, text), " ")
	}
	screen.Rows = slices.Clone(screen.Rows)
	for y, row := range screen.Rows {
		screen.Rows[y].Text, screen.Rows[y].Solid = blank(row.Text), blank(row.Solid)
	}
	return screen
}

type codexTokens struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
	Total  int64 `json:"total_tokens"`
}

func (codex) Meter(tally *Tally, line []byte) {
	var entry struct {
		Payload struct {
			Info struct {
				Total  codexTokens `json:"total_token_usage"`
				Last   codexTokens `json:"last_token_usage"`
				Window int64       `json:"model_context_window"`
			} `json:"info"`
		} `json:"payload"`
	}
	if bytes.Contains(line, []byte(`"token_count"`)) && json.Unmarshal(line, &entry) == nil {
		info := entry.Payload.Info
		tally.Usage = tally.Merge(Usage{
			InputTokens: info.Total.Input, OutputTokens: info.Total.Output,
			ContextTokens: info.Last.Total, ContextWindow: info.Window,
		})
	}
}

// Diagnose takes the error from the transcript, or else from the paragraph that Codex marks with a square.
func (codex) Diagnose(transcript, shown string) Failure {
	var last codexError
	if (&Tally{}).Read(last.scan, transcript) == nil && last.Message != "" {
		failure := classifyDisplay(last.Message)
		if bytes.Contains(last.Info, []byte("usage_limit_exceeded")) {
			failure.Class = FailureLimit
		}
		return failure
	}
	if at := strings.LastIndex(shown, "■"); at >= 0 {
		paragraph, _, _ := strings.Cut(shown[at+len("■"):], "\n\n")
		return classifyDisplay(strings.Join(strings.Fields(paragraph), " "))
	}
	return Failure{FailureOther, shown}
}

// codexError is the error, if any, of the last turn in a transcript.
type codexError struct {
	Message string          `json:"message"`
	Info    json.RawMessage `json:"codex_error_info"`
}

func (e *codexError) scan(_ *Tally, line []byte) {
	var entry struct {
		Payload struct {
			Error codexError `json:"error"`
		} `json:"payload"`
	}
	if bytes.Contains(line, []byte(`"task_complete"`)) && json.Unmarshal(line, &entry) == nil {
		*e = entry.Payload.Error
	}
}
