package worktree

import (
	"context"
	"slices"
	"strings"
	"testing"
)

func (p project) sweep(prune bool, live ...string) []Leftover {
	p.Helper()
	found, err := p.Sweep(p.Context(), SweepOptions{
		Live:   func(session string) bool { return slices.Contains(live, session) },
		Recent: func(session string) bool { return session == "recent" },
		Prune:  prune,
	})
	p.ok(err)
	return found
}

func TestSweepRemovesOnlyMergedWorkOfEndedSessions(t *testing.T) {
	p := newProject(t)
	p.merges(p.worker("merged", "echo 1 >one; git add one; echo 2 >two"))
	killed := p.worker("killed", "echo 3 >three")
	p.remove(killed)
	p.merges(killed)
	p.worker("unused", "")
	p.worker("half", "rm a; touch ../half.partial")
	p.worker("vanished", `rm -r "$PWD"`)
	p.worker("unmerged", "echo x >x; commit x")
	p.worker("dirty", "echo x >x")
	p.worker("detached", "git checkout -q --detach; echo x >x; commit x")
	p.remove(p.worker("saved", "echo x >x"))
	for _, session := range []string{"live", "recent"} {
		_, _, err := p.Create(t.Context(), p.Plan(session, "w"), nil)
		p.ok(err)
	}
	p.user("git worktree add --detach ../hand; git branch caucus/mine; git branch caucus/s/theirs")
	_, err := p.checkOut(t.Context(), p.scratchPath(), position{commit: "HEAD"})
	p.ok(err)

	kept := map[string]string{
		"worktree /hand":           notMadeHere,
		"branch caucus/mine":       notMadeHere,
		"branch caucus/s/theirs":   notMadeHere,
		"worktree /live/w":         "its session is live",
		"branch caucus/live/w":     "its session is live",
		"worktree /recent/w":       "its session is recent",
		"branch caucus/recent/w":   "its session is recent",
		"worktree /s/unmerged":     unmerged,
		"branch caucus/s/unmerged": "its worktree is kept",
		"worktree /s/dirty":        "it has uncommitted changes",
		"branch caucus/s/dirty":    "its worktree is kept",
		"worktree /s/detached":     "it is on the detached HEAD",
		"branch caucus/s/detached": "its worktree is kept",
		"branch caucus/s/saved":    unmerged,
		"snapshot /s/saved/1":      "its branch is kept",
	}
	shorten := strings.NewReplacer(p.treesDir(), "", strings.TrimSuffix(p.Root, "/my 项目"), "", "refs/caucus/snapshots", "")
	expect := func(found []Leftover, others Verdict, count int) {
		t.Helper()
		for _, l := range found {
			reason, keep := kept[string(l.Kind)+" "+shorten.Replace(l.Name)]
			if keep && (l.Verdict != Kept || l.Reason != reason) || !keep && l.Verdict != others {
				t.Errorf("%+v", l)
			}
		}
		if len(found) != len(kept)+count {
			t.Errorf("found %d things: %v", len(found), found)
		}
	}
	const state = everything + "; git for-each-ref; git worktree list; ls -R .caucus"
	before := p.user(state)
	expect(p.sweep(false, "live"), Removable, 12)
	p.expect(p.Root, state, before)
	expect(p.sweep(true, "live"), Removed, 12)
	expect(p.sweep(true, "live"), "", 0)
	p.expect(p.Root, "cat one two three .caucus/worktrees/s/*/x; git status --porcelain", "1\n2\n3\nx\nx\nx")
}

func TestSweepKeepsASnapshotOfAbandonedWork(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo draft >one")
	draft, err := p.Snapshot(t.Context(), tree)
	p.ok(err)
	sh(t, tree.Path, "echo final >one")
	p.merges(tree)
	p.sweep(true)
	p.expect(p.Root, "git for-each-ref --format='%(refname)'", draft+"\nrefs/heads/main")
}

func TestSweepSparesARunningMergeAndItsOwnFolder(t *testing.T) {
	p := newProject(t)
	inside := open(t, p.worker("inside", "").Path)
	result := p.merge(p.worker("w", "echo 1 >one"), func(_ context.Context, dir string) (string, bool) {
		inside.sweep(true)
		return "", exists(dir + "/one")
	})
	if !result.Merged || !exists(inside.Root+"/a") {
		t.Errorf("%+v", result)
	}
}

func TestABranchThatTheUserCheckedOutStays(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo 1 >one; commit one")
	p.remove(tree)
	p.merges(tree)
	p.user("git checkout -q " + tree.Branch)
	p.remove(tree)
	p.sweep(true)
	p.expect(p.Root, "git log -1 --format=%s; git status --porcelain", "one")
}
