package backend

import (
	"path/filepath"
	"strings"
)

// StockWorker returns the CLI of a command that crewmate's own init writes into a card. Those commands
// are described as read-only and are not, so such a card is taken for a built-in worker's.
func StockWorker(command []string) (CLI, bool) {
	switch strings.Join(command, " ") {
	case "gemini -p {prompt} --approval-mode auto_edit --skip-trust", "gemini -p {prompt} --approval-mode plan":
		return Gemini, true
	case "kimi -p {prompt} --quiet --plan":
		return Kimi, true
	case "codex exec --skip-git-repo-check {prompt}":
		return Codex, true
	}
	return "", false
}

// ClaudeAgentPath returns where Claude Code looks for a sub-agent's definition, under a home folder or a project.
func ClaudeAgentPath(base, file string) string { return filepath.Join(base, ".claude", "agents", file) }
