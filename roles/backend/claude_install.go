package backend

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/kballard/go-shellquote"
)

// object is a JSON object whose values are kept as they were written.
type object map[string]json.RawMessage

// InstallClaudeStopHook adds a Stop hook that runs script to the settings at path, unless it is there.
// The file is replaced atomically, and its first version is kept beside it.
func InstallClaudeStopHook(path, script string) (added bool, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // a link into a dotfiles repository stays one
	}
	original, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	updated, err := withStopHook(original, shellquote.Join(script))
	if err != nil {
		return false, fmt.Errorf("%s was left as it is, since it cannot be read (%w); mend it and try again", path, err)
	} else if updated == nil {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	backup := path + ".before-caucus"
	if _, missing := os.Stat(backup); missing != nil && original != nil {
		if err := renameio.WriteFile(backup, original, 0o600); err != nil {
			return false, err
		}
	}
	err = renameio.WriteFile(path, updated, 0o600)
	return err == nil, err
}

// withStopHook returns settings with the hook, or nil if they have it.
func withStopHook(settings []byte, command string) ([]byte, error) {
	top, hooks, groups := object{}, object{}, []json.RawMessage{}
	if err := errors.Join(decodeIfSet(settings, &top), decodeIfSet(top["hooks"], &hooks), decodeIfSet(hooks[string(hookStop)], &groups)); err != nil {
		return nil, err
	}
	for _, raw := range groups {
		var group claudeHookGroup
		if json.Unmarshal(raw, &group) == nil && slices.ContainsFunc(group.Hooks, func(h claudeHook) bool { return h.Command == command }) {
			return nil, nil
		}
	}
	hooks[string(hookStop)] = encode(append(groups, encode(claudeHookGroup{Hooks: []claudeHook{{Type: "command", Command: command}}})))
	top["hooks"] = encode(hooks)
	return encode(top), nil
}

func decodeIfSet[T any](data []byte, into *T) error {
	if data = bytes.TrimSpace(data); len(data) == 0 || string(data) == "null" {
		return nil
	}
	return json.Unmarshal(data, into)
}

// encode leaves the < > and & of the user's commands readable.
func encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // its raw parts were parsed as JSON
	return out.Bytes()
}
