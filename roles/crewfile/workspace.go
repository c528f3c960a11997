package crewfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"caucus/roles"
	"caucus/roles/backend"
)

// The folders of the two tools.
const (
	CrewFolder   = ".crew"
	DesignFolder = ".design"
)

// Workspace is what surrounds a configuration: the variables and plugins that apply in a directory.
type Workspace struct {
	Home     string
	UsersEnv []string
	Env      []string // UsersEnv with the .env files laid over it
	Plugins  []Plugin
	Sources  []Source // check them before running anything
	Problems Problems
}

// Source is a file outside ~/.crew that can run a program, set a variable or widen a permission.
// Each has a trust record of its own.
type Source struct {
	Path  string
	Trust roles.Trust
}

// OpenWorkspace reads the .env files from ~/.crew down to dir, and finds the plugins in the cli.d
// of each of folders and then of ~/.crew. own is CrewFolder or DesignFolder: its .env wins over the other's.
func OpenWorkspace(home, dir, own string, env []string, folders ...string) *Workspace {
	w := &Workspace{Home: physical(home), UsersEnv: env, Env: slices.Clone(env)}
	global := filepath.Join(w.Home, CrewFolder)
	w.readDotenv(filepath.Join(global, ".env"))
	order := []string{DesignFolder, CrewFolder}
	if own == DesignFolder {
		slices.Reverse(order)
	}
	for _, level := range slices.Backward(upwards(physical(dir))) {
		for _, folder := range order {
			if folder := filepath.Join(level, folder); folder != global {
				w.readDotenv(filepath.Join(folder, ".env"))
			}
		}
	}
	for _, folder := range append(folders, global) {
		w.findPlugins(filepath.Join(physical(folder), "cli.d"))
	}
	return w
}

func physical(path string) string {
	path, _ = filepath.Abs(path) // fails only if the current directory has gone, and then nothing is found
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// upwards lists dir and its parents.
func upwards(dir string) []string {
	dirs := []string{dir}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, filepath.Dir(dir))
	}
	return dirs
}

// Require notes that a file needs trust for those powers. The trust is also tied to hidden, which is never shown.
func (w *Workspace) Require(path string, powers []string, hidden ...string) {
	path = filepath.Join(physical(filepath.Dir(path)), filepath.Base(path))
	if len(powers) == 0 || strings.HasPrefix(path, physical(filepath.Join(w.Home, CrewFolder))+"/") {
		return
	}
	trust := roles.LoadTrust(w.Home, path, slices.Concat(powers, hidden))
	trust.Powers = powers
	w.Sources = append(w.Sources, Source{path, trust})
}

// Untrusted lists the sources that are new or have changed.
func (w *Workspace) Untrusted() []Source {
	return slices.DeleteFunc(slices.Clone(w.Sources), func(s Source) bool { return !s.Trust.Needed() })
}

func (w *Workspace) readDotenv(path string) {
	text, err := ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && !exists(path) {
		return
	} else if err != nil {
		w.Problems = append(w.Problems, Problem{path, 0, err.Error(), Fatal})
		return
	}
	own, ok := parseDotenv(text)
	if !ok { // the library's message would quote the keys
		w.Problems = append(w.Problems, Problem{path, badDotenvLine(text), "this is not NAME=value, or its quotes are open; no shell runs this file", Fatal})
		return
	}
	// The library expands only what the same text has set, so what the file refers to goes ahead of it.
	var earlier strings.Builder
	for _, entry := range w.Env {
		if name, value, _ := strings.Cut(entry, "="); isVariableName(name) && (strings.Contains(text, "$"+name) || strings.Contains(text, "${"+name)) && !strings.Contains(value, "'") {
			fmt.Fprintf(&earlier, "%s='%s'\n", name, value)
		}
	}
	values, ok := parseDotenv(earlier.String() + text)
	if !ok {
		values = own
	}
	names := slices.Sorted(maps.Keys(own))
	for _, name := range names {
		w.Env = append(w.Env, name+"="+values[name])
	}
	if len(names) > 0 {
		w.Require(path, []string{"sets " + strings.Join(names, ", ")}, text)
	}
}

func parseDotenv(text string) (map[string]string, bool) {
	values, err := godotenv.Unmarshal(text + "\n")
	for name, value := range values {
		if !isVariableName(name) || strings.ContainsRune(value, 0) {
			return nil, false
		}
	}
	return values, err == nil
}

// badDotenvLine finds the first statement that does not parse. One in quotes may span lines.
func badDotenvLine(text string) int {
	const longestStatement = 200
	lines, start := strings.Split(text, "\n"), 0
	for end := 1; end <= len(lines) && end-start <= longestStatement; end++ {
		if _, ok := parseDotenv(strings.Join(lines[start:end], "\n")); ok {
			start = end
		}
	}
	return start + 1
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Unattended is what an agent may do unless its configuration says otherwise: edit files, and run what is approved.
func Unattended() backend.Access {
	return backend.Access{Mode: backend.ModeAcceptEdits, Tools: []backend.Tool{
		backend.ToolRead, backend.ToolGlob, backend.ToolGrep, backend.ToolEdit, backend.ToolWrite, backend.ToolBash, backend.ToolTodoWrite,
	}}
}
