package term

import (
	"unicode/utf8"
	"unique"
)

// Color is the terminal's default (the zero value), a palette entry or a true colour.
type Color uint32

const (
	indexedColor Color = 1 << 24
	rgbColor     Color = 2 << 24
)

// Indexed returns an entry of the 256-colour palette.
func Indexed(index uint8) Color { return indexedColor | Color(index) }

// RGB returns a true colour.
func RGB(r, g, b uint8) Color { return rgbColor | Color(r)<<16 | Color(g)<<8 | Color(b) }

// Index returns the palette entry, if c is one.
func (c Color) Index() (index uint8, ok bool) { return uint8(c), c&indexedColor != 0 }

// RGB returns the components, if c is a true colour.
func (c Color) RGB() (r, g, b uint8, ok bool) {
	return uint8(c >> 16), uint8(c >> 8), uint8(c), c&rgbColor != 0
}

// Attrs is a set of text attributes and one underline style.
type Attrs uint32

// The attributes that can be combined.
const (
	Bold Attrs = 1 << iota
	Dim
	Italic
	Blink
	Reverse
	Hidden
	Strike
	Overline
)

// Underline is an underline style, numbered as in SGR 4:n.
type Underline uint8

// The underline styles.
const (
	NoUnderline Underline = iota
	SingleUnderline
	DoubleUnderline
	CurlyUnderline
	DottedUnderline
	DashedUnderline
)

const underlineShift = 8

// Underline returns the underline style.
func (a Attrs) Underline() Underline { return Underline(a >> underlineShift) }

// WithUnderline returns a with its underline style replaced.
func (a Attrs) WithUnderline(u Underline) Attrs {
	return a&(1<<underlineShift-1) | Attrs(u)<<underlineShift
}

// Style is how a cell is drawn. The zero value is the terminal's default.
type Style struct {
	FG, BG Color
	Attrs  Attrs
}

// Link is an OSC 8 hyperlink. Both fields hold printable ASCII only. The zero value is no link.
type Link struct{ ID, URL string }

// Cell is one column of one row. The zero value is a blank in the default style. Cells that look
// alike are equal, whichever terminal they came from, and stay valid for ever.
//
// A wide character is a cell of width 2 followed by a cell of width 0 in the same style.
type Cell struct {
	Style Style
	code  uint32 // the first code point less ' ', so that zero is a blank, and the width flags
	rare  rareRef
}

const (
	wideFlag   = 1 << 30
	spacerFlag = 1 << 31
	runeMask   = 1<<21 - 1
)

// rare holds what few cells have. Interning it keeps a cell small and comparable.
type rare struct {
	marks     string // the code points after the first
	underline Color
	link      Link
}

type rareRef struct{ handle unique.Handle[rare] }

func intern(r rare) rareRef {
	if r == (rare{}) {
		return rareRef{}
	}
	return rareRef{unique.Make(r)}
}

func (r rareRef) isZero() bool { return r == rareRef{} }

func (r rareRef) value() rare {
	if r.isZero() {
		return rare{}
	}
	return r.handle.Value()
}

// pen is everything that printed text inherits. Its rare part has no marks.
type pen struct {
	Style
	rare rareRef
}

func (p *pen) blank() Cell { return Cell{Style: p.Style, rare: p.rare} }

func (p *pen) cell(r rune) Cell { return Cell{Style: p.Style, code: uint32(r - ' '), rare: p.rare} }

func (c Cell) pen() pen {
	if c.Marks() != "" {
		c = c.withMarks("")
	}
	return pen{c.Style, c.rare}
}

// Width is 1, 2 for a wide character, or 0 for the column that the wide character before it covers.
func (c Cell) Width() int { return int(1 + c.code>>30&1 - c.code>>31) }

// Rune returns the cell's first code point: a space if the cell is blank or has width 0.
func (c Cell) Rune() rune { return rune(c.code&runeMask) + ' ' }

// Marks returns the code points after the first: combining marks or the rest of an emoji sequence.
// Terminals disagree about the width of a cell that has any.
func (c Cell) Marks() string { return c.rare.value().marks }

// Link returns the hyperlink that the cell is part of.
func (c Cell) Link() Link { return c.rare.value().link }

// UnderlineColor returns the colour set by SGR 58.
func (c Cell) UnderlineColor() Color { return c.rare.value().underline }

// Simple reports that the cell has no marks, link or underline colour.
func (c Cell) Simple() bool { return c.rare.isZero() }

// AppendText appends the cell's text, which has no control characters and is empty at width 0.
func (c Cell) AppendText(dst []byte) []byte {
	if c.isSpacer() {
		return dst
	}
	dst = utf8.AppendRune(dst, c.Rune())
	if !c.Simple() {
		dst = append(dst, c.Marks()...)
	}
	return dst
}

func (c Cell) isWide() bool   { return c.code&wideFlag != 0 }
func (c Cell) isSpacer() bool { return c.code&spacerFlag != 0 }
func (c Cell) isSpace() bool  { return c.code == 0 && c.Marks() == "" }

// spacer returns the cell that follows c when c is wide.
func (c Cell) spacer() Cell { return Cell{Style: c.Style, code: spacerFlag} }

func (c Cell) withMarks(marks string) Cell {
	r := c.rare.value()
	r.marks = marks
	c.rare = intern(r)
	return c
}
