package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"time"
)

// feature is a set of timings of caucus alone, taken at a usual size and at about ten times that.
type feature struct {
	name    string
	unit    string
	sizes   [2]int
	timings []timing
	run     func(s *stage, size int) []float64 // a figure for each timing
}

// timing is one line of the features' table. No timing may grow faster than its input.
type timing struct {
	label   string
	limit   float64 // 0 is none
	atLarge bool    // the limit is for the large size, not the usual
}

// Limits in milliseconds.
const (
	keyLimit  = 16
	callLimit = 1
	hookLimit = 20
)

func features() []feature {
	const hook = "Turn-end hook to result, "
	return []feature{
		{"feature/history", "rows in each of 4 panels", [2]int{historyRows, 10 * historyRows}, []timing{
			{label: "Open the pager", limit: keyLimit}, {label: "Search to the oldest row", limit: keyLimit},
			{label: "Zoom", limit: keyLimit}, {label: "Resize", limit: keyLimit}, {label: "`attach`"},
		}, timeHistory},
		{"feature/read", "rows", [2]int{900, 9000}, readTimings(), timeReads},
		{"feature/list", "panels", [2]int{64, 512}, []timing{
			{label: "`list_panels` over MCP", limit: callLimit}, {label: "`ctl list_panels`"}, {label: "Focus the next panel", limit: keyLimit},
		}, timeListing},
		{"feature/team", "panels", [2]int{6, 60}, []timing{{label: hook + "no worktree", limit: hookLimit}, {label: "`resume` to first output"}}, timeTeam},
		{"feature/sessions", "records", [2]int{1000, 10_000}, []timing{{label: "`sessions`"}}, timeSessions},
		{"feature/diff", "changed files", [2]int{10, 100}, []timing{
			{label: "Open the diff view", limit: keyLimit}, {label: "The same, until git has filled it"}, {label: "`diff_panel` over MCP"},
		}, timeDiff},
		{"feature/repository", "files", [2]int{2000, 20_000}, []timing{
			{"Spawn, as a ratio to `git worktree add`", 1.2, true}, {"Key to glyph meanwhile, p95", keyLimit, true},
			{label: hook + "in a worktree", limit: hookLimit},
		}, timeRepository},
		{"feature/crew", "agents", [2]int{3, 30}, []timing{{label: "`crew status`"}}, timeCrew},
		{"feature/audit", "rows", [2]int{10_000, 100_000}, []timing{{label: "`crew status` during an audit"}, {label: "`crew monitor`, first frame"}}, timeAudit},
		{"feature/mesh", "finished tasks", [2]int{1000, 10_000}, []timing{{label: "`mesh status`"}}, timeMesh},
	}
}

func (b *bench) timeFeatures() table {
	out := table{{"Feature", "Sizes", "Usual, ms", "Large, ms", "Limit", "Met", "Grows no faster"}}
	for _, f := range features() {
		if !b.chosen.MatchString(f.name) {
			continue
		}
		began := time.Now()
		usual, large := b.timeAt(f, f.sizes[0]), b.timeAt(f, f.sizes[1])
		for i, t := range f.timings {
			out = append(out, f.describe(t, usual[i], large[i]))
		}
		log.Printf("%s took %.0f s", f.name, time.Since(began).Seconds())
	}
	return out
}

func (b *bench) timeAt(f feature, size int) []float64 {
	s := &stage{world: b.newWorld(), contender: b.ours()}
	defer s.close()
	figures := slices.Repeat([]float64{math.NaN()}, len(f.timings))
	b.note(fmt.Sprint(f.name, " at ", size), attempt(func() { figures = f.run(s, size) }))
	return figures
}

func (f feature) describe(t timing, usual, large float64) []string {
	limit, met := "", ""
	switch {
	case t.atLarge:
		limit, met = fmt.Sprint(t.limit, " when large"), verdict(large <= t.limit)
	case t.limit > 0:
		limit, met = fmt.Sprint(t.limit), verdict(usual <= t.limit)
	}
	linear := large/usual <= float64(f.sizes[1])/float64(f.sizes[0])
	return []string{t.label, fmt.Sprintf("%d / %d %s", f.sizes[0], f.sizes[1], f.unit), figure(usual), figure(large), limit, met, verdict(linear)}
}

// sample returns the median of some measurements, with a pause before each, as a user leaves.
func sample(count int, measure func() time.Duration) float64 {
	var times series
	for range count {
		time.Sleep(20 * time.Millisecond)
		times.add(measure())
	}
	return times.median()
}

func timed(act func()) time.Duration {
	began := time.Now()
	act()
	return time.Since(began)
}

// timeCommand times runs of caucus from start to exit.
func (w *world) timeCommand(args ...string) float64 {
	return sample(5, func() time.Duration { return timed(func() { w.do("caucus", args...) }) })
}
