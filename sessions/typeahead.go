package sessions

import "caucus/term"

// A program that does not report its state gets each prompt at once, even with a turn open. A script
// reads them one by one and signals after each; a shell may have finished the earlier ones in silence.
// When a signal comes, the input that is still unread tells which prompt it answers.

// typedAhead is a prompt that such a program has been given behind its open turn.
type typedAhead struct {
	prompt

	size int // as typed
	from term.Mark
}

func (e *Engine) typeAhead(p *panel, pr *prompt, size int) {
	const most = 1024
	if len(p.Ahead) == most {
		e.promote(p, p.Ahead[0].from)
	}
	p.Ahead = append(p.Ahead, &typedAhead{prompt{ID: pr.ID, Task: pr.Task, Round: pr.Round}, size, p.console.Term.Mark()})
}

// promote makes the first prompt typed ahead the open turn.
func (e *Engine) promote(p *panel, from term.Mark) {
	e.openCapture(p)
	p.captures[len(p.captures)-1].from = from
	e.beginTurn(p, &p.Ahead[0].prompt)
	p.Turn.unconfirmed, p.Ahead = !p.run.busy(), p.Ahead[1:]
}

// catchUp moves the open turn on to the last prompt that the program has read.
func (e *Engine) catchUp(p *panel) {
	const fullBuffer = 1000 // from here on, more may be waiting than the terminal holds
	process := p.console.current()
	// One that reads raw input may have taken them all into a queue of its own, and so may one that reports.
	if len(p.Ahead) == 0 || process == nil || p.run.reports() || process.LineLimit() == 0 {
		return
	}
	unread, typed := process.Unread(), 0
	for _, ahead := range p.Ahead {
		typed += ahead.size
	}
	for len(p.Ahead) > 0 && unread < fullBuffer && unread < typed {
		typed -= p.Ahead[0].size
		e.promote(p, p.Ahead[0].from)
	}
}

// dropAhead accounts for the prompts typed ahead, once the program will not read them.
// One that has never signalled has most likely dealt with them.
func (e *Engine) dropAhead(p *panel, end ending) {
	ahead := p.Ahead
	if p.Ahead = nil; !p.Signals {
		return
	}
	for _, pr := range ahead {
		result := e.newResult(p, ending{status: end.status, text: "The program was stopped before it reported on this prompt."})
		result.Prompt, result.Task, result.Quiet = pr.ID, pr.Task, end.quiet
		e.addResult(p, result)
	}
}
