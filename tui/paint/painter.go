// Package paint keeps the outer terminal in step with a frame of layers, and sends only what changed.
//
// A mirror holds the cells that the terminal will show once it has read all that was sent. Layers
// are compared with it row by row, and a live layer's rows only when their stamps have changed.
//
//	output after a key, or after a pause   painted at once, on the goroutine that read it
//	any other output                       marks its pane, which the next frame paints
//	much output outside the focus          the same, in fewer frames
//	the terminal stops reading             nothing is painted until it has caught up
//
// No call waits for the terminal, and no timer runs unless something is waiting to be painted.
package paint

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/term"
)

const (
	// The least time between frames, for the focused panel and for the others.
	focusedInterval    = time.Second / 60
	backgroundInterval = time.Second / 30
	// The others slow down to stay within backgroundRate bytes a second, but not below the slowest interval.
	backgroundRate  = 64 << 10
	slowestInterval = time.Second / 10
	// echoPaints is how many pieces of output after a key skip the wait. An agent's answer to a key may take several.
	echoPaints = 8
	// maxQueued limits the sequences that wait for a stalled terminal.
	maxQueued = 4 << 20
)

// Abilities is what the outer terminal can do.
type Abilities struct {
	Profile      colorprofile.Profile
	Margins      bool // left and right margins, so that a panel beside another can scroll
	Synchronized bool // mode 2026
}

// Frame is everything on the terminal. Its layers cover every cell, and later ones lie on top.
type Frame struct {
	Size      layout.Size
	Abilities Abilities
	Layers    []Layer
	// Focus is the live layer that has the cursor and may ask for the mouse. Without one, Cursor counts.
	Focus  *term.Terminal
	Cursor term.Cursor
	Mouse  bool // report clicks, drags and the wheel even if Focus does not ask
}

// Painter draws on one terminal. Show and Close belong to one goroutine; any may call the other methods.
type Painter struct {
	failed chan error
	focus  atomic.Pointer[pane]
	echoes atomic.Int32

	mu        sync.Mutex
	tty       *output
	closed    bool
	frame     Frame
	fresh     bool // frame has not been painted
	panes     []*pane
	mirror    mirror
	cursor    term.Cursor // its look; the mirror has its place
	mouse     term.MouseTracking
	queued    []byte
	lastFrame time.Time
	othersDue time.Time // when the panes without the focus may next be painted
	timer     *time.Timer
	due       time.Time // when timer fires; zero while it is stopped
}

// New returns a painter for a non-blocking terminal that has the cursor hidden and wrapping off.
func New(tty *os.File) (*Painter, error) {
	p := &Painter{failed: make(chan error, 1)}
	var err error
	p.tty, err = newOutput(tty, p.caughtUp)
	return p, err
}

// Failed delivers the error that stopped the painter: a failed write, or a *Panic.
func (p *Painter) Failed() <-chan error { return p.failed }

// Panic is a panic that was stopped from ending the process.
type Panic struct{ report string }

// Recovered describes the value that recover has just returned.
func Recovered(value any) *Panic { return &Panic{fmt.Sprintf("panic: %v\n%s", value, debug.Stack())} }

func (p *Panic) Error() string { return p.report }

// Show replaces the frame and paints it.
func (p *Painter) Show(frame Frame) {
	// Watches change outside the lock, which their callbacks take.
	old := p.panes
	var panes []*pane
	var focus *pane
	for _, layer := range frame.Layers {
		if layer.Live != nil {
			n := p.paneFor(layer.Live)
			if panes = append(panes, n); n.term == frame.Focus {
				focus = n
			}
		}
	}
	p.locked(func() {
		if frame.Size != p.mirror.size || frame.Abilities.Profile != p.mirror.abilities.Profile {
			p.mirror.cells = nil
		}
		p.frame, p.fresh, p.panes = frame, true, panes
		p.focus.Store(focus)
		p.paintFrame()
	})
	for _, n := range old {
		if !slices.Contains(panes, n) {
			n.unwatch()
		}
	}
}

