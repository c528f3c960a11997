package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"caucus/cmd/internal/rig"
)

// vitals are what must level off in a long session.
type vitals struct{ Goroutines, HeapKB, ResidentKB, Descriptors, Threads int }

func (s team) vitals() (v vitals) {
	pid := s.PID()
	lines := func() []string { return strings.Split(s.w.Read(s.Dir(), "session.log"), "vitals ") }
	before := len(lines())
	must(s.t, syscall.Kill(pid, syscall.SIGUSR1))
	s.Await("the vitals", func() bool { return len(lines()) > before })
	_, err := fmt.Sscanf(lines()[before], "goroutines=%d heap_kb=%d", &v.Goroutines, &v.HeapKB)
	must(s.t, err)
	_, resident, _ := strings.Cut(s.w.Read(fmt.Sprintf("/proc/%d/status", pid)), "VmRSS:")
	_, err = fmt.Sscan(resident, &v.ResidentKB)
	must(s.t, err)
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	v.Descriptors, v.Threads = len(descriptors), len(threads)
	return v
}

func TestLongSessionLevelsOffAndLeavesNoProcess(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	streams, length := scaled(4, 32), time.Duration(scaled(3, 30*60))*time.Second
	// Each stream fills its history at once, so that only a leak can grow. One never ends a control string.
	s := startTeam(t, shellMain+`
[roles.stream]
command = ["bash", "-c", '''seq -f 'row %g of what the panel printed before' 11000; while printf '\e[3%dmline %d 漢字\e[m\n' $((RANDOM % 8)) $RANDOM; do read -t 0.1; done''']
[roles.endless]
command = ["bash", "-c", '''printf '\e]0;'; while printf %4000d 0; do read -t 0.1; done''']
`, "--roles", "endless")
	var panels []string
	for range streams {
		panels = append(panels, s.Spawn("stream").ID)
	}
	random := rand.New(rand.NewPCG(9, 10))
	churn := func(until time.Time) vitals {
		for more := true; more; more = time.Now().Before(until) {
			screen := s.w.Open(80+random.IntN(120), 24+random.IntN(30), "attach")
			screen.Expect("caucus")
			i := random.IntN(streams)
			s.Call("kill_panel", rig.Args{"panel": panels[i]}, nil)
			panels[i] = s.Spawn("stream").ID
			screen.Resize(80+random.IntN(120), 24+random.IntN(30))
			s.Ask(s.Spawn("worker").ID, "a task")
			s.Call("kill_panel", rig.Args{"panel": "worker"}, nil)
			s.AwaitText(panels[i], "line")
			screen.Type("\x01d")
			screen.Wait()
			screen.Hangup()
			time.Sleep(length / 600) // the pace of the churn, not a wait
		}
		v := s.vitals()
		t.Logf("%+v", v)
		return v
	}
	start := time.Now()
	early := churn(start.Add(length / 3))
	churn(start.Add(2 * length / 3))
	late := churn(start.Add(length))
	// A panel that has just been killed takes a moment to let go.
	s.Await("the vitals to level off", func() bool {
		level := late.Goroutines <= early.Goroutines+2 && late.Descriptors <= early.Descriptors+2 && late.Threads <= early.Threads+8 &&
			late.HeapKB <= early.HeapKB*5/4+2048
		late = s.vitals()
		return level
	})
	s.w.MustRun("stop")
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if environment, _ := os.ReadFile(path); strings.Contains(string(environment), "CAUCUS_SESSION_ID="+s.ID) {
			t.Errorf("%s outlived the session", filepath.Dir(path))
		}
	}
}
