package roles

import (
	_ "embed"
	"io/fs"
)

// Starter is a file that `caucus init` writes. None holds anything that needs trust.
type Starter struct {
	Path string // within Folder
	Text string
	Mode fs.FileMode
}

var (
	//go:embed starters/roles.toml
	starterRoles string
	//go:embed starters/settings.toml
	starterSettings string
	//go:embed starters/turn-signal
	turnSignal string
)

// Starters lists the files for a repository.
func Starters() []Starter {
	return []Starter{{RolesFile, starterRoles, 0o644}, {SettingsFile, starterSettings, 0o644}, TurnSignal()}
}

// TurnSignal is the script that reports a turn's end from any program's hook.
func TurnSignal() Starter { return Starter{"bin/turn-signal", turnSignal, 0o755} }