func (p *Painter) paneFor(live *Live) *pane {
	if i := slices.IndexFunc(p.panes, func(n *pane) bool { return n.term == live.Term }); i >= 0 {
		return p.panes[i]
	}
	n := &pane{term: live.Term}
	n.dirty.Store(true)
	n.unwatch = live.Watch(func() { p.changed(n) })
	return n
}

// Redraw forgets what the terminal shows, as after a resize, so that the next Show sends everything.
func (p *Painter) Redraw() { p.locked(func() { p.mirror.size = layout.Size{} }) }

// ExpectEcho says that a key is on its way to the focused panel.
func (p *Painter) ExpectEcho() { p.echoes.Store(echoPaints) }

// Send writes sequences that draw nothing. It reports false if the terminal is too far behind to take them.
func (p *Painter) Send(sequences string) (taken bool) {
	p.locked(func() {
		if taken = len(p.queued) < maxQueued; taken {
			p.queued = append(p.queued, sequences...)
			p.flush()
		}
	})
	return taken
}

// Close stops painting and writes last, waiting only briefly for a terminal that is not reading.
func (p *Painter) Close(last string) {
	p.mu.Lock()
	p.closed = true
	p.wakeAt(time.Time{})
	p.mu.Unlock()
	for _, n := range p.panes {
		n.unwatch()
	}
	p.tty.finish(append(p.queued, last...))
}

// locked runs work unless the painter has stopped. It often runs on an agent's
// goroutine, so a panic must end this terminal and nothing else.
func (p *Painter) locked(work func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() {
		if value := recover(); value != nil {
			p.fail(Recovered(value))
		}
	}()
	if !p.closed {
		work()
	}
}

func (p *Painter) fail(err error) {
	p.closed = true
	p.failed <- err
}

func (p *Painter) changed(n *pane) {
	focused := p.focus.Load() == n
	echo := focused && p.echoes.Load() > 0
	if n.dirty.Swap(true) && !echo {
		return
	}
	p.locked(func() {
		due := p.othersDue
		if focused {
			due = p.lastFrame.Add(focusedInterval)
		}
		switch {
		case p.tty.behind:
		case echo && !p.fresh && p.focus.Load() == n:
			p.echoes.Add(-1)
			p.paint(func() { n.paint(&p.mirror) })
			p.wakeBy(n.heldUntil)
		case time.Until(due) <= 0:
			p.paintFrame()
		default:
			p.wakeBy(due)
		}
	})
}

func (p *Painter) caughtUp(err error) {
	p.locked(func() {
		if err != nil {
			p.fail(err)
			return
		}
		p.tty.behind = false
		p.wakeAt(p.lastFrame.Add(focusedInterval))
	})
}

// wakeBy makes sure of a frame at the given time, if there is one, or earlier.
func (p *Painter) wakeBy(due time.Time) {
	if !due.IsZero() && (p.due.IsZero() || due.Before(p.due)) {
		p.wakeAt(due)
	}
}

func (p *Painter) wakeAt(due time.Time) {
	p.due = due
	switch {
	case due.IsZero() && p.timer == nil:
	case due.IsZero():
		p.timer.Stop()
	case p.timer == nil:
		p.timer = time.AfterFunc(time.Until(due), func() { p.locked(p.paintFrame) })
	default:
		p.timer.Reset(time.Until(due))
	}
}

// paintFrame paints what is out of date, or has it painted when its turn comes.
func (p *Painter) paintFrame() {
	p.wakeAt(time.Time{})
	if p.tty.behind {
		return
	}
	p.lastFrame = time.Now()
	// A little early is better than a frame of their own.
	othersToo := p.fresh || p.othersDue.Sub(p.lastFrame) < focusedInterval/2
	p.paint(func() {
		if p.fresh {
			p.paintLayers()
		}
		spent := 0
		for _, n := range p.panes {
			focused, before := n == p.focus.Load(), len(p.mirror.out)
			switch {
			case !n.dirty.Load() && n.heldUntil.IsZero():
			case focused || othersToo:
				n.paint(&p.mirror)
				if p.wakeBy(n.heldUntil); !focused {
					spent += len(p.mirror.out) - before
				}
			default:
				p.wakeBy(p.othersDue)
			}
		}
		if othersToo {
			pause := time.Duration(spent) * time.Second / backgroundRate
			p.othersDue = p.lastFrame.Add(min(max(pause, backgroundInterval), slowestInterval))
		}
	})
}

