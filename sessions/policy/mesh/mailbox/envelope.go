package mailbox

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf16"

	"caucus/roles/card"
	"caucus/sessions/plain"
)

// Limits on a request.
const (
	MaxPrompt    = 16 << 20
	maxRequest   = 8 * MaxPrompt // the largest prompt fits however JSON escapes it
	maxMillis    = 1e15 - 1      // JavaScript holds it exactly
	maxOwnerHint = 64            // in UTF-16 units, as crewmate counts
)

// Time is a moment as crewmate reads it: in UTC, with a Z.
type Time struct{ time.Time }

// Now returns the present.
func Now() Time { return Time{time.Now()} }

func (t Time) String() string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// MarshalJSON writes t to the millisecond.
func (t Time) MarshalJSON() ([]byte, error) { return []byte(`"` + t.String() + `"`), nil }

// Millis is a span in milliseconds.
type Millis int64

// UnmarshalJSON accepts a whole number however it is written.
func (m *Millis) UnmarshalJSON(data []byte) error { return (*card.Whole)(m).UnmarshalJSON(data) }

// Duration converts m. One too long to hold, with room for sums, counts as decades.
func (m Millis) Duration() time.Duration {
	return time.Duration(min(m, math.MaxInt64/Millis(4*time.Millisecond))) * time.Millisecond
}

// TaskID names a task and its files. Senders use UUIDs.
type TaskID string

// Check refuses an id that could not be a file's name.
func (id TaskID) Check() error {
	if !isName(string(id)) {
		return fmt.Errorf("%q is not a task's id; one is a UUID, such as the taskId that send prints", id)
	}
	return nil
}

// ContextID names a conversation.
type ContextID string

// ContextPrefix begins every ContextID.
const ContextPrefix = "ctx_"

// Check refuses an id of the wrong shape.
func (id ContextID) Check() error {
	if rest, ok := strings.CutPrefix(string(id), ContextPrefix); !ok || len(rest) != 8 || strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return fmt.Errorf("%q is not a context's id; one looks like ctx_a3k7m2p9", id)
	}
	return nil
}

// Code is an error's name in a result or a tool's reply.
type Code string

// The codes.
const (
	ContextsFull       Code = "pool_context_full"
	ContextNotFound    Code = "context_not_found"
	ContextWriteFailed Code = "context_write_failed"
	ContextLost        Code = "context_lost"
	InternalError      Code = "internal_error"
	ContextArgsClash   Code = "context_args_exclusive"
	TailAndTurnClash   Code = "tail_and_turn_exclusive"
	AmbiguousOwner     Code = "ambiguous_owner"
	NotInitialized     Code = "agent_not_initialized"
	InvalidDuration    Code = "invalid_duration"
)

// Error is a failure that programs know by its code.
type Error struct {
	Code    Code   `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// Request is a task. crewmate refuses null in every field, so what is unset is left out.
type Request struct {
	ID         TaskID     `json:"taskId"`
	Agent      string     `json:"agent"`
	Prompt     *string    `json:"prompt"`
	Place      Place      `json:"context,omitzero"`
	Timeout    Millis     `json:"timeoutMs,omitempty"`
	CreatedAt  Time       `json:"createdAt"`
	Version    card.Whole `json:"version"`
	Context    ContextID  `json:"contextId,omitempty"`
	NewContext bool       `json:"newContext"`
	OwnerHint  string     `json:"ownerHint,omitempty"`
	TTL        Millis     `json:"ttlMs,omitempty"`
	Mode       card.Mode  `json:"mode,omitempty"`
	// SenderWaits says that the sender holds a lock on the file for as long as it wants the result.
	SenderWaits bool `json:"senderWaits,omitempty"`
}

// Place is where a task runs.
type Place struct {
	Dir   string   `json:"cwd,omitempty"   jsonschema:"The folder to work in; by default, yours"`
	Files []string `json:"files,omitempty" jsonschema:"Not used; name files in the prompt"`
}

// InContext reports whether the task is a turn of a conversation.
func (r Request) InContext() bool { return r.NewContext || r.Context != "" }

// Check finds what is wrong with the parts of a request that its sender chooses.
func (r Request) Check() error {
	switch {
	case r.Prompt == nil:
		return errors.New("it has no prompt")
	case len(*r.Prompt) > MaxPrompt:
		return fmt.Errorf("the prompt is over the limit of %d MiB; put the text in a file and send its path", MaxPrompt>>20)
	case r.Timeout < 0 || r.Timeout > maxMillis:
		return errors.New("the timeout must be a positive number of milliseconds, of at most 15 digits")
	case r.NewContext && r.Context != "":
		return Errorf(ContextArgsClash, "a task either continues a context or starts one; ask for only one")
	case r.Context != "":
		return r.Context.Check()
	}
	return CheckNewContext(r.OwnerHint, r.TTL)
}

// CheckNewContext finds what is wrong with the settings of a context to be.
func CheckNewContext(ownerHint string, ttl Millis) error {
	if len(utf16.Encode([]rune(ownerHint))) > maxOwnerHint {
		return fmt.Errorf("the owner hint is over %d characters; shorten it", maxOwnerHint)
	} else if ttl < 0 || ttl > maxMillis {
		return errors.New("the time to live must be a positive number of milliseconds, of at most 15 digits")
	}
	return nil
}

// Status is how a task ended.
type Status string

// The statuses.
const (
	Completed Status = "completed"
	Failed    Status = "failed"
	TimedOut  Status = "timeout"
	Canceled  Status = "canceled"
)

// Result is a task's answer. crewmate needs error and exitCode even when null, and refuses a null turnNumber.
type Result struct {
	ID          TaskID     `json:"taskId"`
	Agent       string     `json:"agent"`
	Status      Status     `json:"status"`
	Summary     string     `json:"summary"`
	Text        string     `json:"result"`
	Error       *string    `json:"error"`
	Usage       Usage      `json:"usage"`
	CompletedAt Time       `json:"completedAt"`
	Context     *ContextID `json:"contextId"`
	Turn        int        `json:"turnNumber,omitempty"`
	Code        Code       `json:"error_code,omitempty"`
	Level       string     `json:"fallback,omitempty"` // the label of the level that ran last, if not the first
	Warnings    []string   `json:"warnings,omitempty"`
}

// Usage is what a task consumed.
type Usage struct {
	Duration     Millis  `json:"durationMs"`
	ExitCode     *int    `json:"exitCode"`
	StdoutBytes  int64   `json:"stdoutBytes"`
	InputTokens  int64   `json:"inputTokens,omitempty"`
	OutputTokens int64   `json:"outputTokens,omitempty"`
	CostUSD      float64 `json:"costUsd,omitempty"`
}

// Success returns the result of a task that gave that answer.
func Success(text string) Result {
	const longest = 200
	return Result{Status: Completed, Text: text, Summary: fmt.Sprintf("%.*s", longest, plain.FirstLine(text))}
}

// Failure returns the result of a task that did not complete. An Error's code is its whole
// error, since callers compare that, and its message is the summary.
func Failure(status Status, cause error) Result {
	result := Result{Status: status, Summary: "Task " + string(status), Error: new(cause.Error())}
	if known, ok := errors.AsType[*Error](cause); ok {
		result.Code, result.Summary, *result.Error = known.Code, known.Message, string(known.Code)
	}
	return result
}
