// Package backend knows the agent CLIs: how to start each one for a role, and
// how to read its hooks, its screen and its transcript. No vendor's flag or
// wording appears outside it.
//
// A backend holds no state. It configures one process through arguments, the
// environment and files in Launch.StateDir, and never edits the user's settings.
package backend

import (
	"context"
	"fmt"
	"strings"
	"time"

	"caucus/term"
)

// CLI names an agent CLI.
type CLI string

// CLIs that are not a vendor's.
const (
	Plain    CLI = "command"  // any program, named by a role's command
	Scripted CLI = "scripted" // the agent behind the demo and the tests
)

// ServerName is what agents call the session's MCP server.
const ServerName = "caucus"

// Backend adapts one agent CLI.
type Backend interface {
	Profile() Profile
	// Command returns what starts the CLI. It may write to launch.StateDir.
	Command(launch Launch) (Command, error)
	// Mapping says, in one line, which of the CLI's settings stand for access.
	Mapping(access Access) string
	// Decode reads one hook payload.
	Decode(payload []byte) (Signal, error)
	// Look reads the screen.
	Look(screen term.TextScreen) Sight
	// Meter adds one line of a transcript to tally.
	Meter(tally *Tally, line []byte)
	// Diagnose explains a turn that failed without a hook. shown is the turn's output.
	Diagnose(transcript, shown string) Failure
}

// Profile holds the fixed facts about a CLI.
type Profile struct {
	CLI     CLI
	Program string // looked up on PATH; empty for this binary
	Install string // the command that installs it
	// Checked is the version that the backend was checked against.
	Checked Version
	// Lacks lists the signals that an older version does not give, and what stands in for them.
	Lacks func(Version) []string
	// Markers are the variables by which the CLI tells its children that they run inside it.
	Markers []string
	// Provider holds the prefixes of the variables that give its provider's key, address or model.
	// It is empty for a CLI that takes any provider's.
	Provider []string
	// ReportsCost is set when a headless run says what it cost in dollars.
	ReportsCost bool
	// HeadlessOnly is set for one that cannot be an interactive panel.
	HeadlessOnly bool
	// Unconfined is set when nothing can keep it from writing files.
	Unconfined bool
	// Interrupt ends a turn; ClearDraft empties a composer that holds text.
	Interrupt, ClearDraft string
	// EnterDelay is how long after a paste the CLI begins to take Enter as a key.
	EnterDelay time.Duration
	// EntersPileUp is set when two Enters that the CLI reads together submit the draft twice.
	// It redraws after each one that it has read, so another is safe only once it has.
	EntersPileUp bool
	// Commands maps the local commands that a tool may send to the CLI's own spelling.
	Commands map[LocalCommand]string
	// BareCommands is set when only its completion list runs those, so that no space may follow one.
	BareCommands bool
}

// LocalCommand is a slash command that is no task, and widens nothing.
type LocalCommand string

// The local commands.
const (
	Compact LocalCommand = "/compact"
	Clear   LocalCommand = "/clear"
	Login   LocalCommand = "/login"
)

// Launch describes one start of an agent.
type Launch struct {
	Access       Access
	Model        string
	Instructions string   // added to the CLI's system prompt
	Conversation string   // the one to continue, if any
	Version      Version  // zero when the CLI would not say
	Wary         bool     // nobody has vouched for Dir, so its files must not configure the CLI
	Impatient    bool     // another level can take over, so the CLI should not spend minutes on retries
	Env          []string // what the process inherits
	Configured   []string // the names in Env that the role itself sets
	Dir          string
	StateDir     string   // private to the panel, and kept across restarts
	Hook         []string // posts its standard input to the session, and prints the reply
	MCP          []string // serves the session's tools; nil for a sub-agent
	CommitDirs   []string // set in the panel's own worktree: what a commit writes to
	ReadDirs     []string // hold long prompts and results
	TrustedRoot  string   // the repository, if the user has trusted it
}

// Command is what a backend adds to its program.
type Command struct {
	Args []string
	Env  []string
	// Watch, if set, runs beside the process and delivers the signals of a CLI that has no hooks.
	Watch func(ctx context.Context, deliver func(Signal))
	// GiveUp, if set, gets each line of a headless run's standard error. A Failure from it ends the run.
	GiveUp func(line string) *Failure
}

// Agents lists the vendors' CLIs.
func Agents() []Backend {
	return []Backend{
		claude{},
		codex{},
		gemini{},
		opencode{},
	}
}

// For returns the backend of a CLI, in any letter case.
func For(cli CLI) (Backend, error) {
	for _, b := range append(Batchers(), plain{}, scripted{}) {
		if strings.EqualFold(string(b.Profile().CLI), strings.TrimSpace(string(cli))) {
			return b, nil
		}
	}
	return nil, fmt.Errorf("unknown agent CLI %q; use one of %s", cli, AgentNames())
}

// AgentNames lists the CLIs that can be a panel, for messages and help.
func AgentNames() string {
	var names []string
	for _, b := range Agents() {
		names = append(names, string(b.Profile().CLI))
	}
	return strings.Join(names, ", ")
}

// Getenv returns the last value that env gives name.
func Getenv(env []string, name string) string {
	value := ""
	for _, entry := range env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}
