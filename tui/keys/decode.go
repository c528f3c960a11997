// Package keys turns what the outer terminal sends into events, and events into
// what a panel's program asked to receive.
//
// The outer terminal may speak the legacy encoding, the kitty protocol or xterm's
// modifyOtherKeys; all three decode to the same Key. This package finds where a
// sequence ends, across reads, and ultraviolet says what it means.
package keys

import (
	"bytes"
	"time"
	"unicode"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// Handler receives events in order. Slices are valid only during the call.
type Handler interface {
	Key(Key)
	// Paste is called once or more for a paste, with first and last marking its ends.
	Paste(text []byte, first, last bool)
	Mouse(Mouse)
	Focus(focused bool)
	// Reply is the terminal's answer to a query.
	Reply(uv.Event)
}

// Both waits are guesses. They apply only to input that stops part-way through a sequence.
const (
	keyPatience      = 25 * time.Millisecond // what is held could be a key, such as Alt-[
	sequencePatience = time.Second           // what is held cannot be one
)

// maxSequence bounds what is held back. The longest reply that we ask for is far shorter.
const maxSequence = 1024

// Decoder splits a terminal's input into events. The zero value is ready.
type Decoder struct {
	held    []byte
	pasting bool
}

// Feed decodes one read. An Escape that ends it counts as the key at once, unless
// the read was cut short by a full buffer, or the Escape trails a report.
func (d *Decoder) Feed(input []byte, cut bool, h Handler) {
	if len(d.held) > 0 {
		input = append(d.held, input...)
	}
	afterReport := false
	for len(input) > 0 {
		var n int
		switch {
		case d.pasting:
			n = d.paste(input, h)
		case len(input) == 1 && input[0] == ansi.ESC && (cut || afterReport):
		default:
			if n = measure(input); n > 0 {
				afterReport = d.emit(input[:n], h)
			}
		}
		if n == 0 {
			break
		}
		input = input[n:]
	}
	d.held = append(d.held[:0], input...)
}

// Patience is how long to wait for more input before calling Expire. Zero means no limit.
func (d *Decoder) Patience() time.Duration {
	switch {
	case len(d.held) == 0 || d.pasting:
		return 0
	case d.holdsKey():
		return keyPatience
	default:
		return sequencePatience
	}
}

// Expire stops waiting for the rest of a sequence or paste. A broken sequence is dropped.
func (d *Decoder) Expire(h Handler) {
	switch {
	case d.pasting:
		d.pasting = false
		h.Paste(d.held, false, true)
	case len(d.held) > 0 && d.holdsKey():
		d.emit(d.held, h)
	}
	d.held = d.held[:0]
}

func (d *Decoder) holdsKey() bool { return len(d.held) <= 2 || d.held[0] != ansi.ESC }

// paste hands over everything that cannot be the start of the closing marker.
func (d *Decoder) paste(input []byte, h Handler) int {
	marker := []byte(ansi.BracketedPasteEnd)
	if end := bytes.Index(input, marker); end >= 0 {
		d.pasting = false
		h.Paste(input[:end], false, true)
		return end + len(marker)
	}
	n := len(input)
	if esc := bytes.LastIndexByte(input, ansi.ESC); esc >= 0 && bytes.HasPrefix(marker, input[esc:]) {
		n = esc
	}
	if n > 0 {
		h.Paste(input[:n], false, false)
	}
	return n
}

// measure returns the length of the key or sequence that starts input, or 0 if more is needed.
func measure(input []byte) int {
	if input[0] != ansi.ESC {
		return measureRune(input)
	}
	if len(input) == 1 || input[1] == ansi.ESC {
		return 1
	}
	switch input[1] {
	case '[':
		return measureControl(input)
	case 'O':
		return measureUpTo(input, '0', '9')
	case ']', 'P':
		return measureString(input)
	}
	if n := measureRune(input[1:]); n > 0 {
		return n + 1
	}
	return 0
}

func measureRune(input []byte) int {
	if !utf8.FullRune(input) {
		return 0
	}
	_, n := utf8.DecodeRune(input)
	return n
}

func measureControl(input []byte) int {
	const oldMouse, oldMouseLength = "\x1b[M", 6
	if bytes.HasPrefix(input, []byte(oldMouse)) {
		if len(input) < oldMouseLength {
			return 0
		}
		return oldMouseLength
	}
	return measureUpTo(input, ' ', '?')
}

// measureUpTo measures an introducer, parameter bytes from low to high, and a final byte.
func measureUpTo(input []byte, low, high byte) int {
	for i := 2; i < len(input); i++ {
		switch b := input[i]; {
		case i == maxSequence || b < ' ' || b > '~':
			return i
		case b < low || b > high:
			return i + 1
		}
	}
	return 0
}

// measureString tells a reply from Alt-] or Alt-Shift-P by its third byte.
func measureString(input []byte) int {
	if len(input) > 2 && input[2] != '>' && (input[2] < '0' || input[2] > '9') {
		return 2
	}
	for i := 2; i < len(input); i++ {
		switch b := input[i]; {
		case i == maxSequence:
			return i
		case b == ansi.BEL:
			return i + 1
		case b == ansi.ESC && i+1 == len(input):
			return 0
		case b == ansi.ESC && input[i+1] == '\\':
			return i + 2
		case b < ' ':
			return i
		}
	}
	return 0
}

// emit hands over one whole key or sequence, and says whether it was a report rather than a key.
func (d *Decoder) emit(seq []byte, h Handler) (report bool) {
	if seq[0] != ansi.ESC || len(seq) <= 2 || seq[1] >= utf8.RuneSelf {
		h.Key(legacyKey(seq))
		return false
	}
	var decoder uv.EventDecoder
	_, event := decoder.Decode(seq)
	if both, ok := event.(uv.MultiEvent); ok {
		event = both[0] // F3 looks like a cursor position, which we never ask for
	}
	switch event := event.(type) {
	case uv.KeyPressEvent:
		h.Key(normalKey(uv.Key(event)))
		return false
	case uv.KeyReleaseEvent:
	case uv.UnknownCsiEvent, uv.UnknownSs3Event:
		if seq[2] < '<' || seq[2] > '?' {
			h.Key(Key{Verbatim: string(seq)})
			return false
		}
	case uv.PasteStartEvent:
		d.pasting = true
		h.Paste(nil, true, false)
	case uv.MouseEvent:
		h.Mouse(mouseOf(event))
	case uv.FocusEvent:
		h.Focus(true)
	case uv.BlurEvent:
		h.Focus(false)
	default:
		h.Reply(event)
	}
	return true
}

// legacyKey decodes one character, which Escape may precede to mean Alt.
func legacyKey(seq []byte) Key {
	if len(seq) > 1 && seq[0] == ansi.ESC {
		plain := legacyKey(seq[1:])
		if plain.Code == 0 {
			return Key{Verbatim: string(seq)}
		}
		key := Key{Key: plain.Key, afterEscape: &plain}
		key.Mod, key.Text = key.Mod|uv.ModAlt, ""
		return key
	}
	r, size := utf8.DecodeRune(seq)
	switch {
	case r == utf8.RuneError && size == 1:
		return Key{Verbatim: string(seq)}
	case r < ' ' || r == ansi.DEL:
		var decoder uv.EventDecoder
		_, event := decoder.Decode(seq)
		key := Key{Key: uv.Key(event.(uv.KeyPressEvent))}
		if r == ansi.LF || r == ansi.BS {
			// Terminals also send these for Shift-Enter and Backspace, so only the program can say what they mean.
			key.Verbatim = string(seq)
		}
		return key
	case unicode.IsUpper(r):
		return Key{Key: uv.Key{Code: unicode.ToLower(r), ShiftedCode: r, Mod: uv.ModShift, Text: string(seq)}}
	default:
		return Key{Key: uv.Key{Code: r, Text: string(seq)}}
	}
}
