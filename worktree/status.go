package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// status is the output of git status --porcelain=v2.
type status struct {
	position
	entries    []entry
	unreadable []string // folders that git could not look into
}

type entry struct {
	path                string
	staged, unstaged    bool
	deleted             bool // from the working files
	untracked, unmerged bool
	submodule           bool
}

// nested is true of an untracked repository, when all untracked files are listed.
func (e entry) nested() bool { return e.untracked && strings.HasSuffix(e.path, "/") }

func readStatus(ctx context.Context, g git, options ...string) (status, error) {
	args := []string{"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"}
	out, warnings, err := g.runWithWarnings(ctx, append(args, options...)...)
	var s status
	for line := range strings.Lines(warnings) {
		if rest, ok := strings.CutPrefix(line, "warning: could not open directory '"); ok {
			if dir, denied := strings.CutSuffix(rest, "': Permission denied\n"); denied {
				s.unreadable = append(s.unreadable, dir)
			}
		}
	}
	for _, line := range fields(out) {
		switch line[0] {
		case '#':
			if commit, ok := strings.CutPrefix(line, "# branch.oid "); ok && commit != "(initial)" {
				s.commit = commit
			} else if branch, ok := strings.CutPrefix(line, "# branch.head "); ok && branch != "(detached)" {
				s.branch = branch
			}
		case '?':
			s.entries = append(s.entries, entry{path: line[2:], untracked: true})
		case 'u':
			s.entries = append(s.entries, entry{path: strings.SplitN(line, " ", 11)[10], unmerged: true})
		case '1': // "1 XY sub mH mI mW hH hI path"
			s.entries = append(s.entries, entry{
				path:   strings.SplitN(line, " ", 9)[8],
				staged: line[2] != '.', unstaged: line[3] != '.', deleted: line[3] == 'D', submodule: line[5] == 'S',
			})
		}
	}
	return s, err
}

func (s status) paths() []string { return s.where(func(entry) bool { return true }) }

func (s status) unmerged() []string { return s.where(func(e entry) bool { return e.unmerged }) }

func (s status) where(wanted func(entry) bool) []string {
	var paths []string
	for _, e := range s.entries {
		if wanted(e) {
			paths = append(paths, e.path)
		}
	}
	return paths
}

// Uncommitted lists the changed and untracked paths of the checkout that was opened.
func (r *Repo) Uncommitted(ctx context.Context) ([]string, error) {
	s, err := readStatus(ctx, r.root(), "--untracked-files=normal", "--ignore-submodules=dirty")
	return s.paths(), err
}

// operation names what git is in the middle of in a checkout, or returns "".
func operation(gitDir string) string {
	for _, sign := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"BISECT_LOG", "bisect"},
	} {
		if exists(filepath.Join(gitDir, sign[0])) {
			return sign[1]
		}
	}
	return ""
}

// heldCommits lists the commits that only an unfinished operation remembers.
func heldCommits(gitDir string) []string {
	var commits []string
	for _, name := range []string{
		"MERGE_HEAD", "MERGE_AUTOSTASH",
		"rebase-merge/orig-head", "rebase-merge/autostash", "rebase-apply/orig-head", "rebase-apply/autostash",
	} {
		text, _ := os.ReadFile(filepath.Join(gitDir, name))
		commits = append(commits, strings.Fields(string(text))...)
	}
	return slices.DeleteFunc(commits, func(id string) bool { return strings.Trim(id, "0123456789abcdef") != "" })
}
