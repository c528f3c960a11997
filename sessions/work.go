package sessions

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"caucus/pty"
	"caucus/roles"
	"caucus/sessions/plain"
	"caucus/worktree"
)

// Limits on the git facts that go with a result. diff_panel has the rest.
const (
	factsPatience  = 20 * time.Second
	maxFactsListed = 50
)

// gatherFacts completes a result with what git says of its worktree, then warns of new conflicts.
func (e *Engine) gatherFacts(p *panel, tree worktree.Tree, result *Result) {
	ctx, cancel := context.WithTimeout(e.ctx, factsPatience)
	defer cancel()
	facts, err := e.Repo.Facts(ctx, tree)
	var peers []worktree.Peer
	e.react(func() {
		if result.gathering = false; err == nil {
			p.facts, e.dirty = facts, true
			result.Git = p.gitFacts()
		}
		e.emitResult(result)
		for _, other := range e.rec.Panels {
			if theirs, err := other.ownTree(); err == nil && other != p {
				peers = append(peers, worktree.Peer{Tree: theirs, Facts: other.facts})
			}
		}
	})
	var conflicts []worktree.Conflict
	if err == nil {
		conflicts, err = e.Repo.Conflicts(ctx, worktree.Peer{Tree: tree, Facts: facts}, peers)
	}
	if err != nil {
		slog.Warn("no git facts", "panel", p.ID, "error", err)
		return
	}
	e.react(func() {
		if !p.closed {
			e.noteConflicts(p, conflicts)
		}
	})
}

// GitFacts is what we found in a panel's worktree when its turn ended. The lists are capped; the counts are not.
type GitFacts struct {
	worktree.Facts

	Branch      string `json:"branch"`
	CommitCount int    `json:"commit_count"`
	FileCount   int    `json:"file_count"`
}

func (p *panel) gitFacts() *GitFacts {
	g := &GitFacts{Facts: p.facts, Branch: p.Tree.Branch, CommitCount: len(p.facts.Commits), FileCount: len(p.facts.Files)}
	g.Commits, g.Files = g.Commits[:min(g.CommitCount, maxFactsListed)], g.Files[:min(g.FileCount, maxFactsListed)]
	return g
}

// prepareHandover saves what one process has left in a worktree, and looks at it for the next.
func (e *Engine) prepareHandover(ctx context.Context, p *panel, tree worktree.Tree) {
	if _, err := e.Repo.Snapshot(ctx, tree); err != nil {
		slog.Error("snapshot failed; the worktree stays", "worktree", tree.Path, "error", err)
	}
	if facts, err := e.Repo.Facts(ctx, tree); err == nil {
		e.react(func() { p.facts = facts })
	}
}

func (g *GitFacts) String() string {
	var paths []string
	for _, file := range g.Files {
		paths = append(paths, file.Path)
	}
	state := "nothing uncommitted"
	if g.Dirty {
		state = "UNCOMMITTED changes remain"
	}
	return fmt.Sprintf("branch %s, commits: %d, %s, files changed: %d (+%d -%d) %s", g.Branch, g.CommitCount, state, g.FileCount, g.Added, g.Deleted, strings.Join(paths, ", "))
}

// size estimates the bytes that the facts add to a result.
func (g *GitFacts) size() int {
	const perEntry = 120
	if g == nil {
		return 0
	}
	return perEntry * (len(g.Commits) + len(g.Files))
}

// baseName stands for the branch that work is merged into, among the worktrees that a panel can conflict with.
const baseName = "(base)"

// noteConflicts replaces what is known of a panel's conflicts, on both sides, and tells main of the files that are new.
func (e *Engine) noteConflicts(p *panel, conflicts []worktree.Conflict) {
	known := p.Warned
	p.Warned = map[string][]string{}
	e.forgetConflictsWith(p.Tree.Name)
	for _, conflict := range conflicts {
		name, with := cmp.Or(conflict.With, baseName), "the branch that it will be merged into"
		if conflict.With != "" {
			i := slices.IndexFunc(e.rec.Panels, func(q *panel) bool { return q.Tree != nil && !q.Guest && q.Tree.Name == name })
			if i < 0 {
				continue
			}
			other := e.rec.Panels[i]
			if with = "the work of " + other.String(); other.Warned == nil {
				other.Warned = map[string][]string{}
			}
			other.Warned[p.Tree.Name] = conflict.Files
		}
		p.Warned[name], e.dirty = conflict.Files, true
		if fresh := slices.DeleteFunc(slices.Clone(conflict.Files), func(file string) bool { return slices.Contains(known[name], file) }); len(fresh) > 0 {
			e.notify(p, Notice{Kind: NoticeConflict, Text: fmt.Sprintf("Its work conflicts with %s in: %s", with, plain.Head(strings.Join(fresh, ", "), resultSummary))})
		}
	}
}

