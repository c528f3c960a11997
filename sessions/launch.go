package sessions

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"caucus/pty"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/worktree"
)

// start takes a panel through its worktree, the project's set-up and its agent's launch. Call it under the lock.
func (e *Engine) start(p *panel) {
	if e.stopping() {
		return
	}
	ctx, cancel := context.WithCancel(e.ctx)
	started, previous, pause := make(chan struct{}), p.started, p.pause
	p.pause = 0
	p.starting, p.Exit, p.Unresumed, p.cancelStart, p.started, e.dirty = true, "", false, cancel, started, true
	e.background(p, func() {
		defer close(started)
		defer cancel()
		if previous != nil {
			<-previous
		}
		p.console.stopProcess()
		p.console.connect(nil, nil)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		err := e.prepare(ctx, p)
		if err == nil {
			err = e.launch(ctx, p)
		}
		e.react(func() {
			if ctx.Err() != nil {
				return // whoever cancelled has taken over
			}
			if p.starting, p.pauseReason = false, ""; err != nil {
				p.Unresumed = true
				// A level that is not installed is as hopeless as one that is not logged in.
				if p.Level > 0 && e.failOver(p, backend.Failure{Class: backend.FailureAuth, Message: err.Error()}) {
					return
				}
				if e.fail(p, err.Error()); p.tentative && !p.Created {
					e.removePanel(p) // the caller of Spawn gets the error instead
				}
			}
			p.tentative = false
		})
	})
}

// prepare makes or restores the panel's worktree, and sets it up.
func (e *Engine) prepare(ctx context.Context, p *panel) error {
	at, _ := locked(e, func() (panel, error) { return *p, nil })
	if !at.isProgram() {
		go e.versionOf(at.role) // while git works
	}
	if at.hasNextLevel() && at.base.AtLevel(at.Level+1).Command == nil {
		go e.versionOf(at.base.AtLevel(at.Level + 1)) // so that a switch need not wait for it
	}
	if at.Tree == nil {
		if at.pauseReason != "" {
			e.noteUncommitted(ctx, p)
		}
		return nil
	}
	// Git is left to finish: what it has half made, a kill could not save.
	var tree worktree.Tree
	var err error
	if _, missing := os.Stat(at.Tree.Path); at.Created || at.Guest {
		tree, err = e.Repo.Restore(context.WithoutCancel(ctx), *at.Tree, e.Config.Worktree.Copy...)
		at.Prepared = at.Prepared && missing == nil
	} else {
		tree, at.Notes, err = e.Repo.Create(context.WithoutCancel(ctx), *at.Tree, e.Config.Worktree.Copy)
	}
	if err != nil {
		return err
	}
	setup := e.Config.Worktree.Setup
	prepared := at.Prepared || at.Guest || len(setup) == 0
	e.react(func() { p.Tree, p.Notes, p.Created, p.Prepared, e.dirty = &tree, at.Notes, true, prepared, true })
	if len(at.Queue) > 0 && at.pauseReason != "" && !at.Guest {
		e.prepareHandover(ctx, p, tree)
	}
	if prepared {
		return nil
	}
	if err := e.runSetup(ctx, p, tree.Path); err != nil {
		return fmt.Errorf("the worktree's setup, %q, failed: %w", setup, err)
	}
	e.react(func() { p.Prepared, e.dirty = true, true })
	return nil
}

// runSetup runs the project's set-up in the panel, where the human can watch it and answer it.
func (e *Engine) runSetup(ctx context.Context, p *panel, dir string) error {
	spec, err := projectCommand(e.Config.Worktree.Setup, e.Env, dir)
	if err != nil {
		return err
	}
	p.console.say("Setting up the worktree: " + strings.Join(e.Config.Worktree.Setup, " "))
	process, err := e.startProcess(p, spec)
	if err != nil {
		return err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
	}
	process.Stop(pty.Grace)
	p.console.connect(nil, nil)
	if exit := process.Exit(); exit != (pty.Exit{}) {
		return fmt.Errorf("%s; it printed:\n%s", exit, e.lastLines(p))
	}
	p.console.say("The worktree is set up.")
	return ctx.Err()
}

// projectCommand readies a command from the [worktree] settings.
func projectCommand(argv, users []string, dir string) (pty.Spec, error) {
	env := roles.Role{}.Environment(users)
	program, err := roles.LookPath(argv[0], env, dir)
	return pty.Spec{Argv: append([]string{program}, argv[1:]...), Env: append(env, "PWD="+dir), Dir: dir, Token: newID()}, err
}

func (e *Engine) startProcess(p *panel, spec pty.Spec) (*pty.Process, error) {
	spec.Cols, spec.Rows = p.console.Term.Size()
	spec.Output = func(data []byte) { e.guard(p, func() { p.console.output(data) }) }
	process, err := pty.Start(spec)
	if err != nil {
		return nil, err
	}
	e.react(func() {
		p.console.connect(process, nil)
		if size := p.console.size; size.Cols != spec.Cols || size.Rows != spec.Rows {
			_ = process.Resize(size.Cols, size.Rows)
		}
		p.Process, e.dirty = new(process.Identity()), true
	})
	return process, nil
}

// versionOf asks a CLI its version, once for each copy of it that the session meets.
func (e *Engine) versionOf(role roles.Role) backend.Version {
	env := role.Environment(e.Env)
	program, err := role.Program(env, e.Repo.Root)
	if err != nil || role.Backend().Profile().Program == "" {
		return backend.Version{}
	}
	type installed struct {
		path     string
		modified time.Time
	}
	key := installed{path: program}
	if info, err := os.Stat(program); err == nil {
		key.modified = info.ModTime()
	}
	ask, _ := e.versions.LoadOrStore(key, sync.OnceValue(func() backend.Version { return roles.AskVersion(e.ctx, program, env) }))
	return ask.(func() backend.Version)()
}

