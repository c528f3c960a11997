package term

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"
)

const maxSavedTitles = 10 // as in xterm

func (t *Terminal) answer(format string, args ...any) {
	if t.reply != nil {
		t.reply(fmt.Appendf(nil, format, args...))
	}
}

// request handles the control sequences that end in c, n, p, q or t, most of which are queries.
func (t *Terminal) request(seq *sequence) {
	switch n := seq.param(0); [3]byte{seq.prefix, seq.intermediate, seq.final} {
	case [3]byte{0, 0, 'c'}:
		if n == 0 {
			t.answer("\x1b[?62;22;52c") // a VT220 with colour and a clipboard
		}
	case [3]byte{'>', 0, 'c'}:
		if n == 0 {
			t.answer("\x1b[>1;10;0c")
		}
	case [3]byte{'>', 0, 'q'}:
		t.answer("\x1bP>|caucus\x1b\\")
	case [3]byte{0, 0, 'n'}, [3]byte{'?', 0, 'n'}:
		t.reportStatus(seq.privateMark(), n)
	case [3]byte{0, '$', 'p'}, [3]byte{'?', '$', 'p'}:
		t.answer("\x1b[%s%d;%d$y", seq.privateMark(), n, t.modeReport(seq.mode(0)))
	case [3]byte{0, '!', 'p'}:
		t.input.AppCursor, t.input.AppKeypad, t.input.cursorHidden = false, false, false
		t.screen.softReset()
	case [3]byte{0, ' ', 'q'}:
		if n <= 6 {
			t.input.cursorShape = CursorShape(n)
		}
	case [3]byte{0, 0, 't'}:
		t.windowOperation(n, seq.param(1))
	}
}

func (s *sequence) privateMark() string {
	if s.prefix == '?' {
		return "?"
	}
	return ""
}

func (t *Terminal) reportStatus(private string, what int) {
	switch {
	case what == 5 && private == "":
		t.answer("\x1b[0n")
	case what == 6:
		c := t.cursor()
		if origin, _ := t.screen.mode(modeOrigin); origin {
			top, _ := t.screen.margins()
			c.Y -= top
		}
		t.answer("\x1b[%s%d;%dR", private, c.Y+1, c.X+1)
	case what == 996 && private != "":
		t.reportScheme()
	}
}

// modeReport returns DECRPM's value for a mode.
func (t *Terminal) modeReport(m mode) int {
	const unknown, set, reset, alwaysSet = 0, 1, 2, 3
	_, native := t.screen.(*grid)
	switch on, known := t.mode(m); {
	case m == modeGraphemes && native:
		return alwaysSet
	case !known:
		return unknown
	case on:
		return set
	}
	return reset
}

// windowOperation never reports the title: that would let output type into the program.
func (t *Terminal) windowOperation(op, arg int) {
	const iconOnly = 1
	// Programs divide by these, so an unknown cell gets a common size.
	width, height := cmp.Or(t.host.CellWidth, 8), cmp.Or(t.host.CellHeight, 16)
	switch last := len(t.titles) - 1; {
	case op == 14:
		t.answer("\x1b[4;%d;%dt", t.rows*height, t.cols*width)
	case op == 16:
		t.answer("\x1b[6;%d;%dt", height, width)
	case op == 18:
		t.answer("\x1b[8;%d;%dt", t.rows, t.cols)
	case op == 22 && arg != iconOnly && len(t.titles) < maxSavedTitles:
		t.titles = append(t.titles, t.title)
	case op == 23 && arg != iconOnly && last >= 0:
		t.setTitle(t.titles[last])
		t.titles = t.titles[:last]
	}
}

// dcs answers XTGETTCAP and DECRQSS. Answers hold no text that the program chose.
func (t *Terminal) dcs(data []byte) {
	if names, ok := bytes.CutPrefix(data, []byte("+q")); ok {
		t.reportCapabilities(string(names))
	} else if setting, ok := bytes.CutPrefix(data, []byte("$q")); ok {
		t.reportSetting(string(setting))
	}
}

func (t *Terminal) reportCapabilities(names string) {
	for encoded := range strings.SplitSeq(names, ";") {
		name, _ := hex.DecodeString(encoded) // what does not decode is not found
		value := capability(string(name))
		if value == "" {
			t.answer("\x1bP0+r\x1b\\")
			return
		}
		t.answer("\x1bP1+r%X=%X\x1b\\", name, value)
	}
}

func capability(name string) string {
	switch name {
	case "TN", "name":
		return "xterm-256color"
	case "Co", "colors":
		return "256"
	case "RGB":
		return "8/8/8"
	case "Ms":
		return "\x1b]52;%p1%s;%p2%s\a"
	case "Smulx":
		return "\x1b[4:%p1%dm"
	}
	return ""
}

func (t *Terminal) reportSetting(name string) {
	switch name {
	case " q":
		t.answer("\x1bP1$r%d q\x1b\\", t.input.cursorShape)
	case "r":
		top, bottom := t.screen.margins()
		t.answer("\x1bP1$r%d;%dr\x1b\\", top+1, bottom+1)
	default:
		t.answer("\x1bP0$r\x1b\\")
	}
}
