package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
	"caucus/term"
)

// opening holds the flags of the commands that open a session on this terminal.
type opening struct {
	prefix string
	detach bool
}

const envPrefix = "CAUCUS_PREFIX"

func (o *opening) addPrefixFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.prefix, "prefix", "", "the letter of the prefix key, such as b for Ctrl-B (or "+envPrefix+")")
}

func (o *opening) addFlags(cmd *cobra.Command) {
	o.addPrefixFlag(cmd)
	cmd.Flags().BoolVar(&o.detach, "detach", false, "run with no terminal, and print the session's id")
}

// check finds what would stop the terminal from attaching, before anything has started. It returns the prefix that was asked for, if one was.
func (o *opening) check() (prefix roles.Prefix, err error) {
	if text := cmp.Or(o.prefix, os.Getenv(envPrefix)); text != "" {
		if prefix, err = roles.ParsePrefix(text); err != nil {
			return "", err
		}
	}
	if !o.detach && (!hasTerminal() || os.Getenv("TERM") == "dumb") {
		return "", &failure{exitEnvironment, "this needs a terminal; run it in one, or start a session without one using --detach"}
	}
	return prefix, nil
}

// open starts a session process, and attaches to it or prints its id.
func (o *opening) open(b boot) (err error) {
	if b.Prefix, err = o.check(); err != nil {
		return err
	}
	if !o.detach {
		b.Start.Size = terminalSize()
	}
	if err := b.launch(); err != nil {
		return err
	}
	if o.detach {
		fmt.Println(b.ID)
		return nil
	}
	return attach(b.ID, b.Prefix)
}

func startCommand() *cobra.Command {
	var (
		o         opening
		start     sessions.Start
		cli, grid string
	)
	cmd := &cobra.Command{
		Use:   "caucus",
		Short: "A terminal multiplexer for teams of coding agents",
		Long:  "caucus starts a session in the current git repository, with a main agent that can start and drive others.",
		Example: "  caucus\n  caucus --roles architect,reviewer --topic \"new parser\"\n  caucus --agent-cli codex --prefix b\n" +
			"  caucus demo    # needs no account",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			start.MainCLI = backend.CLI(cli)
			start.Roles = slices.DeleteFunc(start.Roles, func(name string) bool { return strings.TrimSpace(name) == "" })
			if grid != "" {
				if start.Grid, err = term.ParseGridKind(grid); err != nil {
					return err
				}
			}
			return startSession(&o, start, cmd.Flags().NFlag() == 0)
		},
	}
	cmd.Flags().StringSliceVar(&start.Roles, "roles", nil, "roles to start beside main")
	cmd.Flags().StringVar(&cli, "agent-cli", "", "the CLI of the main agent: one of "+backend.AgentNames())
	cmd.Flags().StringVar(&start.Topic, "topic", "", "what the session is about, for the status line and the list of sessions")
	cmd.Flags().StringVar(&grid, "grid", "", "the terminal emulator: native or vt10x")
	o.addFlags(cmd)
	return cmd
}

func startSession(o *opening, start sessions.Start, bare bool) error {
	p, err := openProject(".")
	if err != nil {
		return err
	}
	for _, name := range start.Roles {
		if _, err := p.config.Find(name); err != nil {
			return err
		}
	}
	prefix, err := o.check()
	if err != nil {
		return err
	}
	if live, _ := liveIn(p.repo); len(live) > 0 {
		newest := live[len(live)-1]
		fmt.Fprintf(os.Stderr, "This repository already has a live session; `caucus attach %s` joins it.\n", newest)
		if bare {
			switch ask("Attach to it, start a new one, or quit? [A/n/q] ") {
			case "", "a", "attach":
				return attach(newest, prefix)
			case "n", "new":
			default:
				return nil
			}
		}
	}
	if err := p.ensureTrust(); err != nil {
		return err
	}
	if _, err := start.Team(sessions.Options{Repo: p.repo, Config: p.config, Env: os.Environ()}); err != nil {
		return suggestAgents(err)
	}
	return o.open(boot{ID: sessions.NewID(), Root: p.repo.Root, Home: p.repo.Home, Start: start})
}

// suggestAgents adds the other ways out to the error of a missing CLI.
func suggestAgents(err error) error {
	missing, ok := errors.AsType[*roles.NotInstalledError](err)
	if !ok {
		return err
	}
	for _, b := range backend.Agents() {
		if _, notFound := roles.LookPath(b.Profile().Program, os.Environ(), ""); notFound == nil && missing.Profile.CLI == backend.Claude {
			return fmt.Errorf("%w, use `--agent-cli %s`, or try `caucus demo`", err, b.Profile().CLI)
		}
	}
	return fmt.Errorf("%w, or try `caucus demo`, which needs no agent or account", err)
}

func resumeCommand() *cobra.Command {
	var o opening
	cmd := &cobra.Command{
		Use: "resume ID", Short: "Bring back a session that has ended, with its team and their conversations", Args: cobra.MaximumNArgs(1),
		Example: "  caucus sessions\n  caucus resume 01JH8Q2V7K3M5N6P8R9S0T1V2W",
		RunE: func(_ *cobra.Command, args []string) error {
			store, repo, err := storedSession(args)
			if err != nil {
				return err
			}
			summary, err := store.Summary()
			if err != nil {
				return err
			}
			// It works in the checkout that it began in, unless the repository has moved.
			p, err := openProject(summary.RepoPath)
			if p.repo == nil || p.repo.CommonDir != repo.CommonDir {
				p, err = openProject(repo.Root)
			}
			if err != nil {
				return err
			}
			if err := p.ensureTrust(); err != nil {
				return err
			}
			return o.open(boot{ID: store.ID, Root: p.repo.Root, Home: p.repo.Home, Resume: true})
		},
	}
	o.addFlags(cmd)
	return cmd
}
