package pty

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"
)

// Member is a live process of a tree.
type Member struct {
	PID   int
	Depth int // below its oldest ancestor in the tree
	Args  []string
}

// Self identifies this process.
func Self() Identity { return identify(os.Getpid(), "") }

// StartTime returns when a process began. It reports false if none runs with that PID.
func StartTime(pid int) (time.Time, bool) {
	p, ok := inspect(pid)
	return wallTime(p.started), ok && !p.zombie
}

func olderFirst(a, b *proc) int { return cmp.Or(cmp.Compare(a.started, b.started), a.pid-b.pid) }

// Oldest returns the PID of each tree's oldest live process, or 0. It reads the process table once.
func Oldest(ids []Identity) []int {
	pids, table := make([]int, len(ids)), sync.OnceValue(currentTable)
	for i, id := range ids {
		if id == (Identity{}) {
			continue
		}
		if alive := table().members(ids[i:i+1], nil); len(alive) > 0 {
			pids[i] = slices.MinFunc(alive, olderFirst).pid
		}
	}
	return pids
}

// Members lists the live processes of the given trees, the oldest first and each followed by its children.
func Members(ids []Identity) (listed []Member) {
	alive := members(ids, nil)
	slices.SortFunc(alive, olderFirst)
	var list func(p *proc, depth int)
	list = func(p *proc, depth int) {
		listed = append(listed, Member{p.pid, depth, argsOf(p.pid)})
		for _, child := range alive {
			if child.parent == p.pid {
				list(child, depth+1)
			}
		}
	}
	for _, p := range alive {
		if !slices.ContainsFunc(alive, func(parent *proc) bool { return parent.pid == p.parent }) {
			list(p, 0)
		}
	}
	return listed
}
