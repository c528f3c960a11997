package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
)

func TestToolReferenceListsEachToolAndItsArguments(t *testing.T) {
	page, err := os.ReadFile("../../docs/tools.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Tool | Arguments | Result |\n|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	var documented, served []string
	for row := range strings.Lines(table) {
		cells := strings.Split(row, "|")
		documented = append(documented, strings.Join(regexp.MustCompile(`[\w?]+`).FindAllString(cells[1]+cells[2], -1), " "))
	}
	for _, tool := range mcpserver.Tools(nil) {
		words := []string{tool.Name}
		for _, p := range tool.Parameters {
			words = append(words, p.Name+map[bool]string{false: "?"}[p.Required])
		}
		served = append(served, strings.Join(words, " "))
	}
	if !slices.Equal(documented, served) {
		t.Errorf("the manual has\n%s\nbut the tools are\n%s", strings.Join(documented, "\n"), strings.Join(served, "\n"))
	}
}

func TestEveryCommandHasASummaryAndAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.Hidden && (cmd.Short == "" || cmd.Example == "") {
			t.Errorf("%s lacks one", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(rootCommand())
}
