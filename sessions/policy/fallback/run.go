package fallback

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caucus/pty"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
)

// Job is one prompt for a headless agent.
type Job struct {
	Prompt       string
	Title        string   // what the panel says that it works on, if not the prompt
	Command      []string // in place of the level's own, for one that takes the prompt as an argument
	Dir          string
	Wary         bool     // nobody has vouched for Dir
	Env          []string // the user's, from which each level's is built
	ExtraEnv     []string // set whatever the level
	Conversation string   // to continue, where the CLI can
	CommitDirs   []string // set when Dir is the agent's own worktree
	TrustedRoot  string   // the project, if the user has trusted it; only then may its own agent settings run programs
	// Token marks the run's processes, so that pty.Reap can find them after a crash. It must be unique to the run.
	Token string
	Grace time.Duration // between TERM and KILL; zero for the usual
	// Output and Errors, if set, get the run as it happens, as the panel does. They must not block.
	Output, Errors io.Writer
}

// Outcome is what came of a Job. Unless it succeeded, Failure is set.
type Outcome struct {
	backend.Report

	Level       int
	Exit        pty.Exit
	Started     bool
	TimedOut    bool
	Cancelled   bool // by the context, which is no fault of the level's
	Duration    time.Duration
	OutputBytes int64
}

// Problem describes the Failure in one line.
func (o Outcome) Problem() string {
	const timeoutCode, most = 124, 300
	message := strings.TrimSpace(o.Failure.Message)
	message = message[strings.LastIndexByte(message, '\n')+1:]
	switch {
	case o.TimedOut:
		return fmt.Sprintf("%s (exit %d)", message, timeoutCode)
	case o.Failure.Class != backend.FailureOther:
		return fmt.Sprintf("%s: %.*s", o.Failure.Class, most, message)
	case o.Exit != pty.Exit{} && !strings.HasPrefix(message, "exit status"):
		return fmt.Sprintf("%s: %.*s", o.Exit, most, message)
	}
	return fmt.Sprintf("%.*s", most, message)
}

// Run runs a job once, at the chain's current level, and shows it on desk if that is not nil.
// Its whole process tree has ended when it returns. The caller tells the chain what came of it.
func (c *Chain) Run(ctx context.Context, desk *sessions.Desk, job Job) Outcome {
	role, began := c.Current(), time.Now()
	if desk != nil {
		desk.Update(func(state *sessions.DeskState) {
			state.State, state.Detail, state.Task = sessions.StateWorking, "", cmp.Or(job.Title, job.Prompt)
			state.CLI, state.Model, state.Level = role.CLI, role.Model, c.Level
		})
		job.Output, job.Errors = also(desk, job.Output), also(desk, job.Errors)
	}
	limited, cancel := context.WithTimeout(ctx, role.Timeout)
	defer cancel()
	outcome := Outcome{Level: c.Level}
	err := run(limited, role, c.HasNext(), job, &outcome)
	outcome.Duration = time.Since(began)
	outcome.Cancelled = err != nil && ctx.Err() != nil
	if outcome.TimedOut = !outcome.Cancelled && errors.Is(err, context.DeadlineExceeded); outcome.TimedOut {
		err = fmt.Errorf("timed out after %s", role.Timeout)
	}
	if err != nil {
		outcome.Failure = &backend.Failure{Class: backend.FailureOther, Message: err.Error()}
	}
	if desk != nil {
		desk.Update(func(state *sessions.DeskState) {
			state.State, state.Task, state.LastMessage = sessions.StateIdle, "", outcome.Text
			state.Turns, state.Usage = state.Turns+1, state.Usage.Add(outcome.Usage)
			if outcome.Failure != nil {
				state.Detail = outcome.Failure.Message
			}
		})
	}
	return outcome
}

