package roles

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"caucus/roles/backend"
)

// The variables that tell a program which panel it is in.
const (
	EnvSession    = "CAUCUS_SESSION_ID"
	EnvPanel      = "CAUCUS_PANEL_ID"
	EnvSocket     = "CAUCUS_SOCK"
	EnvSessionDir = "CAUCUS_SESSION_DIR"
	EnvBinary     = "CAUCUS_BIN"
)

// describesOuterTerminal reports whether a variable would make a program take its panel for the terminal around caucus.
func describesOuterTerminal(name string) bool {
	families := []string{
		"TERM_", "LC_TERMINAL", "ZELLIJ", "KITTY_", "WEZTERM_", "ITERM", "GHOSTTY_", "ALACRITTY_", "KONSOLE_",
		"GNOME_TERMINAL_", "TERMINATOR_", "TILIX_", "WARP_", "XTERM_", "CMUX_", "HERDR_",
	}
	names := []string{
		"TERM", "COLORTERM", "TERMCAP", "TERMINAL_EMULATOR", "COLUMNS", "LINES", "WINDOWID", "TMUX", "TMUX_PANE", "STY", "WINDOW",
		"VTE_VERSION", "WT_SESSION", "WT_PROFILE_ID", "INSIDE_EMACS", "NVIM", "VIM_TERMINAL", "VSCODE_INJECTION", "CURSOR_TRACE_ID",
		"SSH_TTY", "GPG_TTY", "PWD", "OLDPWD",
	}
	return slices.Contains(names, name) || hasPrefixIn(name, families)
}

func hasPrefixIn(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Environment builds a role's environment afresh from the user's, less the marks of an outer terminal, agent or session.
func (r Role) Environment(users []string) []string {
	// Git's own variables would point every panel at one checkout, whatever its worktree.
	dropped := []string{EnvSession, EnvPanel, EnvSocket, EnvSessionDir, EnvBinary, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
	for _, b := range backend.Agents() {
		dropped = append(dropped, b.Profile().Markers...)
	}
	env := slices.DeleteFunc(slices.Clone(users), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(dropped, name) || describesOuterTerminal(name) || hasPrefixIn(name, r.withheld)
	})
	env = append(env, "TERM=xterm-256color", "COLORTERM=truecolor")
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		env = append(env, name+"="+os.Expand(r.Env[name], func(variable string) string {
			if variable == "$" {
				return "$"
			}
			variable, otherwise, _ := strings.Cut(variable, ":-")
			return cmp.Or(backend.Getenv(users, variable), otherwise)
		}))
	}
	return env
}
