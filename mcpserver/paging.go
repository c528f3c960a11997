package mcpserver

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// modelPage is what a model gets at once. Claude Code passes 45,000 characters whole, and JSON adds some.
const modelPage = 32_000

// paging picks a part of a long text.
type paging struct {
	Offset int `json:"offset,omitempty" jsonschema:"The byte to start at: next_offset of the last page, or negative to count from the end"`
	Limit  int `json:"limit,omitempty"  jsonschema:"The most bytes to return"`
}

// page says where a part lies in its text.
type page struct {
	Total int `json:"total_bytes"`
	Next  int `json:"next_offset,omitempty"` // set when there is more
}

// cut returns the part, ending it at the end of a line where it can. By default a script gets everything.
func (p paging) cut(call *Call, text string) (string, page, error) {
	if p.Limit < 0 || p.Offset > len(text) {
		return "", page{}, fmt.Errorf("the text has %d bytes; give an offset within that, and a positive limit", len(text))
	}
	boundary := func(at int) int {
		for at < len(text) && !utf8.RuneStart(text[at]) {
			at++
		}
		return at
	}
	if p.Offset < 0 {
		p.Offset = max(len(text)+p.Offset, 0)
	}
	if p.Limit == 0 && !call.Script {
		p.Limit = modelPage
	}
	start := boundary(p.Offset)
	if p.Limit == 0 || p.Limit >= len(text)-start {
		return text[start:], page{Total: len(text)}, nil
	}
	end := boundary(start + p.Limit)
	if lineEnd := strings.LastIndexByte(text[start:end], '\n'); lineEnd >= 0 {
		end = start + lineEnd + 1
	}
	return text[start:end], page{Total: len(text), Next: end % len(text)}, nil
}
