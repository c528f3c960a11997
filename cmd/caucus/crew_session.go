package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"caucus/mcpserver"
	"caucus/roles/crewfile"
	"caucus/sessions"
	"caucus/sessions/policy/audit"
	"caucus/sessions/policy/loop"
)

// This file has both ends of a crew's socket: the policy in the session process, and what commands ask of it.

const crewPolicyName policyName = "crew"

// crewStart asks for agents. The session reads the configuration again, in the caller's environment.
type crewStart struct {
	loop.Options

	Home   string   `json:"home"`
	Root   string   `json:"root"`
	Env    []string `json:"env"`
	Agents []string `json:"agents,omitempty"`
}

type crewAgents struct {
	Agents []string `json:"agents,omitempty" jsonschema:"names of agents; none means all"`
}

type crewStopped struct {
	Agents []string `json:"agents"`
	Last   bool     `json:"last"` // the session is ending
}

// crewStatus is how a crew stands.
type crewStatus struct {
	Project string             `json:"project"`
	Session sessions.ID        `json:"session,omitempty"` // while one is live
	Agents  []loop.AgentStatus `json:"agents"`
	Audit   *audit.Summary     `json:"audit,omitempty"`
}

func (r crewStart) load() (*crewfile.Config, []crewfile.Agent, error) {
	config, err := crewfile.Load(r.Home, r.Root, r.Env)
	if err != nil {
		return nil, nil, err
	} else if err := errors.Join(config.Problems.Err(crewfile.Fatal), refuseUntrusted(config.Workspace)); err != nil {
		return nil, nil, err
	}
	agents, err := config.Find(r.Agents...)
	return config, agents, err
}

func crewPolicy(engine *sessions.Engine, raw json.RawMessage) ([]mcpserver.Tool, error) {
	var first crewStart
	if err := json.Unmarshal(raw, &first); err != nil {
		return nil, err
	}
	config, agents, err := first.load()
	if err != nil {
		return nil, err
	}
	work, auditTools, err := openAudit(config)
	if err != nil {
		return nil, err
	}
	crew := loop.New(engine, work)
	if _, err := crew.Start(context.Background(), config, agents, first.Options); err != nil {
		return nil, err
	}
	return append(auditTools,
		mcpserver.Define("crew_status", "How the agents that this session started stand.", func(*mcpserver.Call, struct{}) (crewStatus, error) {
			return crewStatus{Session: engine.ID(), Agents: crew.Agents()}, nil
		}).ReadOnly(),
		mcpserver.Define("crew_start", "What `caucus crew start` calls.", func(call *mcpserver.Call, request crewStart) (started crewAgents, err error) {
			if !call.Script { // the request sets the agents' environment
				return started, errors.New("a model starts agents through `caucus crew serve --mcp`")
			}
			config, agents, err := request.load()
			if err == nil {
				started.Agents, err = crew.Start(call, config, agents, request.Options)
			}
			return started, err
		}),
		mcpserver.Define("crew_stop", "Stop the agents of those names.", func(_ *mcpserver.Call, request crewAgents) (stopped crewStopped, _ error) {
			stopped.Agents, stopped.Last = crew.Stop(request.Agents)
			return stopped, nil
		}),
		mcpserver.Define("crew_show", "Zoom in on the panel of the first agent named.", func(_ *mcpserver.Call, request crewAgents) (crewAgents, error) {
			return request, crew.Show(firstOrEmpty(request.Agents))
		}),
	), nil
}

func crewSession(config *crewfile.Config) policySession {
	return policySession{Policy: crewPolicyName, Dir: loop.RunDir(config), Scope: config.Root, Topic: config.Project}
}

// callCrew calls a tool of the crew's session. The error is mcpserver.ErrGone if none is live.
func callCrew[Out, In any](config *crewfile.Config, tool string, in In) (out Out, err error) {
	payload, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	conn, output, err := crewSession(config).dial(mcpserver.Hello{Kind: mcpserver.KindCall, Tool: tool, Payload: payload})
	if err != nil {
		return out, err
	}
	defer conn.Close()
	return out, json.Unmarshal(output, &out)
}

func statusOfCrew(config *crewfile.Config) (crewStatus, error) {
	status, err := callCrew[crewStatus](config, "crew_status", struct{}{})
	if err != nil && !errors.Is(err, mcpserver.ErrGone) {
		return status, err
	}
	status.Project, status.Agents = config.Project, loop.Statuses(config, status.Agents)
	return status, nil
}

