// Package plain shortens and words text for messages, tables and records.
//
// It holds no state and imports nothing of ours. No cut splits a character.
package plain

import (
	"strconv"
	"strings"
)

// Head returns at most the first n bytes of text.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "")
}

// Tail returns at most the last n bytes of text, where conclusions and errors are.
func Tail(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[len(text)-n:], "")
}

// FirstLine returns the first line that is not blank.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

// Count writes a number of things.
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return strconv.Itoa(n) + " " + thing
}
