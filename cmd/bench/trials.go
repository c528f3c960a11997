package main

import (
	"fmt"
	"log"
	"slices"
	"sync"
	"time"
)

// trial is one comparison of the contenders.
type trial struct {
	name   string
	panels int // the players to start; with none, run starts what it needs
	rows   []row
	floods bool // so that there is afterwork
	// run has the machine to itself. It returns what reads a figure for each row, which is called
	// once every contender has run and caucus has done the work that it puts off.
	run func(s *stage) (read func() []float64)
}

// afterwork is how long after a flood caucus may still compress its history and return memory.
const afterwork = 1800 * time.Millisecond

// row is one line of the comparison.
type row struct {
	label   string
	goal    goal
	hasBare bool
}

func trials() []trial {
	const key = "Key to glyph"
	return []trial{
		flood("flood/ascii", ascii, 1), flood("flood/colour", colour, 1), flood("flood/cjk", wide, 1), flood("flood/redraws", redraws, 1),
		flood("flood/short", short, 1), flood("flood/8", ascii, 8),
		replay(1, third), replay(8, third), replay(16, third), replay(64, noMoreThan(costLabel(recordings, 8), "no more than in 8")),
		{name: "keys/idle", panels: 1, run: keys(func(*stage) {}, 50), rows: []row{{key + ", idle: p50 ms", noSlower, true}}},
		{name: "keys/streaming", panels: 8, run: keys(func(s *stage) { s.stream(1, pacedLines, 60) }, 50), rows: []row{
			{label: key + ", 7 panels streaming: p50 ms", goal: noSlower},
		}},
		{name: "keys/flood", panels: 2, run: keys(floodNeighbour, 50, 95), rows: []row{
			{label: key + " beside a flood: p50 ms", goal: half}, {label: key + " beside a flood: p95 ms", goal: half},
		}},
		redrawing("steady/redraws", "16 panels redrawing at 30 Hz", pacedFrames),
		redrawing("steady/churn", "16 panels changing every row at 30 Hz", pacedChurn),
		{name: "steady/hidden", panels: 50, run: hidden, rows: []row{
			{label: "49 hidden panels at 60 Hz: % of a core", goal: ofContender(tmux, 0.5, "half of tmux")},
		}},
		{name: "idle/plain", panels: 16, floods: true, run: idle(histories("plain", (*text).historyLine)), rows: []row{
			{label: "16 full histories, mostly plain: PSS in MB", goal: third}, {label: "The same, less the pages of files", goal: third},
			{label: "16 idle panels: % of a core", goal: under(0.05)},
		}},
		{name: "idle/colour", panels: 16, floods: true, run: idle(histories("highlighted", (*text).highlightedLine)), rows: []row{
			{label: "16 full histories in true colour: PSS in MB", goal: third},
		}},
		{name: "launch", run: launch, rows: []row{{"Launch to first output: ms", ofContender(tmux, 3, "3 times tmux"), true}}},
	}
}

func known(figures ...float64) func() []float64 { return func() []float64 { return figures } }

func costLabel(w workload, panels int) string {
	if panels == 1 {
		return fmt.Sprintf("Flood, %s: CPU ms per MB", w.name)
	}
	return fmt.Sprintf("Flood, %s in %d panels: CPU ms per MB", w.name, panels)
}

func flood(name string, w workload, panels int) trial {
	t := trial{name: name, panels: panels, floods: true, rows: []row{{label: costLabel(w, panels), goal: third}}}
	if panels == 1 {
		t.rows = append(t.rows, row{fmt.Sprintf("Flood, %s: MB/s", w.name), nearBare, true})
	}
	t.run = func(s *stage) func() []float64 {
		files, megabytes := s.deal(w, panels)
		before := cpuTime(s.own)
		took := s.finish(files)
		return func() []float64 {
			cost := milliseconds(cpuTime(s.own)-before) / megabytes
			if w.scrolls && s.name == native {
				s.verify(files)
			}
			return []float64{cost, megabytes / took.Seconds()}
		}
	}
	return t
}

func replay(panels int, target goal) trial {
	t := flood(fmt.Sprint("recordings/", panels), recordings, panels)
	t.rows = []row{{label: t.rows[0].label, goal: target}}
	return t
}

