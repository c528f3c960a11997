package crewfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
)

// Limits on a crew.
const (
	MaxAgents     = 64
	maxNameLength = 32
	maxRestarts   = 1000
)

const defaultInterval = 5 * time.Second

func (c *Config) decode(d *Document) {
	var (
		shared access
		agents *Node
	)
	fields := Fields{
		"project": d.Text(&c.Project), "description": d.Text(new(string)), "log_dir": c.pathField(d, &c.LogDir),
		"check_interval": d.Seconds(new(time.Duration)), // an agent's exit is an event, so nothing polls for it
		"agents":         func(node *Node) { agents = node },
		"watchdog":       d.Section(c.watchdogFields(d)),
		"audit":          func(node *Node) { c.Audit = c.defaultAudit(); d.Section(c.auditFields(d, c.Audit))(node) },
	}
	maps.Copy(fields, shared.fields(d))
	d.Decode(fields)
	if c.Audit == nil && slices.ContainsFunc(d.entries(d.root, 0), func(e entry) bool { return e.key.Value == "audit" }) {
		c.Audit = c.defaultAudit() // the bare key is enough
	}
	if agents != nil {
		d.List(MaxAgents, func(node *Node) { c.decodeAgent(d, node, shared) })(agents)
	}
	if len(c.Agents) == 0 && d.Problems.Err(Fatal) == nil {
		d.Report(1, Fatal, "there are no agents; list them under `agents:`, each with a name and a prompt")
	}
	slices.SortStableFunc(d.Problems, func(a, b Problem) int { return a.Line - b.Line })
}

func (c *Config) pathField(d *Document, target *string) Field {
	return d.Scalar(func(path string) error {
		if path = strings.TrimSpace(path); path != "" {
			*target = c.InRoot(path)
		}
		return nil
	})
}

// period is a time between checks, which cannot be zero.
func period(d *Document, target *time.Duration) Field {
	return func(node *Node) {
		if d.Seconds(target)(node); *target == 0 {
			d.Errorf(node, "this time must be more than 0")
		}
	}
}

// timeout is a limit on one run, where 0 asks for none.
func timeout(d *Document, target *time.Duration) Field {
	return func(node *Node) {
		d.Seconds(target)(node)
		*target = cmp.Or(*target, math.MaxInt64)
	}
}

// access is what the file says that agents may do, at its top or for one of them.
type access backend.Access

func (a *access) fields(d *Document) Fields {
	return Fields{
		"permission_mode": d.Scalar(func(text string) error { return a.Mode.UnmarshalText([]byte(text)) }),
		"auto_approve":    d.Texts(&a.AutoApprove),
		"allowed_tools": func(node *Node) {
			const most = 200
			a.Tools = []backend.Tool{}
			d.List(most, d.Scalar(func(text string) error {
				a.Tools = append(a.Tools, "")
				return a.Tools[len(a.Tools)-1].UnmarshalText([]byte(text))
			}))(node)
		},
	}
}

// over lays an agent's access over the crew's. Approvals add up.
func (a *access) over(shared access) backend.Access {
	result := Unattended()
	result.Mode, result.AutoApprove = cmp.Or(a.Mode, shared.Mode, result.Mode), slices.Concat(shared.AutoApprove, a.AutoApprove)
	switch {
	case a.Tools != nil:
		result.Tools = a.Tools
	case shared.Tools != nil:
		result.Tools = shared.Tools
	case result.Mode == backend.ModeBypass:
		result.Tools = append(result.Tools, backend.ToolWebFetch, backend.ToolWebSearch, "NotebookEdit", "Skill", backend.AnyServer)
	}
	return result
}

// program is the type and command keys of a level. The command wins.
type program struct {
	kind    string
	line    int
	command []string
}

func (p *program) fields(d *Document) Fields {
	kind := func(node *Node) { p.line = node.Line; d.Text(&p.kind)(node) }
	return Fields{"type": kind, "agent_cli": kind, "command": d.Command(&p.command)}
}

// resolve returns what the level runs, and the type to show for it.
func (p *program) resolve(d *Document, w *Workspace) (cli backend.CLI, command []string, kind string) {
	if p.command != nil {
		return backend.Plain, p.command, string(backend.Plain)
	}
	kind = strings.ToLower(cmp.Or(p.kind, string(backend.Claude)))
	cli, command, err := w.Resolve(kind)
	if err != nil {
		d.Report(p.line, Fatal, err.Error())
		cli = backend.Claude // so that the rest can still be checked
	}
	return cli, command, kind
}

