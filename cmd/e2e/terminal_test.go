package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/layout"
)

const (
	prefix = "\x01"
	escape = "\x1b[27u" // unlike a bare ESC, it cannot join the keys that follow it
)

// showsInput is a role that prints its opening, then READY, then whatever it reads, visibly.
func showsInput(role, opening string) string {
	return fmt.Sprintf("[roles.%s]\ncommand = ['sh', '-c', '''stty raw -echo opost; printf '%sREADY:'; exec cat -v''']\n", role, opening)
}

// attended is a session with a terminal on it.
type attended struct {
	team
	*rig.Terminal
}

// attend starts a session in a terminal, and waits for every panel that shows its input.
func attend(t *testing.T, cols, rows int, roles string, args ...string) attended {
	t.Helper()
	w := newWorld(t, roles)
	w.Link("stty", "cat", "seq", "head", "env")
	return attendIn(t, w, cols, rows, strings.Count(roles, "READY:"), args...)
}

func attendIn(t *testing.T, w *rig.World, cols, rows, ready int, args ...string) attended {
	t.Helper()
	screen := w.Open(cols, rows, args...)
	screen.Await(func(text string) bool {
		return strings.Contains(text, "? help") && strings.Count(text, "READY:") >= ready
	})
	return attended{team{w.Session(""), t, w}, screen}
}

func (s attended) expectInput(panel, want string) {
	s.t.Helper()
	s.Session.Await(fmt.Sprintf("%s to have read %q and nothing else", panel, want), func() bool {
		return strings.HasSuffix(strings.ReplaceAll(s.Read(panel, "screen"), "\n", ""), "READY:"+want)
	})
}

func (s team) expectSizes(want ...layout.Size) {
	s.t.Helper()
	s.Await(fmt.Sprint("sizes ", want), func() bool {
		return slices.EqualFunc(s.Panels(), want, func(p rig.Panel, size layout.Size) bool { return p.Cols == size.Cols && p.Rows == size.Rows })
	})
}

func TestKeysLandWhereTheCommandBeforeThemSendsThem(t *testing.T) {
	s := attend(t, 120, 30, showsInput("main", "")+showsInput("left", "")+showsInput("right", ""), "--roles", "left,right")
	s.Type("a" + prefix + "nb" + prefix + "\x1b[Cc" + prefix + "nd" + prefix + "pe" + prefix + "\x1b[Df" + prefix + "1g" +
		prefix + prefix + "\x03" + prefix + "!" + "\x1b[97;5u3h" + "\x1b" + prefix + "2i")
	s.expectInput("main", "adg^A^C")
	s.expectInput("left", "bfi")
	s.expectInput("right", "ceh^[")

	s.Type(prefix + ">")
	wantAll(t, s.Expect("3 left"), "2 right")
	s.Type(prefix + "<" + prefix + "<")
	wantAll(t, s.Expect("1 left"), "2 main")
}

func TestZoomAndLayoutsResizePanels(t *testing.T) {
	s := attend(t, 120, 30, showsInput("main", "")+showsInput("other", ""), "--roles", "other", "--topic", "The topic")
	spec := layout.Spec{Mode: layout.Tiled, Panels: 2, Cols: 120, Rows: 30}
	for range 4 {
		spec.Mode = spec.Mode.Next()
		s.Type(prefix + " ")
		wantAll(t, s.Expect(string(spec.Mode)), "The topic")
		s.expectSizes(layout.Sizes(spec)...)
	}
	s.Type(prefix + "z")
	s.Expect("zoom ·")
	s.expectSizes(layout.Size{Cols: 120, Rows: 27}, layout.Sizes(spec)[1])
	s.Type(prefix + "?")
	s.Expect("open the scrollback pager")
	s.Type(escape + "x")
	s.expectInput("main", "x")
}

func TestPrefixCanBeChanged(t *testing.T) {
	s := attend(t, 80, 24, showsInput("main", ""), "--prefix", "ctrl-b")
	s.Type("\x01d\x02\x02")
	s.Expect("Ctrl-B ? help")
	s.expectInput("main", "^Ad^B")
	s.Type("\x02dunread")
	wantEqual(t, s.Wait(), 0)
	s.ExpectRestored()
	s.expectInput("main", "^Ad^B")
}

func TestPanelsAreStartedAndKilledFromTheKeyboard(t *testing.T) {
	s := attend(t, 120, 30, showsInput("main", "")+"[roles.worker]\nagent_cli = 'scripted'\n")
	s.Type(prefix + "cshe\recho made-$((6*7))\r")
	s.Expect("made-42")
	s.Type(prefix + "xn" + "echo still-$((6*7))\r")
	s.Expect("still-42")
	s.Type(prefix + "xy")
	s.ExpectGone("2 shell")

	s.Type(prefix + "cworker\r")
	s.AwaitState("worker", "idle")
	s.Send("worker", "[[hang]]")
	s.Expect("● working")
	s.Type(prefix + "q")
	s.Expect("1 agent still working")
	s.Type("n" + prefix + "1k")
	s.expectInput("main", "k")
	s.Type(prefix + "qy")
	wantEqual(t, s.Wait(), 0)
	s.ExpectRestored()
}

