package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/mesh/mailbox"
)

func TestMeshSendStartsAPoolThatRunsInTheSendersFolderAndLeaves(t *testing.T) {
	m := newMesh(t, shellCard)
	var senders sync.WaitGroup
	outputs := make([]rig.Output, 4)
	for i := range outputs {
		senders.Go(func() { outputs[i] = rig.Finish(m.sender(`pwd; printf '\033[31mred\n' >&2`)) })
	}
	senders.Wait()
	for _, out := range outputs {
		wantEqual(t, m.parse(mailbox.Completed, out).Text, m.Repo+"\n")
		wantAll(t, out.Stderr, "(queued)", "[w] red\n", "completed in")
	}
	wantEqual(t, strings.Count(m.Read(m.box.Home.EventsPath()), "pool_started"), 1)
	m.Dir = m.Root
	wantEqual(t, m.send(mailbox.Completed, "pwd").Summary, m.Root)
	wantEqual(t, m.send(mailbox.Completed, "pwd", "--cwd=home").Summary, m.Home)

	pool := m.up()
	m.await("the pool on demand to give way", func() bool { return slices.Equal(m.box.Pools(), []int{pool.Process.Pid}) })
	m.kill(pool)
	m.write("config.json", `{"idleMs": 200}`)
	m.send(mailbox.Completed, "true")
	m.await("the idle pool to leave", func() bool { return len(m.box.Pools()) == 0 })

	m.must(filepath.WalkDir(string(m.box.Home), func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to others", path)
		}
		return nil
	}))
}

func TestMeshEnvelopesAreWhatCrewmateAccepts(t *testing.T) {
	m := newMesh(t, shellCard)
	m.must(os.Mkdir(m.box.WorkerDir(os.Getpid()), 0o700)) // this process stands for a pool of crewmate's
	finished := make(chan rig.Output)
	go func() { finished <- rig.Finish(m.sender("question")) }()
	id := m.awaitQueued()
	claim := filepath.Join(m.box.WorkerDir(os.Getpid()), string(id)+".task.json")
	m.must(os.Rename(m.box.Path(mailbox.Inbox, filepath.Base(claim)), claim))
	request := m.Read(claim)
	wantAll(t, request, `"prompt": "question"`, `"cwd": "`+m.Repo, `"timeoutMs": 300000`, `"version": 1`, `Z",`)
	if strings.Contains(request, "null") || len(m.box.Pools()) != 1 {
		t.Errorf("a field is null, or a second pool was started: %s", request)
	}
	theirs := m.write("result", `{"taskId": "`+string(id)+`", "agent": "w", "status": "completed", "summary": "answer", "result": "answer", "error": null,
		"usage": {"durationMs": 5, "exitCode": 0, "stdoutBytes": 6}, "completedAt": "2026-04-26T16:30:00.000Z"}`)
	m.must(os.Rename(theirs, m.box.Path(mailbox.Outbox, string(id)+".result.json")))
	m.must(os.RemoveAll(filepath.Dir(claim)))
	wantEqual(t, m.parse(mailbox.Completed, <-finished).Text, "answer")

	m.up()
	id = m.drop("printf '\\n%0300d\\nmore' 0")
	wantEqual(t, m.result(id, mailbox.Completed).Summary, strings.Repeat("0", 200))
	ours := m.Read(m.box.Path(mailbox.Outbox, string(id)+".result.json"))
	if wantAll(t, ours, `"error": null`, `"contextId": null`, `"exitCode": 0`, `"stdoutBytes": 306`); strings.Contains(ours, "turnNumber") {
		t.Errorf("turnNumber must be left out: %s", ours)
	}
	failed := m.result(m.drop("echo partial; printf '%0600d' 7 >&2; exit 3"), mailbox.Failed)
	wantEqual(t, []any{failed.Summary, failed.Text, len(*failed.Error), *failed.Usage.ExitCode}, []any{"Task failed", "partial\n", 500, 3})
}

