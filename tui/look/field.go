package look

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"caucus/tui/keys"
)

// Field is text being typed, shown on one line. The zero value is empty.
type Field struct {
	text []rune
	at   int
}

func (f *Field) String() string { return string(f.text) }

// Insert adds text at the caret.
func (f *Field) Insert(text string) {
	runes := []rune(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	f.text, f.at = slices.Insert(f.text, f.at, runes...), f.at+len(runes)
}

// Press edits the text as a shell would.
func (f *Field) Press(key keys.Key) {
	switch key.String() {
	case "left", "ctrl+b":
		f.at = max(f.at-1, 0)
	case "right", "ctrl+f":
		f.at = min(f.at+1, len(f.text))
	case "home", "ctrl+a":
		f.at = 0
	case "end", "ctrl+e":
		f.at = len(f.text)
	case "backspace", "shift+backspace", "ctrl+h":
		f.erase(f.at-1, f.at)
	case "delete", "ctrl+d":
		f.erase(f.at, f.at+1)
	case "ctrl+u":
		f.erase(0, f.at)
	case "ctrl+k":
		f.erase(f.at, len(f.text))
	case "ctrl+w", "alt+backspace":
		before := strings.TrimRight(string(f.text[:f.at]), " ")
		f.erase(len([]rune(before[:strings.LastIndexByte(before, ' ')+1])), f.at)
	case "shift+enter":
		f.Insert("\n")
	default:
		if key.Text != "" {
			f.Insert(key.Text)
		}
	}
}

func (f *Field) erase(from, to int) {
	f.at = max(from, 0)
	f.text = slices.Delete(f.text, f.at, min(to, len(f.text)))
}

// View shows a styled label and as much of the text around the caret as fits in width columns.
func (f *Field) View(label string, width int) string {
	show := func(text []rune) string { return Plain(strings.ReplaceAll(string(text), "\n", "↵")) }
	before, rest := show(f.text[max(f.at-width, 0):f.at]), f.text[f.at:min(f.at+width, len(f.text))]
	if over := ansi.StringWidth(label+before) + 2 - width; over > 0 {
		before = ansi.TruncateLeft(before, over+1, "…")
	}
	caret := " "
	if len(rest) > 0 {
		caret, rest = show(rest[:1]), rest[1:]
	}
	return Cut(label+before+lipgloss.NewStyle().Reverse(true).Render(caret)+show(rest), width)
}
