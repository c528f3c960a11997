package worktree

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

// script is a check that runs a shell script.
func script(text string) Check {
	return func(ctx context.Context, dir string) (string, bool) {
		cmd := exec.CommandContext(ctx, "sh", "-ec", text)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		return string(out), err == nil
	}
}

func TestFiveWorkersReachAMergedPassingBranch(t *testing.T) {
	withAndWithoutMergeTree(t, func(p project) {
		p.user("echo secret >.env")
		check := script("test -f .env; touch droppings; ! grep BUG a b d/*")
		first := p.worker("first", edit(1, "first")+"commit first")
		rival := p.worker("rival", edit(1, "rival")+"commit rival")
		buggy := p.worker("buggy", "echo BUG >d/new")
		var group sync.WaitGroup
		for _, tree := range []Tree{first, p.worker("far", edit(20, "far")), p.worker("adds", "echo new >new; commit new")} {
			group.Go(func() {
				if result, err := p.Merge(p.Context(), tree, MergeOptions{Copy: []string{".env"}, Check: check}); err != nil || !result.Merged {
					p.Errorf("%s: %+v, %v", tree.Name, result, err)
				}
			})
		}
		group.Wait()

		if result := p.refuses(rival, check, "conflicts with main"); !slices.Equal(result.Conflicts, []string{"a"}) {
			p.Errorf("%+v", result)
		}
		sh(p, rival.Path, "! git merge main")
		p.refuses(rival, check, "middle of a merge")
		sh(p, rival.Path, "git show main:a >a\n"+edit(1, "both")+"commit resolved")

		result := p.refuses(buggy, check, "check failed")
		if result.CheckOutput != "d/new:BUG\n" || result.Snapshot == "" || !p.facts(buggy).Dirty {
			p.Errorf("%+v", result)
		}
		sh(p, buggy.Path, "echo fixed >d/new")

		for _, tree := range []Tree{rival, buggy} {
			if result := p.merge(tree, check); !result.Merged || result.Commit != p.user("git rev-parse main") {
				p.Errorf("%+v", result)
			}
			p.expect(tree.Path, "git status --porcelain; git merge-base --is-ancestor HEAD main", "")
		}
		p.expect(p.Root, "sed -n '1p;20p' a; cat new d/new; git status --porcelain; git ls-files .env", "both\nfar\nnew\nfixed")
		p.refuses(first, check, "nothing to merge")
		p.refuses(p.worker("idle", ""), check, "nothing to merge")
	})
}

func TestMergeNeverOverwritesTheUsersFiles(t *testing.T) {
	for name, c := range map[string]struct{ worker, user, reason string }{
		"unstaged":            {edit(1, "w"), edit(20, "u"), `"a"`},
		"staged":              {"rm b", "echo u >b; git add b", `"b"`},
		"deleted":             {"echo w >b", "rm b", `"b"`},
		"untracked":           {"echo w >new", "echo u >new", `"new"`},
		"ignored":             {"echo w >.env; git add -f .env", "echo u >.env", `".env"`},
		"file for folder":     {"mkdir new; echo w >new/x", "echo u >new", `"new"`},
		"symlink for folder":  {"mkdir new; echo w >new/x", "ln -s d new", `"new"`},
		"ignored in a folder": {"rm -r d; echo w >d", "echo u >d/.env", `"d"`},
		"assumed unchanged":   {"echo w >b", "git update-index --assume-unchanged b; echo user >b", "cannot update your checkout"},
		"index locked":        {"echo w >b", "touch .git/index.lock", "delete that file"},
		"branch locked":       {"echo w >b", "touch .git/refs/heads/main.lock", "delete that file"},
		"user is merging":     {"echo w >b", "git checkout -qb x; echo x >x; commit x; git checkout -q main; git merge --no-ff --no-commit x", "middle of a merge"},
		"unrelated branch":    {"echo w >b", "git checkout -q --orphan pages; commit pages", "switch back"},
		"nested repository":   {"git init -q inner; cd inner; echo x >x; commit x", "", "nested repository"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			tree := p.worker("w", c.worker)
			p.user(c.user)
			p.refuses(tree, nil, c.reason)
		})
	}
}

