package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"caucus/roles/crewfile"
	"caucus/sessions/plain"
	"caucus/sessions/policy/audit"
	"caucus/sessions/policy/loop"
)

func crewCommand() *cobra.Command {
	var options loop.Options
	cmd := &cobra.Command{
		Use: "crew", Short: "Run agents in a supervised loop, each with a fallback chain", Version: version(),
		Example: "  caucus crew init\n  caucus crew start\n  caucus crew monitor",
		Args:    cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().BoolVar(&options.NoWatchdog, "no-watchdog", false, "start agents without the watchdog")
	cmd.PersistentFlags().Var((*seconds)(&options.CheckInterval), "check-interval", "how often the watchdog looks at the agents that start")
	cmd.AddCommand(
		crewInitCommand(), crewValidateCommand(), crewStartCommand(&options), crewRestartCommand(&options), crewStopCommand(),
		crewStatusCommand(), crewMonitorCommand(), crewPsCommand(), crewLogsCommand(), crewReportCommand(), crewCostCommand(),
		crewEditCommand(), crewContextCommand(), crewMergeCommand(), crewPluginsCommand(), crewProbeCommand(), crewServeCommand(), versionCommand(),
	)
	return cmd
}

// seconds is a flag for a time.
type seconds time.Duration

func (s *seconds) String() string { return fmt.Sprint(time.Duration(*s).Seconds()) }
func (s *seconds) Type() string   { return "seconds" }

func (s *seconds) Set(text string) error {
	span, err := time.ParseDuration(text + "s")
	if *s = seconds(span); err != nil || span <= 0 {
		return errors.New("give a number of seconds above 0")
	}
	return nil
}

// readCrew reads the configuration for the current directory, whatever its problems.
func readCrew() (*crewfile.Config, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	return crewfile.Load(home, ".", os.Environ())
}

// findCrew is readCrew for a command that must work on running agents even after their file was broken or removed.
func findCrew() (*crewfile.Config, error) {
	config, err := readCrew()
	if config == nil {
		return nil, err
	} else if _, missing := os.Stat(crewSession(config).idPath()); missing == nil {
		return config, nil
	} else if err == nil && len(config.Agents) == 0 {
		err = config.Problems.Err(crewfile.Fatal)
	}
	return config, err
}

// validCrew is readCrew for a command that acts on what the configuration says.
func validCrew() (*crewfile.Config, error) {
	config, err := readCrew()
	if err != nil {
		return nil, err
	}
	return config, config.Problems.Err(crewfile.Fatal)
}

// withCrew makes the RunE of a command that needs the configuration as load reads it.
func withCrew(load func() (*crewfile.Config, error), run func(*crewfile.Config, []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		config, err := load()
		if err != nil {
			return err
		}
		return run(config, args)
	}
}

func crewValidateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate", Short: "Check the configuration, and list every problem with its line", Example: "  caucus crew validate", Args: cobra.NoArgs,
		RunE: withCrew(readCrew, func(config *crewfile.Config, _ []string) error {
			problems := slices.Concat(config.Problems, config.Check(config.Agents, crewfile.Note), audit.Check(config, crewfile.Note))
			if err := problems.Err(crewfile.Flaw); err != nil {
				return err
			}
			printProblems(problems)
			fmt.Printf("%s is valid: %s\n", plain.Line(config.Path), plain.Count(len(config.Agents), "agent"))
			if refuseUntrusted(config.Workspace) != nil {
				fmt.Println("It is not trusted yet: `caucus crew start` will ask, or run `caucus trust`.")
			}
			return nil
		}),
	}
}
