package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// MCP serves a table of tools to any number of clients. mcp-go's own stdio
// server has one session for the whole process, and runs five calls at a time.
type MCP struct {
	server  *server.MCPServer
	clients atomic.Int64
}

type callKey struct{}

// NewMCP returns a server of tools.
func NewMCP(name, version, instructions string, tools []Tool) *MCP {
	m := &MCP{server: server.NewMCPServer(name, version, server.WithToolCapabilities(false), server.WithInstructions(instructions), server.WithRecovery())}
	for _, tool := range tools {
		m.server.AddTool(tool.describe(), func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			call := ctx.Value(callKey{}).(*Call)
			call.Context = ctx
			if meta := request.Params.Meta; meta != nil && meta.ProgressToken != nil {
				call.progress = server.ClientSessionFromContext(ctx).(*client).progress(meta.ProgressToken)
			}
			output, err := tool.call(call, request.Params.RawArguments)
			if err != nil {
				result := mcp.NewToolResultError(err.Error())
				if refusal, ok := errors.AsType[*Refusal](err); ok {
					result.StructuredContent = refusal.result
				}
				return result, nil
			}
			call.abandoned = ctx.Err() != nil
			return mcp.NewToolResultStructured(json.RawMessage(output), string(output)), nil
		})
	}
	return m
}

// client is one connection's MCP session.
type client struct {
	id            string
	initialized   atomic.Bool
	notifications chan mcp.JSONRPCNotification

	mu  sync.Mutex
	out io.Writer
}

func (c *client) SessionID() string                                   { return c.id }
func (c *client) Initialize()                                         { c.initialized.Store(true) }
func (c *client) Initialized() bool                                   { return c.initialized.Load() }
func (c *client) NotificationChannel() chan<- mcp.JSONRPCNotification { return c.notifications }

func (c *client) send(message mcp.JSONRPCMessage) error {
	line, err := encodeMessage(message)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err = c.out.Write(append(line, '\n'))
	return err
}

// encodeMessage is json.Marshal, except that it does not scan a tool's encoded result once more.
func encodeMessage(message mcp.JSONRPCMessage) ([]byte, error) {
	response, _ := message.(mcp.JSONRPCResponse)
	result, ok := response.Result.(json.Marshaler)
	if !ok {
		return json.Marshal(message)
	}
	id, idErr := json.Marshal(response.ID)
	body, err := result.MarshalJSON()
	return fmt.Appendf(nil, `{"jsonrpc":%q,"id":%s,"result":%s}`, response.JSONRPC, id, body), errors.Join(idErr, err)
}

// progress returns what reports on one call. It passes by the library's queue, so that no report trails the result.
func (c *client) progress(token mcp.ProgressToken) func(string) {
	type notification struct {
		Version string                         `json:"jsonrpc"`
		Method  mcp.MCPMethod                  `json:"method"`
		Params  mcp.ProgressNotificationParams `json:"params"`
	}
	var steps float64
	return func(message string) {
		steps++
		params := mcp.ProgressNotificationParams{ProgressToken: token, Progress: steps, Message: message}
		_ = c.send(notification{mcp.JSONRPC_VERSION, mcp.MethodNotificationProgress, params}) // the reader notices a client that has gone
	}
}

// Serve answers one client until its input ends, which cancels the calls that are still waiting.
func (m *MCP) Serve(in io.Reader, out io.Writer) {
	c := &client{id: strconv.FormatInt(m.clients.Add(1), 10), notifications: make(chan mcp.JSONRPCNotification, 16), out: out}
	ctx, cancel := context.WithCancel(m.server.WithContext(context.Background(), c))
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	if m.server.RegisterSession(ctx, c) != nil {
		return
	}
	defer m.server.UnregisterSession(ctx, c.id)
	calls.Go(func() {
		for {
			select {
			case notification := <-c.notifications:
				_ = c.send(notification) // the reader notices a client that has gone
			case <-ctx.Done():
				return
			}
		}
	})
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		message := bytes.Clone(lines.Bytes())
		var header struct {
			Method mcp.MCPMethod `json:"method"`
		}
		switch _ = json.Unmarshal(message, &header); { // HandleMessage reports what is malformed
		case len(bytes.TrimSpace(message)) == 0:
		case header.Method == mcp.MethodInitialize, header.Method == mcp.MethodNotificationInitialized:
			m.answer(ctx, c, message) // what follows depends on it
		default:
			calls.Go(func() { m.answer(ctx, c, message) })
		}
	}
}

func (m *MCP) answer(ctx context.Context, c *client, message []byte) {
	defer contain()
	call := &Call{}
	if reply := m.server.HandleMessage(context.WithValue(ctx, callKey{}, call), message); reply != nil {
		call.finish(c.send(reply) == nil && !call.abandoned)
	}
}
