package sessions

import (
	"strings"
	"unicode"

	"caucus/sessions/plain"
)

// plainText returns text with nothing that a terminal or a composer would act on.
func plainText(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.ToValidUTF8(text, "\uFFFD"))
	return strings.Map(func(r rune) rune {
		if isInvisible(r) {
			return '\uFFFD'
		}
		return r
	}, text)
}

// isInvisible reports whether typing r might act, or be dropped. Line feeds and the joiner in emoji are safe.
func isInvisible(r rune) bool {
	return r != '\n' && r != '\u200d' && (unicode.IsControl(r) || unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp))
}

// headline returns the first line of text, short enough for a table.
func headline(text string) string {
	const most = 160
	line := plain.FirstLine(plain.Head(text, 4*most))
	if len(line) > most {
		line = plain.Head(line, most) + "…"
	}
	return strings.Clone(line)
}
