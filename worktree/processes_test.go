package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
)

// sharedRepository tells a copy of the test binary where to work.
const sharedRepository = "CAUCUS_TEST_REPOSITORY"

func TestSeveralProcessesCreateMergeAndRemoveAtOnce(t *testing.T) {
	const processes, workers = 3, 3
	if root := os.Getenv(sharedRepository); root != "" {
		for i := range workers {
			name := fmt.Sprintf("w%d-%d", os.Getpid(), i)
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := open(t, root)
				tree := p.worker(name, "echo 1 >"+name)
				result, err := p.Merge(t.Context(), tree, MergeOptions{Check: script("test -f " + name)})
				if err != nil || !result.Merged {
					t.Fatalf("%+v, %v", result, err)
				}
				p.remove(tree)
			})
		}
		return
	}
	p := newProject(t)
	var group sync.WaitGroup
	for range processes {
		group.Go(func() {
			cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), sharedRepository+"="+p.Root)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	group.Wait()
	p.expect(p.Root, "git ls-files 'w*' | grep -c .; git status --porcelain; git branch; git fsck --no-dangling", fmt.Sprint(processes*workers, "\n* main"))
}
