package loop

import (
	"context"
	"maps"
	"slices"

	"caucus/roles/crewfile"
	"caucus/worktree"
)

// Report is what the agents have done, and where their work collides.
type Report struct {
	Agents    []AgentReport `json:"agents"`
	Conflicts []Conflict    `json:"conflicts"`
}

// AgentReport is one agent's part of a Report.
type AgentReport struct {
	History

	Name   string          `json:"name"`
	State  State           `json:"state"`
	Branch string          `json:"branch,omitempty"`
	Work   *worktree.Facts `json:"unmerged,omitempty"`
}

// Conflict is a file that several agents edited in one checkout, or that would not merge from their worktrees.
type Conflict struct {
	File    string   `json:"file"`
	Between []string `json:"between"` // agents, or the project's branch
}

// NewReport describes agents, and asks git about those with a worktree.
func NewReport(ctx context.Context, config *crewfile.Config, agents []AgentStatus) Report {
	report, parties := Report{Agents: []AgentReport{}, Conflicts: []Conflict{}}, map[string][]string{}
	repo, _ := worktree.Open(ctx, config.Root) // a crew needs no repository
	var peers []worktree.Peer
	names := map[string]string{} // of the agents, by their trees'
	for _, a := range agents {
		row := AgentReport{History: a.History, Name: a.Name, State: a.State}
		if a.Tree == nil {
			for _, file := range a.History.Edited {
				parties[file] = append(parties[file], a.Name)
			}
		} else if repo != nil {
			if facts, err := repo.Facts(ctx, *a.Tree); err == nil { // gc may have removed it
				row.Branch, row.Work, names[a.Tree.Name] = a.Tree.Branch, &facts, a.Name
				peers = append(peers, worktree.Peer{Tree: *a.Tree, Facts: facts})
			}
		}
		report.Agents = append(report.Agents, row)
	}
	for i, peer := range peers {
		names[""] = peer.Tree.Target
		conflicts, _ := repo.Conflicts(ctx, peer, peers[i+1:]) // `crew merge` would name the fault
		for _, conflict := range conflicts {
			for _, file := range conflict.Files {
				parties[file] = addNew(parties[file], []string{names[peer.Tree.Name], names[conflict.With]}, crewfile.MaxAgents)
			}
		}
	}
	for _, file := range slices.Sorted(maps.Keys(parties)) {
		if len(parties[file]) > 1 {
			report.Conflicts = append(report.Conflicts, Conflict{file, parties[file]})
		}
	}
	return report
}
