package term_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"caucus/term"
	"caucus/term/termtest"
)

var grids = []term.GridKind{term.GridNative, term.GridVT10x}

// probe is a terminal that keeps its replies and events.
type probe struct {
	*term.Terminal
	t       *testing.T
	replies string
	events  []term.Event
}

func newProbe(t *testing.T, o term.Options) *probe {
	p := &probe{t: t}
	o.Reply = func(b []byte) { p.replies += string(b) }
	o.Notify = func(e term.Event) { p.events = append(p.events, e) }
	p.Terminal = term.New(o)
	return p
}

func sized(t *testing.T, cols, rows int) *probe {
	return newProbe(t, term.Options{Cols: cols, Rows: rows, History: 1000})
}

func (p *probe) write(output string) {
	p.t.Helper()
	feed(p.Terminal, []byte(output))
	if err := p.Check(); err != nil {
		p.t.Fatalf("after %.500q: %v", output, err)
	}
}

// readEverything calls every reader, and checks that none returns more than fits.
func (p *probe) readEverything() {
	p.t.Helper()
	p.write("")
	cols, rows := p.Size()
	p.TextSince(p.Mark())
	if s := p.Snapshot(); s.Len()-s.ScreenTop() != rows || len(s.Row(0, nil).Cells) > cols || len(p.Text().Rows) != rows {
		p.t.Fatalf("a reader disagrees with the size %dx%d", cols, rows)
	}
	p.View(func(v term.View) {
		if row := v.Row(v.Cursor().Y); len(row.Cells) > cols {
			p.t.Fatalf("%d cells in %d columns", len(row.Cells), cols)
		}
	})
}

// wantScreen takes the rows in termtest's notation, joined by "|", without blank ones at the end.
func (p *probe) wantScreen(want string) {
	p.t.Helper()
	if got := strings.TrimRight(strings.Join(termtest.Capture(p.Terminal).Rows, "|"), "|"); got != want {
		p.t.Errorf("screen:\n got %q\nwant %q", got, want)
	}
}

func (p *probe) wantSince(m term.Mark, want string) {
	p.t.Helper()
	if got, complete := p.TextSince(m); got != want || !complete {
		p.t.Fatalf("text (complete: %v):\n got %q\nwant %q", complete, got, want)
	}
}

// csi lets tests write ^ for ESC [.
func csi(s string) string { return strings.ReplaceAll(s, "^", "\x1b[") }

