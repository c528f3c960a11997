package modelapi

import (
	"encoding/json"
	"net/http"
)

// chat is OpenAI's chat completions API as opencode uses it.
type chat struct{}

func (chat) decode(_ string, r *Request) error {
	var body struct {
		Model    string
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content content
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, m := range body.Messages {
		if m.Role == "tool" {
			r.ToolOutputs = append(r.ToolOutputs, m.Content.joined())
		} else {
			r.add(m.Role, m.Content.texts()...)
		}
	}
	r.side = len(r.Tools) == 0
	return nil
}

func (chat) sideAnswer(Request) string { return "Scripted task" }

func (chat) call(a action, _ Request) toolCall {
	return toolNames{"bash", "write", "filePath", MCPServer + "_"}.call(a)
}

func (chat) fail(w http.ResponseWriter, f Failure) { responses{}.fail(w, f) }

func (chat) answer(s *stream, r Request) {
	id := newID("chatcmpl")
	send := func(choice, usage object) {
		choice["index"] = 0
		s.event("", encode(object{"id": id, "object": "chat.completion.chunk", "model": r.Model, "choices": []object{choice}, "usage": usage}))
	}
	finish := "stop"
	if s.call != nil {
		finish = "tool_calls"
		send(object{"delta": object{"tool_calls": []object{{
			"index": 0, "id": newID("call"), "type": "function", "function": object{"name": s.call.name, "arguments": s.call.args},
		}}}}, nil)
	}
	s.text(func(piece string) { send(object{"delta": object{"content": piece}}, nil) })
	send(object{"delta": object{}, "finish_reason": finish}, object{
		"prompt_tokens": InputTokens, "prompt_tokens_details": object{"cached_tokens": CachedTokens},
		"completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	})
	s.event("", "[DONE]")
}
