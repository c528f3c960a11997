package term

import (
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
	"github.com/clipperhouse/uax29/v2/graphemes"
)

// Widths are those that the agent CLIs lay their text out with: a code point is as wide as Unicode
// says, ambiguous ones are narrow, and an emoji sequence of any kind is one cell of width 2.

// class is a code point's width in its low bits, and how it joins its neighbours.
type class uint8

const (
	widthMask  class = 3
	pictograph class = 1 << 2 // can start an emoji sequence, or continue one after a joiner
	irregular  class = 1 << 3 // may not get a cell of its own
)

const (
	zeroWidthJoiner = '\u200d'
	emojiSelector   = '\ufe0f'
	softHyphen      = '\u00ad'
)

func (c class) width() int { return int(c & widthMask) }

type classPage [256]class

// classPages is filled a page at a time on first use, so that start-up pays nothing.
var classPages [(unicode.MaxRune + 1) / 256]atomic.Pointer[classPage]

func classOf(r rune) class {
	page := classPages[r>>8].Load()
	if page == nil {
		page = loadClassPage(r >> 8)
	}
	return page[uint8(r)]
}

func loadClassPage(number rune) *classPage {
	page := new(classPage)
	for i := range page {
		page[i] = classify(number<<8 | rune(i))
	}
	classPages[number].Store(page)
	return page
}

func classify(r rune) class {
	switch {
	case r == softHyphen, unicode.Is(unicode.Mc, r):
		return 1
	case isRegionalIndicator(r):
		return irregular | 1
	case isSkinTone(r):
		return irregular | 2
	case unicode.In(r, unicode.Cc, unicode.Mn, unicode.Me, unicode.Cf), isTrailingJamo(r):
		return irregular
	}
	c := class(displaywidth.Rune(r))
	if c == 0 { // a mark that is newer than the standard library's tables
		return irregular
	}
	// Only a pictograph continues an emoji after a joiner.
	probe := "😀\u200d" + string(r)
	if clusters := graphemes.FromString(probe); !unicode.IsLetter(r) && clusters.Next() && clusters.Value() == probe {
		c |= pictograph
	}
	return c
}

func isRegionalIndicator(r rune) bool { return r >= 0x1f1e6 && r <= 0x1f1ff }
func isSkinTone(r rune) bool          { return r >= 0x1f3fb && r <= 0x1f3ff }
func isKeycapBase(r rune) bool        { return r == '#' || r == '*' || r >= '0' && r <= '9' }

// isTrailingJamo reports a Hangul vowel or final consonant, which completes the syllable before it.
func isTrailingJamo(r rune) bool { return r >= 0x1160 && r <= 0x11ff || r >= 0xd7b0 && r <= 0xd7ff }

// fit measures regular characters at the start of text that fit in room columns. It may stop early.
func fit(text []byte, room int) (size, width int, last rune) {
	for size < len(text) && width < room {
		r, n := rune(text[size]), 3
		if r < utf8.RuneSelf {
			size, width, last = size+1, width+1, r
			continue
		}
		if r > 0xe0 && r < 0xf0 && r != 0xed && size+2 < len(text) && text[size+1]&0xc0 == 0x80 && text[size+2]&0xc0 == 0x80 {
			r = r&0xf<<12 | rune(text[size+1]&0x3f)<<6 | rune(text[size+2]&0x3f) // CJK and box drawing, inline
		} else if r, n = utf8.DecodeRune(text[size:]); n == 1 {
			break
		}
		page := classPages[r>>8].Load() // classOf is too large to be inlined
		if page == nil {
			break
		}
		c := page[uint8(r)]
		if c&irregular != 0 || width+c.width() > room {
			break
		}
		size, width, last = size+n, width+c.width(), r
	}
	return size, width, last
}
