// Command caucus is a terminal multiplexer for teams of coding agents.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"caucus/roles/crewfile"
	"caucus/sessions/plain"
)

// release is set by the build of a release.
var release string

func version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, info.Main.Version)
}

// tool is a command that the binary is when it runs under another name, and that has exit codes of its own.
type tool struct {
	binary  string
	command func() *cobra.Command
	code    func(error) exitCode // for an error that is not a failure
}

func tools() []tool {
	return []tool{
		{"crew", crewCommand, func(error) exitCode { return 1 }},
		{"crewmate", meshCommand, meshCode},
		{"design", designCommand, func(error) exitCode { return 1 }},
	}
}

func main() {
	root, code := commandFor(filepath.Base(os.Args[0]), os.Args[1:])
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	err := root.Execute()
	if err == nil {
		return
	}
	if problems, ok := errors.AsType[crewfile.Problems](err); ok {
		printProblems(problems)
	} else if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, root.Name()+":", plain.Line(message))
	}
	if known, ok := errors.AsType[*failure](err); ok {
		os.Exit(int(known.Code))
	}
	os.Exit(int(code(err)))
}

// commandFor returns what the binary is under a name, and how its errors become exit codes.
func commandFor(name string, args []string) (*cobra.Command, func(error) exitCode) {
	first := firstOrEmpty(args)
	for _, t := range tools() {
		if t.binary == name && first != sessionProcessName {
			root := t.command()
			root.Use = name + strings.TrimPrefix(root.Use, root.Name())
			return root, t.code
		}
	}
	root, code := rootCommand(), codeOf
	for _, t := range tools() {
		cmd := t.command()
		if root.AddCommand(cmd); cmd.Name() == first {
			code = t.code
		}
	}
	return root, code
}

func rootCommand() *cobra.Command {
	root := startCommand()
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