func TestDrawing(t *testing.T) {
	for _, c := range []struct{ name, output, want string }{
		{"wrap", "abcdefgh", "abcdef|gh"},
		{"a full row does not wrap yet", "abcdef\r\nx", "abcdef|x"},
		{"no wrap", "^?7labcdefgh", "abcdeh"},
		{"reverse wrap", "^?45habcdefg\b\bX", "abcdeX|g"},
		{"insert mode", "abcde\r^4hXY", "XYabcd"},
		{"newline mode", "^20ha\nb", "a|b"},
		{"insert, delete and erase characters", "abcdef^2G^2@\nx^A^P^X", "a  cd| x"},
		{"erase keeps only the background", "abc^2G^1;4;41m^K", "a«bg=1»     "},
		{"erase above", "ab\r\ncd\r\nef^2;1H^1J", "| d|ef"},
		{"region", "1\r\n2\r\n3\r\n4^2;3r^3H\nx", "1|3|x|4"},
		{"reverse index in a region", "1\r\n2\r\n3\r\n4^2;3r^2H\x1bMx", "1|x|2|4"},
		{"insert and delete lines", "1\r\n2\r\n3\r\n4^H^2L^4H^M", "||1"},
		{"region larger than the screen", "1\r\n2^1;30r^S", "2"},
		{"origin", "^2;3r^?6h^1;2Ha^9;1Hb", "| a|b"},
		{"tab stops", "^3g^3G\x1bH\r\ta\tb", "  a  b"},
		{"back tab", "^3G\x1bH^6G^Za", "  a"},
		{"line drawing", "\x1b(0lqk\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐q│x"},
		{"repeat", "a^2b漢^b", "aaa⟦漢⟧|⟦漢⟧"},
		{"saved cursor", "^1ma\x1b7^m^3;3Hb\x1b8c", "«bold»ac||  b"},
		{"alternate screen", "main^?1049h^Halt^?1049l!", "main!"},
		{"leaving an alternate screen that is not showing", "a\x1b7^?1049lb", "ab"},
		{"reset", "^41m^?1049h^2;3rx\x1bcy", "y"},
		{"private sequences are not SGR or restore", "^1ma^>4;2m^>5u^?u^<ub", "«bold»ab"},
		{"cancelled sequence", "^3\x18a\x1b]0;x\x1ab", "ab"},
		{"strings are swallowed", "a\x1b_Gi=1\x1b\\b\x1bPq#0\x1b\\c\x1b]0;✳ x\ad", "abcd"},
		{"invalid UTF-8 and C1", "a\xffb\xe2\x9cc\u009b", "a\ufffdb\ufffd\ufffdc"},

		{"attributes", "^1;2;3;5;7;8;9;53ma^22;23;25;27;28;29;55mb", "«bold dim italic blink reverse hidden strike overline»a«»b"},
		{"colours", "^31;102ma^38;5;200;48;2;0;0;7mb^39;49mc", "«fg=1 bg=10»a«fg=200 bg=#000007»b«»c"},
		{"colon colours", "^1;38:2::1:2:3;48:2:4:5:6;3ma^0;38:5:9mb", "«fg=#010203 bg=#040506 bold italic»a«fg=9»b"},
		{"underlines", "^4:3;58;2;1;4;7ma^59;21mb^4:0mc", "«underline=3 ul=#010407»a«underline=2»b«»c"},
		{"link with a semicolon", "\x1b]8;id=1;http://a/b;c\x1b\\a^mb\x1b]8;;\ac", "«link=http://a/b;c»ab«»c"},
		{"link with a C1 control", "\x1b]8;;a\u009cb\ax", "«link=a%C2%9Cb»x"},

		{"left half overwritten", "漢字\rx", "x ⟦字⟧"},
		{"right half overwritten", "漢字^2Gx", " x⟦字⟧"},
		{"halves erased", "漢字漢^2G^2X", "    ⟦漢⟧"},
		{"wide pushed off the edge", "abcd漢\r^@", " abcd"},
		{"wide at the edge", "abcde漢", "abcde|⟦漢⟧"},
		{"combining marks", "e\u0301\u0302漢\u0301x^1m\u0301", "⟨e\u0301\u0302⟩⟦漢\u0301⟧⟨x\u0301⟩"},
		{"mark after a move", "ab^2G\u0301", "⟨a\u0301⟩b"},
		// Emulators differ here. These are the widths that the agent CLIs assume.
		{"emoji sequences", "❤️👩‍💻🇯🇵👍🏽1️⃣🇯🇵🇯", "⟦❤️⟧⟦👩‍💻⟧⟦🇯🇵⟧|⟦👍🏽⟧⟦1️⃣⟧⟦🇯🇵⟧|🇯"},
		{"code points placed one by one", "👍^3G🏽", "⟦👍⟧⟦🏽⟧"},
		{"text symbols stay narrow", "✳⚠❯●a\ufe0f", "✳⚠❯●⟨a\ufe0f⟩"},
		{"emoji that grows at the edge", "abcde❤️x", "abcde|⟦❤️⟧x"},
		{"flag at the edge", "abcde🇯🇵x", "abcde|⟦🇯🇵⟧x"},
		{"joined emoji at the edge", "abcd👩‍💻x", "abcd⟦👩‍💻⟧|x"},
		{"emoji that grows over text", "abcd\r❤️", "⟦❤️⟧cd"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := sized(t, 6, 4)
			p.write(csi(c.output))
			p.wantScreen(c.want)
		})
	}
}

