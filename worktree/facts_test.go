package worktree

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestFactsAndDiffIncludeUncommittedWork(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", `git mv a moved; echo 21 >>moved; commit 'commit a move'; git rm -q b; commit 'Drop b'
		echo more >>d/c; printf '\0\1' >':bin'; printf '1\n2\n' >'新	file'; echo secret >.env`)
	want := []FileChange{
		{Path: ":bin", Status: Added, Binary: true},
		{Path: "b", Status: Deleted, Deleted: 1},
		{Path: "d/c", Status: Modified, Added: 1},
		{Path: "moved", OldPath: "a", Status: Renamed, Added: 1},
		{Path: "新\tfile", Status: Added, Added: 2},
	}
	for range 2 { // the second time it has been removed
		facts := p.facts(tree)
		if !slices.Equal(facts.Files, want) || facts.Added != 4 || facts.Deleted != 1 || !facts.Dirty ||
			len(facts.Commits) != 2 || facts.Commits[1].Subject != "commit a move" {
			t.Errorf("%+v", facts)
		}
		diff, err := p.Diff(t.Context(), tree)
		p.ok(err)
		if !slices.Equal(diff.Files, want) || !strings.HasPrefix(diff.Patch, "diff --git a/:bin b/:bin\n") ||
			!strings.HasSuffix(diff.Patch, "+1\n+2\n") || !strings.Contains(diff.Patch, "新") || strings.Contains(diff.Patch, "\x1b") {
			t.Errorf("%+v", diff)
		}
		p.remove(tree)
	}
}

func TestFactsShowOnlyTheWorkersOwnUnmergedWork(t *testing.T) {
	for name, c := range map[string]struct{ user, worker string }{
		"target moved":     {"echo u >u; commit user", ""},
		"target rewritten": {"git reset -q --hard HEAD~; echo u >u; commit user", ""},
		"target deleted":   {"git branch -m trunk; echo u >u; commit user", "git merge -q trunk"},
		"worker merged":    {"echo u >u; commit user", "git merge -q main"},
		"worker rebased":   {"echo u >u; commit user", "git rebase -q main"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProjectFrom(t, emptyRepository+firstCommit+"echo 2 >second; commit second")
			tree := p.worker("w", "echo 1 >one; commit one")
			p.user(c.user)
			sh(t, tree.Path, c.worker)
			facts := p.facts(tree)
			if !slices.Equal(touched(facts.Files), []string{"one"}) || facts.Dirty || facts.Commits[len(facts.Commits)-1].Subject != "one" {
				t.Errorf("%+v", facts)
			}
		})
	}
}

func TestFactsStartAfreshAfterAMerge(t *testing.T) {
	p := newProject(t)
	tree := p.worker("w", "echo 1 >one; commit one; echo 2 >two")
	p.merges(tree)
	if text, _ := json.Marshal(p.facts(tree)); string(text) != `{"commits":[],"files":[],"added":0,"deleted":0,"dirty":false}` {
		t.Errorf("%s", text)
	}
	sh(t, tree.Path, "echo 3 >>two")
	if facts := p.facts(tree); !slices.Equal(facts.Files, []FileChange{{Path: "two", Status: Modified, Added: 1}}) {
		t.Errorf("%+v", facts)
	}
	p.merges(tree)
	p.expect(p.Root, "cat two", "2\n3")
}

// edit is a script that replaces one line of the file a.
func edit(line int, text string) string {
	return fmt.Sprintf("sed '%ds/.*/%s/' a >edited; mv edited a\n", line, text)
}

func TestConflictsWithPeersAndTheTarget(t *testing.T) {
	withAndWithoutMergeTree(t, func(p project) {
		var peers []Peer
		for _, w := range [][2]string{
			{"self", edit(1, "self") + "echo self >b; echo file >x"},
			{"same-line", edit(1, "peer") + "commit peer"},
			{"other-line", edit(20, "peer")},
			{"other-file", "echo peer >d/c"},
			{"deleter", "rm b"},
		} {
			tree := p.worker(w[0], w[1])
			peers = append(peers, Peer{tree, p.facts(tree)})
		}
		peers[4].Facts.state = state{} // as after a trip through JSON
		p.user("echo user >b; commit user")
		want := []Conflict{{"", []string{"b"}}, {"same-line", []string{"a"}}, {"deleter", []string{"b"}}}
		if !p.hasMergeTree() {
			want = slices.Insert(want, 2, Conflict{"other-line", []string{"a"}})
		}
		got, err := p.Conflicts(p.Context(), peers[0], peers)
		p.ok(err)
		if !reflect.DeepEqual(got, want) {
			p.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestOverlapSeesRenamesAndFilesAgainstFolders(t *testing.T) {
	a := []FileChange{{Path: "new", OldPath: "old"}, {Path: "x"}, {Path: "y/1"}, {Path: "z/1"}}
	b := []FileChange{{Path: "old"}, {Path: "x/1"}, {Path: "y"}, {Path: "z/2"}}
	if got := overlap(a, b); !slices.Equal(got, []string{"old", "x", "y"}) {
		t.Error(got)
	}
}
