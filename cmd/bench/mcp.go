package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// mcpClient calls tools through `caucus mcp-serve`, one at a time, as an agent does.
type mcpClient struct {
	requests io.Writer
	replies  *bufio.Reader
}

func (w *world) connect() *mcpClient {
	cmd := w.command("caucus", "mcp-serve")
	c := &mcpClient{must(cmd.StdinPipe()), bufio.NewReaderSize(must(cmd.StdoutPipe()), 1<<20)}
	check(cmd.Start())
	go func() { _ = cmd.Wait() }() // the world ends it
	c.request("initialize", `{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}`)
	c.receive()
	must(fmt.Fprintln(c.requests, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`))
	return c
}

func (c *mcpClient) request(method, params string) {
	must(fmt.Fprintf(c.requests, `{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`+"\n", method, params))
}

func (c *mcpClient) begin(tool, arguments string) {
	c.request("tools/call", fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, arguments))
}

// receive returns the next reply's structured result, and when the reply came.
func (c *mcpClient) receive() (result []byte, at time.Time) {
	line := must(c.replies.ReadBytes('\n'))
	at = time.Now()
	reply := decode[struct {
		Result *struct {
			IsError           bool
			StructuredContent json.RawMessage
		}
	}](line)
	if reply.Result == nil || reply.Result.IsError {
		failf("MCP answered %s", line)
	}
	return reply.Result.StructuredContent, at
}

func (c *mcpClient) call(tool, arguments string) []byte {
	c.begin(tool, arguments)
	result, _ := c.receive()
	return result
}

func (c *mcpClient) time(tool, arguments string) float64 {
	return sample(11, func() time.Duration {
		began := time.Now()
		c.begin(tool, arguments)
		_, at := c.receive()
		return at.Sub(began)
	})
}
