package tui

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"caucus/layout"
	"caucus/sessions"
	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/paint"
)

// The app's messages, besides input and Outcome.
type (
	refresh struct{} // the scene or the facts have changed
	resized struct{}
	// then is the rest of a command, to run in Update once its blocking part is over.
	then func() tea.Cmd
)

// modal is a model that takes the keyboard while it is open.
type modal interface {
	press(keys.Key) tea.Cmd
	// wheel scrolls by lines, which are negative for up.
	wheel(lines int)
	// field returns the text being edited, if any.
	field() *look.Field
	// status returns the modal's name and keys for the status line.
	status() (name string, hints []look.Hint)
	layers() []paint.Layer
}

// app is the root model of one terminal.
type app struct {
	*terminal

	// ctx outlives the terminal: detaching must not abandon a merge half way.
	ctx     context.Context
	session Session
	outcome Outcome
	leaving bool
	handled chan struct{} // of the input in hand

	scene *sessions.Scene
	cells layout.Size // the terminal's size, held still for one Update
	plan  layout.Plan
	theme look.Theme
	strip []layout.Rect // each panel's place in the strip

	prefixed bool
	overlay  bool
	modal    modal
	notice   *notice
	gesture  *gesture
	alerting bool
}

// notice is a passing message.
type notice struct {
	text  string
	style lipgloss.Style
}

func newApp(ctx context.Context, t *terminal) *app {
	return &app{terminal: t, ctx: context.WithoutCancel(ctx), session: t.host.session}
}

// Init implements tea.Model.
func (a *app) Init() tea.Cmd {
	_, cmd := a.Update(refresh{})
	return cmd
}

// View implements tea.Model. It is empty, because Update gives the painter cells.
func (a *app) View() tea.View { return tea.View{} }

// Update implements tea.Model.
func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	a.handled = nil
	if in, ok := msg.(input); ok {
		msg, a.handled = in.event, in.handled
	}
	a.observe()
	cmd, changed := a.handle(msg)
	if changed && !a.leaving {
		a.observe()
		a.painter.Show(a.frame())
		cmd = tea.Batch(cmd, a.alert())
	}
	a.route.Store(a.wants())
	if a.handled != nil {
		close(a.handled)
	}
	return a, cmd
}

func (a *app) handle(msg tea.Msg) (cmd tea.Cmd, changed bool) {
	switch msg := msg.(type) {
	case refresh:
	case resized:
		a.painter.Redraw()
	case then:
		cmd = msg()
	case keys.Key:
		cmd = a.press(msg)
	case keys.Mouse:
		return a.mouse(msg)
	case pasted:
		if field := a.field(); field != nil {
			field.Insert(string(msg))
		}
	case Outcome:
		cmd = a.leave(msg)
	default:
		return nil, false
	}
	return cmd, true
}

// observe takes in the session and the terminal as they are now.
func (a *app) observe() {
	before, scene, size := a.scene, a.session.Scene(), a.size.Load()
	a.scene, a.cells, a.theme = scene, *size, look.NewTheme(a.facts.Load().host)
	a.plan = layout.Arrange(layout.Spec{
		Mode: scene.Layout, Panels: len(scene.Panels), Focus: scene.Focus, Zoom: scene.Zoom, Cols: size.Cols, Rows: size.Rows,
	})
	if before != nil && a.host.leads(a.terminal) {
		if left := before.Panels[before.Focus]; left.ID != a.focused().ID {
			reportFocus(left.Console, false)
			reportFocus(a.focused().Console, true)
		}
	}
	if history, ok := a.modal.(*scrollback); ok && !history.follow() {
		a.modal = nil
	}
}

func (a *app) wants() route {
	when := func(wanted bool, bit route) route {
		if wanted {
			return bit
		}
		return 0
	}
	return when(a.prefixed, wantsCommand) | when(a.modal != nil, wantsAll) | when(a.overlay, wantsEscape) |
		when(a.field() != nil, wantsAlt) | when(a.leaving, wantsNothing)
}

func (a *app) press(key keys.Key) tea.Cmd {
	a.notice = nil
	isPrefix, prefixed := key.IsCtrl(a.prefix), a.prefixed
	a.prefixed = isPrefix && !prefixed
	switch {
	case a.prefixed:
	case prefixed && !isPrefix:
		return a.runCommand(key)
	case a.modal != nil:
		return a.modal.press(key)
	case a.overlay && !isPrefix:
		a.overlay = false
	case isPrefix:
		console := a.focused().Console
		a.typeInto(console, key.Append(nil, console.Term.Modes()))
	}
	return nil
}

func (a *app) field() *look.Field {
	if a.modal == nil {
		return nil
	}
	return a.modal.field()
}

func (a *app) focused() sessions.PanelView { return a.scene.Panels[a.scene.Focus] }

// indexOf returns a panel's place in the scene, or -1 if it has gone.
func (a *app) indexOf(id sessions.PanelID) int {
	return slices.IndexFunc(a.scene.Panels, func(p sessions.PanelView) bool { return p.ID == id })
}

// tileOf returns a panel's tile, if it is in sight.
func (a *app) tileOf(id sessions.PanelID) (layout.Tile, bool) {
	for _, tile := range a.plan.Tiles {
		if a.scene.Panels[tile.Panel].ID == id {
			return tile, true
		}
	}
	return layout.Tile{}, false
}

// area is the terminal less its status line.
func (a *app) area() layout.Rect {
	return layout.Rect{Cols: a.cells.Cols, Rows: a.cells.Rows - a.plan.Status.Rows}
}

func (a *app) leave(outcome Outcome) tea.Cmd {
	a.outcome, a.leaving = outcome, true
	return tea.Quit
}

// later runs work away from Update, and then the rest of the command in it.
func later[T any](work func() (T, error), rest func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result, err := work()
		return then(func() tea.Cmd { return rest(result, err) })
	}
}

// attempt is later for work that has no result.
func attempt(work func() error, rest func(error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		err := work()
		return then(func() tea.Cmd { return rest(err) })
	}
}

// holdInput keeps the keys that follow the one in hand waiting until cmd is over, up to holdLimit.
func (a *app) holdInput(cmd tea.Cmd) tea.Cmd {
	handled := a.handled
	a.handled = nil
	return func() tea.Msg { return input{cmd(), handled} }
}

// say shows a message until the next command, or for long enough to read it.
func (a *app) say(style lipgloss.Style, text string) tea.Cmd {
	const glance, perCharacter, longest = 2 * time.Second, 50 * time.Millisecond, 15 * time.Second
	shown := &notice{text, style}
	a.notice = shown
	return tea.Tick(min(glance+time.Duration(len(text))*perCharacter, longest), func(time.Time) tea.Msg {
		return then(func() tea.Cmd {
			if a.notice == shown {
				a.notice = nil
			}
			return nil
		})
	})
}

// report says how something went: its error if there is one, or else success.
func (a *app) report(err error, success string) tea.Cmd {
	if err != nil {
		return a.say(a.theme.Bad, err.Error())
	}
	return a.say(a.theme.Good, success)
}
