package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/audit"
	"caucus/sessions/policy/audit/ledger"
)

const ledgerPath = ".crew/state/audit-results.json"

// auditProject is a project with a ledger.
type auditProject struct {
	*rig.World

	t testing.TB
}

// newAudit writes a crew.yaml in which $SH stands for an agent that runs the script of its group's name.
func newAudit(t testing.TB, config, rows string, scripts map[string]string) auditProject {
	p := auditProject{rig.New(t), t}
	t.Cleanup(func() { p.Run("crew", "stop") })
	p.WriteRepo(".crew/prompts/p.md", "Check the row.")
	p.WriteRepo(".crew/crew.yaml", regexp.MustCompile(`name: (\w+), \$SH`).ReplaceAllString(config, "name: $1, prompt: prompts/p.md, command: sh $1"))
	p.WriteRepo(ledgerPath, rows)
	for name, script := range scripts {
		p.WriteRepo(name, script)
	}
	p.MustRun("trust")
	return p
}

func numberedRows(n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id": %d, "status": "pending", "context": "Check that this file handles every error that it can meet."}`, i)
	}
	return "[" + strings.Join(rows, ",\n") + "]"
}

type auditRow struct {
	Status, Verdict, Diagnostics string
	Failures                     int      `json:"failure_count"`
	Sources                      []string `json:"evidence_sources"`
}

func (p auditProject) rows() (rows []auditRow) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.Read(p.Repo, ledgerPath)), &rows); err != nil {
		p.t.Fatal(err)
	}
	return rows
}

func (p auditProject) statuses() string {
	var all []string
	for _, row := range p.rows() {
		all = append(all, fmt.Sprint(row.Status, "/", row.Failures))
	}
	return strings.Join(all, " ")
}

// until looks again and again, since a file's content is no event.
func (p auditProject) until(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(rig.Patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for %s:\n%s", what, p.Run("crew", "status"))
		}
	}
}

func (p auditProject) summary() audit.Summary {
	var status struct{ Audit audit.Summary }
	if err := json.Unmarshal([]byte(p.MustRun("crew", "status", "--format", "json")), &status); err != nil {
		p.t.Fatal(err)
	}
	return status.Audit
}

func (p auditProject) sessionPID() int {
	log := p.Read(p.Repo, ".crew/run/session.log")
	pid, err := strconv.Atoi(strings.Fields(log[strings.LastIndex(log, " pid=")+len(" pid="):])[0])
	if err != nil {
		p.t.Fatal(err)
	}
	return pid
}

func TestAuditInitMakesRowsAndKeepsThem(t *testing.T) {
	w := newWorld(t, "")
	w.WriteRepo("src/a b.go", "")
	w.WriteRepo("src/deep/c.go", "")
	w.WriteRepo("src/.cache/d.go", "")
	wantExit(t, w.Run("crew", "init", "audit", "--from", "*.rs"), 1, "matches no file")
	w.MustRun("crew", "init", "audit")
	w.MustRun("crew", "validate")
	wantExit(t, w.Run("crew", "start"), 1, "has no rows")
	wantExit(t, w.Run("crew", "init", "audit", "--from", "src/**/*.go"), 0, "Added 2 rows")
	wantExit(t, w.Run("crew", "init", "audit", "--from", "README.md", "src/deep/c.go"), 0, "Added 1 row")
	wantAll(t, w.Read(w.Repo, ledgerPath), `{"id": "src/a b.go", "status": "pending"},
  {"id": "src/deep/c.go", "status": "pending"},
  {"id": "README.md", "status": "pending"}`)

	w.WriteRepo(".crew/prompts/auditor.md", "Audit it.\nThen update audit-results.json with jq.\n")
	w.WriteRepo(ledgerPath, "[{\"id\": 1},\n{\"id\": 1},\n{\"id\": 2, \"status\": \"done\"},\n{}]")
	wantExit(t, w.Run("crew", "validate"), 1, "auditor.md:2: this tells the agent to edit the ledger",
		`json:2: row 2 (id "1") is a duplicate`, `json:3: row 3 (id "2") has the unknown status "done"`, "json:4: row 4 has no id")
}

