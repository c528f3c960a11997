package pty

import (
	"cmp"
	"os"
	"slices"
)

// Member is a live process of a tree.
type Member struct {
	PID   int
	Depth int // below its oldest ancestor in the tree
	Args  []string
}

// Self identifies this process.
func Self() Identity { return identify(os.Getpid(), "") }

// Members lists the live processes of the given trees, the oldest first and each followed by its children.
func Members(ids []Identity) (listed []Member) {
	alive := members(ids, nil)
	slices.SortFunc(alive, func(a, b *proc) int { return cmp.Or(cmp.Compare(a.started, b.started), a.pid-b.pid) })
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
