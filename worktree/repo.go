// Package worktree makes every git call: it gives each agent a worktree and a
// branch, saves their work, describes it, and merges it into the user's branch.
//
// For a tree with the key <session>/<name> it owns:
//
//	.caucus/worktrees/<key>           the directory
//	.caucus/worktrees/<key>.partial   present while the directory is half made or half removed
//	refs/heads/caucus/<key>           the branch
//	refs/caucus/bases/<key>           the commit it was cut from
//	refs/caucus/snapshots/<key>/<n>   saved work, never overwritten
//
// The base ref is made in one transaction with the branch and is the proof that
// both are ours: nothing is changed or removed without it. Work is saved before
// it is removed, and reading it never touches the agent's index or files.
//
// Methods are safe for concurrent use, across processes too. File locks are
// taken in this order: the merge queue, one tree, the list of worktrees.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Errors that callers tell apart.
var (
	ErrNotRepository = errors.New("not in a git checkout; change to one, or run `git init`")
	ErrNoGit         = errors.New("git is not on PATH; install git " + MinimumVersion + " or later")
)

// Repo is a repository, seen from one of its checkouts.
type Repo struct {
	Root      string // top of the checkout that was opened, symlinks resolved
	Home      string // where .caucus/ state lives: the main checkout, or the repository if that is bare
	CommonDir string

	gitDir       string // Root's own
	hasMergeTree func() bool
}

// Open finds the repository that holds dir.
func Open(ctx context.Context, dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the folder: %w", err)
	}
	out, err := git{dir: dir}.run(ctx, "rev-parse", "--absolute-git-dir", "--git-common-dir", "--show-toplevel")
	paths := strings.Split(out, "\n")
	switch {
	case said(err, "not a git repository"), said(err, "must be run in a work tree"), err == nil && len(paths) < 3:
		return nil, fmt.Errorf("%s: %w", dir, ErrNotRepository)
	case said(err, "safe.directory"):
		return nil, fmt.Errorf("%w; if you trust its owner, add it to git's safe.directory setting", err)
	case err != nil:
		return nil, err
	case len(paths) > 3:
		return nil, fmt.Errorf("the path %q holds a line break, which git's worktrees cannot; rename the folder", dir)
	}
	for i, path := range paths {
		if paths[i], err = filepath.EvalSymlinks(resolve(dir, path)); err != nil {
			return nil, err
		}
	}
	r := &Repo{gitDir: paths[0], CommonDir: paths[1], Root: paths[2], Home: paths[1]}
	if r.gitDir == r.CommonDir {
		r.Home = r.Root
	} else if filepath.Base(r.CommonDir) == ".git" {
		r.Home = filepath.Dir(r.CommonDir)
	}
	r.hasMergeTree = sync.OnceValue(func() bool {
		version, _ := Version(context.Background())
		return atLeast(version, mergeTreeVersion)
	})
	return r, nil
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// root runs git in the user's checkout.
func (r *Repo) root() git { return git{dir: r.Root} }

// position is where a checkout's HEAD is.
type position struct {
	commit string // "" before the first commit
	branch string // "" if detached
}

func (p position) String() string {
	if p.branch == "" {
		return "the detached HEAD"
	}
	return p.branch
}

func (r *Repo) position(ctx context.Context) (position, error) {
	out, err := r.root().run(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	commit, ref, _ := strings.Cut(strings.TrimSuffix(out, "\n--"), "\n")
	if err != nil {
		commit = ""
		if ref, err = r.root().run(ctx, "symbolic-ref", "HEAD"); err != nil {
			return position{}, err
		}
	}
	if branch, ok := strings.CutPrefix(ref, branchRefs); ok {
		return position{commit, branch}, nil
	}
	return position{commit: commit}, nil
}

// The locks that are not a tree's.
const (
	mergeQueue   = "merge"
	worktreeList = "worktrees" // git fails on reading an entry that another git is still writing
)

// private returns the path of one of our files inside the git directory.
func (r *Repo) private(name string) (string, error) {
	dir := filepath.Join(r.CommonDir, "caucus")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", fmt.Errorf("cannot write to the repository: %w", err)
	}
	return filepath.Join(dir, name), nil
}

func (r *Repo) lock(ctx context.Context, name string) (unlock func(), err error) {
	path, err := r.private(name + ".lock")
	if err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// lockTree uses one of a fixed set of files, as a lock file cannot be removed safely.
func (r *Repo) lockTree(ctx context.Context, t Tree) (unlock func(), err error) {
	if err := r.checkPlanned(t); err != nil {
		return nil, err
	}
	return r.lock(ctx, fmt.Sprintf("tree-%02x", uint8(crc32.ChecksumIEEE([]byte(t.key())))))
}

// Tracked reports whether a file came with a repository, in whichever one its path leads into.
func Tracked(ctx context.Context, path string) bool {
	out, err := git{dir: filepath.Dir(path)}.run(ctx, "ls-files", "--", filepath.Base(path))
	return err == nil && out != ""
}
