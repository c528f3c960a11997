package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/sessions"
	"caucus/worktree"
)

// format is how a command prints.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "text|json" }

func (f *format) Set(text string) error {
	if *f = format(strings.ToLower(text)); *f != formatText && *f != formatJSON {
		return errors.New("use text or json")
	}
	return nil
}

func addFormatFlag(cmd *cobra.Command) *format {
	chosen := formatText
	cmd.Flags().Var(&chosen, "format", "how to print")
	return &chosen
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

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
