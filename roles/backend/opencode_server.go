package backend

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// opencodeServer is the HTTP API of one opencode process.
type opencodeServer struct {
	url, password string
}

// opencodeCallLimit bounds every request but the stream of events.
const opencodeCallLimit = 30 * time.Second

func (s opencodeServer) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(opencodeUser, s.password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("opencode answered %s with %s", path, response.Status)
	}
	return response.Body, nil
}

func (s opencodeServer) post(ctx context.Context, path string, body json.RawMessage) error {
	ctx, cancel := context.WithTimeout(ctx, opencodeCallLimit)
	defer cancel()
	reply, err := s.open(ctx, http.MethodPost, path, body)
	if err != nil {
		return err
	}
	return reply.Close()
}

func opencodeGet[T any](ctx context.Context, s opencodeServer, path string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, opencodeCallLimit)
	defer cancel()
	reply, err := s.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return value, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&value)
	return value, err
}

// follow hands each event's data to handle until ctx ends. The server takes seconds to start, and
// drops its streams when a login reloads its settings, so follow keeps connecting.
func (s opencodeServer) follow(ctx context.Context, handle func(data []byte)) {
	const retry = 100 * time.Millisecond
	for {
		s.stream(ctx, handle)
		select {
		case <-ctx.Done():
			return
		case <-time.After(retry):
		}
	}
}

func (s opencodeServer) stream(ctx context.Context, handle func(data []byte)) {
	// A server that is still starting may accept the connection long before it answers.
	const firstAnswer = 2 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(firstAnswer, cancel)
	events, err := s.open(ctx, http.MethodGet, "/event", nil)
	giveUp.Stop()
	if err != nil {
		return
	}
	defer events.Close()
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			handle(data)
		}
	}
}
