package main

import (
	"cmp"
	"os"
	"path/filepath"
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

// prose returns a page without its fenced examples.
func prose(path string) (string, error) {
	page, err := os.ReadFile(path)
	return regexp.MustCompile("(?ms)^```.*?^```").ReplaceAllString(string(page), ""), err
}

// anchors returns the names by which a page's headings can be linked to.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksResolveAndTheReadmeListsEveryPage(t *testing.T) {
	const readme = "../../README.md"
	pages, _ := filepath.Glob("../../docs/*.md")
	unlisted := slices.Clone(pages)
	for _, path := range append(pages, readme) {
		page, err := prose(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(page, -1) {
			file, anchor := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path))), link[2]
			if target, err := prose(file); err != nil || anchor != "" && !slices.Contains(anchors(target), anchor) {
				t.Errorf("%s: %s leads nowhere", path, link[0][1:])
			}
			unlisted = slices.DeleteFunc(unlisted, func(p string) bool { return path == readme && p == file })
		}
	}
	if len(pages) == 0 || len(unlisted) > 0 {
		t.Errorf("of %d pages, the README lacks %q", len(pages), unlisted)
	}
}