func TestOverlayCapturesOnlyEscape(t *testing.T) {
	s := attend(t, 160, 40, showsInput("main", "")+"[roles.worker]\nagent_cli = 'scripted'\n")
	branch := s.Spawn("worker").Branch
	s.Ask("worker", "[[write new.txt text]]")
	s.Type(prefix + "ttyped\x1b[A")
	wantAll(t, s.Expect("+1 -0"), "Transcript", branch, "echo: [[write")
	s.Type("\x1b")
	s.ExpectGone("Transcript")
	s.Type("\x1b")
	s.expectInput("main", "typed^[[A^[")
}

func TestPagerIsFrozenAndCapturesInput(t *testing.T) {
	s := attend(t, 80, 24, "[roles.main]\ncommand = ['sh', '-c', '''seq -f 'row-%g.' 300; stty raw -echo; printf READY:; exec cat -v''']\n")
	s.Type(prefix + "[")
	s.Expect("301/301")
	s.Call("send_keys", rig.Args{"panel": "main", "text": "news", "enter": false}, nil)
	s.expectInput("main", "news")
	for _, step := range [][2]string{{"k", "300/301"}, {"\x1b[5~", "278/301"}, {"g", "row-1."}, {"xyz/ROW\r", "Not found"}, {"/row-150\r", "row-150."}, {"G", "301/301"}} {
		s.Type(step[0])
		if strings.Contains(s.Expect(step[1]), "news") {
			t.Error("the pager shows new output")
		}
	}
	s.Type("kvkky")
	s.expectClipboard("row-298.\nrow-299.\nrow-300.")
	s.Type("q" + prefix + "[\x1bafter")
	s.expectInput("main", "newsafter")
}

func TestPasteOfAnySizeArrivesWholeAndRunsNoCommand(t *testing.T) {
	text := strings.Repeat("line "+prefix+"d "+prefix+"q 界\x1b[A\r", 50_000)
	want := "\x1b[200~" + text + "\x1b[201~"
	s := attend(t, 80, 24, fmt.Sprintf(
		"[roles.main]\ncommand = ['sh', '-c', '''stty raw -echo; printf '\\033[?2004hREADY:'; head -c %d >pasted; echo DONE; cat''']\n", len(want))+
		showsInput("plain", ""), "--roles", "plain")
	s.Type(prefix)
	s.Paste(text)
	if s.Expect("DONE"); s.w.Read(s.w.Repo, "pasted") != want {
		t.Error("the paste was damaged")
	}
	s.Type(prefix + "n")
	s.Paste("a" + prefix + "d")
	s.expectInput("plain", "a^Ad")
}

func TestPanelsGetKeysAndFocusAsTheyAsk(t *testing.T) {
	s := attend(t, 160, 24, showsInput("main", `\033[?1h`)+showsInput("kitty", `\033[>1u\033[?1004h`), "--roles", "kitty")
	const keys = "\x1b[27;2;13~\x1b[A\x1b[O\x1b]11;rgb:00/00/00\x1b\\\x03"
	s.Type(keys + prefix + "n" + keys + prefix + "n")
	s.expectInput("main", "^[OA^C")
	s.expectInput("kitty", "^[[I^[[13;2u^[[A^[[O^[[99;5u^[[O")
}

func TestManyPanelsArePagedAndNoSizeCrashes(t *testing.T) {
	s := attend(t, 80, 24, showsInput("main", "")+"[roles.idler]\ncommand = ['cat']\n", "--roles", "idler"+strings.Repeat(",idler", 62))
	s.Await(func(text string) bool {
		return strings.Contains(text, strings.Repeat("○", 64)) && strings.Contains(text, "page 1/16")
	})
	s.Type(prefix + "ptyped")
	wantAll(t, s.Expect("typed"), "64 idler", "page 16/16")
	s.Type(prefix + "\x1b[A")
	s.Expect("page 15/16")
	s.Type(click(0, 22))
	s.Expect("READY:")

	mode := layout.Tiled
	for _, size := range []int{1, 2, 3, 7} {
		s.Resize(size, size)
		s.Session.Await("the resize", func() bool { return s.Panel("main").Cols == size })
		for _, command := range []string{"?", "c", "[/x", "t", "i", "v", "x", "z", "z"} {
			s.Type(prefix + command)
		}
		s.Type(prefix + " ")
		mode = mode.Next()
		s.Session.Await("the commands", func() bool { return strings.Contains(s.w.Read(s.Dir(), "session.json"), string(mode)) })
	}
	s.Resize(80, 24)
	s.Expect("page 1/16")
}

