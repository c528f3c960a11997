package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// world is the machine that one session sees. No agent CLI is on its PATH.
type world struct {
	*bench

	home, repo string
	env        []string
}

func (b *bench) newWorld() *world {
	home := must(os.MkdirTemp(b.dir, ""))
	w := &world{bench: b, home: home, repo: filepath.Join(home, "repo")}
	w.env = []string{
		"HOME=" + home, "PATH=" + w.path("bin"), "SHELL=/bin/sh", "LANG=C.UTF-8", "TERM=xterm-256color", "COLORTERM=truecolor",
		"GIT_CONFIG_NOSYSTEM=1", "CAUCUS_RUNTIME_DIR=" + w.path("run"), "ZELLIJ_SOCKET_DIR=" + w.path("run"),
		"XDG_CACHE_HOME=" + filepath.Join(b.dir, "cache"), // zellij compiles its plugins once
	}
	check(os.Mkdir(w.path("bin"), 0o700))
	check(os.Symlink(b.caucus, w.path("bin/caucus")))
	for _, tool := range []string{"git", "sh", "cat", "echo", "sleep", "stty"} {
		check(os.Symlink(must(exec.LookPath(tool)), w.path("bin/"+tool)))
	}
	w.write(".gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n[maintenance]\nauto = false\n")
	w.write("repo/README.md", "A repository to measure in.\n")
	w.do("git", "init", "--quiet", "--template=")
	w.commit()
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.home, name) }

// write makes a file under the home, and returns its path.
func (w *world) write(name, text string) string {
	check(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	check(os.WriteFile(w.path(name), []byte(text), 0o600))
	return w.path(name)
}

func (w *world) commit() {
	w.do("git", "add", ".")
	w.do("git", "commit", "--quiet", "--message", "Add files")
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = w.path("bin/" + program)
	}
	cmd := exec.CommandContext(w.stop, program, args...)
	cmd.Env, cmd.Dir = w.env, w.repo
	return cmd
}

func (w *world) do(program string, args ...string) string { return output(w.command(program, args...)) }

// close ends whatever was started in the world, and removes it.
func (w *world) close() {
	for left := w.processes(); len(left) > 0; left = w.processes() {
		for _, p := range left {
			_ = syscall.Kill(int(p), syscall.SIGKILL) // it may have ended
		}
		time.Sleep(5 * time.Millisecond)
	}
	_ = os.RemoveAll(w.home) // the whole folder goes at the end
}

type process int

func (p process) file(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

// processes lists those that have the world's home, which is how a server that has left its parent is found.
func (w *world) processes() (found []process) {
	for _, entry := range must(os.ReadDir("/proc")) {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			environment, _ := os.ReadFile(process(pid).file("environ")) // unreadable if it is not ours
			if bytes.Contains(environment, []byte("HOME="+w.home+"\x00")) {
				found = append(found, process(pid))
			}
		}
	}
	return found
}

// running lists the world's processes that run a binary.
func (w *world) running(binary string) []process {
	return slices.DeleteFunc(w.processes(), func(p process) bool {
		exe, _ := os.Readlink(p.file("exe"))
		return exe != binary
	})
}

// cpuTime adds up user and system time, from the clocks that clock_getcpuclockid(3) names.
func cpuTime(processes []process) (sum time.Duration) {
	for _, p := range processes {
		var used unix.Timespec
		check(unix.ClockGettime(int32(^p<<3|2), &used))
		sum += time.Duration(used.Nano())
	}
	return sum
}

// memory adds up one field of smaps_rollup, in MB.
func memory(processes []process, field string) (sum float64) {
	for _, p := range processes {
		sum += must(strconv.ParseFloat(procField(p.file("smaps_rollup"), field+`:\s*(\d+) kB`), 64)) * 1024 / 1e6
	}
	return sum
}

func procField(path, pattern string) string {
	match := regexp.MustCompile(pattern).FindSubmatch(must(os.ReadFile(path)))
	if match == nil {
		return "unknown"
	}
	return string(match[1])
}

func machine() string {
	return fmt.Sprintf("%d cores of %s, Linux %s, %s; load %s at the start.",
		runtime.NumCPU(), procField("/proc/cpuinfo", `model name\s*: (.*)`), procField("/proc/sys/kernel/osrelease", `(\d+\.\d+)`),
		strings.Replace(runtime.Version(), "go", "Go ", 1), procField("/proc/loadavg", `(\S+)`))
}
