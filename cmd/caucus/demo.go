package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"caucus/cmd/internal/scripted"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
	"caucus/worktree"
)

func demoCommand() *cobra.Command {
	var o opening
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch a scripted team work in a scratch repository; needs no account or network", Args: cobra.NoArgs,
		Example: "  caucus demo",
		RunE: func(*cobra.Command, []string) error {
			if _, err := o.check(); err != nil {
				return err
			}
			b, err := scratchSession()
			if err != nil {
				return err
			}
			b.Start.Topic, b.FirstPrompt = "demo: scripted agents, no model", scripted.DemoRequest
			return o.open(b)
		},
	}
	o.addFlags(cmd)
	return cmd
}

// scratchSession readies a session of scripted agents in a repository that goes when the session ends.
func scratchSession() (boot, error) {
	dir, err := os.MkdirTemp("", "caucus-demo-")
	if err != nil {
		return boot{}, err
	}
	err = os.WriteFile(filepath.Join(dir, "README.md"), []byte("# greet\n"), 0o600)
	if err == nil {
		err = worktree.Init(context.Background(), dir)
	}
	if err != nil {
		endDemo(dir)
	}
	return boot{ID: sessions.NewID(), Root: dir, Home: dir, Demo: true}, err
}

// demoProject leaves the user's configuration out, so that no role can reach a real agent.
func demoProject(root string) (p project, err error) {
	p.config = roles.Defaults()
	for i := range p.config.Roles {
		p.config.Roles[i].CLI, p.config.Roles[i].Model = backend.Scripted, scripted.DemoModel
	}
	p.repo, err = worktree.Open(context.Background(), root)
	return p, err
}

func endDemo(root string) {
	if err := os.RemoveAll(root); err != nil {
		slog.Warn("cannot remove the scratch repository", "error", err)
	}
}

func scriptedAgentCommand() *cobra.Command {
	return &cobra.Command{
		Use: backend.ScriptedCommand + " LAUNCH_FILE", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return scripted.Run(args[0]) },
	}
}
