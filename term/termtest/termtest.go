// Package termtest holds recordings of real programs with the screens that an independent emulator,
// @xterm/headless, showed for them. The grid and whatever paints it are tested against the same ones.
//
// Where emulators differ on an emoji's width, the screens have the width that the agent CLIs assume:
// the emulator takes its widths from the string-width package.
package termtest

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caucus/term"
)

// Recording is what one program wrote to a terminal of one size.
type Recording struct {
	Name       string
	Cols, Rows int
	Output     []byte
	Steps      []Step
}

// Step is the part of a recording up to the next cut point, and the screen after it.
type Step struct {
	End int // the cut's offset in the recording
	// Output also closes any synchronized update, so that a term.View shows all of it.
	Output []byte
	Want   Screen
}

// Screen describes every cell. In a row, «…» starts a style, ⟦…⟧ is a wide cell and ⟨…⟩ is a narrow
// one with several code points. Plain blanks at the end are left out. The cursor has no shape.
type Screen struct {
	Rows   []string
	Cursor term.Cursor
}

// Recordings loads everything in term/testdata.
func Recordings(tb testing.TB) []Recording {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join(moduleRoot(tb), "term", "testdata", "*.raw"))
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no recordings found: %v", err)
	}
	recordings := make([]Recording, len(paths))
	for i, path := range paths {
		if err := recordings[i].load(strings.TrimSuffix(path, ".raw")); err != nil {
			tb.Fatalf("%v (docs/terminal.md says how to make golden files)", err)
		}
	}
	return recordings
}

func moduleRoot(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	tb.Fatalf("no go.mod above the working directory: %v", err)
	return ""
}

func (r *Recording) load(stem string) error {
	file, err := os.Open(stem + ".golden.gz")
	if err != nil {
		return err
	}
	defer file.Close()
	golden, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(golden).Decode(r)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", file.Name(), err)
	}
	r.Name = filepath.Base(stem)
	if r.Output, err = os.ReadFile(stem + ".raw"); err != nil {
		return err
	}
	start := 0
	for i, step := range r.Steps {
		r.Steps[i].Output = slices.Concat(r.Output[start:step.End], []byte("\x1b[?2026l"))
		start = step.End
	}
	return nil
}

// Capture describes a terminal's whole screen.
func Capture(t *term.Terminal) Screen {
	cols, rows := t.Size()
	return CaptureArea(t, 0, 0, cols, rows)
}

// CaptureArea describes part of a screen, such as a panel's body on the outer terminal.
// The cursor is counted from the area's corner.
func CaptureArea(t *term.Terminal, left, top, cols, rows int) (s Screen) {
	t.View(func(v term.View) {
		c := v.Cursor()
		s.Cursor = term.Cursor{X: c.X - left, Y: c.Y - top, Visible: c.Visible}
		for y := range rows {
			cells := v.Row(top + y).Cells
			s.Rows = append(s.Rows, Describe(cells[min(left, len(cells)):min(left+cols, len(cells))]))
		}
	})
	return s
}

// Describe writes one row in the notation of Screen.
func Describe(cells []term.Cell) string {
	var row []byte
	kept, current := 0, ""
	for _, c := range cells {
		if c.Width() == 0 {
			continue
		}
		if next := describeStyle(c); next != current {
			row, current = fmt.Appendf(row, "«%s»", next), next
		}
		switch {
		case c.Width() == 2:
			row = fmt.Appendf(row, "⟦%s⟧", c.AppendText(nil))
		case c.Marks() != "":
			row = fmt.Appendf(row, "⟨%s⟩", c.AppendText(nil))
		default:
			row = c.AppendText(row)
		}
		if current != "" || c.Rune() != ' ' || c.Marks() != "" {
			kept = len(row)
		}
	}
	return string(row[:kept])
}

func describeStyle(c term.Cell) string {
	words := appendColor(appendColor(nil, "fg", c.Style.FG), "bg", c.Style.BG)
	for bit, name := range [...]string{"bold", "dim", "italic", "blink", "reverse", "hidden", "strike", "overline"} {
		if c.Style.Attrs&(term.Bold<<bit) != 0 {
			words = append(words, name)
		}
	}
	if underline := c.Style.Attrs.Underline(); underline != term.NoUnderline {
		words = appendColor(append(words, fmt.Sprint("underline=", underline)), "ul", c.UnderlineColor())
	}
	if url := c.Link().URL; url != "" {
		words = append(words, "link="+url)
	}
	return strings.Join(words, " ")
}

func appendColor(words []string, name string, c term.Color) []string {
	if index, ok := c.Index(); ok {
		return append(words, fmt.Sprintf("%s=%d", name, index))
	}
	if r, g, b, ok := c.RGB(); ok {
		return append(words, fmt.Sprintf("%s=#%02x%02x%02x", name, r, g, b))
	}
	return words
}

// Diff describes the first difference between two screens, or returns "" if there is none.
func Diff(got, want Screen) string {
	if len(got.Rows) != len(want.Rows) {
		return fmt.Sprintf("got %d rows, want %d", len(got.Rows), len(want.Rows))
	}
	for y, row := range want.Rows {
		if got.Rows[y] != row {
			return fmt.Sprintf("row %d:\n got %q\nwant %q", y, got.Rows[y], row)
		}
	}
	if got.Cursor != want.Cursor {
		return fmt.Sprintf("cursor: got %+v, want %+v", got.Cursor, want.Cursor)
	}
	return ""
}
