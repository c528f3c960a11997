package roles

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// documentedKeys returns the names in the first column of the manual's table whose heading starts with that cell.
func documentedKeys(t *testing.T, heading string) (keys []string) {
	t.Helper()
	page, err := os.ReadFile("../docs/roles.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| "+heading+" |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range strings.Split(table, "\n")[2:] {
		keys = append(keys, regexp.MustCompile(`[\w-]+`).FindAllString(strings.Split(row, "|")[1], -1)...)
	}
	slices.Sort(keys)
	return keys
}

func TestManualListsEveryRoleFieldAndSetting(t *testing.T) {
	names := map[string]field{}
	for _, role := range presets() {
		names[role.Name] = nil
	}
	for heading, fields := range map[string]map[string]field{
		"Role":             names,
		"Field":            roleFields(nil, &Role{}, "", false),
		"`[settings]` key": settingsFields(nil, &Settings{}),
		"`[worktree]` key": worktreeFields(nil, &WorktreeSettings{}),
	} {
		if got, want := documentedKeys(t, heading), slices.Sorted(maps.Keys(fields)); !slices.Equal(got, want) {
			t.Errorf("under %s the manual has %q, but the code has %q", heading, got, want)
		}
	}
}
