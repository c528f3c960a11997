package worktree

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRemovedWorkSurvivesGCAndIsRestored(t *testing.T) {
	p := newProject(t)
	p.user("echo secret >.env")
	tree := p.worker("w", `echo 1 >committed; commit one
		echo staged >b; git add b; echo unstaged >b; rm a; mkdir a; echo in >a/file; rm -r d; ln -s a d
		echo new >'新 "file"'; chmod +x committed; mkdir -m 555 build; touch "$(git rev-parse --git-dir)/index.lock"`)
	const look = everything + "; git status --porcelain"
	before := sh(t, tree.Path, look)
	first, err := p.Snapshot(t.Context(), tree)
	p.ok(err)
	p.expect(tree.Path, look, before)
	if ref := p.remove(tree); ref != first {
		t.Errorf("unchanged work was saved as %s and as %s", first, ref)
	}
	p.user("git reflog expire --expire=now --all; git gc -q --prune=now")
	p.expect(p.Root, "git show "+first+":b "+first+"^2:b "+tree.Branch+":committed; git ls-tree "+first+" .env", "unstaged\nstaged\n1")
	for range 2 {
		tree, err = p.Restore(t.Context(), tree, ".env")
		p.ok(err)
		p.expect(tree.Path, look, before)
		p.expect(tree.Path, "git symbolic-ref HEAD", tree.ref())
	}
}

func TestSnapshotHoldsWorkWhereverHEADIs(t *testing.T) {
	const diverge = "git checkout -qb other HEAD~; echo theirs >b; commit theirs; git checkout -q -\n"
	for name, script := range map[string]string{
		"another branch":  "git checkout -qb other HEAD~",
		"detached ahead":  "git checkout -q --detach; echo x >x; commit detached",
		"detached behind": "git checkout -q HEAD~; echo x >x; commit detached",
		"orphan branch":   "git checkout -q --orphan fresh",
		"mid-merge":       diverge + "! git merge other",
		"mid-rebase":      diverge + "echo stashed >a; ! git rebase --autostash other",
		"branch deleted":  "git checkout -q --detach; git branch -D caucus/s/w",
		"no .git file":    "true",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			tree := p.worker("w", "echo ours >b; commit ours\n"+script+"\necho loose >loose")
			commits := sh(t, tree.Path, `git log --format=%H --all --grep='^ours' --grep='^detached'
				cat "$(git rev-parse --git-dir)"/rebase-*/autostash 2>/dev/null || true`)
			files := sh(t, tree.Path, "cat a b loose")
			if name == "no .git file" {
				sh(t, tree.Path, "rm .git")
			}
			ref := p.remove(tree)
			p.expect(p.Root, "echo '"+commits+"' | while read c; do git merge-base --is-ancestor $c "+ref+"; done; git status --porcelain", "")
			tree, err := p.Restore(t.Context(), tree)
			p.ok(err)
			p.expect(tree.Path, "cat a b loose", files)
		})
	}
}

func TestEarlierSnapshotsStayButDoNotComeBack(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo draft >draft")
	first, err := p.Snapshot(t.Context(), tree)
	p.ok(err)
	sh(t, tree.Path, "rm draft")
	if ref := p.remove(tree); ref != "" {
		t.Errorf("no work gave %s", ref)
	}
	tree, err = p.Restore(t.Context(), tree)
	p.ok(err)
	p.expect(tree.Path, "git show "+first+":draft; git status --porcelain", "draft")
}

func TestAnUnusedTreeLeavesNothing(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "mkdir build; echo junk >build/out")
	if ref := p.remove(tree); ref != "" {
		t.Errorf("no work gave %s", ref)
	}
	// git gives the same git directory to the next tree of that name.
	other, _, err := p.Create(t.Context(), p.Plan("next", "w"), nil)
	p.ok(err)
	p.remove(tree)
	p.expect(other.Path, "git status --porcelain; git for-each-ref --format='%(refname)' | grep /s/ || true", "")
}

func TestDirectoryStaysWhenItsWorkCannotBeSaved(t *testing.T) {
	const submodule = "git submodule -q update --init; cd lib\n"
	for name, c := range map[string]struct{ script, reason string }{
		"ref cannot be written":   {`d="$(git rev-parse --git-common-dir)/refs/caucus/snapshots/s/w"; mkdir -p "$d"; touch "$d/1.lock"`, "cannot save"},
		"damaged index":           {`echo junk >"$(git rev-parse --git-dir)/index"`, "cannot save"},
		"locked":                  {"git worktree lock .", "git worktree unlock"},
		"nested repository":       {"git init -q inner; cd inner; echo x >x; commit x", `"inner`},
		"committed repository":    {"git init -q inner; cd inner; echo x >x; commit x; cd ..; commit inner", `"inner"`},
		"worktree inside":         {"git worktree add -b hand build/hand", `"build/hand"`},
		"changes in submodule":    {submodule + "echo x >x", `"lib"`},
		"commit in submodule":     {submodule + "echo x >x; commit x; cd ..; commit bump", `"lib"`},
		"file in empty submodule": {"echo x >lib/x", `"lib"`},
		"clean submodule":         {submodule, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.user("git clone -q . ../lib; git submodule -q add ../lib lib; commit lib")
			tree := p.worker("w", "echo work >work\n"+c.script)
			if c.reason == "" {
				p.remove(tree)
				return
			}
			_, err := p.Remove(t.Context(), tree)
			p.fails(err, c.reason)
			p.sweep(true)
			p.expect(tree.Path, "cat work", "work")
		})
	}
}

func TestDirectoryStaysWhenSomethingIsUnreadable(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read everything")
	}
	p := newProject(t)
	tree := p.worker("w", "mkdir private; echo work >private/file; chmod 0 private/file private")
	for _, reason := range []string{`cannot read "private/"`, "cannot save"} {
		_, err := p.Remove(t.Context(), tree)
		p.fails(err, reason)
		sh(t, tree.Path, "chmod 700 private")
	}
	sh(t, tree.Path, "chmod 600 private/file; mkdir build; touch build/cached; chmod 500 build")
	p.expect(p.Root, "git show "+p.remove(tree)+":private/file", "work")
}

func TestRestoreInARepositoryThatMoved(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo 1 >one")
	p.remove(tree)
	p.user(`mv "$PWD" ../moved`)
	p = open(t, filepath.Dir(p.Root)+"/moved")
	tree, err := p.Restore(t.Context(), tree)
	p.ok(err)
	p.expect(p.Plan("s", "w").Path, "cat one; git symbolic-ref HEAD", "1\n"+tree.ref())
}

func TestRestoreAfterTheDirectoryWasDeletedByHand(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo old >one")
	_, err := p.Snapshot(t.Context(), tree)
	p.ok(err)
	sh(t, tree.Path, `echo new >one; commit one; rm -r "$PWD"`)
	tree, err = p.Restore(t.Context(), tree)
	p.ok(err)
	p.expect(tree.Path, "cat one; git status --porcelain", "new")
}
