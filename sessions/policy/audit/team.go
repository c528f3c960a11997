package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"caucus/pty"
	"caucus/roles"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/sessions/policy/audit/ledger"
	"caucus/sessions/policy/fallback"
	"caucus/sessions/policy/loop"
)

// Squad is some panels of one role, which take the rows of one stage.
type Squad struct {
	Role   roles.Role
	Stage  ledger.Stage
	Panels int
	Prompt string
}

// worker is one panel of a Squad.
type worker struct {
	desk  *sessions.Desk
	seat  *Seat
	chain fallback.Chain
	job   fallback.Job
}

// StartInTeam runs an audit in panels of a team's session. When it ends, the first panel gives main the report as a result, and all close.
func StartInTeam(engine *sessions.Engine, config Config, squads []Squad) (_ *Audit, panels []sessions.PanelID, err error) {
	const firstPause = 5 * time.Second
	var workers []*worker
	closeAll := func() {
		for _, w := range workers {
			w.desk.Close()
		}
	}
	a, err := Open(config)
	if err != nil {
		return nil, nil, err
	}
	_ = os.WriteFile(filepath.Join(config.StateDir, ".gitignore"), []byte("*\n"), 0o600) // without it, git only lists the folder
	var trustedRoot string
	if engine.Config.Trust.Given {
		trustedRoot = engine.Repo.Home
	}
	for _, squad := range squads {
		for n := range squad.Panels {
			name := fmt.Sprintf("%s-%d", [...]string{"audit", "review"}[squad.Stage], n+1)
			desk, err := engine.OpenDesk(name)
			if err != nil {
				closeAll()
				a.Close(stopped())
				return nil, nil, err
			}
			panels, workers = append(panels, desk.ID()), append(workers, &worker{
				desk, a.Join(name, squad.Stage), fallback.Chain{Role: squad.Role, Interval: firstPause},
				fallback.Job{Prompt: squad.Prompt, Dir: config.Dir, Env: config.Env, TrustedRoot: trustedRoot, Token: config.StateDir + "#" + name},
			})
		}
	}
	engine.Go(func(ctx context.Context) {
		defer closeAll()
		exhausted := runAll(workers)
		if ctx.Err() == nil && exhausted == nil && a.Summary().hasRowsToGo() { // every panel was killed
			ctx = stopped()
		}
		summary := a.Close(ctx)
		if exhausted != nil {
			summary.Notices = append(summary.Notices, exhausted.Error())
		}
		_ = workers[0].desk.Report(summary.status(), summary.briefing()) // the engine tells the human of a record that it cannot save
	})
	return a, panels, nil
}

// stopped returns the context of an audit that was cut short.
func stopped() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	stop()
	return ctx
}

// runAll returns when every worker has left, with the errors of those whose chains ran out.
func runAll(workers []*worker) error {
	var running sync.WaitGroup
	errs := make([]error, len(workers))
	for i, w := range workers {
		running.Go(func() { errs[i] = w.work() })
	}
	running.Wait()
	return errors.Join(errs...)
}

func (w *worker) work() error {
	defer w.seat.Leave()
	pty.Reap([]pty.Identity{{Token: w.job.Token}}, pty.Grace) // what a killed session left at this seat
	secrets := loop.SecretsOf(w.chain.Role, w.job.Env)
	for ctx := w.desk.Context(); ; {
		job, _, ok := w.seat.Next(ctx, w.job)
		if !ok {
			return nil
		}
		outcome := w.chain.Run(ctx, w.desk, job)
		if outcome.Text = secrets.Replace(outcome.Text); outcome.Failure != nil {
			outcome.Failure.Message = secrets.Replace(outcome.Failure.Message)
		}
		summary, blame := w.seat.Finish(ctx, outcome, w.chain.HasNext())
		if w.desk.Say(plain.Printable(summary)); !blame {
			w.chain.Succeed()
		} else if pause, ok := w.chain.Fail(outcome.Failure.Class); ok {
			fallback.Pause(ctx, pause)
		} else {
			w.desk.Update(func(s *sessions.DeskState) { s.State = sessions.StateExited })
			return fmt.Errorf("%s gave up: %s", w.seat.name, clip(outcome.Failure.Message))
		}
	}
}

func (s Summary) hasRowsToGo() bool { return s.Finished < s.Total }

func (s Summary) status() sessions.Status {
	switch s.State {
	case StateComplete:
		return sessions.StatusDone
	case StateStopped:
		return sessions.StatusInterrupted
	default:
		return sessions.StatusFailed
	}
}

// briefing is the report for an agent to read: all of it if it is short, and otherwise its start.
func (s Summary) briefing() string {
	const most = 16 << 10
	var text strings.Builder
	for _, notice := range s.Notices {
		text.WriteString(notice + "\n")
	}
	file, err := os.Open(s.Report)
	if err != nil || s.State == StateError {
		return text.String() + s.Message
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, most)) // the path follows, whatever was read
	if len(start) == most {
		start = append(start[:bytes.LastIndexByte(start, '\n')+1], "(more rows follow in the file)\n"...)
	}
	return fmt.Sprintf("%s%s\nThe report is %s.", text.String(), start, s.Report)
}
