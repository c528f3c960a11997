package worktree

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Facts describe the work of a tree that its target does not have yet,
// uncommitted and untracked files included.
type Facts struct {
	Commits []Commit     `json:"commits"` // newest first
	Files   []FileChange `json:"files"`
	Added   int          `json:"added"`
	Deleted int          `json:"deleted"`
	Dirty   bool         `json:"dirty"`

	state state // what was described; lost in JSON, and then read again
}

// Commit is one of an agent's commits.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// Status is what happened to a file.
type Status string

// The statuses of a file.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

// FileChange is one changed file, with its counts of lines.
type FileChange struct {
	Path    string `json:"path"`
	OldPath string `json:"old_path,omitempty"` // if renamed
	Status  Status `json:"status"`
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary,omitempty"`
}

// Diff is the same work as in Facts, with its patch.
type Diff struct {
	Files []FileChange `json:"files"`
	Patch string       `json:"patch"`
}

// Facts collects what a tree has done. It works on a removed tree too.
func (r *Repo) Facts(ctx context.Context, t Tree) (Facts, error) {
	w, target, err := r.workAndTarget(ctx, t)
	if err != nil {
		return Facts{}, err
	}
	facts := Facts{Commits: []Commit{}, Dirty: w.dirty() || len(w.nested) > 0, state: w.state}
	var group errgroup.Group
	if w.Head != t.Base {
		group.Go(func() error {
			out, err := r.root().run(ctx, "rev-list", "--format=%H %s", "--encoding=UTF-8", w.Head, "^"+target, "^"+t.Base, "--")
			for line := range strings.Lines(out) {
				// Each commit has a header line too.
				if id, subject, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); id != "commit" {
					facts.Commits = append(facts.Commits, Commit{ID: id, Subject: subject})
				}
			}
			return err
		})
	}
	diff, err := r.unmergedDiff(ctx, t, w.state, target)
	err = cmp.Or(group.Wait(), err)
	facts.Files = diff.Files
	for _, file := range diff.Files {
		facts.Added += file.Added
		facts.Deleted += file.Deleted
	}
	return facts, err
}

// Diff shows what merging the tree would bring. It works on a removed tree too.
func (r *Repo) Diff(ctx context.Context, t Tree) (Diff, error) {
	w, target, err := r.workAndTarget(ctx, t)
	if err != nil {
		return Diff{}, err
	}
	return r.unmergedDiff(ctx, t, w.state, target, "--patch")
}

func (r *Repo) workAndTarget(ctx context.Context, t Tree) (w work, target string, err error) {
	var group errgroup.Group
	group.Go(func() (err error) {
		target, err = r.targetTip(ctx, t)
		return err
	})
	located := t
	w, err = r.current(ctx, &located)
	err = cmp.Or(err, group.Wait())
	return w, target, err
}

// targetTip returns where the tree's target is now. Root's HEAD stands in for
// a target that was detached or has been deleted.
func (r *Repo) targetTip(ctx context.Context, t Tree) (string, error) {
	for _, name := range []string{branchRefs + t.Target, "HEAD"} {
		if tip, found, err := r.root().ask(ctx, "rev-parse", "--quiet", "--verify", name); found || err != nil {
			return tip, err
		}
	}
	return t.Base, nil
}

// forkPoint returns the newest commit of head that is not the agent's own work.
func (r *Repo) forkPoint(ctx context.Context, t Tree, head, target string) (string, error) {
	if head == t.Base || head == target {
		return head, nil
	}
	fork, _, err := r.root().ask(ctx, "merge-base", head, target, t.Base)
	return cmp.Or(fork, t.Base), err
}

func (r *Repo) unmergedDiff(ctx context.Context, t Tree, s state, target string, options ...string) (Diff, error) {
	fork, err := r.forkPoint(ctx, t, s.Head, target)
	if err != nil {
		return Diff{}, err
	}
	return r.diff(ctx, fork, s.content(), append(options, "--find-renames", "--numstat")...)
}

// diff uses plumbing, which no setting for colour, prefixes or external tools affects.
func (r *Repo) diff(ctx context.Context, from, to string, options ...string) (Diff, error) {
	if from == to {
		return Diff{Files: []FileChange{}}, nil
	}
	args := append([]string{"diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none"}, options...)
	out, err := r.root().run(ctx, append(args, from, to, "--")...)
	return parseDiff(out), err
}

// parseDiff reads raw entries, then line counts if any, then the patch if any.
func parseDiff(out string) Diff {
	next := func() (field string) {
		field, out, _ = strings.Cut(out, "\x00")
		return field
	}
	diff := Diff{Files: []FileChange{}}
	for strings.HasPrefix(out, ":") {
		header := next()
		file := FileChange{Path: next(), Status: Modified}
		switch header[strings.LastIndexByte(header, ' ')+1] {
		case 'A':
			file.Status = Added
		case 'D':
			file.Status = Deleted
		case 'R':
			file.Status, file.OldPath = Renamed, file.Path
			file.Path = next()
		}
		diff.Files = append(diff.Files, file)
	}
	for i := 0; i < len(diff.Files) && out != ""; i++ {
		file := &diff.Files[i]
		added, rest, _ := strings.Cut(next(), "\t")
		deleted, _, _ := strings.Cut(rest, "\t")
		file.Binary = added == "-"
		file.Added, _ = strconv.Atoi(added)
		file.Deleted, _ = strconv.Atoi(deleted)
		if file.Status == Renamed {
			next()
			next()
		}
	}
	if patch := strings.TrimPrefix(out, "\x00"); patch != "" {
		diff.Patch = patch + "\n"
	}
	return diff
}
