package term_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"caucus/term"
	"caucus/term/termtest"
)

var (
	graphemes = []string{"a", "bc", "word ", "  x", "é", "e\u0301", "漢", "字字", "😀", "❤️", "👩‍💻", "🇯🇵", "👍🏽", "1️⃣"}
	styles    = []string{"\x1b[m", "\x1b[1;31m", "\x1b[48;2;1;2;3m", "\x1b[4:3;58:5:9m", "\x1b]8;id=a;http://b\a", "\x1b]8;;\x1b\\"}
	fragments = []string{
		"\r", "\n", "\r\n", "\r\n", "\b", "\t", "\x0e", "\x0f", "\x18", "\x7f", "\a", "\x1b", "\x1b[", "\x1b]", "\x1b\\",
		"\x1b7", "\x1b8", "\x1bD", "\x1bM", "\x1bH", "\x1bc", "\x1b#8", "\x1b(0", "\x1b(B", "\x1b)0", "\x1b[!p",
		"\x1b[4h", "\x1b[4l", "\x1b[6n", "\x1b[>1u", "\x1b]0;✳ title\a", "\x1bP+q4d73\x1b\\",
		"\u200d", "\ufe0f", "\u0301", "🇯", "🏽", "\u009b", "\xff", "\xe2\x9c", "\xf0\x9f", "\x80",
	}
)

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// randomOutput mixes text with whole and broken sequences.
func randomOutput(rng *rand.Rand, pieces int) (out []byte) {
	for range pieces {
		switch rng.IntN(10) {
		case 0, 1:
			out = append(out, pick(rng, fragments)...)
		case 2, 3:
			out = fmt.Appendf(out, "\x1b[%d;%d%c", rng.IntN(5), rng.IntN(12), pick(rng, []byte("@ABCDEFGHHIJKKLMPSTXZbdgrsu")))
		case 4:
			out = append(out, pick(rng, styles)...)
		case 5:
			out = fmt.Appendf(out, "\x1b[?%d%c", pick(rng, []int{6, 7, 25, 45, 47, 1048, 1049, 2026}), pick(rng, []byte("hll")))
		default:
			out = append(out, pick(rng, graphemes)...)
		}
	}
	return out
}

// outcome is everything that output can affect.
type outcome struct {
	Screen  termtest.Screen
	History []string
	Modes   term.Modes
	Replies string
	Events  []term.Event
}

func play(t *testing.T, options term.Options, writes [][]byte) outcome {
	t.Helper()
	p := newProbe(t, options)
	for _, data := range writes {
		_, _ = p.Write(data) // it never fails
	}
	p.write("\x1b[?2026l")
	return outcome{termtest.Capture(p.Terminal), describeAll(p.Snapshot()), p.Modes(), p.replies, p.events}
}

func describeAll(s *term.Snapshot) (rows []string) {
	for i := range s.Len() {
		row := s.Row(i, nil)
		rows = append(rows, fmt.Sprint(termtest.Describe(row.Cells), row.Wrapped))
	}
	return rows
}

func assertSplitsAgree(t *testing.T, options term.Options, output []byte, sizes ...int) {
	t.Helper()
	whole := play(t, options, [][]byte{output})
	for _, size := range sizes {
		if split := play(t, options, slices.Collect(slices.Chunk(output, size))); !reflect.DeepEqual(split, whole) {
			t.Fatalf("%+v, writes of %d bytes of %.2000q:\n got %+v\nwant %+v", options, size, output, split, whole)
		}
	}
}

func TestAnySplitGivesTheSameResult(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		options := term.Options{Cols: 1 + rng.IntN(14), Rows: 1 + rng.IntN(6), History: 30}
		assertSplitsAgree(t, options, randomOutput(rng, 150), 1, 2+rng.IntN(20))
	}
	for _, rec := range termtest.Recordings(t) {
		assertSplitsAgree(t, term.Options{Cols: rec.Cols, Rows: rec.Rows, History: 200}, rec.Output, 1, 2+rng.IntN(99))
	}
}

