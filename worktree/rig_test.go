package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// awkwardConfig is the user's configuration in every test. It has no identity,
// and changes every output format that it can.
const awkwardConfig = `
[user]
	useConfigOnly = true
[color]
	ui = always
	diff = always
[diff]
	external = false
	noprefix = true
	renames = copies
	ignoreSubmodules = all
[status]
	showUntrackedFiles = no
	showStash = true
[core]
	quotePath = true
	abbrev = 5
[log]
	showSignature = true
[merge]
	ff = only
	autoStash = true
[commit]
	gpgSign = true
[protocol "file"]
	allow = always
`

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "caucus-home-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(awkwardConfig), 0o600); err != nil {
		panic(err)
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("HOME", home)
	os.Setenv("XDG_CONFIG_HOME", home)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	// What a program started from a git hook inherits.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_EXTERNAL_DIFF"} {
		os.Setenv(name, "/nowhere")
	}
	m.Run()
}

// project is a repository under test.
type project struct {
	testing.TB
	*Repo
}

// sh runs a script as a user or an agent would, with git's defaults.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	const prelude = "commit() { git add -A; git commit -qm \"$1\"; }\n"
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true", "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

const (
	emptyRepository = "git init -q; git symbolic-ref HEAD refs/heads/main\n"
	firstCommit     = "seq 20 >a; echo b >b; mkdir d; echo c >d/c; printf '.env\\nbuild/\\n' >.gitignore; commit first\n"
)

func newProject(t *testing.T) project { return newProjectFrom(t, emptyRepository+firstCommit) }

func newProjectFrom(t *testing.T, script string) project {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my 项目")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	sh(t, dir, script)
	return open(t, dir)
}

func open(t testing.TB, dir string) project {
	t.Helper()
	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return project{t, repo}
}

// withAndWithoutMergeTree also runs a test the way it goes before git 2.38.
func withAndWithoutMergeTree(t *testing.T, test func(p project)) {
	t.Parallel()
	t.Run("this git", func(t *testing.T) { test(newProject(t)) })
	t.Run("without merge-tree", func(t *testing.T) {
		p := newProject(t)
		p.hasMergeTree = func() bool { return false }
		test(p)
	})
}

func (p project) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p project) fails(err error, text string) {
	p.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		p.Fatalf("got %v, want one line with %q", err, text)
	}
}

func (p project) user(script string) string {
	p.Helper()
	return sh(p, p.Root, script)
}

func (p project) expect(dir, script, want string) {
	p.Helper()
	if got := sh(p, dir, script); got != want {
		p.Errorf("%s\ngave %q\nwant %q", script, got, want)
	}
}

// worker makes a tree and runs a script in it.
func (p project) worker(name, script string) Tree {
	p.Helper()
	t, _, err := p.Create(p.Context(), p.Plan("s", name), []string{".env"})
	p.ok(err)
	sh(p, t.Path, script)
	return t
}

func (p project) facts(t Tree) Facts {
	p.Helper()
	facts, err := p.Facts(p.Context(), t)
	p.ok(err)
	return facts
}

func (p project) remove(t Tree) string {
	p.Helper()
	ref, err := p.Remove(p.Context(), t)
	p.ok(err)
	if exists(t.Path) {
		p.Fatal("the directory is still there")
	}
	return ref
}

func (p project) merge(t Tree, check Check) MergeResult {
	p.Helper()
	result, err := p.Merge(p.Context(), t, MergeOptions{Copy: []string{".env"}, Check: check})
	p.ok(err)
	if result.Conflicts == nil || exists(p.scratchPath()) {
		p.Errorf("conflicts are null or the scratch space is left: %+v", result)
	}
	return result
}

func (p project) merges(t Tree) {
	p.Helper()
	if result := p.merge(t, nil); !result.Merged || result.Reason != "" {
		p.Fatalf("not merged: %+v", result)
	}
}

// refuses expects a merge to be refused and to leave the user's checkout alone.
func (p project) refuses(t Tree, check Check, reason string) MergeResult {
	p.Helper()
	before := p.user(everything)
	result := p.merge(t, check)
	if result.Merged || !strings.Contains(result.Reason, reason) {
		p.Errorf("got %+v, want a refusal with %q", result, reason)
	}
	p.expect(p.Root, everything, before)
	return result
}

// everything prints the state of a checkout: HEAD, the index and all files.
const everything = `git rev-parse HEAD; git ls-files -s
find . -name .git -prune -o -name .caucus -prune -o -type f -exec cksum {} + | sort`
