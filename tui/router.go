package tui

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"caucus/pty"
	"caucus/sessions"
	"caucus/tui/keys"
)

// route is what the app wants of the keyboard besides the prefix, as a set of bits.
type route = uint32

const (
	wantsCommand route = 1 << iota // the prefix has been pressed
	wantsAll                       // a modal is open
	wantsEscape                    // the overlay is open
	wantsAlt                       // text is being edited
	wantsNothing                   // the app has finished
)

// holdLimit is the longest that keys wait for a command to decide where they go.
const holdLimit = 2 * time.Second

// input is an event for the app, which closes handled once the next one may be routed.
type input struct {
	event   tea.Msg
	handled chan struct{}
}

// pasted is part of a paste that goes to a modal.
type pasted string

// router reads a terminal and sends each event to the focused panel or to the app.
type router struct {
	*terminal

	ctx     context.Context
	learned facts

	// Characters that came in one read reach their panel in one write.
	target *sessions.Console
	typed  []byte

	pasteTo   *sessions.Console // nil while a modal takes the paste
	bracketed bool
}

func newRouter(ctx context.Context, t *terminal) *router {
	return &router{terminal: t, ctx: ctx, learned: *t.facts.Load()}
}

// read runs until the terminal dies or the context ends.
func (r *router) read(tty *os.File) error {
	defer context.AfterFunc(r.ctx, func() { _ = tty.SetReadDeadline(time.Now()) })()
	var decoder keys.Decoder
	defer func() {
		if r.pasteTo != nil {
			decoder.Expire(r) // or the panel would wait for the end of the paste for ever
		}
	}()
	buffer := make([]byte, 8<<10)
	read := readerOf(tty, buffer)
	for waiting := false; ; {
		if patience := decoder.Patience(); patience > 0 || waiting {
			var deadline time.Time
			if waiting = patience > 0; waiting {
				deadline = time.Now().Add(patience)
			}
			_ = tty.SetReadDeadline(deadline) // fails only once it is closed, and then so does Read
		}
		if r.ctx.Err() != nil {
			return nil
		}
		switch n, err := read(); {
		case errors.Is(err, os.ErrDeadlineExceeded):
			decoder.Expire(r)
		case err != nil:
			return err
		default:
			decoder.Feed(buffer[:n], n == len(buffer), r)
		}
		r.flush()
		r.publishFacts()
	}
}

// readerOf returns a function that does what tty.Read does, by the quicker call.
func readerOf(tty *os.File, buffer []byte) func() (int, error) {
	conn, _ := tty.SyscallConn() // fails only for a nil file
	var n int
	var err error
	attempt := func(fd uintptr) bool {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			n, err = pty.ReadShared(fd, buffer)
		}
		return !errors.Is(err, syscall.EAGAIN)
	}
	return func() (int, error) {
		if stopped := conn.Read(attempt); stopped != nil {
			return 0, stopped
		} else if err == nil && n == 0 {
			return 0, io.EOF
		}
		return n, err
	}
}

func (r *router) focused() *sessions.Console {
	scene := r.host.session.Scene()
	return scene.Panels[scene.Focus].Console
}

// toApp returns once the app has handled the event.
func (r *router) toApp(event tea.Msg) {
	r.flush()
	handled := make(chan struct{})
	r.program.Send(input{event, handled})
	select {
	case <-handled:
	case <-r.ctx.Done():
	case <-time.After(holdLimit):
	}
}

func (r *router) flush() {
	if len(r.typed) > 0 {
		r.typeInto(r.target, r.typed)
	}
	r.target, r.typed = nil, r.typed[:0]
}

func (t *terminal) typeInto(console *sessions.Console, data []byte) {
	t.host.typedIn(t)
	t.typings.Add(1)
	t.painter.ExpectEcho()
	console.Type(data)
}

// Key implements keys.Handler.
func (r *router) Key(key keys.Key) {
	route := r.route.Load()
	// Where Alt means nothing, Escape and a key that arrived together are two keys.
	if next, ok := key.AfterEscape(); ok && (next.IsCtrl(r.prefix) || route != 0 && route&wantsAlt == 0) {
		r.Key(keys.Escape())
		r.Key(next)
		return
	}
	switch {
	case route&wantsNothing != 0:
	case route&(wantsCommand|wantsAll) != 0, key.IsCtrl(r.prefix), route&wantsEscape != 0 && key.Code == uv.KeyEscape:
		r.toApp(key)
	default:
		// The engine recognises keys such as Escape and Enter only when they come alone.
		alone := key.Text == ""
		if alone {
			r.flush()
		}
		if r.target == nil {
			r.target = r.focused()
		}
		if r.typed = key.Append(r.typed, r.target.Term.Modes()); alone {
			r.flush()
		}
	}
}

// Paste implements keys.Handler. The whole of a paste goes where it began.
func (r *router) Paste(text []byte, first, last bool) {
	if first {
		r.flush()
		if r.route.Load()&wantsCommand != 0 {
			r.toApp(keys.Escape())
		}
		if r.route.Load()&(wantsAll|wantsNothing) == 0 {
			r.pasteTo = r.focused()
			r.bracketed = r.pasteTo.Term.Modes().BracketedPaste
		}
	}
	if r.pasteTo == nil {
		r.toApp(pasted(text))
		return
	}
	r.target = r.pasteTo
	if first && r.bracketed {
		r.typed = append(r.typed, ansi.BracketedPasteStart...)
	}
	r.typed = append(r.typed, text...)
	if last {
		if r.pasteTo = nil; r.bracketed {
			r.typed = append(r.typed, ansi.BracketedPasteEnd...)
		}
		r.flush()
	}
}

// Mouse implements keys.Handler.
func (r *router) Mouse(event keys.Mouse) { r.toApp(event) }

// Focus implements keys.Handler.
func (r *router) Focus(focused bool) {
	r.flush()
	reportFocus(r.focused(), focused)
}

func reportFocus(console *sessions.Console, focused bool) {
	switch {
	case !console.Term.Modes().Focus:
	case focused:
		console.Report([]byte(ansi.Focus))
	default:
		console.Report([]byte(ansi.Blur))
	}
}

// Reply implements keys.Handler.
func (r *router) Reply(reply uv.Event) {
	switch reply.(type) {
	case uv.DarkColorSchemeEvent, uv.LightColorSchemeEvent:
		r.painter.Send(colorQueries)
	default:
		r.learned.learn(reply)
	}
}

// publishFacts runs once for each read, which usually holds many answers.
func (r *router) publishFacts() {
	known := r.facts.Load()
	if *known == r.learned {
		return
	}
	r.facts.Store(new(r.learned))
	if known.host != r.learned.host {
		r.host.resized(r.terminal)
	}
	r.program.Send(refresh{})
}
