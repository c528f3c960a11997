package main

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	xterm "golang.org/x/term"
)

// playerCommand makes this binary the program in a panel.
const playerCommand = "player"

// order tells a player what to print. It ends the order before, if that still goes on.
type order struct {
	File    string
	Forever bool

	Pace  pace // printed Hz times a second, after Delay
	Hz    int
	Delay time.Duration
	Seed  uint64

	// Mark is printed last, and then the player answers. With Query it first waits for its terminal
	// to reply to one, which shows that a hidden panel has taken all that came before.
	Mark  rune
	Query bool
}

// play follows the orders that come on a socket, and shows each letter typed as its mark.
func play(socket, index string) {
	conn := must(net.Dial("unix", socket))
	cbreak()
	p := &player{replied: make(chan struct{}, 1)}
	go p.readKeys()
	answers, orders := json.NewEncoder(conn), make(chan order)
	check(answers.Encode(must(strconv.Atoi(index))))
	go func() {
		for decoder := json.NewDecoder(conn); ; {
			var next order
			if decoder.Decode(&next) != nil {
				os.Exit(0)
			}
			p.interrupted.Store(true)
			orders <- next
		}
	}()
	for o := range orders {
		p.interrupted.Store(false)
		if p.follow(o); o.Mark != 0 {
			check(answers.Encode(0))
		}
	}
}

type player struct {
	interrupted atomic.Bool
	replied     chan struct{}
}

func (p *player) follow(o order) {
	for again := o.File != ""; again; again = o.Forever && !p.interrupted.Load() {
		p.copyFile(o.File)
	}
	if o.Hz > 0 {
		width, height, err := xterm.GetSize(syscall.Stdout)
		check(err)
		next := o.Pace.source(newText(o.Seed), width, height)
		for due := time.Now().Add(o.Delay); !p.interrupted.Load(); due = due.Add(time.Second / time.Duration(o.Hz)) {
			time.Sleep(time.Until(due))
			must(os.Stdout.Write(next()))
		}
	}
	if o.Mark != 0 {
		must(os.Stdout.WriteString("\x18\x1b[?2026l\x1b[m\r\n" + string(o.Mark)))
	}
	if o.Query {
		must(os.Stdout.WriteString("\x1b[5n"))
		<-p.replied
	}
}

// copyFile writes as cat does.
func (p *player) copyFile(path string) {
	file := must(os.Open(path))
	defer file.Close()
	for buffer := make([]byte, 128<<10); !p.interrupted.Load(); {
		n, err := file.Read(buffer)
		if err == io.EOF {
			return
		}
		must(os.Stdout.Write(buffer[:must(n, err)]))
	}
}

// readKeys takes a letter that arrives alone for a key. Anything else answers a query.
func (p *player) readKeys() {
	const reply = "\x1b[0n"
	recent := ""
	for buffer := make([]byte, 4096); ; {
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			os.Exit(0)
		}
		if key := buffer[0]; n == 1 && key >= 'a' && key <= 'z' {
			must(os.Stdout.WriteString("\r" + string(keyMarks+rune(key-'a'))))
		}
		recent += string(buffer[:n])
		if recent = recent[max(len(recent)-len(reply), 0):]; recent == reply {
			p.replied <- struct{}{}
		}
	}
}

// cbreak passes keys on at once and unechoed. Output is processed as usual, unlike in raw mode.
func cbreak() {
	stty := exec.Command("stty", "-icanon", "-echo")
	stty.Stdin = os.Stdin
	output(stty)
}
