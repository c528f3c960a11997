package term_test

import (
	"testing"

	"caucus/term"
	"caucus/term/termtest"
)

// The expected screens use the emoji widths that the agent CLIs assume, not xterm.js's own.
func TestRecordingsMatchAnIndependentEmulator(t *testing.T) {
	for _, rec := range termtest.Recordings(t) {
		t.Run(rec.Name, func(t *testing.T) {
			vt := term.New(term.Options{Cols: rec.Cols, Rows: rec.Rows, History: 1000})
			for _, step := range rec.Steps {
				feed(vt, step.Output)
				if diff := termtest.Diff(termtest.Capture(vt), step.Want); diff != "" {
					t.Fatalf("at byte %d: %s", step.End, diff)
				}
			}
		})
	}
}

func TestVT10xPlaysTheRecordings(t *testing.T) {
	matched, total := 0, 0
	for _, rec := range termtest.Recordings(t) {
		p := newProbe(t, term.Options{Cols: rec.Cols, Rows: rec.Rows, History: 100, Grid: term.GridVT10x})
		for _, step := range rec.Steps {
			p.write(string(step.Output))
			if total++; termtest.Diff(termtest.Capture(p.Terminal), step.Want) == "" {
				matched++
			}
		}
	}
	t.Logf("vt10x matches %d of %d screens", matched, total)
	if matched < total/10 {
		t.Error("that is fewer than vt10x's own gaps explain")
	}
}
