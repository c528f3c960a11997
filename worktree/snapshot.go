package worktree

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Snapshot saves all of the tree's work and returns a ref to it, or "" when
// there is none. The ref's files are the working files. As in a stash, its
// first parent is HEAD and its second holds the index.
func (r *Repo) Snapshot(ctx context.Context, t Tree) (ref string, err error) {
	_, ref, err = r.lockAndSave(ctx, &t)
	return ref, err
}

func (r *Repo) lockAndSave(ctx context.Context, t *Tree) (work, string, error) {
	unlock, err := r.lockTree(ctx, *t)
	if err != nil {
		return work{}, "", err
	}
	defer unlock()
	rec, err := r.record(ctx, *t)
	if err != nil {
		return work{}, "", err
	}
	return r.save(ctx, t, rec)
}

// survey reads everything that a snapshot would hold.
func (r *Repo) survey(ctx context.Context, t *Tree, rec record) (work, error) {
	t.Base = cmp.Or(t.Base, rec.base)
	present, err := r.locate(t)
	if err != nil || !present {
		return work{state: rec.saved(*t)}, err
	}
	if rec.base == "" {
		return work{}, notOurs(*t)
	}
	w, err := capture(ctx, *t, true)
	w.Tip = rec.tip
	return w, err
}

func (r *Repo) save(ctx context.Context, t *Tree, rec record) (w work, ref string, err error) {
	w, err = r.survey(ctx, t, rec)
	latest, savedBefore := rec.latest()
	ref = latest.ref
	// Having no work is recorded too, or Restore would bring back what the agent threw away.
	if err == nil && w.state != latest.state && (w.hasWork() || savedBefore) {
		ref = fmt.Sprintf("%s%s/%d", snapshotRefs, t.key(), latest.number+1)
		err = r.store(ctx, *t, w.state, ref)
	}
	if err != nil {
		return w, "", fmt.Errorf("cannot save the work in %s, so it stays there: %w", t.Path, err)
	}
	if !w.hasWork() {
		ref = ""
	}
	return w, ref, nil
}

func (r *Repo) store(ctx context.Context, t Tree, s state, ref string) error {
	g := r.root().asCaucus()
	index, err := g.commitTree(ctx, cmp.Or(s.Staged, s.Head)+"^{tree}", "Index of "+t.Name, s.Head)
	if err != nil {
		return err
	}
	body, err := json.Marshal(s)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("Snapshot of %s\n\n%s", t.Name, body)
	commit, err := g.commitTree(ctx, s.content()+"^{tree}", message, slices.Insert(s.commits(), 1, index)...)
	if err != nil {
		return err
	}
	return g.do(ctx, "update-ref", ref, commit, "")
}

// Remove saves the tree's work, as Snapshot does, and deletes its directory.
// The directory stays, with an error that says why, if it holds anything that
// could not be saved. The branch goes only if all of its work is merged.
func (r *Repo) Remove(ctx context.Context, t Tree) (ref string, err error) {
	unlock, err := r.lockTree(ctx, t)
	if err != nil {
		return "", err
	}
	defer unlock()
	rec, err := r.record(ctx, t)
	if err != nil {
		return "", err
	}
	w, ref, err := r.save(ctx, &t, rec)
	if err != nil {
		return "", err
	}
	if reason, err := r.mustStay(ctx, t, w); err != nil || reason != "" {
		return ref, cmp.Or(err, fmt.Errorf("kept %s: %s", t.Path, reason))
	}
	if err := r.discard(ctx, t.Path); err != nil || rec.base == "" || w.dirty() {
		return ref, err
	}
	if merged, err := r.merged(ctx, w.state); err != nil || !merged {
		return ref, err
	}
	return ref, r.release(ctx, t, rec)
}

