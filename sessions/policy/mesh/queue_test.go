package mesh

import (
	"errors"
	"slices"
	"testing"
	"time"

	"caucus/sessions/policy/mesh/mailbox"
)

func TestQueueIsOldestFirstAndKeepsTheOrderOfEquals(t *testing.T) {
	var q queue
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	add := func(id mailbox.TaskID, created time.Time, posted time.Duration) {
		q.add(waitingOf(mailbox.Task{Request: mailbox.Request{ID: id, CreatedAt: mailbox.Time{Time: created}}, Posted: noon.Add(posted)}))
	}
	add("undated", time.Time{}, time.Hour)
	add("posted later", noon, time.Second)
	add("b", noon, 0)
	add("gone", noon, 0)
	add("a", noon, 0)
	add("requeued", noon.Add(-time.Minute), time.Hour)
	q.remove("gone")
	var got []mailbox.TaskID
	for _, entry := range q {
		got = append(got, entry.id)
	}
	if want := []mailbox.TaskID{"requeued", "b", "a", "posted later", "undated"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAMalformedTaskIsGivenTimeToBeWritten(t *testing.T) {
	before := time.Now()
	if whole, partial := waitingOf(mailbox.Task{}), waitingOf(mailbox.Task{Malformed: errors.New("cut short")}); whole.settled.After(before) || !partial.settled.After(before) {
		t.Errorf("they settle at %v and %v", whole.settled, partial.settled)
	}
}
