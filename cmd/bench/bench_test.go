package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"caucus/term"
)

func TestMarksCountOnlyWhenAllHaveArrived(t *testing.T) {
	first, second := string(panelMarks), string(panelMarks+1)
	done := sees(panelMarks, panelMarks+1)
	for _, chunk := range []string{"text " + second, second + first[:1]} {
		if done([]byte(chunk)) {
			t.Fatalf("done after %q, with a mark to come", chunk)
		}
	}
	if !done([]byte(first[1:] + " more")) {
		t.Error("a mark that was split between two reads was missed")
	}
}

func TestNoWorkloadHoldsAMark(t *testing.T) {
	source := newText(1)
	samples := recordings.pieces(&bench{source: "../.."})[:100]
	for range 1000 {
		samples = append(samples, source.logLine(), source.colourLine(), source.wideLine(), source.historyLine(), source.highlightedLine())
	}
	for _, sample := range append(samples, source.frames(cols, rows, 1)()) {
		for _, r := range string(sample) {
			if r >= panelMarks && r < panelMarks+markRoom || r >= keyMarks && r < keyMarks+26 {
				t.Fatalf("a workload prints %q", r)
			}
		}
	}
}

func TestAHistoryMustBeFullAndExact(t *testing.T) {
	printed := newText(1).lines(historyRows+rows, (*text).colourLine)
	screen := term.New(term.Options{Cols: 70, Rows: rows, History: historyRows})
	_, _ = screen.Write([]byte(strings.ReplaceAll(printed, "\n", "\r\n") + string(panelMarks))) // it never fails
	kept := strings.Split(screen.Scrollback(), "\n")
	if err := checkHistory(strings.Join(kept, "\n"), printed); err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(kept[100:], func(row string) bool { return len(row) > 60 }) + 100
	for name, damaged := range map[string][]string{
		"a lost row":    slices.Delete(slices.Clone(kept), at, at+1),
		"a doubled row": slices.Insert(slices.Clone(kept), at, kept[at]),
		"a lost byte":   slices.Replace(slices.Clone(kept), at, at+1, kept[at][:20]+kept[at][21:]),
		"too few rows":  kept[100:],
	} {
		if checkHistory(strings.Join(damaged, "\n"), printed) == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestTargetsFollowTheBetterPeer(t *testing.T) {
	cost, speed := row{"cost", third, false}, row{"speed", nearBare, true}
	for _, c := range []struct {
		row     row
		figures map[string]series
		want    string
	}{
		{cost, map[string]series{native: {50, 9, 1}, tmux: {60}, zellij: {30}}, "a third: 10.0 yes"},
		{cost, map[string]series{native: {11}, tmux: {60}, zellij: {30}}, "a third: 10.0 **no**"},
		{cost, map[string]series{native: {11}, tmux: {60}}, "a third: 20.0 yes"},
		{cost, map[string]series{native: {1, math.NaN(), 1}, tmux: {60}}, "a third: 20.0 **no**"},
		{cost, map[string]series{native: {1}}, "a third unknown"},
		{speed, map[string]series{native: {84}, bare: {100}}, "85% of bare: 85.0 **no**"},
		{speed, map[string]series{native: {86}, bare: {100}}, "85% of bare: 85.0 yes"},
	} {
		all := results{}
		for name, figures := range c.figures {
			all[cell{c.row.label, name}] = figures
		}
		if got := strings.Join(all.judge(c.row), " "); got != c.want {
			t.Errorf("%v: got %q, want %q", c.figures, got, c.want)
		}
	}
}

func TestGoBenchmarksBecomeRows(t *testing.T) {
	got := benchmarkRows("goos: linux\nBenchmarkSend/pool=3-2   \t      50\t  12500000 ns/op\t  140.2 tasks/s\nPASS\n")
	want := table{{"Send/pool=3", "12.5 ms", "", ""}, {"Send/pool=3", "140 tasks/s", "130", "yes"}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
}
