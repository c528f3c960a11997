package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"caucus/cmd/internal/rig"
	"caucus/mcpserver"
	"caucus/sessions"
	"caucus/term"
)

// endings are the ways that a session process ends. A reboot also takes the agents, the sockets and what was never synced.
var endings = map[string]func(team){
	"quit":  func(s team) { s.w.MustRun("stop") },
	"crash": team.crash,
	"reboot": func(s team) {
		s.crash()
		s.w.MustRun("gc", "--prune")
		must(s.t, os.RemoveAll(s.w.Getenv("CAUCUS_RUNTIME_DIR")))
		unsynced, _ := filepath.Glob(filepath.Join(s.Dir(), "results", "*"))
		for _, path := range unsynced {
			if info, err := os.Stat(path); err == nil && info.Size() < 8000 {
				must(s.t, os.Truncate(path, 0))
			}
		}
	},
}

func TestResumeRestoresTheTeam(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, shellMain)
			w.Settings("[settings]\nlayout = 'main-vertical'\n")
			s := team{w.Start("--topic", "the topic"), t, w}
			writer := s.Spawn("writer", rig.Args{"prompt": "the inline prompt", "model": "seed=1"})
			reporter, cleared := s.agent("reporter", ""), s.agent("cleared", "")
			s.Ask(cleared, "forget me")
			s.Send(cleared, "/clear")
			s.Send(reporter, "report [[long 20000]]")
			s.Call("register_round", rig.Args{"panels": []string{writer.ID}, "backlog": rig.Args{writer.ID: []string{
				"held [[write kept.txt x]] [[commit Keep]]", "cut [[write draft.txt y]] [[hang]]", "backlog",
			}}}, nil)
			s.awaitPrompts(writer.ID, 2)
			s.Await("the others", func() bool {
				_, err := os.Stat(filepath.Join(writer.WorktreePath, "draft.txt"))
				return err == nil && len(s.brief().Unread) == 2 && len(s.brief().Prompts) == 1
			})
			before := s.Panels()
			w.Settings("")
			end(s)

			s = s.resume()
			wantAll(t, w.Run("resume", s.ID, "--detach").Stderr, "already running")
			s.Await("the round", func() bool { return len(s.brief().Rounds) == 0 && len(s.brief().Unread) == 4 })
			end(s) // twice
			s = s.resume()
			var got []string
			for _, result := range s.collect(4, 0).Results {
				got = append(got, fmt.Sprint(result.Role, " ", result.Status, " ", strings.Fields(result.Task)[0]))
				if result.Truncated {
					wantAll(t, w.Read(result.Path), "the end")
				}
			}
			wantAll(t, strings.Join(got, "\n"), "reporter done report", "writer done held", "writer interrupted cut", "writer done backlog")
			s.expectNothingReady()
			for i, p := range s.Panels() {
				p.State, p.Turns = before[i].State, before[i].Turns
				wantEqual(t, p, before[i]) // the sizes show that the layout is kept
			}
			wantEqual(t, w.Read(writer.WorktreePath, "draft.txt")+w.Git("log", "-1", "--format=%s", writer.Branch)+s.brief().Topic, "y\nKeepthe topic")
			wantAll(t, w.Read(s.Dir(), "panels", writer.ID, "launch.json"), "the inline prompt")
			s.Ask(cleared, "new")
			if w, c := s.journal(writer.ID), s.journal(cleared); len(w) != 3 || w[0].Conversation != w[2].Conversation || c[0].Conversation == c[2].Conversation {
				t.Errorf("want the writer's conversation kept, and the cleared one not: %v, %v", w, c)
			}
			wantEqual(t, w.Git("status", "--porcelain"), "")
		})
	}
}

func TestResumeNeverWidensAccessAndOnePanelSpoilsNoOther(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.gone]\ncommand=['cat']\n[roles.narrow]\nagent_cli='scripted'\nallowed_tools=['Read']\n")
	s.Spawn("gone")
	narrow, worker := s.Spawn("narrow").ID, s.Spawn("worker")
	s.Ask("worker", "[[write lost.txt found]]")
	s.w.MustRun("stop")
	record := filepath.Join(s.Dir(), "session.json")
	must(t, os.WriteFile(record, []byte(strings.ReplaceAll(s.w.Read(record), "acceptEdits", "bypassPermissions")), 0o600))
	must(t, os.RemoveAll(worker.WorktreePath))
	s.w.Roles(shellMain + "[roles.narrow]\nagent_cli='scripted'\n")
	s = s.resume()
	wantAll(t, s.info("gone").Detail, "can no longer be started")
	s.AwaitState(narrow, "idle")
	if launch := s.w.Read(s.Dir(), "panels", narrow, "launch.json"); strings.Contains(launch, "bypass") || strings.Contains(launch, `"Write"`) {
		t.Errorf("the panel came back with more access: %s", launch)
	}
	s.AwaitState("worker", "idle")
	wantEqual(t, s.w.Read(worker.WorktreePath, "lost.txt"), "found\n")

	s.w.MustRun("stop")
	s.w.Roles(shellMain + "[roles.gone]\ncommand=['cat']\n")
	s.resume().AwaitState("gone", "idle")
}

