package mcpserver

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"caucus/roles"
	"caucus/sessions"
	"caucus/sessions/policy/audit"
	"caucus/sessions/policy/audit/ledger"
)

type auditRequest struct {
	Ledger       string `json:"ledger"                  jsonschema:"Path, inside the repository, of a JSON array of rows, each with a unique id and any other fields"`
	Prompt       string `json:"prompt,omitempty"        jsonschema:"What to check or do for each row; the row and the format of the verdict are appended"`
	Role         string `json:"role,omitempty"          jsonschema:"The auditors' role; reviewer by default. They all work in the main checkout"`
	Panels       *int   `json:"panels,omitempty"        jsonschema:"How many auditors run at once; 2 by default"`
	ReviewerRole string `json:"reviewer_role,omitempty" jsonschema:"A role that checks each finding; with none, findings are unreviewed"`
	Reviewers    *int   `json:"reviewers,omitempty"     jsonschema:"How many of reviewer_role run at once; 1 by default"`
	MaxFailures  *int   `json:"max_failures,omitempty"  jsonschema:"Failed attempts after which a row is failed; 3 by default"`
	BackoffSecs  *int   `json:"backoff_secs,omitempty"  jsonschema:"How long a row waits after a failed attempt; 30 by default"`
}

type auditStarted struct {
	audit.Summary

	Panels []sessions.PanelID `json:"panels"`
}

type auditLedger struct {
	Ledger string `json:"ledger" jsonschema:"The path that start_audit was given"`
}

// audits are those that a team's session has started, by the path of their ledger.
type audits struct {
	engine  *sessions.Engine
	started sync.Map
}

// AuditTools returns the tools with which main runs audits. With a nil engine they can only be read.
func AuditTools(engine *sessions.Engine) []Tool {
	a := &audits{engine: engine}
	return []Tool{
		Define("start_audit", "Have panels work through a ledger, one headless run a row, and record a verdict with checked evidence in each row. "+
			"Returns at once; the report comes as one result. Killing its panels stops it, and starting again resumes. Do not edit the ledger meanwhile.", a.start),
		Define("audit_status", "Show an audit's progress, the rows being worked on and the latest failures.", a.status).ReadOnly(),
	}
}

// locate keeps a tool call from rewriting a file outside the repository.
func (a *audits) locate(given string) (string, error) {
	root := a.engine.Repo.Root
	if !filepath.IsAbs(given) {
		given = filepath.Join(root, given)
	}
	path, err := filepath.EvalSymlinks(given)
	if err == nil && !strings.HasPrefix(path, root+"/") {
		err = fmt.Errorf("the ledger must be a file inside %s", root)
	}
	return path, err
}

func (a *audits) start(_ *Call, in auditRequest) (out auditStarted, err error) {
	path, err := a.locate(in.Ledger)
	if err != nil {
		return out, err
	}
	number := func(name string, given *int, usual, least, most int) int {
		if given == nil {
			return usual
		} else if *given < least || *given > most {
			err = errors.Join(err, fmt.Errorf("%s must be from %d to %d", name, least, most))
		}
		return *given
	}
	const day = 24 * 60 * 60
	state := filepath.Join(a.engine.Repo.Home, roles.Folder, "audits", fmt.Sprintf("%s-%.4x", strings.TrimSuffix(filepath.Base(path), ".json"), sha256.Sum256([]byte(path))))
	config := audit.Config{
		Ledger: path, StateDir: state, Report: filepath.Join(state, "report.md"), Dir: a.engine.Repo.Root, Env: a.engine.Env,
		Reviewed: in.ReviewerRole != "" || in.Reviewers != nil && *in.Reviewers > 0, CheckpointEvery: 10,
		MaxFailures: number("max_failures", in.MaxFailures, 3, 1, 1000), Backoff: time.Duration(number("backoff_secs", in.BackoffSecs, 30, 0, day)) * time.Second,
	}
	most, task := a.engine.Config.Settings.MaxPanels, cmp.Or(in.Prompt, "Audit what the row names, as its fields direct.")
	squads := []audit.Squad{{Role: roles.Role{Name: in.Role}, Stage: ledger.StageAudit, Panels: number("panels", in.Panels, 2, 1, most), Prompt: task}}
	if config.Reviewed {
		squads = append(squads, audit.Squad{
			Role: roles.Role{Name: in.ReviewerRole}, Stage: ledger.StageReview, Panels: number("reviewers", in.Reviewers, 1, 1, most), Prompt: "The auditor's task was:\n\n" + task,
		})
	}
	for i := 0; i < len(squads) && err == nil; i++ {
		squads[i].Role, err = a.role(cmp.Or(squads[i].Role.Name, "reviewer"))
	}
	if err != nil {
		return out, err
	}
	started, panels, err := audit.StartInTeam(a.engine, config, squads)
	if err != nil {
		return out, err
	}
	a.started.Store(path, started)
	return auditStarted{started.Summary(), panels}, nil
}

func (a *audits) role(name string) (roles.Role, error) {
	if strings.EqualFold(name, roles.Main) {
		return roles.Role{}, errors.New("main cannot audit; name another role")
	}
	role, err := a.engine.Config.Find(name)
	if err == nil && role.Fallback == nil {
		_, err = role.Program(role.Environment(a.engine.Env), a.engine.Repo.Root)
	}
	return role, err
}

func (a *audits) status(_ *Call, in auditLedger) (audit.Summary, error) {
	path, err := a.locate(in.Ledger)
	if err != nil {
		return audit.Summary{}, err
	} else if started, ok := a.started.Load(path); ok {
		return started.(*audit.Audit).Summary(), nil
	}
	return audit.Summary{}, errors.New("this session has started no audit of that ledger; start_audit starts or resumes one")
}
