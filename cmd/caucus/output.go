package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/charmbracelet/x/ansi"

	"caucus/sessions/plain"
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

func addJSONFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = plain.Line(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// printRows prints items as JSON or as a table.
func printRows[T any](items []T, asJSON bool, none string, heading []string, row func(T) []string) error {
	if asJSON {
		return printJSON(items)
	} else if len(items) == 0 {
		fmt.Println(none)
		return nil
	}
	table := [][]string{heading}
	for _, item := range items {
		table = append(table, row(item))
	}
	return printTable(table)
}

// printable returns a line of a worker's output with nothing that a terminal would act on.
func printable(line string) string {
	return plain.Line(strings.ReplaceAll(ansi.Strip(line), "\t", "    "))
}

func bullets(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString("  - " + plain.Line(line) + "\n")
	}
	return text.String()
}
