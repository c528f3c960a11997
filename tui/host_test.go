package tui

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"caucus/layout"
	"caucus/sessions"
	"caucus/term"
	"caucus/tui/paint"
)

// stubSession has no panels, which no real session lacks, and panics at any call that it does not define.
type stubSession struct {
	Session

	saved string
}

func (*stubSession) Scene() *sessions.Scene               { return &sessions.Scene{} }
func (*stubSession) Subscribe() (<-chan struct{}, func()) { return nil, func() {} }
func (*stubSession) Done() <-chan struct{}                { return nil }
func (*stubSession) Lead(layout.Size, term.Host)          {}

func (s *stubSession) SaveBuffer(text string) (string, error) {
	s.saved = text
	return "/state/copied.txt", nil
}

// silentTerminal returns our end of a terminal that answers no query, and a way to hang up and read all that it got.
func silentTerminal(t *testing.T) (tty *os.File, received func() string) {
	t.Helper()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		err = syscall.SetNonblock(ends[0], true)
	}
	if err != nil {
		t.Fatal(err)
	}
	tty, far := os.NewFile(uintptr(ends[0]), "tty"), os.NewFile(uintptr(ends[1]), "far")
	return tty, func() string {
		defer far.Close()
		tty.Close()
		data, _ := io.ReadAll(far)
		return string(data)
	}
}

func TestPanicEndsOneTerminalAndRestoresIt(t *testing.T) {
	tty, received := silentTerminal(t)
	host := NewHost(&stubSession{})
	outcome, err := host.Serve(t.Context(), Client{TTY: tty})
	if sent := received(); outcome != Lost || err == nil || !strings.HasSuffix(sent, Restore) || len(host.attached()) > 0 {
		t.Errorf("got %v and %v, after sending %q", outcome, err, sent)
	}
}

func TestCopyClaimsNoSuccessWithoutSupport(t *testing.T) {
	tty, received := silentTerminal(t)
	painter, err := paint.New(tty)
	if err != nil {
		t.Fatal(err)
	}
	session := &stubSession{}
	a := newApp(t.Context(), &terminal{host: NewHost(session), painter: painter})
	a.facts.Store(factsFromEnv([]string{"TERM=xterm-256color"}))
	a.copy("text")().(then)()
	if said := a.notice.text; said != "No clipboard is known to work here. Saved in /state/copied.txt" || session.saved != "text" {
		t.Errorf("said %q and saved %q", said, session.saved)
	}
	if sent := received(); sent != "\x1b]52;c;dGV4dA==\a" {
		t.Errorf("sent %q", sent)
	}
}
