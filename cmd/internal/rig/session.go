package rig

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Args are a tool's arguments.
type Args map[string]any

// Panel is a row of list_panels. For other fields, Call with a type of your own.
type Panel struct {
	ID           string `json:"panel_id"`
	Role         string `json:"role"`
	State        string `json:"state"`
	AgentCLI     string `json:"agent_cli"`
	Model        string `json:"model"`
	Level        int    `json:"level"`
	Cols         int    `json:"cols"`
	Rows         int    `json:"rows"`
	Turns        int    `json:"turns"`
	WorktreePath string `json:"worktree_path"`
	Branch       string `json:"branch"`
}

// Receipt is what became of a prompt so far.
type Receipt struct{ ID, Status, Reason string }

// Result is how a turn ended.
type Result struct {
	PanelID            string `json:"panel_id"`
	Role, Status, Text string
}

// Menu is a choice that a panel shows.
type Menu struct {
	Question string
	Options  []struct {
		Index int
		Label string
	}
}

type roster struct {
	SessionID string `json:"session_id"`
	PID       int
	Panels    []Panel
}

// Session drives a live session through `caucus ctl`.
type Session struct {
	ID string

	w       *World
	follow  sync.Once
	mu      sync.Mutex
	events  []string
	arrived chan struct{}
}

// Start runs `caucus --detach` with args.
func (w *World) Start(args ...string) *Session {
	w.t.Helper()
	return w.Session(w.MustRun(append(args, "--detach")...))
}

// Session drives a session that is already live; with an empty id, the repository's only one.
func (w *World) Session(id string) *Session {
	w.t.Helper()
	if id == "" {
		var r roster
		w.must(json.Unmarshal([]byte(w.MustRun("ctl", "list_panels")), &r))
		id = r.SessionID
	}
	return &Session{ID: id, w: w, arrived: make(chan struct{}, 1)}
}

// Dir is the session's folder on disk.
func (s *Session) Dir() string { return filepath.Join(s.w.Repo, ".caucus", "sessions", s.ID) }

func (w *World) stopSessions() {
	w.Dir = w.Repo
	folders, _ := os.ReadDir(w.Session(".").Dir()) // none if no session was started
	for _, folder := range folders {
		s := w.Session(folder.Name())
		if w.t.Failed() {
			log, _ := os.ReadFile(filepath.Join(s.Dir(), "session.log"))
			w.t.Logf("session %s\n%s--- session.log\n%s", s.ID, s.screens(), log)
		}
		w.Run("stop", s.ID) // fails for one that has ended
	}
}

func (s *Session) screens() string {
	var r roster
	if err := s.TryCall("list_panels", nil, &r); err != nil {
		return err.Error() + "\n"
	}
	var b strings.Builder
	for _, p := range r.Panels {
		var screen struct{ Text string }
		if err := s.TryCall("read_panel", Args{"panel": p.ID, "mode": "screen"}, &screen); err != nil {
			screen.Text = err.Error()
		}
		fmt.Fprintf(&b, "--- %s (%s, %s)\n%s\n", p.Role, p.AgentCLI, p.State, strings.TrimRight(screen.Text, "\n"))
	}
	return b.String()
}

