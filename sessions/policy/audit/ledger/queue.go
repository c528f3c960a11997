package ledger

import (
	"slices"
	"sort"
	"time"
)

// Stage is the kind of work that an agent takes rows for.
type Stage int

// The stages.
const (
	StageAudit Stage = iota
	StageReview
)

// queues holds the positions of the unclaimed rows that still need work.
type queues struct {
	ready  [2][]int // by Stage, in file order
	parked []int    // by the end of their backoff
}

// add files the row at i under its status.
func (q *queues) add(rows []Row, i int) {
	switch rows[i].Status {
	case Pending:
		q.offer(StageAudit, i)
	case Audited:
		q.offer(StageReview, i)
	case Backoff:
		at := sort.Search(len(q.parked), func(n int) bool { return rows[q.parked[n]].Until.After(rows[i].Until) })
		q.parked = slices.Insert(q.parked, at, i)
	default:
	}
}

func (q *queues) offer(stage Stage, i int) {
	at, _ := slices.BinarySearch(q.ready[stage], i)
	q.ready[stage] = slices.Insert(q.ready[stage], at, i)
}

// take removes the first row that is ready for a stage.
func (q *queues) take(rows []Row, stage Stage, now time.Time) (i int, ok bool) {
	for stage == StageAudit && len(q.parked) > 0 && !rows[q.parked[0]].Until.After(now) {
		q.offer(StageAudit, q.parked[0])
		q.parked = q.parked[1:]
	}
	if len(q.ready[stage]) == 0 {
		return 0, false
	}
	i, q.ready[stage] = q.ready[stage][0], q.ready[stage][1:]
	return i, true
}
