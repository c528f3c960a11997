package crewfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caucus/roles"
)

// Config is a crew.yaml or crew.json, as it applies to one project.
type Config struct {
	*Workspace

	Path     string // of the file
	Root     string // the project: agents work there, and its .crew holds their state
	Project  string
	LogDir   string
	Agents   []Agent
	Watchdog Watchdog
	Audit    *Audit // nil unless the file has that section
}

// Agent is one of a crew.
type Agent struct {
	roles.Role

	Line        int
	Icon        string
	Levels      []Level // one for each of the role's, from level 0
	Prompt      string  // the path of its file
	Interval    time.Duration
	WorkingDirs []string
	Worktree    bool
	MaxRuns     int     // 0 for no limit
	MaxCost     float64 // in dollars; 0 for no limit
	Stage       string  // in an audit: "audit", "review" or ""
	Count       int     // how many of it run. Above 1, they are named NAME-1 and on
	Group       string  // its name in the file
}

// Level is how the file names one of an agent's levels.
type Level struct {
	Line  int
	Type  string // a CLI, a plugin or "command"
	Label string
}

// StuckAction is what the watchdog does about an agent that makes no progress.
type StuckAction string

// The actions.
const (
	StuckNotify   StuckAction = "notify"
	StuckRestart  StuckAction = "restart"
	StuckFallback StuckAction = "fallback"
	StuckStop     StuckAction = "stop"
)

// Watchdog is the watchdog section.
type Watchdog struct {
	Enabled       bool
	CheckInterval time.Duration
	IdleTimeout   time.Duration
	OnStuck       StuckAction
	Command       []string    // run whenever an agent is found stuck
	Judge         *roles.Role // nil unless ai_judge is enabled
	JudgePrompt   string      // the path of its file, which need not exist
}

// ErrNoConfig says that no configuration applies to a directory.
var ErrNoConfig = errors.New("there is no .crew/crew.yaml here, in a parent directory or in your home folder; `caucus crew init` writes one")

// Locate returns the configuration file for dir, or "", and the project that dir is in.
// A file that several projects share does not make them one: the project is at most dir's git checkout.
func Locate(home, dir string) (path, root string) {
	home, dir = physical(home), physical(dir)
	for _, level := range append(upwards(dir), home) {
		if root == "" && level != home && isCheckout(level) {
			root = level
		}
		for _, name := range []string{"crew.yaml", "crew.yml", "crew.json"} {
			if path = filepath.Join(level, CrewFolder, name); !exists(path) {
				continue
			}
			inCheckout := slices.ContainsFunc(upwards(level), func(above string) bool { return above != home && isCheckout(above) })
			if root == "" && level != home && inCheckout {
				root = level
			}
			return path, cmp.Or(root, dir)
		}
	}
	return "", cmp.Or(root, dir)
}

// isCheckout passes over the empty .git folder that a sandbox can leave behind, as in /tmp.
func isCheckout(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	return err == nil && (!info.IsDir() || exists(filepath.Join(dir, ".git", "HEAD")))
}

// Load reads the configuration for dir. Its mistakes are in Problems, and what it says counts only once its Sources are trusted.
// With ErrNoConfig, the result still has the project and its Workspace.
func Load(home, dir string, env []string) (*Config, error) {
	path, root := Locate(home, dir)
	c := &Config{
		Path: path, Root: root, Project: filepath.Base(root), LogDir: filepath.Join(root, CrewFolder, "logs"),
		Watchdog: Watchdog{CheckInterval: 900 * time.Second, IdleTimeout: 1800 * time.Second, OnStuck: StuckNotify},
	}
	if path == "" {
		c.Workspace = OpenWorkspace(home, root, CrewFolder, env, c.Folder())
		return c, ErrNoConfig
	}
	c.Workspace = OpenWorkspace(home, root, CrewFolder, env, c.Folder(), filepath.Dir(path))
	doc, err := Open(path)
	if err != nil {
		return c, err
	}
	c.decode(doc)
	c.Problems = append(c.Problems, doc.Problems...)
	powers, hidden := c.powers()
	c.Require(path, powers, hidden...)
	c.multiply()
	return c, nil
}

// Folder is the project's own .crew.
func (c *Config) Folder() string { return filepath.Join(c.Root, CrewFolder) }

// TrustedRoot returns the project if the file is its own, since trusting that is trusting the project.
// A shared file says nothing of the projects that it is used in.
func (c *Config) TrustedRoot() string {
	if filepath.Dir(c.Path) != c.Folder() {
		return ""
	}
	return c.Root
}

// InRoot resolves a path that is given from the project's root.
func (c *Config) InRoot(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.Root, path)
}

// promptPath resolves a path that is given from .crew. A project may have its own copy of a shared file's prompt.
func (c *Config) promptPath(path string) string {
	if filepath.IsAbs(path) {
		return path
	} else if own := filepath.Join(c.Folder(), path); exists(own) {
		return own
	}
	return filepath.Join(filepath.Dir(c.Path), path)
}

// multiply replaces each agent that has a count with that many.
func (c *Config) multiply() {
	written := c.Agents
	c.Agents = nil
	for _, agent := range written {
		for i := range agent.Count {
			if agent.Count > 1 {
				agent.Name = fmt.Sprintf("%s-%d", agent.Group, i+1)
				if slices.ContainsFunc(written, func(other Agent) bool { return strings.EqualFold(other.Name, agent.Name) }) {
					c.Problems = append(c.Problems, Problem{c.Path, agent.Line, "its count makes a second agent named " + agent.Name + "; rename one", Fatal})
				}
			}
			c.Agents = append(c.Agents, agent)
		}
	}
	if len(c.Agents) > MaxAgents {
		c.Problems = append(c.Problems, Problem{c.Path, 0, fmt.Sprintf("the counts come to %d agents, and the limit is %d", len(c.Agents), MaxAgents), Fatal})
	}
}

// Named reports whether a name, in any letter case, is the agent's or its group's.
func (a Agent) Named(name string) bool {
	return strings.EqualFold(a.Name, name) || strings.EqualFold(a.Group, name)
}

// Find returns the agents of those names, or all of them for no names.
func (c *Config) Find(names ...string) ([]Agent, error) {
	for _, name := range names {
		if !slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Named(name) }) {
			var known []string
			for _, agent := range c.Agents {
				known = append(known, agent.Group)
			}
			return nil, fmt.Errorf("there is no agent %q; the agents are %s", name, strings.Join(slices.Compact(known), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Agents), func(a Agent) bool { return len(names) > 0 && !slices.ContainsFunc(names, a.Named) }), nil
}

// ReadPrompt returns the text of the agent's prompt file as it is now.
func (a Agent) ReadPrompt() (string, error) {
	prompt, err := ReadFile(a.Prompt)
	if err != nil {
		return "", fmt.Errorf("the prompt cannot be read: %w", err)
	} else if strings.TrimSpace(prompt) == "" && a.Command == nil {
		return "", fmt.Errorf("the prompt %s is empty; write the agent's task in it", a.Prompt)
	}
	return prompt, nil
}
