package keys

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"caucus/term"
)

// The kitty keyboard protocol's flags. Releases and repeats (flag 2) are never
// reported, because we do not ask the outer terminal for them.
const (
	kittyDisambiguate = 1
	kittyAlternates   = 4
	kittyAllKeys      = 8
	kittyText         = 16
)

// Append appends the bytes that a program in the given modes expects for the key.
func (k Key) Append(dst []byte, modes term.Modes) []byte {
	kitty := modes.KittyFlags&(kittyDisambiguate|kittyAllKeys) != 0
	switch {
	case k.Verbatim != "":
		return append(dst, k.Verbatim...)
	case k.Text != "" && modes.KittyFlags&kittyAllKeys == 0:
		return append(dst, k.Text...)
	case k.Code >= uv.KeyExtended:
		return k.appendFunctional(dst, modes.AppCursor, kitty)
	case kitty:
		return k.appendKitty(dst, modes.KittyFlags)
	case k.needsOtherKeys(modes.ModifyOtherKeys):
		return fmt.Appendf(dst, "\x1b[27;%d;%d~", k.Mod+1, k.shifted())
	default:
		return k.appendLegacy(dst)
	}
}

// functional returns the number and final byte of a key that has no character, as xterm sends them.
func functional(code rune) (number int, final byte) {
	switch {
	case code >= uv.KeyUp && code <= uv.KeyBegin:
		return 1, "ABCDE"[code-uv.KeyUp]
	case code >= uv.KeyFind && code <= uv.KeyPgDown:
		return 1 + int(code-uv.KeyFind), '~'
	case code == uv.KeyHome, code == uv.KeyEnd:
		return 1, "HF"[code-uv.KeyHome]
	case code >= uv.KeyF1 && code <= uv.KeyF4:
		return 1, "PQRS"[code-uv.KeyF1]
	case code >= uv.KeyF5 && code <= uv.KeyF20:
		return [...]int{15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34}[code-uv.KeyF5], '~'
	}
	return 0, 0
}

func (k Key) appendFunctional(dst []byte, appCursor, kitty bool) []byte {
	number, final := functional(k.Code)
	if kitty && k.Code == uv.KeyF3 {
		number, final = 13, '~' // CSI R is a cursor position
	}
	switch {
	case final == 0:
		return dst
	case k.Mod != 0:
		return fmt.Appendf(dst, "\x1b[%d;%d%c", number, k.Mod+1, final)
	case final == '~':
		return fmt.Appendf(dst, "\x1b[%d~", number)
	case !kitty && (appCursor || k.Code >= uv.KeyF1):
		return append(dst, ansi.ESC, 'O', final)
	default:
		return append(dst, ansi.ESC, '[', final)
	}
}

func (k Key) appendKitty(dst []byte, flags uint8) []byte {
	if k.Mod == 0 && k.isEditing() && flags&kittyAllKeys == 0 {
		return append(dst, byte(k.Code))
	}
	dst = fmt.Appendf(dst, "\x1b[%d", k.Code)
	if flags&kittyAlternates != 0 {
		switch shifted := k.shifted(); {
		case shifted != k.Code && k.BaseCode != 0:
			dst = fmt.Appendf(dst, ":%d:%d", shifted, k.BaseCode)
		case shifted != k.Code:
			dst = fmt.Appendf(dst, ":%d", shifted)
		case k.BaseCode != 0:
			dst = fmt.Appendf(dst, "::%d", k.BaseCode)
		}
	}
	withText := flags&kittyText != 0 && k.Text != ""
	if k.Mod != 0 || withText {
		dst = fmt.Appendf(dst, ";%d", k.Mod+1)
	}
	if withText {
		separator := ';'
		for _, r := range k.Text {
			dst, separator = fmt.Appendf(dst, "%c%d", separator, r), ':'
		}
	}
	return append(dst, 'u')
}

func (k Key) isEditing() bool {
	return k.Code == uv.KeyEnter || k.Code == uv.KeyTab || k.Code == uv.KeyBackspace
}

func (k Key) isBackTab() bool { return k.Code == uv.KeyTab && k.Mod&^uv.ModAlt == uv.ModShift }

// needsOtherKeys follows xterm: level 2 covers every modified key but Shift-Tab,
// and level 1 those whose modifiers the legacy encoding would lose.
func (k Key) needsOtherKeys(level uint8) bool {
	switch {
	case level == 0 || k.Mod == 0 || k.isBackTab():
		return false
	case level == 2:
		return true
	case k.Code == uv.KeyEnter || k.Code == uv.KeyTab:
		return k.Mod != uv.ModAlt
	}
	_, hasControl := control(k.latin())
	return k.Mod&uv.ModCtrl != 0 && !hasControl
}

func (k Key) appendLegacy(dst []byte) []byte {
	if k.Mod&uv.ModMeta != 0 {
		return dst // Command-C must not type a "c"
	}
	if k.Mod&uv.ModAlt != 0 {
		dst = append(dst, ansi.ESC)
	}
	switch {
	case k.isBackTab():
		return append(dst, "\x1b[Z"...)
	case k.Code == uv.KeyEnter && k.Mod == uv.ModShift:
		// The agent CLIs read a line feed as a new line, and a shell as Enter.
		return append(dst, ansi.LF)
	case k.Mod&uv.ModCtrl != 0:
		for _, r := range [...]rune{k.shifted(), k.latin()} {
			if code, ok := control(r); ok {
				return append(dst, code)
			}
		}
	}
	return utf8.AppendRune(dst, k.shifted())
}

// control returns the byte that Ctrl turns a character into on a VT220.
func control(r rune) (code byte, ok bool) {
	const others, codes = " 2345678/-?~\x7f", "\x00\x00\x1b\x1c\x1d\x1e\x1f\x7f\x1f\x1f\x7f\x1e\x08"
	if i := strings.IndexRune(others, r); i >= 0 {
		return codes[i], true
	}
	return byte(r) & 0x1f, r >= '@' && r < unicode.MaxASCII && r != '`'
}
