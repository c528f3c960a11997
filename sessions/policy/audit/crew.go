package audit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"caucus/roles"
	"caucus/roles/crewfile"
	"caucus/sessions/policy/audit/ledger"
	"caucus/sessions/policy/loop"
)

// ConfigOf describes the audit of a crew that has an audit section.
func ConfigOf(crew *crewfile.Config) Config {
	section := crew.Audit
	config := Config{
		Ledger: section.Inventory, StateDir: filepath.Join(crew.Folder(), "state"), Report: filepath.Join(crew.Folder(), "output", "report.md"),
		Dir: crew.Root, Env: crew.Env, CheckpointEvery: section.CheckpointEvery, MaxFailures: section.MaxFailures, BlameAgent: !section.RowBackoff,
		Verify: section.Verify, CompletionGate: section.CompletionCommand, ReportScript: section.ReportCommand,
		Reviewed: slices.ContainsFunc(crew.Agents, func(agent crewfile.Agent) bool { return stageOf(agent) == ledger.StageReview }),
	}
	if section.RowBackoff {
		config.Backoff = section.Backoff
	}
	return config
}

func stageOf(agent crewfile.Agent) ledger.Stage {
	if agent.Stage == "review" || agent.Stage == "" && strings.EqualFold(agent.Group, "REVIEWER") {
		return ledger.StageReview
	}
	return ledger.StageAudit
}

// Work returns the audit as what a crew's agents do.
func (a *Audit) Work() loop.Work { return crewWork{a} }

type crewWork struct{ audit *Audit }

func (w crewWork) Join(agent crewfile.Agent) loop.Seat {
	return w.audit.Join(agent.Name, stageOf(agent))
}
func (w crewWork) Close(ctx context.Context) { w.audit.Close(ctx) }

// Check lists what is wrong with a crew's ledger, scripts and prompts. It runs nothing.
// A ledger that is still to be filled has the given severity.
func Check(crew *crewfile.Config, unready crewfile.Severity) (problems crewfile.Problems) {
	if crew.Audit == nil {
		return nil
	}
	config := ConfigOf(crew)
	report := func(path string, line int, severity crewfile.Severity, message string) {
		if problem := (crewfile.Problem{Path: path, Line: line, Message: message, Severity: severity}); !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	_, err := ledger.Read(config.Ledger)
	switch {
	case errors.As(err, &problems):
	case errors.Is(err, fs.ErrNotExist):
		report(config.Ledger, 0, unready, "the ledger does not exist; `caucus crew init audit --from GLOB` makes one")
	case errors.Is(err, ledger.ErrEmpty):
		report(config.Ledger, 0, unready, "the ledger "+ledger.ErrEmpty.Error())
	case err != nil:
		report(config.Ledger, 0, crewfile.Fatal, err.Error())
	}
	for _, script := range []string{config.CompletionGate, config.ReportScript} {
		if _, err := os.Stat(script); script != "" && err != nil {
			report(crew.Path, 0, max(unready, crewfile.Flaw), "the audit's script "+script+" does not exist; create it, or remove its key to use the built-in one")
		}
	}
	if config.Verify != nil {
		if _, err := roles.LookPath(config.Verify[0], config.Env, config.Dir); err != nil {
			report(crew.Path, 0, unready, "verify: "+err.Error())
		}
	}
	for _, agent := range crew.Agents {
		prompt, _ := agent.ReadPrompt() // the crew's own check names one that cannot be read
		if line := ledgerInstruction(prompt, filepath.Base(config.Ledger)); line > 0 {
			report(agent.Prompt, line, crewfile.Flaw, "this tells the agent to edit the ledger, which only the engine writes; remove it, since the row and the rules for a VERDICT are appended to the prompt")
		}
	}
	return problems
}
