package modelapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Vendor names a dialect.
type Vendor string

// The dialects.
const (
	Anthropic Vendor = "anthropic" // Claude Code
	Responses Vendor = "responses" // Codex
	Gemini    Vendor = "gemini"    // Gemini CLI
	Chat      Vendor = "chat"      // opencode
)

// Request is what a CLI sent, in terms common to all dialects.
type Request struct {
	Vendor      Vendor
	Model       string
	System      string   // all system and developer text
	UserTexts   []string // oldest first, with what the CLI added in the user's name
	ToolOutputs []string // oldest first
	Tools       []string // names of the tools on offer
	Marker      string   // of the script that answers, or ""
	Step        int      // replies since the marker
	Header      http.Header
	Body        []byte

	history  []entry
	streamed bool
	side     bool // the CLI asks for itself, outside the conversation
}

// entry is a reply of the model's or a text that may hold a marker.
type entry struct {
	reply bool
	text  string
}

// LastUser is the newest user text.
func (r Request) LastUser() string { return last(r.UserTexts) }

// LastOutput is the newest tool output.
func (r Request) LastOutput() string { return last(r.ToolOutputs) }

// Contains reports whether the model was told text: by the system, the user or a tool.
func (r Request) Contains(text string) bool {
	return slices.ContainsFunc(slices.Concat([]string{r.System}, r.UserTexts, r.ToolOutputs),
		func(s string) bool { return strings.Contains(s, text) })
}

// String is one line for a test's log.
func (r Request) String() string {
	if r.side {
		return fmt.Sprintf("%s, for the CLI itself", r.Vendor)
	}
	return fmt.Sprintf("%s %s: marker %q step %d, user %.300q, tool output %.600q",
		r.Vendor, r.Model, r.Marker, r.Step, r.LastUser(), r.LastOutput())
}

func last(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return texts[len(texts)-1]
}

// add files a message's texts under its role.
func (r *Request) add(role string, texts ...string) {
	if role == "assistant" || role == "model" {
		r.history = append(r.history, entry{reply: true})
		return
	}
	for _, text := range texts {
		if role == "user" {
			r.UserTexts = append(r.UserTexts, text)
		} else {
			r.System += text + "\n"
		}
		// What a hook adds in mid-conversation comes in the system's name.
		if len(r.UserTexts) > 0 {
			r.history = append(r.history, entry{text: text})
		}
	}
}

// content is a message's body, which every dialect sends as a string or as blocks.
type content []struct {
	Type    string
	Text    string
	Content content // of a tool result
}

// UnmarshalJSON reads a string as one text block.
func (c *content) UnmarshalJSON(data []byte) error {
	type blocks content
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"text":%s}]`, data)
	}
	return json.Unmarshal(data, (*blocks)(c))
}

func (c content) texts() []string {
	var texts []string
	for _, block := range c {
		if block.Text != "" {
			texts = append(texts, block.Text)
		}
	}
	return texts
}

func (c content) joined() string { return strings.Join(c.texts(), "\n") }