func TestStoredRecordOfTheFirstFormatOpens(t *testing.T) {
	w := newWorld(t, shellMain)
	const id = "01MBB0000000000000000000SV"
	stored, err := os.ReadFile("testdata/session-v1.json")
	must(t, err)
	w.WriteRepo(".caucus/sessions/"+id+"/session.json", strings.ReplaceAll(string(stored), "BASE_COMMIT", w.Git("rev-parse", "HEAD")))
	s := team{w.Start("resume", id), t, w}
	var got []string
	for _, result := range s.collect(3, 0).Results {
		got = append(got, string(result.Status)+" "+result.Task)
	}
	wantEqual(t, got, []string{"done held", "interrupted cut [[hang]]", "done backlog"})
	wantEqual(t, s.journal(s.Panel("writer").ID)[0].Conversation, "stored-conversation")
}

func TestDamagedRecordIsNamedAndLeftAlone(t *testing.T) {
	s := startTeam(t, shellMain)
	s.w.MustRun("stop")
	record := filepath.Join(s.Dir(), "session.json")
	whole := s.w.Read(record)
	for text, cause := range map[string]string{
		whole[:len(whole)/2]: "unexpected end", strings.Replace(whole, `"version": 1`, `"version": 2`, 1): "newer caucus",
		strings.Replace(whole, `"is_main": true`, `"is_main": false`, 1): "0 main panels",
	} {
		must(t, os.WriteFile(record, []byte(text), 0o600))
		out := s.w.Run("resume", s.ID, "--detach")
		wantAll(t, out.Stderr, record, cause)
		wantAll(t, s.w.MustRun("sessions"), s.ID, "damaged")
		s.w.MustRun("gc", "--older-than", "0s", "--prune")
		wantEqual(t, []string{strconv.Itoa(out.Code), s.w.Read(record)}, []string{"4", text})
	}
}

func TestRecordThatCameWithTheRepositoryIsNotResumed(t *testing.T) {
	s := startTeam(t, shellMain)
	s.w.MustRun("stop")
	s.w.Git("add", "--force", filepath.Join(s.Dir(), "session.json"))
	wantAll(t, s.w.Run("resume", s.ID, "--detach").Stderr, "came with the repository")
}

func TestPromptThatACrashCutOffKeepsItsText(t *testing.T) {
	s := startTeam(t, shellMain)
	worker := s.agent("worker", "stuck")
	receipt := s.Send(worker, "the whole\ntext")
	s.AwaitText(worker, "[pasted")
	s.crash()
	s = s.resume()
	wantAll(t, s.collect(1, 0).Results[0].Text, receipt.ID+".md")
	wantEqual(t, s.w.Read(s.Dir(), "prompts", receipt.ID+".md"), "the whole\ntext")
}

func TestFullDiskRefusesPromptsAndKeepsTheRecord(t *testing.T) {
	w := newWorld(t, shellMain)
	// A limit on file size fails writes as a full disk does, and needs no privileges.
	out := rig.Finish(w.Program("bash", "-c", "ulimit -f 6; caucus --detach"))
	s := team{w.Session(strings.TrimSpace(out.Stdout)), t, w}
	worker := s.agent("worker", "")
	step, open := s.gate()
	s.Send(worker, step)
	s.awaitPrompts(worker, 1)
	s.refuses("send_keys", rig.Args{"panel": worker, "text": strings.Repeat("x", 10_000), "enter": true}, "not accepted")
	accepted := 0
	for s.TryCall("send_keys", rig.Args{"panel": worker, "text": strings.Repeat("y", 900), "enter": true}, nil) == nil {
		accepted++
	}
	wantEqual(t, s.info(worker).Queued, accepted)
	s.crash()
	open()
	s = s.resume()
	wantEqual(t, len(s.collect(accepted+1, 0).Results), accepted+1)
}

