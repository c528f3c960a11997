package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestOpenExplainsWhatIsMissing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	sh(t, dir, "git init -q --bare bare.git")
	for _, dir := range []string{dir, dir + "/bare.git"} {
		if _, err := Open(t.Context(), dir); !errors.Is(err, ErrNotRepository) {
			t.Errorf("%s: %v", dir, err)
		}
	}
	t.Setenv("PATH", dir)
	if _, err := Open(t.Context(), dir); !errors.Is(err, ErrNoGit) {
		t.Errorf("without git: %v", err)
	}
}

func TestVersionsCompareByNumber(t *testing.T) {
	for version, want := range map[string]bool{"2.20.0": true, "2.39.5 (Apple Git-154)": true, "3.0": true, "2.9.5": false, "": false} {
		if atLeast(version, MinimumVersion) != want {
			t.Errorf("%q is not %v", version, want)
		}
	}
	if version, err := Version(t.Context()); err != nil {
		t.Errorf("%s: %v", version, err)
	}
}

func TestInitAndCommitAllNeedNoIdentity(t *testing.T) {
	t.Parallel()
	p := project{TB: t}
	dir := t.TempDir()
	sh(t, dir, "echo 1 >one")
	p.ok(Init(t.Context(), dir))
	sh(t, dir, "echo 2 >two")
	p.ok(CommitAll(t.Context(), dir, "-m two"))
	p.expect(dir, "git log --format=%s main; git ls-files", "-m two\nStart the project\none\ntwo")
	p.fails(Init(t.Context(), dir), "already")
}

func TestAnyNameGivesItsOwnValidBranch(t *testing.T) {
	p := newProject(t)
	seen := map[string]bool{}
	for _, name := range []string{"", "..", "../../x", "a b", "a-b", "a/b", "-rf", "x.lock", "审查", "@{", "\xff", strings.Repeat("长", 200)} {
		tree := p.Plan("s", name)
		if seen[tree.Path] || filepath.Dir(tree.Path) != filepath.Join(p.treesDir(), "s") || p.Plan("s", tree.Name) != tree {
			t.Errorf("%q gave %+v", name, tree)
		}
		seen[tree.Path] = true
		p.user("git check-ref-format '" + tree.ref() + "'")
	}
}

func TestEveryKindOfCheckoutGoesFromCreationToMerge(t *testing.T) {
	long := strings.Repeat(strings.Repeat("long ", 30)+"/", 4)
	for name, c := range map[string]struct{ setup, open, root, home string }{
		"subfolder":     {"", "d", ".", "."},
		"symlink":       {"ln -s \"$PWD/d\" ../link", "../link", ".", "."},
		"long path":     {"git clone -q . '../" + long + "'", "../" + long, "../" + long, "../" + long},
		"linked":        {"git worktree add -b side ../side; cd ../side; echo s >s; commit side", "../side/d", "../side", "."},
		"bare":          {"git clone -q --bare . ../r.git; git -C ../r.git worktree add ../w main", "../w", "../w", "../r.git"},
		"detached":      {"git checkout -q --detach", ".", ".", "."},
		"ambiguous tag": {"git tag main; git tag caucus/s/w", ".", ".", "."},
		"linked state":  {"mkdir ../state; ln -s ../state .caucus; echo .caucus >>.git/info/exclude", ".", ".", "."},
	} {
		t.Run(name, func(t *testing.T) {
			first := newProjectFrom(t, emptyRepository+firstCommit+c.setup)
			p := open(t, filepath.Join(first.Root, c.open))
			if p.Root != filepath.Join(first.Root, c.root) || p.Home != filepath.Join(first.Root, c.home) {
				t.Fatalf("opened %+v", p.Repo)
			}
			tree := p.worker("w", "echo 1 >one; commit one; echo 2 >two")
			if tree.Base != p.user("git rev-parse HEAD") {
				t.Errorf("cut from %s", tree.Base)
			}
			for _, dir := range p.SandboxDirs(tree) {
				if !exists(dir) || filepath.Dir(dir) != p.CommonDir && dir != tree.GitDir {
					t.Errorf("a sandbox would open %s", dir)
				}
			}
			p.merges(tree)
			p.expect(p.Root, "cat one two; git status --porcelain", "1\n2")
			p.expect(first.Root, "git status --porcelain", "")
			for _, left := range p.sweep(false, "s") {
				if left.Name != p.Root && left.Reason != "its session is live" {
					t.Errorf("%+v", left)
				}
			}
			p.remove(tree)
		})
	}
}

func TestManyCreationsAtOnce(t *testing.T) {
	p := newProject(t)
	var group sync.WaitGroup
	for i := range 24 {
		repo := open(t, p.Root) // shares only the files, as another process would
		group.Go(func() {
			// Every tree is asked for twice.
			tree, _, err := repo.Create(t.Context(), repo.Plan(fmt.Sprint("s", i%3), fmt.Sprint("w", i%4)), nil)
			if err != nil || !exists(tree.Path+"/d/c") || checkoutOf(tree.GitDir) != tree.Path {
				t.Errorf("%+v: %v", tree, err)
			}
		})
	}
	group.Wait()
	if n := len(p.linked()); n != 12 {
		t.Errorf("%d worktrees", n)
	}
}

