package sessions

import (
	"sync"
	"time"

	"caucus/roles/backend"
)

// meter follows one transcript.
type meter struct {
	path  string
	timer *time.Timer

	mu    sync.Mutex
	tally backend.Tally
}

// meterSoon reads a transcript's usage shortly after a signal: a CLI may write its last lines after the hook.
func (e *Engine) meterSoon(p *panel, transcript string) {
	const lag = 400 * time.Millisecond
	r := p.run
	if transcript == "" || r == nil {
		return
	}
	if r.meter != nil && r.meter.path == transcript {
		r.meter.timer.Reset(lag)
		return
	}
	m := &meter{path: transcript}
	r.meter = m
	m.timer = time.AfterFunc(lag, func() {
		e.guard(nil, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			_ = m.tally.Read(r.backend.Meter, m.path) // it does not exist before the first turn
			e.react(func() {
				if p.run == r && r.meter == m {
					e.setUsage(p, m.tally.Usage)
				}
			})
		})
	})
}

// setUsage does not mark the record dirty: usage is stored with the next change that matters.
func (e *Engine) setUsage(p *panel, newer backend.Usage) {
	if usage := p.Usage.Merge(newer); usage != p.Usage {
		p.Usage = usage
		e.emit(Event{Type: EventUsage, Panel: p.ID, Role: p.Role, Usage: &usage})
	}
}
