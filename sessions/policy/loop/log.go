package loop

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"caucus/roles"
	"caucus/roles/crewfile"
	"caucus/sessions/plain"
)

const (
	rotateAbove = 10 << 20
	// partialDelay is how long an unfinished line waits for its end. Whole lines are cleaned more surely.
	partialDelay = 200 * time.Millisecond
	longestLine  = 64 << 10
	recentLines  = 50
)

// agentLog is an agent's log file. What reaches it has no escape sequences and none of the agent's keys.
type agentLog struct {
	output, errors stream
	path           string
	secrets        *strings.Replacer

	mu      sync.Mutex
	file    *os.File
	size    int64
	midLine bool
	recent  []string // the agent's last lines, for the watchdog
	last    string
	written int64 // by the agent
}

// stream is one of the agent's two outputs.
type stream struct {
	log     *agentLog
	partial []byte
	due     *time.Timer
}

func newLog(path string, secrets *strings.Replacer) (*agentLog, error) {
	l := &agentLog{path: path, secrets: secrets}
	l.output.log, l.errors.log = l, l
	err := l.open()
	l.close() // an earlier start may yet write, and rotate
	return l, err
}

// SecretsOf returns what hides the keys of a role's levels.
func SecretsOf(role roles.Role, users []string) *strings.Replacer {
	const shortest = 8 // a shorter value is a flag, and would blot out ordinary words
	var values, pairs []string
	for level := range role.Levels() {
		for _, entry := range role.AtLevel(level).Environment(users) {
			if name, value, _ := strings.Cut(entry, "="); crewfile.IsSecret(name) && len(value) >= shortest && !strings.HasPrefix(value, "/") && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		pairs = append(pairs, value, "[hidden]")
	}
	return strings.NewReplacer(pairs...)
}

func (l *agentLog) open() (err error) {
	if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, 0o600); err == nil {
		l.size, err = l.file.Seek(0, io.SeekEnd)
	}
	return err
}

func (l *agentLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file.Close()
	l.file = nil
}

func (l *agentLog) clean(text string) string { return l.secrets.Replace(plain.Printable(text)) }

func (s *stream) Write(data []byte) (int, error) {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	s.partial = append(s.partial, data...)
	if len(s.partial) > longestLine && !bytes.Contains(data, []byte("\n")) {
		s.pass(len(s.partial))
	} else if bytes.Contains(data, []byte("\n")) {
		s.pass(bytes.LastIndexByte(s.partial, '\n') + 1)
	}
	if len(s.partial) > 0 && s.due == nil {
		s.due = time.AfterFunc(partialDelay, s.log.flush)
	}
	return len(data), nil
}

// pass writes the first n bytes that wait.
func (s *stream) pass(n int) {
	if s.due != nil {
		s.due.Stop()
		s.due = nil
	}
	if n == 0 {
		return
	}
	l, text := s.log, s.log.clean(string(s.partial[:n]))
	s.partial, l.written = append(s.partial[:0], s.partial[n:]...), l.written+int64(n)
	for line := range strings.Lines(text) {
		const kept = 200
		if line = strings.TrimSpace(line); line != "" {
			l.last = strings.ToValidUTF8(line[:min(len(line), kept)], "")
			l.recent = append(l.recent[max(0, len(l.recent)+1-recentLines):], l.last)
		}
	}
	l.write(text)
}

// flush writes the lines that have no end yet.
func (l *agentLog) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.output.pass(len(l.output.partial))
	l.errors.pass(len(l.errors.partial))
}

// note writes a line of the supervisor's.
func (l *agentLog) note(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line = time.Now().Format("[2006-01-02 15:04:05] ") + line + "\n"; l.midLine {
		line = "\n" + line
	}
	l.write(line)
}

func (l *agentLog) write(text string) {
	if l.file != nil && l.size > rotateAbove {
		l.file.Close()
		if l.file = nil; os.Rename(l.path, l.path+".1") != nil {
			slog.Warn("a log was not rotated", "path", l.path)
		}
	}
	if text == "" || l.file == nil && l.open() != nil {
		return
	}
	n, _ := l.file.WriteString(text) // a full disk must not stop the agent
	l.size, l.midLine = l.size+int64(n), !strings.HasSuffix(text, "\n")
}

func (l *agentLog) lastLine() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// activity returns how much the agent has written, and its last lines.
func (l *agentLog) activity() (written int64, recent []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written, slices.Clone(l.recent)
}

func (l *agentLog) forgetRecent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = nil
}
