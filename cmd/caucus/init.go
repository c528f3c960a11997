package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions/plain"
)

func initCommand() *cobra.Command {
	var installHook bool
	cmd := &cobra.Command{
		Use: "init", Short: "Write example roles and settings to .caucus/; a session needs neither", Args: cobra.NoArgs,
		Example: "  caucus init\n  caucus init --install-hook",
		RunE: func(*cobra.Command, []string) error {
			repo, err := openRepo()
			if err != nil {
				return err
			}
			for _, file := range roles.Starters() {
				if _, err := writeStarter(repo.Root, file); err != nil {
					return err
				}
			}
			if installHook {
				return installStopHook()
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&installHook, "install-hook", false, "add a Stop hook to your Claude Code settings, for one that you start by hand in a panel")
	return cmd
}

// writeStarter writes a file under dir, unless it is there.
func writeStarter(dir string, starter roles.Starter) (path string, err error) {
	return writeNew(filepath.Join(dir, roles.Folder, starter.Path), starter.Text, starter.Mode)
}

// writeNew writes a file unless it is there, says which, and returns its path.
func writeNew(path, text string, mode fs.FileMode) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		fmt.Println("kept ", plain.Line(path))
		return path, nil
	} else if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err == nil {
		fmt.Println("wrote", plain.Line(path))
	}
	return path, err
}

// installStopHook points at a script in the home folder: the setting is global, and a repository can move or change.
func installStopHook() error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	script, err := writeStarter(home, roles.TurnSignal())
	if err != nil {
		return err
	}
	settings := backend.ClaudeUserSettings(os.Environ())
	added, err := backend.InstallClaudeStopHook(settings, script)
	if added {
		fmt.Println("added the Stop hook to", plain.Line(settings))
	} else if err == nil {
		fmt.Println("the Stop hook is already in", plain.Line(settings))
	}
	return err
}
