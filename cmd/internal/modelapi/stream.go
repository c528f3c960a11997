package modelapi

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
)

// chunkRunes is small enough that even a short answer comes in several pieces.
const chunkRunes = 24

// stream is a reply being written. Write errors mean that the CLI hung up, and are ignored.
type stream struct {
	ctx  context.Context
	w    http.ResponseWriter
	step Step
	call *toolCall // nil when the step is text
}

// event sends one server-sent event, without a name if that is empty.
func (s *stream) event(name, data string) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(s.w, "event: %s\n", name)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

// typed sends an event that repeats its name in a "type" field.
func (s *stream) typed(name string, fields object) {
	fields["type"] = name
	s.event(name, encode(fields))
}

// text hands out the step's text in pieces, then stalls if the step says so.
func (s *stream) text(send func(piece string)) {
	for piece := range slices.Chunk([]rune(s.step.text), chunkRunes) {
		send(string(piece))
	}
	if s.step.stall != nil {
		s.step.stall(s.ctx)
	}
}

func respond(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(body))
}

func newID(prefix string) string { return prefix + "_" + rand.Text() }
