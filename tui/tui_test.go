package tui

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/charmbracelet/colorprofile"
	uv "github.com/charmbracelet/ultraviolet"

	"caucus/sessions"
	"caucus/term"
	"caucus/tui/look"
	"caucus/tui/paint"
	"caucus/worktree"
)

func TestManualListsTheKeymap(t *testing.T) {
	table := "| Key | Action |\n|---|---|\n"
	for _, entry := range keymap("Ctrl-A") {
		table += fmt.Sprintf("| `%s` | %s |\n", entry.Key, entry.Action)
	}
	manual, err := os.ReadFile("../docs/keys.md")
	if err != nil || !strings.Contains(string(manual), table+"\n") {
		t.Errorf("docs/keys.md (%v) must hold:\n%s", err, table)
	}
}

func TestNoKeyHasTwoCommands(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range commands() {
		for key := range strings.FieldsSeq(c.keys) {
			if seen[key] {
				t.Errorf("%q is bound twice", key)
			}
			seen[key] = true
		}
	}
}

func TestAnswersToQueriesAreLearned(t *testing.T) {
	got := factsFromEnv([]string{"TERM=xterm-256color"})
	replies := []byte("\x1b]11;rgb:ffff/ffff/eeee\x1b\\\x1b]4;2;rgb:00/cd/00\a\x1b]4;99;red\a\x1bP>|WezTerm 1\x1b\\\x1b[6;20;10t" +
		"\x1b[?69;2$y\x1b[?2026;0$y\x1bP1+r524742=38\x1b\\\x1b[?62;22;52c")
	for decoder := new(uv.EventDecoder); len(replies) > 0; {
		n, reply := decoder.Decode(replies)
		got.learn(reply)
		replies = replies[n:]
	}
	want := facts{
		host:      term.Host{Background: term.RGB(255, 255, 0xee), Palette: [16]term.Color{2: term.RGB(0, 0xcd, 0)}, CellWidth: 10, CellHeight: 20},
		abilities: paint.Abilities{Profile: colorprofile.TrueColor, Margins: true},
		name:      "wezterm 1", clipboard: true,
	}
	if *got != want {
		t.Errorf("got  %+v\nwant %+v", *got, want)
	}
}

func TestNotificationSuitsTheTerminalAndHoldsOnlyText(t *testing.T) {
	items := []sessions.InboxItem{{Role: "qa", Kind: sessions.ItemQuestion, Text: "a;b\a\x1b\\\nmore"}, {}}
	const text = "qa (question): a,b␇␛\\, and 1 more\x1b\\"
	for terminal, want := range map[string]string{
		"kitty(0.40)": "\x1b]99;;caucus: " + text, "iterm.app": "\x1b]9;caucus: " + text, "foot": "\x1b]777;notify;caucus;" + text, "xterm": "",
	} {
		if got := notification(terminal, items); got != want {
			t.Errorf("%s: got %q, want %q", terminal, got, want)
		}
	}
}

func TestPatchIsLaidOutWithFilesAndLineNumbers(t *testing.T) {
	diff := worktree.Diff{
		Files: []worktree.FileChange{{Path: "a.go", Status: worktree.Modified, Added: 1, Deleted: 1}, {Path: "b.png", Status: worktree.Added, Binary: true}},
		Patch: "diff --git a/a.go b/a.go\nindex 1..2\n--- a/a.go\n+++ b/a.go\n@@ -7,2 +9,2 @@\n same\n--- gone\n+\x1b[2Jxxxxxxxxxxxxxxxxxxx▌ forged\n" +
			"diff --git a/b.png b/b.png\nnew file mode 100644\nBinary files differ\n",
	}
	doc := layOut(colorPatch(diff, look.NewTheme(term.Host{})), 30)
	var rows []string
	for i := range doc.text.Len() {
		rows = append(rows, string(doc.text.AppendText(nil, i)))
	}
	const want = `▌ a.go  modified +1 -1
      @@ -7,2 +9,2 @@
    9  same
      --- gone
   10 +␛[2Jxxxxxxxxxxxxxxxxxxx
▌ forged

▌ b.png  added, binary`
	if got := strings.Join(rows, "\n"); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := fmt.Sprint(doc.files, doc.fileAt(5), doc.lineAt(0), doc.lineAt(3), doc.lineAt(5), doc.lineAt(7)); got != "[0 7] 0 9 10 10 0" {
		t.Errorf("got %s", got)
	}
}
