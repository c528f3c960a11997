package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/roles/crewfile"
	"caucus/sessions/policy/fallback"
	"caucus/sessions/policy/loop"
)

func crewPluginsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "plugins", Short: "List the types of agent, built in and from cli.d; none is run", Example: "  caucus crew plugins", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			config, err := readCrew()
			if config == nil {
				return err
			}
			table := [][]string{{"TYPE", "FROM", "STATE"}}
			for _, b := range backend.Batchers() {
				profile := b.Profile()
				state, err := roles.LookPath(profile.Program, os.Environ(), config.Root)
				if _, replaced := config.Plugin(string(profile.CLI)); replaced {
					state = "replaced by a plugin"
				} else if err != nil {
					state = "not installed"
				}
				table = append(table, []string{string(profile.CLI), "built in", state})
			}
			for _, plugin := range config.Plugins {
				state := "available"
				for _, source := range config.Untrusted() {
					if source.Path == plugin.Path {
						state = "not trusted; review it and run `caucus trust`"
					}
				}
				if plugin.Refusal != "" {
					state = "refused: " + plugin.Refusal
				}
				table = append(table, []string{plugin.Name, plugin.Path, state})
			}
			return printTable(table)
		},
	}
}

func crewProbeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "probe [AGENT...]", Short: "Ask every level of every agent for one word, to see which work",
		Example: "  caucus crew probe\n  PROBE_TIMEOUT=60 caucus crew probe DEV",
		RunE: withCrew(validCrew, func(config *crewfile.Config, names []string) error {
			patience := seconds(30 * time.Second)
			if text := os.Getenv("PROBE_TIMEOUT"); text != "" {
				if err := patience.Set(text); err != nil {
					return fmt.Errorf("PROBE_TIMEOUT: %w", err)
				}
			}
			agents, err := config.Find(names...)
			if err != nil {
				return err
			} else if err := ensureTrusted(config.Workspace); err != nil {
				return err
			}
			return probeCrew(config, agents, time.Duration(patience))
		}),
	}
}

func probeCrew(config *crewfile.Config, agents []crewfile.Agent, patience time.Duration) error {
	const atOnce, resultColumn = 4, 3
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	var probes errgroup.Group
	probes.SetLimit(atOnce)
	table := [][]string{{"AGENT", "LEVEL", "TYPE", "RESULT", "DETAIL"}}
	for i, agent := range agents {
		if i > 0 && agents[i-1].Group == agent.Group {
			continue
		}
		for n, level := range agent.Levels {
			row := []string{agent.Group, fmt.Sprint(n, " ", level.Label), level.Type, "", ""}
			table = append(table, row)
			probes.Go(func() error {
				if row[resultColumn], row[resultColumn+1] = probeLevel(ctx, config, agent, n, patience); row[resultColumn] == "FAIL" {
					return errors.New("some levels failed")
				}
				return nil
			})
		}
	}
	failed := probes.Wait()
	return cmp.Or(printTable(table), failed)
}

// probeLevel skips a command, since a script of last resort may page someone.
func probeLevel(ctx context.Context, config *crewfile.Config, agent crewfile.Agent, n int, patience time.Duration) (result, detail string) {
	role := agent.AtLevel(n)
	if agent.Levels[n].Type == string(backend.Plain) {
		return "SKIP", "a command is not run"
	} else if _, err := role.Program(role.Environment(config.Env), config.Root); err != nil {
		return "SKIP", err.Error()
	}
	role.Access, role.Timeout = backend.Access{Mode: backend.ModeDefault, Tools: []backend.Tool{backend.ToolRead}}, patience
	role.Fallback = []roles.Level{{}} // with a level to follow, its CLI gives up sooner
	outcome := (&fallback.Chain{Role: role}).Run(ctx, nil, fallback.Job{
		Prompt: "Reply with the single word OK.\n", Dir: config.Root, Env: config.Env, TrustedRoot: config.TrustedRoot(),
	})
	if outcome.Failure != nil {
		return "FAIL", loop.SecretsOf(agent.Role, config.Env).Replace(outcome.Problem())
	} else if strings.TrimSpace(outcome.Text) == "" {
		return "FAIL", "it gave no answer"
	}
	return "PASS", outcome.Duration.Round(100 * time.Millisecond).String()
}