func TestMeshPoolTakesTheOldestFirstAndNoMoreThanItsSize(t *testing.T) {
	m := newMesh(t, shellCard)
	m.write("config.json", `{"poolSize": 2}`)
	var ids []mailbox.TaskID
	for i := range 6 {
		script := fmt.Sprintf("echo %d >> order; %s", i, hang)
		ids = append(ids, m.drop(script, rig.Args{"createdAt": mailbox.Time{Time: time.Now().Add(time.Duration(i-9) * time.Second)}}))
	}
	m.up()
	for done := range 4 {
		m.awaitPIDs(done + 2)
		wantEqual(t, len(m.box.Claimed()), 2)
		m.must(m.box.Cancel(ids[done]))
		m.result(ids[done], mailbox.Canceled)
	}
	m.awaitPIDs(6)
	wantEqual(t, m.lines("order")[2:], []string{"2", "3", "4", "5"})
}

func TestMeshCancelAndTimeoutEndTheWholeTree(t *testing.T) {
	m := newMesh(t, shellCard)
	m.up()
	id := m.drop(`sh -c 'trap "" TERM HUP; ` + hang + `' & ` + hang)
	pids := m.awaitPIDs(2)
	m.MustRun("mesh", "cancel", "w", string(id))
	m.result(id, mailbox.Canceled)
	m.wantEnded(pids)
	wantAll(t, m.Run("mesh", "cancel", "w", string(id)).Stderr, "already ended")

	wantAll(t, *m.send(mailbox.TimedOut, "sleep 1000 & echo $! >> pids; "+hang, "--timeout=300").Error, "timed out after 300ms")
	m.wantEnded(m.awaitPIDs(2))
}

func TestMeshCancelledOrAbandonedTasksNeverStart(t *testing.T) {
	m := newMesh(t, shellCard)
	const forbidden = "echo ran >> forbidden"
	withoutPool := m.drop(forbidden)
	m.MustRun("mesh", "cancel", "w", string(withoutPool))
	m.result(withoutPool, mailbox.Canceled)
	expired := m.drop(forbidden)
	m.must(os.Chtimes(m.box.Path(mailbox.Inbox, string(expired)+".task.json"), time.Time{}, time.Now().Add(-time.Hour)))
	m.up("--workers=1")
	m.result(expired, mailbox.TimedOut)
	blocker := m.drop(hang)
	m.awaitPIDs(1)

	byMarker := m.drop(forbidden)
	m.write("cancel/"+string(byMarker), "")
	m.result(byMarker, mailbox.Canceled)

	interrupted := m.start(m.sender(forbidden))
	id := m.awaitQueued()
	m.must(interrupted.Process.Signal(syscall.SIGTERM))
	m.result(id, mailbox.Canceled)

	if out := rig.Finish(m.sender(forbidden, "--timeout=1")); out.Code != 124 || !strings.Contains(out.Stderr, "no result came") {
		t.Errorf("want exit 124, got %v", out)
	}

	killed := m.start(m.sender(forbidden))
	id = m.awaitQueued()
	m.kill(killed)
	m.must(m.box.Cancel(blocker))
	wantAll(t, *m.result(id, mailbox.Canceled).Error, "sender went away")
	wantEqual(t, len(m.lines("forbidden")), 0)
}