// mustStay gives the reason why a directory cannot go although its work is saved, or "".
func (r *Repo) mustStay(ctx context.Context, t Tree, w work) (string, error) {
	if gitDir := r.gitDirOf(t.Path, t.GitDir); gitDir != "" && !exists(t.Path+partialSuffix) && exists(filepath.Join(gitDir, "locked")) {
		return "it is locked; run `git worktree unlock` on it", nil
	}
	if !w.present {
		return "", nil
	}
	if t.GitDir == r.gitDir {
		return "this command runs in it; run it from " + r.Home, nil
	}
	if len(w.unreadable) > 0 {
		return "git cannot read " + some(w.unreadable) + " to save it; fix its permissions or delete it", nil
	}
	nested, err := unsavedSubmodules(ctx, t.git())
	nested = append(nested, w.nested...)
	inside := asRecorded(t.Path) + "/"
	for path := range r.linked() {
		if inner, ok := strings.CutPrefix(path, inside); ok && exists(path) {
			nested = append(nested, inner)
		}
	}
	if err != nil || len(nested) == 0 {
		return "", err
	}
	slices.Sort(nested)
	return "a ref cannot hold the work in the nested repository " + some(slices.Compact(nested)) + "; push it or move it out", nil
}

// unsavedSubmodules lists the submodules whose commits or files exist only in
// this checkout, although git status may not mention them.
func unsavedSubmodules(ctx context.Context, g git) ([]string, error) {
	out, err := g.run(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	var unsaved []string
	for _, line := range fields(out) {
		if !strings.HasPrefix(line, "160000 ") {
			continue
		}
		_, name, _ := strings.Cut(line, "\t")
		inner := git{dir: filepath.Join(g.dir, name)}
		if entries, _ := os.ReadDir(inner.dir); len(entries) == 0 {
			continue
		}
		if exists(filepath.Join(inner.dir, ".git")) {
			unpushed, err := inner.run(ctx, "rev-list", "-n1", "HEAD", "--branches", "--glob=refs/stash*", "--not", "--remotes")
			deeper, deeperErr := unsavedSubmodules(ctx, inner)
			if err == nil && deeperErr == nil && unpushed == "" && len(deeper) == 0 {
				continue
			}
		}
		unsaved = append(unsaved, name)
	}
	return unsaved, nil
}

// userBranches selects, in git rev-list, the local branches that are not ours.
func userBranches() []string { return []string{"--exclude=" + branchPrefix + "*", "--branches"} }

// merged reports whether the user's branches hold all of a state's work.
func (r *Repo) merged(ctx context.Context, s state) (bool, error) {
	left, err := r.root().run(ctx, slices.Concat([]string{"rev-list", "-n1"}, s.commits(), []string{"--not", s.Base}, userBranches(), []string{"--"})...)
	if err != nil || left != "" || !s.dirty() {
		return err == nil && left == "", err
	}
	// Uncommitted work is merged if exactly those files were committed later.
	later, err := r.root().run(ctx, slices.Concat([]string{"rev-list", "--format=%T"}, userBranches(), []string{"--not", s.Head + "^@", "--"})...)
	if err != nil || !strings.Contains(later, s.Files) || s.Staged == "" {
		return strings.Contains(later, s.Files), err
	}
	// The index must hold no version that the files did not.
	staged, err := r.diff(ctx, s.Head, s.Staged)
	unstaged, unstagedErr := r.diff(ctx, s.Staged, s.Files)
	return len(overlap(staged.Files, unstaged.Files)) == 0, cmp.Or(err, unstagedErr)
}

// release deletes the tree's branch and base ref, unless the branch is checked out.
func (r *Repo) release(ctx context.Context, t Tree, rec record) error {
	if inUse, err := r.checkedOut(ctx, t); err != nil || inUse {
		return err
	}
	transaction := "delete " + baseRefs + t.key() + "\n"
	if rec.tip != "" {
		transaction += "delete " + t.ref() + " " + rec.tip + "\n"
	}
	// Deleting a ref locks the file of packed refs, for which git waits only a second.
	unlock, err := r.lock(ctx, worktreeList)
	if err != nil {
		return err
	}
	defer unlock()
	return r.root().reading(transaction).do(ctx, "update-ref", "--stdin")
}
