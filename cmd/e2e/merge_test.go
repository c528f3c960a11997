package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caucus/cmd/internal/rig"
	"caucus/sessions"
	"caucus/worktree"
)

func (s team) merge(panel string) (result worktree.MergeResult) {
	s.t.Helper()
	s.Call("merge_panel", rig.Args{"panel": panel}, &result)
	return result
}

func TestFiveWorkersReachAMergedPassingBranch(t *testing.T) {
	w := newWorld(t, shellMain)
	w.Settings(`[worktree]
check = ["sh", "-c", "! grep BROKEN *.txt"]
`)
	w.WriteRepo("README.md", "the user's own edit\n")
	s := team{w.Start(), t, w}
	tasks := [][2]string{
		{"a", "[[write a.txt a]] [[commit A]]"}, {"left", "[[write both.txt left]] [[commit Left]]"},
		{"right", "[[write both.txt right]] [[commit Right]]"}, {"broken", "[[write c.txt BROKEN]]"}, {"e", "[[write e.txt e]] [[commit E]]"},
	}
	for _, task := range tasks {
		s.Spawn(task[0])
		s.Send(task[0], task[1])
	}
	wantAll(t, strings.Join(s.info("a").Notes, " "), "Uncommitted changes", "README.md")
	news := s.collect(len(tasks), 1)
	for _, result := range news.Results {
		if dirty := result.Role == "broken"; result.Git.Dirty != dirty || result.Git.FileCount != 1 || (result.Git.CommitCount == 0) != dirty {
			t.Errorf("wrong facts: %s", asJSON(result))
		}
	}
	wantAll(t, news.Notices[0].Text, "conflicts with the work of", "both.txt")
	wantEqual(t, [][]string{s.info("left").Conflicts, s.info("right").Conflicts}, [][]string{{"both.txt"}, {"both.txt"}})
	s.Send("right", "nothing new")
	s.result(sessions.StatusDone, "nothing new")
	s.expectNothingReady()

	var diff worktree.Diff
	s.Call("diff_panel", rig.Args{"panel": "broken"}, &diff)
	wantAll(t, diff.Patch, "+BROKEN")
	s.Call("kill_panel", rig.Args{"panel": "e"}, nil)
	for _, name := range []string{"a", "left", "e"} {
		wantEqual(t, s.merge(name).Merged, true)
	}
	head := w.Git("rev-parse", "HEAD")
	wantEqual(t, s.merge("right").Conflicts, []string{"both.txt"})
	wantAll(t, s.merge("broken").CheckOutput, "c.txt:BROKEN")
	wantEqual(t, w.Git("rev-parse", "HEAD")+w.Git("status", "--porcelain"), head+"M README.md")

	w.Git("-C", s.Panel("right").WorktreePath, "merge", "-X", "ours", "main")
	s.Ask("right", "[[write both.txt left and right]]")
	s.Ask("broken", "[[write c.txt mended]]")
	wantEqual(t, []bool{s.merge("right").Merged, s.merge("broken").Merged}, []bool{true, true})
	s.Call("undo_merge", nil, nil)
	wantEqual(t, w.Git("ls-files", "*.txt"), "a.txt\nboth.txt\ne.txt")
	wantEqual(t, s.merge("broken").Merged, true)
	wantEqual(t, w.Read(w.Repo, "both.txt")+w.Read(w.Repo, "c.txt")+w.Read(w.Repo, "README.md"), "left and right\nmended\nthe user's own edit\n")
	wantEqual(t, w.Git("status", "--porcelain"), "M README.md")
}

func TestKillSavesEveryLineOfWork(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.Spawn("worker")
	s.Send("worker", "[[write committed.txt 1]] [[commit One]] [[write untracked.txt 2]] [[hang]]")
	s.Send("worker", "never sent")
	s.Await("the files", func() bool { return exists(filepath.Join(worker.WorktreePath, "untracked.txt")) })
	s.refuses("merge_panel", rig.Args{"panel": "worker"}, "still working")
	s.refuses("spawn_role", rig.Args{"role": "worker", "in_worktree": worker.ID}, "one writer")
	wantEqual(t, s.Spawn("reviewer", rig.Args{"in_worktree": worker.ID}).WorktreePath, worker.WorktreePath)
	var killed sessions.Killed
	s.Call("kill_panel", rig.Args{"panel": "worker"}, &killed)
	wantEqual(t, s.w.Read(worker.WorktreePath, "untracked.txt"), "2\n") // the reviewer is still in it
	s.Call("kill_panel", rig.Args{"panel": "reviewer"}, nil)
	if exists(worker.WorktreePath) {
		t.Error("the worktree is still there")
	}
	s.w.Git("gc", "--prune=now", "--quiet")
	wantEqual(t, s.w.Git("show", killed.Snapshot+":committed.txt", killed.Snapshot+":untracked.txt"), "1\n2")
	results := s.WaitResults(2, "worker")
	wantEqual(t, []string{results[0].Status, results[1].Status}, []string{"interrupted", "failed"})
}

func TestSetupRunsVisiblyBeforeTheFirstPrompt(t *testing.T) {
	w := newWorld(t, shellMain)
	w.WriteRepo(".gitignore", ".env\n")
	w.WriteRepo(".env", "the-secret")
	w.Git("add", ".")
	w.Git("commit", "-m", "Ignore")
	w.Settings(`[worktree]
copy = [".env"]
setup = ["sh", "-c", "cat .env; while [ ! -e $HOME/go ]; do sleep 0.02; done; [ ! -e $HOME/fail ]"]
`)
	s := team{w.Start(), t, w}
	worker := s.Spawn("worker")
	s.AwaitText("worker", "the-secret")
	wantEqual(t, []string{worker.State, s.Send("worker", "[[write a.txt a]]").Status}, []string{"spawning", "queued"})
	w.WriteHome("go", "")
	wantEqual(t, s.result(sessions.StatusDone, "").Git.FileCount, 1)
	wantAll(t, s.Read("worker", "scrollback"), "the-secret")

	fail := w.WriteHome("fail", "")
	s.Send(s.Spawn("second").ID, "task")
	s.result(sessions.StatusFailed, "setup")
	must(t, os.Remove(fail))
	s.Call("restart_panel", rig.Args{"panel": "second"}, nil)
	wantEqual(t, s.Ask("second", "task").Status, "done")
}
