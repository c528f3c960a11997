package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"caucus/cmd/internal/rig"
	"caucus/term"
)

func click(x, y int) string { return fmt.Sprintf("\x1b[<0;%d;%dM\x1b[<0;%[1]d;%[2]dm", x+1, y+1) }

func drag(x, y, toX, toY int) string {
	return fmt.Sprintf("\x1b[<0;%d;%dM\x1b[<32;%d;%dM\x1b[<0;%[3]d;%[4]dm", x+1, y+1, toX+1, toY+1)
}

func wheelUp(x, y int) string   { return fmt.Sprintf("\x1b[<64;%d;%dM", x+1, y+1) }
func wheelDown(x, y int) string { return fmt.Sprintf("\x1b[<65;%d;%dM", x+1, y+1) }

func (s attended) expectClipboard(text string) {
	s.t.Helper()
	sequence := []byte("\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(text)) + "\a")
	s.Await(func(string) bool { return bytes.Contains(s.Raw(), sequence) })
}

func TestClickFocusesAndTheWheelScrolls(t *testing.T) {
	roles := showsInput("main", strings.Repeat(`\n`, 100)) + showsInput("full", `\033[?1049h`) + showsInput("asker", `\033[?1002h\033[?1006h`)
	s := attend(t, 80, 24, roles, "--roles", "full,asker")
	s.Type(click(50, 5) + "a" + wheelUp(50, 5) + click(3, 0) + "b" + drag(43, 14, 0, 0) + "c")
	s.expectInput("main", "b")
	s.expectInput("full", "a^[[A^[[A^[[A")
	s.expectInput("asker", "^[[<0;3;2M^[[<32;1;1M^[[<0;1;1mc")
	s.Type(wheelUp(5, 5) + wheelUp(5, 5))
	s.Expect("95/101")
	s.Type(wheelDown(5, 5) + wheelDown(5, 5))
	s.ExpectGone("Scrollback")
}

func TestDragCopiesExactlyWhileOutputGoesOn(t *testing.T) {
	text := "a" + strings.Repeat("日本語", 10)
	s := attend(t, 80, 24, showsInput("main", text+`\n`)+showsInput("other", ""), "--roles", "other")
	// The panel is cleared while the button is down, and the pointer leaves it.
	s.Type("\x1b[<0;1;2M\x1b[<32;5;2M")
	s.Expect("Scrollback")
	s.Call("send_keys", rig.Args{"panel": "main", "text": strings.Repeat("x", 2000), "enter": false}, nil)
	s.AwaitText("main", strings.Repeat("x", 40))
	s.Type("\x1b[<32;70;3M\x1b[<0;70;3m")
	s.expectClipboard(text)
	s.Expect("Copied 31 characters")
	wantEqual(t, s.w.Read(s.Dir(), "copied.txt"), text)
}

func TestCopyUsesTheClipboardToolOfTheClient(t *testing.T) {
	s := attend(t, 80, 24, showsInput("main", ""))
	must(t, os.Chmod(s.w.WriteHome("tools/wl-copy", "#!/bin/sh\ncat >\"$HOME/$WAYLAND_DISPLAY\"\n"), 0o700))
	s.w.Setenv("PATH", s.w.Home+"/tools:"+s.w.Getenv("PATH"))
	s.w.Setenv("WAYLAND_DISPLAY", "clipboard")
	second := s.w.Open(80, 24, "attach")
	second.Expect("READY:")
	second.Type(drag(0, 1, 4, 1))
	second.Expect("Copied")
	wantEqual(t, s.w.Read(s.w.Home, "clipboard"), "READY")
}

func TestFocusedProgramCanSetTheClipboard(t *testing.T) {
	s := attend(t, 80, 24, "[roles.main]\ncommand = ['sh']\n")
	s.Type(`printf '\033]52;c;aGVsbG8=\007'` + "\r")
	s.expectClipboard("hello")
}

func TestMouseIsLeftToTheTerminalWhenSwitchedOff(t *testing.T) {
	w := newWorld(t, showsInput("main", "")+showsInput("asker", `\033[?1003h`))
	w.Link("stty", "cat")
	w.Settings("[settings]\nmouse = false\n")
	s := attendIn(t, w, 120, 24, 2, "--roles", "asker")
	wantEqual(t, s.Emulator.Modes().Mouse, term.MouseOff)
	s.Type(prefix + "n")
	s.Await(func(string) bool { return s.Emulator.Modes().Mouse == term.MouseMotion })
}