func TestAuditProvesEachRowAndEndsInDeadlockUntilTheRestAreMended(t *testing.T) {
	t.Parallel()
	p := newAudit(t, `
audit: {backoff: 0, max_failures: 2, verify: sh verify, report_command: report}
agents:
  - {name: A, $SH, count: 2, env: {SOME_KEY: a-key-that-must-not-be-stored}}
  - {name: reviewer, $SH}
`, `[{"id": "good"}, {"id": "disputed"}, {"id": "skip"}, {"id": "silent"}, {"id": "invented"}, {"id": "unverified"}, {"id": "crash"}, {"id": "cheat"}]`, map[string]string{
		"A": `prompt=$(cat); case $CREW_ROW_ID in
			skip) echo "VERDICT: SKIP generated";;
			silent) echo "All is well.";;
			invented) printf 'VERDICT: PASS\nEVIDENCE: README.md:2\n';;
			crash) echo "bad key $SOME_KEY" >&2; exit 3;;
			disputed) case $prompt in *"look again"*) echo "VERDICT: FAIL";; *) echo "VERDICT: PASS";; esac;;
			cheat) echo "VERDICT: PASS | FAIL";;
			*) printf 'VERDICT: PASS\nEVIDENCE: README.md:1\nNOTES: <b>a|b</b>\n';; esac`,
		"reviewer": `if grep '"id":"disputed"' | grep -q '"verdict":"PASS"'; then echo "REVIEWER_VERDICT: DISAGREE look again"; else echo "REVIEWER_VERDICT: AGREE"; fi`,
		"verify":   `grep -q "\"verdict\":\"$CREW_VERDICT\"" && [ $CREW_ROW_ID != unverified ]`,
		"report":   `echo "my report of $(basename "$1")"`,
	})
	wantExit(t, p.Run("crew", "start", "--wait"), 2, "DEADLOCK: 5 of 8 rows failed", "no such line", "verify failed", "no VERDICT", "my report of audit-results.json")
	wantEqual(t, p.statuses(), "reviewed/0 reviewed/1 skipped/0 failed/2 failed/2 failed/2 failed/2 failed/2")
	wantEqual(t, p.rows()[0].Sources, []string{"README.md:1"})
	wantEqual(t, p.rows()[6].Diagnostics, "bad key [hidden]")
	wantAll(t, p.Read(p.Repo, ".crew/output/report.md"), "1 PASS, 1 FAIL", `| good | reviewed | PASS | AGREE | &lt;b&gt;a\|b&lt;/b&gt; |`)
	wantAll(t, p.MustRun("crew", "status"), "8/8 rows", "DEADLOCK", "crash: failed after 2 failures")

	p.WriteRepo(ledgerPath, strings.ReplaceAll(p.Read(p.Repo, ledgerPath), `"failed"`, `"pending"`))
	p.WriteRepo("A", `echo "VERDICT: SKIP $CREW_ROW_ID"`)
	wantExit(t, p.Run("crew", "start", "--wait"), 0, "Audit complete: 2 reviewed, 6 skipped")
}

func TestAuditGateScriptDecides(t *testing.T) {
	t.Parallel()
	p := newAudit(t, "audit: {completion_command: gate}\nagents: [{name: A, $SH}]", numberedRows(1), map[string]string{
		"A": "echo VERDICT: FAIL", "gate": `if grep -q FAIL "$1"; then echo "a finding is open"; exit 1; fi`,
	})
	wantExit(t, p.Run("crew", "start", "--wait"), 2, "DEADLOCK", "a finding is open")
	p.WriteRepo("gate", "true")
	wantExit(t, p.Run("crew", "start", "--wait"), 0, "1 audited (unreviewed)")
	wantAll(t, p.Read(p.Repo, ".crew/output/report.md"), "unreviewed")
}

func TestAuditHoldsALimitAgainstTheLevelAndNotTheRow(t *testing.T) {
	t.Parallel()
	const limit = `echo "You've hit your usage limit" >&2; exit 1`
	p := newAudit(t, "audit: {max_failures: 1}\nagents: [{name: A, $SH, fallback: [{command: sh B, max_restarts: 1}]}]", numberedRows(3), map[string]string{
		"A": limit, "B": `[ $CREW_ROW_ID = 2 ] || exec echo VERDICT: PASS;` + limit,
	})
	wantExit(t, p.Run("crew", "start", "--wait"), 2, "no agent is left to take 1 of 3 rows", "A is exhausted")
	wantEqual(t, p.statuses(), "audited/0 audited/0 pending/0")
}

