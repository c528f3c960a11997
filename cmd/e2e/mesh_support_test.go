package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/mesh/mailbox"
)

// Cards for the worker "w". The first runs its prompt as a script.
const (
	shellCard = `{"cliCommand": ["sh"]}`
	echoCard  = `{"cliCommand": ["echo", "{prompt}"]}`
	catCard   = `{"cliCommand": ["cat"]}`
)

// meshWorld is a world with a mailbox. Its methods are about the agent that Box names.
type meshWorld struct {
	*rig.World

	box mailbox.Box
	t   testing.TB
}

func newMesh(t *testing.T, card string) meshWorld {
	t.Helper()
	t.Parallel()
	return meshIn(t, rig.New(t), card)
}

func meshIn(t testing.TB, w *rig.World, card string) meshWorld {
	t.Helper()
	m := meshWorld{w, mailbox.Box{Home: mailbox.Home(filepath.Join(w.Home, ".crewmate")), Agent: "w"}, t}
	m.write("agent-card.json", card)
	m.must(m.box.Create())
	t.Cleanup(func() {
		boxes, _ := m.box.Home.Boxes("")
		for _, box := range boxes {
			for _, pid := range box.Pools() {
				if id := box.Session(pid); id != "" {
					w.Run("stop", id)
				}
			}
		}
	})
	return m
}

func (m meshWorld) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m meshWorld) write(name, text string) string {
	return m.WriteHome(filepath.Join(".crewmate", m.box.Agent, name), text)
}

func (m meshWorld) await(what string, done func() bool) {
	m.t.Helper()
	for limit := time.Now().Add(rig.Patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			m.t.Fatalf("waited %v for %s", rig.Patience, what)
		}
	}
}

func (m meshWorld) start(cmd *exec.Cmd) *exec.Cmd {
	m.t.Helper()
	m.must(cmd.Start())
	m.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return cmd
}

// up starts a pool, and returns when it is in the mailbox.
func (m meshWorld) up(flags ...string) *exec.Cmd {
	m.t.Helper()
	cmd := m.start(m.Command(append([]string{"mesh", "up", m.box.Agent}, flags...)...))
	m.await("the pool", func() bool { return m.box.Session(cmd.Process.Pid) != "" })
	return cmd
}

func (m meshWorld) kill(pool *exec.Cmd) {
	_ = pool.Process.Kill()
	_ = pool.Wait()
}

func (m meshWorld) sender(prompt string, flags ...string) *exec.Cmd {
	cmd := m.Command(append([]string{"mesh", "send", m.box.Agent, "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(prompt)
	return cmd
}

// send runs a task, which must end in that status with the exit code for it.
func (m meshWorld) send(status mailbox.Status, prompt string, flags ...string) mailbox.Result {
	m.t.Helper()
	return m.parse(status, rig.Finish(m.sender(prompt, flags...)))
}

func (m meshWorld) parse(status mailbox.Status, out rig.Output) (result mailbox.Result) {
	m.t.Helper()
	if json.Unmarshal([]byte(out.Stdout), &result) != nil || result.Status != status || out.Code != map[bool]int{false: 1}[status == mailbox.Completed] {
		m.t.Fatalf("want a %s result, got %.3000v", status, out)
	}
	return result
}

func (m meshWorld) refuses(because string, args ...string) {
	m.t.Helper()
	if out := m.Run(append([]string{"mesh"}, args...)...); out.Code != 2 || !strings.Contains(out.Stderr, because) {
		m.t.Fatalf("%q: want exit 2 and %q, got %v", args, because, out)
	}
}

// drop queues a task as crewmate's sender does, with more fields laid over its own.
func (m meshWorld) drop(prompt string, more ...rig.Args) mailbox.TaskID {
	m.t.Helper()
	id := uuid.NewString()
	task := rig.Args{"taskId": id, "agent": m.box.Agent, "prompt": prompt, "timeoutMs": 300000, "createdAt": mailbox.Now(), "version": 1, "newContext": false}
	for _, fields := range more {
		for key, value := range fields {
			task[key] = value
		}
	}
	path := m.box.Path(mailbox.Inbox, id+".task.json")
	m.must(os.WriteFile(path+".tmp.1", mailbox.Encode(task), 0o600))
	m.must(os.Rename(path+".tmp.1", path))
	return mailbox.TaskID(id)
}

func (m meshWorld) result(id mailbox.TaskID, status mailbox.Status) mailbox.Result {
	m.t.Helper()
	m.await("a result", func() bool { return m.box.Answered(id) })
	result, err := m.box.Result(id)
	if m.must(err); result.Status != status {
		m.t.Fatalf("want %s, got %s", status, asJSON(result))
	}
	return result
}

// lines returns the lines that scripts have added to a file in the repository.
func (m meshWorld) lines(name string) []string {
	data, _ := os.ReadFile(filepath.Join(m.Repo, name)) // none before the first
	return strings.Fields(string(data))
}

// hang is a script that notes its PID in the file "pids" and never ends.
const hang = "echo $$ >> pids; exec sleep 1000"

// awaitPIDs waits until so many scripts have noted their PIDs.
func (m meshWorld) awaitPIDs(n int) (pids []int) {
	m.t.Helper()
	m.await(fmt.Sprintf("%d processes", n), func() bool { return len(m.lines("pids")) >= n })
	for _, line := range m.lines("pids") {
		pid, _ := strconv.Atoi(line)
		pids = append(pids, pid)
	}
	return pids
}

func (m meshWorld) wantEnded(pids []int) {
	m.t.Helper()
	if slices.ContainsFunc(pids, running) {
		m.t.Errorf("one of the processes %v survives", pids)
	}
}

// awaitQueued returns the only task in the inbox, once there is one.
func (m meshWorld) awaitQueued() mailbox.TaskID {
	m.t.Helper()
	var ids []mailbox.TaskID
	m.await("a queued task", func() bool { ids, _ = m.box.Queued(); return len(ids) == 1 })
	return ids[0]
}
