// Package fallback decides what follows a failure, for interactive panels and
// headless runs alike, and is the one place where an agent is run headless.
//
// A level is retried, with a growing pause, until it has failed MaxRestarts
// times in a row. A limit or a failed login ends it at once, since a retry
// cannot mend those. Success keeps the level. After the last, the chain is exhausted.
package fallback

import (
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
)

// Chain is a role's place in its levels.
type Chain struct {
	Role     roles.Role
	Interval time.Duration // the first pause
	Level    int
	Failures int // in a row, at Level
}

// Current returns the role as it runs now.
func (c *Chain) Current() roles.Role { return c.Role.AtLevel(c.Level) }

// HasNext reports whether a level follows this one.
func (c *Chain) HasNext() bool { return c.Level+1 < c.Role.Levels() }

// Succeed records a success.
func (c *Chain) Succeed() { c.Failures = 0 }

// Fail records a failure, and returns the pause before the next try. With ok false, the chain is exhausted and stays at its last level.
func (c *Chain) Fail(class backend.FailureClass) (pause time.Duration, ok bool) {
	c.Failures++
	// With no chain, a limit is retried like any failure: it may be one that passes in a minute.
	hopeless := class == backend.FailureAuth || class == backend.FailureLimit && c.Role.Levels() > 1
	if !hopeless && c.Failures < c.Current().MaxRestarts {
		return Backoff(c.Interval, c.Failures), true
	}
	return 0, c.Advance()
}

// Backoff is the pause after so many failures in a row.
func Backoff(interval time.Duration, failures int) time.Duration {
	const mostDoublings, longest = 6, 300 * time.Second
	return min(interval<<min(failures-1, mostDoublings), longest)
}

// Advance moves to the next level, and reports false if there is none.
func (c *Chain) Advance() bool {
	if !c.HasNext() {
		return false
	}
	c.Level, c.Failures = c.Level+1, 0
	return true
}

// ForPanels is the policy for interactive panels. One with no chain is left for main or the human to deal with.
func ForPanels(trouble sessions.Trouble) (sessions.Retry, bool) {
	const interval = 5 * time.Second
	chain := Chain{Role: trouble.Role, Interval: interval, Level: trouble.Level, Failures: trouble.Failures}
	// A panel waits out a limit at its last level, rather than trying again.
	if chain.Role.Levels() == 1 || trouble.Class == backend.FailureLimit && !chain.HasNext() {
		return sessions.Retry{}, false
	}
	pause, ok := chain.Fail(trouble.Class)
	return sessions.Retry{Level: chain.Level, Failures: chain.Failures, Pause: pause}, ok
}