func TestMeshMalformedTasksGetAFailedResult(t *testing.T) {
	m := newMesh(t, shellCard)
	cases := map[string]string{
		"": "unexpected end", "{not json": "invalid character", `[]`: "array", `{"taskId": "ID"}`: "no prompt",
		`{"taskId": "other", "prompt": "true"}`:                      "its taskId must be",
		`{"taskId": "ID", "prompt": 7}`:                              "prompt",
		`{"taskId": "ID", "prompt": "true", "mode": "yolo"}`:         "unknown mode",
		`{"taskId": "ID", "prompt": "true", "mode": "write"}`:        "does not allow",
		`{"taskId": "ID", "prompt": "true", "contextId": "../../x"}`: "not a context's id",
		`{"taskId": "ID", "prompt": "", "context": {"cwd": "gone"}}`: "no folder",
	}
	want := map[mailbox.TaskID]string{}
	for text, reason := range cases {
		id := fmt.Sprint("task", len(want))
		want[mailbox.TaskID(id)] = reason
		m.write("inbox/"+id+".task.json", strings.ReplaceAll(text, "ID", id))
	}
	m.must(syscall.Mkfifo(m.box.Path(mailbox.Inbox, "pipe.task.json"), 0o600))
	want["pipe"] = "not a plain file"
	m.write("inbox/my task.task.json", `{"taskId": "my task", "prompt": "true"}`)
	want["my task"] = "not a task's id"
	m.write("inbox/plain.task.json", "\ufeff"+`{"taskId": "plain", "version": 1.0, "prompt": "true"}`)
	m.up()
	for id, reason := range want {
		wantAll(t, *m.result(id, mailbox.Failed).Error, reason)
	}
	m.result("plain", mailbox.Completed)
}

func TestMeshPromptsArriveIntactOrFailClearly(t *testing.T) {
	m := newMesh(t, `{"cliCommand": ["sh", "-c", "printf %s \"$0\"; cat", "{prompt}"]}`)
	const awkward = "--- $(touch x) `y` '\" {prompt} \\n é\x1b[2J\n"
	wantEqual(t, m.parse(mailbox.Completed, m.Run("mesh", "send", "w", "--", awkward)).Text, awkward)
	m.refuses("put -- before", "send", "w", "-x marks")
	long := strings.Repeat("é<", 100_000)
	wantAll(t, *m.send(mailbox.Failed, long).Error, "128 KiB", "standard input")
	m.write("agent-card.json", catCard)
	wantEqual(t, m.send(mailbox.Completed, long).Text, long)
}

func TestMeshRecoversADeadPoolsTasksABoundedNumberOfTimes(t *testing.T) {
	m := newMesh(t, shellCard)
	id := m.drop(hang)
	for run := range mailbox.MaxRuns {
		pool := m.up()
		m.wantEnded(m.awaitPIDs(run + 1)[:run])
		m.kill(pool)
	}
	survivor := m.up("--workers=1")
	wantEqual(t, m.result(id, mailbox.Failed).Code, mailbox.InternalError)
	m.wantEnded(m.awaitPIDs(mailbox.MaxRuns))

	// A pool that is already up notices, and so does a sender with no pool left.
	const onceHangs = "test -e $0.tried || { touch $0.tried; " + hang + "; }"
	other := m.up("--workers=1")
	id = m.drop(strings.ReplaceAll(onceHangs, "$0", "a"))
	m.awaitPIDs(mailbox.MaxRuns + 1)
	if m.box.Claimant(id) == survivor.Process.Pid {
		survivor, other = other, survivor
	}
	m.kill(other)
	m.result(id, mailbox.Completed)
	finished := make(chan rig.Output)
	go func() { finished <- rig.Finish(m.sender(onceHangs)) }()
	pids := m.awaitPIDs(mailbox.MaxRuns + 2)
	m.kill(survivor)
	m.parse(mailbox.Completed, <-finished)
	m.wantEnded(pids)
}

func TestMeshPoolShowsItsTasksInPanelsAndStopsInOrder(t *testing.T) {
	m := newMesh(t, shellCard)
	pool := m.up("--workers=2")
	first := m.drop("echo visible-$((1+1)); " + hang)
	m.awaitPIDs(1)
	terminal := m.Open(120, 30, "attach")
	terminal.Expect("visible-2")
	terminal.Expect("w-2")
	m.Session(m.box.Session(pool.Process.Pid)).Call("kill_panel", rig.Args{"panel": "w-1"}, nil)
	m.result(first, mailbox.Canceled)

	second := m.drop("echo again-$((1+1)); " + hang)
	terminal.Expect("again-2")
	pids := m.awaitPIDs(2)
	m.must(pool.Process.Signal(syscall.SIGINT))
	m.must(pool.Wait())
	wantAll(t, *m.result(second, mailbox.Canceled).Error, "pool was stopped")
	m.wantEnded(pids)
	left, _ := mailbox.List(m.box.Path(mailbox.Workers), "")
	wantEqual(t, len(left), 0)
}

