package modelapi

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
)

// gemini is Google's generateContent API as Gemini CLI uses it.
type gemini struct{}

type geminiContent struct {
	Role  string
	Parts []struct {
		Text             string
		FunctionResponse *struct {
			Response struct{ Output, Error string }
		}
	}
}

func (gemini) decode(urlPath string, r *Request) error {
	var body struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	model, method, _ := strings.Cut(path.Base(urlPath), ":")
	r.Model, r.streamed = model, method == "streamGenerateContent"
	r.side = !r.streamed
	for _, group := range body.Tools {
		for _, tool := range group.FunctionDeclarations {
			r.Tools = append(r.Tools, tool.Name)
		}
	}
	body.SystemInstruction.Role = "system"
	for _, c := range append([]geminiContent{body.SystemInstruction}, body.Contents...) {
		var texts []string
		for _, part := range c.Parts {
			if f := part.FunctionResponse; f != nil {
				r.ToolOutputs = append(r.ToolOutputs, f.Response.Output+f.Response.Error)
			} else if part.Text != "" {
				texts = append(texts, part.Text)
			}
		}
		r.add(c.Role, texts...)
	}
	return nil
}

// sideAnswer satisfies the model router and the next-speaker check, and passes for a summary.
func (gemini) sideAnswer(Request) string {
	return `{"reasoning":"-","model_choice":"flash","complexity_reasoning":"-","complexity_score":1,"next_speaker":"user"}`
}

func (gemini) call(a action, _ Request) toolCall {
	return toolNames{"run_shell_command", "write_file", "file_path", "mcp_" + MCPServer + "_"}.call(a)
}

func (gemini) fail(w http.ResponseWriter, f Failure) {
	const rpc = "type.googleapis.com/google.rpc."
	code, status, message, details := http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", quotaMessage, []object{}
	switch f {
	case RateLimit:
		message = "Resource has been exhausted (e.g. check quota)."
	case UsageLimit, Quota:
		details = []object{{"@type": rpc + "QuotaFailure", "violations": []object{{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}}}}
	case Auth:
		code, status, message = http.StatusBadRequest, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."
		details = []object{{"@type": rpc + "ErrorInfo", "reason": "API_KEY_INVALID", "domain": "googleapis.com"}}
	case ServerError:
		code, status, message = http.StatusInternalServerError, "INTERNAL", "Internal error."
	}
	respond(w, code, object{"error": object{"code": code, "status": status, "message": message, "details": details}})
}

func (gemini) answer(s *stream, r Request) {
	chunk := func(part object, final bool) object {
		candidate := object{"index": 0, "content": object{"role": "model", "parts": []object{part}}}
		if final {
			candidate["finishReason"] = "STOP"
		}
		return object{"candidates": []object{candidate}, "usageMetadata": object{
			"promptTokenCount": InputTokens, "cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens,
		}}
	}
	if !r.streamed {
		respond(s.w, http.StatusOK, chunk(object{"text": s.step.text}, true))
		return
	}
	end := object{"text": ""}
	if s.call != nil {
		end = object{"functionCall": object{"name": s.call.name, "args": json.RawMessage(s.call.args)}}
	}
	s.text(func(piece string) { s.event("", encode(chunk(object{"text": piece}, false))) })
	s.event("", encode(chunk(end, true)))
}
