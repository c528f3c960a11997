// Command caucus is a terminal multiplexer for teams of coding agents.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/roles"
	"caucus/sessions"
	"caucus/worktree"
)

// release is set by the build of a release.
var release string

func version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, info.Main.Version)
}

func main() {
	if err := rootCommand().Execute(); err != nil {
		if message := err.Error(); message != "" {
			fmt.Fprintln(os.Stderr, "caucus:", oneLine(message))
		}
		os.Exit(int(codeOf(err)))
	}
}

func rootCommand() *cobra.Command {
	root := startCommand()
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		attachCommand(), stopCommand(), resumeCommand(), sessionsCommand(), gcCommand(), ctlCommand(), eventsCommand(),
		initCommand(), doctorCommand(), trustCommand(), roleCommand(), demoCommand(), versionCommand(),
		mcpServeCommand(), signalCommand(), sessionProcessCommand(), scriptedAgentCommand(),
	)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  caucus version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("caucus", version()) },
	}
}

// exitCode is what kind of failure ended the program.
type exitCode int

const (
	exitBug         exitCode = 1
	exitUser        exitCode = 2
	exitEnvironment exitCode = 3
	exitDamaged     exitCode = 4
)

// failure is an error whose exit code does not follow from its type.
type failure struct {
	Code    exitCode `json:"code"`
	Message string   `json:"message"`
}

func (f *failure) Error() string { return f.Message }

func codeOf(err error) exitCode {
	var (
		known   *failure
		damaged *sessions.DamagedError
		missing *roles.NotInstalledError
		file    *os.PathError
	)
	switch {
	case errors.As(err, &known):
		return known.Code
	case errors.As(err, &damaged):
		return exitDamaged
	case errors.As(err, &missing), errors.As(err, &file), errors.Is(err, worktree.ErrNoGit), errors.Is(err, mcpserver.ErrGone):
		return exitEnvironment
	}
	return exitUser
}

// oneLine makes text that may come from an agent or a file safe to print in a message or a table.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
