package term_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"caucus/term"
	"caucus/term/termtest"
)

// numbered returns the lines from first to last, joined by sep.
func numbered(first, last int, sep string) string {
	var lines []string
	for i := first; i <= last; i++ {
		lines = append(lines, fmt.Sprint("line ", i))
	}
	return strings.Join(lines, sep)
}

func TestHistoryKeepsExactlyItsLimit(t *testing.T) {
	p := newProbe(t, term.Options{Cols: 20, Rows: 5, History: 3000})
	p.write(numbered(1, 20_000, "\r\n") + "\r\n")
	kept := p.Mark()
	frozen := p.Snapshot()
	p.write(numbered(20_001, 23_005, "\r\n"))
	p.wantSince(kept, numbered(20_001, 23_005, "\n"))

	p.write("\r\nline 23006")
	want := numbered(20_002, 23_006, "\n")
	if text, complete := p.TextSince(kept); complete || text != want || p.Scrollback() != want {
		t.Errorf("after eviction: complete %v, text starts %.30q", complete, text)
	}
	if got := string(frozen.AppendText(nil, 0)); got != "line 16997" || frozen.ScreenTop() != 3000 {
		t.Errorf("the snapshot changed: it starts with %q and has %d history rows", got, frozen.ScreenTop())
	}
}

func TestTopAnchoredRegionFeedsTheHistory(t *testing.T) {
	p := sized(t, 20, 6)
	p.write(csi("^6Hcomposer^1;4r" + numbered(1, 300, "\r\n") + "^2S^r"))
	p.wantSince(term.Mark{}, numbered(1, 300, "\n")+"\n\n\n\ncomposer")
}

func TestOtherScrollingStaysOutOfTheHistory(t *testing.T) {
	for _, setup := range []string{"^?1049h", "^2;6r^2H"} {
		p := sized(t, 20, 6)
		if p.write(csi(setup + numbered(1, 50, "\r\n"))); p.Snapshot().ScreenTop() != 0 {
			t.Errorf("%q: history holds %q", setup, p.Scrollback())
		}
	}
}

func TestClearingLosesNoText(t *testing.T) {
	p := sized(t, 20, 6)
	p.write("before\r\n")
	turn := p.Mark()
	p.write(csi(numbered(1, 9, "\r\n") + "^H^2J^3Jafter"))
	p.wantScreen("after")
	p.wantSince(turn, numbered(1, 9, "\n")+"\nafter")
}

func TestMarkCoversTextDrawnAboveTheCursor(t *testing.T) {
	for _, lines := range []int{1, 30} {
		p := sized(t, 20, 8)
		p.write("old answer\r\n-----\r\n> prompt\r\n-----\r\n")
		turn := p.Mark()
		p.write(csi("^3A^J" + numbered(1, lines, "\r\n")))
		p.Mark()
		p.Resize(5, 8)
		p.wantSince(turn, numbered(1, lines, "\n"))
	}
}

func TestResize(t *testing.T) {
	p := sized(t, 10, 3)
	p.write(csi("one\r\n^1m漢字漢字漢字^m\r\n$ "))
	p.Resize(5, 3)
	p.wantScreen("«bold»⟦漢⟧⟦字⟧|«bold»⟦漢⟧⟦字⟧|$")
	p.write(csi("^?1049hfull screen"))
	p.Resize(12, 4)
	p.write(csi("^?1049lls"))
	p.wantScreen("one|«bold»⟦漢⟧⟦字⟧⟦漢⟧⟦字⟧⟦漢⟧⟦字⟧|$ ls")
}

func TestResizeKeepsTheCursorAfterAnEditedPrompt(t *testing.T) {
	p := sized(t, 10, 3)
	p.write("xbcd \rabcd ")
	p.Resize(4, 3)
	p.write("e")
	p.wantScreen("abcd| e")
}

func TestShrinkingToNothingKeepsAFullHistory(t *testing.T) {
	p := newProbe(t, term.Options{Cols: 12, Rows: 40, History: 1500})
	p.write(numbered(1, 5000, "\r\n"))
	want := p.Scrollback()
	p.Resize(1, 1)
	p.Resize(12, 1200)
	if p.write(""); p.Scrollback() != want {
		t.Errorf("scrollback changed: %.50q", p.Scrollback())
	}
}

