package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/roles/crewfile"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/sessions/policy/loop"
	"caucus/worktree"
)

func crewStartCommand(options *loop.Options) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use: "start [AGENT...]", Short: "Start agents, or all of them, and return while they run",
		Example: "  caucus crew start\n  caucus crew start QA DEV\n  caucus crew start --wait",
		RunE: withCrew(validCrew, func(config *crewfile.Config, names []string) error {
			if wait && config.Audit == nil {
				return errors.New("--wait is for an audit, which has an end; `caucus crew monitor` watches other crews")
			} else if err := startAndTell(config, names, *options); err != nil || !wait {
				return err
			}
			return waitForAudit(config)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "show an audit's progress until it ends; exit 0 if it is complete, 2 on deadlock")
	return cmd
}

func crewRestartCommand(options *loop.Options) *cobra.Command {
	return &cobra.Command{
		Use: "restart [AGENT...]", Short: "Start agents afresh, at level 0 and with the configuration as it is now", Example: "  caucus crew restart DEV",
		RunE: withCrew(validCrew, func(config *crewfile.Config, names []string) error {
			options.Restart = true
			return startAndTell(config, names, *options)
		}),
	}
}

func startAndTell(config *crewfile.Config, names []string, options loop.Options) error {
	if _, err := config.Find(names...); err != nil {
		return err
	} else if err := ensureTrusted(config.Workspace); err != nil {
		return err
	}
	started, notes, err := startCrew(config, names, options)
	if err != nil {
		return err
	}
	if printProblems(notes); len(started) == 0 {
		fmt.Println("Already running; `caucus crew restart` applies a changed configuration.")
	} else {
		fmt.Printf("Started %s. `caucus crew monitor` watches, and `caucus crew stop` stops.\n", strings.Join(started, ", "))
	}
	return nil
}

func crewStopCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop [AGENT...]", Short: "Stop agents, or all of them, with everything that they started", Example: "  caucus crew stop\n  caucus crew stop QA",
		RunE: withCrew(findCrew, func(config *crewfile.Config, names []string) error {
			stopped, err := stopCrew(config, names)
			if err == nil && len(stopped) == 0 {
				fmt.Println("Nothing to stop.")
			} else if err == nil {
				fmt.Printf("Stopped %s.\n", plain.Line(strings.Join(stopped, ", ")))
			}
			return err
		}),
	}
}

// oneAgent returns how the agent of that name stands.
func oneAgent(config *crewfile.Config, name string) (loop.AgentStatus, error) {
	status, err := statusOfCrew(config)
	if err != nil {
		return loop.AgentStatus{}, err
	}
	chosen, err := status.choose(config, []string{name})
	if err != nil {
		return loop.AgentStatus{}, err
	} else if len(chosen) > 1 {
		return loop.AgentStatus{}, fmt.Errorf("%s is %d agents; name one, such as %s", name, len(chosen), chosen[0].Name)
	}
	return chosen[0], nil
}

func crewMergeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "merge AGENT", Short: "Merge the work in an agent's worktree into your branch", Example: "  caucus crew merge DEV", Args: cobra.ExactArgs(1),
		RunE: withCrew(findCrew, func(config *crewfile.Config, args []string) error {
			agent, err := oneAgent(config, args[0])
			switch {
			case err != nil:
				return err
			case agent.Tree == nil:
				return fmt.Errorf("%s has not worked in a worktree, so there is nothing to merge", agent.Name)
			case agent.PID != 0:
				return fmt.Errorf("%[1]s is in the middle of a run; wait for its end, or run `caucus crew stop %[1]s`", agent.Name)
			}
			return mergeTree(*agent.Tree)
		}),
	}
}

// mergeTree lands a worktree's work if it merges cleanly and passes the project's check.
func mergeTree(tree worktree.Tree) error {
	p, err := loadProject()
	if err != nil {
		return err
	} else if p.repo == nil {
		return worktree.ErrNotRepository
	} else if err := p.ensureTrust(); err != nil {
		return errors.New(err.Error()) // its exit code is not one of crew's
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	result, err := p.repo.Merge(ctx, tree, sessions.MergeOptions(p.config.Worktree, os.Environ()))
	if err != nil {
		return err
	} else if !result.Merged {
		if fmt.Fprint(os.Stderr, bullets(result.Conflicts)); result.CheckOutput != "" {
			fmt.Fprintln(os.Stderr, result.CheckOutput)
		}
		return errors.New(result.Reason)
	}
	fmt.Printf("Merged %s as %.12s.\n", plain.Line(tree.Branch), result.Commit)
	return nil
}

func crewServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve --mcp", Short: "Serve the crew_* and design_* tools to an MCP client, on standard input and output", Args: cobra.NoArgs,
		Example: "  claude mcp add crew -- caucus crew serve --mcp",
		Run: func(*cobra.Command, []string) {
			const instructions = "Starts, stops and reports on the supervised agents of the project in the current directory."
			mcpserver.NewMCP("crew", version(), instructions, append(crewTools(), designTools()...)).Serve(os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().Bool("mcp", true, "speak MCP, which is the only protocol")
	return cmd
}

// crewTool makes a tool that needs the configuration as load reads it.
func crewTool[In, Out any](name, description string, load func() (*crewfile.Config, error), run func(*crewfile.Config, In) (Out, error)) mcpserver.Tool {
	return mcpserver.Define(name, description, func(_ *mcpserver.Call, in In) (out Out, err error) {
		config, err := load()
		if err != nil {
			return out, err
		}
		return run(config, in)
	})
}

func crewTools() []mcpserver.Tool {
	type started struct {
		Started []string `json:"started"`
		Notes   []string `json:"notes"`
	}
	type stopped struct {
		Stopped []string `json:"stopped"`
	}
	return []mcpserver.Tool{
		crewTool("crew_status", "Each agent's state, fallback level, last output and denied commands.", findCrew,
			func(config *crewfile.Config, _ struct{}) (crewStatus, error) { return fullStatusOfCrew(config) }).ReadOnly(),
		crewTool("crew_report", "Each agent's runs and errors, and the files in which their work conflicts.", findCrew,
			func(config *crewfile.Config, _ struct{}) (loop.Report, error) { return reportOfCrew(config) }).ReadOnly(),
		crewTool("crew_cost", "Each agent's tokens and dollars. What a CLI does not report is null.", findCrew,
			func(config *crewfile.Config, _ struct{}) (crewCost, error) { return costOfCrew(config) }).ReadOnly(),
		crewTool("crew_start", "Start agents. They go on running after this returns.", validCrew, func(config *crewfile.Config, in crewAgents) (started, error) {
			names, notes, err := startCrew(config, in.Agents, loop.Options{})
			return started{append([]string{}, names...), notes.Lines()}, err
		}),
		crewTool("crew_stop", "Stop agents, with everything that they started.", findCrew, func(config *crewfile.Config, in crewAgents) (stopped, error) {
			names, err := stopCrew(config, in.Agents)
			return stopped{append([]string{}, names...)}, err
		}),
	}
}