func (e *Engine) forgetConflictsWith(tree string) {
	for _, p := range e.rec.Panels {
		delete(p.Warned, tree)
	}
}

// treeOf returns the worktree of a panel, of the one that it has joined, or of one that has been killed.
func (e *Engine) treeOf(name PanelID) (worktree.Tree, error) {
	return locked(e, func() (worktree.Tree, error) {
		p, err := e.find(name)
		if k := e.findKilled(name); k != nil && k.Tree != nil {
			return *k.Tree, nil
		} else if err != nil {
			return worktree.Tree{}, err
		} else if p.Guest {
			return *p.Tree, nil
		}
		return p.ownTree()
	})
}

// Diff returns a panel's work against its base, uncommitted work included.
func (e *Engine) Diff(ctx context.Context, name PanelID) (worktree.Diff, error) {
	tree, err := e.treeOf(name)
	if err != nil {
		return worktree.Diff{}, err
	}
	return e.Repo.Diff(ctx, tree)
}

// Merge lands a panel's work on the user's branch if it merges cleanly and passes the project's check.
func (e *Engine) Merge(ctx context.Context, name PanelID) (worktree.MergeResult, error) {
	tree, err := e.treeOf(name)
	if err != nil {
		return worktree.MergeResult{}, err
	}
	options := MergeOptions(e.Config.Worktree, e.Env)
	var result worktree.MergeResult
	err = e.changeBase(ctx, func(ctx context.Context) (err error) {
		if err = e.checkAtRest(tree); err == nil {
			result, err = e.Repo.Merge(ctx, tree, options)
		}
		return err
	})
	if err == nil {
		e.react(func() { e.emit(Event{Type: EventMerge, Panel: name, Merge: &result}) })
	}
	return result, err
}

// checkAtRest refuses a worktree whose author is in the middle of a turn.
func (e *Engine) checkAtRest(tree worktree.Tree) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.rec.Panels {
		if own, err := p.ownTree(); err == nil && own.Path == tree.Path && p.Turn != nil && !p.Turn.unconfirmed {
			return fmt.Errorf("%s is still working there; merge once its result has come", p)
		}
	}
	return nil
}

// UndoMerge takes back the last merge.
func (e *Engine) UndoMerge(ctx context.Context) (result worktree.UndoResult, err error) {
	err = e.changeBase(ctx, func(ctx context.Context) (err error) {
		result, err = e.Repo.UndoMerge(ctx)
		return err
	})
	return result, err
}

// changeBase runs something that moves the user's branch, which a stop must wait for, and then looks at each worktree anew.
func (e *Engine) changeBase(ctx context.Context, change func(context.Context) error) error {
	if _, err := locked(e, func() (bool, error) {
		if e.stopping() {
			return false, ErrStopping
		}
		e.tasks.Add(1)
		return true, nil
	}); err != nil {
		return err
	}
	defer e.tasks.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()
	if err := change(ctx); err != nil {
		return err
	}
	e.react(e.refreshFacts)
	return nil
}

// refreshFacts updates the lines changed that each panel shows.
func (e *Engine) refreshFacts() {
	panels := slices.Clone(e.rec.Panels)
	e.background(nil, func() {
		for _, p := range panels {
			if tree, err := locked(e, p.ownTree); err == nil {
				if facts, err := e.Repo.Facts(e.ctx, tree); err == nil {
					e.react(func() {
						if p.facts = facts; len(facts.Files) == 0 {
							p.Warned = nil
						}
					})
				}
			}
		}
	})
}

// MergeOptions has a merge tested as the project's settings say, in the user's environment.
func MergeOptions(settings roles.WorktreeSettings, env []string) worktree.MergeOptions {
	options := worktree.MergeOptions{Copy: settings.Copy}
	if len(settings.Check) > 0 {
		options.Check = func(ctx context.Context, dir string) (string, bool) { return check(ctx, settings, env, dir) }
	}
	return options
}

// check runs the project's set-up and check on a merged tree, and keeps the end of their output.
func check(ctx context.Context, settings roles.WorktreeSettings, env []string, dir string) (output string, ok bool) {
	const kept, patience = 16_000, time.Hour
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var tail []byte
	for _, argv := range [][]string{settings.Setup, settings.Check} {
		if len(argv) == 0 {
			continue
		}
		spec, err := projectCommand(argv, env, dir)
		spec.Output = func(data []byte) { tail = append(tail[max(0, len(tail)-kept):], data...) }
		exit := pty.Exit{}
		if err == nil {
			exit, err = pty.Run(ctx, spec)
		}
		output = plainText(ansi.Strip(string(tail[max(0, len(tail)-kept):])))
		if err != nil {
			return fmt.Sprintf("%s\n%q: %v", output, argv, err), false
		} else if exit != (pty.Exit{}) {
			return fmt.Sprintf("%s\n%q: %s", output, argv, exit), false
		}
	}
	return output, true
}
