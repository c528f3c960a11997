package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/charmbracelet/x/ansi"
	xterm "golang.org/x/term"

	"caucus/mcpserver"
	"caucus/roles/crewfile"
	"caucus/sessions/plain"
	"caucus/sessions/policy/audit"
	"caucus/sessions/policy/audit/ledger"
	"caucus/sessions/policy/loop"
)

// exitDeadlock lets CI tell rows that failed from an audit that could not run.
const exitDeadlock exitCode = 2

type auditQuery struct {
	WaitSecs float64 `json:"wait_secs,omitempty" jsonschema:"how long to wait for the audit to end"`
}

// openAudit returns a crew's work and the tool that reports on it, or nothing if it has no audit section.
func openAudit(config *crewfile.Config) (loop.Work, []mcpserver.Tool, error) {
	if config.Audit == nil {
		return nil, nil, nil
	}
	running, err := audit.Open(audit.ConfigOf(config))
	if err != nil {
		return nil, nil, err
	}
	status := func(call *mcpserver.Call, query auditQuery) (audit.Summary, error) {
		select {
		case <-running.Closed():
		case <-call.Done():
		case <-time.After(time.Duration(query.WaitSecs * float64(time.Second))):
		}
		return running.Summary(), nil
	}
	return running.Work(), []mcpserver.Tool{mcpserver.Define("audit_status", "How the audit stands.", status).ReadOnly()}, nil
}

// statusOfAudit is nil for a crew with no audit section. A ledger that cannot be read is a state, so that the rest can still be shown.
func statusOfAudit(config *crewfile.Config) *audit.Summary {
	if config.Audit == nil {
		return nil
	}
	summary, err := callCrew[audit.Summary](config, "audit_status", auditQuery{})
	if err != nil {
		summary, err = audit.Inspect(audit.ConfigOf(config))
	}
	if err != nil {
		summary = audit.Summary{State: audit.StateError, Message: err.Error()}
	}
	return &summary
}

// progressLine is the bar, the rate and the time left.
func progressLine(s audit.Summary) string {
	const width = 24
	filled := width * s.Finished / max(s.Total, 1)
	line := fmt.Sprintf("[%s%s] %d/%d rows, %d%%", strings.Repeat("#", filled), strings.Repeat("-", width-filled), s.Finished, s.Total, 100*s.Finished/max(s.Total, 1))
	switch {
	case s.State != audit.StateRunning:
		return line + ", " + string(s.State)
	case s.PerMinute == 0:
		return line + ", ETA unknown"
	}
	return line + fmt.Sprintf(", %.1f rows/min, ETA %s", s.PerMinute, time.Duration(s.ETASecs)*time.Second)
}

// auditLines returns what goes above a crew's table, and what goes below.
func auditLines(s *audit.Summary) (above, below []string) {
	if s == nil {
		return nil, nil
	} else if s.Total > 0 {
		above = []string{"Audit " + progressLine(*s), s.Tally()}
	}
	below = auditDetails(*s)
	if s.State != audit.StateComplete && s.Message != "" {
		below = append([]string{s.Message}, below...)
	}
	return above, below
}

func auditDetails(s audit.Summary) []string {
	const shown = 8
	lines := slices.Clone(s.Notices)
	failures := s.Failures[max(0, len(s.Failures)-shown):]
	for _, f := range failures {
		lines = append(lines, fmt.Sprintf("%.100s: %s after %s: %.200s", f.Row, f.Status, plain.Count(f.Count, "failure"), f.Why))
	}
	if more := s.Counts[ledger.Failed] + s.Counts[ledger.Backoff] - len(failures); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; see their diagnostics in the ledger", more))
	}
	if s.Report != "" {
		lines = append(lines, "Report: "+s.Report)
	}
	return lines
}