func TestMergeAndUndoGoAroundTheUsersChanges(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "rm -r d; echo file >d; rm b; mkdir b; echo 1 >b/one; commit swap; echo 2 >two")
	p.user("git checkout -qb feature; echo staged >>a; git add a; echo unstaged >>a; echo u >untracked; echo u >.env; touch -t 200001010000 b")
	before := p.user(everything)
	p.remove(tree)
	for range 2 {
		p.merges(tree)
		p.expect(p.Root, "cat d b/one two; git status --porcelain; git diff --name-only main HEAD -- a untracked", "file\n1\n2\nMM a\n?? untracked")
		undone, err := p.UndoMerge(t.Context())
		p.ok(err)
		if undone.Name != "w" || undone.Branch != "feature" {
			t.Errorf("%+v", undone)
		}
		p.expect(p.Root, everything, before)
	}
	_, err := p.UndoMerge(t.Context())
	p.fails(err, "no merge to undo")
}

func TestMergeCanChangeTheCaseOfAName(t *testing.T) {
	p := newProject(t)
	p.merges(p.worker("w", "git mv b B"))
	p.expect(p.Root, "git ls-files B b; git status --porcelain", "B")
}

func TestMergeStartsOverWhenTheBranchMoves(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo 1 >one")
	var sawUsersCommit []bool
	result := p.merge(tree, func(_ context.Context, dir string) (string, bool) {
		if sawUsersCommit = append(sawUsersCommit, exists(dir+"/meanwhile")); len(sawUsersCommit) == 1 {
			p.user("echo u >meanwhile; commit meanwhile")
			sh(t, tree.Path, "echo 2 >>one")
		}
		return "", true
	})
	if !result.Merged || !slices.Equal(sawUsersCommit, []bool{false, true}) {
		t.Errorf("%+v after checks %v", result, sawUsersCommit)
	}
	p.expect(p.Root, "cat one meanwhile", "1\nu")
	p.expect(tree.Path, "cat one; git status --porcelain", "1\n2\n M one")

	result = p.merge(tree, func(context.Context, string) (string, bool) {
		return p.user("git commit -q --allow-empty -m again"), true
	})
	if result.Merged || !strings.Contains(result.Reason, "kept moving") {
		t.Errorf("%+v", result)
	}
}

func TestMergeSeesWhatTheUserEditsDuringTheCheck(t *testing.T) {
	p := newProject(t)
	result := p.merge(p.worker("w", "echo w >b"), func(context.Context, string) (string, bool) { return p.user("echo u >b"), true })
	if result.Merged || p.user("cat b") != "u" {
		t.Errorf("%+v", result)
	}
}

func TestCancelledMergeChangesNothing(t *testing.T) {
	p := newProject(t)
	tree, before := p.worker("w", "echo 1 >one"), p.user(everything)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := p.Merge(ctx, tree, MergeOptions{Check: func(context.Context, string) (string, bool) {
		cancel()
		return "", true
	}})
	if !errors.Is(err, context.Canceled) || exists(p.scratchPath()) {
		t.Errorf("got %v", err)
	}
	p.expect(p.Root, everything, before)
}

func TestUndoRefusesToLoseAnything(t *testing.T) {
	for i, c := range [][2]string{
		{"echo u >u; commit later", "git revert"},
		{"git checkout -qb other", "moved since it landed on main"},
		{"echo edited >one", `your uncommitted "one"`},
		{"echo again >b", `your uncommitted "b"`},
		{"git update-ref refs/remotes/origin/main HEAD", "pushed to origin/main"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			p := newProject(t)
			p.merges(p.worker("w", "echo 1 >one; rm b"))
			before := p.user(c[0] + "\n" + everything)
			_, err := p.UndoMerge(t.Context())
			p.fails(err, c[1])
			p.expect(p.Root, everything, before)
		})
	}
}

func TestUndoKeepsWorkThatWasSweptAsMerged(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo 1 >one")
	p.merges(tree)
	p.sweep(true)
	undone, err := p.UndoMerge(t.Context())
	p.ok(err)
	p.sweep(true)
	p.expect(p.Root, "git reflog expire --expire=now --all; git gc -q --prune=now; git show "+undone.Ref+":one", "1")
}
