package card

import (
	_ "embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"caucus/roles/backend"
)

// Router is the sub-agent definition by which an orchestrating CLI delegates to the mesh.
//
//go:embed mesh-router.md
var Router string

// RouterFile is what Router is installed as.
const RouterFile = "mesh-router.md"

// BridgeCommand is the subcommand of `caucus mesh` that runs one prompt for another program's pool.
const BridgeCommand = "run"

// bridge is a built-in card's cliCommand. crewmate's pool needs one, and by this one it keeps to the card's mode too.
func bridge(name string) []string {
	return []string{"caucus", "mesh", BridgeCommand, name, "--", Placeholder}
}

// isBridge accepts any worker's bridge, so that a copy of a built-in card follows its own settings.
func isBridge(command []string) bool {
	return slices.ContainsFunc(command, func(name string) bool { return slices.Equal(command, bridge(name)) })
}

func builtInName(cli backend.CLI) string { return string(cli) + "-worker" }

// BuiltIn returns the cards that init writes.
func BuiltIn() []Card {
	worker := func(cli backend.CLI, window Whole, description string, strengths ...string) Card {
		name := builtInName(cli)
		return Card{
			Name: name, Description: description, Model: string(cli), ContextWindow: window, Strengths: strengths,
			CLI: cli, Command: bridge(name), Permissions: Permissions{Modes: []Mode{ReadOnly}},
		}
	}
	return []Card{
		worker(backend.Gemini, 2_000_000, "Reads a great deal at once, to audit code and check claims", "large-codebase audit", "hallucination check"),
		worker(backend.Kimi, 256_000, "Reasons through a hard problem, for a second opinion", "deep reasoning", "second opinion"),
		worker(backend.Codex, 200_000, "Plans refactors and reviews them with another vendor's model", "refactors", "vendor diversity"),
		worker(backend.Claude, 200_000, "Explains and reviews code in a context of its own", "code review", "explaining code"),
	}
}

// Seed writes the card and the default settings into a worker's folder, each only if it is missing.
// It reports whether it wrote the card.
func (c Card) Seed(dir string) (bool, error) {
	if _, err := writeIfMissing(filepath.Join(dir, ConfigFile), defaultConfig()); err != nil {
		return false, err
	}
	return writeIfMissing(filepath.Join(dir, File), c)
}

func writeIfMissing[T any](path string, value T) (bool, error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		err = renameio.WriteFile(path, append(data, '\n'), 0o600)
	}
	return err == nil, err
}