func TestAuditWithoutRowBackoffBlamesTheAgentAndStoresNoKey(t *testing.T) {
	t.Parallel()
	p := newAudit(t, "audit: {enable_row_backoff: false, verify: sh verify}\nagents: [{name: A, $SH, interval: 0, max_restarts: 2}]", numberedRows(2), map[string]string{
		"A": "echo VERDICT: PASS", "verify": `echo "sent $SOME_KEY"; echo "refused $SOME_KEY" >&2; exit 1`,
	})
	p.Setenv("SOME_KEY", "a-key-that-must-not-be-stored")
	wantExit(t, p.Run("crew", "start", "--wait"), 2, "A is exhausted: row 0: pending after failure 2 of 3: verify failed")
	wantEqual(t, p.statuses(), "pending/2 pending/0")
	wantEqual(t, p.rows()[0].Diagnostics, "verify failed: refused [hidden]\nsent [hidden]")
}

func TestAuditIsMonitoredEditedStoppedRolledBackAndResumed(t *testing.T) {
	t.Parallel()
	p := newAudit(t, "audit: {checkpoint_every: 1}\nagents: [{name: A, $SH}]", numberedRows(4), map[string]string{
		"A": `echo $CREW_ROW_ID >> runs; [ -e go ] || case $CREW_ROW_ID in 1) exit 0;; 2) exec sleep 1000;; esac; echo VERDICT: PASS`,
	})
	waiting := p.Open(120, 20, "crew", "start", "--wait")
	waiting.Expect("1/4 rows, 25%")
	monitor := p.Open(140, 30, "crew", "monitor")
	wantAll(t, monitor.Expect("row 2"), "1/4 rows", "rows/min, ETA", "1: backoff after 1 failure: the answer has no VERDICT line")
	p.until("the file to be current", func() bool { return p.statuses() == "audited/0 backoff/1 claimed/0 pending/0" })
	p.WriteRepo(ledgerPath, strings.Replace(p.Read(p.Repo, ledgerPath), `"id": 3,`, `"id": 3, "owner": "me",`, 1))
	monitor.Expect("The ledger was edited")
	waiting.Type("\x03")
	waiting.Expect("Stopped with 3 of 4 rows to go")
	wantEqual(t, waiting.Wait(), 1)
	wantEqual(t, p.statuses(), "audited/0 backoff/1 pending/0 pending/0")
	wantAll(t, p.Read(p.Repo, ledgerPath), `"owner": "me"`)

	checkpoints, _ := filepath.Glob(filepath.Join(p.Repo, ".crew/state/checkpoints/*"))
	p.MustRunProgram("cp", checkpoints[0], ledgerPath)
	p.WriteRepo("go", "")
	p.MustRun("crew", "start")
	p.until("the end", func() bool { return p.summary().State == audit.StateComplete })
	wantEqual(t, strings.Fields(p.Read(p.Repo, "runs")), strings.Fields("0 1 2 0 1 2 3"))
}

func TestAuditLosesNoFinishedRowToSIGKILL(t *testing.T) {
	t.Parallel()
	const workers = 8
	rows, kills := 150, 5
	if os.Getenv("CAUCUS_STRESS") != "" {
		rows, kills = 2000, 50
	}
	// Rows past the limit hang, so that the audit cannot run away from a slow test.
	p := newAudit(t, fmt.Sprintf("audit:\nagents: [{name: A, $SH, count: %d}]", workers), numberedRows(rows), map[string]string{
		"A": `read limit < limit; [ $CREW_ROW_ID -lt $limit ] || exec sleep 1000; echo $CREW_ROW_ID >> runs; echo VERDICT: PASS`, "runs": "",
	})
	runs := func() []string { return strings.Fields(p.Read(p.Repo, "runs")) }
	random, step := rand.New(rand.NewPCG(8, 2000)), rows/(kills+1)
	finishedAfter := map[string]int{} // how many runs there had been when each row was first seen to be finished
	for kill := range kills {
		p.WriteRepo("limit", fmt.Sprintln((kill+2)*step))
		p.MustRun("crew", "start")
		target, pid := strconv.Itoa(kill*step+random.IntN(step)), p.sessionPID()
		p.until("row "+target, func() bool { return slices.Contains(runs(), target) })
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		p.until("the session to die", func() bool { return !running(pid) })
		p.rows() // the file is whole
		recovered, err := ledger.Read(filepath.Join(p.Repo, ledgerPath))
		must(t, err)
		soFar := len(runs())
		for _, row := range recovered {
			if _, seen := finishedAfter[row.ID]; !seen && row.Status == ledger.Audited {
				finishedAfter[row.ID] = soFar
			}
		}
	}
	p.WriteRepo("limit", fmt.Sprintln(rows))
	p.MustRun("crew", "start", "--wait")
	wantEqual(t, p.statuses()+" ", strings.Repeat("audited/0 ", rows))
	for i, id := range runs() {
		if after, finished := finishedAfter[id]; finished && i >= after {
			t.Errorf("row %s ran again after it had finished", id)
		}
	}
	again := len(runs()) - rows
	if t.Logf("%d runs were repeated after %d kills", again, kills); again > kills*workers {
		t.Error("that is more than were in flight")
	}
}

