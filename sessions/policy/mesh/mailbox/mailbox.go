// Package mailbox is the file tree in which senders and pools meet. Its names and
// envelopes are crewmate's, so either program can stand on either side.
//
// A task is one file, and where it lies is its state:
//
//	inbox/ ──claim──► workers/PID/ ──result in outbox/──► processed/
//	   ▲                   │
//	   └──the pool died────┘
//
// Every move is a rename, which one process wins, and only the winner writes the
// result. Files appear whole. Nothing on a task's path lists outbox/, processed/
// or logs/, so finished work slows nothing down.
package mailbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// EnvHome moves the tree.
const EnvHome = "CREWMATE_HOME"

// Home is the absolute path of the tree.
type Home string

// FindHome returns the user's tree, which may not exist yet.
func FindHome() (Home, error) {
	dir := os.Getenv(EnvHome)
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("HOME is not set; set it, or %s", EnvHome)
		}
		dir = filepath.Join(user, ".crewmate")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Box is one agent's part of the tree.
type Box struct {
	Home  Home
	Agent string
}

// Folder is one of a Box's folders.
type Folder string

// The folders.
const (
	Inbox     Folder = "inbox"
	Outbox    Folder = "outbox"
	Cancels   Folder = "cancel"
	Workers   Folder = "workers"
	Processed Folder = "processed"
	Logs      Folder = "logs"
	Contexts  Folder = "contexts"
	Affinity  Folder = "affinity"
	recovered Folder = "recovered" // a file for each task that a dead pool left, with a byte for each time
)

// isName reports whether text names a file in a folder, and can be printed as it is.
func isName(text string) bool {
	const longest = 128
	const first = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	return text != "" && len(text) <= longest && strings.Contains(first, text[:1]) && strings.Trim(text, first+"-.") == ""
}

// Box returns an agent's mailbox. It touches nothing.
func (h Home) Box(agent string) (Box, error) {
	if !isName(agent) {
		return Box{}, fmt.Errorf("%q cannot be an agent's name; use letters, digits, - and _", agent)
	}
	return Box{h, agent}, nil
}

// Find returns the mailbox of an agent that has a folder.
func (h Home) Find(agent string) (Box, error) {
	box, err := h.Box(agent)
	if info, missing := os.Stat(box.Dir()); err == nil && (missing != nil || !info.IsDir()) {
		err = Errorf(NotInitialized, "there is no agent %s in %s; `caucus mesh init` adds the built-in ones, and `caucus mesh list` shows all", agent, h)
	}
	return box, err
}

// Boxes returns the mailbox of agent, or of every agent if that is empty.
func (h Home) Boxes(agent string) ([]Box, error) {
	if agent != "" {
		box, err := h.Find(agent)
		return []Box{box}, err
	}
	names, err := List(string(h), "")
	var boxes []Box
	for _, name := range names {
		if box, err := h.Find(name); err == nil {
			boxes = append(boxes, box)
		}
	}
	return boxes, err
}

// Dir is the agent's folder.
func (b Box) Dir() string { return filepath.Join(string(b.Home), b.Agent) }

// Path returns the path of a folder, or of something in it.
func (b Box) Path(folder Folder, names ...string) string {
	return filepath.Join(b.Dir(), string(folder), filepath.Join(names...))
}

// Create makes the folders that are missing, private to the user.
func (b Box) Create() error {
	for _, folder := range []Folder{Inbox, Outbox, Cancels, Workers, Processed, Logs, Contexts, Affinity} {
		if err := os.MkdirAll(b.Path(folder), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// List returns the names in dir that end in suffix, in order and without it. It leaves out
// hidden files, and takes a missing folder for an empty one.
func List(dir, suffix string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, name)
		}
	}
	return names, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Encode returns value as the tree's files hold it.
func Encode[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // envelopes hold nothing that JSON cannot
	return out.Bytes()
}

// ReadJSON reads one of the tree's files.
func ReadJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		if err = json.Unmarshal(data, &value); err != nil {
			err = fmt.Errorf("%s is damaged: %w", path, err)
		}
	}
	return value, err
}

// draft is a file that is whole but not yet in place. It is not synced here: the libraries for
// atomic writes wait for the disk, which takes longer than all the rest of a quick task.
type draft struct{ *os.File }

// draft writes data outside the watched folders, so that it wakes nobody.
func (b Box) draft(data []byte) (draft, error) {
	file, err := os.CreateTemp(b.Dir(), ".draft-")
	if err != nil {
		return draft{}, err
	}
	if _, err = file.Write(data); err != nil {
		draft{file}.discard()
	}
	return draft{file}, err
}

func (d draft) discard() {
	d.Close()
	_ = os.Remove(d.Name()) // it is gone if it was put in place
}
