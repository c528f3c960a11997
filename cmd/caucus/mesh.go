package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/mcpserver/crewmate"
	"caucus/roles/backend"
	"caucus/roles/card"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/sessions/policy/mesh"
	"caucus/sessions/policy/mesh/mailbox"
)

// The exit codes of the mesh, beside exitUser.
const (
	exitNotCompleted exitCode = 1
	exitNoResult     exitCode = 124
)

func meshCode(err error) exitCode {
	if errors.Is(err, mesh.ErrNoResult) {
		return exitNoResult
	} else if codeOf(err) == exitUser {
		return exitUser
	}
	return exitNotCompleted
}

func meshCommand() *cobra.Command {
	cmd := commandGroup("mesh", "Hand tasks to pools of headless workers, through a mailbox of files",
		meshInitCommand(), meshDoctorCommand(), meshListCommand(), meshUpCommand(), meshSendCommand(), meshCancelCommand(), meshStatusCommand(),
		meshTailCommand(), meshWatchCommand(), meshContextCommand(), meshInstallCommand(), meshMCPCommand(), meshRunCommand(),
	)
	cmd.Long = cmd.Short + ".\nThe mailbox is ~/.crewmate, or $" + mailbox.EnvHome + "."
	cmd.Example = "  caucus mesh init\n  caucus mesh send codex-worker \"Find dead code in src/\""
	return cmd
}

// withMailbox runs a command on the user's mailbox.
func withMailbox(run func(home mailbox.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		home, err := mailbox.FindHome()
		if err != nil {
			return err
		}
		return run(home, args)
	}
}

// takes accepts from least to most arguments, and shows the usage otherwise.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s; quote text that has spaces", cmd.UseLine())
		}
		return nil
	}
}

// meshNote tells the user something beside a command's output.
func meshNote(text string) { fmt.Fprintln(os.Stderr, "[mesh]", plain.Line(text)) }

const noAgents = "There are no workers yet; `caucus mesh init` adds the built-in ones."

func meshInitCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Add the built-in workers; files that exist are kept", Args: cobra.NoArgs,
		Long: "Add the built-in workers; files that exist are kept.\n\nFor a worker of your own, write ~/.crewmate/NAME/" + card.File + ", and beside it if you like " + card.ConfigFile + ":\n\n" +
			`  {"description": "Says it back", "cliCommand": ["echo", "{prompt}"]}` + "\n" + `  {"poolSize": 3, "timeoutMs": 300000}`,
		Example: "  caucus mesh init",
		RunE: withMailbox(func(home mailbox.Home, _ []string) error {
			for _, worker := range card.BuiltIn() {
				box := mailbox.Box{Home: home, Agent: worker.Name}
				if err := box.Create(); err != nil {
					return err
				}
				wrote, err := worker.Seed(box.Dir())
				if err != nil {
					return err
				}
				fmt.Println(map[bool]string{true: "Wrote", false: "Kept "}[wrote], plain.Line(filepath.Join(box.Dir(), card.File)))
			}
			fmt.Println("`caucus mesh doctor` says which workers are ready.")
			return nil
		}),
	}
}

// agentsCommand makes a command that prints a row for each worker.
func agentsCommand(name, short string, heading []string, row func(mesh.Agent) []string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, Example: fmt.Sprintf("  caucus mesh %[1]s\n  caucus mesh %[1]s --json", name)}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withMailbox(func(home mailbox.Home, _ []string) error {
		agents, err := mesh.Agents(home, os.Environ())
		if err != nil {
			return err
		}
		return printRows(agents, *asJSON, noAgents, heading, row)
	})
	return cmd
}

func readiness(agent mesh.Agent) string {
	if agent.Ready {
		return "ready"
	}
	return "not ready"
}

func meshDoctorCommand() *cobra.Command {
	return agentsCommand("doctor", "Say which workers are ready, and what the others lack", []string{"AGENT", "PROGRAM", "STATE"}, func(a mesh.Agent) []string {
		state := readiness(a)
		if !a.Ready {
			state += ": " + a.Reason
		}
		if !strings.Contains(state, a.SetupHint) {
			state += " (" + a.SetupHint + ")"
		}
		return []string{a.Name, cmp.Or(a.Binary, "-"), state}
	})
}

func meshListCommand() *cobra.Command {
	heading := []string{"AGENT", "MODEL", "STATE", "ACCESS", "QUEUED", "RUNNING", "DESCRIPTION"}
	return agentsCommand("list", "List the workers, with what each may do and its load", heading, func(a mesh.Agent) []string {
		var access []string
		for _, mode := range a.Modes {
			access = append(access, string(mode))
		}
		if a.Unrestricted {
			access = []string{"unrestricted"}
		}
		return []string{
			a.Name, cmp.Or(a.Model, "-"), readiness(a), cmp.Or(strings.Join(access, ","), "-"),
			fmt.Sprint(a.Load.Queued), fmt.Sprintf("%d/%d", a.Load.Claimed, a.Load.PoolSize), cmp.Or(a.Description, a.Reason),
		}
	})
}

