package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"caucus/mcpserver"
	"caucus/sessions"
)

// policyName names a way of running agents with no main agent.
type policyName string

// policy starts its work on an engine and returns at once, with the tools by which commands reach it.
// It opens at least one Desk, works in Engine.Go, and calls Engine.Stop when it has finished.
type policy func(engine *sessions.Engine, request json.RawMessage) ([]mcpserver.Tool, error)

// policies lists what a session process can run in place of a team.
func policies() map[policyName]policy {
	return map[policyName]policy{
		crewPolicyName: crewPolicy,
		meshPolicy:     runPools,
	}
}

// teamTools are the tools that policies add to a team's session.
func teamTools(engine *sessions.Engine) []mcpserver.Tool {
	return append(meshTools(engine), mcpserver.AuditTools(engine)...)
}

// policySession is the session process of a policy. One at a time can own its folder.
type policySession struct {
	Policy  policyName      `json:"policy"`
	Dir     string          `json:"dir"`   // holds the session's lock, id and log
	Scope   string          `json:"scope"` // a bare `caucus attach` finds the session from anywhere under this folder
	Topic   string          `json:"topic"`
	Request json.RawMessage `json:"request"`

	run policy // in place of Policy, for runHere
}

// boot returns what starts the session: with launch in the background, or with open in this process.
// Either fails with sessions.ErrLive if one is running.
func (p policySession) boot() boot { return boot{ID: sessions.NewID(), Policy: &p} }

// runHere is the session process itself, and returns when the session has ended.
func (p policySession) runHere() error {
	b := p.boot()
	if err := b.store().Create(); err != nil {
		return err
	}
	log, err := os.OpenFile(b.store().LogPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	serve, err := b.open()
	if err == nil {
		serve()
	}
	return err
}

func (p policySession) idPath() string { return filepath.Join(p.Dir, "id") }

// id returns the session that last ran in the folder.
func (p policySession) id() (sessions.ID, error) {
	id, err := os.ReadFile(p.idPath())
	if err != nil {
		return "", mcpserver.ErrGone
	}
	return sessions.ID(filepath.Base(string(id))), nil
}

// dial connects to the session. The error is mcpserver.ErrGone if none is running.
func (p policySession) dial(hello mcpserver.Hello) (*mcpserver.Conn, []byte, error) {
	id, err := p.id()
	if err != nil {
		return nil, nil, err
	}
	socket, err := mcpserver.SocketPath(id)
	if err != nil {
		return nil, nil, err
	}
	return mcpserver.Dial(socket, hello, nil)
}

// start runs the policy in a store that has been claimed.
func (p policySession) start(options sessions.Options, store *sessions.Store) (*sessions.Engine, []mcpserver.Tool, error) {
	run := policies()[p.Policy]
	if p.run != nil {
		run = p.run
	} else if run == nil {
		return nil, nil, fmt.Errorf("unknown policy %q", p.Policy)
	}
	if err := renameio.WriteFile(p.idPath(), []byte(store.ID), 0o600); err != nil {
		return nil, nil, err
	}
	if err := renameio.Symlink(p.Scope, scopeLink(options.Socket)); err != nil {
		return nil, nil, err
	}
	engine := sessions.NewForPolicy(options, store, p.Topic)
	tools, err := run(engine, p.Request)
	if err != nil {
		engine.Stop()
		<-engine.Done()
	}
	return engine, tools, err
}

func scopeLink(socket string) string { return socket + ".scope" }

// livePoliciesHere lists the live policy sessions whose scope holds the current directory most closely.
func livePoliciesHere() (nearest []sessions.ID) {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	live, _ := mcpserver.Live() // the caller has met any error already
	longest := 0
	for _, id := range live {
		socket, _ := mcpserver.SocketPath(id)
		scope, err := filepath.EvalSymlinks(scopeLink(socket))
		if err != nil || len(scope) < longest || !strings.HasPrefix(here+"/", strings.TrimSuffix(scope, "/")+"/") {
			continue
		}
		if len(scope) > longest {
			nearest, longest = nil, len(scope)
		}
		nearest = append(nearest, id)
	}
	return nearest
}
