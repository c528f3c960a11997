package backend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"caucus/term"
)

func payload(t *testing.T, b Backend, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", string(b.Profile().CLI), name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decoded(t *testing.T, b Backend, name string) Signal {
	t.Helper()
	signal, err := b.Decode(payload(t, b, name))
	if err != nil {
		t.Fatal(err)
	}
	return signal
}

func TestRecordedHooksSayWhatBecameOfTheTurn(t *testing.T) {
	for _, c := range []struct {
		backend Backend
		name    string
		kind    SignalKind
		class   FailureClass
	}{
		{claude{}, "SessionStart-startup", SignalReady, ""},
		{claude{}, "SessionStart-compact", SignalReady, ""},
		{claude{}, "SessionStart-clear", SignalCleared, ""},
		{claude{}, "UserPromptSubmit", SignalPrompt, ""},
		{claude{}, "Stop", SignalStop, ""},
		{claude{}, "Stop-background-task", SignalPause, ""},
		{claude{}, "SubagentStop", SignalNone, ""},
		{claude{}, "statusLine-input", SignalNone, ""},
		{claude{}, "Interrupt-user", SignalInterrupt, ""},
		{claude{}, "StopFailure-rate_limit", SignalFailure, FailureLimit},
		{claude{}, "StopFailure-billing_error", SignalFailure, FailureLimit},
		{claude{}, "StopFailure-authentication_failed", SignalFailure, FailureAuth},
		{claude{}, "StopFailure-server_error", SignalFailure, FailureOther},
		{codex{}, "UserPromptSubmit", SignalPrompt, ""},
		{codex{}, "Stop", SignalStop, ""},
		{codex{}, "Interrupt", SignalInterrupt, ""},
		{codex{}, "PostCompact", SignalNone, ""},
		{codex{}, "PermissionRequest", SignalAsk, ""},
	} {
		if got := decoded(t, c.backend, c.name); got.Kind != c.kind || got.Failure.Class != c.class {
			t.Errorf("%T %s: got %+v", c.backend, c.name, got)
		}
	}
	if usage := decoded(t, claude{}, "statusLine-input").Usage; usage.CostUSD < 0.011 || usage.ContextWindow != 1_000_000 {
		t.Errorf("usage from the status line: %+v", usage)
	}
}

func TestRepliesAnswerClaudesMenus(t *testing.T) {
	for _, c := range []struct {
		name     string
		ask      Ask
		decision Decision
		want     string
	}{
		{"Bash", AskPermission, Decision{Allow: true}, `"decision":{"behavior":"allow"}`},
		{"Bash", AskPermission, Decision{Message: "no"}, `"decision":{"behavior":"deny","message":"no"}`},
		{"AskUserQuestion", AskQuestion, Decision{Allow: true, Answers: []string{"Redis"}}, `job queue?":"Redis"}`},
		{"ExitPlanMode", AskPlan, Decision{Allow: true}, `"mode":"default"`},
	} {
		request := decoded(t, claude{}, "PermissionRequest-"+c.name).Request
		if reply := string(request.Reply(c.decision)); request.Ask != c.ask || !strings.Contains(reply, c.want) {
			t.Errorf("%s is a %s, with the reply %s", c.name, request.Ask, reply)
		}
	}
	if grants := decoded(t, claude{}, "PermissionRequest-Bash").Request.Grants; !slices.Equal(grants, []string{"Bash(touch made.txt && make build)"}) {
		t.Errorf("a grant must cover the one command, not %q", grants)
	}
}

func TestCodexTranscriptGivesUsageAndErrors(t *testing.T) {
	var lines bytes.Buffer
	for _, name := range []string{"rollout-token-count", "rollout-usage-limit"} {
		if err := json.Compact(&lines, payload(t, codex{}, name)); err != nil {
			t.Fatal(err)
		}
		lines.WriteString("\n")
	}
	path := filepath.Join(t.TempDir(), "rollout.jsonl")
	if err := os.WriteFile(path, append(lines.Bytes(), `{"half a line`...), 0o600); err != nil {
		t.Fatal(err)
	}
	var tally Tally
	if err := tally.Read(codex{}.Meter, path); err != nil || tally.Usage != (Usage{1200, 34, 1234, 258400, 0}) {
		t.Errorf("got %+v, %v", tally.Usage, err)
	}
	if failure := (codex{}).Diagnose(path, ""); failure.Class != FailureLimit || !strings.Contains(failure.Message, "11:16 AM") {
		t.Errorf("got %+v", failure)
	}
	if failure := (codex{}).Diagnose("", "• The docs mention 429.\n\n■ stream\ndisconnected\n\n› "); failure != (Failure{FailureOther, "stream disconnected"}) {
		t.Errorf("an answer that mentions a limit is none: %+v", failure)
	}
}

