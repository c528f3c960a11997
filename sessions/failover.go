package sessions

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions/plain"
)

// Trouble is a failed turn of an interactive panel.
type Trouble struct {
	Role     roles.Role // with its levels
	Level    int
	Failures int // in a row at that level, before this one
	Class    backend.FailureClass
}

// Retry is how a turn that failed is to go on.
type Retry struct {
	Level    int
	Failures int
	Pause    time.Duration
}

// Failover decides whether a failed turn goes on. It must not block.
type Failover func(Trouble) (Retry, bool)

// exchange is the gist of a finished turn, for an agent that takes over.
type exchange struct {
	Task   string `json:"task"`
	Answer string `json:"answer"`
}

func (p *panel) remember(task, answer string) {
	const kept, answerBytes = 3, 1000
	if p.base.Levels() > 1 {
		p.Recent = append(p.Recent[max(0, len(p.Recent)+1-kept):], exchange{task, plain.Head(answer, answerBytes)})
	}
}

// setLevel makes the panel's next process one of that level.
func (p *panel) setLevel(level int) {
	p.Level, p.role = level, p.base.AtLevel(level)
	p.CLI, p.Model = p.role.CLI, p.role.Model
}

// runsPerPrompt reports whether the panel has fallen back to a command, which gets each prompt as its whole input.
func (p *panel) runsPerPrompt() bool { return p.Level > 0 && p.isProgram() }

// failOver hands the open turn to a new process if the policy says so, and then reports true. The turn gets no result yet.
func (e *Engine) failOver(p *panel, failure backend.Failure) bool {
	if e.Failover == nil || p.closed || e.stopping() {
		return false
	}
	retry, ok := e.Failover(Trouble{p.base, p.Level, p.Failures, failure.Class})
	if p.Exhausted = !ok && p.base.Levels() > 1; !ok {
		p.Failures = 0
		return false
	}
	t := p.Turn
	p.Turn = nil
	e.disconnect(p, ending{})
	from := p.base.LevelLabel(p.Level)
	if p.Failures = retry.Failures; retry.Level != p.Level {
		p.setLevel(retry.Level)
		p.Conversation, p.Usage = "", backend.Usage{}
	}
	if t != nil {
		again := t.asPrompt()
		again.Handover = headline(failure.Message)
		p.Queue = slices.Insert(p.Queue, 0, again)
	}
	detail := fmt.Sprintf("%s failed (%s); trying %s", from, headline(failure.Message), p.base.LevelLabel(p.Level))
	e.emit(Event{Type: EventFallback, Panel: p.ID, Role: p.Role, Detail: detail, Level: &retry.Level})
	p.pause, p.pauseReason = retry.Pause, detail
	e.start(p)
	return true
}

// asPrompt returns the prompt that began a turn.
func (t *turn) asPrompt() *prompt {
	pr := &prompt{ID: cmp.Or(t.Prompt, t.TextID), Task: t.Task, Text: t.Text, Unasked: t.Prompt == "", status: Submitted}
	if pr.ID == "" {
		pr.ID, pr.Text = PromptID(newID()), cmp.Or(t.Text, "Carry on with the work that was under way.")
	}
	return pr
}

// handoverText follows a prompt that another process began, so that the next does not start from nothing.
func (p *panel) handoverText(cause string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n\n---\n[caucus] An earlier attempt at the request above ended with: %s\nPart of it may be done. Look at the files, and `git status` and `git log`, before you go on.", cause)
	if p.facts.Dirty || len(p.facts.Files) > 0 {
		fmt.Fprintf(&text, "\nThe worktree: %s", p.gitFacts())
	} else if len(p.uncommitted) > 0 {
		fmt.Fprintf(&text, "\nUncommitted in the checkout: %s", strings.Join(p.uncommitted, ", "))
	}
	if p.Main {
		text.WriteString("\nYou are the main agent: list_panels shows your team.")
	}
	if p.Conversation == "" && len(p.Recent) > 0 {
		text.WriteString("\nThe turns before it, oldest first:")
		for _, turn := range p.Recent {
			fmt.Fprintf(&text, "\n- Asked: %s\n  Answered: %s", turn.Task, turn.Answer)
		}
	}
	return plainText(text.String())
}