func TestMeshPoolStopsWhenItsMailboxIsDeleted(t *testing.T) {
	m := newMesh(t, shellCard)
	pool := m.up()
	m.send(mailbox.Completed, "true", "--new-context")
	m.await("the pool to rest", func() bool {
		return strings.Contains(m.Read(m.box.Home.EventsPath()), "task_completed") && len(m.box.Claimed()) == 0
	})
	m.must(os.RemoveAll(string(m.box.Home)))
	m.must(pool.Wait())
}

func TestMeshFinishedWorkCanBeDeletedUnderAPool(t *testing.T) {
	m := newMesh(t, echoCard)
	m.up()
	for _, folder := range []mailbox.Folder{mailbox.Outbox, mailbox.Processed, mailbox.Logs} {
		m.must(os.RemoveAll(m.box.Path(folder)))
	}
	m.result(m.drop("hello"), mailbox.Completed)
	m.await("the task to be filed away", func() bool { return len(m.box.Claimed()) == 0 })
}

func TestMeshModesStayWithinTheCard(t *testing.T) {
	m := newMesh(t, shellCard)
	const script = "echo $CAUCUS_MESH_MODE"
	m.refuses("does not allow the mode write", "send", "w", script, "--mode=write")
	wantAll(t, rig.Finish(m.sender(script, "--mode=read-only")).Stderr, "nothing holds it to read-only")
	wantAll(t, m.MustRun("mesh", "list"), "unrestricted")
	m.write("agent-card.json", `{"cliCommand": ["sh"], "permissions": {"allowed_modes": ["read-only", "write"]}}`)
	wantEqual(t, m.send(mailbox.Completed, script).Summary, "read-only")
	wantEqual(t, m.send(mailbox.Completed, script, "--mode=write").Summary, "write")
	wantAll(t, *m.result(m.drop(script, rig.Args{"mode": "write"}), mailbox.Failed).Error, "must say where")
}

func TestMeshFallsBackAndStartsEachTaskAtTheFirstLevel(t *testing.T) {
	m := newMesh(t, `{"cliCommand": ["sh", "-c", "echo tried >> tries; exit 1"],
		"fallback": [{"agent_cli": "kimi"}, {"command": "missing-program"}, {"label": "last", "cliCommand": ["echo", "{prompt}"]}]}`)
	for range 2 {
		result := m.send(mailbox.Completed, "hello")
		wantEqual(t, []string{result.Text, result.Level}, []string{"hello\n", "last"})
	}
	wantEqual(t, len(m.lines("tries")), 2)
}

func TestMeshInitKeepsEditsAndDoctorSaysWhatIsReady(t *testing.T) {
	m := newMesh(t, echoCard)
	m.must(os.Symlink("caucus", filepath.Join(m.Bin, "crewmate")))
	m.must(os.Symlink("true", filepath.Join(m.Bin, "kimi")))
	m.MustRunProgram("crewmate", "init")
	edited := m.WriteHome(".crewmate/codex-worker/agent-card.json", echoCard)
	m.MustRun("mesh", "init")
	wantEqual(t, m.Read(edited), echoCard)
	ready := func() (names []string) {
		var agents []struct {
			Name  string
			Ready bool
		}
		m.must(json.Unmarshal([]byte(m.MustRun("mesh", "doctor", "--json")), &agents))
		for _, agent := range agents {
			if agent.Ready {
				names = append(names, agent.Name)
			}
		}
		return names
	}
	wantEqual(t, ready(), []string{"codex-worker", "w"})
	m.refuses("cannot be held to read-only", "send", "kimi-worker", "hello")
	kimi := filepath.Join(".crewmate", "kimi-worker", "agent-card.json")
	m.WriteHome(kimi, strings.Replace(m.Read(m.Home, kimi), `"read-only"`, `"write"`, 1))
	wantEqual(t, ready(), []string{"codex-worker", "kimi-worker", "w"})

	m.start(m.Program("crewmate", "up", "--all", "--workers=1"))
	m.await("a pool for each", func() bool {
		events, _ := os.ReadFile(m.box.Home.EventsPath()) // none before the first
		return strings.Count(string(events), "pool_started") == 3
	})
	m.parse(mailbox.Completed, rig.Finish(m.Program("crewmate", "send", "codex-worker", "hello")))
	wantEqual(t, m.MustRun("mesh", "run", "w", "--", "hello"), "hello")
}

