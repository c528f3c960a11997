package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"caucus/cmd/internal/rig"
	"caucus/cmd/internal/scripted"
	"caucus/sessions"
)

// shellMain makes main a shell, which pulls its results, and the worker a scripted agent.
const shellMain = `
[roles.main]
command = ["sh"]
[roles.worker]
agent_cli = "scripted"
[roles.reviewer]
agent_cli = "scripted"
`

// agentMain makes both scripted agents, so that results are pushed.
const agentMain = `
[roles.main]
agent_cli = "scripted"
[roles.worker]
agent_cli = "scripted"
`

// team is a running session, read through the engine's own types.
type team struct {
	*rig.Session

	t *testing.T
	w *rig.World
}

func newWorld(t *testing.T, roles string) *rig.World {
	t.Helper()
	t.Parallel()
	w := rig.New(t)
	w.Roles(roles)
	return w
}

func startTeam(t *testing.T, roles string, args ...string) team {
	t.Helper()
	w := newWorld(t, roles)
	return team{w.Start(args...), t, w}
}

// agent spawns a scripted agent with those quirks and no worktree.
func (s team) agent(role, quirks string) string {
	s.t.Helper()
	return s.Spawn(role, rig.Args{"worktree": false, "model": quirks}).ID
}

func (s team) brief() (b sessions.Briefing) {
	s.t.Helper()
	s.Call("list_panels", nil, &b)
	return b
}

func (s team) info(panel string) sessions.PanelInfo {
	s.t.Helper()
	for _, p := range s.brief().Panels {
		if string(p.ID) == panel || p.Role == panel {
			return p
		}
	}
	s.t.Fatalf("no panel %s", panel)
	return sessions.PanelInfo{}
}

// collect waits until it has at least that many results and notices.
func (s team) collect(results, notices int) (all sessions.Batch) {
	s.t.Helper()
	for len(all.Results) < results || len(all.Notices) < notices {
		var batch sessions.Batch
		s.Call("wait_results", rig.Args{"timeout_secs": rig.Patience.Seconds() - 10}, &batch)
		if len(batch.Results)+len(batch.Notices) == 0 {
			s.t.Fatalf("got %d results and %d notices, want %d and %d", len(all.Results), len(all.Notices), results, notices)
		}
		all.Results, all.Notices = append(all.Results, batch.Results...), append(all.Notices, batch.Notices...)
	}
	return all
}

// result waits for one result, which must have that status and hold text.
func (s team) result(status sessions.Status, text string) *sessions.Result {
	s.t.Helper()
	results := s.collect(1, 0).Results
	if len(results) != 1 || results[0].Status != status || !strings.Contains(results[0].Text, text) {
		s.t.Fatalf("want one %s result with %q, got %s", status, text, asJSON(results))
	}
	return results[0]
}

func (s team) expectNothingReady() {
	s.t.Helper()
	var batch sessions.Batch
	if s.Call("wait_results", rig.Args{"timeout_secs": 0}, &batch); len(batch.Results)+len(batch.Notices) > 0 {
		s.t.Fatalf("unexpected news: %s", asJSON(batch))
	}
}

func (s team) refuses(tool string, args rig.Args, because string) {
	s.t.Helper()
	if err := s.TryCall(tool, args, nil); err == nil || !strings.Contains(err.Error(), because) {
		s.t.Fatalf("%s %v: got %v, want a refusal with %q", tool, args, err, because)
	}
}

// journal returns what a scripted agent has been given.
func (s team) journal(panel string) (entries []scripted.Entry) {
	s.t.Helper()
	data, _ := os.ReadFile(filepath.Join(s.Dir(), "panels", panel, scripted.Journal)) // none before the first entry
	for line := range strings.Lines(string(data)) {
		var entry scripted.Entry
		if json.Unmarshal([]byte(line), &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// prompts returns the prompts in a journal, and fails if anything was typed into a dialog.
func (s team) prompts(panel string) (prompts []string) {
	s.t.Helper()
	for _, entry := range s.journal(panel) {
		if entry.Stray != "" {
			s.t.Errorf("%q was typed into a dialog or a running turn", entry.Stray)
		} else if entry.Prompt != "" {
			prompts = append(prompts, entry.Prompt)
		}
	}
	return prompts
}

func (s team) awaitPrompts(panel string, n int) []string {
	s.t.Helper()
	s.Await(fmt.Sprintf("%d prompts", n), func() bool { return len(s.prompts(panel)) >= n })
	return s.prompts(panel)
}

// gate returns a step that holds a scripted turn, and the function that lets it go.
func (s team) gate() (step string, open func()) {
	path := filepath.Join(s.w.Root, "go")
	return "[[until " + path + "]]", func() { must(s.t, os.WriteFile(path, nil, 0o600)) }
}

// crash kills the session process, and returns once it has let go of the session.
func (s team) crash() {
	s.t.Helper()
	must(s.t, syscall.Kill(s.PID(), syscall.SIGKILL))
	s.awaitGone()
}

func (s team) awaitGone() {
	s.t.Helper()
	store := sessions.StoreIn(filepath.Dir(s.Dir()), sessions.ID(s.ID))
	s.Await("the session's lock", func() bool { return store.Claim() == nil })
	store.Release()
}

func (s team) resume() team {
	s.t.Helper()
	return team{s.w.Start("resume", s.ID), s.t, s.w}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func asJSON[T any](value T) string {
	data, _ := json.MarshalIndent(value, "", " ")
	return string(data)
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	if i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); i >= 0 {
		t.Fatalf("%q is missing from:\n%.3000s", parts[i], text)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if asJSON(got) != asJSON(want) {
		t.Fatalf("got %.3000s\nwant %.3000s", asJSON(got), asJSON(want))
	}
}

// running reports whether a process exists and is more than a zombie.
func running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func wantNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
