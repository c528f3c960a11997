package tui

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"caucus/sessions/plain"
)

// copy puts text on the clipboard by every means there is, and in a file. A terminal never
// says whether it acted on OSC 52, so only one that has declared support counts as success.
func (a *app) copy(text string) tea.Cmd {
	if text == "" {
		return nil
	}
	copied := a.painter.Send(ansi.SetSystemClipboard(text)) && a.facts.Load().clipboard
	save := func() (path string, err error) {
		copied = copyWithTool(a.ctx, a.env, text) || copied
		return a.session.SaveBuffer(text)
	}
	return later(save, func(path string, err error) tea.Cmd {
		switch {
		case copied:
			return a.say(a.theme.Good, "Copied "+plain.Count(utf8.RuneCountInString(text), "character")+".")
		case err != nil:
			return a.say(a.theme.Bad, fmt.Sprintf("No clipboard is known to work here, and saving the text failed: %v", err))
		default:
			return a.say(a.theme.Warn, "No clipboard is known to work here. Saved in "+path)
		}
	})
}

// clipboardTools lists the programs that can reach the clipboard of a user with this environment.
func clipboardTools(env uv.Environ) (tools [][]string) {
	if runtime.GOOS == "darwin" && env.Getenv("SSH_TTY") == "" {
		tools = append(tools, []string{"pbcopy"})
	}
	if env.Getenv("WAYLAND_DISPLAY") != "" {
		tools = append(tools, []string{"wl-copy"})
	}
	if env.Getenv("DISPLAY") != "" {
		tools = append(tools, []string{"xclip", "-selection", "clipboard"}, []string{"xsel", "--clipboard", "--input"})
	}
	return tools
}

// copyWithTool uses the client's PATH and display, which may differ from the session's.
func copyWithTool(ctx context.Context, env uv.Environ, text string) bool {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, tool := range clipboardTools(env) {
		for _, dir := range filepath.SplitList(env.Getenv("PATH")) {
			if !filepath.IsAbs(dir) {
				continue
			}
			cmd := exec.CommandContext(ctx, filepath.Join(dir, tool[0]), tool[1:]...)
			cmd.Env, cmd.Stdin, cmd.WaitDelay = env, strings.NewReader(text), patience
			if cmd.Run() == nil {
				return true
			}
		}
	}
	return false
}
