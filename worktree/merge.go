package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
)

// Check tests a merged tree, which is checked out in dir.
type Check func(ctx context.Context, dir string) (output string, ok bool)

// MergeOptions say how a merge is tested.
type MergeOptions struct {
	Copy  []string // globs of the ignored files that Check needs
	Check Check    // nil for none
}

// MergeResult says whether a merge landed, and if not, why.
type MergeResult struct {
	Merged      bool     `json:"merged"`
	Commit      string   `json:"commit,omitempty"`
	Conflicts   []string `json:"conflicts"` // never null
	CheckOutput string   `json:"check_output,omitempty"`
	Reason      string   `json:"reason,omitempty"`
	Snapshot    string   `json:"snapshot,omitempty"`
}

// refusal is an error that leaves everything as it was, and says what to do.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

const errMoved = refusal("the branch kept moving while the merge was tested; merge again")

// mergeAttempts bounds how often a merge starts over because the branch moved.
const mergeAttempts = 5

// Merge merges a tree's work into Root's branch with a merge commit. Work that
// is uncommitted becomes one commit on the tree's branch. Merges wait for each
// other, are tried away from the user's checkout, and change it only to land.
// One that cannot land has a Reason; an error means that git or the disk failed.
func (r *Repo) Merge(ctx context.Context, t Tree, options MergeOptions) (MergeResult, error) {
	m := merge{Repo: r, tree: t, options: options, result: MergeResult{Conflicts: []string{}}}
	unlock, err := r.lock(ctx, mergeQueue)
	if err != nil {
		return m.result, err
	}
	defer unlock()
	err = m.run(ctx)
	if reason := refusal(""); errors.As(err, &reason) {
		m.result.Reason, err = string(reason), nil
	}
	return m.result, err
}

// merge is one call of Merge.
type merge struct {
	*Repo
	tree    Tree
	options MergeOptions
	theirs  string // one commit with all of the tree's work
	result  MergeResult
}

func (m *merge) run(ctx context.Context) error {
	w, snapshot, err := m.lockAndSave(ctx, &m.tree)
	m.result.Snapshot = snapshot
	switch {
	case err != nil:
		return err
	case w.Operation != "":
		return refuse("%s is in the middle of a %s; have it finish or abort that first", m.tree.Name, w.Operation)
	case len(w.nested) > 0:
		return refuse("a merge cannot carry the changes in the nested repository %s; have %s commit or remove them", some(w.nested), m.tree.Name)
	}
	if m.theirs, err = w.commit(ctx, m.root(), m.tree); err != nil {
		return err
	}
	if m.theirs == m.tree.Base {
		return refuse("nothing to merge: %s has no changes", m.tree.Name)
	}
	err = errMoved
	for i := 0; i < mergeAttempts && errors.Is(err, errMoved); i++ {
		err = m.attempt(ctx)
	}
	if m.result.Merged && m.theirs != w.Head {
		m.adopt(context.WithoutCancel(ctx), w)
	}
	return err
}

func (m *merge) attempt(ctx context.Context) error {
	at, err := m.position(ctx)
	if err != nil {
		return err
	}
	ours := cmp.Or(at.commit, m.tree.Base)
	if err := m.checkDestination(ctx, at, ours); err != nil {
		return err
	}
	try := m.mergeInScratch
	if m.hasMergeTree() {
		try = m.mergeTree
	}
	merged, err := try(ctx, ours, m.theirs)
	if err != nil {
		return err
	}
	if merged.tree == "" {
		m.result.Conflicts = append(m.result.Conflicts, merged.conflicts...)
		return refuse("%s conflicts with %s; have it merge %s and resolve the conflicts", m.tree.Name, at, cmp.Or(at.branch, ours))
	}
	commit, err := m.root().commitTree(ctx, merged.tree, "Merge the work of "+m.tree.Name, ours, m.theirs)
	if err != nil {
		return err
	}
	step := move{Branch: at.branch, From: at.commit, To: commit, Name: m.tree.Name}
	if m.options.Check != nil {
		// A merge that could not land is not worth a check.
		if err := m.checkMove(ctx, step); err != nil {
			return err
		}
		if err := m.check(ctx, commit); err != nil {
			return err
		}
	}
	if err := m.land(ctx, step, "caucus: merge "+m.tree.Name); err != nil {
		return err
	}
	m.result.Merged, m.result.Commit = true, commit
	if err := m.remember(step); err != nil {
		return refuse("merged, but undo will not know of it: %v", err)
	}
	return nil
}

