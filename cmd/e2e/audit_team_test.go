package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"caucus/cmd/internal/rig"
	"caucus/sessions"
	"caucus/sessions/policy/audit"
)

const auditRoles = `
[roles.main]
command = ["sh"]
[roles.checker]
command = ["sh", "-c", "grep -q 'Count the lamps' && { [ $CREW_ROW_ID != slow ] || [ -e go ] || exec sleep 1000; } && echo 'VERDICT: FAIL'"]
[roles.careless]
command = ["sh", "-c", "echo VERDICT: FAIL with $SOME_KEY"]
env = { SOME_KEY = "a-key-that-must-not-be-stored" }
[roles.second]
command = ["echo", "REVIEWER_VERDICT: AGREE"]
`

func TestMainRunsAnAuditAndGetsTheReportAsAResult(t *testing.T) {
	s := startTeam(t, auditRoles)
	s.w.WriteRepo("rows.json", `[{"id": "a"}, {"id": "slow"}, {"id": "c"}]`)
	request := rig.Args{"ledger": "rows.json", "prompt": "Count the lamps.", "role": "checker", "panels": 2, "reviewer_role": "second"}
	var started struct{ Panels []string }
	s.Call("start_audit", request, &started)
	var status audit.Summary
	s.Await("two finished rows", func() bool {
		s.Call("audit_status", rig.Args{"ledger": "rows.json"}, &status)
		return status.Finished == 2
	})
	wantEqual(t, status.Working[0].Row, "slow")
	s.refuses("start_audit", request, "another audit")
	for _, panel := range started.Panels {
		_ = s.TryCall("kill_panel", rig.Args{"panel": panel}, nil) // the reviewer leaves with the last auditor
	}
	s.result(sessions.StatusInterrupted, "1 of 3 rows to go")

	s.w.WriteRepo("go", "")
	s.Call("start_audit", request, nil)
	wantAll(t, s.result(sessions.StatusDone, "3 reviewed").Text, "| slow | reviewed | FAIL | AGREE |")
	s.Await("the panels to close", func() bool { return len(s.Panels()) == 1 })
}

func TestMainsAuditStoresNoKey(t *testing.T) {
	s := startTeam(t, auditRoles)
	s.w.WriteRepo("rows.json", `[{"id": 1}]`)
	s.Call("start_audit", rig.Args{"ledger": "rows.json", "role": "careless"}, nil)
	s.result(sessions.StatusDone, "1 audited")
	wantAll(t, s.w.Read(s.w.Repo, "rows.json"), `"notes": "with [hidden]"`)
}

func TestStartAuditRefusesWhatItCannotDo(t *testing.T) {
	s := startTeam(t, auditRoles)
	must(t, os.Symlink(s.w.WriteHome("rows.json", `[{"id": 1}]`), filepath.Join(s.w.Repo, "link.json")))
	s.w.WriteRepo("twice.json", `[{"id": 1}, {"id": 1}]`)
	s.w.WriteRepo("rows.json", `[{"id": 1}]`)
	s.refuses("start_audit", rig.Args{"ledger": "link.json", "role": "checker"}, "inside")
	s.refuses("start_audit", rig.Args{"ledger": "twice.json", "role": "checker"}, "duplicate")
	s.refuses("start_audit", rig.Args{"ledger": "rows.json", "role": "checker", "panels": 0}, "panels must be from 1")
	s.refuses("start_audit", rig.Args{"ledger": "rows.json", "role": "checker", "panels": 64}, "max_panels")
	s.refuses("start_audit", rig.Args{"ledger": "rows.json"}, "not on PATH")
	s.Call("start_audit", rig.Args{"ledger": "rows.json", "role": "checker", "backoff_secs": 0}, nil)
	s.result(sessions.StatusFailed, "DEADLOCK")
}
