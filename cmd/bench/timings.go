package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"
)

func (t *text) lines(count int, line func(*text) []byte) string {
	var all []byte
	for range count {
		all = append(all, line(t)...)
	}
	return string(all)
}

func timeHistory(s *stage, size int) []float64 {
	const panels, needle, oldest, pagerHint = 4, "zzneedle", "was-found-here", "n/N"
	s.write(".caucus/settings.toml", fmt.Sprintf("[settings]\nscrollback_lines = %d\n", size))
	s.open(panels)
	line := func(t *text) []byte {
		return fmt.Appendf(nil, "\x1b[3%dm%08d\x1b[m %s\n", t.IntN(8), t.IntN(1e8), t.words(40+t.IntN(50)))
	}
	s.finish(slices.Repeat([]string{s.write("lines", needle+" "+oldest+"\n"+newText(s.seed).lines(size-1, line))}, panels))
	time.Sleep(afterwork)
	tty, ours, last := s.tty, s.markOf(0), s.markOf(panels-1)
	leavePager := func() { tty.timeKeys("q", tty.lacks(pagerHint)) }
	pager := sample(7, func() time.Duration {
		defer leavePager()
		return tty.timeKeys(prefix+"[", tty.shows(pagerHint))
	})
	search := sample(7, func() time.Duration {
		defer leavePager()
		tty.timeKeys(prefix+"[/"+needle, tty.shows(needle))
		return tty.timeKeys("\r", tty.shows(oldest))
	})
	zoom := sample(7, func() time.Duration {
		defer func() { tty.timeKeys(s.zoom, tty.shows(last)) }()
		return tty.timeKeys(s.zoom, tty.lacks(last))
	})
	shrink := 0
	resize := sample(8, func() time.Duration {
		shrink = 1 - shrink
		must(tty.emulator.Write([]byte("\x1b[2J")))
		return tty.time(func() { tty.resize(cols-60*shrink, rows-10*shrink) }, tty.shows(last))
	})
	return []float64{pager, search, zoom, resize, sample(5, func() time.Duration {
		tty.timeKeys(prefix+"d", tty.shows("Detached"))
		tty = s.newTerminal()
		return tty.start(s.command("caucus", "attach"), sees([]rune(ours+last)...))
	})}
}

var readModes = []string{"screen", "scrollback", "since_last_turn", "last_message", "turn"}

func readTimings() (all []timing) {
	for _, mode := range readModes {
		all = append(all, timing{label: "`read_panel` " + mode + " over MCP", limit: callLimit})
	}
	return append(all, timing{label: "`ctl read_panel`, the whole scrollback"})
}

// quiet is a program that shows a mark and then only takes input.
var quiet = []string{"/bin/sh", "-c", "echo " + string(panelMarks) + "; exec cat"}

// show starts a session of programs, of which the first is quiet, and waits for that one's mark.
func (s *stage) show(programs ...[]string) {
	s.tty = s.newTerminal()
	s.tty.start(s.start(s.world, s.binary, programs), sees(panelMarks))
	s.rest()
}

func timeReads(s *stage, size int) (figures []float64) {
	s.write("repo/report", newText(s.seed).lines(size, (*text).historyLine))
	s.show(quiet, []string{"/bin/sh", "-c", "read task; cat report; caucus signal post < report; exec cat"})
	client := s.connect()
	client.call("send_keys", `{"panel": "p1", "text": "Report.", "enter": true}`)
	client.call("wait_results", "{}")
	time.Sleep(afterwork)
	for _, mode := range readModes {
		figures = append(figures, client.time("read_panel", fmt.Sprintf(`{"panel": "p1", "mode": %q}`, mode)))
	}
	return append(figures, s.timeCommand("ctl", "read_panel", `{"panel": "p1", "mode": "scrollback"}`))
}

// panelRow is the part of a panel's row that the timings need.
type panelRow struct {
	ID       string `json:"panel_id"`
	State    string `json:"state"`
	Worktree string `json:"worktree_path"`
}

type roster struct {
	Session string     `json:"session_id"`
	Panels  []panelRow `json:"panels"`
}

// team starts quiet panels, and waits until all run.
func (s *stage) team(size int) (*mcpClient, roster) {
	s.write(".caucus/settings.toml", "[settings]\nmax_panels = 512\n")
	s.show(slices.Repeat([][]string{quiet}, size)...)
	client := s.connect()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		s.rest()
		if r := decode[roster](client.call("list_panels", "{}")); !slices.ContainsFunc(r.Panels, func(p panelRow) bool { return p.State != "idle" }) {
			return client, r
		}
	}
	failf("the panels did not all become idle")
	return nil, roster{}
}

