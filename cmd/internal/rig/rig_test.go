package rig

import (
	"strings"
	"testing"
)

func TestWorldHidesTheTestsEnvironment(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "the user's own")
	w := Bare(t)
	out := Finish(w.Program("sh", "-c", "env; command -v go || exit 7"))
	if out.Code != 7 || strings.Contains(out.Stdout, "ANTHROPIC") || !strings.Contains(out.Stdout, "HOME="+w.Home) {
		t.Error(out)
	}
}

func TestTerminalCarriesKeysSizesAndTheExitCode(t *testing.T) {
	w := Bare(t)
	terminal := w.OpenCommand(40, 10, w.Program("sh", "-c", `echo ready; read -r word; echo "$word: $(stty size)"; exit 3`))
	terminal.Expect("ready")
	terminal.Resize(50, 12)
	terminal.Type("size\r")
	terminal.Expect("size: 12 50")
	if code := terminal.Wait(); code != 3 {
		t.Errorf("exit %d, want 3", code)
	}
	terminal.ExpectRestored()
}

func TestHangupReachesTheProgram(t *testing.T) {
	w := Bare(t)
	terminal := w.OpenCommand(40, 10, w.Program("sh", "-c", `trap 'exit 5' HUP; echo ready; while :; do read -r _; done`))
	terminal.Expect("ready")
	terminal.Hangup()
	if code := terminal.Wait(); code != 5 {
		t.Errorf("exit %d, want 5", code)
	}
}
