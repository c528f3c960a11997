package paint

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/colorprofile"

	"caucus/layout"
	"caucus/term"
	"caucus/term/termtest"
)

// easel is a painter whose terminal is an emulator behind a pipe.
type easel struct {
	*Painter

	tb   testing.TB
	size layout.Size
	pipe *os.File
	host *term.Terminal
	// distort changes bytes on their way, to play a terminal that measures text differently.
	distort *strings.Replacer
}

func newEasel(tb testing.TB, cols, rows int) *easel {
	tb.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		tb.Fatal(err)
	}
	e := &easel{tb: tb, size: layout.Size{Cols: cols, Rows: rows}, pipe: r, host: term.New(term.Options{Cols: cols, Rows: rows})}
	if e.Painter, err = New(w); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		r.Close()
		e.Close("")
		w.Close()
	})
	e.Send("\x1b[?7l\x1b[?25l")
	return e
}

// show paints layers with the focus on the first live one.
func (e *easel) show(layers ...Layer) {
	frame := Frame{Size: e.size, Layers: layers, Abilities: Abilities{Profile: colorprofile.TrueColor}}
	for _, layer := range layers {
		if layer.Live != nil && frame.Focus == nil {
			frame.Focus = layer.Live.Term
		}
	}
	e.Show(frame)
}

// read gives the host all that has been sent so far, and returns it.
func (e *easel) read() string {
	const mark = "\x1b]0;mark\a"
	e.Send(mark)
	sent := e.readUntil(mark)
	return strings.Replace(sent, mark, "", 1)
}

func (e *easel) readUntil(text string) string {
	e.tb.Helper()
	var sent []byte
	buffer := make([]byte, 4<<10)
	_ = e.pipe.SetReadDeadline(time.Now().Add(time.Minute))
	for !bytes.Contains(sent, []byte(text)) {
		n, err := e.pipe.Read(buffer)
		if err != nil {
			e.tb.Fatalf("waiting for %q: %v", text, err)
		}
		sent = append(sent, buffer[:n]...)
	}
	if e.distort != nil {
		_, _ = e.distort.WriteString(e.host, string(sent))
	} else {
		_, _ = e.host.Write(sent)
	}
	return string(sent)
}

// settle paints what is waiting for the next frame, without waiting for it.
func (e *easel) settle() (sent string) {
	for behind := true; behind; sent += e.read() {
		e.locked(func() {
			behind, e.othersDue = e.tty.behind, time.Time{}
			e.paintFrame()
		})
	}
	return sent
}

// program is a panel's screen.
type program struct {
	Live

	changed func()
}

func newProgram(cols, rows int) *program {
	p := &program{}
	p.Term = term.New(term.Options{Cols: cols, Rows: rows})
	p.Watch = func(changed func()) func() {
		p.changed = changed
		return func() { p.changed = nil }
	}
	return p
}

func (p *program) print(text string) {
	if _, _ = p.Term.Write([]byte(text)); p.changed != nil {
		p.changed()
	}
}

func (p *program) at(x, y int) Layer {
	cols, rows := p.Term.Size()
	return Layer{Rect: layout.Rect{X: x, Y: y, Cols: cols, Rows: rows}, Live: &p.Live}
}

func cellsOf(t *term.Terminal) (rows [][]term.Cell) {
	t.View(func(v term.View) {
		cols, height := v.Size()
		for y := range height {
			rows = append(rows, make([]term.Cell, cols))
			copy(rows[y], v.Row(y).Cells)
		}
	})
	return rows
}

func (e *easel) backdrop(glyph string) Layer {
	p := newProgram(e.size.Cols, e.size.Rows)
	p.print(strings.Repeat(glyph, e.size.Cols*e.size.Rows))
	return Layer{Rect: p.at(0, 0).Rect, Rows: cellsOf(p.Term)}
}

func TestRecordingsShowOnTheOuterTerminalAsTheyShould(t *testing.T) {
	for i, recording := range termtest.Recordings(t) {
		margin := i % 2 * 3 // without one, the terminal itself scrolls
		e := newEasel(t, recording.Cols+2*margin, recording.Rows+2)
		p := newProgram(recording.Cols, recording.Rows)
		e.show(e.backdrop("#"), p.at(margin, 1))
		for _, step := range recording.Steps {
			p.print(string(step.Output))
			e.settle()
			if diff := termtest.Diff(termtest.CaptureArea(e.host, margin, 1, recording.Cols, recording.Rows), step.Want); diff != "" {
				t.Fatalf("%s at byte %d: %s", recording.Name, step.End, diff)
			}
		}
	}
}

