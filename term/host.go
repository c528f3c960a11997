package term

// Host describes the outer terminal, for answering programs that ask about it.
// Colours are true colours, and a zero field is unknown.
type Host struct {
	Foreground, Background, Cursor Color
	Palette                        [16]Color
	CellWidth, CellHeight          int // in pixels
}

// Light reports whether the background is known to be light.
func (h Host) Light() bool {
	r, g, b, _ := h.Background.RGB()
	return 299*int(r)+587*int(g)+114*int(b) > 1000*127 // BT.601 luma
}

// SetHost replaces what is known of the outer terminal. A program that asked to hear of changes
// between light and dark (mode 2031) is told through Options.Reply.
func (t *Terminal) SetHost(h Host) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed := h.Background != 0 && h.Light() != t.host.Light()
	t.host = h
	if changed && t.input.reportScheme {
		t.reportScheme()
	}
}

func (t *Terminal) reportScheme() {
	switch {
	case t.host.Light():
		t.answer("\x1b[?997;2n")
	case t.host.Background != 0:
		t.answer("\x1b[?997;1n")
	}
}

// palette returns an entry's true colour: the host's, or else xterm's.
func (h Host) palette(index uint8) Color {
	const cube, greys = 16, 232
	switch {
	case index >= greys:
		grey := 8 + 10*(index-greys)
		return RGB(grey, grey, grey)
	case index >= cube:
		levels, i := [...]uint8{0, 95, 135, 175, 215, 255}, index-cube
		return RGB(levels[i/36], levels[i/6%6], levels[i%6])
	case h.Palette[index] != 0:
		return h.Palette[index]
	}
	return rgbColor | [...]Color{
		0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
		0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
	}[index]
}
