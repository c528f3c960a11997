package backend

import (
	"path/filepath"
	"regexp"
	"strings"
)

// Aider is the aider CLI. It edits files and runs no commands.
const Aider CLI = "aider"

type aider struct{ batchOnly }

func (aider) Profile() Profile {
	return Profile{CLI: Aider, Program: "aider", Install: "pip install aider-chat", HeadlessOnly: true}
}

func (aider) Batch(launch Launch, promptFile string) (Command, Reader, error) {
	args := []string{
		"--message-file=" + promptFile, "--yes-always", "--no-pretty", "--no-stream", "--no-fancy-input", "--no-check-update", "--no-analytics",
		"--no-show-release-notes", "--no-show-model-warnings", "--no-gitignore",
		"--chat-history-file=" + filepath.Join(launch.StateDir, "chat.md"), "--input-history-file=" + filepath.Join(launch.StateDir, "input"),
	}
	access := launch.Access.unattended()
	if access.Mode != ModeBypass { // or it says yes to fetching each address that it reads, and commits others' work
		args = append(args, "--no-detect-urls", "--no-suggest-shell-commands", "--no-auto-commits", "--no-dirty-commits")
	}
	if access.Mode == ModeDefault {
		args = append(args, "--chat-mode=ask", "--dry-run")
	}
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	return Command{Args: args}, &aiderReader{}, preparePrompt(promptFile, launch.Instructions)
}

type aiderReader struct{ textReader }

// End looks for aider's own display of an API error, since it exits 0 after one. An answer is followed by a count of its tokens.
func (r *aiderReader) End(code int, errors string) Report {
	report := r.textReader.End(code, errors)
	unanswered := report.Text[strings.LastIndex(report.Text, "\nTokens: ")+1:]
	if found := regexp.MustCompile(`(?m)^litellm\.(\w+Error): .*`).FindAllStringSubmatch(unanswered, -1); found != nil {
		last := found[len(found)-1]
		report.Failure = statusFailure(map[string]int{"RateLimitError": 429, "AuthenticationError": 401}[last[1]], last[0])
	}
	return report
}
