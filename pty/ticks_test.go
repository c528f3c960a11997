package pty

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestOnlyASmallSteadyFlowInACrowdGoesOnTicks(t *testing.T) {
	for _, c := range []struct {
		name         string
		span         time.Duration
		bytes, reads int
		input, want  bool
	}{
		{"one of a crowd", window, queueSize, 50, false, true},
		{"alone", window, queueSize, 6, false, false},
		{"more than the kernel holds", window, 3 * queueSize, 50, false, false},
		{"now and then", time.Second, 10, 500, false, false},
		{"typed in", window, queueSize, 50, true, false},
	} {
		r := reader{input: make(chan struct{}, 1)}
		began := time.Now()
		r.flow.restart(began)
		r.flow.reads, r.flow.bytes = r.flow.reads-int64(c.reads), c.bytes
		if c.input {
			r.noteInput()
		}
		if r.flow.judge(began.Add(c.span), r.input); r.flow.trickles != c.want {
			t.Errorf("%s: on ticks is %t", c.name, r.flow.trickles)
		}
	}
}

func TestACrowdLosesNothingAsItTricklesFloodsAndAnswers(t *testing.T) {
	const trickle = `i=0; while [ $i -lt 40 ]; do i=$((i+1)); echo $i; sleep 0.01; done; `
	var want strings.Builder
	count := func(upTo int) {
		for i := range upTo {
			fmt.Fprintln(&want, i+1)
		}
	}
	count(40)
	count(20000)
	count(40)
	want.WriteString("ready\n")
	for i := range 6 {
		p, s := shell(t, trickle+"seq 20000; "+trickle+"echo ready; read answer; echo got $answer")
		defer func() {
			s.expect(t, "ready\n")
			p.Write([]byte("key\n"))
			if wait(t, p); s.String() != want.String()+"key\ngot key\n" {
				t.Errorf("terminal %d delivered %d bytes of about %d", i, len(s.String()), want.Len())
			}
		}()
	}
}