func randomOutput(random *rand.Rand) string {
	pieces := []string{
		"a", "word ", "          ", "界面", "é", "e\u0301", "✻", "❤️", "👩‍👩‍👧", "🇯🇵.", "─────", "\r\n", "\r\n", "\r\n\r\n\r\n", "\x1bM", "\x1b[K", "\x1b[J",
		"\x1b[m", "\x1b[m", "\x1b[1;31m", "\x1b[2;7m", "\x1b[22m", "\x1b[44m", "\x1b[4:3;58;5;9m", "\x1b[4m", "\x1b[38;2;1;2;3;101m", "\x1b[39;3;9m",
		"\x1b]8;id=1;http://a\a", "\x1b]8;;\a", "\x1b[2L", "\x1b[M", "\x1b[2P", "\x1b[3@", "\x1b[12X", "\x1b[2;6r", "\x1b[r", "\x1b[2S", "\x1b[T",
		"\x1b[?1049h", "\x1b[?1049l", "\x1b[?25l", "\x1b[?25h", fmt.Sprintf("\x1b[%d;%dH", random.IntN(12), random.IntN(30)),
	}
	var out strings.Builder
	for range random.IntN(25) {
		out.WriteString(pieces[random.IntN(len(pieces))])
	}
	return out.String()
}

// composite is what layers should look like, worked out cell by cell.
func composite(size layout.Size, layers []Layer) (rows []string) {
	for y := range size.Rows {
		cells, owners := make([]term.Cell, size.Cols), make([]int, size.Cols+1)
		for i, layer := range layers {
			if !layer.Rect.Contains(layer.Rect.X, y) {
				continue
			}
			source := layer.Rows
			if layer.Live != nil {
				source = cellsOf(layer.Live.Term)
			}
			for x := layer.Rect.X; x < min(layer.Rect.X+layer.Rect.Cols, size.Cols); x++ {
				cells[x], owners[x] = source[y-layer.Rect.Y][x-layer.Rect.X], i+1
			}
		}
		for x, c := range cells {
			if c.Width() == 2 && owners[x+1] != owners[x] || c.Width() == 0 && (x == 0 || owners[x-1] != owners[x]) {
				cells[x] = term.Cell{}
			}
		}
		rows = append(rows, termtest.Describe(cells))
	}
	return rows
}

func TestAnySequenceOfFramesReproducesTheGrids(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		e := newEasel(t, 31, 14)
		programs := []*program{newProgram(31, 9), newProgram(14, 7), newProgram(9, 4)}
		var layers []Layer
		for step := range 60 {
			if step == 0 || random.IntN(8) == 0 {
				layers = []Layer{e.backdrop("界")}
				for _, p := range programs {
					if r := p.at(0, 0).Rect; random.IntN(3) > 0 {
						layers = append(layers, p.at(random.IntN(e.size.Cols-r.Cols+1), random.IntN(e.size.Rows-r.Rows+1)))
					}
				}
				e.show(layers...)
			}
			for _, p := range programs {
				if random.IntN(4) == 0 {
					e.ExpectEcho()
				}
				p.print(randomOutput(random))
			}
			e.settle()
			got := termtest.Screen{Rows: termtest.Capture(e.host).Rows}
			if diff := termtest.Diff(got, termtest.Screen{Rows: composite(e.size, layers)}); diff != "" {
				t.Fatalf("seed %d, step %d: %s", seed, step, diff)
			}
		}
	}
}

func TestBordersStayPutWhateverWidthTheHostGivesAnEmoji(t *testing.T) {
	for name, distort := range map[string]*strings.Replacer{
		"as we do":       nil,
		"VS16 is narrow": strings.NewReplacer("\ufe0f", ""),
		"nothing joins":  strings.NewReplacer("\u200d", "", "🇯🇵", "😀😀"),
		"symbols wide":   strings.NewReplacer("✻", "😀"),
	} {
		e := newEasel(t, 20, 5)
		e.distort = distort
		p := newProgram(8, 5)
		e.show(e.backdrop("|"), p.at(1, 0))
		p.print(strings.Repeat("x", 40))
		e.settle()
		p.print("\x1b[H❤️ab界❤️\r\nabcdef👩‍👩‍👧\r\nabcdef🇯🇵\r\nabcdefg✻\r\nabcdef界")
		e.settle()
		for y, row := range cellsOf(e.host) {
			body, border := termtest.Describe(row[1:9]), termtest.Describe(row[9:])
			if border != strings.Repeat("|", 11) || strings.Contains(body, "x") || y == 0 && row[3].Rune() != 'a' {
				t.Errorf("%s, row %d: %s", name, y, termtest.Describe(row))
			}
		}
	}
}

