package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// series is the figures of repeated measurements. Times are in milliseconds, and NaN is a failure.
type series []float64

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func (s *series) add(d time.Duration) { *s = append(*s, milliseconds(d)) }

// percentile is NaN if there are no figures, or one failed.
func (s series) percentile(p int) float64 {
	if len(s) == 0 || slices.ContainsFunc(s, math.IsNaN) {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

func (s series) median() float64 { return s.percentile(50) }

// figure prints at least two significant digits.
func figure(value float64) string {
	switch {
	case math.IsNaN(value):
		return "failed"
	case value < 1:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case value < 100:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 0, 64)
}

func verdict(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}

// table is a heading and its rows.
type table [][]string

func (t table) print(out io.Writer) {
	if len(t) < 2 {
		return
	}
	fmt.Fprintf(out, "\n| %s |\n|%s\n", strings.Join(t[0], " | "), strings.Repeat("---|", len(t[0])))
	for _, cells := range t[1:] {
		fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
	}
}

// cell names a contender's place in a row.
type cell struct{ label, contender string }

// results holds the comparison's figures, a figure a round.
type results map[cell]series

// record adds a round's figures. Without any, it failed.
func (r results) record(rows []row, contender string, figures []float64) {
	for i, row := range rows {
		value, at := math.NaN(), cell{row.label, contender}
		if figures != nil {
			value = figures[i]
		}
		if contender != bare || row.hasBare {
			r[at] = append(r[at], value)
		}
	}
}

// goal is a target for caucus's figure in a row.
type goal struct {
	text    string
	atLeast bool
	limit   func(r results, label string) float64 // NaN if what it rests on was not measured
}

var (
	third    = ofBetterPeer(1.0/3, "a third")
	half     = ofBetterPeer(0.5, "half")
	noSlower = ofBetterPeer(1, "no slower")
	nearBare = goal{"85% of bare", true, ofContender(bare, 0.85, "").limit}
)

func ofBetterPeer(ratio float64, text string) goal {
	return goal{text: text, limit: func(r results, label string) float64 {
		peers := slices.DeleteFunc([]float64{r[cell{label, tmux}].median(), r[cell{label, zellij}].median()}, math.IsNaN)
		if len(peers) == 0 {
			return math.NaN()
		}
		return ratio * slices.Min(peers)
	}}
}

func ofContender(name string, ratio float64, text string) goal {
	return goal{text: text, limit: func(r results, label string) float64 { return ratio * r[cell{label, name}].median() }}
}

func noMoreThan(otherLabel, text string) goal {
	return goal{text: text, limit: func(r results, _ string) float64 { return r[cell{otherLabel, native}].median() }}
}

func under(limit float64) goal {
	return goal{text: "under", limit: func(results, string) float64 { return limit }}
}

// judge returns the cells that state a row's target and whether it is met.
func (r results) judge(row row) []string {
	limit, ours := row.goal.limit(r, row.label), r[cell{row.label, native}].median()
	if math.IsNaN(limit) || r[cell{row.label, native}] == nil {
		return []string{row.goal.text, "unknown"}
	}
	return []string{row.goal.text + ": " + figure(limit), verdict(meets(ours, limit, row.goal.atLeast))}
}

func meets(value, limit float64, atLeast bool) bool {
	if atLeast {
		return value >= limit
	}
	return value <= limit
}

func (r results) table(trials []trial, contenders []contender) table {
	heading := []string{"Work"}
	for _, c := range contenders {
		heading = append(heading, c.title)
	}
	out := table{append(heading, "Target", "Met")}
	for _, t := range trials {
		for _, row := range t.rows {
			cells := []string{row.label}
			for _, c := range contenders {
				switch figures := r[cell{row.label, c.name}]; {
				case c.absent():
					cells = append(cells, "absent")
				case figures == nil:
					cells = append(cells, "")
				default:
					cells = append(cells, figure(figures.median()))
				}
			}
			out = append(out, append(cells, r.judge(row)...))
		}
	}
	return out
}
