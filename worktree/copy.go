package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// copiedList, in a tree's git directory, names the files that were copied in.
// They stay out of our commits even if the agent changes the ignore rules.
const copiedList = "caucus-copied"

// copyIgnored copies the ignored files that match globs from Root to the
// worktree at path. A glob that matches a folder takes all that is in it.
func (r *Repo) copyIgnored(ctx context.Context, path, gitDir string, globs []string) (notes []string, err error) {
	matches, err := r.ignoredFiles(ctx, globs)
	if err != nil || len(matches) == 0 {
		return nil, err
	}
	// The "./" keeps git from reading a name that starts with a colon as a pattern.
	for i, name := range matches {
		matches[i] = "./" + name
	}
	out, _, err := inWorktree(path, gitDir).readingPaths(matches).ask(ctx, "check-ignore", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	ignoredThere := setOf(fields(out))
	into, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	defer into.Close()
	var copied, exposed []string
	for _, match := range matches {
		name := filepath.Clean(match)
		if !ignoredThere[match] {
			exposed = append(exposed, name)
		} else if err := errors.Join(ctx.Err(), copyFile(filepath.Join(r.Root, name), into, name)); err != nil {
			return nil, fmt.Errorf("cannot copy %q: %w", name, err)
		} else {
			copied = append(copied, name)
		}
	}
	if len(exposed) > 0 {
		notes = []string{"Not copied, because no committed rule ignores them: " + some(exposed) + ". Commit your .gitignore."}
	}
	return notes, os.WriteFile(filepath.Join(gitDir, copiedList), []byte(strings.Join(copied, "\x00")), 0o600)
}

func (r *Repo) ignoredFiles(ctx context.Context, globs []string) ([]string, error) {
	if len(globs) == 0 {
		return nil, nil
	}
	args := []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"}
	for _, glob := range globs {
		if !filepath.IsLocal(glob) {
			return nil, fmt.Errorf("the copy pattern %q is outside the repository; give it from the repository's top", glob)
		}
		glob = ":(glob)" + filepath.Clean(glob)
		args = append(args, glob, glob+"/**")
	}
	out, err := r.root().run(ctx, args...)
	return slices.DeleteFunc(fields(out), func(name string) bool {
		isRepository := strings.HasSuffix(name, "/")
		return isRepository || strings.HasPrefix(name, ".caucus/")
	}), err
}

func copyFile(from string, into *os.Root, name string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := into.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		if !filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
			target = resolve(filepath.Dir(from), target) // it points out of the checkout
		}
		return into.Symlink(target, name)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := into.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close())
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
