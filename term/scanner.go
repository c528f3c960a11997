package term

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// The scanner follows the DEC parser described at vt100.net/emu/dec_ansi_parser, except that:
//   - input is UTF-8, so C1 controls do not exist and byte 0x9c does not end a string;
//   - a colon separates sub-parameters, and BEL ends an OSC string;
//   - a sequence with two intermediates is ignored, and a byte above 0x7f ends it.

const (
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f
)

const (
	maxParams = 32
	maxParam  = 1<<16 - 1
	// maxString leaves room for a large OSC 52 copy. A longer string is dropped whole.
	maxString = 1 << 20
	// keptString is the largest string buffer that is kept for reuse.
	keptString = 4 << 10
)

type scanState uint8

const (
	inText scanState = iota
	inEscape
	inCSI
	inString
)

// sequence is a control sequence. An omitted parameter is 0, and there is always at least one.
type sequence struct {
	params                      [maxParams]uint16
	count                       int
	colons                      uint32 // bit i is set if a colon came before parameter i
	prefix, intermediate, final byte
}

func (s *sequence) param(i int) int {
	if i >= s.count {
		return 0
	}
	return int(s.params[i])
}

// amount returns parameter i where 0 means 1.
func (s *sequence) amount(i int) int { return max(s.param(i), 1) }

type scanner struct {
	state   scanState
	seq     sequence
	started bool // the control sequence has had a byte, so a prefix is too late
	ignored bool // the sequence or string is malformed or too long
	kind    byte // the byte that opened the string
	str     []byte
	partial []byte // the start of a character that the last write ended in
}

func (t *Terminal) scan(p []byte) {
	s := &t.scanner
	if len(s.partial) > 0 {
		p = t.finishCharacter(p)
	}
	for len(p) > 0 {
		switch s.state {
		case inText:
			p = t.scanText(p)
		case inEscape:
			p = t.scanEscape(p)
		case inCSI:
			p = t.scanCSI(p)
		case inString:
			p = t.scanString(p)
		}
	}
}

// scanText handles text, controls and whole control sequences, and returns at anything else.
func (t *Terminal) scanText(p []byte) []byte {
	s := &t.scanner
	for len(p) > 0 {
		switch b := p[0]; {
		case b >= ' ' && b != del:
			n, ascii := textRun(p)
			text := p[:n]
			if p = p[n:]; len(p) == 0 && !ascii {
				text = s.holdPartial(text)
			}
			t.screen.print(text, ascii)
		case b != esc:
			t.control(b)
			p = p[1:]
		case len(p) > 1 && p[1] == '[':
			s.begin(inCSI)
			if p = t.scanCSI(p[2:]); s.state != inText {
				return p
			}
		default:
			s.begin(inEscape)
			return p[1:]
		}
	}
	return nil
}

// textRun returns the length of the text before the first control, reading eight bytes at a time.
func textRun(p []byte) (n int, ascii bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; n+8 <= len(p); n += 8 {
		word := binary.LittleEndian.Uint64(p[n:])
		low := word &^ highs
		// In each byte, adding 0x60 reaches the high bit from ' ' up, and adding 1 only at DEL.
		if controls := (^(low + 0x60*ones) | (low + ones)) &^ word & highs; controls != 0 {
			seen |= word & (controls ^ (controls - 1)) // up to the first control
			return n + bits.TrailingZeros64(controls)/8, seen&highs == 0
		}
		seen |= word
	}
	for ; n < len(p) && p[n] >= ' ' && p[n] != del; n++ {
		seen |= uint64(p[n])
	}
	return n, seen&highs == 0
}

// holdPartial keeps back an unfinished character at the end of text and returns the rest.
func (s *scanner) holdPartial(text []byte) []byte {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax+1, 0); i-- {
		if utf8.RuneStart(text[i]) {
			if utf8.FullRune(text[i:]) {
				break
			}
			s.partial = append(s.partial, text[i:]...)
			return text[:i]
		}
	}
	return text
}

