package pty

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	creack "github.com/creack/pty"
)

const floodSize = 8e6

func floodFile(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "flood")
	if err := os.WriteFile(path, []byte(strings.Repeat(strings.Repeat("x", 99)+"\n", floodSize/100)), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

var parsed atomic.Uint32

// parse stands in for a terminal emulator, at a few milliseconds per MB.
func parse(data []byte) {
	var sum uint32
	for _, c := range data {
		sum = sum*31 + uint32(c)
		sum ^= sum >> 7
		sum *= 2654435761
	}
	parsed.Add(sum)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func measureFlood(b *testing.B, flood func()) {
	b.SetBytes(floodSize)
	before := cpuTime()
	for b.Loop() {
		flood()
	}
	b.ReportMetric((cpuTime()-before).Seconds()*1e3/(float64(b.N)*floodSize/1e6), "cpu-ms/MB")
}

func BenchmarkFlood(b *testing.B) {
	file := floodFile(b)
	b.Run("bare", func(b *testing.B) {
		buf := make([]byte, bufferSize)
		measureFlood(b, func() {
			cmd := exec.Command("cat", file)
			master, err := creack.Start(cmd)
			if err != nil {
				b.Fatal(err)
			}
			defer master.Close()
			for err == nil {
				_, err = master.Read(buf)
			}
			_ = cmd.Wait()
		})
	})
	for _, panels := range []int{1, 8} {
		b.Run(fmt.Sprint("panels=", panels), func(b *testing.B) {
			measureFlood(b, func() {
				var all []*Process
				for range panels {
					p, err := Start(shellSpec(fmt.Sprintf("exec head -c %d '%s'", int(floodSize)/panels, file), parse))
					if err != nil {
						b.Fatal(err)
					}
					all = append(all, p)
				}
				for _, p := range all {
					wait(b, p)
				}
			})
		})
	}
}

func BenchmarkEcho(b *testing.B) {
	file := floodFile(b)
	for _, floods := range []int{0, 1, 4, 16} {
		b.Run(fmt.Sprint("floods=", floods), func(b *testing.B) {
			for range floods {
				start(b, shellSpec("while cat '"+file+"'; do :; done", parse))
			}
			echoed := make(chan struct{}, 16)
			p := start(b, shellSpec("stty raw -echo; printf .; exec cat", func([]byte) { echoed <- struct{}{} }))
			<-echoed
			var times []time.Duration
			for b.Loop() {
				time.Sleep(2 * time.Millisecond) // a pause between keys
				began := time.Now()
				p.Write([]byte("k"))
				<-echoed
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			for _, percentile := range []int{50, 95, 99} {
				b.ReportMetric(times[len(times)*percentile/100].Seconds()*1e3, fmt.Sprintf("p%d-ms", percentile))
			}
		})
	}
}

func BenchmarkStop64(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		var all []*Process
		for range 64 {
			p, s := shell(b, "sleep 1000 & echo ready; wait")
			s.expect(b, "ready")
			all = append(all, p)
		}
		b.StartTimer()
		var group sync.WaitGroup
		for _, p := range all {
			group.Go(func() { p.Stop(Grace) })
		}
		group.Wait()
	}
}