func TestNotesSayWhatTheWorkerWillNotSee(t *testing.T) {
	p := newProject(t)
	p.user(`git clone -q . ../lib; git submodule -q add ../lib lib; commit lib; git checkout -q --detach
		echo x >>a; echo y >新; echo z >local.key; echo '*.key' >>.gitignore`)
	_, notes, err := p.Create(t.Context(), p.Plan("s", "w"), []string{"*.key"})
	p.ok(err)
	for _, want := range []string{`"a", "新"`, "detached", "git submodule update", `Not copied, because no committed rule ignores them: "local.key"`} {
		if !strings.Contains(strings.Join(notes, "\n"), want) {
			t.Errorf("no %q in %q", want, notes)
		}
	}
}

func TestRepositoryWithoutCommits(t *testing.T) {
	p := newProjectFrom(t, emptyRepository+"echo mine >staged; git add staged")
	one, two := p.worker("one", "echo 1 >one; commit one"), p.worker("two", "echo 2 >two")
	p.expect(p.Root, "git rev-parse -q --verify HEAD || echo unborn", "unborn")
	if facts := p.facts(one); len(facts.Commits) != 1 || facts.Added != 1 {
		t.Errorf("%+v", facts)
	}
	p.merges(one)
	_, err := p.UndoMerge(t.Context())
	p.ok(err)
	p.expect(p.Root, "git rev-parse -q --verify HEAD || git status --porcelain", "A  staged")
	p.merges(one)
	p.merges(two)
	p.expect(p.Root, "git ls-tree --name-only main; git status --porcelain", "one\ntwo\nA  staged")
}

func TestWorkMergesAfterTheUsersOwnFirstCommit(t *testing.T) {
	p := newProjectFrom(t, emptyRepository)
	tree := p.worker("w", "echo 1 >one")
	p.user("echo 2 >two; commit first")
	p.merges(tree)
	p.expect(p.Root, "git ls-files", "one\ntwo")
}

func TestCopyBringsIgnoredFilesAndKeepsThemOutOfCommits(t *testing.T) {
	p := newProject(t)
	p.user(`echo secret >.env; chmod 600 .env; echo deep >d/.env; mkdir -p build/bin; echo tool >build/bin/tool
		chmod +x build/bin/tool; echo far >../far; ln -s ../../far build/far; ln -s bin build/near; echo no >untracked`)
	tree, _, err := p.Create(t.Context(), p.Plan("s", "w"), []string{"**/.env", "build/", "untracked", "absent*"})
	p.ok(err)
	p.expect(tree.Path, "cat .env d/.env build/far build/near/tool; test -x build/bin/tool; ls -l .env | cut -c1-10; git status --porcelain",
		"secret\ndeep\nfar\ntool\n-rw-------")
	sh(t, tree.Path, "rm .gitignore")
	p.expect(p.Root, "git ls-tree -r --name-only "+p.remove(tree), "a\nb\nd/c")

	_, _, err = p.Create(t.Context(), p.Plan("s", "other"), []string{"../far"})
	p.fails(err, "outside the repository")
}

func TestCreateFinishesWhatACrashLeft(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "rm -r a d; touch ../w.partial")
	again := p.worker("w", "echo work >new")
	p.expect(again.Path, "git status --porcelain", "?? new")
	p.user("echo later >>b; commit later")
	if third := p.worker("w", "test -f new"); third != tree || again != tree {
		t.Errorf("%+v became %+v", tree, third)
	}
}

func TestWhatWeDidNotMakeIsNeverTouched(t *testing.T) {
	p := newProject(t)
	p.user(`git checkout -qb feature; git branch caucus/s/taken; git worktree add -b mine .caucus/worktrees/s/hand
		mkdir .caucus/worktrees/s/folder; echo keep >.caucus/worktrees/s/folder/file`)
	base := p.user("git rev-parse HEAD")
	const state = everything + "; git for-each-ref; git worktree list; ls .caucus/worktrees/s/*"
	before := p.user(state)
	checkout := p.Plan("s", "w")
	checkout.Path, checkout.GitDir = p.Root, p.CommonDir
	branch := p.Plan("s", "w")
	branch.Branch = "feature"
	for _, tree := range []Tree{p.Plan("s", "taken"), p.Plan("s", "hand"), p.Plan("s", "folder"), checkout, branch, {}} {
		tree.Base = base
		_, _, createErr := p.Create(t.Context(), tree, nil)
		_, removeErr := p.Remove(t.Context(), tree)
		_, mergeErr := p.Merge(t.Context(), tree, MergeOptions{})
		if createErr == nil || removeErr == nil || mergeErr == nil {
			t.Errorf("%+v: %v, %v, %v", tree, createErr, removeErr, mergeErr)
		}
	}
	p.sweep(true)
	p.expect(p.Root, state, before)
}

func TestABranchInTheWayIsNamed(t *testing.T) {
	p := newProject(t)
	p.user("git branch caucus")
	_, _, err := p.Create(t.Context(), p.Plan("s", "w"), nil)
	p.fails(err, "git branch -m")
}

func TestOurCommandsRunNoHooks(t *testing.T) {
	p := newProject(t)
	for _, hook := range []string{"pre-commit", "post-checkout", "post-merge", "reference-transaction", "post-index-change"} {
		p.ok(os.WriteFile(filepath.Join(p.CommonDir, "hooks", hook), []byte("#!/bin/sh\ntouch '"+p.Root+"/ran'\nexit 1\n"), 0o700))
	}
	tree := p.worker("w", "echo 1 >one")
	p.merges(tree)
	p.remove(tree)
	if exists(p.Root + "/ran") {
		t.Error("a hook ran")
	}
}