// describeLaunch says how the panel's agent is to be started, as the run with that token.
func (e *Engine) describeLaunch(p *panel, token string) backend.Launch {
	place := roles.Placement{Main: p.Main, Dir: e.Repo.Root, Guest: p.Guest}
	launch := backend.Launch{
		Access: p.role.Access, Model: p.role.Model, Conversation: p.Conversation, Impatient: p.hasNextLevel(),
		StateDir: filepath.Join(e.store.Dir, panelsDir, string(p.ID)),
		ReadDirs: []string{filepath.Join(e.store.Dir, promptsDir), filepath.Join(e.store.Dir, resultsDir)},
		// The hook names its panel itself, so it works from a process that has lost the panel's environment.
		Hook: []string{e.Binary, "signal", "post", "--sock", e.Socket, "--panel", string(p.ID), "--run", token},
	}
	if p.Tree != nil {
		if place.Dir, place.Branch = p.Tree.Path, p.Tree.Branch; !p.Guest {
			launch.CommitDirs = e.Repo.SandboxDirs(*p.Tree)
		}
	}
	if p.Main {
		launch.MCP = []string{e.Binary, "mcp-serve", "--sock", e.Socket}
	}
	if e.Config.Trust.Given {
		launch.TrustedRoot = e.Repo.Home
	}
	launch.Dir, launch.Instructions = place.Dir, p.role.SystemPrompt(place)
	launch.Env = append(p.role.Environment(e.Env), "PWD="+place.Dir,
		roles.EnvSession+"="+string(e.rec.ID), roles.EnvPanel+"="+string(p.ID), roles.EnvSocket+"="+e.Socket,
		roles.EnvSessionDir+"="+e.store.Dir, roles.EnvBinary+"="+e.Binary)
	return launch
}

func (e *Engine) launch(ctx context.Context, p *panel) error {
	var role roles.Role
	perPrompt, prompted, token := false, false, newID()
	launch, _ := locked(e, func() (backend.Launch, error) {
		role, perPrompt, prompted = p.role, p.runsPerPrompt(), e.hasPrompt(p)
		return e.describeLaunch(p, token), nil
	})
	if perPrompt && !prompted {
		return nil
	}
	program, err := role.Program(launch.Env, e.Repo.Root)
	if err != nil {
		return err
	}
	command := backend.Command{}
	if role.Command != nil {
		command.Args = role.Command[1:]
	} else {
		launch.Version = e.versionOf(role)
		if err := os.MkdirAll(launch.StateDir, 0o700); err != nil {
			return err
		}
		if command, err = role.Backend().Command(launch); err != nil {
			return err
		}
	}
	p.console.clear()
	r, alive := e.newRun(p, role, token)
	if e.apply(func() {
		if ctx.Err() == nil {
			p.run, r.ready = r, r.ready && (!p.Reports || perPrompt)
			p.console.observer.Store(r.observer)
		}
	}); ctx.Err() != nil {
		r.cancel()
		return ctx.Err()
	}
	spec := pty.Spec{Argv: append([]string{program}, command.Args...), Env: append(launch.Env, command.Env...), Dir: launch.Dir, Token: token}
	if perPrompt {
		if spec.Stdin, err = e.promptInput(p); err != nil {
			return err
		}
		defer spec.Stdin.Close()
	}
	process, err := e.startProcess(p, spec)
	if err != nil {
		return err
	}
	slog.Info("started", "panel", p.ID, "role", role.Name, "program", program, "pid", process.Identity().PID)
	if command.Watch != nil {
		go e.guard(p, func() { command.Watch(alive, func(signal backend.Signal) { e.deliverSignal(p, r, signal) }) })
	}
	go e.guard(p, func() { e.awaitExit(p, r, process) })
	return nil
}

func (e *Engine) newRun(p *panel, role roles.Role, token string) (*run, context.Context) {
	r := &run{
		token: token, backend: role.Backend(), started: time.Now(), evidence: EvidenceProcess,
		ready: role.Command != nil, blockers: map[string]report{}, humanKeys: p.console.typing().keys,
	}
	r.observer = newObserver(func(reports []report) { e.guard(p, func() { e.observe(p, r, reports) }) })
	alive, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	return r, alive
}

func (e *Engine) awaitExit(p *panel, r *run, process *pty.Process) {
	<-process.Done()
	r.observer.drain()
	r.cancel()
	e.react(func() {
		if p.run != r || e.stopping() {
			return
		}
		if e.inferEnd(p, true); p.run != r {
			return
		}
		exit := process.Exit()
		reason := fmt.Sprintf("%s ended: %s", cmp.Or(r.backend.Profile().Program, "the program"), exit)
		switch {
		case p.Shell:
			e.retire(p)
		case exit == (pty.Exit{}) && p.runsPerPrompt():
			e.disconnect(p, ending{status: StatusDone})
		case exit == (pty.Exit{}) && r.ready && p.isProgram() && p.Turn != nil && p.Turn.unconfirmed:
			e.endTurn(p, ending{status: StatusDone, inferred: true}) // a program that reads its input, answers and exits
			fallthrough
		case exit == (pty.Exit{}) && r.ready && p.Turn == nil:
			e.halt(p, reason)
		default:
			p.Unresumed = !r.ready
			e.crash(p, reason+"; it last showed:\n"+e.lastLines(p))
		}
	})
	process.Stop(pty.Grace) // whatever it left running
}

func (e *Engine) lastLines(p *panel) string {
	const most = 10
	var lines []string
	for _, row := range p.console.Term.Text().Rows {
		if row.Text != "" {
			lines = append(lines, row.Text)
		}
	}
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}
