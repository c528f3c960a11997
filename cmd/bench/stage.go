package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// stage is a contender on a terminal, with a player in each panel.
type stage struct {
	*world
	contender

	tty      *terminal
	players  []*json.Decoder
	conns    []net.Conn
	visible  int // the first panels are
	nextMark rune
	nextKey  rune      // counted from a
	own      []process // the contender's client and server
}

// open starts the panels and returns once all are drawn.
func (s *stage) open(panels int) {
	socket := s.path("players.sock")
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: socket}))
	defer listener.Close()
	check(listener.SetDeadline(time.Now().Add(patience)))
	programs := make([][]string, panels)
	for i := range programs {
		programs[i] = []string{s.self, playerCommand, socket, strconv.Itoa(i)}
	}
	s.tty = s.newTerminal()
	s.tty.blind = s.name == bare
	s.tty.run(s.start(s.world, s.binary, programs))
	s.players, s.conns = make([]*json.Decoder, panels), make([]net.Conn, panels)
	for range panels {
		conn, err := listener.Accept()
		if err != nil {
			failf("a panel did not start (%w); the terminal shows:\n%s", err, s.tty.screen())
		}
		index, answers := 0, json.NewDecoder(conn)
		check(answers.Decode(&index))
		s.players[index], s.conns[index] = answers, conn
	}
	s.visible, s.nextMark = len(slices.Concat(pages(panels)[0]...)), panelMarks
	s.finish(nil)
	s.rest()
	if s.name != bare {
		s.own = s.running(s.binary)
	}
}

// rest waits for the contender to end what it is doing, but not for one that never does.
func (s *stage) rest() {
	const step, tries = 30 * time.Millisecond, 50
	for range tries {
		own := s.running(s.binary)
		busy := true
		_ = attempt(func() { // a passing process may end meanwhile
			before := cpuTime(own)
			time.Sleep(step)
			busy = cpuTime(own)-before > step/20
		})
		if !busy {
			return
		}
	}
}

func (s *stage) tell(panel int, o order) { check(json.NewEncoder(s.conns[panel]).Encode(o)) }

// finish has each panel print its file, if it has one, and a closing mark. It measures until the
// visible marks have reached the terminal and the hidden panels have taken theirs.
func (s *stage) finish(files []string) time.Duration {
	if s.nextMark+rune(len(s.players)) > panelMarks+markRoom {
		failf("the closing marks have run out")
	}
	marks := make([]rune, len(s.players))
	for i := range marks {
		marks[i] = s.nextMark
		s.nextMark++
	}
	began := time.Now()
	took := s.tty.time(func() {
		for i, mark := range marks {
			o := order{Mark: mark, Query: i >= s.visible}
			if i < len(files) {
				o.File = files[i]
			}
			s.tell(i, o)
		}
	}, sees(slices.Clone(marks[:s.visible])...))
	for i, answers := range s.players {
		check(s.conns[i].SetReadDeadline(time.Now().Add(patience)))
		if check(answers.Decode(new(int))); i >= s.visible {
			took = time.Since(began)
		}
	}
	return took
}

// markOf returns the closing mark that a panel printed last.
func (s *stage) markOf(panel int) string { return string(s.nextMark - rune(len(s.players)-panel)) }

// stream has every panel from the first given print at a steady rate, each in its own phase.
func (s *stage) stream(first int, what pace, hz int) {
	for i := first; i < len(s.players); i++ {
		phase := time.Second / time.Duration(hz) * time.Duration(i) / time.Duration(len(s.players))
		s.tell(i, order{Pace: what, Hz: hz, Delay: phase, Seed: s.seed + uint64(i)})
	}
}

// watch returns the share of a core that the contender uses for a while, in percent, and the KB a second that it sends.
func (s *stage) watch(span time.Duration) (load, traffic float64) {
	began, cpu, received := time.Now(), cpuTime(s.own), s.tty.received.Load()
	time.Sleep(span)
	seconds := time.Since(began).Seconds()
	return (cpuTime(s.own) - cpu).Seconds() / seconds * 100, float64(s.tty.received.Load()-received) / 1e3 / seconds
}

// typeKeys times keys to their glyphs for as long as more says.
func (s *stage) typeKeys(more func(typed int) bool) (times series) {
	pauses := rand.New(rand.NewPCG(s.seed, 0))
	for more(len(times)) {
		time.Sleep(3*time.Millisecond + time.Duration(pauses.Int64N(int64(4*time.Millisecond))))
		letter := s.nextKey
		s.nextKey = (letter + 1) % 26
		times.add(s.tty.timeKeys(string('a'+letter), sees(keyMarks+letter)))
	}
	return times
}

// ctl calls one of caucus's tools.
func (w *world) ctl(tool, arguments string) []byte {
	return []byte(w.do("caucus", "ctl", tool, arguments))
}

func decode[T any](data []byte) (value T) {
	check(json.Unmarshal(data, &value))
	return value
}

// verify checks that each panel has a full history, which is the end of its file.
func (s *stage) verify(files []string) {
	for i, file := range files {
		kept := decode[struct{ Text string }](s.ctl("read_panel", fmt.Sprintf(`{"panel": %q, "mode": "scrollback"}`, roleName(i)))).Text
		if err := checkHistory(kept, string(must(os.ReadFile(file)))); err != nil {
			failf("panel %d: %w", i, err)
		}
	}
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// checkHistory compares rows, which end in a closing mark, with what was printed, from the end backwards.
func checkHistory(kept, printed string) error {
	const mostRowBytes = 4 * cols
	printed = colours.ReplaceAllString(printed[max(len(printed)-(historyRows+rows)*mostRowBytes, 0):], "")
	got := strings.Split(strings.TrimRight(kept, "\n"), "\n")
	if len(got) < historyRows {
		return fmt.Errorf("the history has only %d rows", len(got))
	}
	for i, row := range slices.Backward(got[:len(got)-1]) {
		rest, found := strings.CutSuffix(strings.TrimRight(printed, " \n"), row)
		if !found {
			return fmt.Errorf("row %d of the history is %q, but the output there ended in %q", i, row, printed[max(len(printed)-cols, 0):])
		}
		printed = rest
	}
	return nil
}