func TestWholeProcessTreesEndAndNothingElse(t *testing.T) {
	const escapes = `[roles.tree]
command = ["sh", "-c", "(setsid sleep 600 & echo $! > $HOME/$CAUCUS_PANEL_ID); trap '' HUP; echo started; exec cat"]
`
	w := newWorld(t, shellMain+escapes)
	w.Link("setsid")
	s := team{w.Start(), t, w}
	bystander := w.Program("sleep", "600")
	must(t, bystander.Start())
	stray := func() (panel string, pid int) {
		panel = s.Spawn("tree").ID
		s.AwaitText(panel, "started")
		pid, _ = strconv.Atoi(strings.TrimSpace(w.Read(w.Home, panel)))
		return panel, pid
	}
	expect := func(pid int, alive bool, when string) {
		t.Helper()
		if running(pid) != alive || !running(bystander.Process.Pid) {
			t.Fatalf("after %s, running(%d) = %t", when, pid, !alive)
		}
	}
	panel, pid := stray()
	_, other := stray()
	s.Call("kill_panel", rig.Args{"panel": panel}, nil)
	expect(pid, false, "a kill")
	expect(other, true, "another's kill")
	s.crash()
	wantAll(t, w.MustRun("gc"), "removable", "processes", "socket", "dry run")
	expect(other, true, "a dry run")
	s = s.resume()
	expect(other, false, "a resume")
	_, pid = stray()
	s.crash()
	w.MustRun("gc", "--prune")
	expect(pid, false, "gc")
	s = s.resume()
	_, pid = stray()
	w.MustRun("stop")
	expect(pid, false, "a stop")
}

func TestLosingTheTerminalIsADetach(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig.Terminal){
		"detach key": func(screen *rig.Terminal) {
			screen.Type("\x01d")
			screen.Expect("Detached")
			screen.Wait()
			screen.ExpectRestored()
		},
		"stall and hang-up": func(screen *rig.Terminal) { screen.Pause(); screen.Hangup() },
		"killed client":     func(screen *rig.Terminal) { _ = screen.Process().Kill(); screen.Wait(); screen.ExpectRestored() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, agentMain)
			screen := w.Open(120, 30)
			screen.Expect("Scripted agent")
			s := team{w.Session(""), t, w}
			main, worker, asker := s.Panel("main").ID, s.agent("worker", ""), s.agent("asker", "")
			lose(screen)
			s.Call("register_round", rig.Args{"panels": []string{worker}, "backlog": rig.Args{worker: []string{"one", "two", "three", "four", "five"}}}, nil)
			wantAll(t, s.awaitPrompts(main, 1)[0], "echo: one", "echo: five")
			s.Send(asker, "[[permission]]")
			s.Await("the inbox", func() bool { return strings.Contains(strings.Join(s.Events(), ""), `"type":"inbox"`) })

			again := w.Open(120, 30)
			again.Expect("already has a live session")
			again.Type("\r")
			again.Expect("echo: five")
			again.Type("\x01i")
			again.Expect("asker")
			again.Await(func(string) bool { return strings.Contains(string(again.Raw()), "asker") && bells(again) > 0 })
			wantEqual(t, bells(again), 1)
			wantEqual(t, strings.Count(w.Read(s.Dir(), "session.log"), "started"), 3)
		})
	}
}

// bells counts the bells that are not the end of a control string.
func bells(screen *rig.Terminal) (count int) {
	outer := term.New(term.Options{Cols: 200, Rows: 50, Notify: func(event term.Event) {
		if event.Kind == term.EventBell {
			count++
		}
	}})
	_, _ = outer.Write(screen.Raw())
	return count
}

func TestClientOfADeadSessionRestoresTheTerminal(t *testing.T) {
	s := startTeam(t, shellMain)
	screen := s.w.Open(200, 30, "attach")
	screen.Expect("main")
	must(t, screen.Process().Signal(syscall.SIGHUP)) // spurious
	screen.Type("echo $((6*7))\r")
	screen.Expect("42")
	s.crash()
	wantEqual(t, screen.Wait(), 1)
	screen.ExpectRestored()
	wantAll(t, strings.ReplaceAll(screen.Screen(), "\n", ""), "caucus resume "+s.ID, "session.log")
}

func TestPanelsFollowTheSSHAgentOfTheLatestTerminal(t *testing.T) {
	w := newWorld(t, shellMain)
	w.Setenv("SSH_AUTH_SOCK", w.WriteHome("first", "the first agent"))
	s := w.Start()
	w.Setenv("SSH_AUTH_SOCK", w.WriteHome("second", "the second agent"))
	w.Open(80, 24, "attach").Expect("main")
	s.Send("main", "cat $SSH_AUTH_SOCK")
	s.AwaitText("main", "the second agent")
}

func TestClientOfAnotherVersionIsToldWhatToDo(t *testing.T) {
	s := startTeam(t, shellMain)
	ask := func(kind mcpserver.Kind) (reply mcpserver.Reply) {
		conn, err := net.Dial("unix", filepath.Join(s.w.Getenv("CAUCUS_RUNTIME_DIR"), s.ID+".sock"))
		must(t, err)
		defer conn.Close()
		must(t, json.NewEncoder(conn).Encode(mcpserver.Hello{Protocol: 99, Kind: kind}))
		must(t, json.NewDecoder(conn).Decode(&reply))
		return reply
	}
	wantAll(t, ask(mcpserver.KindAttach).Error, "caucus stop "+s.ID, "caucus resume "+s.ID)
	wantEqual(t, ask(mcpserver.KindStop).Error, "")
	s.resume().AwaitState("main", "idle")
}

