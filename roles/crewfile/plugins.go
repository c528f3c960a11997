package crewfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"caucus/roles/backend"
)

// Plugin is a bash file that adds a type of agent.
type Plugin struct {
	Name    string `json:"name"`
	Path    string `json:"path"`
	Refusal string `json:"refusal,omitempty"` // why it cannot be used

	text string
}

// PluginUnchanged fails if a command runs a plugin whose file is no longer what was read and trusted.
// An agent that may only edit could have changed it.
func (w *Workspace) PluginUnchanged(command []string) error {
	for _, p := range w.Plugins {
		if !slices.Equal(p.Command(), command) {
			continue
		} else if text, err := ReadFile(p.Path); err != nil || text != p.text {
			return fmt.Errorf("the plugin %s has changed; review it, run `caucus trust`, and start again", p.Path)
		}
	}
	return nil
}

// pluginHost loads a plugin and then checks or runs it. Its arguments are the file, the name and the action.
const pluginHost = `command_exists() { command -v "$1" >/dev/null 2>&1; }
log_debug() { :; }; log_info() { echo "$*" >&2; }; log_warn() { echo "$*" >&2; }; log_error() { echo "$*" >&2; }
readonly _file=$1 _cli=cli_$2 _action=$3
source "$_file" </dev/null
_has() { declare -F "${_cli}_$1" >/dev/null; }
_has check && _has run || { echo "$_file must define ${_cli}_check and ${_cli}_run" >&2; exit 127; }
if ! "${_cli}_check" </dev/null >&2; then
  echo "${_cli}_check says that its program is not installed" >&2
  if _has install_hint; then "${_cli}_install_hint" >&2; fi
  exit 127
fi
[ "$_action" = run ] || exit 0
if _has pre_run; then "${_cli}_pre_run" "$PWD" </dev/null >&2 || exit; fi
"${_cli}_run" "$` + backend.PromptFileVariable + `" "$PWD"`

// Command returns the command line that runs the plugin on one prompt.
func (p Plugin) Command() []string { return p.argv("run") }

// Check returns a command line that succeeds if the plugin is ready, and otherwise says why not.
func (p Plugin) Check() []string { return p.argv("check") }

func (p Plugin) argv(action string) []string {
	return []string{"bash", "-c", pluginHost, "plugin", p.Path, p.Name, action}
}

func (w *Workspace) findPlugins(dir string) {
	const worldWritable = 0o002
	entries, _ := os.ReadDir(dir) // most folders have none
	for _, entry := range entries {
		name, isScript := strings.CutSuffix(entry.Name(), ".sh")
		if _, shadowed := w.Plugin(name); !isScript || shadowed {
			continue
		}
		plugin := Plugin{Name: name, Path: filepath.Join(dir, entry.Name())}
		text, err := ReadFile(plugin.Path)
		switch info, _ := os.Stat(plugin.Path); {
		case err != nil:
			plugin.Refusal = err.Error()
		case name == "" || strings.Trim(name, letters+digits+"_-") != "":
			plugin.Refusal = "its name may hold only lower-case letters, digits, _ and -"
		case info == nil || info.Mode().Perm()&worldWritable != 0:
			plugin.Refusal = "it is world-writable; run chmod o-w on it"
		default:
			plugin.text = text
			w.Require(plugin.Path, []string{fmt.Sprintf("runs as a bash script, for agents of type %q", name)}, text)
		}
		w.Plugins = append(w.Plugins, plugin)
	}
}

// Plugin returns the plugin of that name.
func (w *Workspace) Plugin(name string) (Plugin, bool) {
	if i := slices.IndexFunc(w.Plugins, func(p Plugin) bool { return p.Name == name }); i >= 0 {
		return w.Plugins[i], true
	}
	return Plugin{}, false
}

// Resolve returns a Role's CLI and Command for a type of agent. A plugin comes before a built-in of its name.
func (w *Workspace) Resolve(kind string) (backend.CLI, []string, error) {
	kind = strings.ToLower(strings.TrimSpace(kind))
	if plugin, ok := w.Plugin(kind); ok && plugin.Refusal != "" {
		return "", nil, fmt.Errorf("the plugin %s is refused: %s", plugin.Path, plugin.Refusal)
	} else if ok {
		return backend.Plain, plugin.Command(), nil
	}
	var known []string
	for _, b := range backend.Batchers() {
		known = append(known, string(b.Profile().CLI))
	}
	if slices.Contains(known, kind) {
		return backend.CLI(kind), nil, nil
	}
	for _, plugin := range w.Plugins {
		known = append(known, plugin.Name)
	}
	if near := Nearest(kind, known); near != "" {
		return "", nil, fmt.Errorf("unknown type %q; did you mean %q?", kind, near)
	}
	return "", nil, fmt.Errorf("unknown type %q; use one of %s, or add a plugin in cli.d", kind, strings.Join(known, ", "))
}
