package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/roles"
	"caucus/sessions"
	"caucus/tui"
)

const sessionProcessName = "session-process"

// boot is what a session process is told on its standard input. It answers with a failure, empty if it has started.
type boot struct {
	ID          sessions.ID    `json:"id"`
	Root        string         `json:"root"`
	Home        string         `json:"home"`
	Start       sessions.Start `json:"start"`
	Resume      bool           `json:"resume"`
	Demo        bool           `json:"demo"`
	FirstPrompt string         `json:"first_prompt"` // for main
	Prefix      roles.Prefix   `json:"prefix"`       // for the terminals that ask for none
}

func (b boot) store() *sessions.Store { return sessions.StoreIn(sessions.Folder(b.Home), b.ID) }

// launch starts the session process, apart from this terminal, and waits until it listens.
func (b boot) launch() (err error) {
	store := b.store()
	defer func() {
		if err != nil && !b.Resume {
			_ = os.RemoveAll(store.Dir) // it never held anything
		}
	}()
	if err := store.Create(); err != nil {
		return err
	}
	log, err := os.OpenFile(store.LogPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	request, err := json.Marshal(b)
	if err != nil {
		return err
	}
	cmd := exec.Command(binary, sessionProcessName)
	cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = bytes.NewReader(request), log, &syscall.SysProcAttr{Setsid: true}
	answer, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var refusal failure
	if json.NewDecoder(answer).Decode(&refusal) != nil {
		b.Resume = true // keeps the log
		return &failure{exitBug, "the session process died as it started; its log is " + store.LogPath()}
	} else if refusal.Code != 0 {
		return &refusal
	}
	return nil
}

func sessionProcessCommand() *cobra.Command {
	return &cobra.Command{Use: sessionProcessName, Hidden: true, RunE: func(*cobra.Command, []string) error {
		var b boot
		if err := json.NewDecoder(os.Stdin).Decode(&b); err != nil {
			return err
		}
		// Caught rather than ignored, since panels would inherit that.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
		serve, err := b.open()
		answer := failure{}
		if err != nil {
			answer = failure{codeOf(err), err.Error()}
		}
		_ = json.NewEncoder(os.Stdout).Encode(answer) // the session goes on even if its client has not
		if err == nil {
			serve()
		}
		return err
	}}
}

// open claims the session and starts its team. It returns the function that serves it until it ends.
func (b boot) open() (serve func(), err error) {
	p, err := b.project()
	if err != nil {
		return nil, err
	} else if p.config.Trust.Needed() {
		return nil, errUntrusted
	}
	options := sessions.Options{Repo: p.repo, Config: p.config}
	var socketErr error
	options.Binary, err = os.Executable()
	options.Socket, socketErr = mcpserver.SocketPath(b.ID)
	store := b.store()
	if err = errors.Join(err, socketErr); err == nil {
		err = store.Claim()
	}
	if err != nil {
		return nil, err
	}
	listener, err := mcpserver.Listen(options.Socket)
	if err != nil {
		return nil, err
	}
	agent := agentLinkBeside(options.Socket)
	options.Env = agent.adopt(os.Environ())
	var engine *sessions.Engine
	if b.Resume {
		engine, err = sessions.Resume(options, store, b.Start.Size)
	} else {
		engine, err = sessions.New(options, store, b.Start)
	}
	if err != nil {
		listener.Close()
		agent.remove()
		return nil, err
	}
	slog.Info("session running", "version", version(), "pid", os.Getpid(), "resumed", b.Resume)
	terminals := &terminals{host: tui.NewHost(engine), prefix: cmp.Or(b.Prefix, p.config.Settings.Prefix), log: store.LogPath(), agent: agent, released: make(chan struct{})}
	return func() {
		asked, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
		context.AfterFunc(asked, engine.Stop)
		if b.FirstPrompt != "" {
			if _, err := engine.Send(roles.Main, b.FirstPrompt); err != nil {
				slog.Error("the first prompt was refused", "error", err)
			}
		}
		mcpserver.NewServer(engine, version(), terminals.serve).Serve(listener, func() {
			defer close(terminals.released)
			agent.remove()
			store.Release()
			if b.Demo {
				endDemo(b.Root)
			}
		})
	}, nil
}

func (b boot) project() (project, error) {
	if b.Demo {
		return demoProject(b.Root)
	}
	p, err := openProject(b.Root)
	if err != nil {
		return p, fmt.Errorf("%s: %w", b.Root, err)
	}
	return p, nil
}
