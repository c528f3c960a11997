package scripted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"

	"github.com/mark3labs/mcp-go/mcp"
)

// tools is a client of the session's MCP server, started as a real CLI starts it.
type tools struct {
	requests *json.Encoder
	replies  *json.Decoder
}

func (a *agent) connect() error {
	server := exec.CommandContext(context.Background(), a.MCP[0], a.MCP[1:]...)
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return err
	}
	a.tools = &tools{json.NewEncoder(in), json.NewDecoder(out)}
	_, err := request[mcp.InitializeResult](a.tools, mcp.MethodInitialize,
		mcp.InitializeParams{ProtocolVersion: "2025-06-18", ClientInfo: mcp.Implementation{Name: "scripted"}})
	return err
}

func request[Result, Params any](t *tools, method mcp.MCPMethod, params Params) (Result, error) {
	var reply struct {
		Result Result                   `json:"result"`
		Error  *mcp.JSONRPCErrorDetails `json:"error"`
	}
	err := t.requests.Encode(mcp.JSONRPCRequest{JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(1), Request: mcp.Request{Method: string(method)}, Params: params})
	if err == nil {
		err = t.replies.Decode(&reply)
	}
	if reply.Error != nil {
		err = errors.New(reply.Error.Message)
	}
	return reply.Result, err
}

// call shows and makes a tool call whose arguments are JSON, and returns its text.
func (a *agent) call(tool, shown, arguments string) (string, error) {
	if a.tools == nil {
		if err := a.connect(); err != nil {
			return "", err
		}
	}
	a.screen.print(fmt.Sprintf("\x1b[32m●\x1b[39m %s %s", bold(tool), dim(shown)))
	result, err := request[mcp.CallToolResult](a.tools, mcp.MethodToolsCall, mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "", err
	}
	text := mcp.GetTextFromContent(result.Content[0])
	if result.IsError {
		return "", errors.New(text)
	}
	return text, nil
}
