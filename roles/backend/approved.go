package backend

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// This file reads auto_approve, which is in Claude Code's syntax, for the CLIs that have another.
// A rule with no equivalent, such as one for a path, approves nothing there.

const (
	// plainChar is a character of a command that neither quotes, substitutes, redirects nor matches files.
	plainChar = `[\w ./:=@%+,^~-]`
	// gitReads matches git's read commands. The one flag that makes them write is gitWriteFlag.
	// Gemini CLI refuses a pattern with a quantifier after a group.
	gitReads     = `git (?:status|log|diff|show|blame|rev-parse|ls-files|merge-base)(?: ` + plainChar + `*|)`
	gitWriteFlag = "--output"
)

// approves reports whether every use of tool runs unasked.
func (a Access) approves(tool Tool) bool { return slices.Contains(a.AutoApprove, string(tool)) }

// servers lists the role's MCP servers, each with the one tool that the role names, or "" for all.
func (a Access) servers() (grants []serverGrant) {
	for _, tool := range a.Tools {
		if name, ok := strings.CutPrefix(strings.TrimSuffix(string(tool), "__*"), serverPrefix); ok && tool != AnyServer {
			server, one, _ := strings.Cut(name, "__")
			grants = append(grants, serverGrant{server, one, a.approves(tool) || a.approves(Tool(serverPrefix+server))})
		}
	}
	return grants
}

type serverGrant struct {
	server, tool string
	approved     bool
}

// approvedCommands are the shell commands that run unasked, besides gitReads.
type approvedCommands struct {
	prefixes []string // whole words, which any arguments may follow
	exact    []string
}

func commandsFor(launch Launch) (approved approvedCommands) {
	if launch.CommitDirs != nil && launch.Access.CanWrite() {
		approved.prefixes = []string{"git add", "git commit"}
	}
	for _, rule := range launch.Access.AutoApprove {
		command, isShell := strings.CutPrefix(strings.TrimSuffix(rule, ")"), string(ToolBash)+"(")
		switch prefix := strings.TrimSuffix(strings.TrimSuffix(command, ":*"), " *"); {
		case !isShell || prefix == "" || strings.Contains(prefix, "*"):
		case prefix != command:
			approved.prefixes = append(approved.prefixes, prefix)
		default:
			approved.exact = append(approved.exact, command)
		}
	}
	return approved
}

// cover reports whether a command line is nothing but approved commands joined by &&:
// no pipe, redirection, substitution or pattern.
func (c approvedCommands) cover(line string) bool {
	if slices.Contains(c.exact, line) {
		return true
	}
	// A cut inside quotes leaves them unbalanced, which does not match.
	literal := regexp.MustCompile(`^(?:` + plainChar + `|'[^']*'|"[^"$\\` + "`" + `]*")+$`)
	read := regexp.MustCompile("^" + gitReads + "$")
	for command := range strings.SplitSeq(line, "&&") {
		if !literal.MatchString(command) {
			return false
		}
		words, _ := shellquote.Split(command) // its quotes are balanced
		command = shellquote.Join(words...)
		starts := func(prefix string) bool { return strings.HasPrefix(command+" ", prefix+" ") }
		reads := read.MatchString(strings.Join(words, " ")) && !strings.Contains(command, gitWriteFlag)
		if !reads && !slices.Contains(c.exact, command) && !slices.ContainsFunc(c.prefixes, starts) {
			return false
		}
	}
	return true
}
