package main

import (
	"log"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// suite is a package's Go benchmarks.
type suite struct{ name, pkg string }

func suites() []suite {
	return []suite{{"go/e2e", "caucus/cmd/e2e"}, {"go/worktree", "caucus/worktree"}}
}

func (b *bench) runSuites() table {
	out := table{{"Go benchmark", "Figures"}}
	for _, s := range suites() {
		if !b.chosen.MatchString(s.name) {
			continue
		}
		began := time.Now()
		b.note(s.name, attempt(func() {
			out = append(out, benchmarkRows(output(exec.CommandContext(b.stop, "go", "test", "-run", "^$", "-bench", ".", s.pkg)))...)
		}))
		log.Printf("%s took %.0f s", s.name, time.Since(began).Seconds())
	}
	return out
}

var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?[ \t]+\d+[ \t]+(.*)$`)

// benchmarkRows reads what `go test -bench` prints.
func benchmarkRows(printed string) (rows table) {
	for _, match := range benchmarkLine.FindAllStringSubmatch(printed, -1) {
		var figures []string
		for words := strings.Fields(match[2]); len(words) >= 2; words = words[2:] {
			value, unit := must(strconv.ParseFloat(words[0], 64)), words[1]
			if unit == "ns/op" {
				value, unit = value/1e6, "ms/op"
			}
			figures = append(figures, figure(value)+" "+unit)
		}
		rows = append(rows, []string{match[1], strings.Join(figures, ", ")})
	}
	return rows
}