// waitForAudit shows a crew's progress until its audit has ended. An interrupt stops the crew.
func waitForAudit(config *crewfile.Config) error {
	interrupted, release := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer release()
	defer context.AfterFunc(interrupted, func() { _, _ = stopCrew(config, nil) })() // the summary says whether it stopped
	followAudit(config)
	_, _ = stopCrew(config, nil) // returns when the session has gone, and clears what a killed one left
	summary, ok := audit.LastSummary(audit.ConfigOf(config))
	if !ok {
		return errors.New("the audit's session died; no finished row is lost, and `caucus crew start` resumes")
	}
	fmt.Fprintln(os.Stderr, progressLine(summary))
	if summary.State == audit.StateComplete {
		printLines([]string{summary.Message})
	}
	if printLines(auditDetails(summary)); summary.Output != "" {
		fmt.Println(plain.Printable(summary.Output))
	}
	switch summary.State {
	case audit.StateComplete:
		return nil
	case audit.StateDeadlock:
		if status, err := statusOfCrew(config); err == nil && summary.Finished < summary.Total {
			for _, agent := range status.Agents {
				printLines([]string{fmt.Sprintf("%s is %s: %s", agent.Name, agent.State, agent.Detail)})
			}
		}
		return &failure{exitDeadlock, summary.Message}
	default:
		return errors.New(summary.Message)
	}
}

// followAudit redraws one line on a terminal, and gives a log a line now and then.
func followAudit(config *crewfile.Config) {
	query, last := auditQuery{WaitSecs: 10}, ""
	cols, _, notTerminal := xterm.GetSize(int(os.Stderr.Fd()))
	if notTerminal == nil {
		query.WaitSecs = 0.25
		defer fmt.Fprint(os.Stderr, "\r"+ansi.EraseLineRight)
	}
	for {
		s, err := callCrew[audit.Summary](config, "audit_status", query)
		if err != nil || s.State != audit.StateRunning {
			return
		}
		if line := progressLine(s) + " (" + s.Tally() + ")"; notTerminal == nil {
			fmt.Fprint(os.Stderr, "\r"+ansi.Truncate(line, max(cols-1, 40), "…")+ansi.EraseLineRight)
		} else if s.Tally() != last {
			fmt.Fprintln(os.Stderr, line)
		}
		last = s.Tally()
	}
}

// matchFiles lists the files that the patterns match, by their paths from here. A wildcard passes over hidden names, as a shell's does.
func matchFiles(patterns []string) (paths []string, err error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		matches := []string{pattern}
		if info, err := os.Stat(pattern); err != nil || info.IsDir() {
			if err == nil {
				pattern = filepath.Join(pattern, "**")
			}
			if matches, err = doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithNoHidden()); err != nil {
				return nil, fmt.Errorf("--from %s: %w", pattern, err)
			} else if len(matches) == 0 {
				return nil, fmt.Errorf("--from %s matches no file; give a pattern such as 'src/**/*.go'", pattern)
			}
		}
		for _, match := range matches {
			paths = append(paths, strings.TrimPrefix(filepath.Clean(match), here+"/"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// initAudit sets up an audit with a row for each file that the patterns match. In one that is set up, it only adds the rows.
func initAudit(template crewfile.Template, patterns []string, force bool) error {
	files, err := matchFiles(patterns)
	if err != nil {
		return err
	}
	config, err := readCrew()
	if force || files == nil || err != nil || config.Audit == nil || !fileExists(filepath.Join(crewfile.CrewFolder, filepath.Base(config.Path))) {
		if err := initCrew(template, force); err != nil {
			return err
		} else if config, err = readCrew(); err != nil {
			return err
		}
	} else if err := ensureTrusted(config.Workspace); err != nil { // the file says where the ledger is
		return err
	}
	paths := audit.ConfigOf(config)
	for _, dir := range []string{paths.StateDir, filepath.Dir(paths.Report), filepath.Dir(paths.Ledger)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	added, err := ledger.Add(paths.Ledger, files)
	if err != nil {
		return err
	}
	name := plain.Line(strings.TrimPrefix(paths.Ledger, config.Root+"/"))
	if files == nil {
		fmt.Printf("The rows go in %s. `caucus crew init audit --from 'src/**/*.go'` adds one for each file.\n", name)
	} else {
		fmt.Printf("Added %s to %s.\n", plain.Count(added, "row"), name)
	}
	fmt.Println("Say what to look for in the auditor's prompt, then run `caucus crew start --wait`.")
	return ignoreInGit(crewfile.CrewFolder, "state/checkpoints/", "state/edits/", "state/manifest.json", "state/summary.json", "state/.*")
}
