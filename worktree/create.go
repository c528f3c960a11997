package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Create cuts a planned tree from Root's HEAD and copies in the ignored files
// that match copyGlobs. The notes say what the agent will not see. Calling it
// again, after a crash or a success, finishes or returns the same tree.
func (r *Repo) Create(ctx context.Context, t Tree, copyGlobs []string) (Tree, []string, error) {
	var notes []string
	var unseen status
	var group errgroup.Group
	group.Go(func() (err error) {
		unseen, err = readStatus(ctx, r.root(), "--untracked-files=normal", "--ignore-submodules=dirty")
		return err
	})
	t, copyNotes, err := r.establish(ctx, t, copyGlobs)
	statusErr := group.Wait()
	if err != nil {
		return t, nil, err
	}
	paths := slices.DeleteFunc(unseen.paths(), func(path string) bool { return path == ".caucus/" })
	switch {
	case statusErr != nil:
		notes = append(notes, "Uncommitted changes, if any, are not in the worktree: "+statusErr.Error()+".")
	case len(paths) > 0:
		notes = append(notes, "Uncommitted changes are not in the worktree: "+some(paths)+".")
	}
	if statusErr == nil && unseen.commit == "" {
		notes = append(notes, "The repository has no commits, so the worktree starts empty.")
	}
	if t.Target == "" {
		notes = append(notes, fmt.Sprintf("HEAD is detached, so the worktree starts from commit %.12s, not from a branch.", t.Base))
	}
	if exists(filepath.Join(t.Path, ".gitmodules")) {
		notes = append(notes, "Submodules are empty in the worktree until `git submodule update --init` runs there.")
	}
	return t, append(notes, copyNotes...), nil
}

// Restore returns the tree as it is if its directory is there. Otherwise it
// checks the branch out again, with the uncommitted work of the latest snapshot
// and the ignored files that match copyGlobs.
func (r *Repo) Restore(ctx context.Context, t Tree, copyGlobs ...string) (Tree, error) {
	t.Path = r.Plan(t.Session, t.Name).Path // the repository may have moved
	t, _, err := r.establish(ctx, t, copyGlobs)
	return t, err
}

// establish does whichever steps towards a whole tree are still to do.
func (r *Repo) establish(ctx context.Context, t Tree, copyGlobs []string) (Tree, []string, error) {
	unlock, err := r.lockTree(ctx, t)
	if err != nil {
		return t, nil, err
	}
	defer unlock()
	rec, err := r.record(ctx, t)
	if err != nil {
		return t, nil, err
	}
	present, err := r.locate(&t)
	if err != nil {
		return t, nil, err
	}
	if present && rec.base == "" {
		return t, nil, notOurs(t)
	}
	if t.Base == "" {
		if t.Base, t.Target, err = r.startingPoint(ctx); err != nil {
			return t, nil, err
		}
		t.Base = cmp.Or(rec.base, t.Base)
	}
	if present {
		return t, nil, nil
	}
	notes, err := r.build(ctx, &t, rec, copyGlobs)
	if err != nil {
		_ = r.discard(ctx, t.Path) // failing that, it stays marked for Sweep
		return t, nil, fmt.Errorf("cannot make the worktree %s: %w", t.Name, err)
	}
	return t, notes, nil
}

func notOurs(t Tree) error {
	return fmt.Errorf("the worktree %s was not made by caucus; manage it with `git worktree`", t.Path)
}

func (r *Repo) startingPoint(ctx context.Context) (base, target string, err error) {
	at, err := r.position(ctx)
	if err == nil && at.commit == "" {
		at.commit, err = r.emptyCommit(ctx)
	}
	return at.commit, at.branch, err
}

// emptyCommit stands in for HEAD before the first commit. Its date is fixed so
// that every tree shares it.
func (r *Repo) emptyCommit(ctx context.Context) (string, error) {
	const date = "2000-01-01T00:00:00Z"
	g := r.root().asCaucus().with("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	tree, err := g.run(ctx, "mktree")
	if err != nil {
		return "", err
	}
	return g.commitTree(ctx, tree, "Start from an empty tree")
}

// build makes the refs that are missing, and then the directory.
func (r *Repo) build(ctx context.Context, t *Tree, rec record, copyGlobs []string) (notes []string, err error) {
	saved := rec.saved(*t)
	if err := r.claim(ctx, *t, rec, cmp.Or(saved.Tip, saved.Head)); err != nil {
		return nil, err
	}
	if t.GitDir, err = r.checkOut(ctx, t.Path, position{branch: t.Branch}); err != nil {
		return nil, err
	}
	if err := r.reapply(ctx, *t, saved); err != nil {
		return nil, err
	}
	// A sandbox can open only folders that exist, and a bare repository starts without this one.
	if err := os.MkdirAll(filepath.Join(r.CommonDir, "logs"), 0o777); err != nil {
		return nil, err
	}
	if notes, err = r.copyIgnored(ctx, t.Path, t.GitDir, copyGlobs); err != nil {
		return nil, err
	}
	return notes, os.Remove(t.Path + partialSuffix)
}

// claim makes the branch and the base ref together.
func (r *Repo) claim(ctx context.Context, t Tree, rec record, tip string) error {
	if rec.tip != "" {
		return nil
	}
	transaction := fmt.Sprintf("create %s %s\nupdate %s %s\n", t.ref(), tip, baseRefs+t.key(), t.Base)
	err := r.root().reading(transaction).do(ctx, "update-ref", "--stdin")
	if said(err, "exists; cannot create") {
		return fmt.Errorf("%w; rename that branch with `git branch -m`", err)
	}
	return err
}

// reapply brings a fresh checkout of the branch to a saved state. Commits made
// off the branch join it if they follow from it, and else stay detached.
func (r *Repo) reapply(ctx context.Context, t Tree, saved state) error {
	g := t.git().asCaucus()
	if saved.Tip != "" && saved.Head != saved.Tip {
		follows, err := g.isAncestor(ctx, saved.Tip, saved.Head)
		if err != nil {
			return err
		}
		move := []string{"checkout", "--quiet", "--detach", saved.Head}
		if follows {
			move = []string{"reset", "--quiet", "--hard", saved.Head}
		}
		if err := g.do(ctx, move...); err != nil {
			return err
		}
	}
	if !saved.dirty() {
		return nil
	}
	if err := g.do(ctx, "read-tree", "--reset", "-u", saved.Files); err != nil {
		return err
	}
	return g.do(ctx, "read-tree", "--reset", cmp.Or(saved.Staged, saved.Head))
}
