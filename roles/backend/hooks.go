package backend

import (
	"cmp"
	"encoding/json"
	"strings"
)

// hookEvent names a hook in the format that Claude Code and Codex share.
type hookEvent string

const (
	hookSessionStart hookEvent = "SessionStart"
	hookPrompt       hookEvent = "UserPromptSubmit"
	hookPreTool      hookEvent = "PreToolUse"
	hookPermission   hookEvent = "PermissionRequest"
	hookStop         hookEvent = "Stop"
	hookStopFailure  hookEvent = "StopFailure"
	hookInterrupt    hookEvent = "Interrupt"
)

// hookPayload holds the fields that the two CLIs share.
type hookPayload struct {
	Event        hookEvent       `json:"hook_event_name"`
	Conversation string          `json:"session_id"`
	Transcript   string          `json:"transcript_path"`
	NestedAgent  string          `json:"agent_id"`
	Prompt       string          `json:"prompt"`
	Source       string          `json:"source"`
	Answer       string          `json:"last_assistant_message"`
	Tool         Tool            `json:"tool_name"`
	ToolInput    json.RawMessage `json:"tool_input"`
}

func (p hookPayload) signal() Signal {
	if p.NestedAgent != "" && p.Event != hookPermission {
		return Signal{} // an agent inside the agent has turns of its own
	}
	signal := Signal{Conversation: p.Conversation, Transcript: p.Transcript, Text: p.Answer}
	switch p.Event {
	case hookSessionStart:
		signal.Kind = SignalReady
		if p.Source == "clear" {
			signal.Kind = SignalCleared
		}
	case hookPrompt:
		signal.Kind, signal.Text = SignalPrompt, p.Prompt
	case hookStop:
		signal.Kind = SignalStop
	case hookInterrupt:
		signal.Kind = SignalInterrupt
	case hookPermission:
		signal.Kind, signal.Request = SignalAsk, p.permission()
	default:
	}
	return signal
}

// permission describes a request to use a tool. Granting it covers that command, that file, or else the tool.
func (p hookPayload) permission() *Request {
	var input struct {
		Command string `json:"command"`
		File    string `json:"file_path"`
		URL     string `json:"url"`
	}
	_ = json.Unmarshal(p.ToolInput, &input) // a tool's input has any shape
	request := &Request{
		Ask:    AskPermission,
		Text:   string(p.Tool) + ": " + input.Command,
		Grants: []string{string(p.Tool) + "(" + cmp.Or(input.Command, input.File, input.URL) + ")"},
		Reply:  func(d Decision) []byte { return permissionReply(d, hookDecision{}) },
	}
	if input.Command == "" {
		whole, _ := json.MarshalIndent(p.ToolInput, "", "  ")
		request.Text = strings.TrimSpace(request.Text+cmp.Or(input.File, input.URL)) + "\n" + string(whole)
	}
	return request
}

type hookDecision struct {
	Behavior    string          `json:"behavior"`
	Message     string          `json:"message,omitempty"`
	Input       json.RawMessage `json:"updatedInput,omitempty"`
	Permissions json.RawMessage `json:"updatedPermissions,omitempty"`
}

// permissionReply is the output of a PermissionRequest hook. allowing holds what goes with an approval.
func permissionReply(d Decision, allowing hookDecision) []byte {
	var reply struct {
		Output struct {
			Event    hookEvent    `json:"hookEventName"`
			Decision hookDecision `json:"decision"`
		} `json:"hookSpecificOutput"`
	}
	allowing.Behavior = "allow"
	reply.Output.Event, reply.Output.Decision = hookPermission, allowing
	if !d.Allow {
		reply.Output.Decision = hookDecision{Behavior: "deny", Message: cmp.Or(d.Message, "The request was refused.")}
	}
	data, _ := json.Marshal(reply) // its raw parts were parsed as JSON
	return data
}
