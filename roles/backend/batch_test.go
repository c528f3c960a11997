package backend

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var batchWriter = Access{Mode: ModeAcceptEdits, Tools: []Tool{ToolRead, ToolEdit, ToolWrite, ToolBash}}

// batch returns a CLI's command line and the files that it names as one text, with its reader.
func batch(t testing.TB, cli CLI, launch Launch, prompt string) (string, Reader) {
	t.Helper()
	launch.StateDir, launch.Dir = t.TempDir(), "/project"
	promptFile := filepath.Join(launch.StateDir, "prompt.md")
	b, err := For(cli)
	if err = cmp.Or(err, os.WriteFile(promptFile, []byte(prompt), 0o600)); err != nil {
		t.Fatal(err)
	}
	command, reader, err := b.(Headless).Batch(launch, promptFile)
	if err != nil {
		t.Fatal(err)
	}
	all := strings.Join(slices.Concat(command.Args, command.Env), " ")
	files, _ := filepath.Glob(filepath.Join(launch.StateDir, "*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		all += "\n" + string(text)
	}
	return all, reader
}

func TestRecordedRunsReadTheSameInAnyPieces(t *testing.T) {
	for _, test := range []struct {
		cli        CLI
		file, text string
		input      int64
		class      FailureClass
	}{
		{Codex, "codex-exec-stdout", "pong (50000 chars)", 1200, ""},
		{Codex, "codex-exec-stdout-401", "", 0, FailureAuth},
		{CodexLegacy, "codex-exec-stdout-usage", "", 0, FailureLimit},
		{Gemini, "gemini-headless-stream", "pong (2 chars)", 2400, ""},
		{Opencode, "opencode-run-stdout", "tool said: Wrote file successfully.", 2400, ""},
	} {
		output, err := os.ReadFile(filepath.Join("testdata", "batch", test.file+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		for _, size := range []int{1, 100, len(output)} {
			_, reader := batch(t, test.cli, Launch{Access: batchWriter}, "task")
			for piece := range slices.Chunk(output[:len(output)-1], size) {
				reader.Read(piece)
			}
			report := reader.End(0, "") // a failure counts whatever the exit code
			if failure := *cmp.Or(report.Failure, &Failure{}); report.Text != test.text || report.Usage.InputTokens != test.input || failure.Class != test.class || report.Conversation == "" {
				t.Errorf("%s in pieces of %d: %+v, %+v", test.file, size, report, failure)
			}
		}
	}
}

func TestNoCLIBypassesApprovalsUnlessAsked(t *testing.T) {
	bypass := batchWriter
	bypass.Mode = ModeBypass
	for cli, sign := range map[CLI]string{
		Claude: "bypassPermissions", Codex: "danger-full-access", CodexLegacy: "danger-full-access", Gemini: "--approval-mode=yolo", Kimi: "shell:Shell",
	} {
		usual, _ := batch(t, cli, Launch{Access: batchWriter}, "task")
		asked, _ := batch(t, cli, Launch{Access: bypass}, "task")
		if strings.Contains(usual, sign) || !strings.Contains(asked, sign) {
			t.Errorf("%s:\n%s\n%s", cli, usual, asked)
		}
	}
	for cli, sign := range map[CLI]string{Kimi: `["kimi_cli.tools.file:ReadFile"]`, Aider: "--chat-mode=ask --dry-run", CodexLegacy: "read-only"} {
		reader, _ := batch(t, cli, Launch{Access: Access{Mode: ModeBypass, Tools: []Tool{ToolRead, ToolBash}}}, "task")
		if !strings.Contains(strings.Join(strings.Fields(reader), ""), strings.ReplaceAll(sign, " ", "")) {
			t.Errorf("%s, for a role that cannot write:\n%s", cli, reader)
		}
	}
}

func TestNoCLITakesAPromptForItsOwnCommand(t *testing.T) {
	for _, b := range Batchers() {
		if all, _ := batch(t, b.Profile().CLI, Launch{Access: batchWriter}, " /run rm"); !strings.Contains(all, "The request:\n /run rm") {
			t.Errorf("%s:\n%s", b.Profile().CLI, all)
		}
	}
}

func TestAidersErrorCountsOnlyIfNoAnswerFollows(t *testing.T) {
	const refusal, answer = "litellm.RateLimitError: slow down\nRetrying in 0.2 seconds...\n", "Done.\n\nTokens: 2k sent, 9 received.\n"
	for output, limited := range map[string]bool{refusal: true, refusal + answer: false, answer + refusal: true} {
		_, reader := batch(t, Aider, Launch{Access: batchWriter}, "task")
		reader.Read([]byte(output))
		if failure := reader.End(0, "").Failure; (failure != nil && failure.Class == FailureLimit) != limited {
			t.Errorf("%q: %+v", output, failure)
		}
	}
}

func TestADenialNamesTheRulesThatWouldAllowIt(t *testing.T) {
	for command, want := range map[string]string{
		"go test ./...": "Bash(go test:*)", "cd web && npm run build | tail -5": "Bash(npm run:*) Bash(tail:*)",
		`python3 -c "a; b"`: "Bash(python3:*)", "cat <<EOF\nrm x\nEOF": "Bash(cat:*)",
	} {
		var report Report
		if report.deny(ToolBash, toolUse{Command: command}); strings.Join(report.Denials, " ") != want {
			t.Errorf("%q: got %q", command, report.Denials)
		}
	}
	var report Report
	if report.succeed(ToolBash, toolUse{Command: "git status && ls src"}); report.Acted {
		t.Error("looking is not acting")
	}
}

func FuzzHeadlessOutput(f *testing.F) {
	f.Add(`{"type":"result","is_error":true,"permission_denials":[{"tool_name":"Bash","tool_input":{"command":"a b; ''"}}]}`+"\n", "resets in 5 m", 173)
	f.Add(`{"type":"tool_use","part":{"tool":"bash","state":{"status":"completed","input":{"command":"|"}}}}`, "resets 1:05pm (X)", 41)
	f.Fuzz(func(t *testing.T, output, errors string, code int) {
		for _, reader := range []Reader{
			&eventReader[claudeEvent]{take: (&claudeRun{calls: map[string]toolCall{}}).take}, &eventReader[codexEvent]{take: (&codexRun{}).take},
			&geminiReader{eventReader[geminiEvent]{take: (&geminiRun{calls: map[string]toolCall{}}).take}},
			&eventReader[opencodeRunEvent]{take: (&opencodeRun{}).take}, &aiderReader{},
		} {
			reader.Read([]byte(output))
			if report := reader.End(code, errors); code != 0 && report.Failure == nil {
				t.Errorf("%T took exit code %d for a success", reader, code)
			}
		}
		if at, ok := ResetTime(errors, time.Now()); ok == at.IsZero() {
			t.Errorf("%q resets at %s, %t", errors, at, ok)
		}
	})
}

func TestAFailureIsClassedOnlyByTheProgramsOwnError(t *testing.T) {
	for _, test := range []struct {
		cli            CLI
		output, errors string
		code           int
		want           FailureClass
	}{
		{Plain, "The server said 429: usage limit.", "", 1, FailureOther},
		{Plain, "You've hit your limit · resets 3pm", "", 1, FailureLimit},
		{Plain, "", "rate limit\nmain.go:401: took 429.5 ms on port 42901", 1, FailureOther},
		{Plain, "", "run.sh: line 401: Disk quota exceeded", 1, FailureOther},
		{Plain, "", `{"code":429}`, 1, FailureLimit},
		{Plain, "", "HTTP 401.", 1, FailureAuth},
		{Plain, "", "a rate limit, which passed", 0, ""},
		{CodexLegacy, "", "ERROR: usage limit reached", 0, FailureLimit},
		{CodexLegacy, "ERROR: last status: 429", "", 0, FailureLimit},
		{CodexLegacy, "It handles a 429 now.", "", 0, ""},
		{Claude, `{"type":"result","session_id":"s","result":"API Error: 429 is handled"}`, "", 0, ""},
	} {
		_, reader := batch(t, test.cli, Launch{Access: batchWriter}, "task")
		reader.Read([]byte(test.output))
		if got := cmp.Or(reader.End(test.code, test.errors).Failure, &Failure{}); got.Class != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestALimitInPlainTextFailsARunThatExitsZero(t *testing.T) {
	for output, limited := range map[string]bool{
		"stream error: exceeded retry limit, last status: 429 Too Many Requests": true,
		"Claude AI usage limit reached|1798900000":                               true,
		"Error: HTTP 429": true,
		"The client now retries an HTTP 429, and reports a usage limit.": false,
	} {
		_, reader := batch(t, CodexLegacy, Launch{Access: batchWriter}, "task")
		reader.Read([]byte(output + "\n"))
		if failure := reader.End(0, "").Failure; (failure != nil && failure.Class == FailureLimit) != limited {
			t.Errorf("%q: %+v", output, failure)
		}
	}
}
