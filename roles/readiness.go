package roles

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"caucus/pty"
	"caucus/roles/backend"
)

// NotInstalledError says that an agent CLI is not on PATH.
type NotInstalledError struct{ Profile backend.Profile }

func (e *NotInstalledError) Error() string {
	return fmt.Sprintf("%s is not on PATH; install it with `%s`", e.Profile.Program, e.Profile.Install)
}

// Program returns the path of what the role runs. A relative command is found from dir.
func (r Role) Program(env []string, dir string) (string, error) {
	if r.Command != nil {
		return LookPath(r.Command[0], env, dir)
	}
	profile := r.Backend().Profile()
	if profile.Program == "" {
		return os.Executable()
	}
	path, err := LookPath(profile.Program, env, dir)
	if err != nil {
		return "", &NotInstalledError{profile}
	}
	return path, nil
}

// LookPath finds a program as a shell in dir with env would, but never through a relative entry of PATH.
func LookPath(program string, env []string, dir string) (string, error) {
	folders := filepath.SplitList(backend.Getenv(env, "PATH"))
	if filepath.IsAbs(program) {
		folders = []string{"/"}
	} else if strings.Contains(program, "/") {
		folders = []string{dir}
	}
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil && filepath.IsAbs(folder) {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no program %q to run; install it, or correct the command", program)
}

// AskVersion returns the version of the agent CLI at path, or zero if it does not say.
func AskVersion(ctx context.Context, path string, env []string) backend.Version {
	const patience = 30 * time.Second // a CLI written in JavaScript takes 10 s on a busy machine
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var output strings.Builder
	_, _ = pty.Run(ctx, pty.Spec{Argv: []string{path, "--version"}, Env: env, Output: func(p []byte) {
		if output.Len() < 4096 {
			output.Write(p)
		}
	}})
	return backend.ParseVersion(output.String())
}
