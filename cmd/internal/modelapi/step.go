package modelapi

import (
	"context"
	"encoding/json"
)

// MCPServer is the name under which a CLI knows the server that [MCP] calls.
const MCPServer = "caucus"

// Step is one reply of the model's.
type Step struct {
	text    string
	stall   func(context.Context) // runs when the text is out but the reply is open
	action  *action
	failure Failure
	next    func(context.Context, Request) Step // stands in for the rest
}

// action is a tool call before a dialect has named and shaped it.
type action struct {
	kind    actionKind
	subject string // a command, a path or a tool's name
	body    string // a file's text, or arguments as JSON
}

type actionKind int

const (
	verbatim actionKind = iota
	shell
	writeFile
	mcp
)

// toolCall is a call in a CLI's own terms.
type toolCall struct {
	name string
	args string // JSON, or free text for a custom tool
}

// Failure is a kind of API error.
type Failure string

// The errors. A dialect that does not tell UsageLimit from Quota sends the same for both.
const (
	RateLimit   Failure = "rate limit"   // passes in seconds; most CLIs retry
	UsageLimit  Failure = "usage limit"  // a plan's allowance, back in two hours
	Quota       Failure = "quota"        // out of credit
	Auth        Failure = "auth"         // a bad key
	ServerError Failure = "server error" // HTTP 500
)

// Say streams text and ends the turn.
func Say(text string) Step { return Step{text: text} }

// Shell calls the CLI's shell tool.
func Shell(command string) Step { return Step{action: &action{kind: shell, subject: command}} }

// WriteFile calls the CLI's tool for making a file. Codex ends the text with a newline.
func WriteFile(path, text string) Step { return Step{action: &action{writeFile, path, text}} }

// MCP calls a tool of [MCPServer].
func MCP(tool, argsJSON string) Step { return Step{action: &action{mcp, tool, argsJSON}} }

// Tool calls a tool by the CLI's own name for it.
func Tool(name, argsJSON string) Step { return Step{action: &action{verbatim, name, argsJSON}} }

// Fail answers with an API error, and every retry too.
func Fail(kind Failure) Step { return Step{failure: kind} }

// Func chooses the step when the request comes. It runs outside the test's goroutine.
func Func(choose func(Request) Step) Step {
	return Step{next: func(_ context.Context, r Request) Step { return choose(r) }}
}

// Hold sends nothing until release is closed, then takes the step. A nil
// channel holds until the CLI gives up.
func Hold(release <-chan struct{}, step Step) Step {
	return Step{next: func(ctx context.Context, _ Request) Step {
		wait(ctx, release)
		return step
	}}
}

// Stall streams text and keeps the reply open until release is closed.
func Stall(text string, release <-chan struct{}) Step {
	return Step{text: text, stall: func(ctx context.Context) { wait(ctx, release) }}
}

func wait(ctx context.Context, release <-chan struct{}) {
	select {
	case <-release:
	case <-ctx.Done():
	}
}

// toolNames is how a CLI with plain function tools spells the common actions.
type toolNames struct {
	shell, write, pathField, mcpPrefix string
}

func (n toolNames) call(a action) toolCall {
	switch a.kind {
	case shell:
		return toolCall{n.shell, encode(object{"command": a.subject, "description": "Run a scripted command"})}
	case writeFile:
		return toolCall{n.write, encode(object{n.pathField: a.subject, "content": a.body})}
	case mcp:
		return toolCall{n.mcpPrefix + a.subject, a.body}
	default:
		return toolCall{a.subject, a.body}
	}
}

// object is a JSON object on its way out.
type object = map[string]any

// encode panics on a script whose arguments are not JSON, which the server logs.
func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}
