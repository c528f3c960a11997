package keys

import (
	"fmt"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"caucus/term"
)

// Action is what the mouse did.
type Action uint8

// The actions. Motion with a button down is a drag.
const (
	Press Action = iota
	Release
	Motion
	Wheel
)

// Mouse is a mouse event. X and Y count from 0.
type Mouse struct {
	uv.Mouse

	Action Action
}

func mouseOf(event uv.MouseEvent) Mouse {
	m := Mouse{Mouse: event.Mouse()}
	switch event.(type) {
	case uv.MouseReleaseEvent:
		m.Action = Release
	case uv.MouseMotionEvent:
		m.Action = Motion
	case uv.MouseWheelEvent:
		m.Action = Wheel
	}
	return m
}

// Lines is how far a turn of the wheel scrolls, negative for up. It is 0 for any other event.
func (m Mouse) Lines() int {
	const perNotch = 3
	switch m.Button {
	case uv.MouseWheelUp:
		return -perNotch
	case uv.MouseWheelDown:
		return perNotch
	default:
		return 0
	}
}

// Append appends the report that a program in the given modes expects, if it expects one.
func (m Mouse) Append(dst []byte, modes term.Modes) []byte {
	if modes.Mouse < m.tracking() {
		return dst
	}
	button := m.Button
	if m.Action == Release && !modes.MouseSGR {
		button = uv.MouseNone
	}
	code := ansi.EncodeMouseButton(button, m.Action == Motion, m.Mod&uv.ModShift != 0, m.Mod&uv.ModAlt != 0, m.Mod&uv.ModCtrl != 0)
	const offset, limit = ' ' + 1, 0xff
	switch {
	case modes.MouseSGR && m.Action == Release:
		return fmt.Appendf(dst, "\x1b[<%d;%d;%dm", code, m.X+1, m.Y+1)
	case modes.MouseSGR:
		return fmt.Appendf(dst, "\x1b[<%d;%d;%dM", code, m.X+1, m.Y+1)
	default:
		return append(dst, ansi.ESC, '[', 'M', code+' ', byte(min(m.X+offset, limit)), byte(min(m.Y+offset, limit)))
	}
}

// tracking is the lowest level of tracking that reports m.
func (m Mouse) tracking() term.MouseTracking {
	switch {
	case m.Action == Press:
		return term.MousePress
	case m.Action != Motion:
		return term.MouseClick
	case m.Button != uv.MouseNone:
		return term.MouseDrag
	default:
		return term.MouseMotion
	}
}
