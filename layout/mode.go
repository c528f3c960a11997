package layout

import (
	"fmt"
	"slices"
	"strings"
)

// Mode is a way to arrange panels. The zero value arranges them as Tiled does.
type Mode string

// The modes, in the order that Next visits them.
const (
	Tiled          Mode = "tiled"
	EvenHorizontal Mode = "even-horizontal"
	EvenVertical   Mode = "even-vertical"
	MainVertical   Mode = "main-vertical"
)

var modes = [...]Mode{Tiled, EvenHorizontal, EvenVertical, MainVertical}

// ParseMode reads a mode's name in any letter case, with "-", "_" or nothing between its words.
func ParseMode(name string) (Mode, error) {
	joined := strings.NewReplacer("-", "", "_", "")
	for _, mode := range modes {
		if strings.EqualFold(joined.Replace(name), joined.Replace(string(mode))) {
			return mode, nil
		}
	}
	return "", fmt.Errorf("unknown layout %q: use %s, %s, %s or %s", name, Tiled, EvenHorizontal, EvenVertical, MainVertical)
}

// Next returns the mode that follows m in the cycle.
func (m Mode) Next() Mode {
	return modes[(max(slices.Index(modes[:], m), 0)+1)%len(modes)]
}
