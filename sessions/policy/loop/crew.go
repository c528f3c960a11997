// Package loop supervises a crew: each agent runs its prompt again and again,
// headless, down its fallback chain, in a panel that a terminal can watch.
//
// One goroutine runs each agent, and only a request starts one, so an agent that
// was stopped stays stopped. The session ends when none is left running.
// What a command needs while no session is live is kept in .crew/run.
package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"caucus/roles/crewfile"
	"caucus/sessions"
	"caucus/sessions/policy/fallback"
)

// Work hands the agents their jobs, in place of the endless loop.
type Work interface {
	// Join is called for every agent of a request before any of them asks for a job.
	Join(agent crewfile.Agent) Seat
	// Close is called once, when every seat has been left. The context has ended if the crew was stopped.
	Close(ctx context.Context)
}

// Seat is one agent's place in the Work.
type Seat interface {
	// Next waits for a job, which it builds on the agent's own, and names it. It reports false when none will come.
	Next(ctx context.Context, base fallback.Job) (job fallback.Job, name string, ok bool)
	// Finish rules on the job's outcome: a line for the log, and whether it counts as a failure of the agent's level.
	Finish(ctx context.Context, outcome fallback.Outcome, canFallBack bool) (summary string, blame bool)
	Leave()
}

// Options are the flags of a start.
type Options struct {
	Restart       bool          `json:"restart,omitempty"`
	NoWatchdog    bool          `json:"no_watchdog,omitempty"`
	CheckInterval time.Duration `json:"check_interval,omitempty"`
}

// Crew is the agents of a live session.
type Crew struct {
	engine *sessions.Engine
	work   Work // nil for the endless loop
	empty  chan struct{}

	requests sync.Mutex // one start or stop at a time

	mu     sync.Mutex
	agents map[string]*agent // the latest of each name, in lower case
	holds  int               // running agents, and starts under way
	ending bool
	asked  bool // the last agent to end was stopped by a request
}

// ErrEnding refuses a start that came as the last agent ended. A new session can take it.
var ErrEnding = errors.New("the crew's session is ending; try again")

// New makes a crew on an engine. The session ends after the first Start, once no agent is running.
func New(engine *sessions.Engine, work Work) *Crew {
	c := &Crew{engine: engine, work: work, agents: map[string]*agent{}, empty: make(chan struct{})}
	engine.Go(func(ctx context.Context) {
		defer engine.Stop()
		select {
		case <-c.empty:
		case <-ctx.Done():
			if c.hold() {
				c.release(true)
			}
			<-c.empty
		}
		if c.asked {
			engine.Stop()
		}
		if work != nil {
			work.Close(ctx)
		}
	})
	return c
}

func (c *Crew) hold() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ending {
		c.holds++
	}
	return !c.ending
}

func (c *Crew) release(asked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds--; c.holds == 0 {
		c.ending, c.asked = true, asked
		close(c.empty)
	}
}

func (c *Crew) find(name string) *agent {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agents[strings.ToLower(name)]
}

// Start starts those of the agents that are not running, at level 0, and returns their names.
// If one cannot be made ready, none starts.
func (c *Crew) Start(ctx context.Context, config *crewfile.Config, specs []crewfile.Agent, options Options) (started []string, err error) {
	c.requests.Lock()
	defer c.requests.Unlock()
	if !c.hold() {
		return nil, ErrEnding
	}
	defer func() { c.release(err != nil) }()
	if err := makeFolders(config); err != nil {
		return nil, err
	}
	var ready, replaced []*agent
	for _, spec := range specs {
		earlier := c.find(spec.Name)
		if earlier != nil && !earlier.ended() && !options.Restart {
			continue
		}
		a, err := prepare(ctx, config, spec, options)
		if err == nil {
			err = a.seatAt(c.engine, earlier)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", spec.Name, err)
		}
		if ready = append(ready, a); earlier != nil {
			replaced = append(replaced, earlier)
		}
	}
	for _, a := range ready {
		if c.work != nil {
			a.seat = c.work.Join(a.spec) // ahead of the stop below, so that the work is never left without a seat
		}
	}
	stopAll(replaced, "restarted")
	for _, a := range ready {
		a.begin()
		c.mu.Lock()
		c.agents[strings.ToLower(a.spec.Name)], c.holds, started = a, c.holds+1, append(started, a.spec.Name)
		c.mu.Unlock()
	}
	for _, a := range ready {
		go func() {
			a.supervise()
			_, asked := errors.AsType[request](context.Cause(a.ctx))
			c.release(asked)
			close(a.done)
		}()
	}
	return started, nil
}

// Stop stops the running agents of those names, and returns them once their processes have ended.
// last says that the session is ending too.
func (c *Crew) Stop(names []string) (stopped []string, last bool) {
	c.requests.Lock()
	defer c.requests.Unlock()
	var agents []*agent
	for _, name := range names {
		if a := c.find(name); a != nil && !a.ended() && !slices.Contains(agents, a) {
			agents, stopped = append(agents, a), append(stopped, a.spec.Name)
		}
	}
	stopAll(agents, "stopped by name")
	c.mu.Lock()
	defer c.mu.Unlock()
	return stopped, c.ending
}

func stopAll(agents []*agent, reason string) {
	for _, a := range agents {
		a.cancel(request(reason))
	}
	for _, a := range agents {
		<-a.done
	}
}

// Agents returns how the agents that this session has started stand.
func (c *Crew) Agents() []AgentStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []AgentStatus
	for _, a := range c.agents {
		all = append(all, a.record.snapshot())
	}
	return all
}

// Show gives an agent's panel the whole of the next terminal that attaches.
func (c *Crew) Show(name string) error {
	a := c.find(name)
	if a == nil {
		return fmt.Errorf("%s has not run in this session, so it has no panel; start it first", name)
	}
	if c.engine.Focus(a.desk.ID()); !c.engine.Scene().Zoom {
		c.engine.ToggleZoom()
	}
	return nil
}
