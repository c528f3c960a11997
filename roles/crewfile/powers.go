package crewfile

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"caucus/roles/backend"
)

// powers collects what a file needs trust for.
type powers struct{ shown, hidden []string }

func (p *powers) note(applies bool, power string) {
	if applies {
		p.shown = append(p.shown, power)
	}
}

// program notes a level's command and variables. A plugin has its own record.
func (p *powers) program(who string, command []string, env map[string]string) {
	p.note(command != nil && !slices.Contains(command, pluginHost), fmt.Sprintf("%s runs %q", who, command))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		if IsSecret(name) && !strings.HasPrefix(value, "$") {
			p.hidden, value = append(p.hidden, value), "(hidden)"
		}
		p.note(true, fmt.Sprintf("%s sets %s to %q", who, name, value))
	}
}

// IsSecret reports whether a variable's name says that it holds a key.
func IsSecret(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, func(word string) bool { return strings.Contains(strings.ToUpper(name), word) })
}

func (c *Config) powers() (shown, hidden []string) {
	p := powers{shown: []string{"runs agents that edit files with nobody watching"}}
	prompt := func(who, path string) {
		path = physical(path)
		inside := func(dir string) bool { return strings.HasPrefix(path, physical(dir)+"/") }
		p.note(!inside(c.Root) && !inside(filepath.Dir(c.Path)), fmt.Sprintf("%s sends %q to its model", who, path))
	}
	for _, a := range c.Agents {
		who, limit := "agent "+a.Name, Unattended()
		p.program(who, a.Command, a.Env)
		p.note(a.Mode == backend.ModeBypass, who+" bypasses all approvals and sandboxes")
		p.note(!(backend.Access{Mode: limit.Mode, Tools: a.Tools}).Within(limit), fmt.Sprintf("%s has the tools %q", who, a.Tools))
		p.note(len(a.AutoApprove) > 0, fmt.Sprintf("%s runs %q unasked", who, a.AutoApprove))
		prompt(who, a.Prompt)
		for i, level := range a.Fallback {
			p.program(fmt.Sprintf("%s, at level %d,", who, i+1), level.Command, level.Env)
		}
	}
	p.program("the watchdog", c.Watchdog.Command, nil)
	if judge := c.Watchdog.Judge; judge != nil {
		p.program("the watchdog's judge", judge.Command, judge.Env)
		prompt("the watchdog's judge", c.Watchdog.JudgePrompt)
	}
	p.note(!strings.HasPrefix(c.LogDir, c.Folder()+"/"), fmt.Sprintf("writes logs to %q", c.fromRoot(c.LogDir)))
	if c.Audit != nil {
		c.auditPowers(&p)
	}
	return p.shown, p.hidden
}

// fromRoot keeps a shared file's powers the same in every project that uses it.
func (c *Config) fromRoot(path string) string { return strings.TrimPrefix(path, c.Root+"/") }
