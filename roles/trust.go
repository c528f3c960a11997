package roles

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"caucus/roles/backend"
)

// Trust is whether the user accepts what a repository's files can run, set or allow.
// It is tied to those fields, so a change to any of them withdraws it.
type Trust struct {
	// Powers describes, a line each, what the repository sets that needs trust.
	Powers []string
	// Given is set when the user has trusted the repository with exactly these powers.
	Given bool

	path   string
	record trustRecord
}

type trustRecord struct {
	Version     int    `json:"version"`
	Root        string `json:"root"`
	Fingerprint string `json:"fingerprint"`
}

// Needed reports whether nothing may run until the user has given trust.
func (t Trust) Needed() bool { return len(t.Powers) > 0 && !t.Given }

// LoadTrust returns the trust in the files of the folder root, which have those powers.
func LoadTrust(home, root string, powers []string) Trust {
	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	trust := Trust{
		Powers: powers,
		path:   filepath.Join(home, Folder, "trust", digest(root)+".json"),
		record: trustRecord{Version: 1, Root: root, Fingerprint: digest(strings.Join(powers, "\n"))},
	}
	var stored trustRecord
	data, _ := os.ReadFile(trust.path) // no record, or a damaged one, is no trust
	trust.Given = json.Unmarshal(data, &stored) == nil && stored == trust.record
	return trust
}

// Give records the user's trust.
func (t *Trust) Give() error {
	data, err := json.Marshal(t.record)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(t.path), 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(t.path, data, 0o600); err != nil {
		return err
	}
	t.Given = true
	return nil
}

// Revoke withdraws it.
func (t *Trust) Revoke() error {
	t.Given = false
	return os.RemoveAll(t.path)
}

func (r Role) everScripted() bool {
	return r.CLI == backend.Scripted || slices.ContainsFunc(r.Fallback, func(l Level) bool { return l.CLI == backend.Scripted })
}

// powersBeyond lists what c runs, sets or allows that the user's own configuration does not.
func (c *Config) powersBeyond(users *Config) []string {
	var powers []string
	note := func(changed bool, power string) {
		if changed {
			powers = append(powers, power)
		}
	}
	for _, role := range c.Roles {
		base, who := users.base(role.Name), fmt.Sprintf("role %q ", role.Name)
		note(role.Command != nil && !slices.Equal(role.Command, base.Command), who+fmt.Sprintf("runs %q", role.Command))
		note(role.everScripted() && !base.everScripted(), who+"runs the scripted agent, which has no permission checks")
		note(role.Approver == ApproverMain && base.Approver != ApproverMain, who+"lets the main agent approve its requests")
		note(!role.Within(base.Access), who+fmt.Sprintf("has tools %q in mode %s and runs %q unasked", role.Tools, role.Mode, role.AutoApprove))
		for i, level := range role.Fallback {
			note((level.Command != nil || level.Env != nil) && !reflect.DeepEqual(role.Fallback, base.Fallback),
				who+fmt.Sprintf("falls back, at level %d, to %q with %q", i+1, level.Command, level.Env))
		}
		for _, name := range slices.Sorted(maps.Keys(role.Env)) {
			before, had := base.Env[name]
			note(!had || before != role.Env[name], who+fmt.Sprintf("sets %q to %q", name, role.Env[name]))
		}
	}
	note(!slices.Equal(c.Worktree.Copy, users.Worktree.Copy), fmt.Sprintf("new worktrees get the ignored files %q", c.Worktree.Copy))
	note(!slices.Equal(c.Worktree.Setup, users.Worktree.Setup), fmt.Sprintf("new worktrees run %q", c.Worktree.Setup))
	note(!slices.Equal(c.Worktree.Check, users.Worktree.Check), fmt.Sprintf("merges run %q", c.Worktree.Check))
	return powers
}
