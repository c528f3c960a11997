package sessions

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"caucus/layout"
	"caucus/pty"
	"caucus/term"
)

// Console is a panel's screen and keyboard. Nothing here takes the engine's lock.
type Console struct {
	Term *term.Terminal

	size     layout.Size   // under the engine's lock
	outputs  atomic.Uint64 // counts pieces of output
	observer atomic.Pointer[observer]
	watchers atomic.Pointer[[]*func()]
	copied   atomic.Pointer[string]

	mu      sync.Mutex
	process *pty.Process
	early   []byte // for a process that is starting
	seized  bool   // the engine is typing a prompt
	held    []byte // what the human typed meanwhile
	human   typing
	onKey   func(key string) // takes the keys while no process runs
}

// typing is what the human has done at a console.
type typing struct {
	keys        uint64
	at          time.Time
	outputs     uint64 // the console's count at the last key
	unsent      int    // characters since the last Enter, for programs whose screen we cannot read
	interrupted time.Time
}

// Type sends what the human typed or pasted, already encoded for the panel. It never blocks.
func (c *Console) Type(keys []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.onKey != nil:
		c.onKey(string(keys))
	case c.seized:
		c.held = append(c.held, keys...)
	default:
		c.typeNow(keys)
	}
}

func (c *Console) typeNow(keys []byte) {
	c.writeNow(keys)
	c.human.keys++
	c.human.at, c.human.outputs = time.Now(), c.outputs.Load()
	c.human.note(keys)
	if o := c.observer.Load(); o != nil && o.eager.Load() {
		o.poke()
	}
}

// note follows the length of the line that the human is typing.
func (t *typing) note(keys []byte) {
	switch string(keys) {
	case "\x1b", "\x1b[27u":
		t.interrupted = t.at
		return
	case "\x03", "\x1b[99;5u", "\x1b[27;5;99~":
		t.interrupted, t.unsent = t.at, 0
		return
	case "\x1b[13u", "\x1b[117;5u":
		t.unsent = 0
		return
	case "\x1b[127u":
		keys = []byte{0x7f}
	case "\x1b[A", "\x1bOA": // recalls a line
		t.unsent += 1 << 10
	}
	if bytes.HasPrefix(keys, []byte(pasteStart)) || bytes.HasSuffix(keys, []byte(pasteEnd)) {
		t.unsent += len(keys)
		return
	} else if bytes.HasPrefix(keys, []byte("\x1b")) {
		return
	}
	for _, key := range keys {
		switch {
		case strings.IndexByte("\r\n\x03\x15", key) >= 0:
			t.unsent = 0
		case key == 0x7f || key == '\b':
			t.unsent = max(t.unsent-1, 0)
		case key >= ' ' && utf8.RuneStart(key):
			t.unsent++
		}
	}
}

// Report sends focus and mouse reports, which never make a draft. It never blocks.
func (c *Console) Report(report []byte) { c.reply(report) }

// Watch calls changed after each piece of output has reached Term, on the
// goroutine that read it, until cancel is called. changed must not block.
func (c *Console) Watch(changed func()) (cancel func()) {
	edit := func(change func([]*func()) []*func()) {
		c.mu.Lock()
		defer c.mu.Unlock()
		watchers := change(slices.Clone(*c.watchers.Load()))
		c.watchers.Store(&watchers)
	}
	edit(func(all []*func()) []*func() { return append(all, &changed) })
	return func() {
		edit(func(all []*func()) []*func() {
			return slices.DeleteFunc(all, func(w *func()) bool { return w == &changed })
		})
	}
}

// Copied returns the text that the program last asked to put on the clipboard, once.
func (c *Console) Copied() (text string, ok bool) {
	if copied := c.copied.Swap(nil); copied != nil {
		return *copied, true
	}
	return "", false
}

func (e *Engine) newConsole() *Console {
	c := &Console{size: layout.Size{Cols: 80, Rows: 24}}
	c.watchers.Store(new([]*func()))
	c.Term = term.New(term.Options{
		Cols: c.size.Cols, Rows: c.size.Rows, History: e.Config.Settings.ScrollbackLines, Grid: e.rec.Grid,
		Reply: c.reply, Notify: c.notify,
	})
	c.Term.SetHost(e.host)
	return c
}

func (c *Console) notify(event term.Event) {
	if o := c.observer.Load(); event.Kind == term.EventStatus && o != nil {
		o.report(event.Text)
	} else if event.Kind == term.EventClipboard {
		c.copied.Store(&event.Text)
	}
}

// output is the path of every byte that a panel prints.
func (c *Console) output(data []byte) {
	_, _ = c.Term.Write(data) // a grid takes everything
	c.outputs.Add(1)
	for _, changed := range *c.watchers.Load() {
		(*changed)()
	}
	if o := c.observer.Load(); o != nil && o.watching.Load() {
		o.poke()
	}
}

// say prints a line of our own in the panel, and undoes the modes that a program may have left set.
func (c *Console) say(text string) {
	const restore = "\x18\x1b[?2026l\x1b[?1047l\x1b7\x1b[r\x1b8\x1b[?1000;1002;1003;1004;2004l\x1b[<9u\x1b[>4m\x1b[0m"
	screen := c.Term.Text()
	below := 0
	for y, row := range screen.Rows {
		if row.Text != "" {
			below = max(y-screen.CursorRow+1, 0)
		}
	}
	c.output([]byte(restore + "\r" + strings.Repeat("\n", below) + "\x1b[2m[caucus] " + strings.ReplaceAll(plainText(text), "\n", "\r\n") + "\x1b[0m\r\n"))
}

// clear moves the screen into history, so that a new process is not judged by what an old one drew.
func (c *Console) clear() {
	if screen := c.Term.Text(); slices.ContainsFunc(screen.Rows, func(row term.TextRow) bool { return row.Text != "" }) {
		c.output([]byte(strings.Repeat("\n", len(screen.Rows)-1) + "\x1b[H\x1b[J"))
	}
}

func (c *Console) write(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeNow(data)
}

// reply is write for what can be dropped when the program does not read it.
func (c *Console) reply(data []byte) {
	if process := c.current(); process != nil {
		process.Reply(data)
	} else {
		c.write(data)
	}
}

func (c *Console) writeNow(data []byte) {
	if c.process != nil {
		c.process.Write(data)
	} else if c.onKey == nil {
		c.early = append(c.early, data...)
	}
}

// connect makes process the one that input goes to. With none, input waits for the next, or goes to onKey, which must not block.
func (c *Console) connect(process *pty.Process, onKey func(string)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	early := c.early
	c.process, c.onKey, c.early, c.seized, c.held = process, onKey, nil, false, nil
	if len(early) > 0 {
		c.writeNow(early)
	} else {
		c.human.unsent = 0
	}
}

func (c *Console) current() *pty.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process
}

func (c *Console) stopProcess() {
	if process := c.current(); process != nil {
		process.Stop(pty.Grace)
	}
}

func (c *Console) resize(size layout.Size) {
	if size == c.size {
		return
	}
	c.size = size
	c.Term.Resize(size.Cols, size.Rows)
	if process := c.current(); process != nil {
		_ = process.Resize(size.Cols, size.Rows) // fails only once it has exited
	}
}

func (c *Console) typing() typing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.human
}

// seize holds the human's keys back, unless one has been typed since seen.
func (c *Console) seize(seen typing) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seized = c.human.keys == seen.keys
	return c.seized
}

// release sends on what was held back.
func (c *Console) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.held) > 0 {
		c.typeNow(c.held)
	}
	c.seized, c.held = false, nil
}
