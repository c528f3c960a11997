package loop

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/roles/crewfile"
	"caucus/sessions/policy/fallback"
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
	setup      []string // the project's command for a new worktree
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
	}
	var untrusted []string
	if team.Trust.Needed() {
		untrusted = []string{"The [worktree] settings in " + roles.Folder + " are not used until you run `caucus trust`."}
		if team, err = roles.Load(config.Home, ""); err != nil {
			return place{}, err
		}
	}
	session := TreePrefix
	if config.Root != repo.Home { // the repository may have other crews
		session = fmt.Sprintf("%s-%.3x", TreePrefix, sha256.Sum256([]byte(config.Root)))
	}
	plan := repo.Plan(session, spec.Name)
	if _, missing := os.Stat(plan.Path); missing != nil {
		_ = os.Remove(setupMarker(config, spec)) // there is none before the first start
	}
	tree, notes, err := repo.Create(ctx, plan, team.Worktree.Copy)
	if err != nil {
		return place{}, err
	}
	dir := filepath.Join(tree.Path, strings.TrimPrefix(config.Root, repo.Root))
	return place{dir, &tree, repo.SandboxDirs(tree), append(notes, untrusted...), team.Worktree.Setup}, os.MkdirAll(dir, 0o755)
}

// setupMarker is the file that says that an agent's worktree has been set up.
func setupMarker(config *crewfile.Config, spec crewfile.Agent) string {
	return filepath.Join(RunDir(config), spec.Name+".setup")
}

// setUp runs the project's set-up in the agent's worktree, unless it has passed there.
func (a *agent) setUp() *ending {
	marker := setupMarker(a.config, a.spec)
	if _, missing := os.Stat(marker); missing == nil || len(a.place.setup) == 0 {
		return nil
	}
	a.say("setting up the worktree: %s", strings.Join(a.place.setup, " "))
	a.wait(Running, "setting up the worktree")
	setup := fallback.Chain{Role: roles.Role{CLI: backend.Plain, Command: a.place.setup, Timeout: time.Hour}}
	outcome := setup.Run(a.ctx, nil, fallback.Job{
		Dir: a.place.tree.Path, Env: a.config.Env, Token: a.token, Grace: stopGrace, Output: &a.log.output, Errors: &a.log.errors,
	})
	if a.log.flush(); outcome.Cancelled {
		return nil
	} else if outcome.Failure != nil {
		return &ending{Stopped, "the worktree's setup failed: " + outcome.Problem(), true}
	} else if err := os.WriteFile(marker, nil, 0o600); err != nil {
		return &ending{Stopped, err.Error(), true}
	}
	return nil
}

// makeFolders keeps a log folder that it makes out of git, where an agent's `git add` would take it.
func makeFolders(config *crewfile.Config) error {
	_, missing := os.Stat(config.LogDir)
	if err := errors.Join(os.MkdirAll(RunDir(config), 0o700), os.MkdirAll(config.LogDir, 0o700)); err != nil || missing == nil {
		return err
	}
	return os.WriteFile(filepath.Join(config.LogDir, ".gitignore"), []byte("*\n"), 0o600)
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
