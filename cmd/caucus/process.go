package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/roles"
	"caucus/sessions"
	"caucus/sessions/policy/fallback"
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
	Policy      *policySession `json:"policy"`       // in place of a team
}

func (b boot) store() *sessions.Store {
	if b.Policy != nil {
		return &sessions.Store{ID: b.ID, Dir: b.Policy.Dir}
	}
	return sessions.StoreIn(sessions.Folder(b.Home), b.ID)
}

// launch starts the session process, apart from this terminal, and waits until it listens.
func (b boot) launch() (err error) {
	store, holdsNothing := b.store(), !b.Resume && b.Policy == nil
	defer func() {
		if err != nil && holdsNothing {
			_ = os.RemoveAll(store.Dir)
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
	defer func() { go func() { _ = cmd.Wait() }() }() // a caller that lives long must not gather zombies
	var refusal failure
	switch {
	case json.NewDecoder(answer).Decode(&refusal) != nil:
		holdsNothing = false // but its log
		return &failure{exitBug, "the session process died as it started; its log is " + store.LogPath()}
	case strings.HasPrefix(refusal.Message, sessions.ErrLive.Error()):
		return fmt.Errorf("%w%s", sessions.ErrLive, strings.TrimPrefix(refusal.Message, sessions.ErrLive.Error()))
	case refusal.Code != 0:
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
			go returnMemoryWhenQuiet()
			serve()
		}
		return err
	}}
}

// open claims the session and starts its work. It returns the function that serves it until it ends.
func (b boot) open() (serve func(), err error) {
	options, err := b.options()
	if err != nil {
		return nil, err
	}
	store := b.store()
	if err := store.Claim(); err != nil {
		return nil, err
	}
	listener, err := mcpserver.Listen(options.Socket)
	if err != nil {
		return nil, err
	}
	agent := agentLinkBeside(options.Socket)
	options.Env = agent.adopt(os.Environ())
	release := func() {
		_ = mcpserver.RemoveSocket(options.Socket) // gc clears what stays
		store.Release()
		if b.Demo {
			endDemo(b.Root)
		}
	}
	engine, tools, err := b.start(options, store)
	if err != nil {
		listener.Close()
		release()
		return nil, err
	}
	slog.Info("session running", "version", version(), "pid", os.Getpid(), "resumed", b.Resume)
	terminals := &terminals{
		host: tui.NewHost(engine), prefix: cmp.Or(b.Prefix, options.Config.Settings.Prefix), log: store.LogPath(), agent: agent, released: make(chan struct{}),
	}
	return func() {
		asked, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
		context.AfterFunc(asked, engine.Stop)
		go logVitals()
		if b.FirstPrompt != "" {
			if _, err := engine.Send(roles.Main, b.FirstPrompt); err != nil {
				slog.Error("the first prompt was refused", "error", err)
			}
		}
		mcpserver.NewServer(engine, tools, version(), terminals.serve).Serve(listener, func() {
			release()
			close(terminals.released)
		})
	}, nil
}

// logVitals answers SIGUSR1 with a line in the log, for telling whether a long session leaks.
func logVitals() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	for range asked {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		slog.Info("vitals", "goroutines", runtime.NumGoroutine(), "heap_kb", memory.HeapAlloc>>10)
	}
}

func (b boot) options() (options sessions.Options, err error) {
	var p project
	switch {
	case b.Policy != nil:
		p.config, err = loadConfig("")
	case b.Demo:
		p, err = demoProject(b.Root)
	default:
		p, err = openProject(b.Root)
	}
	if err != nil {
		return options, err
	} else if p.config.Trust.Needed() {
		return options, errUntrusted
	}
	options = sessions.Options{Repo: p.repo, Config: p.config, Failover: fallback.ForPanels}
	if options.Binary, err = os.Executable(); err == nil {
		options.Socket, err = mcpserver.SocketPath(b.ID)
	}
	return options, err
}

// start returns the engine, and what makes its policies' tools once a client wants them.
func (b boot) start(options sessions.Options, store *sessions.Store) (engine *sessions.Engine, tools func() []mcpserver.Tool, err error) {
	switch {
	case b.Policy != nil:
		engine, own, err := b.Policy.start(options, store)
		return engine, func() []mcpserver.Tool { return own }, err
	case b.Resume:
		engine, err = sessions.Resume(options, store, b.Start.Size)
	default:
		engine, err = sessions.New(options, store, b.Start)
	}
	return engine, func() []mcpserver.Tool { return teamTools(engine) }, err
}
