package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/mesh/mailbox"
)

const meshSenders = 8

// flood sends n tasks from several senders at once.
func (m meshWorld) flood(n int, prompt func(i int) string) []rig.Output {
	outputs := make([]rig.Output, n)
	var senders sync.WaitGroup
	for first := range meshSenders {
		senders.Go(func() {
			for i := first; i < n; i += meshSenders {
				outputs[i] = rig.Finish(m.sender(prompt(i)))
			}
		})
	}
	senders.Wait()
	return outputs
}

func noteRun(i int) string { return fmt.Sprintf("echo %d | tee -a runs", i) }

func TestMeshCompetingPoolsRunEachTaskOnce(t *testing.T) {
	m, n := newMesh(t, shellCard), scaled(48, 2000)
	m.up()
	m.up()
	for i, out := range m.flood(n, noteRun) {
		wantEqual(t, m.parse(mailbox.Completed, out).Summary, strconv.Itoa(i))
	}
	runs := m.lines("runs")
	wantEqual(t, []int{len(runs), len(slices.Compact(slices.Sorted(slices.Values(runs))))}, []int{n, n})
}

func TestMeshEachTaskGetsOneResultWhilePoolsAreKilled(t *testing.T) {
	m, n := newMesh(t, shellCard), scaled(48, 2000)
	pools, random := []*exec.Cmd{m.up(), m.up()}, rand.New(rand.NewPCG(1, 2))
	finished := make(chan []rig.Output)
	go func() { finished <- m.flood(n, noteRun) }()
	var outputs []rig.Output
	kills := 0
	for next := 1; outputs == nil; {
		select {
		case outputs = <-finished:
		case <-time.After(time.Duration(random.IntN(5000)) * time.Microsecond):
			if runs := len(m.lines("runs")); runs >= next {
				victim := random.IntN(len(pools))
				m.kill(pools[victim])
				pools[victim], next, kills = m.up(), runs+random.IntN(24), kills+1
			}
		}
	}
	for i, out := range outputs {
		status := map[int]mailbox.Status{0: mailbox.Completed, 1: mailbox.Failed}[out.Code]
		told := m.parse(status, out)
		if told.Summary != strconv.Itoa(i) && told.Code != mailbox.InternalError {
			t.Errorf("task %d: %v", i, out)
		}
		wantEqual(t, m.result(told.ID, status), told) // a second result would have replaced the first
	}
	want := mailbox.Counts{Outbox: n, Done: n}
	m.await("every task to be filed away", func() bool { counts, _ := m.box.Count(); return counts == want })
	t.Logf("%d tasks, %d pools killed, %d runs", n, kills, len(m.lines("runs")))
}

// eachHistory runs a benchmark on a new mailbox, and on one with 100,000 finished tasks.
func eachHistory(b *testing.B, run func(b *testing.B, m meshWorld)) {
	for _, finished := range []int{0, 100_000} {
		m := meshIn(b, rig.New(b), echoCard)
		fill := sync.OnceFunc(func() { m.fill(finished) })
		b.Run(fmt.Sprintf("finished=%d", finished), func(b *testing.B) {
			fill()
			m.t = b
			m.up()
			run(b, m)
		})
	}
}

// fill leaves the files of so many finished tasks.
func (m meshWorld) fill(tasks int) {
	for i := range tasks {
		id := fmt.Sprintf("%036d", i)
		for _, path := range []string{
			m.box.Path(mailbox.Outbox, id+".result.json"), m.box.Path(mailbox.Processed, id+".task.json"),
			m.box.LogPath(mailbox.TaskID(id), mailbox.Stdout), m.box.LogPath(mailbox.TaskID(id), mailbox.Stderr),
		} {
			m.must(os.WriteFile(path, nil, 0o600))
		}
	}
	syscall.Sync()
}

func medianMillis(n int, measure func() time.Duration) float64 {
	times := make([]time.Duration, n)
	for i := range times {
		times[i] = measure()
	}
	slices.Sort(times)
	return times[n/2].Seconds() * 1000
}

// BenchmarkMesh wants -benchtime=500x or so: it sends that many tasks in turn, and as many again from 8 senders.
func BenchmarkMesh(b *testing.B) {
	eachHistory(b, func(b *testing.B, m meshWorld) {
		m.write("agent-card.json", echoCard)
		b.ReportMetric(medianMillis(b.N, func() time.Duration {
			began := time.Now()
			m.parse(mailbox.Completed, m.Run("mesh", "send", "w", "hello"))
			return time.Since(began)
		}), "ms/send")

		began := time.Now()
		for _, out := range m.flood(b.N, strconv.Itoa) {
			m.parse(mailbox.Completed, out)
		}
		b.ReportMetric(float64(b.N)/time.Since(began).Seconds(), "tasks/s")

		memory, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", m.box.Pools()[0])) // Linux only
		for line := range strings.Lines(string(memory)) {
			if fields := strings.Fields(line); fields[0] == "Pss:" || fields[0] == "Anonymous:" {
				kb, _ := strconv.ParseFloat(fields[1], 64)
				b.ReportMetric(kb/1024, "MB-"+strings.TrimSuffix(fields[0], ":"))
			}
		}

		m.write("agent-card.json", shellCard)
		b.ReportMetric(medianMillis(min(b.N, 21), func() time.Duration {
			started := len(m.lines("pids"))
			id := m.drop(hang)
			m.awaitPIDs(started + 1)
			began := time.Now()
			m.MustRun("mesh", "cancel", "w", string(id))
			m.result(id, mailbox.Canceled)
			return time.Since(began)
		}), "ms/cancel")
		b.ReportMetric(0, "ns/op")
	})
}