// TryCall calls a tool and decodes its result into result, unless that is nil.
// The error holds what the tool said.
func (s *Session) TryCall(tool string, args Args, result any) error {
	if args == nil {
		args = Args{}
	}
	input, err := json.Marshal(args)
	if err != nil {
		return err
	}
	cmd := s.w.Command("ctl", "--session", s.ID, tool, "-")
	cmd.Stdin = strings.NewReader(string(input))
	out := Finish(cmd)
	if out.Code != 0 {
		return fmt.Errorf("%s: exit %d: %s", tool, out.Code, strings.TrimSpace(out.Stderr+out.Stdout))
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal([]byte(out.Stdout), result)
}

// Call is TryCall for a call that must succeed.
func (s *Session) Call(tool string, args Args, result any) {
	s.w.t.Helper()
	s.w.must(s.TryCall(tool, args, result))
}

func call[T any](s *Session, tool string, args Args) (result T) {
	s.w.t.Helper()
	s.Call(tool, args, &result)
	return result
}

// PID is the session process's.
func (s *Session) PID() int {
	s.w.t.Helper()
	return call[roster](s, "list_panels", nil).PID
}

// Panels calls list_panels.
func (s *Session) Panels() []Panel {
	s.w.t.Helper()
	return call[roster](s, "list_panels", nil).Panels
}

// Panel is the row with that id or role, or the zero Panel.
func (s *Session) Panel(panel string) Panel {
	s.w.t.Helper()
	for _, p := range s.Panels() {
		if p.ID == panel || p.Role == panel {
			return p
		}
	}
	return Panel{}
}

// Spawn calls spawn_role, with any further arguments.
func (s *Session) Spawn(role string, more ...Args) Panel {
	s.w.t.Helper()
	args := Args{"role": role}
	for _, m := range more {
		maps.Copy(args, m)
	}
	return call[Panel](s, "spawn_role", args)
}

// Send submits text to a panel.
func (s *Session) Send(panel, text string) Receipt {
	s.w.t.Helper()
	return call[struct{ Receipt Receipt }](s, "send_keys", Args{"panel": panel, "text": text, "enter": true}).Receipt
}

// Read calls read_panel.
func (s *Session) Read(panel, mode string) string {
	s.w.t.Helper()
	return call[struct{ Text string }](s, "read_panel", Args{"panel": panel, "mode": mode}).Text
}

// Menu calls read_menu.
func (s *Session) Menu(panel string) Menu {
	s.w.t.Helper()
	return call[Menu](s, "read_menu", Args{"panel": panel})
}

// WaitResults collects results, from all panels or those named, until it has at least n.
func (s *Session) WaitResults(n int, panels ...string) []Result {
	s.w.t.Helper()
	args := Args{"timeout_secs": int(Patience.Seconds()) - 10} // ends before the call is killed
	if len(panels) > 0 {
		args["panels"] = panels
	}
	var all []Result
	for len(all) < n {
		got := call[struct{ Results []Result }](s, "wait_results", args).Results
		if len(got) == 0 {
			s.w.t.Fatalf("got %d of %d results: %+v", len(all), n, all)
		}
		all = append(all, got...)
	}
	return all
}

// Ask sends a prompt and returns the panel's next result.
func (s *Session) Ask(panel, text string) Result {
	s.w.t.Helper()
	s.Send(panel, text)
	results := s.WaitResults(1, panel)
	if len(results) > 1 {
		s.w.t.Fatalf("one prompt, but results %+v", results)
	}
	return results[0]
}

// Events returns the lines of `caucus events` since the first call of Events or of a wait.
func (s *Session) Events() []string {
	s.w.t.Helper()
	s.follow.Do(s.followEvents)
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

func (s *Session) followEvents() {
	cmd := s.w.Command("events", "--session", s.ID)
	stdout, err := cmd.StdoutPipe()
	s.w.must(err)
	s.w.must(cmd.Start())
	go func() {
		lines := bufio.NewReader(stdout)
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				_ = cmd.Wait() // it ends with the session or the test
				return
			}
			s.mu.Lock()
			s.events = append(s.events, strings.TrimSpace(line))
			s.mu.Unlock()
			nudge(s.arrived)
		}
	}()
}

// nudge wakes the one waiter on a channel with room for one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Await waits until done reports true. It asks again after each event, and at
// growing intervals too, because a change of text on a screen is no event.
func (s *Session) Await(what string, done func() bool) {
	s.w.t.Helper()
	s.follow.Do(s.followEvents)
	timeout := time.After(Patience)
	for pause := 10 * time.Millisecond; !done(); pause = min(2*pause, 500*time.Millisecond) {
		select {
		case <-s.arrived:
		case <-time.After(pause):
		case <-timeout:
			s.w.t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// AwaitState waits for a panel to exist and be in a state, and returns its row.
func (s *Session) AwaitState(panel, state string) (p Panel) {
	s.w.t.Helper()
	s.Await(panel+" to be "+state, func() bool {
		p = s.Panel(panel)
		return p.State == state
	})
	return p
}

// AwaitText waits for text on a panel's screen, and returns the screen.
func (s *Session) AwaitText(panel, text string) (screen string) {
	s.w.t.Helper()
	s.Await(fmt.Sprintf("%s to show %q", panel, text), func() bool {
		screen = s.Read(panel, "screen")
		return strings.Contains(screen, text)
	})
	return screen
}
