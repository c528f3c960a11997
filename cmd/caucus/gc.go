package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/pty"
	"caucus/sessions"
	"caucus/worktree"
)

func gcCommand() *cobra.Command {
	var (
		olderThan string
		prune     bool
	)
	cmd := &cobra.Command{
		Use: "gc", Short: "Show, or with --prune remove, what ended sessions left behind; unmerged work always stays", Args: cobra.NoArgs,
		Example: "  caucus gc\n  caucus gc --older-than 1d --prune",
		RunE: func(*cobra.Command, []string) error {
			keep, err := sessions.ParseAge(olderThan)
			if err != nil {
				return err
			}
			repo, err := openRepo()
			if err != nil {
				return err
			}
			c := &collector{repo: repo, prune: prune, cutoff: time.Now().Add(-keep)}
			err = c.collect()
			if len(c.report) == 0 && err == nil {
				fmt.Println("There is nothing to clear.")
			} else if err = errors.Join(printTable(c.report), err); !prune {
				fmt.Println("This was a dry run; add --prune to do it.")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&olderThan, "older-than", "7d", "keep the sessions that were used more recently than this (s, m, h or d)")
	cmd.Flags().BoolVar(&prune, "prune", false, "remove things, rather than only listing them")
	return cmd
}

type collector struct {
	repo   *worktree.Repo
	prune  bool
	cutoff time.Time
	report [][]string
}

// removal reports a thing that is to go, and removes it unless this is a dry run.
func (c *collector) removal(kind, name, reason string, remove func() error) error {
	verdict := worktree.Removable
	if c.prune {
		if err := remove(); err != nil {
			return err
		}
		verdict = worktree.Removed
	}
	c.report = append(c.report, []string{string(verdict), kind, name, reason})
	return nil
}

func (c *collector) collect() error {
	rows, err := sessionRows(c.repo)
	if err != nil {
		return err
	}
	// A session's lock, not its socket, proves that it has ended. Holding it keeps a resume out meanwhile.
	live, recent, ended := map[string]bool{}, map[string]bool{}, []sessionRow{}
	for _, row := range rows {
		store := sessions.StoreIn(sessions.Folder(c.repo.Home), row.ID)
		if live[row.ID.Short()] = store.Claim() != nil; live[row.ID.Short()] {
			continue
		}
		defer store.Release()
		recent[row.ID.Short()], ended = row.UpdatedAt.After(c.cutoff), append(ended, row)
		if err := c.clearCrash(row); err != nil {
			return err
		}
	}
	leftovers, err := c.repo.Sweep(context.Background(), worktree.SweepOptions{
		Live:   func(session string) bool { return live[session] || crewMayUse(session) },
		Recent: func(session string) bool { return recent[session] }, Prune: c.prune,
	})
	for _, left := range leftovers {
		c.report = append(c.report, []string{string(left.Verdict), string(left.Kind), left.Name, left.Reason})
	}
	for _, row := range ended {
		if err == nil && !recent[row.ID.Short()] {
			err = c.clearRecord(row, leftovers)
		}
	}
	return err
}

// clearCrash ends the processes and removes the socket of a session that did not stop in order.
func (c *collector) clearCrash(row sessionRow) error {
	if count := pty.Survivors(row.Processes); count > 0 {
		_ = c.removal("processes", string(row.ID), fmt.Sprintf("%d outlived the session", count), func() error {
			pty.Reap(row.Processes, pty.Grace)
			return nil
		})
	}
	socket, err := mcpserver.SocketPath(row.ID)
	if _, missing := os.Stat(socket); err != nil || missing != nil {
		return err
	}
	return c.removal("socket", socket, "its session has ended", func() error { return mcpserver.RemoveSocket(socket) })
}

func (c *collector) clearRecord(row sessionRow, leftovers []worktree.Leftover) error {
	reason := ""
	switch {
	case row.Damaged != "":
		reason = "its record cannot be read"
	case row.Unfinished > 0:
		reason = fmt.Sprintf("it has %d undelivered prompts or results", row.Unfinished)
	case slices.ContainsFunc(leftovers, func(l worktree.Leftover) bool { return l.Session == row.ID.Short() && l.Verdict == worktree.Kept }):
		reason = "some of its work is kept"
	default:
		return c.removal("session", string(row.ID), "it is old, and has no unmerged work", func() error {
			return os.RemoveAll(sessions.StoreIn(sessions.Folder(c.repo.Home), row.ID).Dir)
		})
	}
	c.report = append(c.report, []string{string(worktree.Kept), "session", string(row.ID), reason})
	return nil
}
