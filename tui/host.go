// Package tui is the multiplexer's interface: one app for each attached terminal. It holds no policy.
//
//	terminal ─► router ─┬─ keys and pastes ──────────────► the focused panel's Console
//	                    └─ commands, modal keys, mouse ─► app (bubbletea) ─► Session
//	terminal ◄─ painter ◄─ a frame of layers after each Update; panel output as it comes
//
// Neither typing nor panel output passes through the app. The router waits for the app to
// handle each event that it does send, so the next key goes where that event left the focus.
// Update never blocks: whatever might runs as a command.
package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"caucus/layout"
	"caucus/roles"
	"caucus/sessions"
	"caucus/term"
	"caucus/tui/paint"
	"caucus/worktree"
)

// Session is the engine as a terminal uses it.
type Session interface {
	Scene() *sessions.Scene
	Subscribe() (changed <-chan struct{}, cancel func())
	Done() <-chan struct{}
	Focus(sessions.PanelID)
	ToggleZoom()
	MoveFocused(delta int)
	CycleLayout()
	Lead(layout.Size, term.Host)
	Roles() []sessions.RoleChoice

	// These may block.
	Spawn(context.Context, sessions.SpawnRequest) (sessions.PanelInfo, error)
	SpawnShell(context.Context) (sessions.PanelInfo, error)
	Kill(context.Context, sessions.PanelID) (sessions.Killed, error)
	Respond(sessions.Response) error
	Dismiss(sessions.ItemID)
	TakeAlerts() []sessions.InboxItem
	Comment(panel sessions.PanelID, text string) error
	Diff(context.Context, sessions.PanelID) (worktree.Diff, error)
	Merge(context.Context, sessions.PanelID) (worktree.MergeResult, error)
	UndoMerge(context.Context) (worktree.UndoResult, error)
	SaveBuffer(text string) (path string, err error)
	Stop()
}

// Client is a terminal to attach.
type Client struct {
	TTY     *os.File // non-blocking and already raw
	Env     []string
	Size    layout.Size
	Resizes <-chan layout.Size
	Prefix  roles.Prefix // empty for Ctrl-A
}

// Outcome is why a terminal stopped being served.
type Outcome int

// The outcomes.
const (
	Lost     Outcome = iota // the terminal died, or the context ended
	Detached                // the human left, and the session goes on
	Ended                   // the session is over
)

// Host serves the terminals of one session. Panel sizes follow the one that leads.
type Host struct {
	session Session
	leader  atomic.Pointer[terminal]

	mu        sync.Mutex
	terminals map[*terminal]bool
}

// NewHost returns a host with no terminal attached.
func NewHost(session Session) *Host {
	return &Host{session: session, terminals: map[*terminal]bool{}}
}

// terminal is what the router and the app of one attached terminal share.
type terminal struct {
	host    *Host
	env     []string
	prefix  rune
	painter *paint.Painter
	program *tea.Program
	route   atomic.Uint32
	typings atomic.Uint64 // how often it has typed into a panel

	size  atomic.Pointer[layout.Size]
	facts atomic.Pointer[facts]
}

// Serve runs the interface on a terminal, and leaves the terminal's modes as it found them.
// A panic ends this terminal only, with an error.
func (h *Host) Serve(ctx context.Context, client Client) (Outcome, error) {
	// The router can only be stopped, and the painter kept from blocking, on a terminal with deadlines.
	if err := client.TTY.SetDeadline(time.Time{}); err != nil {
		return Lost, fmt.Errorf("this terminal cannot be used without blocking: %w", err)
	}
	painter, err := paint.New(client.TTY)
	if err != nil {
		return Lost, err
	}
	defer painter.Close(Restore)
	painter.Send(setup + colorQueries + abilityQueries + endOfQueries)

	ctx, cancel := context.WithCancelCause(ctx)
	t := &terminal{host: h, env: client.Env, prefix: rune(cmp.Or(client.Prefix, "a")[0]), painter: painter}
	t.size.Store(plausible(client.Size))
	t.facts.Store(factsFromEnv(client.Env))
	app := newApp(ctx, t)
	t.program = tea.NewProgram(app,
		tea.WithContext(ctx), tea.WithoutRenderer(), tea.WithoutSignalHandler(), tea.WithFPS(1),
		tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithEnvironment(client.Env), tea.WithColorProfile(colorprofile.NoTTY))
	h.attach(t)
	defer h.detach(t)

	var tasks sync.WaitGroup
	start := func(task func() error) {
		tasks.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					cancel(paint.Recovered(value))
				}
			}()
			cancel(task())
		})
	}
	changed, unsubscribe := h.session.Subscribe()
	defer unsubscribe()
	start(func() error { return newRouter(ctx, t).read(client.TTY) })
	start(func() error { return t.relay(ctx, changed, client.Resizes) })
	_, err = t.program.Run()
	cancel(nil)
	tasks.Wait()

	if crash, ok := errors.AsType[*paint.Panic](context.Cause(ctx)); ok {
		return Lost, crash
	} else if errors.Is(err, tea.ErrProgramPanic) {
		return Lost, err
	}
	return app.outcome, nil
}

// relay turns changes outside the terminal into messages for the app.
func (t *terminal) relay(ctx context.Context, changed <-chan struct{}, resizes <-chan layout.Size) error {
	const pause = time.Second / 20 // between refreshes, each of which draws all the chrome
	ended, listening := t.host.session.Done(), changed
	var rested <-chan time.Time
	for {
		select {
		case <-listening:
			t.program.Send(refresh{})
			listening, rested = nil, time.After(pause)
		case <-rested:
			listening = changed
		case size, open := <-resizes:
			if !open {
				resizes = nil
				continue
			}
			t.size.Store(plausible(size))
			t.host.resized(t)
			t.program.Send(resized{})
		case <-ended:
			ended = nil
			t.program.Send(Ended)
		case err := <-t.painter.Failed():
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

// plausible replaces the 0 that some terminals report, and bounds what a frame may cost.
func plausible(size layout.Size) *layout.Size {
	const largest = 2048
	return &layout.Size{Cols: min(cmp.Or(max(size.Cols, 0), 80), largest), Rows: min(cmp.Or(max(size.Rows, 0), 24), largest)}
}

// attach lets a terminal lead only if it is alone, so that looking in from a phone resizes nothing.
func (h *Host) attach(t *terminal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.terminals[t] = true; len(h.terminals) == 1 {
		h.lead(t)
	}
}

func (h *Host) detach(t *terminal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.terminals, t)
	h.leader.CompareAndSwap(t, nil)
}

// resized tells the session of a terminal's new size or colours, if they count.
func (h *Host) resized(t *terminal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.leads(t) || len(h.terminals) == 1 {
		h.lead(t)
	}
}

// typedIn makes a terminal the leader.
func (h *Host) typedIn(t *terminal) {
	if !h.leads(t) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.lead(t)
	}
}

func (h *Host) leads(t *terminal) bool { return h.leader.Load() == t }

func (h *Host) lead(t *terminal) {
	h.leader.Store(t)
	h.session.Lead(*t.size.Load(), t.facts.Load().host)
}

func (h *Host) attached() []*terminal {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.terminals))
}
