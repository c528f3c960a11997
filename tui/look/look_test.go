package look

import (
	"slices"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/roles/backend"
	"caucus/sessions"
	"caucus/term"
	"caucus/term/termtest"
	"caucus/tui/keys"
	"caucus/tui/paint"
)

var worker = sessions.PanelInfo{
	Role: "backend", CLI: "claude", State: sessions.StateWorking, Turns: 3, Branch: "caucus/abcd1234/backend-1", Added: 12, Deleted: 4,
	LastMessage: "All tests pass.", Conflicts: []string{"go.mod"},
	Usage: backend.Usage{InputTokens: 12000, OutputTokens: 900, ContextTokens: 42, ContextWindow: 100, CostUSD: 0.31},
}

func textOf(layer paint.Layer) string {
	var text []byte
	for _, row := range layer.Rows {
		for _, c := range row {
			text = c.AppendText(text)
		}
		text = append(text, '\n')
	}
	return string(text)
}

func team(n int) *sessions.Scene {
	return &sessions.Scene{Layout: layout.Tiled, Panels: slices.Repeat([]sessions.PanelView{{PanelInfo: worker}}, n)}
}

func TestTitleShowsWhatFits(t *testing.T) {
	theme := NewTheme(term.Host{})
	for width, want := range map[int]string{
		64: "─ 2 backend  claude ● working ────── 42% ctx · 12k tok · $0.31 ─",
		42: "─ 2 backend  claude ● working ── 42% ctx ─",
		26: "─ 2 backend  ● working ───",
		16: "─ 2 backend  ● ─",
	} {
		if got := ansi.Strip(theme.Title(1, worker, false, "", width)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAgentTextCannotRestyleOrOverwriteTheChrome(t *testing.T) {
	const hostile = "\x1b]8;;http://x\a\x1b[5m\r\x1b[H\u009b5m\u202e\nEND"
	theme, scene := NewTheme(term.Host{}), team(1)
	panel := &scene.Panels[0].PanelInfo
	scene.Topic, panel.Role, panel.Branch, panel.LastMessage, panel.Conflicts = hostile, hostile, hostile, hostile, []string{hostile}
	plan := layout.Arrange(layout.Spec{Panels: 1, Cols: 200, Rows: 20})
	line := layout.Rect{Cols: 200, Rows: 2}
	for _, layer := range []paint.Layer{
		Layer(line, theme.Title(0, *panel, true, "", 200)),
		Layer(line, theme.Status(scene, plan, "", nil, "Ctrl-A")),
		Layer(line, Lines(hostile, 200)...),
		theme.Transcript(scene, plan.Tiles[0].Body),
	} {
		described := ""
		for _, row := range layer.Rows {
			described += termtest.Describe(row)
		}
		if strings.Contains(described, "blink") || strings.Contains(described, "link=") || !strings.Contains(described, "␛]8;;http://x␇␛[5m␍") {
			t.Error(described)
		}
	}
}

func TestTranscriptShowsEveryFactOnANarrowTerminal(t *testing.T) {
	theme := NewTheme(term.Host{})
	for _, cols := range []int{80, 200} {
		text := textOf(theme.Transcript(team(3), layout.Rect{Cols: cols, Rows: 23}))
		for _, fact := range []string{"backend ", "working", " 3 ", "/backend-1", "+12 -4", "42% ctx", "conflicts: go.mod", "All tests pass."} {
			if strings.Count(text, fact) < 3 {
				t.Errorf("%q is missing:\n%s", fact, text)
			}
		}
	}
}

func TestStripShowsEveryState(t *testing.T) {
	theme := NewTheme(term.Host{})
	for _, n := range []int{5, 12, 30, 64, 200} {
		layer, areas := theme.Strip(team(n), layout.Arrange(layout.Spec{Panels: n, Cols: 80, Rows: 24}))
		if text := textOf(layer); strings.Count(text, "●") != n || slices.ContainsFunc(areas, layout.Rect.Empty) {
			t.Errorf("%d panels:\n%s", n, text)
		}
	}
}

func TestFieldEditsAndKeepsItsCaretInView(t *testing.T) {
	var f Field
	f.Insert("one two\r\nthree four")
	for _, key := range []uv.Key{{Code: 'w', Mod: uv.ModCtrl}, {Code: uv.KeyBackspace}, {Code: uv.KeyLeft}, {Code: '界', Text: "界"}} {
		f.Press(keys.Key{Key: key})
	}
	if view := ansi.Strip(f.View("> ", 14)); f.String() != "one two\nthre界e" || view != "> …wo↵thre界e" {
		t.Errorf("holds %q and shows %q", f.String(), view)
	}
}
