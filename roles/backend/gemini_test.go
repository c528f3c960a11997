package backend

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"caucus/term"
	"caucus/term/termtest"
)

func geminiFixture(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "gemini", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// geminiTranscript writes the first lines of a recorded transcript, and returns the path.
func geminiTranscript(t *testing.T, lines int) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "transcript.jsonl")
	if err := os.WriteFile(path, bytes.Join(slices.Collect(bytes.Lines(geminiFixture(t, "transcript.jsonl")))[:lines], nil), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestGeminiHooks(t *testing.T) {
	for name, want := range map[string]SignalKind{"SessionStart": SignalNone, "BeforeAgent": SignalPrompt, "Notification": SignalAsk, "AfterAgent": SignalStop} {
		signal, err := gemini{}.Decode(geminiFixture(t, name+".json"))
		if err != nil || signal.Kind != want || signal.Conversation == "" || signal.Transcript == "" {
			t.Errorf("%s: %+v, %v", name, signal, err)
		}
		if q := signal.Request; want == SignalAsk && (q.Text != "Bash: touch shell.txt" || q.Keys(Decision{Allow: true}) != "1") {
			t.Errorf("request %+v", q)
		}
		if want == SignalStop && !strings.HasPrefix(signal.Text, "tool said:") {
			t.Errorf("with no transcript the answer is %q, not the hook's", signal.Text)
		}
	}
}

func TestGeminiTakesTheTurnsEndFromItsTranscript(t *testing.T) {
	for _, c := range []struct {
		lines int
		kind  SignalKind
		text  string
		class FailureClass
	}{
		{9, SignalStop, "Ran it, and here is a long enough answer.\n\nSecond  paragraph.", ""},
		{10, SignalStop, "", ""}, // not the answer before
		{25, SignalFailure, "", FailureAuth},
		{28, SignalFailure, "", FailureLimit},
	} {
		signal, err := gemini{}.Decode(rawJSON(map[string]string{
			"hook_event_name": "AfterAgent", "prompt_response": "garbled", "transcript_path": geminiTranscript(t, c.lines),
		}))
		if err != nil || signal.Kind != c.kind || signal.Text != c.text || signal.Failure.Class != c.class {
			t.Errorf("after line %d: %+v, %v", c.lines, signal, err)
		}
	}
}

func TestGeminiCountsARewrittenMessageOnce(t *testing.T) {
	var tally Tally
	err := tally.Read(gemini{}.Meter, geminiTranscript(t, 28))
	if want := (Usage{InputTokens: 3 * 1200, OutputTokens: 3 * 34, ContextTokens: 1234, ContextWindow: geminiWindow}); err != nil || tally.Usage != want {
		t.Errorf("usage %+v, %v; want %+v", tally.Usage, err, want)
	}
}

// sightsIn plays a recording, and names what the backend sees in each whole frame that differs from the last.
func sightsIn(t *testing.T, b Backend, name string) []string {
	t.Helper()
	recordings := termtest.Recordings(t)
	recording := recordings[slices.IndexFunc(recordings, func(r termtest.Recording) bool { return r.Name == name })]
	screen := term.New(term.Options{Cols: recording.Cols, Rows: recording.Rows})
	var seen []string
	for frame := range bytes.SplitAfterSeq(recording.Output, []byte("\x1b[?2026l")) {
		_, _ = screen.Write(frame)
		switch sight := b.Look(screen.Text()); {
		case sight.Menu != nil && sight.Menu.GiveUp > 0:
			seen = append(seen, "give up with "+sight.Menu.Options[sight.Menu.GiveUp-1].Label)
		case sight.Menu != nil:
			seen = append(seen, string(sight.Menu.Ask))
		case sight.Busy:
			seen = append(seen, "busy")
		case sight.Composer == ComposerDraft:
			seen = append(seen, "draft "+sight.Draft)
		case sight.Composer == ComposerEmpty:
			seen = append(seen, "empty")
		}
	}
	return slices.Compact(seen)
}

func TestGeminiScreens(t *testing.T) {
	for name, want := range map[string][]string{
		"gemini-approval-80x24":       {"empty", "draft CALL shell", "empty", "busy", "permission"},
		"gemini-ratelimit-80x24":      {"empty", "draft ERRQUOTA", "empty", "busy", "give up with Stop"},
		"gemini-markdown-emoji-84x26": {"empty", "draft LONG", "empty", "busy", "empty"},
	} {
		if got := sightsIn(t, gemini{}, name); !slices.Equal(got, want) {
			t.Errorf("%s: saw %q, want %q", name, got, want)
		}
	}
}

func TestGeminiHomeLinksTheUsersFilesAndAddsNone(t *testing.T) {
	users, state := t.TempDir(), t.TempDir()
	theirs := []string{".gemini/settings.json", ".gemini/oauth_creds.json", ".gemini/commands/a.toml", ".gemini/extensions/own/gemini-extension.json"}
	for _, path := range theirs {
		if err := os.MkdirAll(filepath.Join(users, filepath.Dir(path)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(users, path), []byte(path), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	before, _ := filepath.Glob(users + "/.gemini/*/*")
	for range 2 { // a restart finds the links in place
		command, err := gemini{}.Command(Launch{Env: []string{"HOME=/elsewhere", "GEMINI_CLI_HOME=" + users}, StateDir: state, Hook: []string{"post"}})
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range theirs {
			if data, err := os.ReadFile(filepath.Join(Getenv(command.Env, geminiHomeVariable), path)); string(data) != path {
				t.Errorf("%s reads %q, %v", path, data, err)
			}
		}
		if Getenv(command.Env, "GEMINI_CLI_TRUST_WORKSPACE") != "" {
			t.Error("a repository that the user has not trusted is trusted")
		}
	}
	if after, _ := filepath.Glob(users + "/.gemini/*/*"); !slices.Equal(after, before) {
		t.Errorf("the user's folder held %q, and now %q", before, after)
	}
}

func TestGeminiModeIsNoWiderThanTheRole(t *testing.T) {
	writer, reader := []Tool{ToolEdit, ToolBash}, []Tool{ToolBash}
	for _, c := range []struct {
		access Access
		want   string
	}{
		{Access{Tools: writer, Mode: ModeBypass}, "yolo"},
		{Access{Tools: reader, Mode: ModeBypass}, "default"},
		{Access{Tools: writer, Mode: ModeAcceptEdits}, "auto_edit"},
		{Access{Tools: reader, Mode: ModeAcceptEdits}, "default"},
		{Access{Tools: writer, Mode: ModePlan}, "plan"},
	} {
		got := gemini{}.Mapping(c.access)
		if !strings.HasPrefix(got, "--approval-mode="+c.want+",") || !strings.Contains(got, "write_file") || !strings.Contains(got, "enter_plan_mode") {
			t.Errorf("%+v maps to %s", c.access, got)
		}
	}
}

func TestGeminiRoleWithOneToolOfAServerLacksItsOthers(t *testing.T) {
	asking := []string{"default"}
	got := geminiServerRules(Access{Tools: []Tool{"mcp__notes__read"}}, asking)
	want := []geminiRule{
		{Tool: "*", Server: "notes", Decision: deny, Priority: geminiLimit},
		{Tool: "read", Server: "notes", Modes: asking, Decision: geminiAsk, Priority: geminiExcepted},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("rules %+v, want %+v", got, want)
	}
}

func TestGeminiScreensOfASmallPanel(t *testing.T) {
	look := func(text string) Sight {
		screen := term.New(term.Options{Cols: 50, Rows: 15})
		_, _ = screen.Write([]byte(strings.ReplaceAll(text, "\n", "\r\n")))
		return gemini{}.Look(screen.Text())
	}
	const composer = "\n\n──────\n Shift+Tab to accept edits\n\n >   Type your message or @path/to/file\n\n workspace"
	if sight := look(" > one\nℹ Request cancelled." + composer); !sight.Cancelled || sight.Composer != ComposerEmpty {
		t.Errorf("after a cancelled turn: %+v", sight)
	}
	if sight := look("ℹ Request cancelled.\n > two\n✦ Done." + composer); sight.Cancelled {
		t.Error("an earlier turn's notice counts for the last")
	}
	if sight := look("──────\n\n !   Type your shell command\n"); sight.Composer != ComposerDraft {
		t.Errorf("shell mode would take a prompt: %+v", sight)
	}
	const footer = "│\n│ Enter to select · ↑/↓ to navigate · Esc to\n│ cancel\n╰──────╯"
	for options, want := range map[string]Ask{
		"│ ● 1.  PostgreSQL\n│   2.  SQLite\n":                                          AskQuestion,
		"│ ● 1.  Yes, automatically accept edits\n│   2.  Yes, manually accept edits\n": AskPermission,
	} {
		if menu := look("│ Which?\n│\n" + options + footer).Menu; menu == nil || menu.Ask != want {
			t.Errorf("%s is %+v, want a %s", options, menu, want)
		}
	}
}
