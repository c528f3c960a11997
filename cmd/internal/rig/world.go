// Package rig runs the real caucus binary for tests, as a user would.
//
// Each test gets a [World]: a home, a git repository and a PATH of its own, and
// none of the test's environment. Nothing installed for the person who runs the
// tests, an agent CLI least of all, can be found from inside one. Helpers fail
// the test themselves, so call them from its goroutine, except those named Try.
// Every wait ends on an event or after [Patience], and then shows the screen.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because only a failing test spends it.
const Patience = 90 * time.Second

// worldsDir is neither /tmp, which Codex's sandbox can always write, nor under
// the real home, because agent CLIs read instructions from a repository's parents.
const worldsDir = "/var/tmp"

// systemTools are on every world's PATH.
const systemTools = `awk basename bash cat chmod cp cut date dd dirname echo env false git grep head id kill ls
	mkdir mv printf ps pwd rm sed seq sh sleep sort stty tail tee test touch tr true uname wc yes`

// World is one test's machine.
type World struct {
	Root string // holds the rest, and a test's own files
	Home string
	Repo string // on branch main, with one commit
	Bin  string // the whole PATH
	Dir  string // where commands start: Repo, until a test changes it

	t   testing.TB
	env map[string]string
}

// New makes a world with caucus on its PATH. The package's TestMain must call [Main].
// When the test ends, the repository's sessions are stopped and the world is removed.
func New(t testing.TB) *World {
	t.Helper()
	w := Bare(t)
	binary, err := build()
	w.must(err)
	w.must(os.Symlink(binary, filepath.Join(w.Bin, "caucus")))
	races := filepath.Join(w.Root, "race")
	w.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+races)
	t.Cleanup(func() {
		w.stopSessions()
		for _, report := range glob(races + ".*") {
			t.Errorf("data race in caucus:\n%s", w.Read(report))
		}
	})
	return w
}

// Bare makes a world without caucus.
func Bare(t testing.TB) *World {
	t.Helper()
	w := &World{t: t}
	root, err := os.MkdirTemp(worldsDir, "caucus")
	w.must(err)
	t.Cleanup(func() {
		if err := os.RemoveAll(root); err != nil {
			t.Errorf("something still writes in the test's folder: %v", err)
		}
	})
	w.Root, err = filepath.EvalSymlinks(root)
	w.must(err)
	folder := func(name string) string {
		path := filepath.Join(w.Root, name)
		w.must(os.Mkdir(path, 0o700))
		return path
	}
	w.Home, w.Repo, w.Bin = folder("home"), folder("repo"), folder("bin")
	w.Dir = w.Repo
	w.env = map[string]string{
		"HOME": w.Home, "PATH": w.Bin, "TMPDIR": folder("tmp"), "CAUCUS_RUNTIME_DIR": folder("run"),
		"SHELL": filepath.Join(w.Bin, "bash"), "LANG": "C.UTF-8", "TERM": "xterm-256color", "GIT_CONFIG_NOSYSTEM": "1",
	}
	w.Link(strings.Fields(systemTools)...)
	w.WriteHome(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[maintenance]\nauto = false\n")
	w.WriteRepo("README.md", "A repository for one test.\n")
	w.Git("init", "--quiet", "--initial-branch=main")
	w.Git("add", ".")
	w.Git("commit", "--quiet", "--message", "Start")
	return w
}

func (w *World) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func glob(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // fails only for a malformed pattern
	return matches
}

// Link puts more of the machine's programs on the world's PATH.
func (w *World) Link(names ...string) {
	w.t.Helper()
	for _, name := range names {
		path, err := exec.LookPath(name)
		w.must(err)
		if err := os.Symlink(path, filepath.Join(w.Bin, name)); !errors.Is(err, os.ErrExist) {
			w.must(err)
		}
	}
}

// Setenv sets a variable for later commands.
func (w *World) Setenv(name, value string) { w.env[name] = value }

// Unsetenv removes a variable for later commands.
func (w *World) Unsetenv(name string) { delete(w.env, name) }

func (w *World) environ() []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(w.env)) {
		env = append(env, name+"="+w.env[name])
	}
	return env
}

func (w *World) write(path, text string, mode os.FileMode) string {
	w.t.Helper()
	w.must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.must(os.WriteFile(path, []byte(text), mode))
	return path
}

// WriteHome writes a file under Home, with its folders, and returns its full path.
func (w *World) WriteHome(path, text string) string {
	w.t.Helper()
	return w.write(filepath.Join(w.Home, path), text, 0o600)
}

// WriteRepo writes a file under Repo, with its folders, and returns its full path.
func (w *World) WriteRepo(path, text string) string {
	w.t.Helper()
	return w.write(filepath.Join(w.Repo, path), text, 0o600)
}

// Roles writes the user's roles.toml.
func (w *World) Roles(toml string) { w.WriteHome(".caucus/roles.toml", toml) }

// Settings writes the user's settings.toml.
func (w *World) Settings(toml string) { w.WriteHome(".caucus/settings.toml", toml) }

// Read returns the text of the file at the joined path.
func (w *World) Read(path ...string) string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	w.must(err)
	return string(data)
}

// Program prepares a program on the world's PATH. It is killed if it outlives the test.
func (w *World) Program(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, filepath.Join(w.Bin, name), args...)
	cmd.Env, cmd.Dir = w.environ(), w.Dir
	return cmd
}

// Command prepares a run of caucus.
func (w *World) Command(args ...string) *exec.Cmd { return w.Program("caucus", args...) }

// Output is what a finished command left.
type Output struct {
	Stdout, Stderr string
	Code           int // -1 when it did not start or was killed
}

// String shows all three fields, for a test's log.
func (o Output) String() string {
	return fmt.Sprintf("exit %d\nstdout: %s\nstderr: %s", o.Code, o.Stdout, o.Stderr)
}

// Finish runs a prepared command to its end, or kills it after Patience.
func Finish(cmd *exec.Cmd) Output {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = Patience // for a child that keeps the pipes open
	err := cmd.Start()
	if err == nil {
		defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
		err = cmd.Wait()
	}
	code := cmd.ProcessState.ExitCode()
	if code < 0 || errors.Is(err, exec.ErrWaitDelay) {
		code = -1
		fmt.Fprintf(&stderr, "(%v)", err)
	}
	return Output{stdout.String(), stderr.String(), code}
}

// Run runs caucus with no terminal, however it ends.
func (w *World) Run(args ...string) Output { return Finish(w.Command(args...)) }

// MustRun runs caucus, which must succeed, and returns its trimmed output.
func (w *World) MustRun(args ...string) string {
	w.t.Helper()
	return w.succeed(w.Command(args...))
}

// Git runs git, which must succeed, and returns its trimmed output.
func (w *World) Git(args ...string) string {
	w.t.Helper()
	return w.succeed(w.Program("git", args...))
}

func (w *World) succeed(cmd *exec.Cmd) string {
	w.t.Helper()
	out := Finish(cmd)
	if out.Code != 0 {
		w.t.Fatalf("%v: %v", cmd, out)
	}
	return strings.TrimSpace(out.Stdout)
}

// Getenv returns a variable of the world's.
func (w *World) Getenv(name string) string { return w.env[name] }

// MustRunProgram runs a program on the world's PATH, which must succeed.
func (w *World) MustRunProgram(name string, args ...string) {
	w.t.Helper()
	if out := Finish(w.Program(name, args...)); out.Code != 0 {
		w.t.Fatalf("%s %q: %s", name, args, out)
	}
}
