package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/sessions/policy/mesh/contexts"
	"caucus/sessions/policy/mesh/mailbox"
)

func meshContextCommand() *cobra.Command {
	return commandGroup("context", "List, read and end conversations with workers",
		contextListCommand(), contextShowCommand(), contextDestroyCommand(), contextPurgeCommand())
}

func addAgentFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("agent", "", "look only at this worker")
}

func contextListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list [AGENT]", Short: "List the active contexts", Args: takes(0, 1), Example: "  caucus mesh context list"}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withMailbox(func(home mailbox.Home, args []string) error {
		rows, err := contexts.List(home, firstOrEmpty(args))
		if err != nil {
			return err
		}
		const none = "There are no active contexts; `send --new-context` starts one."
		return printRows(rows, *asJSON, none, []string{"AGENT", "CONTEXT", "TURNS", "IDLE", "BYTES", "STATE", "OWNER"}, func(c contexts.Summary) []string {
			state, owner := "idle", "-"
			if c.Holder != nil {
				state = fmt.Sprintf("running (pid=%d)", *c.Holder)
			} else if c.Expired {
				state = "expired"
			}
			if c.OwnerHint != nil {
				owner = *c.OwnerHint
			}
			return []string{c.Agent, string(c.ID), fmt.Sprint(c.Turns), age(int64(c.Idle.Duration().Seconds())), fmt.Sprint(c.Bytes), state, owner}
		})
	})
	return cmd
}

func contextShowCommand() *cobra.Command {
	var choice contexts.Choice
	cmd := &cobra.Command{Use: "show ID", Short: "Print a context's turns", Args: takes(1, 1), Example: "  caucus mesh context show ctx_a3k7m2p9 --tail=2"}
	agent, asJSON := addAgentFlag(cmd), addJSONFlag(cmd)
	cmd.Flags().IntVar(&choice.Tail, "tail", 0, "only the last `N` turns")
	cmd.Flags().IntVar(&choice.Turn, "turn", 0, "only turn `N`, counted from 1")
	cmd.RunE = withMailbox(func(home mailbox.Home, args []string) error {
		shown, err := contexts.Show(home, *agent, mailbox.ContextID(args[0]), choice)
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(shown)
		}
		meta := shown.Meta
		text := fmt.Sprintf("context:   %s\nagent:     %s\ncreated:   %s\nlastUsed:  %s\nownerHint: %s\nturns:     %d\nttlMs:     %d\n",
			meta.ID, shown.Agent, meta.Created, meta.LastUsed, plain.Line(meta.OwnerHint), meta.Turns, meta.TTL)
		for i, turn := range shown.Turns {
			text += fmt.Sprintf("\n--- Turn %d ---\n[%s] taskId=%s\nUSER: %s\n\nYOU: %s\n",
				shown.First+i, turn.Time, turn.Task, strings.TrimSpace(turn.Prompt), strings.TrimSpace(turn.Response))
		}
		for line := range strings.Lines(text) {
			fmt.Println(printable(strings.TrimRight(line, "\r\n")))
		}
		return nil
	})
	return cmd
}

func contextDestroyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "destroy ID", Short: "End a context; its files are archived", Args: takes(1, 1), Example: "  caucus mesh context destroy ctx_a3k7m2p9"}
	agent := addAgentFlag(cmd)
	cmd.RunE = withMailbox(func(home mailbox.Home, args []string) error {
		id := mailbox.ContextID(args[0])
		store, err := contexts.Find(home, *agent, id)
		if err != nil {
			return err
		} else if err := store.Archive(id); err != nil {
			return err
		}
		fmt.Printf("Archived %s/%s\n", store.Agent, id)
		return nil
	})
	return cmd
}

func contextPurgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge --older-than=AGE", Short: "Delete archived contexts for good", Args: cobra.NoArgs, Example: "  caucus mesh context purge --older-than=7d"}
	agent, olderThan := addAgentFlag(cmd), cmd.Flags().String("older-than", "", "only those last used at least this long ago (s, m, h or d)")
	_ = cmd.MarkFlagRequired("older-than") // it exists
	cmd.RunE = withMailbox(func(home mailbox.Home, _ []string) error {
		keep, err := sessions.ParseAge(*olderThan)
		if err != nil {
			return err
		}
		total, _, err := contexts.Purge(home, *agent, keep)
		if err == nil || total > 0 {
			fmt.Printf("Purged %d archived context(s)\n", total)
		}
		return err
	})
	return cmd
}