// promptInput opens a file with the panel's next prompt, for a command that reads it whole, and begins the turn.
func (e *Engine) promptInput(p *panel) (input *os.File, err error) {
	var text string
	e.react(func() {
		if len(p.Queue) == 0 || p.run == nil {
			err = os.ErrClosed // killed or withdrawn meanwhile
			return
		}
		if text, err = e.fullText(p, p.Queue[0]); err == nil {
			pr := e.dequeue(p)
			e.setReceipt(p, pr, Submitted, "")
			e.openCapture(p)
			e.beginTurn(p, pr)
		}
	})
	if err != nil {
		return nil, err
	}
	file := pendingFile{path: e.promptPath(PromptID(p.ID)), text: text + "\n"}
	if err := file.write(); err != nil {
		return nil, err
	}
	return os.Open(file.path)
}

// refusals is what a panel's provider has refused of late.
type refusals struct {
	inARow   int // turns that a limit ended
	last     time.Time
	retrying time.Time // since when the CLI has shown that it retries a rate-limited request
}

func (r *refusals) count(status Status, now time.Time) {
	if status == StatusLimited {
		*r = refusals{inARow: r.inARow + 1, last: now}
	} else {
		*r = refusals{}
	}
}

// nextTry returns when to go on after a limit that resets at that time, or at no known time if it is zero.
// It reports false once the tries have outlasted any plan's window: the quota is then empty, and only the user can mend that.
func (r *refusals) nextTry(resets time.Time) (time.Time, bool) {
	const firstGuess, guesses, firstRepeat = 5 * time.Minute, 6, 5 * time.Second
	if resets.IsZero() {
		return r.last.Add(firstGuess << max(r.inARow-1, 0)), r.inARow > 0 && r.inARow <= guesses
	}
	// A provider may go on naming a time that has passed.
	if earliest := r.last.Add(firstRepeat << min(max(r.inARow-2, 0), guesses)); r.inARow > 1 && earliest.After(resets) {
		return earliest, true
	}
	return resets, true
}

// advanceLimit goes on with a turn that a limit ended, once the limit has reset and the CLI has not gone on by itself.
func (e *Engine) advanceLimit(p *panel) {
	at, ok := p.refusals.nextTry(p.LimitResets)
	if !ok || p.LimitResets.IsZero() && (p.isProgram() || p.run == nil) {
		return
	}
	margin := time.Second
	if r := p.run; r != nil {
		if r.resumes = r.resumes || r.sight.Resumes; r.resumes {
			margin = 3 * time.Minute // Claude Code takes about 75 s
		}
	}
	// Timers stand still while a laptop sleeps, so a long wait looks at the clock again.
	const recheck = 10 * time.Minute
	if e.due(e.now, recheck); !e.due(at, margin) {
		return
	}
	pr := &prompt{ID: PromptID(newID()), Task: "continue after the limit", Unasked: p.Main, Text: "The usage limit has reset. Continue with what you were asked to do."}
	if p.LimitResets.IsZero() {
		pr.Text = "A usage limit ended your last turn. Continue with what you were asked to do."
	}
	p.Limit, p.LimitResets, p.Queue, e.dirty = "", time.Time{}, slices.Insert(p.Queue, 0, pr), true
}

// hasNextLevel reports whether another level could take over.
func (p *panel) hasNextLevel() bool { return p.Level+1 < p.base.Levels() }

// leaveThrottled ends a turn whose CLI would go on retrying for minutes, when another level can take it, and then reports true.
func (e *Engine) leaveThrottled(p *panel) bool {
	const patience = 15 * time.Second // for a panel that is too narrow to show the count of attempts
	sight, since := p.run.sight, &p.refusals.retrying
	if p.Turn == nil || !p.hasNextLevel() || !sight.Retrying && !sight.Throttled {
		*since = time.Time{}
		return false
	} else if since.IsZero() {
		*since = e.now
	}
	if !sight.Throttled && !e.due(*since, patience) {
		return false
	}
	*since = time.Time{}
	e.endTurn(p, failed(backend.Failure{Class: backend.FailureLimit, Message: "its requests keep being rate-limited"}))
	return true
}

// noteUncommitted looks at the user's checkout, for a process that takes over there.
func (e *Engine) noteUncommitted(ctx context.Context, p *panel) {
	paths, _ := e.Repo.Uncommitted(ctx) // without them it is still told to look
	e.react(func() { p.uncommitted = paths[:min(len(paths), maxFactsListed)] })
}
