package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// state is all of a tree's work at one moment, as git objects. A snapshot
// carries it in its message.
type state struct {
	Base      string `json:"base"`
	Head      string `json:"head"`
	Tip       string `json:"tip,omitempty"`       // of the tree's branch, which Head may have left
	Files     string `json:"files,omitempty"`     // a git tree of the working files, if anything is uncommitted
	Staged    string `json:"staged,omitempty"`    // a git tree of the index, if anything is staged
	Operation string `json:"operation,omitempty"` // what is unfinished, such as "rebase"
	Held      string `json:"held,omitempty"`      // the commits that the operation remembers, space-separated
}

func (s state) dirty() bool { return s.Files != "" }

// content names the files as they are, committed or not.
func (s state) content() string { return cmp.Or(s.Files, s.Head) }

// commits lists Head first, and then every other commit that the state needs.
func (s state) commits() []string {
	all := []string{s.Head}
	for commit := range strings.FieldsSeq(s.Tip + " " + s.Held) {
		if !slices.Contains(all, commit) {
			all = append(all, commit)
		}
	}
	return all
}

func (s state) hasWork() bool { return s.dirty() || !slices.Equal(s.commits(), []string{s.Base}) }

// saved is the state of a tree that has no directory: its latest snapshot,
// unless the branch has moved since.
func (rec record) saved(t Tree) state {
	if latest, ok := rec.latest(); ok && (rec.tip == "" || rec.tip == latest.Tip) {
		return latest.state
	}
	base := cmp.Or(t.Base, rec.base)
	return state{Base: base, Head: cmp.Or(rec.tip, base), Tip: rec.tip}
}

// work is a state, and what only a directory can tell.
type work struct {
	state
	present    bool
	branch     string   // the one that is checked out
	nested     []string // repositories and submodules with changes that the state lacks
	unreadable []string // folders that it lacks too
}

// current reads a tree's work from its directory, or else from its refs.
// Tip and Staged may be missing, as only a snapshot needs them.
func (r *Repo) current(ctx context.Context, t *Tree) (work, error) {
	if err := r.checkPlanned(*t); err != nil {
		return work{}, err
	}
	if t.Base == "" {
		return work{}, fmt.Errorf("the worktree %s is still being made; wait for its panel to start", t.Name)
	}
	present, err := r.locate(t)
	if err != nil {
		return work{}, err
	}
	if present {
		return capture(ctx, *t, false)
	}
	rec, err := r.record(ctx, *t)
	return work{state: rec.saved(*t)}, err
}

// capture turns a directory into git objects, through a copy of its index.
func capture(ctx context.Context, t Tree, withStaged bool) (work, error) {
	scratch, err := os.MkdirTemp("", "caucus-index-")
	if err != nil {
		return work{}, err
	}
	defer os.RemoveAll(scratch)
	index := filepath.Join(scratch, "index")
	if err := copyIndex(filepath.Join(t.GitDir, "index"), index); err != nil {
		return work{}, err
	}
	// Status may refresh the copy, which saves each later step from reading a fresh checkout again.
	g := t.git().with("GIT_INDEX_FILE="+index, "GIT_OPTIONAL_LOCKS=1")
	st, err := readStatus(ctx, g, "--untracked-files=all", "--ignore-submodules=none")
	if err != nil {
		return work{}, err
	}
	list, _ := os.ReadFile(filepath.Join(t.GitDir, copiedList))
	copied := setOf(fields(string(list)))
	st.entries = slices.DeleteFunc(st.entries, func(e entry) bool { return e.untracked && copied[e.path] })
	w := work{present: true, branch: st.branch, unreadable: st.unreadable, state: state{
		Base: t.Base, Head: cmp.Or(st.commit, t.Base),
		Operation: operation(t.GitDir), Held: strings.Join(heldCommits(t.GitDir), " "),
	}}
	w.nested = st.where(func(e entry) bool { return e.nested() || e.submodule && e.unstaged && !e.deleted })
	st.entries = slices.DeleteFunc(st.entries, entry.nested)
	if len(st.entries) == 0 {
		return w, nil
	}
	conflicted := len(st.unmerged()) > 0
	if conflicted {
		w.Operation = cmp.Or(w.Operation, "conflict resolution")
	}
	if withStaged && slices.ContainsFunc(st.entries, func(e entry) bool { return e.staged }) {
		if w.Staged, err = writeTree(ctx, g, st.unmerged(), nil); err != nil {
			return w, err
		}
	}
	w.Files, err = writeTree(ctx, g,
		st.where(func(e entry) bool { return e.deleted }),
		st.where(func(e entry) bool { return e.untracked || e.unmerged || e.unstaged && !e.deleted }))
	return w, err
}

// writeTree drops some paths from the index, reads others from the working files, and stores the result.
func writeTree(ctx context.Context, g git, drop, read []string) (string, error) {
	if len(drop) > 0 {
		if err := g.readingPaths(drop).do(ctx, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	if len(read) > 0 {
		if err := g.readingPaths(read).do(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	return g.run(ctx, "write-tree")
}

// copyIndex keeps the modification time, by which git decides which of the
// recorded file times it can trust.
func copyIndex(from, to string) error {
	source, err := os.Open(from)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, data, 0o600); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

// commit returns one commit with all of the work: Head, or a new one on top of it.
func (s state) commit(ctx context.Context, g git, t Tree) (string, error) {
	if !s.dirty() {
		return s.Head, nil
	}
	if tree, err := g.run(ctx, "rev-parse", s.Head+"^{tree}"); err != nil || tree == s.Files {
		return s.Head, err
	}
	return g.commitTree(ctx, s.Files, "Commit the remaining work of "+t.Name, s.Head)
}
