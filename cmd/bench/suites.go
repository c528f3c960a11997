package main

import (
	"log"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// suite is some of a package's Go benchmarks.
type suite struct {
	name, pkg, pattern, count string
	long                      bool // it takes minutes
}

func suites() []suite {
	const e2e = "caucus/cmd/e2e"
	return []suite{
		{"go/switch", e2e, "Switch", "3x", false},
		{"go/audit", e2e, "Audit/^1000$", "1x", false},
		{"go/mesh", e2e, "Mesh/=0$", "200x", false},
		{"long/audit", e2e, "Audit/^100000$", "1x", true},
		{"long/mesh", e2e, "Mesh/=100000$", "200x", true},
		{"long/worktree", "caucus/worktree", ".", "3x", true},
	}
}

// bound returns the target for figures in a unit, if they have one.
func bound(unit string) (limit float64, atLeast bool) {
	return map[string]float64{
		"ms/switch": 2000, "×xargs": 3, "peak-MB": 300, "ms/send": 25, "tasks/s": 130, "MB-Pss": 20, "ms/cancel": 50, "x-git-worktree-add": 1.2,
	}[unit], unit == "tasks/s"
}

func (b *bench) runSuites() table {
	out := table{{"Go benchmark", "Figure", "Target", "Met"}}
	for _, s := range suites() {
		if !b.chosen.MatchString(s.name) || s.long && !b.long {
			continue
		}
		began := time.Now()
		b.note(s.name, attempt(func() {
			cmd := exec.CommandContext(b.stop, "go", "test", "-run", "^$", "-bench", s.pattern, "-benchtime", s.count, s.pkg)
			cmd.Env = append(cmd.Environ(), "CAUCUS_STRESS=1") // offers every size, for the pattern to choose from
			rows := benchmarkRows(output(cmd))
			if rows == nil {
				rows = table{{s.pattern, "skipped", "", ""}}
			}
			out = append(out, rows...)
		}))
		log.Printf("%s took %.0f s", s.name, time.Since(began).Seconds())
	}
	return out
}

var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?[ \t]+\d+[ \t]+(.*)$`)

// benchmarkRows makes a row of each figure that `go test -bench` prints.
func benchmarkRows(printed string) (rows table) {
	for _, match := range benchmarkLine.FindAllStringSubmatch(printed, -1) {
		for words := strings.Fields(match[2]); len(words) >= 2; words = words[2:] {
			value, unit := must(strconv.ParseFloat(words[0], 64)), words[1]
			if unit == "ns/op" {
				value, unit = value/1e6, "ms"
			}
			target, met := "", ""
			if limit, atLeast := bound(unit); limit > 0 {
				target, met = figure(limit), verdict(meets(value, limit, atLeast))
			}
			rows = append(rows, []string{match[1], figure(value) + " " + unit, target, met})
		}
	}
	return rows
}
