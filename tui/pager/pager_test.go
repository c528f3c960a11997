package pager

import (
	"fmt"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"

	"caucus/layout"
	"caucus/term"
	"caucus/tui/keys"
)

func open(cols, rows int, text string) *Pager {
	screen := term.New(term.Options{Cols: cols, Rows: rows, History: 10000})
	_, _ = screen.Write([]byte(strings.ReplaceAll(text, "\n", "\r\n")))
	return AtNewest(screen.Snapshot(), layout.Rect{X: 5, Y: 1, Cols: cols, Rows: rows})
}

func numbered(n int) string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprint("line ", i)
	}
	return strings.Join(lines, "\n")
}

// press types text, in which the code points of package uv stand for their keys.
func press(p *Pager, codes ...rune) (last Result) {
	for _, code := range codes {
		key := uv.Key{Code: code}
		if code >= ' ' && code < uv.KeyExtended {
			key.Text = string(code)
		}
		last = p.Press(keys.Key{Key: key})
	}
	return last
}

func typeIn(p *Pager, text string) Result { return press(p, []rune(text)...) }

func marked(p *Pager) string {
	var text []byte
	for _, row := range p.Layer().Rows {
		for _, c := range row {
			if c.Style.Attrs&term.Reverse != 0 {
				text = c.AppendText(text)
			}
		}
	}
	return string(text)
}

func TestKeysScroll(t *testing.T) {
	p := open(20, 10, numbered(100))
	for _, step := range []struct {
		key rune
		top int
	}{
		{'j', 90}, {'k', 89}, {uv.KeyUp, 88}, {uv.KeyDown, 89}, {uv.KeyPgUp, 79}, {uv.KeyPgDown, 89},
		{'g', 0}, {'k', 0}, {'G', 90}, {uv.KeyHome, 0}, {uv.KeyEnd, 90},
	} {
		if result := press(p, step.key); p.Top() != step.top || result != (Result{}) {
			t.Fatalf("after %q the top is %d, want %d", step.key, p.Top(), step.top)
		}
	}
	if !press(p, 'q').Close || !press(p, uv.KeyEscape).Close {
		t.Error("q and Escape must close")
	}
}

func TestSearchGoesBackInTimeAndRoundTheEnds(t *testing.T) {
	p := open(20, 10, numbered(100))
	for _, step := range [][2]string{{"/e 7\r", "line 79"}, {"n", "line 78"}, {"NN", "line 7"}, {"n", "line 79"}} {
		if typeIn(p, step[0]); typeIn(p, "vy").Copy != step[1] || !p.inView(p.Mark()) {
			t.Fatalf("after %q the mark is on row %d, want %s", step[0], p.Mark(), step[1])
		}
	}
	if typeIn(p, "/Line\r").Problem == "" {
		t.Error("a capital must make the search exact")
	}
}

func TestMatchesFollowWrapsInAnyCase(t *testing.T) {
	p := open(8, 4, "界界界ÉTOILE x\nÉTO\nILE")
	if result := typeIn(p, "/étoile\r"); result.Problem != "" || marked(p) != "ÉTOILE" {
		t.Errorf("%+v, and %q is marked", result, marked(p))
	}
}

func TestSelectionByKeys(t *testing.T) {
	p := open(20, 3, numbered(10)+"\n")
	if got := typeIn(p, "vkvkkky").Copy; got != "line 5\nline 6\nline 7\nline 8" {
		t.Errorf("copied %q", got)
	}
	if typeIn(p, "v\x1b").Close || marked(p) != "" {
		t.Error("Escape must only cancel a selection")
	}
}

func TestDragCopiesWrappedWideTextExactly(t *testing.T) {
	p := open(7, 5, "ab日本語の文章です\nnext   line")
	p.StartDrag(5+3, 1) // the right half of 日
	p.Drag(99, 1+3)
	if shown, got := marked(p), p.TakeSelection(); got != "日本語の文章です\nnext   " || !strings.HasPrefix(shown, "日本") {
		t.Errorf("showed %q and copied %q", shown, got)
	}
}

func BenchmarkSearchFullHistory(b *testing.B) {
	p := open(200, 50, strings.Repeat(strings.Repeat("Some Words ", 15)+"\n", 10000))
	for b.Loop() {
		typeIn(p, "/absent\r")
	}
}
