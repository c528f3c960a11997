package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"caucus/layout"
	"caucus/mcpserver"
	"caucus/roles"
	"caucus/sessions"
	"caucus/tui"
)

func attachCommand() *cobra.Command {
	var o opening
	cmd := &cobra.Command{
		Use: "attach [ID]", Short: "Show a live session on this terminal", Args: cobra.MaximumNArgs(1),
		Example: "  caucus attach    # the repository's only live session",
		RunE: func(_ *cobra.Command, args []string) error {
			id, err := liveSession(firstOrEmpty(args))
			if err != nil {
				return err
			}
			prefix, err := o.check()
			if err != nil {
				return err
			}
			return attach(id, prefix)
		},
	}
	o.addPrefixFlag(cmd)
	return cmd
}

func terminalSize() layout.Size {
	cols, rows, err := xterm.GetSize(int(os.Stdin.Fd()))
	if err != nil || cols == 0 || rows == 0 {
		return layout.Size{Cols: 80, Rows: 24} // a serial line, or a terminal that was never sized
	}
	return layout.Size{Cols: cols, Rows: rows}
}

// restoreTerminal can fail only on a terminal that has gone.
func restoreTerminal(fd int, saved *xterm.State) {
	_ = xterm.Restore(fd, saved)
	_ = syscall.SetNonblock(fd, false) // the shell shares this flag
}

// attach lends this terminal to a session, and takes it back however that ends.
func attach(id sessions.ID, prefix roles.Prefix) error {
	if os.Getenv(roles.EnvSession) == string(id) {
		return fmt.Errorf("this is a panel of that session, which would show itself without end; use another terminal, or unset %s if it is one", roles.EnvSession)
	}
	socket, err := mcpserver.SocketPath(id)
	if err != nil {
		return err
	}
	fd := int(os.Stdin.Fd())
	saved, err := xterm.GetState(fd)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	request, err := json.Marshal(attachRequest{Env: os.Environ(), Size: terminalSize(), Prefix: prefix})
	if err != nil {
		return err
	}
	conn, _, err := mcpserver.Dial(socket, mcpserver.Hello{Kind: mcpserver.KindAttach, Payload: request}, os.Stdin)
	if err != nil {
		restoreTerminal(fd, saved)
		return err
	}
	go relaySignals(conn, signals, fd)
	first, _ := mcpserver.Receive[attachReport](conn) // a failure shows in the next
	last, err := mcpserver.Receive[attachReport](conn)
	restoreTerminal(fd, saved)
	switch {
	case err != nil:
		fmt.Print(tui.Restore)
		return &failure{exitBug, fmt.Sprintf("the session process died; bring it back with `caucus resume %s`; its log is %s", id, first.Log)}
	case last.Error != "":
		return &failure{exitBug, fmt.Sprintf("this terminal failed (%s); the session goes on, and `caucus attach %s` rejoins it", last.Error, id)}
	case !last.Ended:
		fmt.Printf("Detached. The agents keep working; `caucus attach %s` rejoins them.\n", id)
	default:
		if _, err := os.Stat(first.Log); err == nil { // the demo leaves nothing to resume
			fmt.Printf("The session has ended. `caucus resume %s` brings it back.\n", id)
		}
	}
	return nil
}

// relaySignals forwards resizes, and asks for the terminal back when told to end.
func relaySignals(conn *mcpserver.Conn, signals <-chan os.Signal, fd int) {
	const patience = 5 * time.Second
	for received := range signals {
		_, dead := xterm.GetState(fd)
		switch {
		case received == syscall.SIGWINCH:
			_ = mcpserver.Send(conn, terminalSize())
		case received != syscall.SIGHUP || dead != nil: // a hang-up with the terminal still there is spurious
			_ = conn.CloseWrite()
			_ = conn.SetReadDeadline(time.Now().Add(patience))
		}
	}
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop [ID]", Short: "End a live session; its work is kept, and it can be resumed", Args: cobra.MaximumNArgs(1),
		Example: "  caucus stop    # the repository's only live session",
		RunE: func(_ *cobra.Command, args []string) error {
			conn, _, err := dialSession(firstOrEmpty(args), mcpserver.Hello{Kind: mcpserver.KindStop})
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}
}
