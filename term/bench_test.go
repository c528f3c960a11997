package term_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"caucus/term"
	"caucus/term/termtest"
)

const (
	benchCols, benchRows = 200, 50
	fullHistory          = 10_000
	ptyRead              = 4096 // what one read from a busy PTY returns
)

// A workload appends about one line or frame of output.
type workload struct {
	name string
	next func(out []byte, rng *rand.Rand) []byte
}

var vocabulary = strings.Fields(`the of and to in is that for it with as was on be at by this had not are but from or have an
	they which one you were all we can there been if more when will would who so no func return error string context
	package import struct interface buffer request handler session worktree commit branch terminal history cursor
	resize timeout failed passed running warning compile main.go:42 0x7f3a91 1024 37ms 2.5s [INFO] [DEBUG] => := {} ()`)

func appendWords(out []byte, rng *rand.Rand, width int) []byte {
	for end := len(out) + width; len(out) < end; {
		out = append(append(out, vocabulary[rng.IntN(len(vocabulary))]...), ' ')
	}
	return out
}

func asciiLine(out []byte, rng *rand.Rand) []byte {
	out = fmt.Appendf(out, "%08d ", rng.IntN(1e8))
	return append(appendWords(out, rng, 20+rng.IntN(150)), "\r\n"...)
}

func colourLine(out []byte, rng *rand.Rand) []byte {
	for range 4 + rng.IntN(10) {
		out = fmt.Appendf(out, "\x1b[38;2;%d;%d;%dm", rng.IntN(256), rng.IntN(256), rng.IntN(256))
		out = appendWords(out, rng, 6)
	}
	return append(out, "\x1b[0m\r\n"...)
}

func wideLine(out []byte, rng *rand.Rand) []byte {
	emoji := []string{"😀", "🚀", "✅", "⚠️", "👍🏽", "👩‍💻", "🇯🇵", " ", " ok "}
	for range 20 + rng.IntN(70) {
		if rng.IntN(10) == 0 {
			out = append(out, emoji[rng.IntN(len(emoji))]...)
		} else {
			out = append(out, string(0x4e00+rng.Int32N(3000))...)
		}
	}
	return append(out, "\r\n"...)
}

// inkFrame erases the last frame upwards and draws the next, as Ink does.
func inkFrame(out []byte, rng *rand.Rand) []byte {
	const lines = 30
	out = append(out, "\x1b[?2026h"+strings.Repeat("\x1b[2K\x1b[1A", lines)+"\x1b[2K\x1b[G"...)
	for range lines {
		out = fmt.Appendf(out, "\x1b[2m│\x1b[22m \x1b[38;5;%dm●\x1b[39m ", rng.IntN(256))
		out = append(appendWords(out, rng, 40+rng.IntN(100)), "\r\n"...)
	}
	return append(out, "\x1b[?2026l"...)
}

// overwriteFrame draws over the last frame without erasing it first, as full-screen programs do.
func overwriteFrame(out []byte, rng *rand.Rand) []byte {
	for y := range benchRows {
		out = fmt.Appendf(out, "\x1b[%d;1H\x1b[1;3%dm●\x1b[m ", y+1, rng.IntN(8))
		out = append(appendWords(out, rng, 40+rng.IntN(100)), "\x1b[K"...)
	}
	return out
}

var workloads = []workload{
	{"ascii", asciiLine}, {"truecolor", colourLine}, {"cjk", wideLine}, {"ink", inkFrame}, {"overwrite", overwriteFrame},
}

func (w workload) generate(count int) (out []byte) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range count {
		out = w.next(out, rng)
	}
	return out
}

// ofSize returns whole lines or frames, about size bytes in all.
func (w workload) ofSize(size int) []byte { return w.generate(size * 100 / len(w.generate(100))) }

func feed(vt *term.Terminal, output []byte) {
	for chunk := range slices.Chunk(output, ptyRead) {
		_, _ = vt.Write(chunk) // it never fails
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure reports CPU time too, which includes the collector and suffers less from a busy machine.
func measure(b *testing.B, size int, run func()) {
	b.SetBytes(int64(size))
	b.ReportAllocs()
	start := cpuTime(b)
	for b.Loop() {
		run()
	}
	b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*size), "cpu-ms/MB")
}

func BenchmarkWrite(b *testing.B) {
	for _, grid := range []term.GridKind{term.GridNative, term.GridVT10x} {
		for _, w := range workloads {
			b.Run(fmt.Sprint(grid, "/", w.name), func(b *testing.B) {
				// A new terminal each time, so that filling its history is paid for.
				output := w.ofSize(16 << 20)
				measure(b, len(output), func() {
					feed(term.New(term.Options{Cols: benchCols, Rows: benchRows, History: fullHistory, Grid: grid}), output)
				})
			})
		}
		b.Run(fmt.Sprint(grid, "/recordings"), func(b *testing.B) {
			recordings, size := termtest.Recordings(b), 0
			var terminals []*term.Terminal
			for _, rec := range recordings {
				size += len(rec.Output)
				terminals = append(terminals, term.New(term.Options{Cols: rec.Cols, Rows: rec.Rows, History: fullHistory, Grid: grid}))
			}
			measure(b, size, func() {
				for i, rec := range recordings {
					feed(terminals[i], rec.Output)
				}
			})
		})
	}
}

func filled(w workload, lines int) *term.Terminal {
	vt := term.New(term.Options{Cols: benchCols, Rows: benchRows, History: fullHistory})
	feed(vt, w.generate(lines))
	return vt
}

// rested has a full history, and has had the time to compress it.
func rested() *term.Terminal {
	vt := filled(workloads[1], fullHistory+benchRows)
	time.Sleep(time.Second)
	return vt
}

func BenchmarkFullHistory(b *testing.B) {
	vt := rested()
	b.Run("resize", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			vt.Resize(benchCols>>(i%2*2), benchRows>>(i%2*2))
		}
	})
	for _, cols := range []int{benchCols, benchCols / 4} {
		vt := rested()
		vt.Resize(cols, benchRows)
		b.Run(fmt.Sprint("snapshot/", cols), func(b *testing.B) {
			for b.Loop() {
				vt.Snapshot()
			}
		})
	}
	b.Run("scrollback", func(b *testing.B) {
		vt := rested()
		for b.Loop() {
			vt.Scrollback()
		}
	})
	b.Run("text", func(b *testing.B) {
		vt := rested()
		for b.Loop() {
			vt.Text()
		}
	})
}
