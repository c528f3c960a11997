package backend

import (
	"fmt"
	"slices"
	"strings"
)

// Version is a CLI's major, minor and patch number. The zero value is unknown, and counts as the oldest.
type Version [3]int

// ParseVersion finds the version in what a CLI prints for --version.
func ParseVersion(output string) Version {
	for word := range strings.FieldsSeq(output) {
		var v Version
		if _, err := fmt.Sscanf(strings.TrimPrefix(word, "v"), "%d.%d.%d", &v[0], &v[1], &v[2]); err == nil {
			return v
		}
	}
	return Version{}
}

// AtLeast reports whether v is other or later.
func (v Version) AtLeast(other Version) bool { return slices.Compare(v[:], other[:]) >= 0 }

func (v Version) String() string {
	if v == (Version{}) {
		return "of unknown version"
	}
	return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2])
}
