package scripted

import (
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	xterm "golang.org/x/term"

	"caucus/roles/backend"
)

// screen draws inline: a transcript that scrolls, and under it the composer or a menu.
type screen struct {
	draft    string
	question string
	options  []string
	drawn    int // rows from the top of the composer or menu to the cursor
}

func bold(text string) string { return "\x1b[1m" + text + "\x1b[22m" }
func dim(text string) string  { return "\x1b[2m" + text + "\x1b[22m" }

// summary shortens text for the transcript.
func summary(text string) string {
	const most = 14
	lines := strings.Split(ansi.Strip(strings.ToValidUTF8(text[:min(len(text), 1200)], "")), "\n")
	if len(lines) > most {
		lines = append(lines[:most], "…")
	}
	return strings.Join(lines, "\n")
}

func (s *screen) showMenu(question string, options []string) {
	s.question, s.options = question, options
	s.print("")
}

// print adds text to the transcript, and redraws what is under it.
func (s *screen) print(text string) {
	cols, _, _ := xterm.GetSize(int(os.Stdout.Fd()))
	cols = max(cols, 8)
	// The rules are short, so that they do not wrap when the panel narrows.
	rule := dim(strings.Repeat("─", min(cols, 36)))
	draft := s.draft
	if len(draft) > 60 || strings.Contains(draft, "\n") {
		draft = fmt.Sprintf("%s %d bytes]", backend.ScriptedFold, len(draft))
	}
	rows := []string{rule, backend.ScriptedGlyph + " " + strings.ReplaceAll(ansi.Hardwrap(draft, min(cols, 36)-2, true), "\n", "\n  "), rule}
	if s.options != nil {
		rows = []string{rule, ansi.Wrap(s.question, cols, "")}
		for i, option := range s.options {
			rows = append(rows, fmt.Sprintf("%s %d. %s", []string{"❯", " "}[min(i, 1)], i+1, option))
		}
		rows = append(rows, dim("esc to cancel"))
	}
	bottom := strings.Join(rows, "\n")
	frame := "\r" + strings.Repeat("\x1b[A", s.drawn) + "\x1b[J"
	if text != "" {
		frame += ansi.Wrap(text, cols, "") + "\n"
	}
	s.drawn = strings.Count(bottom, "\n")
	fmt.Print("\x1b[?2026h\x1b[?25l" + strings.ReplaceAll(frame+bottom, "\n", "\r\n") + "\x1b[?2026l")
}