func TestQueries(t *testing.T) {
	host := term.Host{Foreground: term.RGB(1, 2, 3), Background: term.RGB(255, 250, 240), CellWidth: 8, CellHeight: 16}
	host.Palette[1] = term.RGB(0xaa, 0, 0)
	for _, c := range []struct{ query, want string }{
		{"^c^>c", "^?62;22;52c^>1;10;0c"},
		{"^>0q", "\x1bP>|caucus\x1b\\"},
		{"^5n─^6n", "^0n^1;2R"},
		{"^5;9r^?6h^2;3H^6n^?6n", "^2;3R^?2;3R"},
		{"^?u^>5u^?u^=2;2u^?u^<u^?u", "^?0u^?5u^?7u^?0u"},
		{"^>4;2m^?4m", "^>4;2m"},
		{"^?2026$p^?2004h^?2004$p^?1007$p^?2027$p", "^?2026;2$y^?2004;1$y^?1007;1$y^?2027;3$y"},
		{"^?1016$p^8$p^4$p", "^?1016;0$y^8;0$y^4;2$y"},
		{"^14t^16t^18t", "^4;384;640t^6;16;8t^8;24;80t"},
		{"^?996n", "^?997;2n"},
		{"\x1b]10;?\a\x1b]11;?\x1b\\", "\x1b]10;rgb:0101/0202/0303\a\x1b]11;rgb:ffff/fafa/f0f0\x1b\\"},
		{"\x1b]4;1;?;196;?\a", "\x1b]4;1;rgb:aaaa/0000/0000\a\x1b]4;196;rgb:ffff/0000/0000\a"},
		{"\x1b]7501;?\a", "\x1b]7501;?\x1b\\"},
		{"\x1bP+q436f;7a7a\x1b\\", "\x1bP1+r436F=323536\x1b\\\x1bP0+r\x1b\\"},
		{"^5 q\x1bP$q q\x1b\\\x1bP$qrm -rf\x1b\\", "\x1bP1$r5 q\x1b\\\x1bP0$r\x1b\\"},
		{"\x1b]52;c;?\a\x1b]0;ls\a^21t\x1b_Gi=31,a=q\x1b\\\x1b]1337;Capabilities\a\x1b]99;i=a:p=?;\a", ""},
	} {
		p := sized(t, 80, 24)
		p.SetHost(host)
		if p.write(csi(c.query)); p.replies != csi(c.want) {
			t.Errorf("%q: got %q, want %q", c.query, p.replies, csi(c.want))
		}
	}
}

func TestUnknownColoursAreNotGuessed(t *testing.T) {
	p := sized(t, 80, 24)
	p.write(csi("\x1b]11;?\a^?996n^?2031h"))
	p.SetHost(term.Host{Background: term.RGB(255, 255, 255)})
	p.SetHost(term.Host{Background: term.RGB(0, 0, 0)})
	if want := csi("^?997;2n^?997;1n"); p.replies != want {
		t.Errorf("got %q, want only the changes of scheme %q", p.replies, want)
	}
}

func TestEvents(t *testing.T) {
	p := sized(t, 80, 24)
	p.write("\x1b]0;✳ a;b\u009b\a\x1b]2;✳ a;b\a\a\x1b]7501;state=idle:app=codex\x1b\\\x1b]9;4;1;50\a\x1b]9;done\a" +
		"\x1b]777;notify;build;ok\a\x1b]99;e=1;aGk=\a\x1b]52;c;YQpi\a" + csi("^22t\x1b]2;vim\a^23t"))
	want := []term.Event{
		{Kind: term.EventTitle, Text: "✳ a;b"},
		{Kind: term.EventBell},
		{Kind: term.EventStatus, Text: "state=idle:app=codex"},
		{Kind: term.EventNotification, Text: "done"},
		{Kind: term.EventNotification, Text: "build: ok"},
		{Kind: term.EventNotification, Text: "hi"},
		{Kind: term.EventClipboard, Text: "a\nb"},
		{Kind: term.EventTitle, Text: "vim"},
		{Kind: term.EventTitle, Text: "✳ a;b"},
	}
	if !slices.Equal(p.events, want) || p.Title() != "✳ a;b" {
		t.Errorf("title %q, events:\n got %v\nwant %v", p.Title(), p.events, want)
	}
}

func TestModes(t *testing.T) {
	for _, grid := range grids {
		p := newProbe(t, term.Options{Cols: 80, Rows: 24, Grid: grid})
		for _, step := range []struct {
			output string
			want   term.Modes
		}{
			{"^?1;2004;1004h\x1b=^>5u^>4;2m^?1007l", term.Modes{AppCursor: true, AppKeypad: true, BracketedPaste: true, Focus: true, KittyFlags: 5, ModifyOtherKeys: 2}},
			{"^!p^?2004;1004l^>4m^?1049h^?1000;1002;1006h", term.Modes{AltScreen: true, Mouse: term.MouseDrag, MouseSGR: true}},
			{"^>7u^?1049l^?1000;1006l", term.Modes{KittyFlags: 5}},
			{"^?1049h\x1bc", term.Modes{AltScroll: true}},
		} {
			if p.write(csi(step.output)); p.Modes() != step.want {
				t.Errorf("%s after %q:\n got %+v\nwant %+v", grid, step.output, p.Modes(), step.want)
			}
		}
	}
}