func timeListing(s *stage, size int) []float64 {
	client, _ := s.team(size)
	return []float64{client.time("list_panels", "{}"), s.timeCommand("ctl", "list_panels"), sample(9, func() time.Duration {
		before := s.tty.emulator.Text()
		return s.tty.timeKeys(prefix+"n", func([]byte) bool {
			now := s.tty.emulator.Text()
			return !now.Partial && (now.CursorRow != before.CursorRow || now.CursorCol != before.CursorCol)
		})
	})}
}

// timeHook gives a panel prompts and runs its hook for it, while a call waits for the result.
func (s *stage) timeHook(client *mcpClient, session, panel string) float64 {
	return sample(15, func() time.Duration {
		client.call("send_keys", fmt.Sprintf(`{"panel": %q, "text": "Work.", "enter": true}`, panel))
		client.begin("wait_results", `{"timeout_secs": 30}`)
		s.rest()
		hook := s.command("caucus", "signal", "post", "--sock", s.path("run/"+session+".sock"), "--panel", panel, "--message", "Finished.")
		began := time.Now()
		check(hook.Start())
		results, at := client.receive()
		if check(hook.Wait()); !bytes.Contains(results, []byte("Finished.")) {
			failf("the hook's result is not in %s", results)
		}
		return at.Sub(began)
	})
}

func timeTeam(s *stage, size int) []float64 {
	client, r := s.team(size)
	return []float64{s.timeHook(client, r.Session, r.Panels[1].ID), sample(3, func() time.Duration {
		s.do("caucus", "stop")
		defer s.rest()
		return s.newTerminal().start(s.command("caucus", "resume", r.Session), sees(panelMarks))
	})}
}

func timeSessions(s *stage, size int) []float64 {
	const folder = "repo/.caucus/sessions"
	_, r := s.team(4)
	s.do("caucus", "stop")
	record := string(must(os.ReadFile(s.path(filepath.Join(folder, r.Session, "session.json")))))
	for range size - 1 {
		id := ulid.Make().String()
		s.write(filepath.Join(folder, id, "session.json"), strings.ReplaceAll(record, r.Session, id))
	}
	if listed := strings.Count(s.do("caucus", "sessions"), "stopped"); listed != size {
		failf("%d of %d sessions are listed", listed, size)
	}
	return []float64{s.timeCommand("sessions")}
}

// addFiles writes files of 30 lines, 100 to a folder.
func addFiles(dir string, count int, t *text) {
	for i := range count {
		path := filepath.Join(dir, fmt.Sprint("folder", i/100), fmt.Sprint("file", i))
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(t.lines(30, func(t *text) []byte { return append(t.words(40), '\n') })), 0o600))
	}
}

// spawnable adds a quiet role that sessions do not start with, and returns the arguments that spawn it in a worktree.
func (s *stage) spawnable() string {
	s.write("repo/.caucus/roles.toml", fmt.Sprintf("[roles.author]\ncommand = [%s]\n", quoted(quiet, ", ")))
	s.do("caucus", "trust")
	return `{"role": "author", "worktree": true}`
}

func timeDiff(s *stage, size int) []float64 {
	const shown = "folder0/file0"
	t, spawn := newText(s.seed), s.spawnable()
	addFiles(s.repo, size, t)
	s.commit()
	client, _ := s.team(1)
	addFiles(decode[panelRow](client.call("spawn_role", spawn)).Worktree, size, t)
	s.tty.press(prefix + "n")
	open := func(until func([]byte) bool) float64 {
		return sample(7, func() time.Duration {
			took := s.tty.timeKeys(prefix+"v", until)
			s.tty.timeKeys("q", s.tty.shows(string(panelMarks)))
			return took
		})
	}
	return []float64{open(s.tty.lacks(string(panelMarks))), open(s.tty.shows(shown)), client.time("diff_panel", `{"panel": "author"}`)}
}

func timeRepository(s *stage, size int) []float64 {
	spawn := s.spawnable()
	addFiles(s.repo, size, newText(s.seed))
	s.commit()
	s.do("git", "repack", "-adq")
	s.open(1)
	client := s.connect()
	var ratios, echoes series
	var author panelRow
	for i := range 3 {
		plain := timed(func() { s.do("git", "worktree", "add", s.path(fmt.Sprint("plain", i))) })
		var spawned atomic.Bool
		typing := make(chan error, 1)
		go func() {
			typing <- attempt(func() { echoes = append(echoes, s.typeKeys(func(int) bool { return !spawned.Load() })...) })
		}()
		took := timed(func() {
			defer spawned.Store(true)
			author = decode[panelRow](client.call("spawn_role", spawn))
		})
		check(<-typing)
		ratios = append(ratios, took.Seconds()/plain.Seconds())
	}
	// Git reads every file of a new checkout until its index has been written a second later, as an agent's first status does.
	time.Sleep(time.Second)
	s.do("git", "-C", author.Worktree, "status")
	addFiles(author.Worktree, 3, newText(s.seed+1))
	return []float64{ratios.median(), echoes.percentile(95), s.timeHook(client, decode[roster](client.call("list_panels", "{}")).Session, author.ID)}
}
