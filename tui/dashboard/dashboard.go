// Package dashboard is the live table behind `crew monitor`: a row for each
// agent, the selected one's log below, and keys to open, stop and restart it.
//
// It knows nothing of crews. It shows the Frames that a Board gives it, whose
// text may come from agents and so is never sent to the terminal as it is.
package dashboard

import (
	"os/exec"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
)

// Board is what the dashboard watches and drives. Its methods may block.
type Board interface {
	Frame() (Frame, error)
	// Tail returns the last lines of an agent's log.
	Tail(name string, lines int) []string
	// Open returns the command that shows an agent's panel.
	Open(name string) (*exec.Cmd, error)
	Stop(name string) error
	Restart(name string) error
}

// Frame is a Board at one moment.
type Frame struct {
	Title   string
	Summary []string // above the table
	Columns []string
	Rows    []Row
	Notes   []string // below it
}

// Row is one agent. Its second cell is its state.
type Row struct {
	Name, Icon string
	Tone       Tone
	Cells      []string
}

// Tone is how a state reads at a glance.
type Tone int

// The tones.
const (
	Quiet Tone = iota
	Good
	Wary
	Bad
)

const refreshEvery = time.Second

// Run shows the dashboard on this terminal until the user quits.
func Run(board Board) error {
	_, err := tea.NewProgram(&model{board: board}).Run()
	return err
}

type model struct {
	board      Board
	frame      Frame
	selected   string
	tail       []string
	cols, rows int
	message    string // in place of the key hints, until the next key
}

type (
	tick      struct{}
	refreshed struct {
		frame    Frame
		selected string
		tail     []string
		err      error
	}
	opened struct{ cmd *exec.Cmd }
	acted  struct{ err error }
)

func (m *model) Init() tea.Cmd { return func() tea.Msg { return tick{} } }

func (m *model) refresh() tea.Cmd {
	board, selected, lines := m.board, m.selected, m.rows
	return func() tea.Msg {
		frame, err := board.Frame()
		if len(frame.Rows) == 0 {
			return refreshed{frame: frame, err: err}
		}
		selected = frame.Rows[frame.index(selected)].Name
		return refreshed{frame, selected, board.Tail(selected, lines), err}
	}
}

func (f Frame) index(name string) int {
	return max(0, slices.IndexFunc(f.Rows, func(row Row) bool { return row.Name == name }))
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tick:
		return m, tea.Batch(m.refresh(), tea.Tick(refreshEvery, func(time.Time) tea.Msg { return tick{} }))
	case tea.WindowSizeMsg:
		m.cols, m.rows = msg.Width, msg.Height
		return m, m.refresh()
	case refreshed:
		if msg.err != nil {
			m.message = msg.err.Error()
		} else if m.frame = msg.frame; len(m.frame.Rows) > 0 {
			if m.selected = m.frame.Rows[m.frame.index(m.selected)].Name; m.selected == msg.selected {
				m.tail = msg.tail
			}
		}
	case opened:
		return m, tea.ExecProcess(msg.cmd, func(err error) tea.Msg { return acted{err} })
	case acted:
		if m.message = ""; msg.err != nil {
			m.message = msg.err.Error()
		}
		return m, m.refresh()
	case tea.KeyPressMsg:
		m.message = ""
		return m, m.press(msg.String())
	}
	return m, nil
}

func (m *model) press(key string) tea.Cmd {
	board, name := m.board, m.selected
	if key == "q" || key == "esc" || key == "ctrl+c" {
		return tea.Quit
	} else if name == "" {
		return nil
	}
	switch key {
	case "up", "k":
		return m.move(-1)
	case "down", "j", "tab":
		return m.move(1)
	case "enter":
		return func() tea.Msg {
			cmd, err := board.Open(name)
			if err != nil {
				return acted{err}
			}
			return opened{cmd}
		}
	case "s":
		m.message = "Stopping " + name + "…"
		return func() tea.Msg { return acted{board.Stop(name)} }
	case "r":
		m.message = "Restarting " + name + "…"
		return func() tea.Msg { return acted{board.Restart(name)} }
	}
	return nil
}

func (m *model) move(by int) tea.Cmd {
	if rows := m.frame.Rows; len(rows) > 1 {
		m.selected, m.tail = rows[(m.frame.index(m.selected)+by+len(rows))%len(rows)].Name, nil
	}
	return m.refresh()
}
