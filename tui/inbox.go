package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"caucus/sessions"
	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/paint"
)

const inboxWidth = 110

// inbox shows what needs the human, one item in full, and answers it in place.
// It never moves to another item by itself: a key meant for one must not answer the next.
type inbox struct {
	app     *app
	current sessions.ItemID
	cursor  int   // among the options
	ticked  []int // their indexes
	text    *look.Field
	top     int // of the request
	page    int // how many of its lines show

	wrapped      []string // the request, which may be long, at wrappedWidth
	wrappedWidth int
}

func openInbox(a *app, _ keys.Key) tea.Cmd {
	if len(a.scene.Inbox) == 0 {
		return a.say(a.theme.Faint, "The inbox is empty.")
	}
	b := &inbox{app: a}
	b.show(0)
	a.modal = b
	return nil
}

// show turns to the i-th item, round the ends.
func (b *inbox) show(i int) {
	if items := b.app.scene.Inbox; len(items) > 0 {
		*b = inbox{app: b.app, current: items[(i+len(items))%len(items)].ID}
	}
}

// item returns the current item and its place, or -1 if it has gone.
func (b *inbox) item() (sessions.InboxItem, int) {
	for i, item := range b.app.scene.Inbox {
		if item.ID == b.current {
			return item, i
		}
	}
	return sessions.InboxItem{}, -1
}

func (b *inbox) press(key keys.Key) tea.Cmd {
	a := b.app
	item, place := b.item()
	if b.field() != nil {
		return b.typeAnswer(item, key)
	}
	switch name := key.String(); {
	case name == "esc" || name == "q" || name == "ctrl+c":
		a.modal = nil
	case name == "tab" || name == "right":
		b.show(place + 1)
	case name == "shift+tab" || name == "left":
		b.show(max(place, 0) - 1)
	case place < 0:
	case name == "pgup":
		b.top -= b.page
	case name == "pgdown":
		b.top += b.page
	case name == "g":
		a.modal = nil
		a.session.Focus(item.Panel)
	case item.Menu != nil:
		return b.choose(item, name)
	case name == "x":
		return b.settle(item, func() error {
			a.session.Dismiss(item.ID)
			return nil
		})
	}
	return nil
}

func (b *inbox) choose(item sessions.InboxItem, key string) tea.Cmd {
	menu := item.Menu
	if number, err := strconv.Atoi(key); err == nil && number >= 1 && number <= len(menu.Options) {
		b.cursor, key = number-1, "enter"
		if menu.Multiple {
			key = "space"
		}
	}
	switch {
	case key == "a" && menu.Grantable:
		return b.respond(item, sessions.Response{Grant: true})
	case key == "e" && menu.FreeText:
		b.text = &look.Field{}
	case len(menu.Options) == 0:
	case key == "up" || key == "k":
		b.cursor = max(b.cursor-1, 0)
	case key == "down" || key == "j":
		b.cursor = min(b.cursor+1, len(menu.Options)-1)
	case key == "space" && menu.Multiple:
		index := menu.Options[b.cursor].Index
		if at, ticked := slices.BinarySearch(b.ticked, index); ticked {
			b.ticked = slices.Delete(b.ticked, at, at+1)
		} else {
			b.ticked = slices.Insert(b.ticked, at, index)
		}
	case key == "enter" && len(b.ticked) > 0:
		return b.respond(item, sessions.Response{Indexes: slices.Clone(b.ticked)})
	case key == "enter":
		return b.respond(item, sessions.Response{Indexes: []int{menu.Options[b.cursor].Index}})
	}
	return nil
}

func (b *inbox) typeAnswer(item sessions.InboxItem, key keys.Key) tea.Cmd {
	switch key.String() {
	case "esc", "ctrl+c":
		b.text = nil
	case "enter":
		if text := b.text.String(); text != "" && item.Menu != nil {
			return b.respond(item, sessions.Response{Text: text})
		}
	default:
		b.text.Press(key)
	}
	return nil
}

func (b *inbox) respond(item sessions.InboxItem, response sessions.Response) tea.Cmd {
	response.Menu = item.Menu.ID
	session := b.app.session
	return b.settle(item, func() error { return session.Respond(response) })
}

// settle deals with an item, then turns to the next or closes.
func (b *inbox) settle(item sessions.InboxItem, act func() error) tea.Cmd {
	a := b.app
	return a.holdInput(attempt(act, func(err error) tea.Cmd {
		if err != nil {
			return a.say(a.theme.Bad, err.Error())
		}
		next := slices.IndexFunc(a.scene.Inbox, func(other sessions.InboxItem) bool { return other.ID != item.ID })
		switch {
		case a.modal != modal(b) || b.current != item.ID:
		case next < 0:
			a.modal = nil
		default:
			b.show(next)
		}
		return nil
	}))
}

func (b *inbox) wheel(lines int)    { b.top += lines }
func (b *inbox) field() *look.Field { return b.text }

