package worktree

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// SweepOptions say what Sweep may remove.
type SweepOptions struct {
	Live   func(session string) bool // its trees stay; required
	Recent func(session string) bool // its trees stay too; nil if age does not matter
	Prune  bool                      // without it, nothing is changed
}

// Kind is the sort of thing that was left over.
type Kind string

// The kinds of leftovers.
const (
	KindWorktree Kind = "worktree"
	KindBranch   Kind = "branch"
	KindSnapshot Kind = "snapshot"
	KindScratch  Kind = "scratch"
)

// Verdict is what Sweep did with a leftover.
type Verdict string

// The verdicts. Removable is what a dry run says in place of Removed.
const (
	Kept      Verdict = "kept"
	Removable Verdict = "removable"
	Removed   Verdict = "removed"
)

// Leftover is one thing that Sweep looked at.
type Leftover struct {
	Kind    Kind    `json:"kind"`
	Name    string  `json:"name"`              // a path, a branch or a ref
	Session string  `json:"session,omitempty"` // "" if it belongs to none
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
}

const (
	notMadeHere = "it was not made by caucus"
	allMerged   = "it holds no unmerged work"
	unmerged    = "it has unmerged work"
)

// Sweep goes through every worktree, and the branches and snapshots of every
// tree, and removes those of ours whose work is merged and whose session is over.
func (r *Repo) Sweep(ctx context.Context, options SweepOptions) ([]Leftover, error) {
	s := sweep{Repo: r, SweepOptions: options}
	records, err := r.records(ctx, "")
	if err != nil {
		return nil, err
	}
	strangers := r.linked()
	delete(strangers, asRecorded(r.scratchPath()))
	for _, key := range r.keys(records) {
		session, name, _ := strings.Cut(key, "/")
		t := r.Plan(session, name)
		if t.key() != key {
			s.keep(KindBranch, "", branchPrefix+key, notMadeHere)
			continue
		}
		delete(strangers, asRecorded(t.Path))
		if err := s.tree(ctx, t); err != nil {
			return s.found, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(strangers)) {
		s.keep(KindWorktree, "", path, notMadeHere)
	}
	s.scratch(ctx)
	s.emptyFolders()
	return s.found, s.undone(ctx)
}

// keys lists the trees that have refs or something on disk.
func (r *Repo) keys(records map[string]record) []string {
	keys := slices.Collect(maps.Keys(records))
	sessions, _ := os.ReadDir(r.treesDir())
	for _, session := range sessions {
		entries, _ := os.ReadDir(filepath.Join(r.treesDir(), session.Name()))
		for _, entry := range entries {
			key := session.Name() + "/" + strings.TrimSuffix(entry.Name(), partialSuffix)
			if r.Plan(session.Name(), filepath.Base(key)).key() == key {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

type sweep struct {
	*Repo
	SweepOptions
	found []Leftover
}

func (s *sweep) keep(kind Kind, session, name, reason string) {
	s.found = append(s.found, Leftover{Kind: kind, Name: name, Session: session, Verdict: Kept, Reason: reason})
}

// settle keeps a thing if there is an objection or its removal fails, and
// reports whether it goes.
func (s *sweep) settle(l Leftover, objection string, remove func() error) bool {
	l.Verdict = Removable
	if objection == "" && s.Prune {
		l.Verdict = Removed
		if err := remove(); err != nil {
			objection = err.Error()
		}
	}
	if objection != "" {
		l.Verdict, l.Reason = Kept, objection
	}
	s.found = append(s.found, l)
	return objection == ""
}

func (s *sweep) tree(ctx context.Context, t Tree) error {
	unlock, err := s.lockTree(ctx, t)
	if err != nil {
		return err
	}
	defer unlock()
	records, err := s.records(ctx, t.key())
	if err != nil {
		return err
	}
	rec := records[t.key()]
	var spared string
	switch {
	case rec.foreign():
		spared = notMadeHere
	case s.Live(t.Session):
		spared = "its session is live"
	case s.Recent != nil && s.Recent(t.Session):
		spared = "its session is recent"
	}
	hadDirectory := exists(t.Path) || exists(t.Path+partialSuffix) || s.gitDirOf(t.Path, "") != ""
	if hadDirectory && !s.directory(ctx, t, rec, spared) {
		spared = cmp.Or(spared, "its worktree is kept")
	}
	if rec.tip != "" || rec.base != "" {
		objection := spared
		if objection == "" {
			objection = s.objectToBranch(ctx, t, rec, hadDirectory)
		}
		branch := Leftover{Kind: KindBranch, Name: t.Branch, Session: t.Session, Reason: allMerged}
		if !s.settle(branch, objection, func() error { return s.release(ctx, t, rec) }) {
			spared = cmp.Or(spared, "its branch is kept")
		}
	}
	for _, saved := range rec.snapshots {
		objection := spared
		if objection == "" {
			objection = s.objectToState(ctx, saved.state)
		}
		s.ref(ctx, t.Session, saved.ref, objection)
	}
	return ctx.Err()
}

func (s *sweep) ref(ctx context.Context, session, ref, objection string) {
	if objection == unmerged {
		objection += "; `git update-ref -d` drops it"
	}
	s.settle(Leftover{Kind: KindSnapshot, Name: ref, Session: session, Reason: allMerged}, objection, func() error {
		return s.root().do(ctx, "update-ref", "-d", ref)
	})
}

func (s *sweep) directory(ctx context.Context, t Tree, rec record, objection string) bool {
	l := Leftover{Kind: KindWorktree, Name: t.Path, Session: t.Session, Reason: allMerged}
	switch {
	case objection != "":
	case exists(t.Path + partialSuffix):
		l.Reason = "a crash left it half made"
	case rec.base == "":
		objection = notMadeHere
	default:
		objection = s.objectToDirectory(ctx, t, rec)
	}
	return s.settle(l, objection, func() error { return s.discard(ctx, t.Path) })
}

func (s *sweep) objectToDirectory(ctx context.Context, t Tree, rec record) string {
	w, err := s.survey(ctx, &t, rec)
	if err != nil {
		return err.Error()
	}
	reason, err := s.mustStay(ctx, t, w)
	switch {
	case err != nil:
		return err.Error()
	case reason != "" || !w.present:
		return reason
	case w.Operation != "":
		return "it is in the middle of a " + w.Operation
	case w.dirty():
		return "it has uncommitted changes"
	case w.branch != t.Branch:
		return "it is on " + position{branch: w.branch}.String()
	}
	return s.objectToState(ctx, w.state)
}

func (s *sweep) objectToBranch(ctx context.Context, t Tree, rec record, hadDirectory bool) string {
	if !hadDirectory {
		if inUse, err := s.checkedOut(ctx, t); err != nil || inUse {
			return "it is checked out"
		}
	}
	return s.objectToState(ctx, rec.saved(t))
}

func (s *sweep) objectToState(ctx context.Context, saved state) string {
	merged, err := s.merged(ctx, saved)
	if err != nil {
		return err.Error()
	}
	if !merged {
		return unmerged
	}
	return ""
}

func (s *sweep) scratch(ctx context.Context) {
	path := s.scratchPath()
	if !exists(path + partialSuffix) {
		return
	}
	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	unlock, err := s.lock(brief, mergeQueue)
	if err != nil {
		s.keep(KindScratch, "", path, "a merge is running")
		return
	}
	defer unlock()
	s.settle(Leftover{Kind: KindScratch, Name: path, Reason: "a merge was cut short"}, "", func() error { return s.discard(ctx, path) })
}

// emptyFolders removes the folders of ended sessions that have no trees left.
func (s *sweep) emptyFolders() {
	sessions, _ := os.ReadDir(s.treesDir())
	for _, session := range sessions {
		if name := session.Name(); s.Prune && session.IsDir() && name == safe(name) && !s.Live(name) {
			_ = os.Remove(filepath.Join(s.treesDir(), name)) // fails unless it is empty
		}
	}
}

// undone drops the refs of undone merges whose work has been merged again.
func (s *sweep) undone(ctx context.Context) error {
	out, err := s.root().run(ctx, "for-each-ref", "--format=%(refname)", undoneRefs)
	for ref := range strings.FieldsSeq(out) {
		s.ref(ctx, "", ref, s.objectToState(ctx, state{Base: ref + "^1", Head: ref + "^2"}))
	}
	return err
}
