package loop

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"caucus/roles"
	"caucus/roles/crewfile"
	"caucus/worktree"
)

// TreePrefix starts the session name of every crew's worktrees.
const TreePrefix = "crew"

// place is where an agent works.
type place struct {
	dir        string
	tree       *worktree.Tree // nil in the shared checkout
	commitDirs []string
	notes      []string // what it will not see there
}

// placeFor makes the agent's worktree, if it has one, or finds it as an earlier start left it.
func placeFor(ctx context.Context, config *crewfile.Config, spec crewfile.Agent) (place, error) {
	if !spec.Worktree {
		return place{dir: config.Root}, nil
	}
	repo, err := worktree.Open(ctx, config.Root)
	if err != nil {
		return place{}, fmt.Errorf("it has `worktree: true`: %w", err)
	}
	team, err := roles.Load(config.Home, repo.Root)
	if err != nil {
		return place{}, err
	} else if team.Trust.Needed() {
		team = roles.Defaults()
	}
	session := TreePrefix
	if config.Root != repo.Home { // the repository may have other crews
		session = fmt.Sprintf("%s-%.3x", TreePrefix, sha256.Sum256([]byte(config.Root)))
	}
	tree, notes, err := repo.Create(ctx, repo.Plan(session, spec.Name), team.Worktree.Copy)
	if err != nil {
		return place{}, err
	}
	dir := filepath.Join(tree.Path, strings.TrimPrefix(config.Root, repo.Root))
	return place{dir, &tree, repo.SandboxDirs(tree), notes}, os.MkdirAll(dir, 0o755)
}

// instructions tell an agent what only the supervisor knows.
func (p place) instructions(spec crewfile.Agent) string {
	text := fmt.Sprintf("You are %s, one of a crew of agents. Nobody is watching, so do not ask questions. "+
		"If a command is refused, do not look for a way round it: name it in your answer.", spec.Name)
	if p.tree != nil {
		text += fmt.Sprintf("\n\nYour checkout is the git worktree %s, on branch %s. Work only inside it, stay on that branch, and commit your work. "+
			"The crew's other branches start with %s/.", p.tree.Path, p.tree.Branch, filepath.Dir(p.tree.Branch))
		if p.tree.Target != "" {
			text += " The project's own branch is " + p.tree.Target + "."
		}
	}
	return text
}

// ContextPath is the file that precedes every prompt.
func ContextPath(config *crewfile.Config) string {
	return filepath.Join(config.Folder(), "shared", "context.md")
}

// composePrompt reads the agent's prompt afresh. Shared context that is over the size limit, or links out of .crew, is left out.
func composePrompt(config *crewfile.Config, spec crewfile.Agent) (string, error) {
	prompt, err := spec.ReadPrompt()
	if err != nil {
		return "", err
	}
	if file, err := os.OpenInRoot(config.Folder(), filepath.Join("shared", "context.md")); err == nil {
		if shared, err := roles.ReadText(file); err == nil && strings.TrimSpace(shared) != "" {
			prompt = "<shared-context>\n" + strings.TrimRight(shared, "\n") + "\n</shared-context>\n\n" + prompt
		}
	}
	if len(spec.WorkingDirs) > 0 {
		prompt = strings.TrimRight(prompt, "\n") + "\n\nChange files only in these paths:\n- " + strings.Join(spec.WorkingDirs, "\n- ") + "\n"
	}
	return prompt, nil
}