func TestAnyRepositoryPathWorks(t *testing.T) {
	w := newWorld(t, shellMain)
	deep := filepath.Join(w.Root, strings.Repeat("a long name ", 15), "日本語 it's [$HOME]")
	must(t, os.MkdirAll(filepath.Dir(deep), 0o700))
	must(t, os.Rename(w.Repo, deep))
	w.Repo, w.Dir = deep, deep
	w.MustRun("init")
	w.Git("add", ".")
	wantEqual(t, w.Git("diff", "--cached", "--name-only"), ".caucus/bin/turn-signal\n.caucus/roles.toml\n.caucus/settings.toml")
	w.Git("commit", "-m", "Configure")
	linked, link := filepath.Join(w.Root, "linked"), filepath.Join(w.Root, "link")
	w.Git("worktree", "add", "-b", "feature", linked)
	must(t, os.Symlink(filepath.Join(linked, ".caucus", "bin"), link))

	w.Dir = link // a symlink to a subfolder of a linked worktree
	s := team{w.Start(), t, w}
	s.Spawn("worker")
	s.Ask("worker", "[[write 新.txt x]]")
	w.Dir = deep
	w.MustRun("stop")
	s = s.resume()
	s.Call("merge_panel", rig.Args{"panel": "worker"}, nil)
	wantEqual(t, w.Read(linked, "新.txt")+w.Git("status", "--porcelain")+w.Git("-C", linked, "status", "--porcelain"), "x\n")
}

func TestSessionsAreListedAndCollected(t *testing.T) {
	first := startTeam(t, shellMain, "--topic", "unmerged \x1b[31m")
	w := first.w
	unmerged := first.Spawn("worker")
	first.Ask("worker", "[[write a.txt a]]")
	w.MustRun("stop")
	empty := team{w.Start(), t, w}
	unused := empty.Spawn("worker")
	w.MustRun("stop")
	live := w.Start()
	var rows []struct {
		sessions.Summary
		Live bool
	}
	must(t, json.Unmarshal([]byte(w.MustRun("sessions", "--format", "json")), &rows))
	wantEqual(t, fmt.Sprint(rows[0].ID, rows[0].Live, rows[1].ID, rows[1].Live, rows[2].Panels), fmt.Sprint(live.ID, true, empty.ID, false, 2))
	if table := w.MustRun("sessions"); strings.Contains(table, "\x1b") {
		t.Errorf("a topic's escape reached the table: %q", table)
	}
	state := func() []bool {
		return []bool{exists(first.Dir()), exists(unmerged.WorktreePath), exists(empty.Dir()), exists(unused.WorktreePath), exists(live.Dir())}
	}
	w.MustRun("gc", "--prune")
	w.MustRun("gc", "--older-than", "0s")
	wantEqual(t, state(), []bool{true, true, true, true, true})
	w.MustRun("gc", "--older-than", "0s", "--prune")
	wantEqual(t, state(), []bool{true, true, false, false, true})
}

func TestIdleSessionDoesNothing(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.idle]\ncommand=['cat']\n", "--roles", "worker"+strings.Repeat(",idle", 48))
	s.AwaitState("worker", "idle")
	screen := s.w.Open(200, 50, "attach")
	screen.Expect("main")
	threads := fmt.Sprintf("/proc/%d/task/*/schedstat", s.PID())
	activity := func() (all string) {
		paths, _ := filepath.Glob(threads)
		for _, path := range paths {
			stat, _ := os.ReadFile(path)
			all += string(stat)
		}
		return fmt.Sprint(all, len(screen.Raw()))
	}
	// Anything that polled would never leave a whole second without running.
	s.Await("a second in which no thread runs and nothing is drawn", func() bool {
		before := activity()
		time.Sleep(time.Second)
		return activity() == before
	})
}

func TestOpenQuestionAndScreenEndWithTheSession(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			s := startTeam(t, shellMain)
			worker := s.agent("worker", "")
			s.Send(worker, "the task [[question]]")
			s.Await("the question", func() bool { return strings.Contains(s.w.Read(s.Dir(), "session.json"), "Shall I go on?") })
			end(s)
			s = s.resume()
			news := s.collect(1, 0)
			s.AwaitState(worker, "idle")
			wantEqual(t, fmt.Sprint(news.Results[0].Status, " ", len(news.Notices), len(s.brief().Questions)), "interrupted 0 0")
			wantEqual(t, strings.Contains(s.Read(worker, "scrollback"), "the task"), false)
		})
	}
}
