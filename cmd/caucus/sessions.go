package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/sessions"
	"caucus/worktree"
)

type sessionRow struct {
	sessions.Summary

	Live bool  `json:"live"`
	Age  int64 `json:"age_secs"`
}

// sessionRows describes a repository's sessions, newest first.
func sessionRows(repo *worktree.Repo) ([]sessionRow, error) {
	folder := sessions.Folder(repo.Home)
	ids, err := sessions.IDs(folder)
	if err != nil {
		return nil, err
	}
	live, err := mcpserver.Live()
	rows := []sessionRow{}
	for _, id := range ids {
		summary, damage := sessions.StoreIn(folder, id).Summary()
		if !errors.Is(damage, fs.ErrNotExist) { // one that is only starting has no record yet
			rows = append(rows, sessionRow{summary, slices.Contains(live, id), int64(time.Since(summary.CreatedAt).Seconds())})
		}
	}
	return rows, err
}

func sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sessions", Short: "List this repository's sessions, newest first", Args: cobra.NoArgs,
		Example: "  caucus sessions --format json",
	}
	chosen := addFormatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		repo, err := openRepo()
		if err != nil {
			return err
		}
		rows, err := sessionRows(repo)
		switch {
		case err != nil:
			return err
		case *chosen == formatJSON:
			return printJSON(rows)
		case len(rows) == 0:
			fmt.Println("This repository has no sessions; `caucus` starts one.")
			return nil
		}
		table := [][]string{{"ID", "AGE", "PANELS", "STATE", "TOPIC"}}
		for _, row := range rows {
			state := "stopped"
			if row.Live {
				state = "live"
			} else if row.Damaged != "" {
				state = "damaged"
			}
			table = append(table, []string{string(row.ID), age(row.Age), fmt.Sprint(row.Panels), state, cmp.Or(row.Damaged, row.Topic)})
		}
		return printTable(table)
	}
	return cmd
}

func age(seconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch {
	case seconds < minute:
		return fmt.Sprintf("%ds", max(seconds, 0))
	case seconds < hour:
		return fmt.Sprintf("%dm", seconds/minute)
	case seconds < 2*day:
		return fmt.Sprintf("%dh", seconds/hour)
	}
	return fmt.Sprintf("%dd", seconds/day)
}
