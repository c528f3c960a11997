package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

const partialSuffix = ".partial"

// checkoutOf returns the folder of the worktree whose git directory is given.
func checkoutOf(gitDir string) string {
	link, err := os.ReadFile(filepath.Join(gitDir, "gitdir"))
	if err != nil {
		return ""
	}
	return filepath.Dir(resolve(gitDir, strings.TrimSuffix(string(link), "\n")))
}

// linked maps the folder of every linked worktree to its git directory.
func (r *Repo) linked() map[string]string {
	dir := filepath.Join(r.CommonDir, "worktrees")
	entries, _ := os.ReadDir(dir)
	all := map[string]string{}
	for _, entry := range entries {
		gitDir := filepath.Join(dir, entry.Name())
		if path := checkoutOf(gitDir); path != "" {
			all[path] = gitDir
		}
	}
	return all
}

// gitDirOf returns "" if git knows no worktree at path. A stored git directory
// is only a hint, because git gives its name to the next worktree.
func (r *Repo) gitDirOf(path, hint string) string {
	if hint != "" && checkoutOf(hint) == path {
		return hint
	}
	return r.linked()[asRecorded(path)]
}

// asRecorded resolves the symlinks above a worktree, as git does to record it.
func asRecorded(path string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}

// locate reports whether the tree's directory is there in full, and corrects GitDir.
func (r *Repo) locate(t *Tree) (present bool, err error) {
	info, err := os.Lstat(t.Path)
	if errors.Is(err, fs.ErrNotExist) || exists(t.Path+partialSuffix) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if t.GitDir = r.gitDirOf(t.Path, t.GitDir); t.GitDir == "" || !info.IsDir() {
		return false, fmt.Errorf("%s is not a worktree that git knows; run `git worktree repair` there, or move it away", t.Path)
	}
	return true, nil
}

// markPartial declares that whatever is at path holds no work.
func (r *Repo) markPartial(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if ignore := filepath.Join(r.treesDir(), ".gitignore"); !exists(ignore) {
		if err := renameio.WriteFile(ignore, []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(path+partialSuffix, nil, 0o600)
}

// checkOut makes a worktree at path, which holds no work, and leaves it marked
// as partial. Only its registration waits for other worktrees.
func (r *Repo) checkOut(ctx context.Context, path string, at position) (gitDir string, err error) {
	if err := r.clear(ctx, path); err != nil {
		return "", err
	}
	args := []string{"worktree", "add", "--no-checkout", path, at.branch}
	if at.branch == "" {
		args = []string{"worktree", "add", "--no-checkout", "--detach", path, at.commit}
	}
	unlock, err := r.lock(ctx, worktreeList)
	if err != nil {
		return "", err
	}
	err = r.root().do(ctx, args...)
	unlock()
	if err != nil {
		return "", err
	}
	if gitDir = r.gitDirOf(path, ""); gitDir == "" {
		return "", fmt.Errorf("git did not register the worktree %s; run `git worktree prune` and try again", path)
	}
	return gitDir, inWorktree(path, gitDir).do(ctx, "reset", "--hard", "--quiet")
}

// clear deletes the worktree at path and leaves the mark, so that a crash half
// way is not mistaken for an agent deleting files.
func (r *Repo) clear(ctx context.Context, path string) error {
	if err := r.markPartial(path); err != nil {
		return err
	}
	if err := removeAll(path); err != nil {
		// Files of another user, as a container leaves them, must not block the path for good.
		aside := path + ".delete-me-" + rand.Text()[:6]
		if os.Rename(path, aside) != nil {
			return err
		}
		return fmt.Errorf("cannot delete some files that hold no work (%w); delete %s yourself", err, aside)
	}
	gitDir := r.gitDirOf(path, "")
	if gitDir == "" {
		return nil
	}
	unlock, err := r.lock(ctx, worktreeList)
	if err != nil {
		return err
	}
	defer unlock()
	if r.gitDirOf(path, "") != gitDir {
		return nil
	}
	return removeAll(gitDir)
}

// discard deletes the worktree at path and every trace of it but its refs.
func (r *Repo) discard(ctx context.Context, path string) error {
	if err := r.clear(context.WithoutCancel(ctx), path); err != nil {
		return err
	}
	return os.Remove(path + partialSuffix)
}

// removeAll also removes read-only folders, such as a module cache.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// checkedOut reports whether any worktree is on the tree's branch.
func (r *Repo) checkedOut(ctx context.Context, t Tree) (bool, error) {
	unlock, err := r.lock(ctx, worktreeList)
	if err != nil {
		return false, err
	}
	defer unlock()
	out, err := r.root().run(ctx, "worktree", "list", "--porcelain")
	return slices.Contains(strings.Split(out, "\n"), "branch "+t.ref()), err
}
