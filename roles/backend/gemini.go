package backend

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// Gemini is Google's Gemini CLI.
const Gemini CLI = "gemini"

// gemini takes no hooks or servers by flag, only from its home folder. So each panel has a home
// of links to the user's own files, plus one extension that holds what we add.
type gemini struct{}

const (
	geminiHomeVariable = "GEMINI_CLI_HOME"

	geminiPrompt hookEvent = "BeforeAgent"
	geminiStop   hookEvent = "AfterAgent"
	geminiNotice hookEvent = "Notification"
)

func (gemini) Profile() Profile {
	checked := Version{0, 72, 0}
	return Profile{
		CLI: Gemini, Program: "gemini", Install: "npm install -g @google/gemini-cli", Checked: checked,
		Lacks: func(v Version) []string {
			if v.AtLeast(checked) {
				return nil
			}
			return []string{"its hooks and policies are unchecked: results may be read from the screen, and a role's limits may not hold"}
		},
		Markers:   []string{"GEMINI_CLI", "GEMINI_CLI_NO_RELAUNCH", "GEMINI_SESSION_ID", "GEMINI_PROJECT_DIR", "GEMINI_CWD", "GEMINI_PLANS_DIR"},
		Provider:  []string{"GEMINI_API_KEY", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_GEMINI_", "GOOGLE_GENAI_", "GOOGLE_VERTEX_"},
		Interrupt: "\x1b", ClearDraft: "\x03", EnterDelay: 150 * time.Millisecond, EntersPileUp: true,
		Commands: map[LocalCommand]string{Compact: "/compress", Clear: "/clear", Login: "/auth login"},
	}
}

func (gemini) Command(launch Launch) (Command, error) {
	home := filepath.Join(launch.StateDir, "gemini-home")
	users := cmp.Or(Getenv(launch.Env, geminiHomeVariable), Getenv(launch.Env, "HOME"))
	if err := geminiMirror(users, home); err != nil {
		return Command{}, fmt.Errorf("linking Gemini CLI's settings: %w", err)
	}
	if err := geminiExtension(launch, filepath.Join(home, ".gemini", "extensions", ServerName)); err != nil {
		return Command{}, err
	}
	policy, err := geminiPolicyFile(launch)
	if err != nil {
		return Command{}, err
	}
	args := geminiFlags(launch, policy, home)
	env := []string{geminiHomeVariable + "=" + home}
	if launch.TrustedRoot != "" {
		env = append(env, "GEMINI_CLI_TRUST_WORKSPACE=true")
	}
	return Command{Args: args, Env: env}, nil
}

// geminiMirror links what Gemini CLI reads from the user's home into home. It saves
// its settings by replacing the link, so one that is changed inside a panel stays with that panel.
func geminiMirror(users, home string) error {
	const dir, extensions = ".gemini", ".gemini/extensions"
	if err := os.MkdirAll(filepath.Join(home, extensions), 0o700); err != nil {
		return err
	}
	paths := []string{".agents", ".env"}
	for _, folder := range []string{dir, extensions} {
		entries, err := os.ReadDir(filepath.Join(users, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			paths = append(paths, folder+"/"+entry.Name())
		}
	}
	for _, path := range paths {
		if path == extensions || path == extensions+"/"+ServerName {
			continue
		}
		// What an earlier run made for itself stays: it may hold the conversation.
		if err := os.Symlink(filepath.Join(users, path), filepath.Join(home, path)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// geminiExtension writes the hooks, the instructions and, for main, our server.
func geminiExtension(launch Launch, dir string) error {
	type hook struct {
		Type    string `json:"type"`
		Name    string `json:"name"`
		Command string `json:"command"`
	}
	type group struct {
		Hooks []hook `json:"hooks"`
	}
	type server struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
		Timeout int      `json:"timeout"`
	}
	manifest := struct {
		Name    string            `json:"name"`
		Version string            `json:"version"`
		Context string            `json:"contextFileName"`
		Servers map[string]server `json:"mcpServers,omitempty"`
	}{Name: ServerName, Version: "1.0.0", Context: "instructions.md"}
	if launch.MCP != nil {
		manifest.Servers = map[string]server{ServerName: {launch.MCP[0], launch.MCP[1:], longestCallMillis}}
	}
	hooks := map[hookEvent][]group{}
	for _, event := range []hookEvent{hookSessionStart, geminiPrompt, geminiStop, geminiNotice} {
		hooks[event] = []group{{[]hook{{"command", ServerName, shellquote.Join(launch.Hook...)}}}}
	}
	if err := os.MkdirAll(filepath.Join(dir, "hooks"), 0o700); err != nil {
		return err
	}
	_, manifestErr := writeJSON(dir, "gemini-extension.json", manifest)
	_, hooksErr := writeJSON(dir, "hooks/hooks.json", map[string]map[hookEvent][]group{"hooks": hooks})
	return errors.Join(manifestErr, hooksErr, os.WriteFile(filepath.Join(dir, manifest.Context), []byte(geminiInstructions(launch)), 0o600))
}

// longestCallMillis outlasts the longest wait that one of our tools accepts.
const longestCallMillis = 3660 * 1000

func geminiInstructions(launch Launch) string {
	// In a context file, a word that starts with @ stands for the file of that name.
	text := regexp.MustCompile(`(^|\s)@`).ReplaceAllString(launch.Instructions, `$1\@`)
	if len(launch.ReadDirs) > 0 {
		text += fmt.Sprintf("\n\nread_file cannot open files under %s. Read one with the shell command `cat PATH`, which needs no approval.\n",
			strings.Join(launch.ReadDirs, " or "))
	}
	return text
}
