package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// text makes seeded output that compresses about as well as logs and prose do.
type text struct {
	*rand.Rand

	vocabulary []string
	common     *rand.Zipf
}

func newText(seed uint64) *text {
	const letters = "eeeeeeetttttaaaaooooiiiinnnnsssshhhrrrddllcumwfgypbvk_./"
	t := &text{Rand: rand.New(rand.NewPCG(seed, 0)), vocabulary: make([]string, 4000)}
	for i := range t.vocabulary {
		word := make([]byte, 2+t.IntN(8))
		for j := range word {
			word[j] = letters[t.IntN(len(letters))]
		}
		t.vocabulary[i] = string(word)
	}
	t.common = rand.NewZipf(t.Rand, 1.1, 2, uint64(len(t.vocabulary)-1))
	return t
}

// words returns exactly width columns.
func (t *text) words(width int) []byte {
	var out []byte
	for len(out) < width {
		out = append(append(out, t.vocabulary[t.common.Uint64()]...), ' ')
	}
	return out[:width]
}

func (t *text) logLine() []byte {
	return fmt.Appendf(nil, "%08d %s\n", t.IntN(1e8), t.words(30+t.IntN(140)))
}

func (t *text) number() []byte { return fmt.Appendln(nil, t.IntN(1e7)) }

func (t *text) colourLine() (out []byte) {
	for range 4 + t.IntN(12) {
		out = fmt.Appendf(out, "\x1b[38;2;%d;%d;%dm%s", t.IntN(256), t.IntN(256), t.IntN(256), t.words(3+t.IntN(10)))
	}
	return append(out, "\x1b[0m\n"...)
}

func (t *text) wideLine() (out []byte) {
	others := []string{"😀", "🚀", "✅", "⚠️", "👩‍💻", "、", "。", " ok ", "한", "の"}
	for range 20 + t.IntN(50) {
		if t.IntN(8) == 0 {
			out = append(out, others[t.IntN(len(others))]...)
		} else {
			out = append(out, string(0x4e00+rune(t.common.Uint64()))...)
		}
	}
	return append(out, '\n')
}

// historyLine fills most of a row in the smallest of 16 panels, in two colours.
func (t *text) historyLine() []byte {
	return fmt.Appendf(nil, "\x1b[3%dm%06d\x1b[m %s\n", 1+t.IntN(6), t.IntN(1e6), t.words(30+t.IntN(10)))
}

// highlightedLine is as long, in the true colours that agent CLIs give code.
func (t *text) highlightedLine() (out []byte) {
	theme := []string{"215;119;87", "153;153;153", "177;185;249", "78;186;101", "255;193;7", "248;248;242"}
	for range 4 {
		out = fmt.Appendf(out, "\x1b[38;2;%sm%s", theme[t.IntN(len(theme))], t.words(8+t.IntN(4)))
	}
	return append(out, "\x1b[39m\n"...)
}

// frames redraws as Ink does for an agent CLI: it erases upwards and prints every row again, in a
// synchronized update. The spinner changes in each frame, and one frame in every so many adds a line.
func (t *text) frames(width, height, every int) func() []byte {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	newLine := func() []byte {
		return fmt.Appendf(nil, "\x1b[38;5;%dm●\x1b[39m %s\n", t.IntN(256), t.words(width/2+t.IntN(width/2-3)))
	}
	lines, count := make([][]byte, min(height-2, 30)), 0
	for i := range lines {
		lines[i] = newLine()
	}
	return func() []byte {
		if count++; count%every == 0 {
			lines = append(lines[1:], newLine())
		}
		return fmt.Appendf(nil, "\x1b[?2026h%s\x1b[2K\x1b[G%s\x1b[1;35m%c\x1b[22;39m Working \x1b[2m(%d tokens)\x1b[22m\x1b[?2026l",
			strings.Repeat("\x1b[2K\x1b[1A", len(lines)), bytes.Join(lines, nil), spinner[count%len(spinner)], count*7)
	}
}

// pace is a kind of output that a player prints at a steady rate.
type pace string

const (
	pacedLines  pace = "lines"
	pacedFrames pace = "frames"
	pacedChurn  pace = "churn" // frames in which every row changes
)

func (p pace) source(t *text, width, height int) func() []byte {
	switch p {
	case pacedFrames:
		return t.frames(width, height, 4)
	case pacedChurn:
		return t.frames(width, height, 1)
	default:
		return t.logLine
	}
}

// workload is output for a flood, in pieces that can go to different panels.
type workload struct {
	name   string
	pieces func(b *bench) [][]byte
	// scrolls says that it is only lines and colours, so that the history must end with its text.
	scrolls bool
}

const floodBytes = 16e6

func generated(name string, bytes int, scrolls bool, source func(*text) func() []byte) workload {
	return workload{name, func(b *bench) (pieces [][]byte) {
		for next, size := source(newText(b.seed)), 0; size < bytes; size += len(pieces[len(pieces)-1]) {
			pieces = append(pieces, next())
		}
		return pieces
	}, scrolls}
}

var (
	ascii   = generated("ASCII", floodBytes, true, func(t *text) func() []byte { return t.logLine })
	colour  = generated("true colour", floodBytes, true, func(t *text) func() []byte { return t.colourLine })
	wide    = generated("CJK", floodBytes, true, func(t *text) func() []byte { return t.wideLine })
	redraws = generated("redraws", floodBytes, false, func(t *text) func() []byte { return t.frames(cols*3/4, rows-2, 4) })
	short   = generated("short lines", floodBytes/4, true, func(t *text) func() []byte { return t.number })

	recordings = workload{name: "recordings", pieces: func(b *bench) (pieces [][]byte) {
		var all [][]byte
		for _, cli := range []string{"claude", "codex", "gemini", "opencode"} {
			for _, path := range must(filepath.Glob(filepath.Join(b.source, "term", "testdata", cli+"-*.raw"))) {
				all = append(all, must(os.ReadFile(path)))
			}
		}
		if len(all) == 0 {
			failf("%s has no recordings", b.source)
		}
		for range floodBytes / len(bytes.Join(all, nil)) {
			pieces = append(pieces, all...)
		}
		newText(b.seed).Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
		return pieces
	}}
)

// histories is enough lines to fill the histories of 16 panels.
func histories(name string, line func(*text) []byte) workload {
	return workload{name: name, pieces: func(b *bench) (lines [][]byte) {
		for t := newText(b.seed); len(lines) < 16*(historyRows+rows); {
			lines = append(lines, line(t))
		}
		return lines
	}}
}

// deal shares a workload among panels, in a file for each, and returns the files and their total size in MB.
func (b *bench) deal(w workload, panels int) (files []string, megabytes float64) {
	for i := range panels {
		files = append(files, filepath.Join(b.dir, fmt.Sprintf("%s %d of %d", w.name, i, panels)))
	}
	if _, err := os.Stat(files[0]); err != nil {
		hands := make([][]byte, panels)
		for i, piece := range w.pieces(b) {
			hands[i%panels] = append(hands[i%panels], piece...)
		}
		for i, hand := range hands {
			check(os.WriteFile(files[i], hand, 0o600))
		}
	}
	for _, file := range files {
		megabytes += float64(must(os.Stat(file)).Size()) / 1e6
	}
	return files, megabytes
}
