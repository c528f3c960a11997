package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// MinimumVersion is the oldest git that works.
const MinimumVersion = "2.20"

const mergeTreeVersion = "2.38" // the first with merge-tree --write-tree

// overrides keep the user's configuration from running hooks, starting
// background work, changing what we parse or hiding work, in submodules too.
const overrides = "core.hooksPath=/dev/null core.fsmonitor= core.quotePath=false core.safecrlf=false " +
	"core.splitIndex=false gc.auto=0 maintenance.auto=false submodule.recurse=false rerere.enabled=false " +
	"commit.gpgSign=false merge.verifySignatures=false i18n.commitEncoding=UTF-8 color.ui=false " +
	"core.ignoreStat=false status.showUntrackedFiles=normal diff.ignoreSubmodules=none"

// git is a way of running git: a folder, extra variables and standard input.
type git struct {
	dir   string
	env   []string
	stdin string
}

// inWorktree names the git directory outright. Left to search, git would find
// the user's own checkout above a worktree that has lost its .git file.
func inWorktree(path, gitDir string) git {
	return git{dir: path, env: []string{"GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + path}}
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) asCaucus() git {
	return g.with("GIT_AUTHOR_NAME=caucus", "GIT_AUTHOR_EMAIL=caucus@localhost",
		"GIT_COMMITTER_NAME=caucus", "GIT_COMMITTER_EMAIL=caucus@localhost")
}

func (g git) reading(stdin string) git {
	g.stdin = stdin
	return g
}

func (g git) readingPaths(paths []string) git { return g.reading(strings.Join(paths, "\x00") + "\x00") }

// run returns standard output less its last newline, even when git fails.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	out, _, err := g.runWithWarnings(ctx, args...)
	return out, err
}

func (g git) runWithWarnings(ctx context.Context, args ...string) (out, warnings string, err error) {
	var argv []string
	for setting := range strings.FieldsSeq(overrides) {
		argv = append(argv, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(argv, args...)...)
	cmd.Dir = g.dir
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), redirectsGit),
		[]string{"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}, g.env)
	if g.stdin != "" {
		cmd.Stdin = strings.NewReader(g.stdin)
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// On SIGTERM git removes its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	err = cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil:
	case errors.Is(err, exec.ErrNotFound):
		err = ErrNoGit
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.As(err, &exit):
		err = &gitError{command: args[0], code: exit.ExitCode(), stderr: stderr.String()}
	default:
		err = fmt.Errorf("cannot run git in %s: %w", g.dir, err)
	}
	return strings.TrimSuffix(stdout.String(), "\n"), stderr.String(), err
}

func (g git) do(ctx context.Context, args ...string) error {
	_, err := g.run(ctx, args...)
	return err
}

// ask runs a command for which exit status 1 means no.
func (g git) ask(ctx context.Context, args ...string) (out string, yes bool, err error) {
	out, err = g.run(ctx, args...)
	if failure := (*gitError)(nil); errors.As(err, &failure) && failure.code == 1 {
		return out, false, nil
	}
	return out, err == nil, err
}

func (g git) isAncestor(ctx context.Context, ancestor, commit string) (bool, error) {
	_, yes, err := g.ask(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	return yes, err
}

// commitTree commits as the user, or as caucus where git knows no identity.
func (g git) commitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	g = g.reading(message + "\n")
	commit, err := g.run(ctx, args...)
	if err != nil {
		return g.asCaucus().run(ctx, args...)
	}
	return commit, nil
}

// redirectsGit is true of git's variables, less those that only say who the
// user is and where git's configuration, programs and remotes are.
func redirectsGit(entry string) bool {
	name, ok := strings.CutPrefix(entry, "GIT_")
	if !ok {
		return false
	}
	const kept = "CONFIG_ AUTHOR_NAME= AUTHOR_EMAIL= COMMITTER_NAME= COMMITTER_EMAIL= EXEC_PATH= " +
		"CEILING_DIRECTORIES= DISCOVERY_ACROSS_FILESYSTEM= SSH SSL_ ASKPASS= LFS_"
	for prefix := range strings.FieldsSeq(kept) {
		if strings.HasPrefix(name, prefix) {
			return false
		}
	}
	return true
}

type gitError struct {
	command string
	code    int
	stderr  string
}

// Error picks the line that names the cause.
func (e *gitError) Error() string {
	cause := fmt.Sprintf("exit status %d", e.code)
	for line := range strings.Lines(e.stderr) {
		kind, text, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if kind == "fatal" || kind == "error" {
			cause = text
			break
		}
	}
	if strings.Contains(cause, ".lock': File exists") {
		cause = strings.TrimSuffix(cause, ".") + "; if no git is running, delete that file"
	}
	return fmt.Sprintf("git %s: %s", e.command, cause)
}

func said(err error, text string) bool {
	var failure *gitError
	return errors.As(err, &failure) && strings.Contains(failure.stderr, text)
}

// fields splits the output of a command that was given -z.
func fields(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// some lists the first few paths on one line.
func some(paths []string) string {
	const most = 5
	text := fmt.Sprintf("%q", paths[:min(len(paths), most)])
	text = strings.ReplaceAll(text[1:len(text)-1], `" "`, `", "`)
	if len(paths) > most {
		text += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return text
}

// Version returns git's version, with an error if it is below MinimumVersion.
func Version(ctx context.Context) (string, error) {
	out, err := git{}.run(ctx, "version")
	if err != nil {
		return "", err
	}
	version := strings.TrimPrefix(out, "git version ")
	if !atLeast(version, MinimumVersion) {
		return version, fmt.Errorf("git %s is too old; install %s or later", version, MinimumVersion)
	}
	return version, nil
}

func atLeast(version, wanted string) bool {
	parse := func(text string) []int {
		var major, minor int
		_, _ = fmt.Sscanf(text, "%d.%d", &major, &minor)
		return []int{major, minor}
	}
	return slices.Compare(parse(version), parse(wanted)) >= 0
}

// Init makes dir a repository whose branch main has one commit of the files there.
func Init(ctx context.Context, dir string) error {
	if exists(dir + "/.git") {
		return fmt.Errorf("%s is a repository already; choose a new folder", dir)
	}
	g := git{dir: dir}
	if err := g.do(ctx, "init", "--quiet"); err != nil {
		return err
	}
	if err := g.do(ctx, "symbolic-ref", "HEAD", branchRefs+"main"); err != nil {
		return err
	}
	return CommitAll(ctx, dir, "Start the project")
}

// CommitAll commits every change in the checkout that holds dir, as caucus.
func CommitAll(ctx context.Context, dir, message string) error {
	g := git{dir: dir}.asCaucus()
	if err := g.do(ctx, "add", "--all"); err != nil {
		return err
	}
	return g.reading(message).do(ctx, "commit", "--quiet", "--allow-empty", "--file=-")
}