// paintLayers paints a new frame's fixed layers and puts its panes in place.
func (p *Painter) paintLayers() {
	m := &p.mirror
	m.abilities, p.fresh = p.frame.Abilities, false
	cleared := m.cells == nil
	if cleared {
		m.reset(p.frame.Size)
	}
	panes := p.panes
	for i, layer := range p.frame.Layers {
		w := windowOf(p.frame.Layers, i, m.size)
		if layer.Live != nil {
			n := panes[0]
			if panes = panes[1:]; cleared || !n.equal(w) {
				n.window = w
				clear(n.shown)
			}
			n.dirty.Store(true)
			continue
		}
		for y := range w.rect.Rows {
			var cells []term.Cell
			if y < len(layer.Rows) {
				cells = layer.Rows[y]
			}
			w.put(m, y, cells, 0)
		}
	}
}

// paint sends what draw puts on the mirror as one update, and leaves the cursor where it belongs.
func (p *Painter) paint(draw func()) {
	// Whether these are needed is known only afterwards, and then a part of them is skipped.
	const opening = ansi.HideCursor + ansi.SetModeSynchronizedOutput
	m := &p.mirror
	m.out, m.rowsDrawn = append(m.out[:0], opening...), 0
	draw()
	// One row arrives in one piece, and cannot tear.
	several, skip := m.rowsDrawn > 1, len(opening)
	switch {
	case several && p.cursor.Visible && !m.abilities.Synchronized:
		skip, p.cursor.Visible = 0, false
	case several:
		skip = len(ansi.HideCursor)
	}
	p.placeCursor()
	if several {
		m.out = append(m.out, ansi.ResetModeSynchronizedOutput...)
	}
	p.write(m.out[skip:])
	p.flush()
}

func (p *Painter) placeCursor() {
	m := &p.mirror
	cursor, mouse := p.frame.Cursor, term.MouseOff
	if n := p.focus.Load(); n != nil {
		cursor, mouse = n.cursor, n.term.Modes().Mouse
	}
	if m.pen.rare {
		m.usePen(&term.Cell{}) // a link must not stay open between frames
	}
	// A hidden cursor is placed too: input methods put their window on it.
	m.moveTo(max(min(cursor.X, m.size.Cols-1), 0), max(min(cursor.Y, m.size.Rows-1), 0))
	if cursor.Shape != p.cursor.Shape {
		m.out = append(m.out, ansi.SetCursorStyle(int(cursor.Shape))...)
	}
	switch {
	case cursor.Visible == p.cursor.Visible:
	case cursor.Visible:
		m.out = append(m.out, ansi.ShowCursor...)
	default:
		m.out = append(m.out, ansi.HideCursor...)
	}
	p.cursor = cursor

	if p.frame.Mouse || mouse != term.MouseOff {
		mouse = max(mouse, term.MouseDrag)
	}
	if mouse != p.mouse {
		p.mouse, m.out = mouse, append(m.out, mouseModes[mouse]...)
	}
}

// MouseOff stops the reports that a Painter may have asked for.
const MouseOff = "\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l"

var mouseModes = [...]string{
	term.MouseOff:    MouseOff,
	term.MouseDrag:   "\x1b[?1003l\x1b[?1000h\x1b[?1002h\x1b[?1006h",
	term.MouseMotion: "\x1b[?1000h\x1b[?1002h\x1b[?1003h\x1b[?1006h",
}

func (p *Painter) flush() {
	if len(p.queued) > 0 && !p.tty.behind {
		p.write(p.queued)
		p.queued = nil
	}
}

func (p *Painter) write(data []byte) {
	if len(data) == 0 || p.closed {
		return
	}
	if err := p.tty.write(data); err != nil {
		p.fail(err)
	}
}