func TestTextTellsDimFromSolid(t *testing.T) {
	p := sized(t, 8, 3)
	p.write(csi("> ^2mTry 漢^22m!^?25l"))
	s := p.Text()
	want := []term.TextRow{{Text: "> Try 漢", Solid: ">", Wrapped: true}, {Text: "!", Solid: "!"}, {}}
	if !slices.Equal(s.Rows, want) || s.CursorRow != 1 || s.CursorCol != 1 || s.CursorVisible {
		t.Errorf("got %+v, want rows %+v and a hidden cursor at 1,1", s, want)
	}
}

func TestViewShowsOnlyWholeFrames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := sized(t, 200, 50)
		frame := func(letter string) []byte {
			return []byte(csi("^?2026h^2J^H" + strings.Repeat("^38;5;1m"+letter, 200*50) + "^?2026l"))
		}
		feed(p.Terminal, frame("a"))
		before := termtest.Capture(p.Terminal)
		// Each write ends inside a frame, so a viewer that waited for a gap would never paint.
		stream := slices.Concat(frame("b"), frame("c")[:50_000])
		for chunk := range slices.Chunk(stream, ptyRead) {
			feed(p.Terminal, chunk)
			shown := termtest.Capture(p.Terminal)
			if len(slices.Compact(slices.Clone(shown.Rows))) != 1 || shown.Cursor != before.Cursor || !p.Text().Partial {
				t.Fatalf("a partial frame shows: %.300v", shown)
			}
		}
		if row := termtest.Capture(p.Terminal).Rows[0]; !strings.HasSuffix(row, "bbb") {
			t.Fatalf("the last whole frame does not show: %q", row)
		}

		var until time.Time
		p.View(func(v term.View) { until, _ = v.Held() })
		time.Sleep(time.Until(until))
		if row := termtest.Capture(p.Terminal).Rows[0]; !strings.HasSuffix(row, "ccc") || p.Text().Partial {
			t.Fatalf("an unclosed frame did not time out: %q", row)
		}
	})
}

func TestFindScroll(t *testing.T) {
	for output, want := range map[string]term.Scroll{
		"^6H\n\n":       {Top: 0, Bottom: 6, Lines: 2},
		"^2;5r^2H\x1bM": {Top: 1, Bottom: 5, Lines: -1},
		"^3Hx":          {},
	} {
		p := sized(t, 5, 6)
		var before, after []term.Stamp
		p.View(func(v term.View) { before = v.Stamps(nil) })
		p.write(csi(output))
		p.View(func(v term.View) { after = v.Stamps(nil) })
		if got, found := term.FindScroll(before, after); got != want || found != (want.Lines != 0) {
			t.Errorf("%q: got %+v, %v, want %+v", output, got, found, want)
		}
	}
}

func TestParseGridKind(t *testing.T) {
	for name, want := range map[string]term.GridKind{"": term.GridNative, "Native": term.GridNative, "VT10X": term.GridVT10x, "xterm": ""} {
		if got, err := term.ParseGridKind(name); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}

func TestVT10xAgreesOnWhatItSupports(t *testing.T) {
	var lines strings.Builder
	for i := range 20 {
		fmt.Fprintf(&lines, "line %d is long enough to wrap\r\n", i)
	}
	for _, output := range []string{
		lines.String(),
		"^31;42ma^7mb^0;1;3;4mc^0;38;5;99;48;2;1;2;3md^m\x1b(0q\x1b(B",
		"1\r\n2\r\n3\r\n4^2;3r^3H\nx^r^;5Hy^99999@^>1u^>4;2mz",
		"main^?1049l^?1049h^Halt^?1049l\r\né^6n",
	} {
		options := term.Options{Cols: 12, Rows: 4, History: 100}
		want := play(t, options, [][]byte{[]byte(csi(output))})
		options.Grid = term.GridVT10x
		got := play(t, options, slices.Collect(slices.Chunk([]byte(csi(output)), 1)))
		if !slices.Equal(got.History, want.History) || got.Replies != want.Replies || got.Screen.Cursor != want.Screen.Cursor {
			t.Errorf("%q:\n got %+v\nwant %+v", output, got, want)
		}
	}
}