func (c *Config) decodeAgent(d *Document, node *Node, shared access) {
	var (
		own       access
		runs      program
		label     string
		fallbacks *Node
	)
	a := Agent{Line: node.Line, Icon: "🔵", Interval: defaultInterval, Count: 1}
	fields := Fields{
		"name":   d.Scalar(func(name string) error { a.Name = strings.TrimSpace(name); return c.checkName(a.Name) }),
		"prompt": func(node *Node) { a.Prompt = c.decodePrompt(d, node) },
		"icon":   d.Text(&a.Icon), "label": d.Text(&label), "description": d.Text(&a.Description), "model": d.Text(&a.Model),
		"interval": d.Seconds(&a.Interval), "timeout": timeout(d, &a.Timeout), "max_restarts": d.Int(&a.MaxRestarts, 1, maxRestarts),
		"env": d.Env(&a.Env), "working_dirs": d.Texts(&a.WorkingDirs), "worktree": d.Bool(&a.Worktree),
		"max_runs": d.Int(&a.MaxRuns, 0, 1<<30), "max_cost": dollars(d, &a.MaxCost),
		"stage": Choice(d, &a.Stage, "audit", "review"), "count": d.Int(&a.Count, 1, MaxAgents),
		"fallback": func(node *Node) { fallbacks = node },
	}
	maps.Copy(fields, own.fields(d))
	maps.Copy(fields, runs.fields(d))
	d.Section(fields)(node)
	if a.Name == "" {
		d.Errorf(node, "this agent has no name; add a line such as `name: DEV`")
	}
	if a.Prompt == "" {
		d.Errorf(node, "this agent has no prompt; add a line such as `prompt: prompts/dev.md`")
	}
	var kind string
	a.CLI, a.Command, kind = runs.resolve(d, c.Workspace)
	a.Group, a.Access, a.Source, a.Levels = a.Name, own.over(shared), c.Path, []Level{{node.Line, kind, cmp.Or(label, kind)}}
	if fallbacks != nil {
		d.List(roles.MaxLevels, func(node *Node) { c.decodeLevel(d, node, &a) })(fallbacks)
	}
	c.Agents = append(c.Agents, a)
}

func (c *Config) checkName(name string) error {
	if len(name) > maxNameLength || strings.Trim(name, letters+strings.ToUpper(letters)+digits+"_-") != "" {
		return fmt.Errorf("%q cannot be an agent's name; use at most %d letters, digits, _ and -", name, maxNameLength)
	} else if name != "" && slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Named(name) }) {
		return fmt.Errorf("there are two agents named %s; rename one", name)
	}
	return nil
}

// decodePrompt reports a missing file as a flaw, since it stops only the agent that needs it.
func (c *Config) decodePrompt(d *Document, node *Node) (path string) {
	if d.Text(&path)(node); path == "" {
		return ""
	}
	if path = c.promptPath(path); !exists(path) {
		d.Report(node.Line, Flaw, fmt.Sprintf("the prompt file %s does not exist; create it, or give its path from .crew", path))
	}
	return path
}

func dollars(d *Document, target *float64) Field {
	return d.Scalar(func(text string) (err error) {
		*target, err = strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64)
		if err != nil || *target < 0 || math.IsNaN(*target) || math.IsInf(*target, 0) {
			return errors.New("max_cost is an amount of dollars, such as 2.50")
		}
		return nil
	})
}

func (w *Workspace) decodeLevel(d *Document, node *Node, a *Agent) {
	var (
		level roles.Level
		runs  program
	)
	fields := Fields{
		"label": d.Text(&level.Label), "model": d.Text(&level.Model), "env": d.Env(&level.Env),
		"max_restarts": d.Int(&level.MaxRestarts, 1, maxRestarts), "timeout": timeout(d, &level.Timeout),
	}
	maps.Copy(fields, runs.fields(d))
	d.Section(fields)(node)
	kind := a.Levels[0].Type
	if runs.kind != "" || runs.command != nil {
		level.CLI, level.Command, kind = runs.resolve(d, w)
	}
	a.Fallback = append(a.Fallback, level)
	a.Levels = append(a.Levels, Level{node.Line, kind, a.LevelLabel(len(a.Fallback))})
}

func (c *Config) watchdogFields(d *Document) Fields {
	w := &c.Watchdog
	return Fields{
		"enabled": d.Bool(&w.Enabled), "check_interval": period(d, &w.CheckInterval), "idle_timeout": period(d, &w.IdleTimeout),
		"on_stuck": Choice(d, &w.OnStuck, StuckNotify, StuckRestart, StuckFallback, StuckStop), "on_stuck_command": d.Command(&w.Command),
		"ai_judge": func(node *Node) {
			var (
				enabled bool
				runs    program
			)
			judge := roles.Role{Name: "judge", Access: backend.Access{Mode: backend.ModeDefault, Tools: []backend.Tool{backend.ToolRead, backend.ToolGlob, backend.ToolGrep}}}
			prompt := "prompts/crew/watchdog.md"
			fields := Fields{"enabled": d.Bool(&enabled), "prompt": d.Text(&prompt), "model": d.Text(&judge.Model), "env": d.Env(&judge.Env)}
			maps.Copy(fields, runs.fields(d))
			if d.Section(fields)(node); enabled {
				judge.CLI, judge.Command, _ = runs.resolve(d, c.Workspace)
				w.Judge, w.JudgePrompt = &judge, c.promptPath(prompt)
			}
		},
	}
}