func (m *merge) checkDestination(ctx context.Context, at position, ours string) error {
	if done, err := m.root().isAncestor(ctx, m.theirs, ours); err != nil || done {
		return cmp.Or(err, refuse("nothing to merge: %s has all the work of %s", at, m.tree.Name))
	}
	if at.branch == m.tree.Target {
		return nil
	}
	// On another branch, the merge must not bring the first one's commits along.
	related, err := m.root().isAncestor(ctx, m.tree.Base, ours)
	if err == nil && (!related || at.branch == "") {
		return refuse("%s was cut from %s, but the checkout is on %s; switch back to merge it", m.tree.Name, cmp.Or(m.tree.Target, m.tree.Base), at)
	}
	return err
}

// scratchPath is where merges are tried. No session has a dot in its name.
func (r *Repo) scratchPath() string { return filepath.Join(r.treesDir(), "merge.scratch") }

func (m *merge) inScratch(ctx context.Context, commit string, use func(path, gitDir string) error) error {
	path := m.scratchPath()
	defer func() { _ = m.discard(ctx, path) }() // failing that, it stays marked for Sweep
	gitDir, err := m.checkOut(ctx, path, position{commit: commit})
	if err != nil {
		return err
	}
	return use(path, gitDir)
}

// mergeInScratch does the work of merge-tree on a git that lacks it.
func (m *merge) mergeInScratch(ctx context.Context, ours, theirs string) (merged trial, err error) {
	err = m.inScratch(ctx, ours, func(path, gitDir string) error {
		g := inWorktree(path, gitDir).asCaucus()
		_, clean, err := g.ask(ctx, "merge", "--no-ff", "--no-commit", "--allow-unrelated-histories", theirs)
		if err != nil {
			return err
		}
		if clean {
			merged.tree, err = g.run(ctx, "write-tree")
			return err
		}
		st, err := readStatus(ctx, g, "--untracked-files=no")
		merged.conflicts = st.unmerged()
		return err
	})
	return merged, err
}

func (m *merge) check(ctx context.Context, commit string) error {
	return m.inScratch(ctx, commit, func(path, gitDir string) error {
		if _, err := m.copyIgnored(ctx, path, gitDir, m.options.Copy); err != nil {
			return err
		}
		output, ok := m.options.Check(ctx, path)
		m.result.CheckOutput = output
		if !ok && ctx.Err() == nil {
			return refuse("the check failed on the merged tree; have %s fix what its output shows", m.tree.Name)
		}
		return ctx.Err()
	})
}

// adopt puts the commit of the uncommitted work on the tree's own branch, and
// leaves its files alone. If the agent has committed meanwhile or holds its
// index, it does nothing: the same changes then merge again as no change.
func (m *merge) adopt(ctx context.Context, merged work) {
	t := m.tree
	unlock, err := m.lockTree(ctx, t)
	if err != nil {
		return
	}
	defer unlock()
	present, err := m.locate(&t)
	if err != nil {
		return
	}
	if !present {
		if inUse, err := m.checkedOut(ctx, t); err == nil && !inUse {
			_ = m.root().do(ctx, "update-ref", t.ref(), m.theirs, merged.Head)
		}
		return
	}
	g := t.git().asCaucus()
	if merged.branch != t.Branch && merged.branch != "" {
		return // the agent is on a branch that is not ours to move
	}
	if g.do(ctx, "update-ref", "-m", "caucus: commit for a merge", "HEAD", m.theirs, merged.Head) == nil &&
		g.do(ctx, "read-tree", "--reset", m.theirs) != nil {
		_ = g.do(ctx, "update-ref", "HEAD", merged.Head, m.theirs)
	}
}
