package worktree

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	branchRefs   = "refs/heads/"
	branchPrefix = "caucus/"
	baseRefs     = "refs/caucus/bases/"
	snapshotRefs = "refs/caucus/snapshots/"
	undoneRefs   = "refs/caucus/undone/"
)

// Tree is one agent's worktree and branch.
type Tree struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	Path    string `json:"path"`
	Branch  string `json:"branch"`
	Base    string `json:"base,omitempty"`   // the commit it was cut from
	Target  string `json:"target,omitempty"` // the branch it was cut from, "" if detached
	GitDir  string `json:"git_dir,omitempty"`
}

func (t Tree) key() string { return t.Session + "/" + t.Name }
func (t Tree) ref() string { return branchRefs + t.Branch }
func (t Tree) git() git    { return inWorktree(t.Path, t.GitDir) }

func (r *Repo) treesDir() string { return filepath.Join(r.Home, ".caucus", "worktrees") }

// Plan says where a tree will be, without I/O. Different names stay different.
func (r *Repo) Plan(session, name string) Tree {
	t := Tree{Session: safe(session), Name: safe(name)}
	t.Path = filepath.Join(r.treesDir(), t.Session, t.Name)
	t.Branch = branchPrefix + t.key()
	return t
}

// safe makes a name fit for a path and a ref. It leaves its own results alone.
func safe(name string) string {
	const longest, checksum = 64, 9
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	plain := strings.Join(words, "-")
	if plain == name && name != "" && len(name) <= longest {
		return name
	}
	plain = strings.ToValidUTF8(plain[:min(len(plain), longest-checksum)], "")
	return strings.TrimPrefix(fmt.Sprintf("%s-%08x", strings.TrimSuffix(plain, "-"), crc32.ChecksumIEEE([]byte(name))), "-")
}

// checkPlanned keeps a damaged record from aiming us at any other folder or branch.
func (r *Repo) checkPlanned(t Tree) error {
	if plan := r.Plan(t.Session, t.Name); t.key() != plan.key() || t.Path != plan.Path || t.Branch != plan.Branch {
		return fmt.Errorf("%s is not a worktree that caucus made in this repository; manage it with `git worktree`", t.Path)
	}
	return nil
}

// SandboxDirs lists what a sandbox must let an agent write for it to commit.
// The repository's configuration and hooks stay out of reach.
func (r *Repo) SandboxDirs(t Tree) []string {
	var dirs []string
	for _, name := range []string{"objects", "refs", "logs", "reftable", "lfs"} {
		if dir := filepath.Join(r.CommonDir, name); exists(dir) {
			dirs = append(dirs, dir)
		}
	}
	return append(dirs, t.GitDir)
}

// record is what the repository's refs say about one tree.
type record struct {
	base, tip string     // "" where the ref is missing
	snapshots []snapshot // oldest first
}

type snapshot struct {
	ref    string
	number int
	state
}

// foreign is true of a branch that has one of our names but is not ours.
func (rec record) foreign() bool { return rec.tip != "" && rec.base == "" }

func (rec record) latest() (snapshot, bool) {
	if len(rec.snapshots) == 0 {
		return snapshot{}, false
	}
	return rec.snapshots[len(rec.snapshots)-1], true
}

// records reads the refs of one tree, or of all when key is empty, by key.
func (r *Repo) records(ctx context.Context, key string) (map[string]record, error) {
	const branches = branchRefs + branchPrefix
	out, err := r.root().run(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(contents:body)%00",
		branches+key, baseRefs+key, snapshotRefs+key)
	all := map[string]record{}
	for _, entry := range fields(out) {
		ref, rest, _ := strings.Cut(strings.TrimPrefix(entry, "\n"), " ")
		commit, body, _ := strings.Cut(rest, " ")
		change := func(key string, apply func(*record)) {
			rec := all[key]
			apply(&rec)
			all[key] = rec
		}
		if key, ok := strings.CutPrefix(ref, branches); ok {
			change(key, func(rec *record) { rec.tip = commit })
		} else if key, ok := strings.CutPrefix(ref, baseRefs); ok {
			change(key, func(rec *record) { rec.base = commit })
		} else if s := (snapshot{ref: ref}); json.Unmarshal([]byte(body), &s.state) == nil {
			s.number, _ = strconv.Atoi(filepath.Base(ref))
			change(filepath.Dir(strings.TrimPrefix(ref, snapshotRefs)), func(rec *record) { rec.snapshots = append(rec.snapshots, s) })
		}
	}
	for _, rec := range all {
		slices.SortFunc(rec.snapshots, func(a, b snapshot) int { return a.number - b.number })
	}
	return all, err
}

// record fails if the tree's branch is somebody else's.
func (r *Repo) record(ctx context.Context, t Tree) (record, error) {
	all, err := r.records(ctx, t.key())
	rec := all[t.key()]
	if err == nil && rec.foreign() {
		err = fmt.Errorf("the branch %s was not made by caucus; rename it with `git branch -m`", t.Branch)
	}
	return rec, err
}
