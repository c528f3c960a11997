// Package card reads the agent-card.json and config.json of a mesh worker, and turns the card into a role.
//
// A card either names an agent CLI, which caucus then holds to a task's mode, or
// gives a command, which runs as written. The card sets the widest mode, and no
// task can raise it.
package card

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/roles/crewfile"
)

// The files in a worker's folder.
const (
	File       = "agent-card.json"
	ConfigFile = "config.json"
)

// Card describes a worker. Keys that it does not know are allowed.
type Card struct {
	Name          string            `json:"name"`
	Description   string            `json:"description"`
	Model         string            `json:"model"`
	ContextWindow Whole             `json:"contextWindow"`
	Strengths     []string          `json:"strengths"`
	CLI           backend.CLI       `json:"agent_cli,omitempty"`
	Command       []string          `json:"cliCommand"`
	Permissions   Permissions       `json:"permissions"`
	Env           map[string]string `json:"env,omitempty"`
	Fallback      []level           `json:"fallback,omitempty"`
	SetupHint     string            `json:"setupHint,omitempty"`

	path string
	role roles.Role
}

// level has the fields of a level in crew.yaml, and takes the card's names for them too.
type level struct {
	Label       string            `json:"label"`
	CLI         backend.CLI       `json:"agent_cli"`
	Type        backend.CLI       `json:"type"`
	Model       string            `json:"model"`
	Command     []string          `json:"cliCommand"`
	Line        string            `json:"command"`
	Env         map[string]string `json:"env"`
	MaxRestarts uint8             `json:"max_restarts"`
	Timeout     uint32            `json:"timeout"`
}

// Load reads the card in a worker's folder. The folder's name is the worker's.
func Load(dir string) (*Card, error) {
	c := &Card{path: filepath.Join(dir, File), Strengths: []string{}}
	if err := decode(c.path, c); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; write one, or run `caucus mesh init` for the built-in workers", c.path)
	} else if err != nil {
		return nil, err
	}
	c.Name = filepath.Base(dir)
	if err := c.build(); err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, err)
	}
	return c, nil
}

func decode[T any](path string, into *T) error {
	text, err := crewfile.ReadFile(path)
	if err != nil {
		return err
	}
	lineAt := func(offset int64) int { return 1 + strings.Count(text[:min(int(offset), len(text))], "\n") }
	err = json.Unmarshal([]byte(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: this is not JSON: %w", path, lineAt(syntax.Offset), err)
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s:%d: %s cannot be this %s; see `caucus mesh init --help` for an example", path, lineAt(wrong.Offset), cmp.Or(wrong.Field, "the file"), wrong.Value)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *Card) build() error {
	cli, command := c.CLI, c.Command
	if stock, ok := backend.StockWorker(command); ok && c.Name == builtInName(stock) {
		cli, command = stock, nil
	} else if cli != "" && isBridge(command) {
		command = nil
	}
	first, err := level{CLI: cli, Command: command, Env: c.Env}.resolve()
	switch {
	case err != nil:
		return err
	case first.CLI == "":
		return fmt.Errorf(`it names nothing to run; add "cliCommand": ["PROGRAM", %q], or an agent_cli`, Placeholder)
	case len(c.Fallback) > roles.MaxLevels:
		return fmt.Errorf("fallback has over %d levels; shorten it", roles.MaxLevels)
	}
	c.role = roles.Role{Name: c.Name, Description: c.Description, CLI: first.CLI, Command: first.Command, Env: c.Env, MaxRestarts: 1, Source: c.path}
	if first.Command == nil && !strings.EqualFold(c.Model, string(first.CLI)) { // the CLI's own name stands for its default
		c.role.Model = c.Model
	}
	for i, written := range c.Fallback {
		next, err := written.resolve()
		if err != nil {
			return fmt.Errorf("fallback %d: %w", i+1, err)
		}
		c.role.Fallback = append(c.role.Fallback, next)
	}
	return nil
}

// resolve checks a level. A command wins over a CLI, as in crew.yaml. A level has one try unless it asks for more.
func (l level) resolve() (resolved roles.Level, err error) {
	resolved = roles.Level{Label: l.Label, Model: l.Model, Env: l.Env, MaxRestarts: max(int(l.MaxRestarts), 1), Timeout: time.Duration(l.Timeout) * time.Second}
	for name := range l.Env {
		if name == "" || strings.ContainsAny(name, "= \x00") {
			return resolved, fmt.Errorf("%q cannot be a variable's name", name)
		}
	}
	if len(l.Command) == 0 && l.Line != "" {
		if l.Command, err = roles.SplitCommand(l.Line); err != nil {
			return resolved, err
		}
	}
	if len(l.Command) > 0 {
		if l.Command[0] == "" || strings.Contains(l.Command[0], Placeholder) {
			return resolved, errors.New("the command must begin with a program's name")
		}
		resolved.CLI, resolved.Command = backend.Plain, l.Command
	} else if cli := cmp.Or(l.CLI, l.Type); cli != "" {
		b, err := backend.For(cli)
		if err != nil {
			return resolved, err
		} else if resolved.CLI = b.Profile().CLI; resolved.CLI == backend.Plain {
			return resolved, errors.New("a program is named by cliCommand, not by agent_cli")
		}
	}
	return resolved, nil
}

// Whole is an integer, which may be written as 3.0, 3e5 or "3".
type Whole int64

// UnmarshalJSON leaves w as it is for null.
func (w *Whole) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	n, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return fmt.Errorf("%.40s is not a whole number", data)
	}
	*w = Whole(n)
	return nil
}

// Config is how a worker's pool runs.
type Config struct {
	PoolSize  Whole `json:"poolSize"`
	TimeoutMs Whole `json:"timeoutMs"`       // of a task that sets none
	IdleMs    Whole `json:"idleMs,omitzero"` // after which a pool that a sender started leaves
}

// MaxPoolSize is the most tasks that one pool runs at once.
const MaxPoolSize = 256

func defaultConfig() Config { return Config{PoolSize: 3, TimeoutMs: 300_000, IdleMs: 60_000} }

// LoadConfig reads the settings in a worker's folder, which need have none.
func LoadConfig(dir string) (Config, error) {
	config, path := defaultConfig(), filepath.Join(dir, ConfigFile)
	if err := decode(path, &config); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, err
	} else if config.PoolSize < 1 || config.PoolSize > MaxPoolSize || config.TimeoutMs < 1 || config.IdleMs < 1 {
		return config, fmt.Errorf("%s: poolSize must be from 1 to %d, and timeoutMs and idleMs above 0", path, MaxPoolSize)
	}
	return config, nil
}