func lookAt(b Backend, cols, rows int, output string) Sight {
	screen := term.New(term.Options{Cols: cols, Rows: rows})
	_, _ = screen.Write([]byte(output))
	return b.Look(screen.Text())
}

func TestRecordedScreensEndInTheRightMenuOrComposer(t *testing.T) {
	for name, want := range map[string]string{
		"claude-ask-single-60x30":           "question: PostgreSQL|SQLite|Redis|Type something else",
		"claude-ask-multiselect-40x30":      "question, multiple: Lint|Unit tests|Race|Type something else",
		"claude-trust-dialog-60x30":         ": No, exit|Yes, I trust this folder",
		"claude-plan-approval-120x30":       ": Yes, and use auto mode|Yes, manually approve edits|Tell Claude what to change",
		"claude-edit-diff-permission-80x30": ": Yes|Yes, and switch to accept edits (auto-approve file edits and common file commands) for this session (shift+tab)|No",
		"codex-approval-100x30":             ": Yes, proceed (y)|Yes, and don't ask again",
		"claude-usage-limit-100x30":         "empty",
		"claude-markdown-cjk-inline-80x24":  "empty",
		"codex-inline-emoji-72x22":          "empty",
		"codex-ratelimit-80x24":             "empty",
	} {
		var cols, rows int
		cli, _, _ := strings.Cut(name, "-")
		b, _ := For(CLI(cli))
		output, err := os.ReadFile("../../term/testdata/" + name + ".raw")
		if _, scanErr := fmt.Sscanf(name[strings.LastIndex(name, "-")+1:], "%dx%d", &cols, &rows); err != nil || scanErr != nil {
			t.Fatal(err, scanErr)
		}
		if got := describeSight(lookAt(b, cols, rows, string(output))); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestCodexsAnimationIsNoDraft(t *testing.T) {
	const screen = "  Tip\r\n⠁   ⠈\r\n›⠁\x1b[2mAsk Codex\x1b[m  ⠂\r\n   ⠄\r\n  footer\x1b[3;3H"
	if got := describeSight(lookAt(codex{}, 40, 8, screen)); got != "empty" {
		t.Errorf("got %s", got)
	}
}

func describeSight(sight Sight) string {
	if sight.Menu == nil {
		return []string{"absent", "empty", "draft"}[sight.Composer]
	}
	var labels []string
	for _, option := range sight.Menu.Options {
		labels = append(labels, option.Label)
	}
	kind := string(sight.Menu.Ask)
	if sight.Menu.Multiple {
		kind += ", multiple"
	}
	return kind + ": " + strings.Join(labels, "|")
}

func TestMenuIsNeverTakenForAnIdlePromptNorProseForAMenu(t *testing.T) {
	const menu = " Do you want to let it do this rather long thing to the files?\n ❯ 1. Yes\n   2. No\n\n"
	for _, cols := range []int{40, 80, 200} {
		rule := strings.Repeat("─", cols) + "\n"
		look := func(text string) string {
			return describeSight(lookAt(claude{}, cols, 20, strings.ReplaceAll(ansi.Hardwrap(text, cols, true), "\n", "\r\n")))
		}
		for _, footer := range []string{"", "esc to cancel", "↑/↓ to navigate · enter to select · esc to cancel", "something new"} {
			if got := look("❯ the prompt\n\n" + rule + menu + footer); got != ": Yes|No" {
				t.Errorf("%d columns, footer %q: got %s", cols, footer, got)
			}
		}
		if got := look("  an answer\n" + rule + " A dialog of a new kind\n Press any key"); got == "empty" {
			t.Errorf("%d columns: an unknown dialog reads as an idle prompt", cols)
		}
		if got := look("● It showed:\n" + menu + rule + "❯ \x1b[7mT\x1b[27;2mry something\x1b[m\n" + rule + "  ? for shortcuts"); got != "empty" {
			t.Errorf("%d columns: a quoted menu reads as %s", cols, got)
		}
	}
}

func TestScreenMenusAreAnsweredByTheRightKeys(t *testing.T) {
	for screen, want := range map[string]string{
		"❯ 1. A\r\n  2. B":                             "2",
		"❯ No\r\n  Yes\r\n\r\nenter to confirm":        "\x1b[B|\r",
		"❯ 1. [✔] A\r\n  2. [ ] B\r\n  3. [ ] Another": "1|2|\t|\r",
		"Overwrite? (y/N) ":                            "n\r",
	} {
		if got := strings.Join(lookAt(plain{}, 40, 10, screen).Menu.Keys([]int{2}, ""), "|"); got != want {
			t.Errorf("%q: got %q, want %q", screen, got, want)
		}
	}
}

func TestOlderVersionsGetOnlyHooksThatTheyKnow(t *testing.T) {
	launch := Launch{Hook: []string{"post"}, Version: ParseVersion("2.1.100 (Claude Code)")}
	if hooks := claudeSettingsFor(launch).Hooks; hooks[hookInterrupt] != nil || hooks[hookStopFailure] == nil {
		t.Errorf("got %v", hooks)
	}
	for output, hooked := range map[string]bool{"codex-cli 0.120.0": false, "no version here": false, "codex-cli 0.177.4": true, "codex-cli 1.0.0-beta": true} {
		launch.Version = ParseVersion(output)
		if command, _ := (codex{}).Command(launch); strings.Contains(strings.Join(command.Args, " "), "hooks.") != hooked {
			t.Errorf("%s: got %q", output, command.Args)
		}
	}
}

func TestNoSettingIsWiderThanItsRole(t *testing.T) {
	writer, reader := []Tool{ToolWrite, ToolBash}, []Tool{ToolRead, ToolBash}
	for _, c := range []struct {
		access        Access
		claude, codex string
	}{
		{Access{Tools: writer, Mode: ModeAcceptEdits}, "=acceptEdits", "workspace-write --ask-for-approval=on-request"},
		{Access{Tools: writer, Mode: ModeDefault}, "=default", "read-only --ask-for-approval=on-request"},
		{Access{Tools: writer, Mode: ModePlan}, "=plan", "read-only"},
		{Access{Tools: reader, Mode: ModeAcceptEdits}, "=default", "read-only"},
		{Access{Tools: reader, Mode: ModeBypass}, "=bypassPermissions", "read-only"},
		{Access{Tools: writer, Mode: ModeBypass}, "=bypassPermissions", "danger-full-access"},
	} {
		if a, b := (claude{}).Mapping(c.access), (codex{}).Mapping(c.access); !strings.Contains(a, c.claude) || !strings.Contains(b, c.codex) {
			t.Errorf("%+v: got %s and %s", c.access, a, b)
		}
	}
	if allow := claudeSettingsFor(Launch{Access: Access{Tools: writer}}).Permissions.Allow; len(allow) > 0 {
		t.Errorf("outside its own worktree a writer runs %q unasked", allow)
	}
}

func TestUsersStatusLineStillRuns(t *testing.T) {
	home := t.TempDir()
	if _, err := writeJSON(home, "settings.json", claudeSettings{StatusLine: claudeHook{Command: "theirs # comment"}}); err != nil {
		t.Fatal(err)
	}
	got := claudeStatusLine(Launch{Dir: home, Env: []string{"CLAUDE_CONFIG_DIR=" + home}}, "ours")
	if !strings.Contains(got, "| ours;") || !strings.HasSuffix(got, "theirs # comment\n}") {
		t.Errorf("got %q", got)
	}
}

func FuzzReadersNeverPanic(f *testing.F) {
	f.Add("──\r\n❯ 1. [x] a\r\n  2) b\r\n      c\r\n──\r\ny/n", uint8(12))
	f.Add(`{"hook_event_name":"PermissionRequest","tool_name":"AskUserQuestion","tool_input":{"questions":[{}]}}`, uint8(1))
	f.Fuzz(func(_ *testing.T, text string, size uint8) {
		ParseStatus(text)
		for _, b := range []Backend{claude{}, codex{}, plain{}, scripted{}} {
			if sight := lookAt(b, int(size%40)+1, int(size%7)+1, text); sight.Menu != nil {
				sight.Menu.Keys([]int{sight.Menu.Options[0].Number}, "")
			}
			if signal, err := b.Decode([]byte(text)); err == nil && signal.Request != nil {
				signal.Request.Reply(Decision{Allow: true, Answers: make([]string, len(signal.Request.Questions))})
			}
			b.Meter(&Tally{}, []byte(text))
			b.Diagnose("", text)
		}
	})
}
