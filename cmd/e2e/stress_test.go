package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions"
)

// scaled returns the size of a stress test: small, unless CAUCUS_STRESS is set.
func scaled(small, full int) int {
	if os.Getenv("CAUCUS_STRESS") != "" {
		return full
	}
	return small
}

// ledgerOfPrompts is what was sent and what came back, by receipt.
type ledgerOfPrompts struct {
	t       *testing.T
	sent    map[string]string
	results map[string]*sessions.Result
}

func newLedgerOfPrompts(t *testing.T) *ledgerOfPrompts {
	return &ledgerOfPrompts{t, map[string]string{}, map[string]*sessions.Result{}}
}

// take records results. again allows the very same result twice, as after a crash during its delivery.
func (l *ledgerOfPrompts) take(results []*sessions.Result, again bool) {
	for _, result := range results {
		id := string(result.Prompt)
		if earlier := l.results[id]; id != "" && earlier != nil && (!again || earlier.ID != result.ID) {
			l.t.Errorf("two results for one prompt: %s %s", asJSON(earlier), asJSON(result))
		} else if text, known := l.sent[id]; known {
			l.results[id] = result
			if first, _, _ := strings.Cut(text, "\n"); result.Status == sessions.StatusDone && !result.Inferred && !strings.HasPrefix(result.Text, "echo: "+first) {
				l.t.Errorf("%q got another's result: %s", first, asJSON(result))
			}
		}
	}
}

// checkAgainst compares the ledger with the prompts that the agents were given.
func (l *ledgerOfPrompts) checkAgainst(given []string) map[sessions.Status]int {
	times, statuses := map[string]int{}, map[sessions.Status]int{}
	for _, text := range given {
		times[text]++
	}
	for id, text := range l.sent {
		result := l.results[id]
		statuses[result.Status]++
		undelivered := strings.Contains(result.Text, "undelivered")
		if n := times[text]; n > 1 || n == 0 && result.Status == sessions.StatusDone || n == 1 && undelivered {
			l.t.Errorf("%.60q arrived %d times, with the result %s", text, n, asJSON(result))
		}
	}
	return statuses
}

func TestNoPromptIsLostDoubledOrMismatchedUnderChaos(t *testing.T) {
	agents, prompts := scaled(6, 16), scaled(48, 1000)
	s := startTeam(t, shellMain+"[roles.chaos]\nagent_cli='scripted'\napprover='main'\n")
	random, ledger := rand.New(rand.NewPCG(1, 2)), newLedgerOfPrompts(t)
	var panels []string
	for i := range agents {
		panels = append(panels, s.agent("chaos", fmt.Sprintf("seed=%d,deaf=40,dialogs=8", i)))
	}
	// The human works in a panel of their own, which is prompted like the rest.
	shared := s.agent("shared", "deaf=40")
	s.AwaitState(shared, "idle")
	stopTyping := typeLikeAHuman(s, shared)
	for i := range prompts {
		panel, step := shared, "[[sleep 5]]"
		if i%16 != 0 {
			panel = panels[random.IntN(agents)]
			step = []string{"[[question]]", "[[permission]]", "[[hang]]", "[[crash]]", fmt.Sprintf("[[sleep %d]]", random.IntN(80))}[min(random.IntN(24), 4)]
		}
		text := fmt.Sprintf("task-%d %s\n%s.", i, step, strings.Repeat("x", []int{0, 3000, 64_000}[random.IntN(3)]))
		ledger.sent[s.Send(panel, text).ID] = text
		if i%8 == 7 {
			tend(s, ledger, 0)
		}
	}
	typed := stopTyping()
	for last, progress := 0, time.Now(); len(ledger.results) < prompts; tend(s, ledger, 0.05) {
		if len(ledger.results) > last {
			last, progress = len(ledger.results), time.Now()
		} else if time.Since(progress) > rig.Patience {
			t.Fatalf("stuck at %d results: %s", last, asJSON(s.brief()))
		}
	}
	var given []string
	for _, panel := range append(panels, shared) {
		given = append(given, s.prompts(panel)...)
	}
	for _, text := range given {
		if !regexp.MustCompile(`^(task-\d+ \[\[[a-z0-9 ]+\]\]\nx*\.|(human-\d+;)+)$`).MatchString(text) {
			t.Errorf("a submission is fused or damaged: %.200q", text)
		}
	}
	humans := slices.DeleteFunc(slices.Clone(given), func(text string) bool { return !strings.HasPrefix(text, "human") })
	wantEqual(t, strings.Join(humans, ""), typed)
	t.Logf("%d prompts: %v; the human submitted %d", prompts, ledger.checkAgainst(given), len(humans))
}

