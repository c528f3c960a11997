package mesh

import (
	"cmp"
	"errors"
	"os"

	"caucus/roles"
	"caucus/roles/card"
	"caucus/sessions/policy/mesh/mailbox"
)

// Agent is what a sender needs in order to choose a worker.
type Agent struct {
	Name          string      `json:"name"`
	Description   string      `json:"description"`
	Model         string      `json:"model"`
	ContextWindow card.Whole  `json:"contextWindow"`
	Strengths     []string    `json:"strengths"`
	Binary        string      `json:"binary"`
	Ready         bool        `json:"ready"`
	Reason        string      `json:"reason,omitempty"`
	SetupHint     string      `json:"setupHint,omitempty"`
	Modes         []card.Mode `json:"modes"`
	Unrestricted  bool        `json:"unrestricted"` // it runs a command, which no mode holds
	Load          Load        `json:"load"`
}

// Load is how busy a worker is.
type Load struct {
	Queued   int        `json:"inboxDepth"`
	Claimed  int        `json:"claimedDepth"`
	PoolSize card.Whole `json:"poolSize"`
	Factor   float64    `json:"loadFactor"` // above 1, tasks wait
}

// Agents describes every worker, as a pool started with env would find it.
func Agents(home mailbox.Home, env []string) ([]Agent, error) {
	boxes, err := home.Boxes("")
	agents := []Agent{}
	for _, box := range boxes {
		agents = append(agents, Describe(box, env))
	}
	return agents, err
}

// Describe says what a worker is and whether it is ready: its files are sound, it has a mode, and some level's program is there.
func Describe(box mailbox.Box, env []string) Agent {
	agent := Agent{Name: box.Agent, Strengths: []string{}, Modes: []card.Mode{}}
	config, badConfig := card.LoadConfig(box.Dir())
	queued, badInbox := box.Queued()
	agent.Load = Load{Queued: len(queued), Claimed: len(box.Claimed()), PoolSize: config.PoolSize}
	agent.Load.Factor = float64(agent.Load.Queued+agent.Load.Claimed) / float64(max(config.PoolSize, 1))
	worker, err := card.Load(box.Dir())
	if err == nil {
		err = agent.adopt(worker, env)
	}
	if err = cmp.Or(err, badConfig, badInbox); err != nil {
		agent.Reason = err.Error()
	}
	agent.Ready = err == nil
	return agent
}

func (a *Agent) adopt(worker *card.Card, env []string) error {
	a.Description, a.Model, a.ContextWindow, a.SetupHint = worker.Description, worker.Model, worker.ContextWindow, worker.SetupHint
	a.Strengths, a.Modes, a.Unrestricted = append(a.Strengths, worker.Strengths...), worker.Modes(), worker.Unrestricted()
	mode, noMode := worker.Grant("")
	role := worker.Role(mode)
	if a.Binary = role.Backend().Profile().Program; role.Command != nil {
		a.Binary = role.Command[0]
	}
	here, _ := os.Getwd() // only a relative command needs it
	var firstMissing error
	for n := range role.Levels() {
		level := role.AtLevel(n)
		_, missing := level.Program(level.Environment(env), here)
		if missing == nil {
			return noMode
		}
		firstMissing = cmp.Or(firstMissing, missing)
	}
	if absent, ok := errors.AsType[*roles.NotInstalledError](firstMissing); ok {
		a.SetupHint = cmp.Or(a.SetupHint, absent.Profile.Install)
	}
	return firstMissing
}

// NotReady returns why the worker cannot take tasks, or nil.
func (a Agent) NotReady() error {
	if a.Ready {
		return nil
	}
	return errors.New(a.Name + " is not ready: " + a.Reason)
}