func keys(background func(*stage), percentiles ...int) func(*stage) func() []float64 {
	return func(s *stage) func() []float64 {
		background(s)
		time.Sleep(100 * time.Millisecond)
		times := s.typeKeys(func(typed int) bool { return typed < 120 })
		s.finish(nil)
		var figures []float64
		for _, p := range percentiles {
			figures = append(figures, times.percentile(p))
		}
		return known(figures...)
	}
}

func floodNeighbour(s *stage) {
	files, _ := s.deal(ascii, 1)
	s.tell(1, order{File: files[0], Forever: true})
}

// steady lets panels stream, and watches once they are in their stride.
func steady(s *stage, first int, what pace, hz int) (load, traffic float64) {
	s.stream(first, what, hz)
	time.Sleep(250 * time.Millisecond)
	load, traffic = s.watch(1500 * time.Millisecond)
	s.finish(nil)
	return load, traffic
}

func redrawing(name, label string, what pace) trial {
	return trial{
		name: name, panels: 16, rows: []row{{label: label + ": % of a core", goal: half}, {label: label + ": KB/s sent", goal: half}},
		run: func(s *stage) func() []float64 { return known(steady(s, 0, what, 30)) },
	}
}

func hidden(s *stage) func() []float64 {
	s.tty.press(s.zoom[:1])
	s.rest() // zellij changes its mode in the background
	s.tty.timeKeys(s.zoom[1:], s.tty.lacks(s.markOf(1)))
	s.visible = 1
	s.rest()
	load, _ := steady(s, 1, pacedLines, 60)
	return known(load)
}

func idle(w workload) func(*stage) func() []float64 {
	return func(s *stage) func() []float64 {
		files, _ := s.deal(w, len(s.players))
		s.finish(files)
		return func() []float64 {
			s.rest()
			load, _ := s.watch(2 * time.Second)
			figures := []float64{memory(s.own, "Pss"), memory(s.own, "Pss_Anon"), load}
			if s.name == native {
				s.verify(files)
			}
			return figures
		}
	}
}

func launch(s *stage) func() []float64 {
	var times series
	for range 5 {
		func() {
			w := s.newWorld()
			defer w.close()
			times.add(w.newTerminal().start(s.start(w, s.binary, [][]string{quiet}), sees(panelMarks)))
		}()
	}
	return known(times.median())
}

// round runs a trial once for each contender that can take part.
func (b *bench) round(t trial, contenders []contender, into results) {
	type entry struct {
		name    string
		read    func() []float64
		figures []float64
		err     error
	}
	var entries []*entry
	var settled time.Time
	for _, c := range contenders {
		if c.absent() || c.name == bare && !slices.ContainsFunc(t.rows, func(r row) bool { return r.hasBare }) {
			continue
		}
		s, e := &stage{world: b.newWorld(), contender: c}, &entry{name: c.name}
		defer s.close()
		e.err = attempt(func() {
			if t.panels > 0 {
				s.open(t.panels)
			}
			e.read = t.run(s)
		})
		if entries = append(entries, e); c.isCaucus() && t.floods {
			settled = time.Now().Add(afterwork)
		}
	}
	time.Sleep(time.Until(settled))
	var reading sync.WaitGroup // together, so that they share their waits
	for _, e := range entries {
		if e.err == nil {
			reading.Go(func() { e.err = attempt(func() { e.figures = e.read() }) })
		}
	}
	reading.Wait()
	for _, e := range entries {
		b.note(t.name+" on "+e.name, e.err)
		into.record(t.rows, e.name, e.figures)
	}
}

// compare runs the chosen trials.
func (b *bench) compare() table {
	chosen := slices.DeleteFunc(trials(), func(t trial) bool { return !b.chosen.MatchString(t.name) })
	if len(chosen) == 0 {
		return nil
	}
	contenders, all := b.contenders(), results{}
	for _, t := range chosen {
		began := time.Now()
		for range b.rounds {
			b.round(t, contenders, all)
		}
		log.Printf("%s took %.0f s", t.name, time.Since(began).Seconds())
	}
	return all.table(chosen, contenders)
}
