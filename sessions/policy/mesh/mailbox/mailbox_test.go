package mailbox

import (
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newBox(t *testing.T) Box {
	t.Helper()
	box := Box{Home(t.TempDir()), "w"}
	must(t, box.Create())
	return box
}

func join(t *testing.T, box Box) *Worker {
	t.Helper()
	w, err := box.Join("session")
	must(t, err)
	t.Cleanup(func() { w.presence.Close() })
	return w
}

func post(t *testing.T, box Box, request Request) {
	t.Helper()
	request.Prompt = new("prompt")
	interest, err := box.Post(request)
	must(t, err)
	t.Cleanup(func() { interest.Close() })
}

func backdate(path string) error { return os.Chtimes(path, time.Time{}, time.Now().AddDate(-1, 0, 0)) }

func TestAFolderOlderThanTheProcessWithItsPIDIsNoPool(t *testing.T) {
	box, pid := newBox(t), os.Getpid()
	post(t, box, Request{ID: "task"})
	must(t, os.Mkdir(box.WorkerDir(pid), 0o700), os.Rename(box.queuedPath("task"), box.claimPath(pid, "task")), box.Recover())
	if !slices.Equal(box.Pools(), []int{pid}) || box.Locate("task").State != StateClaimed {
		t.Fatal("a live pool with no lock was taken for dead")
	}
	must(t, backdate(box.WorkerDir(pid)), box.Recover())
	if len(box.Pools()) != 0 || box.Locate("task").State != StatePending {
		t.Errorf("pools %v, task %+v", box.Pools(), box.Locate("task"))
	}
}

func TestRecoveryFreesOnlyTheContextsThatNobodyHolds(t *testing.T) {
	w := join(t, newBox(t))
	_, err := w.Hold("live")
	must(t, err, backdate(w.Path(Affinity, "live")))
	for name, text := range map[string]string{"damaged": "", "unfinished": "", "dead": `{"workerPid": 1}`} {
		must(t, os.WriteFile(w.Path(Affinity, name), []byte(text), 0o600))
	}
	must(t, backdate(w.Path(Affinity, "damaged")), os.Chtimes(w.Path(Affinity, "unfinished"), time.Time{}, time.Now().Add(time.Hour)), w.Recover())
	for id, want := range map[ContextID]bool{"live": false, "unfinished": false, "damaged": true, "dead": true} {
		if free, err := w.Hold(id); err != nil || free != want {
			t.Errorf("%s: free is %v, %v", id, free, err)
		}
	}
}

func TestADeadPoolsTasksAreSettledByWhatBecameOfThem(t *testing.T) {
	w := join(t, newBox(t))
	for _, request := range []Request{{ID: "plain"}, {ID: "answered"}, {ID: "canceled"}, {ID: "turn", Context: "ctx_aaaaaaaa"}} {
		post(t, w.Box, request)
		_, _, err := w.Claim(request.ID)
		must(t, err)
	}
	must(t, os.WriteFile(w.resultPath("answered"), Encode(Success("kept")), 0o600), w.Cancel("canceled"), w.presence.Close(), w.Recover())
	for id, want := range map[TaskID]Status{"plain": "", "answered": Completed, "canceled": Canceled, "turn": Failed} {
		if at := w.Locate(id); at.Status != want {
			t.Errorf("%+v, want %q", at, want)
		}
	}
	if counts, err := w.Count(); err != nil || counts != (Counts{Inbox: 1, Outbox: 3, Done: 3}) {
		t.Error(counts, err)
	}
}

func TestATaskIsEitherClaimedOrWithdrawn(t *testing.T) {
	w := join(t, newBox(t))
	for n := range 26 {
		id := TaskID(string(rune('a' + n)))
		post(t, w.Box, Request{ID: id})
		var (
			racers sync.WaitGroup
			won    atomic.Int32
		)
		for range 2 {
			racers.Go(func() {
				if _, claimed, _ := w.Claim(id); claimed {
					won.Add(1)
				}
			})
			racers.Go(func() { _ = w.Withdraw(id, Failure(Canceled, ErrCanceled)) })
		}
		if racers.Wait(); w.Answered(id) {
			won.Add(1)
		}
		if won.Load() != 1 {
			t.Fatalf("%d took the task", won.Load())
		}
	}
}

func TestNamesCannotLeaveTheTree(t *testing.T) {
	for _, name := range []string{"", ".", "..", "../w", "a/b", "/a", "-a", "a\nb"} {
		if _, err := Home("/home").Box(name); err == nil || TaskID(name).Check() == nil || ContextID(ContextPrefix+name).Check() == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