func (b *inbox) status() (string, []look.Hint) {
	var hints []look.Hint
	offer := func(when bool, key, action string) {
		if when {
			hints = append(hints, look.Hint{Key: key, Action: action})
		}
	}
	item, place := b.item()
	choosing := b.text == nil && item.Menu != nil && len(item.Menu.Options) > 0
	offer(choosing || b.text != nil, "Enter", "answer")
	offer(choosing && item.Menu.Multiple, "Space", "tick")
	offer(place >= 0 && item.Menu == nil, "x", "dismiss")
	offer(b.text == nil && place >= 0, "g", "go to panel")
	offer(b.text == nil && (len(b.app.scene.Inbox) > 1 || place < 0), "Tab", "next")
	offer(true, "Esc", "close")
	return "Inbox", hints
}

func (b *inbox) layers() []paint.Layer {
	a := b.app
	inside := look.Inside(a.area(), inboxWidth)
	item, place := b.item()
	var lines []string
	if len(a.scene.Inbox) > 1 || place < 0 {
		lines = append(look.Around(b.list(), place, max(inside.Rows/5, 1)), a.theme.Rule.Render(strings.Repeat("─", inside.Cols)))
	}
	if place < 0 {
		lines = append(lines, "That item has been answered, or has changed.")
	} else {
		lines = append(lines, b.heading(item))
		answers, cursor := b.answers(item, inside.Cols)
		answers = look.Around(answers, cursor, max((inside.Rows-len(lines))*2/3, 1))
		lines = slices.Concat(lines, b.request(item, inside.Cols, inside.Rows-len(lines)-len(answers)), answers)
	}
	return []paint.Layer{a.theme.Box(a.area(), inboxWidth, fmt.Sprintf("Inbox (%d)", len(a.scene.Inbox)), lines)}
}

func (b *inbox) list() (lines []string) {
	for _, item := range b.app.scene.Inbox {
		lines = append(lines, b.app.theme.Choice(b.heading(item)+"  "+summary(item), item.ID == b.current))
	}
	return lines
}

func (b *inbox) heading(item sessions.InboxItem) string {
	a, name := b.app, look.Plain(item.Role)
	if i := a.indexOf(item.Panel); i >= 0 {
		name = look.Name(i, a.scene.Panels[i].PanelInfo)
	}
	return a.theme.Strong.Render(name) + " " + a.theme.Warn.Render(string(item.Kind)) + " " + a.theme.Faint.Render(item.Since.Format("15:04"))
}

// request shows a part of the item's text in the given rows. The last of them says if there is more.
func (b *inbox) request(item sessions.InboxItem, cols, rows int) []string {
	if b.wrappedWidth != cols {
		text := item.Text
		if item.Menu != nil && !strings.Contains(text, item.Menu.Question) {
			text += "\n" + item.Menu.Question
		}
		b.wrapped, b.wrappedWidth = look.Lines(strings.TrimSpace(text), cols), cols
	}
	b.page = min(max(rows-1, 1), len(b.wrapped))
	b.top = max(min(b.top, len(b.wrapped)-b.page), 0)
	more := ""
	if b.page < len(b.wrapped) {
		more = b.app.theme.Warn.Render(fmt.Sprintf("lines %d-%d of %d: PgUp and PgDn scroll", b.top+1, b.top+b.page, len(b.wrapped)))
	}
	return slices.Concat(b.wrapped[b.top:b.top+b.page], []string{more})
}

// answers lists the ways to answer an item, and the line that must stay in view.
func (b *inbox) answers(item sessions.InboxItem, cols int) (lines []string, cursor int) {
	theme, menu := &b.app.theme, item.Menu
	offer := func(key, action string) { lines = append(lines, "  "+theme.Key.Render(key)+"  "+action) }
	if menu == nil {
		offer("x", "Dismiss")
		return lines, 0
	}
	for i, option := range menu.Options {
		label := strconv.Itoa(i+1) + ". "
		if slices.Contains(b.ticked, option.Index) {
			label += "[x] "
		} else if menu.Multiple {
			label += "[ ] "
		}
		indent := strings.Repeat(" ", len(label)+2)
		if i == b.cursor {
			cursor = len(lines)
		}
		wrapped := append(look.Lines(option.Label, cols-len(indent)), "")
		lines = append(lines, theme.Choice(label+wrapped[0], i == b.cursor && b.text == nil))
		for _, line := range wrapped[1:max(len(wrapped)-1, 1)] {
			lines = append(lines, indent+line)
		}
		for _, line := range look.Lines(option.Description, cols-len(indent)) {
			lines = append(lines, indent+theme.Faint.Render(line))
		}
	}
	if menu.Grantable {
		offer("a", "Allow this for the role "+look.Plain(item.Role)+" for this session")
	}
	switch {
	case b.text != nil:
		return append(lines, b.text.View(theme.Key.Render("› Answer: "), cols)), len(lines)
	case menu.FreeText:
		offer("e", "Type an answer")
	case len(menu.Options) == 0:
		offer("g", "Go to the panel to answer this")
	}
	return lines, cursor
}
