package backend

import (
	"encoding/json"
	"os"
	"path/filepath"

	"caucus/term"
)

// ScriptedCommand is the subcommand of this binary that runs the scripted agent.
// Its one argument is a file that holds its Launch as JSON.
const ScriptedCommand = "scripted-agent"

// ScriptedGlyph starts the scripted agent's composer, and ScriptedFold the label of a long paste in it.
const (
	ScriptedGlyph = "»"
	ScriptedFold  = "[pasted"
)

// scripted is the agent behind the demo and the tests. Its hooks carry Posts.
type scripted struct{ plain }

// ScriptedHook is a payload of the scripted agent's hooks.
type ScriptedHook struct {
	Post

	Ready        bool   `json:"ready,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	Usage        Usage  `json:"usage,omitzero"`
}

func (s scripted) Profile() Profile {
	profile := s.plain.Profile()
	profile.CLI, profile.Interrupt, profile.ClearDraft = Scripted, "\x1b", "\x03"
	return profile
}

func (scripted) Command(launch Launch) (Command, error) {
	launch.Env = nil // may hold keys
	path, err := writeJSON(launch.StateDir, "launch.json", launch)
	return Command{Args: []string{ScriptedCommand, path}}, err
}

func (scripted) Mapping(Access) string { return "none: a script stands in for the model" }

func (s scripted) Decode(payload []byte) (Signal, error) {
	var hook ScriptedHook
	if err := json.Unmarshal(payload, &hook); err != nil {
		return Signal{}, err
	}
	if hook.Ready {
		return Signal{Kind: SignalReady}, nil
	}
	signal, err := s.plain.Decode(payload)
	signal.Conversation, signal.Usage = hook.Conversation, hook.Usage
	return signal, err
}

func (scripted) Look(screen term.TextScreen) Sight {
	sight := ruledComposer(screen, ScriptedGlyph, ScriptedFold)
	if sight.Composer == ComposerAbsent {
		sight.Menu = readMenu(screen)
	}
	return sight
}

// writeJSON writes one of a panel's private files, and returns its path.
func writeJSON[T any](dir, name string, value T) (string, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, data, 0o600)
}
