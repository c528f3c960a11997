package pty

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets scripts run this binary, as $SELF, for what sh cannot do portably.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "new-session": // announces itself under a name from a session of its own
		if _, err := syscall.Setsid(); err != nil {
			panic(err)
		}
		fmt.Printf("%s=%d\n", os.Args[2], os.Getpid())
		time.Sleep(time.Hour)
	case "save-on-term": // takes a while to save to a file, and does not handle a hang-up
		term := make(chan os.Signal, 1)
		signal.Notify(term, syscall.SIGTERM)
		fmt.Printf("saver=%d\n", os.Getpid())
		<-term
		time.Sleep(100 * time.Millisecond)
		_ = os.WriteFile(os.Args[2], []byte("saved"), 0o600)
	case "digest": // of so many bytes of input, read only after SIGUSR1
		begin := make(chan os.Signal, 1)
		signal.Notify(begin, syscall.SIGUSR1)
		fmt.Println("ready")
		<-begin
		size, _ := strconv.ParseInt(os.Args[2], 10, 64)
		sum := sha256.New()
		_, _ = io.CopyN(sum, os.Stdin, size)
		fmt.Printf("digest=%x.", sum.Sum(nil))
	default:
		os.Exit(m.Run())
	}
}

func TestProgramGetsItsTerminalFolderAndEnvironment(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a 目录")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	s := newScreen()
	spec := shellSpec(`stty size </dev/tty; pwd; env | grep CAUCUS_TREE; read x; stty size; exit 7`, s.write)
	spec.Dir, spec.Env = dir, append(spec.Env, "CAUCUS_TREE=outer")
	p := start(t, spec)
	s.expect(t, `^24 80\n.*a 目录\nCAUCUS_TREE=`+spec.Token+`\n$`)
	if err := p.Resize(132, 0); err != nil {
		t.Fatal(err)
	}
	p.Write([]byte("\n"))
	if exit := wait(t, p); exit.String() != "exit status 7" || !strings.HasSuffix(s.String(), "1 132\n") {
		t.Errorf("ended with %v and %q", exit, s)
	}
	p.Write([]byte("too late"))
	if err := p.Resize(10, 10); err != nil {
		t.Errorf("resize after the exit: %v", err)
	}
}

func TestStartNamesWhatIsMissing(t *testing.T) {
	for missing, spec := range map[string]Spec{
		"/no/program": {Argv: []string{"/no/program"}},
		"/no/folder":  {Argv: []string{"/bin/sh"}, Dir: "/no/folder"},
		"empty":       {},
	} {
		if _, err := Start(spec); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("%s: %v", missing, err)
		}
	}
}

func TestFloodsArriveWholeAndInOrder(t *testing.T) {
	const lines = 60000
	var want strings.Builder
	for i := 1; i <= lines; i++ {
		fmt.Fprintln(&want, i)
	}
	all := map[*Process]*screen{}
	for range 6 {
		p, s := shell(t, fmt.Sprint("exec seq ", lines))
		all[p] = s
	}
	for p, s := range all {
		wait(t, p)
		if got := s.String(); got != want.String() {
			t.Errorf("got %d bytes, want %d", len(got), want.Len())
		}
	}
}

func TestEchoIsServedWhileEveryLaneIsTaken(t *testing.T) {
	for range cap(lanes) {
		lanes <- struct{}{}
	}
	defer func() {
		for range cap(lanes) {
			<-lanes
		}
	}()
	shell(t, "exec yes")
	p, s := shell(t, "exec cat")
	p.Write([]byte("hello\n"))
	s.expect(t, "hello\nhello\n")
}

func TestDoneDoesNotWaitForAGrandchild(t *testing.T) {
	for _, grandchild := range []string{"sleep 1000", "yes"} {
		p, s := shell(t, "trap '' HUP; "+grandchild+" & echo last words")
		wait(t, p)
		if !strings.Contains(s.String(), "last words") {
			t.Errorf("beside %s the last words were lost", grandchild)
		}
	}
}

func TestOutputContinuesAfterTheTerminalIsReopened(t *testing.T) {
	p, s := shell(t, "exec <&- >&- 2>&-; sleep 0.05; seq 20000 >/dev/tty")
	wait(t, p)
	s.expect(t, "\n20000\n$")
}

