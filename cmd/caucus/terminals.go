package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"os"

	xterm "golang.org/x/term"

	"caucus/layout"
	"caucus/mcpserver"
	"caucus/roles"
	"caucus/tui"
)

// attachRequest comes with a terminal. A line for each change of its size follows.
type attachRequest struct {
	Env    []string     `json:"env"`
	Size   layout.Size  `json:"size"`
	Prefix roles.Prefix `json:"prefix"`
}

// attachReport goes to the client twice: at once, with the log's path, and when the terminal is its own again.
type attachReport struct {
	Log   string `json:"log,omitempty"`
	Ended bool   `json:"ended,omitempty"` // the session has
	Error string `json:"error,omitempty"`
}

// terminals is the session process's side of attaching.
type terminals struct {
	host     *tui.Host
	prefix   roles.Prefix
	log      string
	agent    sshAgentLink
	released chan struct{} // closed once the ended session can be resumed
}

func (t *terminals) serve(conn *mcpserver.Conn, tty *os.File, payload []byte) {
	_ = mcpserver.Send(conn, attachReport{Log: t.log}) // a client that has gone ends the context below
	outcome, err := t.run(conn, tty, payload)
	report := attachReport{Ended: outcome == tui.Ended}
	if err != nil {
		slog.Warn("a terminal failed", "error", err)
		report.Error = err.Error()
	}
	tty.Close()
	if report.Ended {
		<-t.released
	}
	_ = mcpserver.Send(conn, report)
}

func (t *terminals) run(conn *mcpserver.Conn, tty *os.File, payload []byte) (tui.Outcome, error) {
	var request attachRequest
	if err := json.Unmarshal(payload, &request); err != nil {
		return tui.Lost, err
	}
	t.agent.follow(request.Env)
	// Both sides restore the terminal, so that either may be killed.
	restore, err := makeRaw(tty)
	if err != nil {
		return tui.Lost, err
	}
	defer restore()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	resizes := make(chan layout.Size)
	go func() {
		defer cancel()
		for {
			size, err := mcpserver.Receive[layout.Size](conn)
			if err != nil {
				return
			}
			select {
			case resizes <- size:
			case <-ctx.Done():
			}
		}
	}()
	return t.host.Serve(ctx, tui.Client{TTY: tty, Env: request.Env, Size: request.Size, Resizes: resizes, Prefix: cmp.Or(request.Prefix, t.prefix)})
}

// makeRaw avoids tty.Fd, which would make it block.
func makeRaw(tty *os.File) (restore func(), err error) {
	raw, err := tty.SyscallConn()
	if err != nil {
		return nil, err
	}
	var saved *xterm.State
	if closed := raw.Control(func(fd uintptr) { saved, err = xterm.MakeRaw(int(fd)) }); closed != nil {
		return nil, closed
	}
	return func() { _ = raw.Control(func(fd uintptr) { restoreTerminal(int(fd), saved) }) }, err
}
