package pty

import (
	"bytes"
	"crypto/rand"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"
)

// patience is how long a test waits for an event before it fails.
const patience = 30 * time.Second

// screen collects a program's output.
type screen struct {
	mu      sync.Mutex
	data    []byte
	changed chan struct{}
}

func newScreen() *screen { return &screen{changed: make(chan struct{}, 1)} }

func (s *screen) write(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.data = append(s.data, data...)
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(bytes.ReplaceAll(s.data, []byte("\r\n"), []byte("\n")))
}

// expect waits for a pattern and returns its last group.
func (s *screen) expect(t testing.TB, pattern string) string {
	t.Helper()
	re, timeout := regexp.MustCompile(pattern), time.After(patience)
	for {
		if match := re.FindStringSubmatch(s.String()); match != nil {
			return match[len(match)-1]
		}
		select {
		case <-s.changed:
		case <-timeout:
			t.Fatalf("no %q in %.2000q", pattern, s)
		}
	}
}

// announced waits for a line "name=PID" and returns that process.
func (s *screen) announced(t testing.TB, name string) instance {
	t.Helper()
	pid, _ := strconv.Atoi(s.expect(t, name+`=(\d+)\n`))
	p, ok := inspect(pid)
	if !ok {
		t.Fatalf("%s (%d) is not running", name, pid)
	}
	return p.instance
}

func shellSpec(script string, output func([]byte)) Spec {
	return Spec{
		Argv: []string{"/bin/sh", "-c", script},
		Env:  []string{"PATH=" + os.Getenv("PATH"), "SELF=" + os.Args[0], "GORACE=atexit_sleep_ms=0"},
		Cols: 80, Rows: 24, Token: rand.Text(), Output: output,
	}
}

func start(t testing.TB, spec Spec) *Process {
	t.Helper()
	p, err := Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { Reap([]Identity{p.Identity()}, 0) })
	return p
}

func shell(t testing.TB, script string) (*Process, *screen) {
	t.Helper()
	s := newScreen()
	return start(t, shellSpec(script, s.write)), s
}

func wait(t testing.TB, p *Process) Exit {
	t.Helper()
	select {
	case <-p.Done():
	case <-time.After(patience):
		t.Fatal("the program did not end")
	}
	return p.Exit()
}
