package sessions

import (
	"slices"
)

// inboxNote is a limit or a failure. Menus are in the inbox for as long as they are open, and are not stored.
type inboxNote struct {
	InboxItem

	Alerted bool `json:"alerted"`
}

const maxInboxNotes = 200

// raise puts something in the human's inbox, unless the same thing is there.
func (e *Engine) raise(p *panel, kind ItemKind, text string) {
	if slices.ContainsFunc(e.rec.Inbox, func(n *inboxNote) bool { return n.Panel == p.ID && n.Text == text }) {
		return
	}
	item := InboxItem{ID: ItemID(newID()), Kind: kind, Panel: p.ID, Role: p.Role, Text: text, Since: e.now}
	e.rec.Inbox, e.dirty = append(e.rec.Inbox[max(0, len(e.rec.Inbox)+1-maxInboxNotes):], &inboxNote{InboxItem: item}), true
	e.emit(Event{Type: EventInbox, Panel: p.ID, Role: p.Role, Item: &item})
}

func (e *Engine) dismiss(which func(*inboxNote) bool) {
	before := len(e.rec.Inbox)
	e.rec.Inbox = slices.DeleteFunc(e.rec.Inbox, which)
	e.dirty = e.dirty || len(e.rec.Inbox) != before
}

func (e *Engine) dismissLimits(p *panel) {
	e.dismiss(func(n *inboxNote) bool { return n.Panel == p.ID && n.Kind == ItemLimit })
}

// Dismiss removes a limit or a failure from the inbox.
func (e *Engine) Dismiss(id ItemID) {
	e.react(func() { e.dismiss(func(n *inboxNote) bool { return n.ID == id }) })
}

// eachItem visits the inbox, with each item's mark of having been alerted to.
func (e *Engine) eachItem(visit func(item InboxItem, alerted *bool)) {
	for _, note := range e.rec.Inbox {
		visit(note.InboxItem, &note.Alerted)
	}
	for _, p := range e.rec.Panels {
		if p.run != nil && p.run.dialog != nil && p.run.dialog.announced {
			visit(p.run.dialog.item(p), &p.run.dialog.alerted)
		}
	}
}

// TakeAlerts returns the items that nobody has been alerted to, each once.
func (e *Engine) TakeAlerts() (items []InboxItem) {
	e.noticed(func() {
		e.eachItem(func(item InboxItem, alerted *bool) {
			if !*alerted {
				items, *alerted, e.dirty = append(items, item), true, true
			}
		})
	})
	return items
}
