package mesh

import (
	"cmp"
	"slices"
	"time"

	"caucus/sessions/policy/mesh/mailbox"
)

// waiting is what a pool remembers of a task in the inbox.
type waiting struct {
	id      mailbox.TaskID
	context mailbox.ContextID
	created time.Time
	posted  time.Time
	settled time.Time // before which a malformed file may only be half written
}

// queue is the inbox, oldest first.
type queue []waiting

func waitingOf(task mailbox.Task) waiting {
	const writing = 300 * time.Millisecond // a guess at the longest pause of a script that writes straight into the inbox
	entry := waiting{id: task.ID, context: task.Context, created: task.CreatedAt.Time, posted: task.Posted}
	if entry.created.IsZero() {
		entry.created = task.Posted
	}
	if task.Malformed != nil {
		entry.settled = time.Now().Add(writing)
	}
	return entry
}

func byAge(a, b waiting) int { return cmp.Or(a.created.Compare(b.created), a.posted.Compare(b.posted)) }

func (q *queue) add(entry waiting) {
	// Among equals it goes last, which keeps the order in which they were seen.
	at, _ := slices.BinarySearchFunc(*q, entry, func(queued, entry waiting) int { return cmp.Or(byAge(queued, entry), -1) })
	*q = slices.Insert(*q, at, entry)
}

func (q *queue) remove(id mailbox.TaskID) {
	if at := slices.IndexFunc(*q, func(entry waiting) bool { return entry.id == id }); at >= 0 {
		*q = slices.Delete(*q, at, at+1)
	}
}