func TestHiddenCursorStaysOnItsCellWhileANeighbourStreams(t *testing.T) {
	e := newEasel(t, 41, 12)
	focused, neighbour := newProgram(20, 12), newProgram(20, 12)
	focused.print("\x1b[?25l\x1b[5 q\x1b[6;11H")
	e.show(e.backdrop("|"), focused.at(21, 0), neighbour.at(0, 0))
	for i := range 30 {
		neighbour.print(fmt.Sprint("line ", i, "\r\n"))
		e.settle()
		e.host.View(func(v term.View) {
			if want := (term.Cursor{X: 31, Y: 5, Shape: 5}); v.Cursor() != want {
				t.Errorf("frame %d: got %+v, want %+v", i, v.Cursor(), want)
			}
		})
	}
}

func TestHalfASynchronizedUpdateNeverShows(t *testing.T) {
	e := newEasel(t, 200, 50)
	p := newProgram(200, 50)
	e.show(p.at(0, 0))
	e.read()
	for _, letter := range []string{"A", "B"} {
		began := time.Now()
		update := "\x1b[?2026h\x1b[H\x1b[2J" + strings.Repeat("\x1b[32;1m"+letter, 200*50)
		for ; len(update) > 0; update = update[min(4096, len(update)):] {
			e.ExpectEcho()
			p.print(update[:min(4096, len(update))])
			// On a loaded machine the update may rightly have timed out.
			if sent := e.settle(); sent != "" && time.Since(began) < time.Second {
				t.Fatalf("sent part of an update: %.80q", sent)
			}
		}
		p.print("\x1b[?2026l")
		sent := e.settle()
		if shown := strings.Count(e.host.Scrollback(), letter); shown != 200*50 || !strings.HasSuffix(sent, "\x1b[?2026l") && time.Since(began) < time.Second {
			t.Errorf("%d cells show after %.80q", shown, sent)
		}
	}
	p.print("\x1b[?2026h\x1b[H\x1b[2Jabandoned")
	e.readUntil("abandoned")
}

func TestStalledTerminalBlocksNothingAndCatchesUp(t *testing.T) {
	e := newEasel(t, 200, 50)
	p := newProgram(200, 50)
	e.show(p.at(0, 0))
	for i := range 60 {
		e.ExpectEcho()
		p.print("\x1b[H" + strings.Repeat(string(rune('a'+i%26)), 200*50))
	}
	p.print("\x1b[H\x1b[2JTHE-END")
	if sent := e.readUntil("THE-END"); len(sent) > 200<<10 {
		t.Errorf("%d bytes had queued up", len(sent))
	}
	e.settle()
	if diff := termtest.Diff(termtest.Capture(e.host), termtest.Capture(p.Term)); diff != "" {
		t.Error(diff)
	}
}

func TestDeadTerminalIsReported(t *testing.T) {
	e := newEasel(t, 10, 2)
	e.pipe.Close()
	e.show(e.backdrop("x"))
	if err := <-e.Failed(); err == nil {
		t.Error("no error")
	}
}

func TestABusyNeighbourIsPaintedLaterButByItself(t *testing.T) {
	e := newEasel(t, 200, 50)
	focused, neighbour := newProgram(20, 50), newProgram(180, 50)
	e.show(focused.at(0, 0), neighbour.at(20, 0))
	e.locked(func() {
		_, _ = neighbour.Term.Write(bytes.Repeat([]byte("x"), 180*50)) // it never fails
		e.panes[1].dirty.Store(true)
		e.othersDue = time.Time{}
		e.paintFrame()
		if pause := e.othersDue.Sub(e.lastFrame); pause <= backgroundInterval || pause > slowestInterval {
			t.Errorf("after a large frame the neighbour waits %v", pause)
		}
	})
	neighbour.print("\x1b[HLAST")
	focused.print("first")
	e.readUntil("LAST")
}

func TestHiddenAndIdlePanelsCostNothing(t *testing.T) {
	e := newEasel(t, 20, 5)
	hidden, shown := newProgram(20, 5), newProgram(20, 5)
	e.show(hidden.at(0, 0))
	e.show(shown.at(0, 0))
	shown.print("text")
	e.settle()
	e.show(shown.at(0, 0))
	if sent := e.read(); hidden.changed != nil || sent != "" {
		t.Errorf("sent %q; watching the hidden panel: %v", sent, hidden.changed != nil)
	}
	e.locked(func() {
		if !e.due.IsZero() {
			t.Error("a timer is running")
		}
	})
}

