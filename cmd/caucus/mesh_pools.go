package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/roles/card"
	"caucus/sessions"
	"caucus/sessions/policy/mesh"
	"caucus/sessions/policy/mesh/mailbox"
)

const meshPolicy policyName = "mesh"

func runPools(engine *sessions.Engine, request json.RawMessage) ([]mcpserver.Tool, error) {
	var plan mesh.Plan
	if err := json.Unmarshal(request, &plan); err != nil {
		return nil, err
	}
	// A pool keeps under a megabyte, and by default its heap would grow to four between collections.
	debug.SetGCPercent(35)
	if !plan.OnDemand {
		context.AfterFunc(interruption(), engine.Stop)
	}
	return nil, mesh.Start(engine, plan)
}

// interruption returns a context that ends when the user or the terminal ends this command. It leaves nohup its effect.
func interruption() context.Context {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, _ := signal.NotifyContext(context.Background(), signals...)
	return ctx
}

// poolSession is the session of a plan. An agent has one folder for pools on demand, so that
// senders who race start one between them.
func poolSession(plan mesh.Plan) boot {
	box := mailbox.Box{Home: plan.Home, Agent: plan.Agents[0]}
	dir := box.SessionDir(os.Getpid())
	if plan.OnDemand {
		dir = filepath.Join(box.Dir(), ".session")
	}
	return policySession{Policy: meshPolicy, Dir: dir, Scope: plan.Dir, Topic: "mesh: " + strings.Join(plan.Agents, ", "), Request: mailbox.Encode(plan)}.boot()
}

func startPool(plan mesh.Plan) error {
	if err := poolSession(plan).launch(); !errors.Is(err, sessions.ErrLive) {
		return err
	}
	return nil
}

func meshUpCommand() *cobra.Command {
	var (
		plan mesh.Plan
		all  bool
	)
	cmd := &cobra.Command{
		Use: "up AGENT | --all", Short: "Run a pool until it is interrupted; `caucus attach` shows its workers", Args: takes(0, 1),
		Example: "  caucus mesh up codex-worker\n  caucus mesh up --all --workers=2",
	}
	cmd.Flags().BoolVar(&all, "all", false, "a pool for every worker that is ready")
	cmd.Flags().IntVar(&plan.Workers, "workers", 0, "how many tasks run at once (default: the worker's poolSize)")
	cmd.RunE = withMailbox(func(home mailbox.Home, args []string) (err error) {
		if all == (firstOrEmpty(args) != "") {
			return errors.New("name one worker, or give --all")
		} else if cmd.Flags().Changed("workers") && (plan.Workers < 1 || plan.Workers > card.MaxPoolSize) {
			return fmt.Errorf("--workers must be from 1 to %d", card.MaxPoolSize)
		} else if plan.Agents, err = readyAgents(home, firstOrEmpty(args)); err != nil {
			return err
		} else if plan.Dir, err = os.Getwd(); err != nil {
			return err
		}
		plan.Home = home
		return servePools(poolSession(plan), plan)
	})
	return cmd
}

// readyAgents returns the named agent, which must be ready, or with no name all those that are.
func readyAgents(home mailbox.Home, name string) (ready []string, err error) {
	boxes, err := home.Boxes(name)
	if err != nil {
		return nil, err
	}
	for _, box := range boxes {
		if err := mesh.Describe(box, os.Environ()).NotReady(); err == nil {
			ready = append(ready, box.Agent)
		} else if name != "" {
			return nil, err
		} else {
			meshNote(err.Error())
		}
	}
	if ready == nil {
		err = errors.New("no worker is ready; run `caucus mesh init`, and then `caucus mesh doctor`")
	}
	return ready, err
}

// servePools runs a session in this process, so that the pool lives and dies with the command.
func servePools(b boot, plan mesh.Plan) error {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader of our messages may leave
	if err := b.store().Create(); err != nil {
		return err
	}
	serve, err := b.open()
	if err != nil {
		return errors.Join(err, os.RemoveAll(b.store().Dir))
	}
	meshNote(fmt.Sprintf("pool up: %s. `caucus attach %s` shows it, and Ctrl-C stops it.", strings.Join(plan.Agents, ", "), b.ID))
	serve()
	meshNote("pool stopped")
	return nil
}