func TestInvariantsSurviveAnyOutputAndResize(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for i := range 300 {
		p := newProbe(t, term.Options{Cols: 9, Rows: 4, History: rng.IntN(20), Grid: grids[i%2]})
		for range 20 {
			p.write(string(randomOutput(rng, 20)))
			p.Resize(rng.IntN(14), rng.IntN(8))
			p.readEverything()
		}
	}
}

func TestReflowLosesNoText(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for range 100 {
		p := newProbe(t, term.Options{Cols: 2 + rng.IntN(30), Rows: 1 + rng.IntN(10), History: 5000})
		var all, sinceMark string
		var mark term.Mark
		for step := range 25 {
			for range rng.IntN(30) {
				text := pick(rng, graphemes)
				if rng.IntN(8) == 0 {
					text = "$\r\n"
				}
				feed(p.Terminal, []byte(pick(rng, styles)+text))
				all, sinceMark = all+text, sinceMark+text
			}
			if step == 10 {
				p.write("$\r\n")
				all, sinceMark, mark = all+"$\r\n", "", p.Mark()
			}
			p.Resize(1+rng.IntN(30), 1+rng.IntN(10))
			p.wantSince(term.Mark{}, strings.ReplaceAll(strings.TrimRight(all, " \r\n"), "\r", ""))
			p.wantSince(mark, strings.ReplaceAll(strings.TrimRight(sinceMark, " \r\n"), "\r", ""))
			if got, want := strings.Join(strings.Fields(p.Scrollback()), ""), strings.Join(strings.Fields(all), ""); got != want {
				t.Fatalf("scrollback:\n got %q\nwant %q", got, want)
			}
		}
	}
}

// A painter that trusts stamps, and scrolls its copy as FindScroll says, must end up with the screen.
func TestStampsAndScrollsReproduceTheScreen(t *testing.T) {
	const rows = 6
	rng := rand.New(rand.NewPCG(9, 10))
	for i := range 200 {
		p := newProbe(t, term.Options{Cols: 10, Rows: rows, Grid: grids[i%2]})
		stamps, painted := make([]term.Stamp, rows), make([]string, rows)
		for range 40 {
			feed(p.Terminal, randomOutput(rng, 6))
			p.View(func(v term.View) {
				if s, ok := term.FindScroll(stamps, v.Stamps(nil)); ok {
					scroll(stamps[s.Top:s.Bottom], s.Lines)
					scroll(painted[s.Top:s.Bottom], s.Lines)
				}
				for y := range rows {
					row := termtest.Describe(v.Row(y).Cells)
					if stamps[y] == v.Stamp(y) && painted[y] != row {
						t.Fatalf("row %d changed from %q to %q under one stamp", y, painted[y], row)
					}
					stamps[y], painted[y] = v.Stamp(y), row
				}
			})
		}
	}
}

func scroll[T any](rows []T, up int) {
	if up > 0 {
		clear(rows[copy(rows, rows[up:]):])
	} else {
		copy(rows[-up:], rows)
		clear(rows[:-up])
	}
}

func FuzzScanner(f *testing.F) {
	rng := rand.New(rand.NewPCG(11, 12))
	for range 20 {
		f.Add(randomOutput(rng, 40), uint8(rng.Uint32()), uint8(rng.Uint32()))
	}
	f.Fuzz(func(t *testing.T, output []byte, size, split uint8) {
		options := term.Options{Cols: 1 + int(size%16), Rows: 1 + int(size/32), History: 20}
		assertSplitsAgree(t, options, output, 1+int(split%16))
		for _, options.Grid = range grids {
			p := newProbe(t, options)
			p.write(string(output[:len(output)/2]))
			p.Resize(int(split%16), int(split/32))
			p.write(string(output[len(output)/2:]))
			p.readEverything()
		}
	})
}
