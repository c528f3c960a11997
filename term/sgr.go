package term

import "math/bits"

// sgrAttrs holds, for each SGR code that only changes attributes, what it sets and clears.
var sgrAttrs = [...]struct{ set, clear Attrs }{
	1: {set: Bold}, 2: {set: Dim}, 22: {clear: Bold | Dim},
	3: {set: Italic}, 23: {clear: Italic},
	5: {set: Blink}, 6: {set: Blink}, 25: {clear: Blink},
	7: {set: Reverse}, 27: {clear: Reverse},
	8: {set: Hidden}, 28: {clear: Hidden},
	9: {set: Strike}, 29: {clear: Strike},
	53: {set: Overline}, 55: {clear: Overline},
}

func (p *pen) applySGR(seq *sequence) {
	for params := seq.params[:seq.count]; len(params) > 0; {
		code := params[0]
		subs := bits.TrailingZeros32(^(seq.colons >> (seq.count - len(params) + 1)))
		subs = min(subs, len(params)-1)
		args := params[1 : 1+subs]
		params = params[1+subs:]
		switch code {
		case 38, 48, 58:
			var color Color
			if subs > 0 {
				color = colonColor(args)
			} else {
				color, params = extendedColor(params)
			}
			if color != 0 {
				p.setColor(code, color)
			}
		case 4:
			style := SingleUnderline
			if subs > 0 && args[0] <= uint16(DashedUnderline) {
				style = Underline(args[0])
			}
			p.Attrs = p.Attrs.WithUnderline(style)
		default:
			p.applyCode(code)
		}
	}
}

func (p *pen) applyCode(code uint16) {
	switch {
	case code == 0:
		p.Style = Style{}
		if !p.rare.isZero() {
			p.setColor(58, 0)
		}
	case code == 39 || code == 49 || code == 59:
		p.setColor(code-1, 0)
	case code >= 30 && code <= 37:
		p.FG = Indexed(uint8(code - 30))
	case code >= 40 && code <= 47:
		p.BG = Indexed(uint8(code - 40))
	case code >= 90 && code <= 97:
		p.FG = Indexed(uint8(code - 90 + 8))
	case code >= 100 && code <= 107:
		p.BG = Indexed(uint8(code - 100 + 8))
	case code == 21:
		p.Attrs = p.Attrs.WithUnderline(DoubleUnderline)
	case code == 24:
		p.Attrs = p.Attrs.WithUnderline(NoUnderline)
	case int(code) < len(sgrAttrs):
		p.Attrs = p.Attrs&^sgrAttrs[code].clear | sgrAttrs[code].set
	}
}

// setColor sets the colour that SGR 38, 48 or 58 names.
func (p *pen) setColor(code uint16, color Color) {
	switch code {
	case 38:
		p.FG = color
	case 48:
		p.BG = color
	default:
		r := p.rare.value()
		r.underline = color
		p.rare = intern(r)
	}
}

// extendedColor reads "5;index" or "2;r;g;b" and returns what follows. A malformed colour is zero.
func extendedColor(params []uint16) (color Color, rest []uint16) {
	switch {
	case len(params) >= 4 && params[0] == 2:
		return RGB(uint8(params[1]), uint8(params[2]), uint8(params[3])), params[4:]
	case len(params) >= 2 && params[0] == 5:
		return Indexed(uint8(params[1])), params[2:]
	}
	return 0, nil
}

// colonColor also reads "2:space:r:g:b", which is the standard's own form.
func colonColor(args []uint16) Color {
	if len(args) >= 5 && args[0] == 2 {
		return RGB(uint8(args[2]), uint8(args[3]), uint8(args[4]))
	}
	color, _ := extendedColor(args)
	return color
}
