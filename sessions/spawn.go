package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
)

func errTooManyPanels(limit int) error {
	return fmt.Errorf("the session is at its limit of %d panels; kill one, or raise max_panels in %s", limit, roles.SettingsFile)
}

func wantsWorktree(role roles.Role) bool { return role.CanWrite() && role.Command == nil }

func shellRole(env []string) roles.Role {
	return roles.Role{Name: "shell", CLI: backend.Plain, Command: []string{cmp.Or(backend.Getenv(env, "SHELL"), "/bin/sh")}}
}

// Roles lists what the human can start.
func (e *Engine) Roles() (choices []RoleChoice) {
	for _, role := range e.Config.Roles {
		if role.Name != roles.Main {
			choices = append(choices, RoleChoice{role.Name, role.Description, role.CLI})
		}
	}
	return choices
}

// Spawn starts a panel, and returns once its worktree exists. Cancelling ctx ends the wait, not the start.
func (e *Engine) Spawn(ctx context.Context, request SpawnRequest) (PanelInfo, error) {
	role, err := e.Config.Resolve(request.Role, roles.Override{CLI: request.CLI, Model: request.Model, Instructions: request.Prompt})
	if err != nil {
		return PanelInfo{}, err
	} else if role.Name == roles.Main {
		return PanelInfo{}, errors.New("a session has one main panel; use another role, such as worker")
	}
	return e.spawn(ctx, &panel{Instructions: request.Prompt, RequestID: request.RequestID}, role, request)
}

// SpawnShell starts the user's shell in a panel that tools cannot type into, as that would get round every approval.
func (e *Engine) SpawnShell(ctx context.Context) (PanelInfo, error) {
	return e.spawn(ctx, &panel{Shell: true}, shellRole(e.Env), SpawnRequest{})
}

func (e *Engine) spawn(ctx context.Context, p *panel, role roles.Role, request SpawnRequest) (PanelInfo, error) {
	if e.Repo == nil {
		return PanelInfo{}, errors.New("this session only shows a policy's agents; start a team with `caucus`")
	} else if _, err := role.Program(role.Environment(e.Env), e.Repo.Root); err != nil {
		return PanelInfo{}, err
	}
	added := false
	err := e.update(func() error {
		if i := slices.IndexFunc(e.rec.Panels, func(q *panel) bool { return q.RequestID == request.RequestID }); i >= 0 && request.RequestID != "" {
			p = e.rec.Panels[i]
			return nil
		} else if e.stopping() {
			return ErrStopping
		} else if limit := e.Config.Settings.MaxPanels; len(e.rec.Panels) >= limit {
			return errTooManyPanels(limit)
		}
		own := wantsWorktree(role)
		if request.Worktree != nil {
			own = *request.Worktree
		}
		if request.InWorktree != "" {
			if err := e.joinWorktree(p, role, PanelID(request.InWorktree)); err != nil {
				return err
			}
			own = false
		}
		e.addPanel(p, role, own)
		e.resize()
		added, p.starting = true, true
		return nil
	})
	if added {
		e.react(func() {
			if err != nil {
				e.removePanel(p)
			} else if !p.closed {
				p.tentative = true
				e.start(p)
			}
		})
	}
	if err != nil {
		return PanelInfo{}, err
	}
	return e.awaitSpawn(ctx, p)
}

func (e *Engine) awaitSpawn(ctx context.Context, p *panel) (PanelInfo, error) {
	if err := e.await(ctx, func() bool { return !p.starting || p.Created && !p.Prepared }); err != nil {
		return PanelInfo{}, err
	}
	if program, _ := locked(e, func() (bool, error) { return p.isProgram(), nil }); program {
		// A program takes input at once. A moment lets one that reports its state say so first.
		const firstOutput = 100 * time.Millisecond
		printed, cancel := context.WithTimeout(ctx, firstOutput)
		defer p.console.Watch(cancel)()
		if p.console.outputs.Load() == 0 {
			<-printed.Done()
		}
		cancel()
	}
	return locked(e, func() (PanelInfo, error) {
		if p.closed {
			return PanelInfo{}, errors.New(cmp.Or(p.Exit, "the panel was killed as it started"))
		}
		return p.info(), nil
	})
}

// awaitLaunch waits for a panel that is starting to have a process.
func (e *Engine) awaitLaunch(name PanelID) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := e.await(ctx, func() bool {
		p, err := e.find(name)
		return err != nil || !p.starting
	})
	if errors.Is(err, ErrStopping) {
		return err
	}
	return nil // the caller reports what the panel is doing
}

func (e *Engine) joinWorktree(p *panel, role roles.Role, host PanelID) error {
	if wantsWorktree(role) {
		return fmt.Errorf("role %q can write, and a worktree has one writer; use a role such as reviewer or qa", role.Name)
	}
	owner, err := e.find(host)
	if err != nil {
		return err
	}
	tree, err := owner.ownTree()
	p.Tree, p.Guest = &tree, true
	return err
}

func (e *Engine) addPanel(p *panel, role roles.Role, ownWorktree bool) {
	p.ID, p.base, p.Role, p.FirstCLI, p.FirstModel, p.Access = PanelID(newID()), role, role.Name, role.CLI, role.Model, role.Access
	p.setLevel(0)
	p.console = e.newConsole()
	if ownWorktree {
		p.Tree = new(e.Repo.Plan(e.rec.ID.Short(), fmt.Sprintf("%s-%d", role.Name, e.rec.Spawned)))
	}
	e.rec.Panels, e.rec.Spawned, e.dirty = append(e.rec.Panels, p), e.rec.Spawned+1, true
	e.emit(Event{Type: EventSpawned, Panel: p.ID, Role: p.Role})
}

func (e *Engine) removePanel(p *panel) {
	i := slices.Index(e.rec.Panels, p)
	if i < 0 {
		return
	}
	p.closed, p.starting = true, false
	e.rec.Panels, e.dirty = slices.Delete(e.rec.Panels, i, i+1), true
	if e.rec.Focus == p.ID {
		e.rec.Focus, e.zoom = e.rec.Panels[max(i-1, 0)].ID, false
	}
	e.dismiss(func(n *inboxNote) bool { return n.Panel == p.ID })
	e.resize()
	e.emit(Event{Type: EventClosed, Panel: p.ID, Role: p.Role})
}