func TestResizeBurstsAndASpuriousHangupEndNothing(t *testing.T) {
	s := attend(t, 80, 24, showsInput("main", ""))
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		s.Resize(20+random.IntN(100), 5+random.IntN(40))
	}
	must(t, s.Process().Signal(syscall.SIGHUP))
	s.Resize(133, 47)
	s.expectSizes(layout.Size{Cols: 133, Rows: 45})
	s.Type("alive")
	s.Await(func(text string) bool {
		return strings.Contains(text, "READY:alive") && strings.Contains(text[strings.LastIndexByte(text, '\n'):], "? help")
	})
}

func TestObserverResizesNothingUntilItTypes(t *testing.T) {
	s := attend(t, 160, 40, showsInput("main", "")+showsInput("other", ""), "--roles", "other")
	wide := layout.Sizes(layout.Spec{Panels: 2, Cols: 160, Rows: 40})
	phone := s.w.Open(36, 20, "attach")
	phone.Expect("READY:")
	phone.Resize(36, 19)
	phone.Type(prefix + "n" + prefix + "[kq" + prefix + "d")
	wantEqual(t, phone.Wait(), 0)
	s.expectSizes(wide...)

	phone = s.w.Open(36, 19, "attach")
	phone.Expect("READY:")
	phone.Type("p")
	s.expectSizes(layout.Sizes(layout.Spec{Panels: 2, Cols: 36, Rows: 19})...)
	s.Expect("READY:p")
	s.Type("d")
	s.expectSizes(wide...)

	phone.Hangup()
	s.Type(prefix + "d")
	s.Wait()
	s.Spawn("other")
	s.expectSizes(layout.Sizes(layout.Spec{Panels: 3, Cols: 160, Rows: 40})...)
}

func TestStalledTerminalHoldsUpNoAgentAndNoOtherTerminal(t *testing.T) {
	s := attend(t, 200, 50, "[roles.main]\ncommand = ['sh']\n")
	resume := s.Pause()
	other := s.w.Open(200, 50, "attach")
	other.Expect("? help")
	s.Type("seq -s ' ' 600000; echo end-$((6*7))\r")
	// Each of these repaints the whole terminal, which overfills the stalled one.
	s.Type(strings.Repeat(prefix+"?"+escape, 200))
	other.Expect("end-42")
	resume()
	s.Await(func(text string) bool { return strings.Contains(text, "end-42") && text == other.Screen() })
}

func TestPanelsInheritNothingOfAnOuterMultiplexerOrAgent(t *testing.T) {
	w := newWorld(t, "[roles.main]\ncommand = ['sh']\n")
	markers := []string{"TMUX", "TMUX_PANE", "TERM_PROGRAM", "KITTY_WINDOW_ID", "ZELLIJ", "CLAUDECODE"}
	for _, name := range markers {
		w.Setenv(name, "stale")
	}
	w.Setenv("TERM", "tmux-256color")
	s := attendIn(t, w, 200, 24, 0)
	s.Type(`echo "<$TERM|$PWD|$` + strings.Join(markers, "$") + ">\"\r")
	if text := s.Expect("<xterm-256color|" + w.Repo + "|"); strings.Contains(text, "stale") {
		t.Errorf("a marker leaked:\n%s", text)
	}
}

func TestNestingWithTmuxWorksBothWays(t *testing.T) {
	w := newWorld(t, "[roles.main]\ncommand = ['sh']\n")
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("tmux is not installed")
	}
	w.Link("tmux")
	w.Setenv("CLAUDECODE", "1")
	w.Setenv("SHELL", "/bin/sh")
	outer, inner := filepath.Join(w.Home, "outer"), filepath.Join(w.Home, "inner")
	t.Cleanup(func() {
		for _, socket := range []string{inner, outer} {
			rig.Finish(w.Program("tmux", "-S", socket, "kill-server"))
		}
	})
	screen := w.OpenCommand(120, 30, w.Program("tmux", "-u", "-S", outer, "-f", os.DevNull, "new-session", "caucus"))
	screen.Expect("? help")
	screen.Type("echo \"<$TMUX$CLAUDECODE>\"; tmux -S " + inner + " -f /dev/null new-session -s inner\r")
	screen.Expect("[inner] ")
	screen.Type("exit\r")
	screen.Expect("<>")
}

func TestRealShiftEnterMakesANewLine(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, cli string) {
		w, api := realWorld(t, "")
		screen := w.Open(120, 40, "--agent-cli", cli)
		screen.Expect("idle")
		words := []string{"alpha", "bravo", "charlie", "delta"}
		for i, shiftEnter := range []string{"\x1b[13;2u", "\x1b[27;2;13~", "\n"} {
			screen.Type(words[i])
			screen.Expect(words[i])
			screen.Type(shiftEnter)
		}
		screen.Paste("delta")
		screen.Expect("delta")
		screen.Type("\r")
		request := api.Await(t, func(r modelapi.Request) bool { return r.Contains("alpha") })
		wantAll(t, strings.Join(request.UserTexts, ""), strings.Join(words, "\n"))
	})
}