func meshStatusCommand() *cobra.Command {
	type row struct {
		Agent string `json:"agent"`
		mailbox.Counts
		Pools []string `json:"pools"`
	}
	cmd := &cobra.Command{Use: "status [AGENT]", Short: "Count the tasks at each stage, and name the pools' sessions", Args: takes(0, 1), Example: "  caucus mesh status"}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withMailbox(func(home mailbox.Home, args []string) error {
		boxes, err := home.Boxes(firstOrEmpty(args))
		rows := []row{}
		for _, box := range boxes {
			counts, failed := box.Count()
			pools := []string{}
			for _, pid := range box.Pools() {
				pools = append(pools, cmp.Or(box.Session(pid), fmt.Sprintf("crewmate:%d", pid)))
			}
			rows, err = append(rows, row{box.Agent, counts, pools}), cmp.Or(err, failed)
		}
		if err != nil {
			return err
		}
		return printRows(rows, *asJSON, noAgents, []string{"AGENT", "INBOX", "CLAIMED", "OUTBOX", "DONE", "POOLS"}, func(r row) []string {
			return []string{r.Agent, fmt.Sprint(r.Inbox), fmt.Sprint(r.Claimed), fmt.Sprint(r.Outbox), fmt.Sprint(r.Done), cmp.Or(strings.Join(r.Pools, " "), "-")}
		})
	})
	return cmd
}

func meshInstallCommand() *cobra.Command {
	var inProject, force, uninstall bool
	cmd := &cobra.Command{
		Use: "install-claude-agent", Short: "Give Claude Code a sub-agent that delegates to the mesh", Args: cobra.NoArgs,
		Example: "  caucus mesh install-claude-agent\n  caucus mesh install-claude-agent --project --uninstall",
		RunE: func(*cobra.Command, []string) error {
			base, err := homeDir()
			if inProject {
				base, err = os.Getwd()
			}
			if err != nil {
				return err
			}
			return installRouter(backend.ClaudeAgentPath(base, card.RouterFile), force, uninstall)
		},
	}
	cmd.Flags().Bool("global", false, "for all your projects (the default)")
	cmd.Flags().BoolVar(&inProject, "project", false, "for the current folder only")
	cmd.Flags().BoolVar(&force, "force", false, "replace or remove the file even if it has been changed")
	cmd.Flags().BoolVar(&uninstall, "uninstall", false, "remove it")
	cmd.MarkFlagsMutuallyExclusive("global", "project")
	return cmd
}

func installRouter(path string, force, uninstall bool) error {
	present, err := os.ReadFile(path)
	absent := errors.Is(err, fs.ErrNotExist)
	done := "Installed"
	switch {
	case err != nil && !absent:
	case !absent && string(present) != card.Router && !force:
		err = fmt.Errorf("%s is not as caucus writes it, so it was kept; add --force to lose it", path)
	case uninstall && absent:
		done, err = "There is no", nil
	case uninstall:
		done, err = "Removed", os.Remove(path)
	default:
		err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), renameio.WriteFile(path, []byte(card.Router), 0o600))
	}
	if err == nil {
		fmt.Println(done, plain.Line(path))
	}
	return err
}

func meshMCPCommand() *cobra.Command {
	return &cobra.Command{
		Use: "mcp", Short: "Serve the mesh's tools over MCP on standard input and output", Args: cobra.NoArgs,
		Example: "  claude mcp add crewmate -- caucus mesh mcp",
		RunE: withMailbox(func(home mailbox.Home, _ []string) error {
			sender, err := senderHere(home)
			if err != nil {
				return err
			}
			// A signal ends the input, so that the tasks of waiting calls are cancelled.
			input, feed := io.Pipe()
			context.AfterFunc(interruption(), func() { feed.Close() })
			go func() {
				_, _ = io.Copy(feed, os.Stdin)
				feed.Close()
			}()
			mcpserver.NewMCP("crewmate", version(), crewmate.Instructions, crewmate.Tools(sender)).Serve(input, os.Stdout)
			return nil
		}),
	}
}

// meshTools lets a team's main panel send tasks, which run in its checkout.
func meshTools(engine *sessions.Engine) []mcpserver.Tool {
	home, _ := mailbox.FindHome() // no session starts without a home
	return crewmate.Tools(mesh.Sender{Home: home, Dir: engine.Repo.Root, Env: os.Environ(), StartPool: startPool})
}
