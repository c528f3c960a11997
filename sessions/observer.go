package sessions

import (
	"sync"
	"sync/atomic"
	"time"

	"caucus/roles/backend"
)

// How soon a changed screen is read: at once when a prompt depends on it, else seldom, since a look costs about 0.1 ms.
const (
	eagerLook = 4 * time.Millisecond
	lazyLook  = 250 * time.Millisecond
)

// observer carries what a process prints from the goroutine that reads it to the engine, in batches.
// It has a timer running only after there has been output.
type observer struct {
	watching atomic.Bool // the screen matters
	eager    atomic.Bool
	poked    atomic.Bool
	timer    *time.Timer
	deliver  func([]report)

	delivering sync.Mutex // keeps batches in order
	mu         sync.Mutex
	reports    []report
}

// report is an OSC 7501 status, and when it was read.
type report struct {
	backend.Status

	at time.Time
}

func newObserver(deliver func([]report)) *observer {
	o := &observer{deliver: deliver}
	o.timer = time.AfterFunc(time.Hour, o.drain)
	o.timer.Stop()
	return o
}

func (o *observer) poke() {
	if !o.poked.Load() && !o.poked.Swap(true) {
		wait := lazyLook
		if o.eager.Load() {
			wait = eagerLook
		}
		o.timer.Reset(wait)
	}
}

// want says how much the screen matters.
func (o *observer) want(watching, eager bool) {
	o.watching.Store(watching)
	if o.eager.Swap(eager) != eager && eager && o.poked.Load() {
		o.timer.Reset(eagerLook)
	}
}

func (o *observer) report(payload string) {
	const most = 1024 // a program that reports in a loop must not grow the list without end
	status, ok := backend.ParseStatus(payload)
	if !ok {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.reports) == most {
		o.reports = o.reports[:most-1]
	}
	o.reports = append(o.reports, report{status, time.Now()})
	o.poked.Store(true)
	o.timer.Reset(0)
}

// drain hands the engine what has been reported so far.
func (o *observer) drain() {
	o.delivering.Lock()
	defer o.delivering.Unlock()
	o.mu.Lock()
	o.poked.Store(false)
	reports := o.reports
	o.reports = nil
	o.mu.Unlock()
	o.deliver(reports)
}