func TestLargePasteWaitsForAProgramThatIsNotReading(t *testing.T) {
	paste := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(paste)
	want := fmt.Sprintf("%x", sha256.Sum256(paste))
	p, s := shell(t, fmt.Sprint("stty raw -echo -iexten; exec $SELF digest ", len(paste)))
	s.expect(t, "ready")
	p.Write(paste[:3<<20])
	p.Reply(paste[3<<20:][:10])
	p.Write(paste[3<<20+10:])
	clear(paste) // Write made a copy
	if err := syscall.Kill(p.Identity().PID, syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	if got := s.expect(t, `digest=(\w+)\.`); got != want {
		t.Error("the paste changed on the way")
	}
}

func TestALineUpToTheLimitArrivesWhole(t *testing.T) {
	p, s := shell(t, `stty -echo; echo ready; read line; stty raw; echo "length=${#line}."; exec sleep 1000`)
	s.expect(t, "ready")
	limit := p.LineLimit()
	p.Write([]byte(strings.Repeat("x", limit) + "\n"))
	if got := s.expect(t, `length=(\d+)\.`); limit == 0 || got != strconv.Itoa(limit) || p.LineLimit() != 0 {
		t.Errorf("%s of %d bytes arrived, and the limit in raw mode is %d", got, limit, p.LineLimit())
	}
}

func TestUnreadRepliesAreBounded(t *testing.T) {
	p, s := shell(t, "stty raw -echo; echo ready; exec sleep 1000")
	s.expect(t, "ready")
	for range 100000 {
		p.Reply([]byte("\x1b[?62;22c\x1b[?62;22c"))
	}
	p.input.mu.Lock()
	defer p.input.mu.Unlock()
	if n := len(p.input.pending); n == 0 || n > replyBacklog+100 {
		t.Errorf("%d bytes are pending", n)
	}
}

func TestIdlePanelsHoldNoThreadsOrBuffers(t *testing.T) {
	const panels = 64
	usage := func() (threads int, heap int64, descriptors int) {
		runtime.GC()
		runtime.GC() // the second one empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		open, _ := os.ReadDir("/dev/fd")
		return pprof.Lookup("threadcreate").Count(), int64(stats.HeapAlloc), len(open)
	}
	threads, heap, descriptors := usage()
	var all []*Process
	var ids []Identity
	for range panels {
		p, s := shell(t, "echo ready; exec sleep 1000")
		s.expect(t, "ready")
		all, ids = append(all, p), append(ids, p.Identity())
	}
	if nowThreads, nowHeap, _ := usage(); nowThreads-threads > panels/4+runtime.GOMAXPROCS(0) || (nowHeap-heap)/panels > 8<<10 {
		t.Errorf("%d more threads, and %d bytes a panel", nowThreads-threads, (nowHeap-heap)/panels)
	}
	if n := Reap(ids, patience); n != panels {
		t.Errorf("ended %d processes", n)
	}
	for _, p := range all {
		wait(t, p)
	}
	if _, _, now := usage(); now > descriptors+4 { // the runtime opens its own on first use
		t.Errorf("%d descriptors leaked", now-descriptors)
	}
}

func TestRunHasNoTerminalAndLeavesNothing(t *testing.T) {
	s := newScreen()
	spec := shellSpec("cat; test -t 1 || echo out; echo err >&2; sleep 1000 & exit 3", s.write)
	exit, err := Run(t.Context(), spec)
	if err != nil || exit.Code != 3 || s.String() != "out\nerr\n" {
		t.Errorf("got %v, %v and %q", exit, err, s)
	}
	if n := Survivors([]Identity{{Token: spec.Token}}); n != 0 {
		t.Errorf("%d processes are left", n)
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	exit, err := Run(ctx, shellSpec("echo ready; exec sleep 1000", func([]byte) { cancel() }))
	if !errors.Is(err, context.Canceled) || exit.String() != "killed by SIGTERM" || exit.Code != 143 {
		t.Errorf("got %v and %v", exit, err)
	}
}

func TestShortRunEndsAStrayThatLeftItsSession(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("there is no setsid program")
	}
	spec := shellSpec(`echo "$(setsid sh -c 'echo left; exec sleep 1000 >/dev/null' &)"`, nil)
	if _, err := Run(t.Context(), spec); err != nil {
		t.Fatal(err)
	}
	if n := Reap([]Identity{{Token: spec.Token}}, 0); n != 0 {
		t.Errorf("%d processes were left", n)
	}
}