func TestEchoIsOneByteAtOnceWithoutAllocating(t *testing.T) {
	e := newEasel(t, 200, 50)
	p := newProgram(200, 50)
	e.show(p.at(0, 0))
	e.read()
	key := []byte("k")
	allocations := testing.AllocsPerRun(99, func() {
		e.ExpectEcho()
		_, _ = p.Term.Write(key)
		p.changed()
	})
	if sent := e.read(); sent != strings.Repeat("k", 100) || allocations > 0 {
		t.Errorf("%v allocations a key, and sent %q", allocations, sent)
	}
}

func TestScrollingSendsOnlyTheNewLine(t *testing.T) {
	for _, c := range []struct {
		x    int
		want string
	}{
		{0, "\x1b[1;20r\x1b[1;1H\x1b[1M\x1b[r\x1b[20;1Hnew"},
		{10, "\x1b[?69h\x1b[11;50s\x1b[1;20r\x1b[1;11H\x1b[1M\x1b[s\x1b[?69l\x1b[r\x1b[20;11Hnew"},
	} {
		e := newEasel(t, 40+c.x, 20)
		p := newProgram(40, 20)
		for i := range 20 {
			p.print("\r\n" + strings.Repeat(string(rune('a'+i)), 39))
		}
		e.Show(Frame{Size: e.size, Layers: []Layer{p.at(c.x, 0)}, Focus: p.Term, Abilities: Abilities{Margins: true, Synchronized: true}})
		e.read()
		p.print("\r\nnew")
		if sent := e.settle(); sent != "\x1b[?2026h"+c.want+"\x1b[?2026l" {
			t.Errorf("at column %d: sent %q", c.x, sent)
		}
	}
}

func TestLargerPanelIsClippedAroundItsCursor(t *testing.T) {
	e := newEasel(t, 10, 4)
	p := newProgram(60, 30)
	e.show(Layer{Rect: layout.Rect{Cols: 10, Rows: 4}, Live: &p.Live})
	for _, place := range []string{"\x1b[30;50H", "\x1b[12;1H", "\x1b[1;33H"} {
		p.print(place + "here")
		e.settle()
		if screen := e.host.Text(); !screen.CursorVisible || !strings.HasSuffix(screen.Rows[screen.CursorRow].Text, "here") {
			t.Errorf("after %q: %+v", place, screen)
		}
	}
}

func TestColoursDegradeToTheProfile(t *testing.T) {
	p := newProgram(1, 1)
	p.print("\x1b[1;4:3;38;2;255;0;0;48;2;30;30;30mx")
	for profile, want := range map[colorprofile.Profile]string{
		colorprofile.TrueColor: "\x1b[1;4:3;38;2;255;0;0;48;2;30;30;30m",
		colorprofile.ANSI256:   "\x1b[1;4;38;5;196;48;5;234m",
		colorprofile.ANSI:      "\x1b[1;4;91;40m",
		colorprofile.ASCII:     "\x1b[1;4m",
	} {
		if got := string(new(pen).change(nil, &cellsOf(p.Term)[0][0], profile)); got != want {
			t.Errorf("%v: got %q, want %q", profile, got, want)
		}
	}
}

func TestTextStaysVisibleInSixteenColours(t *testing.T) {
	for index := 16; index < 256; index++ {
		fg := term.Indexed(uint8(index))
		if got := inSixteenColors(term.Style{FG: fg}); got.FG == term.Indexed(0) {
			t.Errorf("colour %d turned black on the default background", index)
		}
		if got := inSixteenColors(term.Style{FG: fg, BG: term.Indexed(uint8(index - 1))}); got.FG == got.BG {
			t.Errorf("colour %d turned into its background", index)
		}
	}
}

func BenchmarkFrame(b *testing.B) {
	for name, line := range map[string]string{
		"ascii":      "%d the quick brown fox jumps over the lazy dog, again and again and again and again",
		"truecolour": strings.Repeat("\x1b[38;2;%[1]d;20;30mword \x1b[38;2;9;%[1]d;30mmore ", 18),
		"cjk":        "%d" + strings.Repeat("終端多重化", 18),
	} {
		b.Run(name, func(b *testing.B) {
			m, p := &mirror{abilities: Abilities{Profile: colorprofile.TrueColor}}, newProgram(200, 50)
			m.reset(layout.Size{Cols: 200, Rows: 50})
			n := &pane{term: p.Term, window: window{rect: p.at(0, 0).Rect}}
			var frames [7][]byte
			for i := range 50 * len(frames) {
				frames[i/50] = fmt.Appendf(frames[i/50], "\r\n"+strings.Repeat(" ", i%11)+line, i%256)
			}
			for i := 0; b.Loop(); i++ {
				_, _ = p.Term.Write(frames[i%len(frames)])
				m.out = m.out[:0]
				n.paint(m)
			}
			b.ReportMetric(float64(len(m.out)), "B/frame")
		})
	}
}
