package tui

import (
	"cmp"
	"image/color"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/colorprofile"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"caucus/term"
	"caucus/tui/paint"
)

// setup switches on the alternate screen, bracketed paste, focus and theme reports, and both
// protocols for modified keys. A terminal ignores the ones that it lacks.
const setup = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>4;2m\x1b[>5u"

// Restore undoes every mode that Serve sets. It is harmless to write twice.
const Restore = "\x1b[?2026l" + paint.MouseOff + "\x1b[<u\x1b[>4m\x1b[?2031l\x1b[?1004l\x1b[?2004l" +
	"\x1b]8;;\x1b\\\x1b[m\x1b[0 q\x1b[?7h\x1b[?25h\x1b[?1049l"

// Nothing waits for the answers to these. They go out before the first clear,
// which wipes whatever a terminal that does not know them may print.
const (
	colorQueries = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b]12;?\x1b\\" +
		"\x1b]4;0;?;1;?;2;?;3;?;4;?;5;?;6;?;7;?\x1b\\\x1b]4;8;?;9;?;10;?;11;?;12;?;13;?;14;?;15;?\x1b\\"
	// Name, cell size, margins, synchronized output, and the terminfo entries RGB and Ms (clipboard).
	abilityQueries = "\x1b[>0q\x1b[16t\x1b[?69$p\x1b[?2026$p\x1bP+q524742\x1b\\\x1bP+q4d73\x1b\\"
	endOfQueries   = ansi.RequestPrimaryDeviceAttributes
)

// facts is what is known of an outer terminal.
type facts struct {
	host      term.Host
	abilities paint.Abilities
	name      string // in lower case
	clipboard bool   // it has said that it takes OSC 52
}

func factsFromEnv(env []string) *facts {
	environ := uv.Environ(env)
	return &facts{
		abilities: paint.Abilities{Profile: colorprofile.Env(env)},
		name:      strings.ToLower(cmp.Or(environ.Getenv("TERM_PROGRAM"), environ.Getenv("TERM"))),
	}
}

// learn takes in the answer to a query.
func (f *facts) learn(reply uv.Event) {
	const clipboardAttribute = 52
	switch reply := reply.(type) {
	case uv.ForegroundColorEvent:
		f.host.Foreground = trueColor(reply.Color)
	case uv.BackgroundColorEvent:
		f.host.Background = trueColor(reply.Color)
	case uv.CursorColorEvent:
		f.host.Cursor = trueColor(reply.Color)
	case uv.UnknownOscEvent:
		f.learnPalette(string(reply))
	case uv.CellSizeEvent:
		f.host.CellWidth, f.host.CellHeight = reply.Width, reply.Height
	case uv.TerminalVersionEvent:
		f.name = strings.ToLower(reply.Name)
	case uv.PrimaryDeviceAttributesEvent:
		f.clipboard = f.clipboard || slices.Contains(reply, clipboardAttribute)
	case uv.ModeReportEvent:
		switchable := reply.Value == ansi.ModeSet || reply.Value == ansi.ModeReset
		switch reply.Mode {
		case ansi.ModeLeftRightMargin:
			f.abilities.Margins = switchable
		case ansi.ModeSynchronizedOutput:
			f.abilities.Synchronized = switchable
		}
	case uv.CapabilityEvent:
		switch name, _, _ := strings.Cut(reply.Content, "="); {
		case name == "Ms":
			f.clipboard = true
		case name == "RGB" && f.abilities.Profile == colorprofile.ANSI256:
			f.abilities.Profile = colorprofile.TrueColor // ssh does not pass COLORTERM on
		}
	}
}

func (f *facts) learnPalette(reply string) {
	fields := strings.Split(strings.TrimRight(reply, "\a\x1b\\"), ";")
	if fields[0] != "\x1b]4" {
		return
	}
	for pair := range slices.Chunk(fields[1:], 2) {
		if i, err := strconv.Atoi(pair[0]); err == nil && len(pair) == 2 && i >= 0 && i < len(f.host.Palette) {
			f.host.Palette[i] = trueColor(ansi.XParseColor(pair[1]))
		}
	}
}

func trueColor(c color.Color) term.Color {
	if c == nil {
		return 0
	}
	r, g, b, _ := c.RGBA()
	return term.RGB(uint8(r>>8), uint8(g>>8), uint8(b>>8))
}
