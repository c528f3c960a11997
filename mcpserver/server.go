package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"caucus/sessions"
)

// AttachFunc serves one terminal, and returns when it has let go of it. request is the Hello's payload.
type AttachFunc func(conn *Conn, tty *os.File, request []byte)

// Server answers a session's socket.
type Server struct {
	engine *sessions.Engine
	tools  func() []Tool
	attach AttachFunc
	mcp    func() *MCP
	// leaving counts the connections that have something to say when the session ends.
	leaving sync.WaitGroup
	ended   chan struct{}
}

// NewServer serves engine's tools, and those of its policies. version is what MCP clients are told.
func NewServer(engine *sessions.Engine, policyTools func() []Tool, version string, attach AttachFunc) *Server {
	tools := sync.OnceValue(func() []Tool { return append(Tools(engine), policyTools()...) })
	return &Server{
		engine: engine, tools: tools, attach: attach, ended: make(chan struct{}),
		mcp: sync.OnceValue(func() *MCP { return NewMCP(serverName, version, instructions(tools()), tools()) }),
	}
}

// Serve answers listener until the session has ended. It then calls release, so that
// whoever learns of the end can resume the session at once, and lets the last replies go out.
func (s *Server) Serve(listener *net.UnixListener, release func()) {
	go func() {
		<-s.engine.Done()
		listener.Close()
	}()
	for {
		raw, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil {
			slog.Warn("accept failed", "error", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors; trying again at once would spin
			continue
		}
		s.leaving.Go(func() { s.handle(raw) })
	}
	release()
	close(s.ended)
	const lastWords = 2 * time.Second // a stalled client is not waited for
	ctx, said := context.WithTimeout(context.Background(), lastWords)
	go func() {
		s.leaving.Wait()
		said()
	}()
	<-ctx.Done()
}

// contain keeps a panic to the connection or call that it came from.
func contain() {
	if cause := recover(); cause != nil {
		slog.Error("panic", "cause", cause, "stack", string(debug.Stack()))
	}
}

func (s *Server) handle(raw *net.UnixConn) {
	defer contain()
	defer raw.Close()
	conn, tty, err := accept(raw)
	if tty != nil {
		defer tty.Close()
	}
	if err != nil {
		return
	}
	hello, err := Receive[Hello](conn)
	if err == nil {
		err = s.serve(conn, hello, tty)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		_ = Send(conn, Reply{Error: err.Error()}) // the client may have gone
	}
}

// serve returns an error only before it has replied.
func (s *Server) serve(conn *Conn, hello Hello, tty *os.File) error {
	if hello.Protocol != protocol && hello.Kind != KindStop && hello.Kind != KindSignal {
		return fmt.Errorf("this session was started by another version of caucus; run `caucus stop %[1]s`, then `caucus resume %[1]s`", s.engine.ID())
	}
	if hello.Kind == KindMCP || hello.Kind == KindCall || hello.Kind == KindStop {
		if err := s.engine.MayDrive(hello.Panel); err != nil {
			return err
		}
	}
	switch hello.Kind {
	case KindMCP:
		_ = Send(conn, Reply{})
		go func() {
			<-s.ended
			_ = conn.CloseRead()
		}()
		s.mcp().Serve(conn, conn)
	case KindCall:
		return s.serveCall(conn, hello)
	case KindSignal:
		output, err := s.engine.Signal(untilInput(conn), hello.Panel, hello.Run, hello.Payload)
		if err != nil {
			return err
		}
		_ = Send(conn, Reply{Output: output})
	case KindEvents:
		s.serveEvents(conn)
	case KindAttach:
		if tty == nil {
			return errors.New("no terminal came with the request")
		}
		_ = Send(conn, Reply{})
		s.attach(conn, tty, hello.Payload)
	case KindStop:
		s.engine.Stop()
		<-s.ended
		_ = Send(conn, Reply{})
	default:
		return fmt.Errorf("this session does not know the request %q; restart it with `caucus stop` and `caucus resume`", hello.Kind)
	}
	return nil
}

var errConfirmed = errors.New("the client confirmed")

// untilInput returns a context that ends when the client goes, or with errConfirmed when it sends anything more.
func untilInput(conn *Conn) context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		_, err := conn.Read(make([]byte, 1))
		if err == nil {
			err = errConfirmed
		}
		cancel(err)
	}()
	return ctx
}

func (s *Server) serveCall(conn *Conn, hello Hello) error {
	tool, err := Find(s.tools(), hello.Tool)
	if err != nil {
		return err
	}
	call := &Call{Context: untilInput(conn), Script: true}
	output, err := tool.call(call, hello.Payload)
	if err != nil {
		return err
	}
	if Send(conn, Reply{Output: output}) == nil {
		<-call.Done()
	}
	call.finish(errors.Is(context.Cause(call), errConfirmed))
	return nil
}

func (s *Server) serveEvents(conn *Conn) {
	events, cancel := s.engine.Follow()
	defer cancel()
	gone := untilInput(conn).Done()
	for err := Send(conn, Reply{}); err == nil; {
		select {
		case event, open := <-events:
			if !open {
				return
			}
			if err = Send(conn, event); event.Type == sessions.EventStopped {
				return
			}
		case <-gone:
			return
		}
	}
}