// tend does main's part once: it takes results, answers menus, interrupts what hangs and restarts what has crashed.
func tend(s team, ledger *ledgerOfPrompts, wait float64) {
	var batch sessions.Batch
	s.Call("wait_results", rig.Args{"timeout_secs": wait}, &batch)
	ledger.take(batch.Results, false)
	b := s.brief()
	var calls sync.WaitGroup
	defer calls.Wait()
	try := func(tool string, args rig.Args) { calls.Go(func() { _ = s.TryCall(tool, args, nil) }) } // the next round tries again
	for _, item := range b.Questions {
		try("select_option", rig.Args{"panel": item.Panel, "index": 2, "menu_id": item.ID})
	}
	for _, p := range b.Panels {
		if p.State == sessions.StateExited {
			try("restart_panel", rig.Args{"panel": p.ID})
		} else if strings.Contains(p.Task, "[[hang]]") {
			try("ctrl_c", rig.Args{"panel": p.ID})
		}
	}
}

// typeLikeAHuman types lines into a panel, with pauses in and between them, until told to stop. It then returns all that it typed.
func typeLikeAHuman(s team, panel string) (stop func() string) {
	screen := s.w.Open(200, 50, "attach")
	screen.Expect("shared")
	screen.Type("\x01p")
	var typed strings.Builder
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		random := rand.New(rand.NewPCG(3, 4))
		for i := 0; ; i++ {
			line := fmt.Sprintf("human-%d;", i)
			typed.WriteString(line)
			for _, keys := range []string{line[:3], line[3:], "\r"} {
				screen.Type(keys)
				time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond) // the human's pace, not a wait
			}
			select {
			case <-stopping:
				return
			default:
			}
		}
	}()
	return func() string {
		close(stopping)
		<-stopped
		s.Await("the human's last line", func() bool {
			screen.Type("\r") // one typed during a turn is dropped by the agent
			return strings.Contains(strings.Join(s.prompts(panel), ""), fmt.Sprintf("human-%d;", strings.Count(typed.String(), ";")-1))
		})
		return typed.String()
	}
}

func TestKillsAtRandomMomentsLoseNothingAcknowledged(t *testing.T) {
	kills := scaled(6, 200)
	s := startTeam(t, shellMain)
	random, ledger := rand.New(rand.NewPCG(5, 6)), newLedgerOfPrompts(t)
	workers := []rig.Panel{s.Spawn("worker"), s.Spawn("worker"), s.Spawn("worker")}
	files := map[string]string{}
	for kill := range kills {
		pid := s.PID()
		time.AfterFunc(time.Duration(random.IntN(500))*time.Millisecond, func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
		for i := 0; ; i++ {
			var sent struct{ Receipt rig.Receipt }
			var batch sessions.Batch
			worker, name := workers[i%len(workers)], fmt.Sprintf("f%d-%d", kill, i)
			text := fmt.Sprintf("[[write %s x]] [[sleep 10]]", name)
			if i < 3 && s.TryCall("send_keys", rig.Args{"panel": worker.ID, "text": text, "enter": true}, &sent) == nil {
				ledger.sent[sent.Receipt.ID], files[sent.Receipt.ID] = text, filepath.Join(worker.WorktreePath, name)
			}
			if s.TryCall("wait_results", rig.Args{"timeout_secs": 0.03}, &batch) != nil {
				break
			}
			ledger.take(batch.Results, true)
		}
		s.awaitGone()
		s = s.resume()
	}
	for len(ledger.results) < len(ledger.sent) {
		ledger.take(s.collect(1, 0).Results, true)
	}
	var given []string
	for _, worker := range workers {
		given = append(given, s.prompts(worker.ID)...)
	}
	for id, result := range ledger.results {
		if _, err := os.Stat(files[id]); err != nil && result.Status == sessions.StatusDone {
			t.Error(err)
		}
	}
	t.Logf("%d kills, %d prompts: %v", kills, len(ledger.sent), ledger.checkAgainst(given))
}

func TestRealManyPromptsEachGetTheirOwnResult(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		s, api := realTeam(t, pullingMain)
		count, tag := scaled(10, 100), regexp.MustCompile(`task-\d+;`)
		api.Otherwise(modelapi.Func(func(r modelapi.Request) modelapi.Step {
			return modelapi.Say("echo: " + strings.Join(tag.FindAllString(r.LastUser(), -1), ""))
		}))
		s.Spawn("worker", rig.Args{"agent_cli": cli})
		random, ledger := rand.New(rand.NewPCG(7, 8)), newLedgerOfPrompts(t)
		for i := range count {
			text := fmt.Sprintf("task-%d;\n%send", i, strings.Repeat("some more words\n", []int{0, 2, 40, 300}[random.IntN(4)]))
			ledger.sent[s.Send("worker", text).ID] = text
		}
		ledger.take(s.collect(count, 0).Results, false)
		var given []string
		for _, request := range api.Requests() {
			for _, text := range ledger.sent {
				if strings.Contains(request.LastUser(), text) {
					given = append(given, text)
				}
			}
		}
		wantEqual(t, ledger.checkAgainst(given), map[sessions.Status]int{sessions.StatusDone: count})
	})
}