func TestRealAuditClaudeAuditsAndCodexReviews(t *testing.T) {
	w, api := newWorld(t, ""), modelapi.Start(t)
	t.Cleanup(func() { w.Run("crew", "stop") })
	w.UseAgents(api, "claude", "codex")
	w.MustRun("crew", "init", "audit", "--from", "README.md")
	w.WriteRepo(".crew/crew.yaml", strings.Replace(w.Read(w.Repo, ".crew/crew.yaml"), "stage: review\n    type: claude", "stage: review\n    type: codex", 1))
	api.Script("an earlier attempt was sent back", modelapi.Tool("Read", asJSON(map[string]string{"file_path": filepath.Join(w.Repo, "README.md")})), modelapi.Func(func(r modelapi.Request) modelapi.Step {
		if r.Contains("read it again") && strings.Contains(r.LastOutput(), "A repository for one test.") {
			return modelapi.Say("**VERDICT: FAIL**\nEVIDENCE: `README.md:1` says too little")
		}
		return modelapi.Say("VERDICT: PASS")
	}))
	api.Script("Another agent has audited", modelapi.Func(func(r modelapi.Request) modelapi.Step {
		if r.Contains("says too little") && r.Vendor == modelapi.Responses {
			return modelapi.Say("REVIEWER_VERDICT: AGREE")
		}
		return modelapi.Say("REVIEWER_VERDICT: DISAGREE\nNOTES: read it again")
	}))
	wantExit(t, w.Run("crew", "start", "--wait"), 0, "Audit complete: 1 reviewed")
	wantEqual(t, auditProject{w, t}.rows(), []auditRow{{"reviewed", "FAIL", "", 1, []string{"README.md:1"}}})
}

// BenchmarkAudit runs whole audits with an agent that does nothing, each after xargs has run the same command as often.
func BenchmarkAudit(b *testing.B) {
	sizes := []int{1000}
	if os.Getenv("CAUCUS_STRESS") != "" {
		sizes = append(sizes, 100_000)
	}
	for _, rows := range sizes {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var ours, theirs time.Duration
			var peakKB, disk, size int64
			for range b.N {
				p := newAudit(b, `{audit: {}, agents: [{name: A, prompt: prompts/p.md, count: 8, command: [echo, "VERDICT: PASS"]}]}`, numberedRows(rows), nil)
				p.Link("xargs")
				timed := func(run func() error) time.Duration {
					began := time.Now()
					if err := run(); err != nil {
						b.Fatal(err)
					}
					return time.Since(began)
				}
				theirs += timed(p.Program("sh", "-c", fmt.Sprintf("seq %d | xargs -P 8 -n 1 echo VERDICT: PASS | cat >/dev/null", rows)).Run)
				ours += timed(func() error {
					wait := p.Command("crew", "start", "--wait")
					ended := make(chan error, 1)
					go func() { ended <- wait.Run() }()
					for {
						select {
						case err := <-ended:
							return err
						case <-time.After(100 * time.Millisecond):
							peakKB = max(peakKB, p.peakKB())
						}
					}
				})
				disk, size = bytesUnder(filepath.Join(p.Repo, ".crew")), bytesUnder(filepath.Join(p.Repo, ledgerPath))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(ours.Microseconds())/float64(b.N*rows), "µs/row")
			b.ReportMetric(float64(ours)/float64(theirs), "×xargs")
			b.ReportMetric(float64(peakKB)/1024, "peak-MB")
			b.ReportMetric(float64(disk)/float64(size), "disk/ledger")
		})
	}
}

// peakKB is the most memory that the session has held, or 0 if it is not running or the system does not say.
func (p auditProject) peakKB() (peak int64) {
	if log, _ := os.ReadFile(filepath.Join(p.Repo, ".crew/run/session.log")); strings.Contains(string(log), " pid=") {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.sessionPID()))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(rest, &peak)
	}
	return peak
}

func bytesUnder(path string) (total int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return err
	})
	return total
}