func TestMeshListSaysWhyACardCannotBeRead(t *testing.T) {
	wantAll(t, newMesh(t, `{"cliCommand": ["cat"],}`).Run("mesh", "list").Stdout, "not ready", "agent-card.json:1: this is not JSON")
}

func TestMeshRefusesWrongUsageWithExitTwo(t *testing.T) {
	m := newMesh(t, echoCard)
	for args, because := range map[string]string{
		"send w": "usage:", "send ../w hi": "cannot be an agent's name", "send nobody hi": "mesh init", "send w hi --timeout=0": "above 0",
		"send w hi --timeout=soon": "invalid argument", "send w hi --cwd=gone": "no folder", "send w hi --context=": "not a context's id",
		"send w hi --new-context --context=ctx_aaaaaaaa": "context_args_exclusive", "send w hi --new-context --owner-hint=" + strings.Repeat("x", 65): "64",
		"up": "--all", "up w --workers=0": "from 1", "cancel w ../x": "not a task's id", "watch nothing": "no worker or task", "frobnicate": "unknown command",
		"context show ctx_aaaaaaaa": "context_not_found", "context purge": "older-than", "context purge --older-than=old": "not an age",
	} {
		m.refuses(because, strings.Fields(args)...)
	}
	wantEqual(t, len(m.box.Pools()), 0)
}

func TestMeshWatchTailAndStatusFollowATask(t *testing.T) {
	m := newMesh(t, shellCard)
	m.up()
	id := m.drop("echo before; " + hang)
	m.awaitPIDs(1)
	all, one, events := m.Open(200, 20, "mesh", "watch"), m.Open(200, 20, "mesh", "watch", string(id)), m.Open(200, 20, "mesh", "tail", "w")
	all.Expect("] before")
	one.Expect("] before")
	wantEqual(t, strings.Fields(m.MustRun("mesh", "status", "w"))[6:11], []string{"w", "0", "1", "0", "0"})
	wantAll(t, m.send(mailbox.Completed, "printf quick").Text, "quick")
	all.Expect("] quick")
	m.must(m.box.Cancel(id))
	events.Expect("task_canceled")
	wantEqual(t, one.Wait(), 0)
}

func TestMeshInstallsItsRouterWithoutLosingEdits(t *testing.T) {
	m := newMesh(t, echoCard)
	const path = ".claude/agents/mesh-router.md"
	m.MustRun("mesh", "install-claude-agent", "--project")
	m.MustRun("mesh", "install-claude-agent", "--project")
	wantAll(t, m.Read(m.Repo, path), "name: mesh-router", "caucus mesh doctor --json")
	m.WriteHome(path, "my own")
	m.refuses("--force", "install-claude-agent", "--global")
	m.refuses("--force", "install-claude-agent", "--uninstall")
	wantEqual(t, m.Read(m.Home, path), "my own")
	m.MustRun("mesh", "install-claude-agent", "--force")
	wantAll(t, m.MustRun("mesh", "install-claude-agent", "--uninstall"), "Removed")
}
