package crewfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"caucus/roles"
	"caucus/roles/backend"
)

// MaxIterations bounds a design review.
const MaxIterations = 100

// Design is a project's .design/design.yaml.
type Design struct {
	*Workspace

	Path              string // of the file, which need not exist
	Root              string
	Project           string
	Writer, Reviewer  Agent // Prompt is "" for the built-in one
	MaxIterations     int
	StaleThreshold    int
	ConflictThreshold int
	History           bool
}

// Folder is the project's .design.
func (c *Design) Folder() string { return filepath.Join(c.Root, DesignFolder) }

// TrustedRoot returns the project if the user has trusted it or its design.yaml. One that needs no trust is not thereby trusted.
func (c *Design) TrustedRoot() string {
	team, err := roles.Load(c.Home, c.Root)
	if err == nil && team.Trust.Given || slices.ContainsFunc(c.Sources, func(s Source) bool { return s.Path == c.Path && s.Trust.Given }) {
		return c.Root
	}
	return ""
}

// LoadDesign reads the design configuration of the project in dir. A type other than "" replaces both agents.
// Its mistakes are in Problems, and what it says counts only once its Sources are trusted.
func LoadDesign(home, dir string, env []string, kind string) (*Design, error) {
	root := physical(dir)
	c := &Design{Root: root, Project: filepath.Base(root), MaxIterations: 5, StaleThreshold: 2, ConflictThreshold: 3, History: true}
	c.Path, c.Workspace = filepath.Join(c.Folder(), "design.yaml"), OpenWorkspace(home, root, DesignFolder, env, c.Folder())
	d, err := Open(c.Path)
	if errors.Is(err, fs.ErrNotExist) {
		d, err = parse(c.Path, "")
	}
	if err != nil {
		return c, err
	}
	c.decode(d)
	c.Problems = append(c.Problems, d.Problems...)
	p := c.powers()
	c.Require(c.Path, p.shown, p.hidden...)
	if kind = cmp.Or(kind, backend.Getenv(c.Env, "CREW_AGENT")); kind == "" {
		return c, nil
	}
	cli, command, err := c.Resolve(kind)
	for _, a := range []*Agent{&c.Writer, &c.Reviewer} {
		if !strings.EqualFold(a.Levels[0].Type, kind) { // what was set for another CLI does not follow
			a.CLI, a.Command, a.Model, a.Env, a.Fallback, a.Levels = cli, command, "", nil, nil, []Level{{Type: kind, Label: kind}}
		}
	}
	return c, err
}

func (c *Design) decode(d *Document) {
	const mostRepeats = 10
	var both, writer, reviewer *Node
	var writerPrompt, reviewerPrompt string
	keep := func(target **Node) Field { return func(node *Node) { *target = node } }
	prompt := func(target *string) Field { return func(node *Node) { *target = c.decodePrompt(d, node) } }
	d.Decode(Fields{
		"project": d.Text(&c.Project), "agent": keep(&both), "writer_agent": keep(&writer), "reviewer_agent": keep(&reviewer),
		"max_iterations": d.Int(&c.MaxIterations, 1, MaxIterations),
		"termination": d.Section(Fields{
			"stale_threshold": d.Int(&c.StaleThreshold, 1, mostRepeats), "conflict_threshold": d.Int(&c.ConflictThreshold, 2, MaxIterations),
		}),
		"prompts": d.Section(Fields{"plan_writer": prompt(&writerPrompt), "reviewer": prompt(&reviewerPrompt)}),
		"history": d.Section(Fields{"enabled": d.Bool(&c.History), "dir": d.Text(new(string))}),
	})
	c.Writer, c.Reviewer = c.decodeAgent(d, "writer", cmp.Or(writer, both)), c.decodeAgent(d, "reviewer", cmp.Or(reviewer, both))
	c.Writer.Prompt, c.Reviewer.Prompt = cmp.Or(writerPrompt, c.usualPrompt("plan_writer.md")), cmp.Or(reviewerPrompt, c.usualPrompt("reviewer.md"))
	slices.SortStableFunc(d.Problems, func(a, b Problem) int { return a.Line - b.Line })
}

func (c *Design) usualPrompt(name string) string {
	if path := filepath.Join(c.Folder(), "prompts", name); exists(path) {
		return path
	}
	return ""
}

func (c *Design) decodePrompt(d *Document, node *Node) (path string) {
	if d.Text(&path)(node); path == "" {
		return ""
	} else if usual := path == "prompts/plan_writer.md" || path == "prompts/reviewer.md"; usual {
		return c.usualPrompt(filepath.Base(path))
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(c.Folder(), path)
	}
	if !exists(path) {
		d.Errorf(node, "the prompt file %s does not exist; create it, or give its path from .design", path)
	}
	return path
}

// decodeAgent reads a type, or a mapping with the keys that choose a crew agent's program.
func (c *Design) decodeAgent(d *Document, name string, node *Node) Agent {
	var (
		runs      program
		fallbacks *Node
	)
	a := Agent{Role: roles.Role{Name: name, Access: Unattended(), MaxRestarts: 1, Source: c.Path}, Interval: defaultInterval}
	fields := Fields{
		"model": d.Text(&a.Model), "env": d.Env(&a.Env), "timeout": timeout(d, &a.Timeout), "max_restarts": d.Int(&a.MaxRestarts, 1, maxRestarts),
		"fallback": func(node *Node) { fallbacks = node },
	}
	maps.Copy(fields, runs.fields(d))
	if node != nil && node.Kind == yaml.MappingNode {
		d.Section(fields)(node)
	} else if node != nil {
		fields["type"](node)
	}
	var kind string
	a.CLI, a.Command, kind = runs.resolve(d, c.Workspace)
	a.Levels = []Level{{runs.line, kind, kind}}
	if fallbacks != nil {
		d.List(roles.MaxLevels, func(node *Node) { c.decodeLevel(d, node, &a) })(fallbacks)
	}
	return a
}

func (c *Design) powers() (p powers) {
	for _, a := range []Agent{c.Writer, c.Reviewer} {
		who := "the " + a.Name
		p.program(who, a.Command, a.Env)
		for i, level := range a.Fallback {
			p.program(fmt.Sprintf("%s, at level %d,", who, i+1), level.Command, level.Env)
		}
		path := physical(a.Prompt)
		p.note(a.Prompt != "" && !strings.HasPrefix(path, c.Root+"/"), fmt.Sprintf("%s sends %q to its model", who, path))
	}
	return p
}
