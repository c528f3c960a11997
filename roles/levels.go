package roles

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"caucus/roles/backend"
)

// Limits and defaults of a fallback chain.
const (
	MaxLevels          = 32
	maxRestartsLimit   = 1000
	defaultMaxRestarts = 5
	defaultTimeout     = 600 * time.Second
)

// Level is what a role falls back to. A field that is left out keeps the role's own value.
type Level struct {
	Label       string            `json:"label,omitempty"`
	CLI         backend.CLI       `json:"agent_cli,omitempty"`
	Model       string            `json:"model,omitempty"`
	Command     []string          `json:"command,omitempty"` // in place of CLI; it gets the prompt on standard input
	Env         map[string]string `json:"-"`
	MaxRestarts int               `json:"max_restarts,omitempty"`
	Timeout     time.Duration     `json:"-"`
}

// SplitCommand splits a command line into words as a shell would, and runs no shell.
func SplitCommand(line string) ([]string, error) {
	words, err := shellquote.Split(line)
	if err != nil {
		return nil, fmt.Errorf("the command cannot be split into words: %w", err)
	} else if len(words) == 0 {
		return nil, errors.New("the command is empty; name a program")
	}
	return words, nil
}

// Levels counts the role's levels. Level 0 is the role itself.
func (r Role) Levels() int { return 1 + len(r.Fallback) }

// LevelLabel names a level.
func (r Role) LevelLabel(n int) string {
	if n == 0 {
		return "primary"
	}
	return cmp.Or(r.Fallback[n-1].Label, fmt.Sprintf("fallback-%d", n))
}

// AtLevel returns the role as it runs at level n, with defaults filled in and no chain of its own.
// Each level is built from level 0, so nothing leaks from one fallback to the next.
func (r Role) AtLevel(n int) Role {
	at := r
	at.Fallback, at.MaxRestarts, at.Timeout = nil, cmp.Or(r.MaxRestarts, defaultMaxRestarts), cmp.Or(r.Timeout, defaultTimeout)
	if n == 0 {
		return at
	}
	level := r.Fallback[n-1]
	if at.CLI = r.cliAt(n); level.Command != nil || at.CLI != r.CLI {
		at.Command = level.Command
	}
	redirected := slices.ContainsFunc(slices.Collect(maps.Keys(level.Env)), func(name string) bool {
		return isAddress(name) && level.Env[name] != r.Env[name]
	})
	// A key, address or model is for one provider. It does not follow a change of CLI or of address.
	for earlier := range n {
		if cli := r.cliAt(earlier); cli != at.CLI {
			at.withheld = append(at.withheld, backend.ProviderVariables(cli)...)
		}
	}
	own := backend.ProviderVariables(at.CLI)
	if redirected {
		if own == nil {
			own = backend.AllProviderVariables()
		}
		at.withheld = append(at.withheld, own...)
	}
	if at.CLI != r.CLI || !slices.Equal(at.Command, r.Command) || redirected {
		at.Model, at.Env = "", maps.Clone(r.Env)
		firsts := backend.ProviderVariables(r.CLI)
		maps.DeleteFunc(at.Env, func(name, _ string) bool {
			meantForThis := firsts != nil && hasPrefixIn(name, own)
			return hasPrefixIn(name, at.withheld) || looksLikeProvider(name) && !meantForThis
		})
	}
	at.Env, at.Model = overlay(at.Env, level.Env), cmp.Or(level.Model, at.Model)
	at.MaxRestarts, at.Timeout = cmp.Or(level.MaxRestarts, defaultMaxRestarts), cmp.Or(level.Timeout, at.Timeout)
	return at
}

func (r Role) cliAt(n int) backend.CLI {
	if n == 0 {
		return r.CLI
	} else if r.Fallback[n-1].Command != nil {
		return backend.Plain
	}
	return cmp.Or(r.Fallback[n-1].CLI, r.CLI)
}

func isAddress(name string) bool {
	return strings.HasSuffix(name, "_BASE_URL") || strings.HasSuffix(name, "_API_BASE") || strings.HasSuffix(name, "_PROVIDER")
}

func looksLikeProvider(name string) bool {
	return isAddress(name) || strings.HasSuffix(name, "_API_KEY") || strings.HasSuffix(name, "_MODEL") || hasPrefixIn(name, backend.AllProviderVariables())
}

func overlay(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}
