package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"caucus/roles/card"
	"caucus/sessions/plain"
	"caucus/sessions/policy/mesh"
	"caucus/sessions/policy/mesh/mailbox"
)

func senderHere(home mailbox.Home) (mesh.Sender, error) {
	dir, err := os.Getwd()
	return mesh.Sender{Home: home, Dir: dir, Env: os.Environ(), StartPool: startPool}, err
}

func meshSendCommand() *cobra.Command {
	var (
		request mailbox.Request
		mode    string
	)
	cmd := &cobra.Command{
		Use: "send AGENT PROMPT", Short: "Run a task and print its result as JSON; starts a pool if none runs", Args: takes(2, 2),
		Long: "Run a task and print its result as JSON, with progress on standard error. A pool is started if none runs.\n" +
			"With - as the prompt, it is read from standard input.\n\n" +
			"Exit codes: 0 completed, 1 any other result, 2 wrong usage or a worker that is not ready, 124 no result in time.",
		Example: "  caucus mesh send gemini-worker \"Audit src/ for dead code\" --timeout=120000\n  git diff | caucus mesh send codex-worker -\n" +
			"  caucus mesh send claude-worker --new-context \"Read src/auth/\"\n  caucus mesh send claude-worker --context=ctx_a3k7m2p9 \"Now check the expiry\"",
	}
	flags := cmd.Flags()
	flags.Int64Var((*int64)(&request.Timeout), "timeout", 0, "the limit on the run, in `ms` (default: the worker's timeoutMs)")
	flags.StringVar(&request.Place.Dir, "cwd", "", "the `folder` to run in (default: this one)")
	flags.StringVar(&mode, "mode", "", "read-only (the default), or write if the worker's card allows it")
	flags.StringVar((*string)(&request.Context), "context", "", "continue the conversation with this `id`")
	flags.BoolVar(&request.NewContext, "new-context", false, "start a conversation; the result has its contextId")
	flags.StringVar(&request.OwnerHint, "owner-hint", "", "a `label` for the new conversation")
	flags.Int64Var((*int64)(&request.TTL), "ttl-ms", 0, "how long the new conversation may lie idle, in `ms` (default: 30 minutes)")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; put -- before a prompt that begins with -, or see `%s --help`", err, cmd.CommandPath())
	})
	cmd.RunE = withMailbox(func(home mailbox.Home, args []string) error {
		if flags.Changed("timeout") && request.Timeout == 0 || flags.Changed("ttl-ms") && request.TTL == 0 {
			return errors.New("--timeout and --ttl-ms are milliseconds, above 0")
		}
		var noContext error
		if flags.Changed("context") { // an empty one is a script's mistake, and must not start afresh unnoticed
			noContext = request.Context.Check()
		}
		if err := cmp.Or(noContext, request.Mode.UnmarshalText([]byte(mode))); err != nil {
			return err
		}
		request.Agent, request.Prompt = args[0], &args[1]
		if args[1] == "-" {
			text, err := io.ReadAll(io.LimitReader(os.Stdin, mailbox.MaxPrompt+1))
			if err != nil {
				return err
			}
			args[1] = string(text)
		}
		return sendTask(home, request)
	})
	return cmd
}

func sendTask(home mailbox.Home, request mailbox.Request) error {
	sender, err := senderHere(home)
	if err != nil {
		return err
	}
	interrupted := interruption()
	result, err := sender.Send(interrupted, request, mesh.Observer{
		Progress: meshNote, Output: func(line string) { fmt.Fprintf(os.Stderr, "[%s] %s\n", request.Agent, printable(line)) },
	})
	if err != nil && interrupted.Err() != nil {
		return &failure{exitNotCompleted, err.Error()}
	} else if err != nil {
		return err
	} else if _, err := os.Stdout.Write(mailbox.Encode(result)); err != nil {
		return err
	} else if result.Status != mailbox.Completed {
		return &failure{Code: exitNotCompleted}
	}
	return nil
}

func meshRunCommand() *cobra.Command {
	return &cobra.Command{
		Use: card.BridgeCommand + " AGENT PROMPT", Short: "Answer one prompt here, as a pool of crewmate's does with a built-in card", Hidden: true, Args: takes(2, 2),
		Example: "  caucus mesh run codex-worker -- \"Find dead code\"",
		RunE: withMailbox(func(home mailbox.Home, args []string) error {
			box, err := home.Find(args[0])
			if err != nil {
				return err
			}
			result, err := mesh.RunOnce(interruption(), box, args[1])
			if fmt.Print(result.Text); result.Error != nil {
				return &failure{exitNotCompleted, *result.Error}
			}
			return err
		}),
	}
}

func meshCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cancel AGENT ID", Short: "Cancel a queued or running task", Args: takes(2, 2),
		Example: "  caucus mesh cancel codex-worker 3f2b8c1e-7a41-4d6e-9b0a-5c8d2e1f4a67",
		RunE: withMailbox(func(home mailbox.Home, args []string) error {
			id := mailbox.TaskID(args[1])
			box, err := home.Find(args[0])
			if err = cmp.Or(err, id.Check()); err != nil {
				return err
			}
			switch at := box.Locate(id); {
			case at.Status != "":
				meshNote(fmt.Sprintf("task %s has already ended: %s", id, at.Status))
				return nil
			case at.State == mailbox.StateUnknown:
				meshNote(fmt.Sprintf("%s has no task %s; it is canceled if it comes", box.Agent, id))
			default:
				meshNote(fmt.Sprintf("canceling task %s", id))
			}
			return box.Cancel(id)
		}),
	}
}

func meshTailCommand() *cobra.Command {
	return &cobra.Command{
		Use: "tail [AGENT]", Short: "Follow the event log, one JSON object a line", Args: takes(0, 1), Example: "  caucus mesh tail codex-worker",
		RunE: withMailbox(func(home mailbox.Home, args []string) error {
			if _, err := someBoxes(home, firstOrEmpty(args)); err != nil {
				return err
			}
			return mesh.Tail(context.Background(), home, firstOrEmpty(args), func(line string) { fmt.Println(plain.Line(line)) })
		}),
	}
}

// someBoxes is Boxes for a command that has nothing to do without one.
func someBoxes(home mailbox.Home, agent string) ([]mailbox.Box, error) {
	boxes, err := home.Boxes(agent)
	if err == nil && len(boxes) == 0 {
		err = errors.New("there are no workers yet; run `caucus mesh init`")
	}
	return boxes, err
}

func meshWatchCommand() *cobra.Command {
	return &cobra.Command{
		Use: "watch [AGENT | ID]", Short: "Follow the output of running tasks, or of one task to its end", Args: takes(0, 1),
		Example: "  caucus mesh watch\n  caucus mesh watch codex-worker",
		RunE: withMailbox(func(home mailbox.Home, args []string) error {
			var only mailbox.TaskID
			boxes, err := someBoxes(home, firstOrEmpty(args))
			if err != nil {
				only = mailbox.TaskID(firstOrEmpty(args))
				if at, _ := home.Locate(only); at.Agent != nil {
					boxes, err = home.Boxes(*at.Agent)
				} else if only != "" {
					err = fmt.Errorf("there is no worker or task %q; see `caucus mesh list`", only)
				}
			}
			if err != nil {
				return err
			}
			return mesh.Watch(context.Background(), boxes, only, func(agent string, id mailbox.TaskID, line string) {
				fmt.Printf("[%s %.8s] %s\n", agent, id, printable(line))
			})
		}),
	}
}
