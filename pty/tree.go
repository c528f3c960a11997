package pty

import (
	"bytes"
	"errors"
	"hash/fnv"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	tokenPrefix = "CAUCUS_TREE="
	// killWait bounds the wait for a process that SIGKILL does not end, such as
	// one stuck on a dead network mount. It is a guess.
	killWait = 5 * time.Second
)

// Identity names a process tree. One with only a Token finds the tree too, so
// it can be recorded before the program starts.
type Identity struct {
	PID     int    `json:"pid"`
	Started int64  `json:"started"`        // in the system's own unit
	Boot    string `json:"boot,omitempty"` // where Started counts from the boot
	Token   string `json:"token"`
}

// identify is called before the child is waited for, so pid is still its own.
func identify(pid int, token string) Identity {
	if token != "" {
		brand(pid, token)
	}
	leader, _ := inspect(pid)
	return Identity{PID: pid, Started: leader.started, Boot: bootID(), Token: token}
}

// Survivors counts the live processes of the given trees.
func Survivors(ids []Identity) int { return len(members(ids, nil)) }

// Reap asks every process of the given trees to end, kills those left after
// grace, and returns how many it found.
func Reap(ids []Identity, grace time.Duration) int {
	seen := map[instance]bool{}
	patience := time.Now().Add(grace)
	limit := patience.Add(killWait)
	// Each round looks again, because an ending process may start others.
	for time.Now().Before(limit) {
		alive := members(ids, seen)
		until, patient := limit, time.Now().Before(patience)
		if patient {
			until = patience
		}
		for _, p := range alive {
			switch {
			case !patient:
				p.signal(syscall.SIGKILL)
			case !seen[p.instance]:
				p.askToEnd()
			}
			seen[p.instance] = true
		}
		if len(alive) == 0 {
			break
		}
		for _, p := range alive {
			awaitExit(p.instance, until)
		}
	}
	return len(seen)
}

// instance is one process for good, where a PID alone is reused.
type instance struct {
	pid     int
	started int64
}

// proc is a row of the process table.
type proc struct {
	instance
	parent, session int
	ignored         uint64 // bit n-1 is set if it ignores signal n
	zombie          bool
	marks           func() marks // read on first use
}

// marks are what a process inherits from the leader of its tree.
type marks struct {
	token string // from the environment
	brand uint64 // see brand
}

func (i instance) running() bool {
	now, ok := inspect(i.pid)
	return ok && now.instance == i && !now.zombie
}

func (i instance) signal(sig syscall.Signal) {
	if i.running() {
		_ = syscall.Kill(i.pid, sig) // it may have ended just now
	}
}

// outOfReach is true of another user's process, such as one started by sudo.
func (i instance) outOfReach() bool { return errors.Is(syscall.Kill(i.pid, 0), syscall.EPERM) }

// askToEnd sends SIGTERM, and SIGHUP only to what looks like an interactive
// shell, which ends on nothing else. Others would die of the hang-up in the
// middle of handling SIGTERM.
func (p *proc) askToEnd() {
	const shellIgnores = 1<<(syscall.SIGTERM-1) | 1<<(syscall.SIGTTOU-1)
	p.signal(syscall.SIGTERM)
	if p.ignored&shellIgnores != 0 {
		p.signal(syscall.SIGHUP)
	}
	p.signal(syscall.SIGCONT) // a stopped process handles nothing
}

func (id Identity) claims(p *proc) bool {
	if id.Boot != "" && id.Boot != bootID() || p.started < id.Started {
		return false
	}
	if p.instance == (instance{id.PID, id.Started}) {
		return true
	}
	return id.Token != "" && id.marked(p.marks())
}

func (id Identity) marked(m marks) bool { return m.token == id.Token || m.brand == brandOf(id.Token) }

// members returns the live processes of the trees. Those in known stay members
// after the parent that tied them to a tree has gone.
func members(ids []Identity, known map[instance]bool) []*proc {
	if len(ids) == 0 {
		return nil
	}
	return currentTable().members(ids, known)
}

func (t *table) members(ids []Identity, known map[instance]bool) []*proc {
	// This process may itself have been started from inside one of the trees.
	visited := map[*proc]bool{}
	for p := t.byPID[os.Getpid()]; p != nil && !visited[p]; p = t.byPID[p.parent] {
		visited[p] = true
	}
	var alive []*proc
	var visit func(p *proc)
	visit = func(p *proc) {
		if visited[p] {
			return
		}
		visited[p] = true
		if !p.zombie && !p.outOfReach() {
			alive = append(alive, p)
		}
		for _, follower := range t.followers[p.pid] {
			if follower.started >= p.started {
				visit(follower)
			}
		}
	}
	for _, p := range t.byPID {
		if known[p.instance] {
			visit(p)
		}
		for _, id := range ids {
			if !visited[p] && id.claims(p) {
				visit(p)
			}
		}
	}
	return alive
}

// table is one reading of the system's processes.
type table struct {
	begun     time.Time
	byPID     map[int]*proc
	followers map[int][]*proc // by the PID of their parent and of their session's leader
}

// readings lets the callers that wait at the same time share one reading, so
// that stopping many trees at once does not read the table once for each.
var readings struct {
	sync.Mutex
	latest *table
}

func currentTable() *table {
	asked := time.Now()
	readings.Lock()
	defer readings.Unlock()
	if t := readings.latest; t != nil && t.begun.After(asked) {
		return t
	}
	t := &table{begun: time.Now(), byPID: map[int]*proc{}, followers: map[int][]*proc{}}
	for _, p := range processes() {
		p.marks = sync.OnceValue(func() marks { return marksOf(p.pid) })
		t.byPID[p.pid] = &p
		t.followers[p.parent] = append(t.followers[p.parent], &p)
		t.followers[p.session] = append(t.followers[p.session], &p)
	}
	readings.latest = t
	return t
}

// tokenIn finds the token among NUL-separated environment entries.
func tokenIn(environment []byte) string {
	for entry := range bytes.SplitSeq(environment, []byte{0}) {
		if token, ok := bytes.CutPrefix(entry, []byte(tokenPrefix)); ok {
			return string(token)
		}
	}
	return ""
}

// brandOf turns a token into a number that is never zero and too large to
// limit anything.
func brandOf(token string) uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(token))
	return sum.Sum64()>>2 | 1<<62
}
