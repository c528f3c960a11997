package paint

import (
	"strconv"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"caucus/term"
)

// pen is the drawing state of the outer terminal.
type pen struct {
	style     term.Style
	underline term.Color
	link      term.Link
	rare      bool // underline or link is set
}

// The SGR parameters that introduce a colour.
const (
	foreground     = 38
	background     = 48
	underlineColor = 58
)

// attributeCodes holds the SGR parameter for each bit of term.Attrs, from term.Bold up.
var attributeCodes = [...]string{"1;", "2;", "3;", "5;", "7;", "8;", "9;", "53;"}

func (p *pen) matches(c *term.Cell) bool { return p.style == c.Style && !p.rare && c.Simple() }

// change appends what makes the terminal draw in the manner of c.
func (p *pen) change(out []byte, c *term.Cell, profile colorprofile.Profile) []byte {
	var underline term.Color
	if p.rare || !c.Simple() {
		underline = c.UnderlineColor()
		if link := c.Link(); link != p.link {
			out, p.link = appendLink(out, link), link
		}
		p.rare = underline != 0 || p.link != term.Link{}
	}
	from, to := p.style, c.Style
	if from == to && underline == p.underline {
		return out
	}
	if p.style = to; to == (term.Style{}) && underline == 0 {
		p.underline = 0
		return append(out, "\x1b[m"...)
	}
	if profile == colorprofile.ANSI {
		from, to = inSixteenColors(from), inSixteenColors(to)
	}
	out = append(out, "\x1b["...)
	start := len(out)
	if lost := from.Attrs &^ to.Attrs; lost != 0 {
		out, from, p.underline = append(out, "0;"...), term.Style{}, 0
	}
	out = appendAttrs(out, from.Attrs, to.Attrs, profile)
	if from.FG != to.FG {
		out = appendColor(out, foreground, to.FG, profile)
	}
	if from.BG != to.BG {
		out = appendColor(out, background, to.BG, profile)
	}
	if underline != p.underline && profile == colorprofile.TrueColor {
		out = appendColor(out, underlineColor, underline, profile)
	}
	p.underline = underline
	if len(out) == start {
		return out[:start-len("\x1b[")]
	}
	out[len(out)-1] = 'm'
	return out
}

func appendLink(out []byte, link term.Link) []byte {
	if link.ID == "" {
		return append(out, ansi.SetHyperlink(link.URL)...)
	}
	return append(out, ansi.SetHyperlink(link.URL, "id="+link.ID)...)
}

// appendAttrs turns on what to has and from lacks. Like appendColor, it ends each parameter with ";".
func appendAttrs(out []byte, from, to term.Attrs, profile colorprofile.Profile) []byte {
	if from == to {
		return out
	}
	for bit, code := range attributeCodes {
		if to&^from&(1<<bit) != 0 {
			out = append(out, code...)
		}
	}
	switch underline := to.Underline(); {
	case underline == from.Underline():
	case underline == term.SingleUnderline || profile < colorprofile.TrueColor:
		// Terminals too old for true colour misread the colon.
		out = append(out, "4;"...)
	default:
		out = append(out, '4', ':', '0'+byte(underline), ';')
	}
	return out
}

func appendColor(out []byte, kind int, c term.Color, profile colorprofile.Profile) []byte {
	if profile < colorprofile.ANSI {
		return out
	}
	if r, g, b, ok := c.RGB(); ok && profile == colorprofile.TrueColor {
		return appendParams(out, kind, 2, int(r), int(g), int(b))
	}
	switch index, indexed := paletteIndex(c); {
	case !indexed:
		return appendParams(out, kind+1)
	case index >= 16 || kind == underlineColor:
		return appendParams(out, kind, 5, int(index))
	case index >= 8:
		return appendParams(out, kind-8+60+int(index-8))
	default:
		return appendParams(out, kind-8+int(index))
	}
}

func appendParams(out []byte, params ...int) []byte {
	for _, n := range params {
		out = append(appendNumber(out, n), ';')
	}
	return out
}

func appendNumber(out []byte, n int) []byte {
	switch {
	case n < 10:
		return append(out, '0'+byte(n))
	case n < 100:
		return append(out, '0'+byte(n/10), '0'+byte(n%10))
	case n < 1000:
		return append(out, '0'+byte(n/100), '0'+byte(n/10%10), '0'+byte(n%10))
	default:
		return strconv.AppendInt(out, int64(n), 10)
	}
}

func paletteIndex(c term.Color) (index uint8, ok bool) {
	if r, g, b, ok := c.RGB(); ok {
		return nearestIndex(int(r), int(g), int(b)), true
	}
	return c.Index()
}

// inSixteenColors reduces a style's colours, and keeps text from sinking into its background.
func inSixteenColors(s term.Style) term.Style {
	reduce := func(c term.Color) term.Color {
		if index, ok := paletteIndex(c); ok {
			return term.Indexed(uint8(ansi.Convert16(ansi.IndexedColor(index))))
		}
		return c
	}
	black, grey, white := term.Indexed(0), term.Indexed(8), term.Indexed(7)
	fg, bg := reduce(s.FG), reduce(s.BG)
	switch {
	case fg == s.FG && bg == s.BG, s.FG == s.BG:
	case fg == black && (bg == 0 || bg == black): // the default background may be black
		fg = grey
	case fg == bg && bg == grey:
		fg = white
	case fg == bg:
		fg = black
	}
	return term.Style{FG: fg, BG: bg, Attrs: s.Attrs}
}

// nearestIndex picks from the palette's colour cube and grey ramp. It stands in for
// ansi.Convert256, whose perceptual distance is too slow to run for every cell.
func nearestIndex(r, g, b int) uint8 {
	step := func(v int) (n, level int) {
		if v < 48 {
			return 0, 0
		}
		n = max((v-35)/40, 1)
		return n, 55 + 40*n
	}
	distance := func(x, y, z int) int { return (x-r)*(x-r) + (y-g)*(y-g) + (z-b)*(z-b) }
	rn, rl := step(r)
	gn, gl := step(g)
	bn, bl := step(b)
	shade := min(max((r+g+b)/3-3, 0)/10, 23)
	if grey := 8 + 10*shade; distance(grey, grey, grey) < distance(rl, gl, bl) {
		return uint8(232 + shade)
	}
	return uint8(16 + 36*rn + 6*gn + bn)
}
