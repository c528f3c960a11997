// Package crewfile reads the files of a .crew or .design folder: the configuration,
// the .env files and the plugins, and says which of them need the user's trust.
//
// Reading runs nothing. A file's mistakes are all collected, each with its line,
// so that one pass of `validate` shows everything there is to mend.
package crewfile

import (
	"fmt"
	"slices"
	"strings"
)

// Severity is what a Problem stands in the way of.
type Severity int

// The severities, from the mildest.
const (
	Note  Severity = iota // worth knowing
	Flaw                  // fails validation, but the agents can run
	Fatal                 // nothing starts
)

// Problem is one thing wrong with a file.
type Problem struct {
	Path     string
	Line     int // 0 for the file as a whole
	Message  string
	Severity Severity
}

func (p Problem) String() string {
	place := p.Path
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d", p.Path, p.Line)
	}
	if p.Severity == Note {
		place += ": note"
	}
	return place + ": " + p.Message
}

// Problems is an error of several lines.
type Problems []Problem

// Lines describes each problem.
func (p Problems) Lines() []string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return lines
}

func (p Problems) Error() string { return strings.Join(p.Lines(), "\n") }

// Err returns the problems as an error if one of them is at least that severe.
func (p Problems) Err(least Severity) error {
	if slices.ContainsFunc(p, func(problem Problem) bool { return problem.Severity >= least }) {
		return p
	}
	return nil
}
