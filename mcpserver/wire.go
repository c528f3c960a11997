package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"caucus/sessions"
)

// protocol rises when a session could misread a newer client. KindStop and KindSignal must work across all versions:
// one is the way out, and the other is run by agents that were started before an upgrade.
const protocol = 1

// maxLine bounds one message. The largest prompt fits however JSON escapes it.
const maxLine = 8 * sessions.MaxPromptBytes

// Kind is what a connection is for.
type Kind string

// The kinds of connection.
const (
	KindMCP    Kind = "mcp"    // JSON-RPC follows, both ways
	KindCall   Kind = "call"   // one tool call; the client then confirms that it has passed the result on
	KindSignal Kind = "signal" // one hook
	KindEvents Kind = "events" // a line for each event follows
	KindAttach Kind = "attach" // a terminal comes with the Hello; the rest is the AttachFunc's
	KindStop   Kind = "stop"   // the Reply comes when the session has ended
)

// Hello opens a connection.
type Hello struct {
	Protocol int              `json:"protocol"`
	Kind     Kind             `json:"kind"`
	Panel    sessions.PanelID `json:"panel,omitempty"` // the one that the client runs in
	Run      string           `json:"run,omitempty"`
	Tool     string           `json:"tool,omitempty"`
	Payload  []byte           `json:"payload,omitempty"`
}

// Reply answers a Hello.
type Reply struct {
	Error  string `json:"error,omitempty"`
	Output []byte `json:"output,omitempty"`
}

// Conn carries lines of JSON.
type Conn struct {
	halfCloser

	reader *bufio.Reader
}

// halfCloser leaves out a UnixConn's WriteTo, by which io.Copy would skip what has been buffered.
type halfCloser interface {
	net.Conn
	CloseRead() error
	CloseWrite() error
}

// Read returns what follows the lines that have been received.
func (c *Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// Send writes one message. Concurrent calls do not interleave.
func Send[T any](c *Conn, message T) error {
	line, err := json.Marshal(message)
	if err == nil {
		_, err = c.Write(append(line, '\n'))
	}
	return err
}

// Receive reads one message.
func Receive[T any](c *Conn) (message T, err error) {
	line, err := c.line()
	if err == nil {
		err = json.Unmarshal(line, &message)
	}
	return message, err
}

var errLineTooLong = fmt.Errorf("a message is over the limit of %d MiB", maxLine>>20)

func (c *Conn) line() (line []byte, err error) {
	for len(line) <= maxLine {
		part, err := c.reader.ReadSlice('\n')
		if line = append(line, part...); !errors.Is(err, bufio.ErrBufferFull) {
			if errors.Is(err, io.EOF) && len(line) > 0 {
				err = nil
			}
			return line, err
		}
	}
	return nil, errLineTooLong
}

// ErrGone says that a session does not answer, or stopped answering.
var ErrGone = errors.New("the session is not running")

// Dial connects to a session, handing it tty if that is not nil, and returns the Reply's output.
func Dial(socket string, hello Hello, tty *os.File) (*Conn, []byte, error) {
	raw, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, nil, fmt.Errorf("%w (%w)", ErrGone, errors.Unwrap(err))
	}
	c := &Conn{raw, bufio.NewReader(raw)}
	if tty != nil {
		// The descriptor rides on a byte of white space ahead of the Hello.
		_, _, err = raw.WriteMsgUnix([]byte(" "), syscall.UnixRights(int(tty.Fd())), nil)
	}
	hello.Protocol = protocol
	var reply Reply
	if err == nil {
		err = Send(c, hello)
	}
	if err == nil {
		reply, err = Receive[Reply](c)
	}
	if err != nil {
		err = fmt.Errorf("%w (%w)", ErrGone, err)
	} else if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		c.Close()
		return nil, nil, err
	}
	return c, reply.Output, nil
}

// accept reads the start of a connection, with the terminal that came with it, if one did.
func accept(raw *net.UnixConn) (c *Conn, tty *os.File, err error) {
	first, control := make([]byte, 1), make([]byte, syscall.CmsgSpace(4))
	n, controlSize, _, _, err := raw.ReadMsgUnix(first, control)
	if err != nil {
		return nil, nil, err
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		if fds, _ := syscall.ParseUnixRights(&messages[0]); len(fds) > 0 {
			err = syscall.SetNonblock(fds[0], true) // before NewFile, so that deadlines work
			tty = os.NewFile(uintptr(fds[0]), "terminal")
		}
	}
	return &Conn{raw, bufio.NewReader(io.MultiReader(bytes.NewReader(first[:n]), raw))}, tty, err
}
