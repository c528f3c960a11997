package modelapi

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// anthropic is the Messages API as Claude Code uses it.
type anthropic struct{}

func (anthropic) decode(_ string, r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		System   content
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.streamed = body.Model, body.Stream
	r.add("system", body.System.texts()...)
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	for _, m := range body.Messages {
		r.add(m.Role, m.Content.texts()...)
		for _, block := range m.Content {
			if block.Type == "tool_result" {
				r.ToolOutputs = append(r.ToolOutputs, block.Content.joined())
			}
		}
	}
	r.side = len(r.Tools) == 0 || wantsSummary(r.LastUser())
	return nil
}

// wantsSummary tells compaction's request from a background task's notice, which has the same tag.
func wantsSummary(text string) bool {
	return strings.Contains(text, "<summary>") && strings.Contains(text, "<analysis>")
}

func (anthropic) sideAnswer(r Request) string {
	if wantsSummary(r.LastUser()) {
		return "<summary>A scripted summary.</summary>"
	}
	return `{"title":"Scripted task"}`
}

func (anthropic) call(a action, _ Request) toolCall {
	return toolNames{"Bash", "Write", "file_path", "mcp__" + MCPServer + "__"}.call(a)
}

func (anthropic) fail(w http.ResponseWriter, f Failure) {
	status, kind, message := http.StatusInternalServerError, "api_error", "Internal server error"
	switch f {
	case UsageLimit:
		// Claude Code retries a 429 for minutes unless told to wait this long.
		w.Header().Set("Retry-After", "7200")
		w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		w.Header().Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(resetTime(), 10))
		fallthrough
	case RateLimit:
		status, kind, message = http.StatusTooManyRequests, "rate_limit_error", "This request would exceed your rate limit."
	case Quota:
		status, kind, message = http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."
	case Auth:
		status, kind, message = http.StatusUnauthorized, "authentication_error", "invalid x-api-key"
	case ServerError:
	}
	respond(w, status, object{"type": "error", "error": object{"type": kind, "message": message}})
}

func resetTime() int64 { return time.Now().Add(2 * time.Hour).Unix() }

func (anthropic) answer(s *stream, r Request) {
	usage := object{"input_tokens": InputTokens - CachedTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": OutputTokens}
	message := object{"id": newID("msg"), "type": "message", "role": "assistant", "model": r.Model, "content": []object{}, "usage": usage}
	block, stop := object{"type": "text", "text": ""}, "end_turn"
	if s.call != nil {
		block, stop = object{"type": "tool_use", "id": newID("toolu"), "name": s.call.name, "input": object{}}, "tool_use"
	}
	if !r.streamed {
		if s.call != nil {
			block["input"] = json.RawMessage(s.call.args)
		} else {
			block["text"] = s.step.text
		}
		message["content"], message["stop_reason"] = []object{block}, stop
		respond(s.w, http.StatusOK, message)
		return
	}
	delta := func(d object) { s.typed("content_block_delta", object{"index": 0, "delta": d}) }
	s.typed("message_start", object{"message": message})
	s.typed("content_block_start", object{"index": 0, "content_block": block})
	if s.call != nil {
		delta(object{"type": "input_json_delta", "partial_json": s.call.args})
	}
	s.text(func(piece string) { delta(object{"type": "text_delta", "text": piece}) })
	s.typed("content_block_stop", object{"index": 0})
	s.typed("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	s.typed("message_stop", object{})
}
