package pty

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// scatter starts a tree whose members hide in every way that can be found.
func scatter(t *testing.T) (*Process, map[string]instance) {
	t.Helper()
	ways := map[string]string{
		"child":        `sleep 1000 & echo child=$!`,
		"group":        `set -m; sleep 1000 & echo group=$!; set +m`,
		"stopped":      `sleep 1000 & kill -STOP $!; echo stopped=$!`,
		"session":      `$SELF new-session session & :`,
		"orphan":       `($SELF new-session orphan &)`,
		"bare":         `env -i $SELF new-session bare & :`,
		"bareOrphan":   `(env -i /bin/sleep 1000 & echo bareOrphan=$!)`,
		"nestedRunner": `CAUCUS_TREE=other $SELF new-session nestedRunner & :`,
	}
	if runtime.GOOS == "linux" {
		ways["daemon"] = `(env -i $SELF new-session daemon &)`
	}
	script := "read go\n"
	for _, way := range ways {
		script += way + "\n"
	}
	p, s := shell(t, script+"echo done; read quit")
	p.Write([]byte("\n"))
	found := map[string]instance{}
	for name := range ways {
		found[name] = s.announced(t, name)
	}
	s.expect(t, "done")
	return p, found
}

func expectEnded(t *testing.T, all map[string]instance) {
	t.Helper()
	for name, process := range all {
		if process.running() {
			t.Errorf("%s survived", name)
			process.signal(syscall.SIGKILL)
		}
	}
}

func TestStopEndsTheWholeTreeAndNothingElse(t *testing.T) {
	p, tree := scatter(t)
	_, neighbours := scatter(t)
	plain := exec.CommandContext(t.Context(), "sleep", "1000")
	if err := plain.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = plain.Wait() })
	ours, _ := inspect(plain.Process.Pid)
	neighbours["our own child"] = ours.instance

	p.Stop(time.Hour) // it returns on the exits, not on the clock
	p.Stop(time.Hour)
	expectEnded(t, tree)
	for name, process := range neighbours {
		if !process.running() {
			t.Errorf("the unrelated %s was ended", name)
		}
	}
}

func TestStopGivesTimeToSave(t *testing.T) {
	for _, script := range []string{"exec $SELF save-on-term ", "trap '' HUP; $SELF save-on-term "} {
		file := filepath.Join(t.TempDir(), "state")
		p, s := shell(t, script+file+"; :")
		s.announced(t, "saver")
		p.Stop(patience)
		if !exists(file) {
			t.Errorf("%q was ended before it had saved", script)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestStopHangsUpAnInteractiveShell(t *testing.T) {
	for _, name := range []string{"sh", "bash"} {
		p, s := shell(t, "exec "+name+" -i")
		p.Write([]byte("echo $((6*7))\n"))
		s.expect(t, "42\n")
		p.Stop(patience)
		if exit := p.Exit(); exit.Signal == syscall.SIGKILL {
			t.Errorf("%s was %v", name, exit)
		}
	}
}

func TestStopKillsWhatKeepsForkingAfterTheGrace(t *testing.T) {
	p, s := shell(t, "trap '' TERM HUP; echo ready; while :; do sleep 1000 & sleep 0.01; done")
	s.expect(t, "ready")
	p.Stop(50 * time.Millisecond)
	if n := Survivors([]Identity{p.Identity()}); n != 0 || p.Exit().Signal != syscall.SIGKILL {
		t.Errorf("%d survivors, and the leader: %v", n, p.Exit())
	}
}

func TestReapFindsStraysFromARecordAfterTheLeaderDied(t *testing.T) {
	p, tree := scatter(t)
	record, err := json.Marshal([]Identity{p.Identity()})
	if err != nil {
		t.Fatal(err)
	}
	p.Write([]byte("\n"))
	wait(t, p)
	var ids []Identity
	if err := json.Unmarshal(record, &ids); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS != "linux" { // without a parent, only the token tells
		for _, name := range []string{"bare", "bareOrphan", "nestedRunner"} {
			tree[name].signal(syscall.SIGKILL)
			delete(tree, name)
		}
	}
	if n := Survivors(ids); n < 2 || !tree["orphan"].running() {
		t.Errorf("the dry run found %d", n)
	}
	if n := Reap(ids, patience); n < 2 {
		t.Errorf("ended %d", n)
	}
	expectEnded(t, tree)
	if n := Reap(ids, patience); n != 0 {
		t.Errorf("ended %d the second time", n)
	}
}

func TestReapDistrustsAPIDAlone(t *testing.T) {
	p, s := shell(t, "echo leader=$$; exec sleep 1000")
	leader, id := s.announced(t, "leader"), p.Identity()
	for name, stale := range map[string]Identity{
		"a reused PID":  {PID: id.PID, Started: id.Started - 1, Boot: id.Boot, Token: "gone"},
		"another boot":  {PID: id.PID, Started: id.Started, Boot: "earlier", Token: "gone"},
		"no start time": {PID: id.PID},
		"nothing":       {},
	} {
		if n := Reap([]Identity{stale}, 0); n != 0 || !leader.running() {
			t.Fatalf("%s ended %d processes", name, n)
		}
	}
}

func TestThisProcessIsNeverAMember(t *testing.T) {
	self, _ := inspect(os.Getpid())
	if n := Survivors([]Identity{{PID: self.pid, Started: self.started}}); n != 0 {
		t.Errorf("found %d", n)
	}
}