func TestSnapshotKeepsStylesAcrossWidths(t *testing.T) {
	p := sized(t, 10, 1)
	p.write(csi("\x1b]8;;u\a^31mab❤️cd\x1b]8;;\a^44m^K^m\r\n"))
	p.Resize(3, 1)
	want := []string{"«fg=1 link=u»abtrue", "«fg=1 link=u»⟦❤️⟧ctrue", "«fg=1 link=u»d«bg=4»  false"}
	if got := describeAll(p.Snapshot())[:3]; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadersRunBesideTheWriter(t *testing.T) {
	p := sized(t, 20, 5)
	var readers sync.WaitGroup
	readers.Go(func() {
		for range 50 {
			lines := strings.Split(strings.TrimSpace(p.Scrollback()), "\n")
			if !slices.IsSorted(lines[:len(lines)-1]) {
				t.Error("a reader saw rows out of order")
			}
			termtest.Capture(p.Terminal)
		}
	})
	feed(p.Terminal, []byte(numbered(100_000, 150_000, "\r\n")))
	readers.Wait()
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// heapOf returns the memory that build's terminal holds once its output has stopped for a while.
func heapOf(t *testing.T, build func() *term.Terminal) (bytes int) {
	synctest.Test(t, func(*testing.T) {
		before := liveHeap()
		vt := build()
		time.Sleep(time.Minute)
		bytes = liveHeap() - before
		runtime.KeepAlive(vt)
	})
	return bytes
}

func TestFullHistoryFitsItsBudget(t *testing.T) {
	const budget = 900_000
	for _, w := range workloads[:2] {
		for _, lines := range []int{fullHistory + benchRows, 4 * fullHistory} {
			size := heapOf(t, func() *term.Terminal { return filled(w, lines) })
			if t.Logf("%s, %d lines: %d bytes", w.name, lines, size); size > budget {
				t.Errorf("%s, %d lines: %d bytes, budget %d", w.name, lines, size, budget)
			}
		}
	}
}

func TestCellSize(t *testing.T) {
	if size := unsafe.Sizeof(term.Cell{}); size > 24 {
		t.Errorf("a cell takes %d bytes", size)
	}
}

func TestSteadyOutputDoesNotAllocate(t *testing.T) {
	for _, w := range workloads {
		synctest.Test(t, func(t *testing.T) { // the clock stands still, so the flood never ends
			vt := term.New(term.Options{Cols: benchCols, Rows: benchRows, History: 500})
			output := w.ofSize(256 << 10)
			run := func() {
				feed(vt, output)
				vt.View(func(v term.View) { v.Row(0) })
			}
			for range 40 { // until every row has held a long line
				run()
			}
			// The count is the whole process's, and earlier tests leave timers behind, so the best of three counts.
			if allocs := min(testing.AllocsPerRun(5, run), testing.AllocsPerRun(5, run), testing.AllocsPerRun(5, run)); allocs > 0 {
				t.Errorf("%s: %v allocations for %d bytes", w.name, allocs, len(output))
			}
		})
	}
}

func TestHostileOutputStaysSmall(t *testing.T) {
	const budget = 1 << 20
	link := "\x1b]8;;" + strings.Repeat("u", 2000)
	for name, c := range map[string]struct {
		start, repeated string
		times           int
	}{
		"endless OSC":        {"\x1b]0;", "title", 1 << 20},
		"endless DCS":        {"\x1bP", "data", 1 << 20},
		"endless parameters": {"^", "99999999999;", 1 << 16},
		"endless marks":      {"e", "\u0301\u200d", 1 << 16},
		"huge counts":        {"", "x^999999999b^999999999I^999999999@^999999999L^999999999S^999999999P", 500},
		"stacks":             {"", "^>1u^22t", 1 << 16},
		"a link per cell":    {"", link + "1\ax" + link + "2\ay", 2000},
		"invalid UTF-8":      {"", "\xff\xc0\x80\xed\xa0\x80", 1 << 14},
	} {
		size := heapOf(t, func() *term.Terminal {
			p := newProbe(t, term.Options{Cols: 20, Rows: 5, History: 100})
			feed(p.Terminal, []byte(csi(c.start)+strings.Repeat(csi(c.repeated), c.times)))
			p.write("\x18\x1bcok")
			p.wantScreen("ok")
			return p.Terminal
		})
		if size > budget {
			t.Errorf("%s: holds %d bytes", name, size)
		}
	}
}
