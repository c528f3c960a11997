package sessions

import (
	"slices"
	"strings"
	"time"

	"caucus/roles/backend"
	"caucus/sessions/plain"
	"caucus/term"
)

// capture is a turn's output. It is read off the screen once the agent has finished drawing it.
type capture struct {
	number int
	from   term.Mark
	result *Result
	ended  time.Time
	text   string
	frozen bool
}

// openCapture marks where the output of the next turn will start.
func (e *Engine) openCapture(p *panel) {
	if n := len(p.captures); n > 0 && p.captures[n-1].ended.IsZero() {
		p.captures = p.captures[:n-1]
	} else if n > 0 {
		e.freeze(p, p.captures[n-1])
	}
	p.captures = append(p.captures, &capture{number: p.Turns, from: p.console.Term.Mark()})
	if extra := len(p.captures) - e.Config.Settings.CaptureTurnLimit; extra > 0 {
		p.captures = p.captures[extra:]
	}
}

// shownSince returns a turn's output so far.
func (e *Engine) shownSince(p *panel, c *capture) string {
	if c.frozen {
		return c.text
	}
	text, complete := p.console.Term.TextSince(c.from)
	if limit := e.Config.Settings.CaptureOpenTurnBytes; len(text) > limit {
		text, complete = plain.Tail(text, limit), false
	}
	if !complete {
		text = "[the start of this turn's output is no longer kept]\n" + text
	}
	return text
}

// shownThisTurn returns the output of the open turn, or else of the last.
func (e *Engine) shownThisTurn(p *panel) string {
	if len(p.captures) == 0 {
		return e.shownSince(p, &capture{})
	}
	return e.shownSince(p, p.captures[len(p.captures)-1])
}

func (e *Engine) freeze(p *panel, c *capture) {
	if c.frozen {
		return
	}
	c.text, c.frozen = withoutComposer(e.shownSince(p, c), p), true
	if result := c.result; result.drawing {
		result.drawing = false
		e.setText(result, string(result.ID), c.text)
		p.LastMessage = result.Text
		e.emitResult(result)
	}
}

// withoutComposer drops the composer and its footer from the end of a panel's output.
func withoutComposer(text string, p *panel) string {
	if p.run == nil {
		return text
	}
	screen := p.console.Term.Text()
	sight := p.run.backend.Look(screen)
	if sight.Composer == backend.ComposerAbsent || sight.Top == 0 {
		return text
	}
	for _, row := range slices.Backward(screen.Rows[sight.Top+1:]) {
		text = strings.TrimSuffix(strings.TrimRight(text, " \n"), row.Text)
	}
	return strings.TrimRight(text, " \n")
}

// captureTurn freezes the last turn's output. An agent's hook can come before its last frame, so that waits for the screen to rest.
func (e *Engine) captureTurn(p *panel) {
	const rest, patience = 100 * time.Millisecond, time.Second
	if n := len(p.captures); n > 0 && !p.captures[n-1].frozen && !p.captures[n-1].ended.IsZero() {
		c := p.captures[n-1]
		if p.run == nil || p.isProgram() || e.due(c.ended, patience) || !p.run.busy() && e.due(c.ended, rest) && e.quiet(p, rest) {
			e.freeze(p, c)
		}
	}
}
