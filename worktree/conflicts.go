package worktree

import (
	"context"
	"iter"
	"path"
	"slices"
)

// Peer is a tree with its latest facts.
type Peer struct {
	Tree  Tree
	Facts Facts
}

// Conflict names the files in which two pieces of work disagree.
type Conflict struct {
	With  string   `json:"with"` // a peer's Tree.Name, or "" for the target branch
	Files []string `json:"files"`
}

// Conflicts says where self's work, committed or not, would conflict with its
// target's current tip and with each of the others. No merge is tried where no
// paths overlap, and before git 2.38 every overlap counts as a conflict.
func (r *Repo) Conflicts(ctx context.Context, self Peer, others []Peer) ([]Conflict, error) {
	if len(self.Facts.Files) == 0 {
		return nil, nil
	}
	target, err := r.targetAsPeer(ctx, &self)
	if err != nil {
		return nil, err
	}
	var conflicts []Conflict
	var ours string
	for _, other := range append([]Peer{target}, others...) {
		files := overlap(self.Facts.Files, other.Facts.Files)
		if len(files) == 0 || other.Tree.Path == self.Tree.Path {
			continue
		}
		if r.hasMergeTree() {
			if ours == "" {
				if ours, err = r.commitOf(ctx, self); err != nil {
					return nil, err
				}
			}
			theirs, err := r.commitOf(ctx, other)
			if err != nil {
				return nil, err
			}
			merge, err := r.mergeTree(ctx, ours, theirs)
			if err != nil {
				return nil, err
			}
			files = merge.conflicts
		}
		if len(files) > 0 {
			conflicts = append(conflicts, Conflict{With: other.Tree.Name, Files: files})
		}
	}
	return conflicts, nil
}

// targetAsPeer describes what the target has gained since self left it.
func (r *Repo) targetAsPeer(ctx context.Context, self *Peer) (Peer, error) {
	tip, err := r.targetTip(ctx, self.Tree)
	if err != nil || tip == self.Tree.Base {
		return Peer{}, err
	}
	if err := r.fillState(ctx, self); err != nil {
		return Peer{}, err
	}
	fork, err := r.forkPoint(ctx, self.Tree, self.Facts.state.Head, tip)
	if err != nil {
		return Peer{}, err
	}
	gained, err := r.diff(ctx, fork, tip)
	return Peer{Facts: Facts{Files: gained.Files, state: state{Head: tip}}}, err
}

func (r *Repo) fillState(ctx context.Context, p *Peer) error {
	if p.Facts.state.Head != "" {
		return nil
	}
	w, err := r.current(ctx, &p.Tree)
	p.Facts.state = w.state
	return err
}

func (r *Repo) commitOf(ctx context.Context, p Peer) (string, error) {
	if err := r.fillState(ctx, &p); err != nil {
		return "", err
	}
	return p.Facts.state.commit(ctx, r.root().asCaucus(), p.Tree)
}

// overlap lists the paths that both sides change, and those that one side
// changes as a file while the other changes something beneath them.
func overlap(a, b []FileChange) []string {
	var both []string
	for _, sides := range [][2][]FileChange{{a, b}, {b, a}} {
		changed := setOf(touched(sides[0]))
		for _, name := range touched(sides[1]) {
			for at := range lineage(name) {
				if changed[at] {
					both = append(both, at)
				}
			}
		}
	}
	slices.Sort(both)
	return slices.Compact(both)
}

func touched(files []FileChange) []string {
	names := make([]string, 0, len(files))
	for _, file := range files {
		names = append(names, file.Path)
		if file.OldPath != "" {
			names = append(names, file.OldPath)
		}
	}
	return names
}

// lineage yields a relative path and then each folder above it.
func lineage(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name != "." && name != "/" && yield(name) {
			name = path.Dir(name)
		}
	}
}

// trial is the outcome of a merge that changed no branch.
type trial struct {
	tree      string // "" if it conflicts
	conflicts []string
}

func (r *Repo) mergeTree(ctx context.Context, ours, theirs string) (trial, error) {
	out, clean, err := r.root().ask(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages",
		"--allow-unrelated-histories", ours, theirs)
	parts := fields(out)
	switch {
	case err != nil:
		return trial{}, err
	case len(parts) == 0:
		return trial{}, &gitError{command: "merge-tree", code: 1}
	case clean:
		return trial{tree: parts[0]}, nil
	}
	return trial{conflicts: parts[1:]}, nil
}
