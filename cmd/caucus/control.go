package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"caucus/mcpserver"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
)

// dialSession connects to the session that text names, as the panel that this process runs in.
func dialSession(text string, hello mcpserver.Hello) (*mcpserver.Conn, []byte, error) {
	socket, err := sessionSocket(text)
	if err != nil {
		return nil, nil, err
	}
	hello.Panel = sessions.PanelID(os.Getenv(roles.EnvPanel))
	return mcpserver.Dial(socket, hello, nil)
}

func addSessionFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("session", "", "the session's id (default: this panel's, or the repository's only live one)")
}

// readInput reads all of standard input, up to what the largest prompt needs.
func readInput() ([]byte, error) {
	const limit = 4 * sessions.MaxPromptBytes
	data, err := io.ReadAll(io.LimitReader(os.Stdin, limit+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the input is over the limit of %d MiB; put the text in a file and send its path", limit>>20)
	}
	return data, err
}

func ctlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ctl TOOL [JSON | -]", Short: "Call a tool, as the main agent does, and print its result as JSON", Args: cobra.RangeArgs(1, 2),
		Example: `  caucus ctl list_panels
  caucus ctl spawn_role '{"role": "worker"}'
  caucus ctl send_keys '{"panel": "worker", "text": "Fix the build", "enter": true}'
  caucus ctl wait_results`,
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		cmd.Long = cmd.Short + ". With -, the arguments come from standard input.\n\nTools:"
		for _, tool := range append(mcpserver.Tools(nil), teamTools(nil)...) {
			cmd.Long += "\n  " + tool.Usage()
		}
		cmd.Root().HelpFunc()(cmd, args)
	})
	session := addSessionFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		hello := mcpserver.Hello{Kind: mcpserver.KindCall, Tool: args[0], Payload: []byte(firstOrEmpty(args[1:]))}
		if string(hello.Payload) == "-" {
			if hello.Payload, err = readInput(); err != nil {
				return err
			}
		}
		conn, output, err := dialSession(*session, hello)
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := os.Stdout.Write(append(output, '\n')); err != nil {
			return err
		}
		// Results count as delivered only now. The session hangs up once it has recorded that.
		_, _ = conn.Write([]byte("\n"))
		_, _ = io.Copy(io.Discard, conn)
		return nil
	}
	return cmd
}

func eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "events", Short: "Follow a session, one JSON object a line", Args: cobra.NoArgs,
		Example: `  caucus events | jq 'select(.type == "result")'`,
	}
	session := addSessionFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		conn, _, err := dialSession(*session, mcpserver.Hello{Kind: mcpserver.KindEvents})
		if err != nil {
			return err
		}
		var last []byte
		for lines := bufio.NewReader(conn); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				break
			} else if _, err := os.Stdout.Write(line); err != nil {
				return err
			}
			last = line
		}
		if event := (sessions.Event{}); json.Unmarshal(last, &event) != nil || event.Type != sessions.EventStopped {
			return &failure{exitEnvironment, "the events broke off: the session died, or they were read too slowly; see `caucus sessions`"}
		}
		return nil
	}
	return cmd
}

func mcpServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp-serve", Short: "Serve a session's tools over MCP on standard input and output", Args: cobra.NoArgs,
		Example: "  caucus mcp-serve --session 01JH8Q2V7K3M5N6P8R9S0T1V2W",
	}
	session, socket := addSessionFlag(cmd), cmd.Flags().String("sock", "", "the session's socket, in place of its id")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		var conn *mcpserver.Conn
		if hello := (mcpserver.Hello{Kind: mcpserver.KindMCP}); *socket != "" {
			conn, _, err = mcpserver.Dial(*socket, hello, nil)
		} else {
			conn, _, err = dialSession(*session, hello)
		}
		if err != nil {
			return err
		}
		go func() {
			_, _ = io.Copy(conn, os.Stdin)
			_ = conn.CloseWrite()
		}()
		_, err = io.Copy(os.Stdout, conn)
		return err
	}
	return cmd
}

func signalCommand() *cobra.Command {
	var (
		socket, panel, run string
		post               backend.Post
	)
	cmd := &cobra.Command{
		Use: "post", Short: "Tell the session that this panel's turn has ended", Args: cobra.NoArgs,
		Long: "Tell the session that this panel's turn has ended. The result is --message, or else standard input\n" +
			"(text, or a hook's JSON), or else what the panel has printed since its prompt.",
		Example: "  make test; caucus signal post\n  caucus signal post --kind error --message \"the build failed\"",
		RunE: func(*cobra.Command, []string) error {
			hello := mcpserver.Hello{Kind: mcpserver.KindSignal, Panel: sessions.PanelID(cmp.Or(panel, os.Getenv(roles.EnvPanel))), Run: run}
			if err := postSignal(cmp.Or(socket, os.Getenv(roles.EnvSocket)), hello, post); err != nil {
				return &failure{exitBug, err.Error()} // a hook that exits 2 would block the agent's prompt or its stop
			}
			return nil
		},
	}
	cmd.Flags().Func("kind", "start, stop (the default), error, limited or interrupted", post.Kind.Set)
	cmd.Flags().StringVar(&post.Message, "message", "", "the result's text")
	cmd.Flags().StringVar(&socket, "sock", "", "the session's socket (default: this panel's)")
	cmd.Flags().StringVar(&panel, "panel", "", "the panel's id (default: this one)")
	cmd.Flags().StringVar(&run, "run", "", "the token of an agent's own hooks")
	return commandGroup("signal", "Report a turn from inside a panel", cmd)
}

func postSignal(socket string, hello mcpserver.Hello, post backend.Post) (err error) {
	if socket == "" {
		return errors.New("this is not a panel of a session; run it inside one")
	}
	if post.Message == "" && post.Kind != backend.PostStart && !xterm.IsTerminal(int(os.Stdin.Fd())) {
		if hello.Payload, err = readInput(); err != nil {
			return err
		}
	}
	if post.Message != "" || post.Kind != "" && post.Kind != backend.PostStop {
		post.Message = cmp.Or(post.Message, strings.TrimSpace(string(hello.Payload)))
		if hello.Payload, err = json.Marshal(post); err != nil {
			return err
		}
	}
	conn, output, err := mcpserver.Dial(socket, hello, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = os.Stdout.Write(output)
	return err
}
