package pty

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Exit is how a program ended.
type Exit struct {
	Code   int            `json:"code"`             // as a shell reports it: 128 plus the signal, if one ended it
	Signal syscall.Signal `json:"signal,omitempty"` // 0 if it exited by itself
}

func (e Exit) String() string {
	if e.Signal != 0 {
		return "killed by " + unix.SignalName(e.Signal)
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// children are the leaders that have not been waited for. One goroutine serves
// them all on SIGCHLD, because a blocking wait holds a thread for each.
var children struct {
	sync.Mutex
	waiting map[int]func(Exit)
}

// onExit calls report, which must not block, when the child pid has exited.
func onExit(pid int, report func(Exit)) {
	children.Lock()
	defer children.Unlock()
	if children.waiting == nil {
		children.waiting = map[int]func(Exit){}
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGCHLD)
		go collectOn(signals)
	}
	children.waiting[pid] = report
	collect(pid) // its signal may have come already
}

func collectOn(signals <-chan os.Signal) {
	for range signals {
		children.Lock()
		for pid := range children.waiting {
			collect(pid)
		}
		children.Unlock()
	}
}

func collect(pid int) {
	var status syscall.WaitStatus
	if got, _ := syscall.Wait4(pid, &status, syscall.WNOHANG, nil); got != pid {
		return
	}
	exit := Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit = Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	children.waiting[pid](exit)
	delete(children.waiting, pid)
}
