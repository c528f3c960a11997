package modelapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// responses is OpenAI's Responses API as Codex uses it. A model in Codex's
// catalogue gets one tool, which runs JavaScript that calls the others; any
// other model gets plain functions.
type responses struct{}

const codeTool = "exec"

type responsesTool struct {
	Name  string
	Tools []responsesTool // of a namespace
}

func (t responsesTool) names() []string {
	if len(t.Tools) == 0 && t.Name != "" {
		return []string{t.Name}
	}
	var names []string
	for _, member := range t.Tools {
		names = append(names, member.names()...)
	}
	return names
}

func (responses) decode(_ string, r *Request) error {
	var body struct {
		Model        string
		Instructions content
		Tools        []responsesTool
		Text         struct{ Format *struct{} }
		Input        []struct {
			Type, Role      string
			Content, Output content
			Tools           []responsesTool
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.add("system", body.Instructions.texts()...)
	for _, item := range body.Input {
		body.Tools = append(body.Tools, item.Tools...)
		switch {
		case strings.HasSuffix(item.Type, "_call"):
			r.add("assistant")
		case strings.HasSuffix(item.Type, "_call_output"):
			r.ToolOutputs = append(r.ToolOutputs, item.Output.joined())
		default:
			r.add(item.Role, item.Content.texts()...)
		}
	}
	r.Tools = responsesTool{Tools: body.Tools}.names()
	r.side = body.Text.Format != nil || len(r.Tools) == 0 || strings.Contains(r.LastUser(), "CONTEXT CHECKPOINT COMPACTION")
	return nil
}

func (responses) sideAnswer(Request) string { return `{"title":"Scripted task"}` }

func (responses) call(a action, r Request) toolCall {
	code := slices.Contains(r.Tools, codeTool)
	c := toolCall{a.subject, a.body}
	switch a.kind {
	case shell:
		c = shellCall(a.subject)
	case writeFile:
		patch := fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\n",
			a.subject, strings.ReplaceAll(strings.TrimSuffix(a.body, "\n"), "\n", "\n+"))
		c = toolCall{"apply_patch", encode(patch)}
		if !code {
			c = shellCall("apply_patch <<'PATCH'\n" + patch + "PATCH")
		}
	case mcp:
		c.name = mcpNamespace + "__" + a.subject
	case verbatim:
		if slices.Contains(r.Tools, c.name) {
			return c
		}
	}
	if !code {
		return c
	}
	// Without the first line a slow call returns early, to be polled.
	return toolCall{codeTool, fmt.Sprintf("// @exec: {\"yield_time_ms\": 600000}\ntext(await tools.%s(%s))", c.name, c.args)}
}

const mcpNamespace = "mcp__" + MCPServer

func shellCall(command string) toolCall {
	return toolCall{"exec_command", encode(object{"cmd": command, "yield_time_ms": 30000})}
}

func (responses) fail(w http.ResponseWriter, f Failure) {
	status, e := http.StatusTooManyRequests, object{}
	switch f {
	case RateLimit:
		e = object{"type": "rate_limit_error", "code": "rate_limit_exceeded", "message": "Rate limit reached for requests."}
	case UsageLimit:
		e = object{"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "plus", "resets_at": resetTime()}
	case Quota:
		e = object{"type": "insufficient_quota", "code": "insufficient_quota", "message": quotaMessage}
	case Auth:
		status, e = http.StatusUnauthorized, object{"type": "invalid_request_error", "code": "invalid_api_key", "message": "Incorrect API key provided."}
	case ServerError:
		status, e = http.StatusInternalServerError, object{"type": "server_error", "message": "Internal error."}
	}
	respond(w, status, object{"error": e})
}

const quotaMessage = "You exceeded your current quota, please check your plan and billing details."

func (responses) answer(s *stream, _ Request) {
	id := newID("resp")
	s.typed("response.created", object{"response": object{"id": id}})
	item := object{"id": newID("item")}
	switch {
	case s.call == nil:
		item["type"], item["role"], item["content"] = "message", "assistant", []object{}
		s.typed("response.output_item.added", object{"output_index": 0, "item": item})
		s.text(func(piece string) {
			s.typed("response.output_text.delta", object{"item_id": item["id"], "output_index": 0, "content_index": 0, "delta": piece})
		})
		item["content"] = []object{{"type": "output_text", "text": s.step.text}}
	case s.call.name == codeTool:
		item["type"], item["call_id"], item["name"], item["input"] = "custom_tool_call", newID("call"), codeTool, s.call.args
	default:
		item["type"], item["call_id"], item["name"], item["arguments"] = "function_call", newID("call"), s.call.name, s.call.args
		if tool, ok := strings.CutPrefix(s.call.name, mcpNamespace+"__"); ok {
			item["namespace"], item["name"] = mcpNamespace, tool
		}
	}
	s.typed("response.output_item.done", object{"output_index": 0, "item": item})
	s.typed("response.completed", object{"response": object{"id": id, "usage": object{
		"input_tokens": InputTokens, "input_tokens_details": object{"cached_tokens": CachedTokens},
		"output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	}}})
}
