package worktree

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// move takes the user's checkout from one commit to another. "" stands for a
// branch with no commits.
type move struct {
	Branch string `json:"branch"`
	From   string `json:"from"`
	To     string `json:"to"`
	Name   string `json:"name"` // of the tree whose work it is
}

// trees returns both ends in a form that git can compare.
func (r *Repo) trees(ctx context.Context, m move) (from, to string, err error) {
	var empty string
	if m.From == "" || m.To == "" {
		empty, err = r.root().run(ctx, "mktree")
	}
	return cmp.Or(m.From, empty), cmp.Or(m.To, empty), err
}

// checkMove refuses a move that would touch anything the user has not committed.
func (r *Repo) checkMove(ctx context.Context, m move) error {
	st, err := readStatus(ctx, r.root(), "--untracked-files=no", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	if st.position != (position{m.From, m.Branch}) {
		return errMoved
	}
	if unfinished := operation(r.gitDir); unfinished != "" || len(st.unmerged()) > 0 {
		return refuse("your checkout is in the middle of a %s; finish or abort it first", cmp.Or(unfinished, "conflict resolution"))
	}
	from, to, err := r.trees(ctx, m)
	if err != nil {
		return err
	}
	diff, err := r.diff(ctx, from, to)
	if err != nil {
		return err
	}
	var uncommitted []FileChange
	for _, path := range st.paths() {
		uncommitted = append(uncommitted, FileChange{Path: path})
	}
	inTheWay := append(overlap(diff.Files, uncommitted), r.obstacles(diff.Files)...)
	if len(inTheWay) == 0 {
		return nil
	}
	slices.Sort(inTheWay)
	return refuse("that would overwrite your uncommitted %s; commit, stash or move that first", some(slices.Compact(inTheWay)))
}

// obstacles lists the untracked and ignored files that lie where the changes
// add a file or need a folder. git itself would overwrite the ignored ones.
func (r *Repo) obstacles(changes []FileChange) []string {
	leaving := map[string]bool{}
	byFoldedName := map[string]string{}
	for _, change := range changes {
		if change.Status == Deleted {
			leaving[change.Path], byFoldedName[strings.ToLower(change.Path)] = true, change.Path
		}
	}
	// Where the file system ignores case, a file may be leaving under another spelling.
	respelled := func(name string, info fs.FileInfo) bool {
		old, err := os.Lstat(filepath.Join(r.Root, byFoldedName[strings.ToLower(name)]))
		return err == nil && os.SameFile(old, info)
	}
	var found []string
	for _, change := range changes {
		if change.Status != Added {
			continue
		}
		// Look from the top down, so as not to follow a symlink.
		way := slices.Collect(lineage(change.Path))
		for _, name := range slices.Backward(way) {
			info, err := os.Lstat(filepath.Join(r.Root, name))
			if err != nil || leaving[name] || respelled(name, info) {
				break
			}
			if !info.IsDir() {
				found = append(found, name)
				break
			}
			if name == change.Path && r.holdsMoreThan(name, leaving) {
				found = append(found, name)
			}
		}
	}
	return found
}

func (r *Repo) holdsMoreThan(dir string, files map[string]bool) bool {
	return fs.WalkDir(os.DirFS(r.Root), dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !files[name] {
			return fs.ErrExist
		}
		return err
	}) != nil
}

// land moves the user's files, index and branch, or none of them.
func (r *Repo) land(ctx context.Context, m move, reflog string) error {
	if err := r.checkMove(ctx, m); err != nil {
		return err
	}
	from, to, err := r.trees(ctx, m)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	g := r.root()
	// read-tree takes a file that was only touched for a changed one.
	_ = g.do(ctx, "update-index", "-q", "--refresh")
	if err := g.do(ctx, "read-tree", "-m", "-u", from, to); err != nil {
		return refuse("cannot update your checkout: %v", err)
	}
	ref := "HEAD"
	if m.Branch != "" {
		ref = branchRefs + m.Branch
	}
	update := []string{"update-ref", "-m", reflog, ref, m.To, m.From}
	if m.To == "" {
		update = []string{"update-ref", "-d", ref, m.From}
	}
	if err := g.do(ctx, update...); err != nil {
		if undoErr := g.do(ctx, "read-tree", "-m", "-u", to, from); undoErr != nil {
			return fmt.Errorf("%w; the changes are left staged in your checkout", err)
		}
		return refuse("cannot move your branch: %v", err)
	}
	return nil
}

// lastMergePath is in Root's own git directory, so each checkout has its own.
func (r *Repo) lastMergePath() string { return filepath.Join(r.gitDir, "caucus-last-merge") }

func (r *Repo) remember(m move) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return renameio.WriteFile(r.lastMergePath(), data, 0o600)
}

// UndoResult describes a merge that was undone.
type UndoResult struct {
	Name   string `json:"name"`             // of the tree that had been merged
	Branch string `json:"branch,omitempty"` // "" if detached
	Commit string `json:"commit,omitempty"` // where the branch is now
	Ref    string `json:"ref"`              // keeps the merge commit
}

// UndoMerge puts Root's branch and files back to before the last merge. The
// same work can then be merged again. Where undoing would lose a commit or an
// uncommitted change, it fails and changes nothing.
func (r *Repo) UndoMerge(ctx context.Context) (UndoResult, error) {
	unlock, err := r.lock(ctx, mergeQueue)
	if err != nil {
		return UndoResult{}, err
	}
	defer unlock()
	data, err := os.ReadFile(r.lastMergePath())
	if errors.Is(err, fs.ErrNotExist) {
		return UndoResult{}, errors.New("there is no merge to undo")
	}
	var last move
	if err = cmp.Or(err, json.Unmarshal(data, &last)); err != nil {
		return UndoResult{}, fmt.Errorf("cannot read %s: %w; undo the merge with `git revert -m 1`", r.lastMergePath(), err)
	}
	result := UndoResult{Name: last.Name, Branch: last.Branch, Commit: last.From, Ref: undoneRefs + last.To}
	if err := r.undo(ctx, last, result.Ref); err != nil {
		return UndoResult{}, fmt.Errorf("cannot undo the merge of %s: %w", last.Name, err)
	}
	return result, os.Remove(r.lastMergePath())
}

func (r *Repo) undo(ctx context.Context, last move, keep string) error {
	back := move{Branch: last.Branch, From: last.To, To: last.From}
	revert := fmt.Sprintf("use `git revert -m 1 %.12s` there", last.To)
	if err := r.checkMove(ctx, back); errors.Is(err, errMoved) {
		return refuse("the checkout has moved since it landed on %s; %s", position{branch: last.Branch}, revert)
	} else if err != nil {
		return err
	}
	remote, err := r.root().run(ctx, "for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", last.To, "refs/remotes")
	if err != nil || remote != "" {
		return cmp.Or(err, refuse("it has been pushed to %s; %s", remote, revert))
	}
	// The tree's own branch and snapshots may have been swept away as merged.
	if err := r.root().do(ctx, "update-ref", keep, last.To); err != nil {
		return err
	}
	return r.land(ctx, back, "caucus: undo the merge of "+last.Name)
}