// fullStatusOfCrew adds the audit, for which a stopped crew's ledger has to be read.
func fullStatusOfCrew(config *crewfile.Config) (crewStatus, error) {
	status, err := statusOfCrew(config)
	status.Audit = statusOfAudit(config)
	return status, err
}

// startCrew starts the agents of a valid configuration, and returns those that were not running, with what is worth knowing.
func startCrew(config *crewfile.Config, names []string, options loop.Options) (started []string, notes crewfile.Problems, err error) {
	agents, err := config.Find(names...)
	if err != nil {
		return nil, nil, err
	} else if err := refuseUntrusted(config.Workspace); err != nil {
		return nil, nil, err
	}
	notes = append(config.Check(agents, crewfile.Fatal), audit.Check(config, crewfile.Fatal)...)
	if err := notes.Err(crewfile.Fatal); err != nil {
		return nil, nil, err
	}
	notes = slices.Concat(config.Problems, notes)
	request, session := crewStart{options, config.Home, config.Root, config.UsersEnv, names}, crewSession(config)
	if session.Request, err = json.Marshal(request); err != nil {
		return nil, nil, err
	}
	// A session that is ending, or another command's that is starting, holds the folder for a moment.
	const patience, pause = 30 * time.Second, 50 * time.Millisecond
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		reply, err := callCrew[crewAgents](config, "crew_start", request)
		if errors.Is(err, mcpserver.ErrGone) {
			err = session.boot().launch()
			if refusal, ok := errors.AsType[*failure](err); ok {
				err = errors.New(refusal.Message) // its exit code is not one of crew's
			} else if err == nil {
				for _, agent := range agents {
					reply.Agents = append(reply.Agents, agent.Name)
				}
			}
		}
		if busy := errors.Is(err, sessions.ErrLive) || err != nil && err.Error() == loop.ErrEnding.Error(); !busy || time.Now().After(deadline) {
			return reply.Agents, notes, err
		}
	}
}

// stopCrew stops the agents of those names, or all, and returns those that were running once their processes have ended.
func stopCrew(config *crewfile.Config, names []string) (stopped []string, err error) {
	status, err := statusOfCrew(config)
	if err != nil {
		return nil, err
	}
	chosen, err := status.choose(config, names)
	if err != nil {
		return nil, err
	}
	for _, agent := range chosen {
		if agent.State == loop.Stale {
			err = errors.Join(err, loop.ClearStale(config, agent))
		}
		if agent.State == loop.Stale || agent.State.Live() {
			stopped = append(stopped, agent.Name)
		}
	}
	if err != nil || status.Session == "" {
		return stopped, err
	}
	reply := crewStopped{Last: true}
	if len(names) > 0 {
		reply, err = callCrew[crewStopped](config, "crew_stop", crewAgents{stopped})
	}
	if err == nil && reply.Last {
		var conn *mcpserver.Conn
		if conn, _, err = crewSession(config).dial(mcpserver.Hello{Kind: mcpserver.KindStop}); err == nil {
			conn.Close()
		}
	}
	if errors.Is(err, mcpserver.ErrGone) { // it ended first
		err = nil
	}
	return stopped, err
}

// choose returns the agents of those names, or all. One may be running that the file no longer has.
func (s crewStatus) choose(config *crewfile.Config, names []string) (chosen []loop.AgentStatus, err error) {
	if len(names) == 0 {
		return s.Agents, nil
	}
	for _, name := range names {
		group, unknown := config.Find(name)
		before := len(chosen)
		for _, agent := range s.Agents {
			if strings.EqualFold(agent.Name, name) || slices.ContainsFunc(group, func(a crewfile.Agent) bool { return a.Name == agent.Name }) {
				chosen = append(chosen, agent)
			}
		}
		if len(chosen) == before {
			return nil, unknown
		}
	}
	return chosen, nil
}

// crewMayUse reports whether the worktrees of a session are a crew's while some policy is running.
func crewMayUse(session string) bool {
	live, _ := mcpserver.Live() // gc has met any error already
	return strings.HasPrefix(session+"-", loop.TreePrefix+"-") && slices.ContainsFunc(live, func(id sessions.ID) bool {
		socket, _ := mcpserver.SocketPath(id)
		return fileExists(scopeLink(socket))
	})
}
