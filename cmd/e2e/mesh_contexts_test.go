package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/mesh/contexts"
	"caucus/sessions/policy/mesh/mailbox"
)

// lastLineCard runs what follows "User: " on the last line of its prompt, as a script.
const lastLineCard = `{"cliCommand": ["sh", "-c", "eval \"$(tail -n 1 | sed 's/^User: //')\""]}`

func (m meshWorld) mint(ttl mailbox.Millis) mailbox.ContextID {
	m.t.Helper()
	meta, err := contexts.Store{Box: m.box}.Mint(contexts.NewID(), "", ttl)
	m.must(err)
	return meta.ID
}

func TestMeshContextResendsItsTurnsAndOnlyPurgeDeletes(t *testing.T) {
	m := newMesh(t, catCard)
	first := m.send(mailbox.Completed, "one", "--new-context", "--owner-hint=mine")
	id := string(*first.Context)
	second := m.send(mailbox.Completed, "two", "--context="+id)
	wantEqual(t, []int{first.Turn, second.Turn}, []int{1, 2})
	wantAll(t, second.Text, "User: one\nYou: one\n", "User: two")
	wantEqual(t, m.send(mailbox.Completed, "fresh").Text, "fresh")
	wantAll(t, rig.Finish(m.sender(strings.Repeat("x", 50_000), "--context="+id)).Stderr, "has passed 50K bytes")

	var listed []contexts.Summary
	m.must(json.Unmarshal([]byte(m.MustRun("mesh", "context", "list", "--json")), &listed))
	wantEqual(t, []any{len(listed), listed[0].Turns, *listed[0].OwnerHint}, []any{1, 3, "mine"})
	if shown := m.MustRun("mesh", "context", "show", id, "--turn=1"); !strings.Contains(shown, "USER: one") || strings.Contains(shown, "two") {
		t.Error(shown)
	}
	m.refuses("tail_and_turn_exclusive", "context", "show", id, "--turn=1", "--tail=1")

	wantAll(t, m.MustRun("mesh", "context", "purge", "--older-than=0s"), "Purged 0")
	m.MustRun("mesh", "context", "destroy", id)
	wantEqual(t, *m.send(mailbox.Failed, "late", "--context="+id).Error, "context_not_found")
	wantAll(t, m.MustRun("mesh", "context", "purge", "--older-than=7d"), "Purged 0")
	wantAll(t, m.Read(m.box.Path(mailbox.Contexts, ".archived", id, "turn_001.json")), `"response": "one"`)
	wantAll(t, m.MustRun("mesh", "context", "purge", "--older-than=0s"), "Purged 1")
}

func TestMeshArchivesIdleContextsAndCapsTheRest(t *testing.T) {
	m := newMesh(t, catCard)
	brief := string(*m.send(mailbox.Completed, "one", "--new-context", "--ttl-ms=50").Context)
	m.await("the archive", func() bool {
		return exists(m.box.Path(mailbox.Contexts, ".archived", brief))
	})
	for i := range contexts.MaxActive {
		m.write(fmt.Sprintf("contexts/ctx_%08d/meta.json", i), `{"lastUsed": "`+mailbox.Now().String()+`"}`)
	}
	wantEqual(t, *m.send(mailbox.Failed, "one", "--new-context").Error, "pool_context_full")
	m.MustRun("mesh", "context", "destroy", "ctx_00000007")
	m.send(mailbox.Completed, "one", "--new-context")
}

func TestMeshTurnsOfAContextRunInOrderAcrossPools(t *testing.T) {
	m := newMesh(t, lastLineCard)
	m.up()
	m.up()
	id := m.mint(0)
	blocker := m.drop(hang, rig.Args{"contextId": id})
	m.awaitPIDs(1)
	var turns []mailbox.TaskID
	for i := range 8 {
		turns = append(turns, m.drop("mkdir alone && rm -r alone", rig.Args{"contextId": id, "createdAt": mailbox.Time{Time: time.Now().Add(time.Duration(i) * time.Second)}}))
	}
	m.send(mailbox.Completed, "true") // other tasks pass those that wait
	m.must(m.box.Cancel(blocker))
	for i, turn := range turns {
		wantEqual(t, m.result(turn, mailbox.Completed).Turn, i+2)
	}
}

func TestMeshTurnOfADeadPoolIsLostAndTheEarlierOnesAreNot(t *testing.T) {
	m := newMesh(t, lastLineCard)
	pool := m.up()
	id := *m.send(mailbox.Completed, "echo kept", "--new-context").Context
	lost := m.drop(hang, rig.Args{"contextId": id})
	pids := m.awaitPIDs(1)
	m.kill(pool)
	wantEqual(t, m.send(mailbox.Completed, "true", "--context="+string(id)).Turn, 2)
	wantEqual(t, *m.result(lost, mailbox.Failed).Error, "context_lost")
	m.wantEnded(pids)
	wantAll(t, m.MustRun("mesh", "context", "show", string(id)), "YOU: kept")
}

func TestMeshMainPanelSendsTasksFromItsCheckout(t *testing.T) {
	m := newMesh(t, shellCard)
	m.Roles(shellMain)
	s := m.Start()
	var result mailbox.Result
	s.Call("crewmate_send_and_wait", rig.Args{"agent": "w", "prompt": "pwd"}, &result)
	wantEqual(t, result.Summary, m.Repo)
	if err := s.TryCall("crewmate_new_context", rig.Args{"agent": "nobody"}, nil); err == nil || !strings.Contains(err.Error(), "agent_not_initialized") {
		t.Error(err)
	}
}