// Pause waits, and reports false if ctx ended first.
func Pause(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

func also(first, second io.Writer) io.Writer {
	if second == nil {
		return first
	}
	return io.MultiWriter(first, second)
}

func run(ctx context.Context, role roles.Role, impatient bool, job Job, outcome *Outcome) error {
	headless, ok := role.Backend().(backend.Headless)
	if !ok {
		return fmt.Errorf("%s cannot run without a terminal; choose another agent CLI", role.CLI)
	}
	env := append(append(role.Environment(job.Env), "PWD="+job.Dir), job.ExtraEnv...)
	program, err := role.Program(env, job.Dir)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "caucus-run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	promptFile := filepath.Join(scratch, "prompt.md")
	if err := os.WriteFile(promptFile, []byte(job.Prompt), 0o600); err != nil {
		return err
	}
	command, reader, err := headless.Batch(backend.Launch{
		Access: role.Access, Model: role.Model, Instructions: role.Instructions, Conversation: job.Conversation, Impatient: impatient, Wary: job.Wary,
		Env: env, Configured: slices.Collect(maps.Keys(role.Env)), Dir: job.Dir, StateDir: scratch, CommitDirs: job.CommitDirs, TrustedRoot: job.TrustedRoot,
	}, promptFile)
	if err != nil {
		return err
	}
	if job.Command != nil {
		command.Args = job.Command[1:]
	} else if role.Command != nil {
		command.Args = role.Command[1:]
	}
	spec := pty.Spec{
		Argv: append([]string{program}, command.Args...), Env: append(env, command.Env...), Dir: job.Dir,
		Token: cmp.Or(job.Token, string(sessions.NewID())), Grace: job.Grace,
		Output: func(data []byte) {
			outcome.OutputBytes += int64(len(data))
			if shown := reader.Read(data); job.Output != nil && len(shown) > 0 {
				_, _ = job.Output.Write(shown) // a log that cannot be written must not stop the agent
			}
		},
	}
	if spec.Stdin, err = os.Open(promptFile); err != nil {
		return err
	}
	defer spec.Stdin.Close()
	var stderr string
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	watch := &retryWatch{giveUp: command.GiveUp, abandon: abandon}
	outcome.Exit, stderr, err = runKeepingErrors(ctx, spec, also(watch, job.Errors))
	if outcome.Started = err == nil || ctx.Err() != nil; outcome.Started {
		outcome.Report = reader.End(outcome.Exit.Code, stderr)
	}
	if watch.failure != nil {
		outcome.Failure, err = watch.failure, nil
	}
	return err
}

// retryWatch ends a run whose CLI would go on retrying for minutes.
type retryWatch struct {
	giveUp  func(line string) *backend.Failure
	abandon func()
	line    []byte
	failure *backend.Failure
}

func (w *retryWatch) Write(data []byte) (int, error) {
	const longestLine = 64 << 10
	for part := range bytes.Lines(data) {
		if w.giveUp == nil || w.failure != nil {
			break
		} else if len(w.line) < longestLine {
			w.line = append(w.line, part...)
		}
		if part[len(part)-1] == '\n' {
			if w.failure, w.line = w.giveUp(string(w.line)), w.line[:0]; w.failure != nil {
				w.abandon()
			}
		}
	}
	return len(data), nil
}

// runKeepingErrors is pty.Run that passes standard error to out, and returns the end of it.
func runKeepingErrors(ctx context.Context, spec pty.Spec, out io.Writer) (pty.Exit, string, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return pty.Exit{}, "", err
	}
	defer ours.Close()
	kept, copied := &tail{out: out}, make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.CopyBuffer(kept, struct{ io.Reader }{ours}, make([]byte, 4096))
	}()
	spec.Stderr = theirs
	exit, err := pty.Run(ctx, spec)
	theirs.Close()
	_ = ours.SetReadDeadline(time.Now().Add(time.Second)) // in case a process that we could not find still holds the pipe
	<-copied
	return exit, strings.ToValidUTF8(string(kept.end), ""), err
}

// tail keeps the end of what passes through it.
type tail struct {
	out io.Writer
	end []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const kept = 8 << 10
	t.end = append(t.end[max(0, len(t.end)-kept):], data...)
	if t.out != nil {
		_, _ = t.out.Write(data)
	}
	return len(data), nil
}
