package term

// MouseTracking says which mouse events a program wants. Each level includes the ones before it.
type MouseTracking uint8

// The levels of mouse tracking, with their DEC modes.
const (
	MouseOff    MouseTracking = iota
	MousePress                // 9: presses only
	MouseClick                // 1000: presses, releases and the wheel
	MouseDrag                 // 1002: also motion with a button down
	MouseMotion               // 1003: all motion
)

// Modes is how the program wants its input.
type Modes struct {
	AppCursor       bool // arrows as SS3
	AppKeypad       bool
	BracketedPaste  bool
	AltScreen       bool
	AltScroll       bool // the wheel sends arrows on the alternate screen; on unless switched off
	Focus           bool // report focus changes
	Mouse           MouseTracking
	MouseSGR        bool  // mode 1006; otherwise the X10 encoding
	KittyFlags      uint8 // the kitty keyboard protocol's flags for the current screen
	ModifyOtherKeys uint8 // 0, 1 or 2
}

// mode is a DEC private mode's number, or an ANSI mode's number negated.
type mode int

const (
	modeNewline        mode = -20
	modeInsert         mode = -4
	modeAppCursor      mode = 1
	modeOrigin         mode = 6
	modeWrap           mode = 7
	modeMousePress     mode = 9
	modeShowCursor     mode = 25
	modeReverseWrap    mode = 45
	modeAltLegacy      mode = 47
	modeAppKeypad      mode = 66
	modeMouseClick     mode = 1000
	modeMouseDrag      mode = 1002
	modeMouseMotion    mode = 1003
	modeFocus          mode = 1004
	modeMouseSGR       mode = 1006
	modeAltScroll      mode = 1007
	modeAlt            mode = 1047
	modeSaveCursor     mode = 1048
	modeAltSaveCursor  mode = 1049
	modeBracketedPaste mode = 2004
	modeSynchronized   mode = 2026
	modeGraphemes      mode = 2027
	modeReportScheme   mode = 2031
)

const (
	kittyFlagMask = 0x1f
	kittyDepth    = 16 // the oldest entry is dropped beyond this, as the protocol asks
)

// inputState is the modes that no screen needs. The zero value is the state after a reset.
type inputState struct {
	Modes
	noAltScroll  bool
	reportScheme bool
	cursorHidden bool
	cursorShape  CursorShape
	kitty        [2]kittyStack // for the main and the alternate screen
}

type kittyStack struct {
	flags uint8
	saved []uint8
}

// Modes returns the current input modes.
func (t *Terminal) Modes() Modes {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.input.Modes
	m.AltScreen, m.AltScroll, m.KittyFlags = t.onAltScreen(), !t.input.noAltScroll, t.kitty().flags
	return m
}

func (t *Terminal) onAltScreen() bool {
	on, _ := t.screen.mode(modeAlt)
	return on
}

func (t *Terminal) kitty() *kittyStack {
	if t.onAltScreen() {
		return &t.input.kitty[1]
	}
	return &t.input.kitty[0]
}

// flag returns where a plain on-or-off mode is kept, and the value that means on.
func (s *inputState) flag(m mode) (flag *bool, on bool) {
	switch m {
	case modeAppCursor:
		return &s.AppCursor, true
	case modeAppKeypad:
		return &s.AppKeypad, true
	case modeFocus:
		return &s.Focus, true
	case modeMouseSGR:
		return &s.MouseSGR, true
	case modeBracketedPaste:
		return &s.BracketedPaste, true
	case modeReportScheme:
		return &s.reportScheme, true
	case modeShowCursor:
		return &s.cursorHidden, false
	case modeAltScroll:
		return &s.noAltScroll, false
	default:
		return nil, false
	}
}

func (m mode) tracking() MouseTracking {
	switch m {
	case modeMousePress:
		return MousePress
	case modeMouseClick:
		return MouseClick
	case modeMouseDrag:
		return MouseDrag
	case modeMouseMotion:
		return MouseMotion
	default:
		return MouseOff
	}
}

// mode returns the mode that parameter i names.
func (s *sequence) mode(i int) mode {
	if s.prefix == '?' {
		return mode(s.param(i))
	}
	return -mode(s.param(i))
}

func (t *Terminal) setModes(seq *sequence) {
	if seq.intermediate != 0 || seq.prefix != 0 && seq.prefix != '?' {
		return
	}
	for i := range seq.count {
		t.setMode(seq.mode(i), seq.final == 'h')
	}
}

func (t *Terminal) setMode(m mode, on bool) {
	switch flag, set := t.input.flag(m); {
	case flag != nil:
		*flag = on == set
	case m.tracking() != MouseOff && on:
		t.input.Mouse = m.tracking()
	case m.tracking() != MouseOff:
		t.input.Mouse = MouseOff
	case m == modeSynchronized && on:
		t.beginFrame()
	case m == modeSynchronized:
		t.frame.open = false
	default:
		t.screen.setMode(m, on)
		if m == modeAltSaveCursor && !on {
			t.input.kitty[1] = kittyStack{} // the next full-screen program starts afresh
		}
	}
}

func (t *Terminal) mode(m mode) (on, known bool) {
	switch flag, set := t.input.flag(m); {
	case flag != nil:
		return *flag == set, true
	case m.tracking() != MouseOff:
		return t.input.Mouse == m.tracking(), true
	case m == modeSynchronized:
		return t.frame.open, true
	}
	return t.screen.mode(m)
}

// keyboard handles the kitty keyboard protocol and xterm's modifyOtherKeys.
func (t *Terminal) keyboard(seq *sequence) {
	const otherKeys = 4
	switch k := t.kitty(); [2]byte{seq.prefix, seq.final} {
	case [2]byte{'?', 'u'}:
		t.answer("\x1b[?%du", k.flags)
	case [2]byte{'>', 'u'}:
		k.push(uint8(seq.param(0) & kittyFlagMask))
	case [2]byte{'<', 'u'}:
		k.pop(seq.amount(0))
	case [2]byte{'=', 'u'}:
		k.change(uint8(seq.param(0)&kittyFlagMask), seq.amount(1))
	case [2]byte{'>', 'm'}:
		if seq.param(0) == otherKeys || seq.count == 1 && seq.param(0) == 0 {
			t.input.ModifyOtherKeys = uint8(min(seq.param(1), 2))
		}
	case [2]byte{'?', 'm'}:
		if seq.param(0) == otherKeys {
			t.answer("\x1b[>4;%dm", t.input.ModifyOtherKeys)
		}
	}
}

func (k *kittyStack) push(flags uint8) {
	if len(k.saved) == kittyDepth {
		k.saved = append(k.saved[:0], k.saved[1:]...)
	}
	k.saved, k.flags = append(k.saved, k.flags), flags
}

func (k *kittyStack) pop(n int) {
	left := len(k.saved) - n
	if left < 0 {
		k.saved, k.flags = k.saved[:0], 0
		return
	}
	k.saved, k.flags = k.saved[:left], k.saved[left]
}

func (k *kittyStack) change(flags uint8, how int) {
	switch how {
	case 1:
		k.flags = flags
	case 2:
		k.flags |= flags
	case 3:
		k.flags &^= flags
	}
}