func (t *Terminal) finishCharacter(p []byte) []byte {
	s := &t.scanner
	for len(p) > 0 && !utf8.RuneStart(p[0]) && !utf8.FullRune(s.partial) {
		s.partial, p = append(s.partial, p[0]), p[1:]
	}
	if len(p) > 0 || utf8.FullRune(s.partial) {
		t.screen.print(s.partial, false)
		s.partial = s.partial[:0]
	}
	return p
}

func (s *scanner) begin(state scanState) {
	s.state, s.started, s.ignored = state, false, false
	q := &s.seq
	q.params[0], q.count, q.colons, q.prefix, q.intermediate = 0, 1, 0, 0, 0
}

// scanOther handles a byte of an escape or control sequence that is no parameter and no final byte.
func (t *Terminal) scanOther(p []byte) []byte {
	switch s, b := &t.scanner, p[0]; {
	case b == esc:
		s.begin(inEscape)
	case b == can || b == sub:
		s.state = inText
	case b < ' ':
		t.control(b)
	case b < '0':
		s.ignored = s.ignored || s.seq.intermediate != 0
		s.seq.intermediate = b
	case b > del:
		s.state = inText
		return p
	}
	return p[1:]
}

func (t *Terminal) scanEscape(p []byte) []byte {
	s, b := &t.scanner, p[0]
	switch plain := s.seq.intermediate == 0; {
	case b < '0' || b >= del:
		return t.scanOther(p)
	case plain && b == '[':
		s.begin(inCSI)
	case plain && (b == ']' || b == 'P' || b == 'X' || b == '^' || b == '_'):
		s.state, s.kind, s.ignored = inString, b, b != ']' && b != 'P'
	default:
		s.state = inText
		if !s.ignored {
			t.escape(s.seq.intermediate, b)
		}
	}
	return p[1:]
}

func (t *Terminal) scanCSI(p []byte) []byte {
	s := &t.scanner
	q := &s.seq
	if len(p) > 0 && !s.started && p[0] >= '<' && p[0] <= '?' && q.intermediate == 0 {
		q.prefix, s.started, p = p[0], true, p[1:]
	}
	if n := q.scanParams(p); n > 0 {
		s.started, p = true, p[n:]
		s.ignored = s.ignored || q.intermediate != 0
	}
	switch {
	case len(p) == 0:
		return nil
	case p[0] >= '@' && p[0] < del:
		s.state, q.final, q.count = inText, p[0], min(q.count, maxParams-1)
		if !s.ignored {
			t.csi(q)
		}
	case p[0] >= '<' && p[0] <= '?':
		s.ignored = true
	default:
		return t.scanOther(p)
	}
	return p[1:]
}

// scanParams reads digits and separators and returns how many. The last slot takes the overflow.
func (s *sequence) scanParams(p []byte) int {
	last := uint(s.count-1) % maxParams
	value, n := uint(s.params[last]), 0
	for ; n < len(p); n++ {
		digit := p[n] - '0'
		if digit <= 9 {
			value = min(value*10+uint(digit), maxParam)
			continue
		}
		if digit > ';'-'0' {
			break
		}
		s.params[last], value = uint16(value), 0
		last = min(last+1, maxParams-1)
		if digit == ':'-'0' {
			s.colons |= 1 << last
		}
	}
	s.params[last], s.count = uint16(value), int(last)+1
	return n
}

func (t *Terminal) scanString(p []byte) []byte {
	s := &t.scanner
	n, _ := textRun(p)
	if s.ignored = s.ignored || len(s.str)+n > maxString; !s.ignored {
		s.str = append(s.str, p[:n]...)
	}
	if n == len(p) {
		return nil
	}
	switch b := p[n]; {
	case b == can || b == sub:
		s.ignored = true
		t.endString(b)
	case b == esc, b == bel && s.kind == ']':
		t.endString(b)
	}
	return p[n+1:]
}

func (t *Terminal) endString(terminator byte) {
	s := &t.scanner
	switch {
	case s.ignored:
	case s.kind == ']':
		t.osc(s.str, terminator)
	default:
		t.dcs(s.str)
	}
	if s.str = s.str[:0]; cap(s.str) > keptString {
		s.str = nil
	}
	if s.state = inText; terminator == esc {
		s.begin(inEscape) // the backslash of ST is an escape sequence that does nothing
	}
}
