package keys

import (
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
)

// Key is a key press. Its String method gives names such as "G", "enter" and "ctrl+a".
type Key struct {
	uv.Key

	// Verbatim, when set, is what every panel gets: the bytes were unknown or ambiguous.
	Verbatim    string
	afterEscape *Key
}

// Escape is the Escape key.
func Escape() Key { return Key{Key: uv.Key{Code: uv.KeyEscape}} }

// AfterEscape returns the second of two keys if k could just as well have been
// Escape and then that key, which the legacy encoding cannot tell from Alt.
func (k Key) AfterEscape() (Key, bool) {
	if k.afterEscape == nil {
		return Key{}, false
	}
	return *k.afterEscape, true
}

// IsCtrl reports whether k is Ctrl with the given lower-case letter and nothing else.
func (k Key) IsCtrl(letter rune) bool { return k.Mod == uv.ModCtrl && k.latin() == letter }

// latin is the key's code, or on a layout with another script the Latin key in the same place.
func (k Key) latin() rune {
	if k.Code > unicode.MaxASCII && k.BaseCode != 0 {
		return k.BaseCode
	}
	return k.Code
}

// shifted is the character that the key gives with its Shift state alone.
func (k Key) shifted() rune {
	switch {
	case k.Mod&uv.ModShift == 0:
		return k.Code
	case k.ShiftedCode != 0:
		return k.ShiftedCode
	default:
		return unicode.ToUpper(k.Code)
	}
}

// keypad lists the ordinary twins of the keys from uv.KeyKpUp to uv.KeyKpBegin.
var keypad = [...]rune{
	uv.KeyUp, uv.KeyDown, uv.KeyLeft, uv.KeyRight, uv.KeyPgUp, uv.KeyPgDown,
	uv.KeyHome, uv.KeyEnd, uv.KeyInsert, uv.KeyDelete, uv.KeyBegin,
}

// normalKey removes the differences between the ways that protocols report one key.
func normalKey(k uv.Key) Key {
	const keypadText = "=*+,-./0123456789,"
	k.Mod &^= uv.ModCapsLock | uv.ModNumLock
	if k.Mod&uv.ModSuper != 0 {
		k.Mod = k.Mod&^uv.ModSuper | uv.ModMeta // the same bit on the wire
	}
	switch {
	case k.Code == uv.KeyKpEnter:
		k.Code = uv.KeyEnter
	case k.Code >= uv.KeyKpEqual && k.Code <= uv.KeyKpSep:
		k.Code = rune(keypadText[k.Code-uv.KeyKpEqual])
	case k.Code >= uv.KeyKpUp && k.Code <= uv.KeyKpBegin:
		k.Code = keypad[k.Code-uv.KeyKpUp]
	case unicode.IsUpper(k.Code):
		k.Code, k.ShiftedCode = unicode.ToLower(k.Code), k.Code
	}
	if k.Code <= unicode.MaxASCII {
		k.BaseCode = 0 // on AZERTY, Ctrl-A is Ctrl-A and not the Ctrl-Q of its place
	}
	key := Key{Key: k}
	switch {
	case k.Mod > uv.ModShift || strings.ContainsFunc(k.Text, unicode.IsControl):
		key.Text = ""
	case k.Text == "" && unicode.IsPrint(k.Code):
		key.Text = string(key.shifted())
	}
	return key
}
