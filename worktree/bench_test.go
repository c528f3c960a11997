package worktree

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// settle lets git trust its file times, as it does in any checkout that has been in use for a second.
const settle = "sleep 1; git status\n"

func largeProject(b *testing.B) project {
	p, dir := project{TB: b}, b.TempDir()
	for i := range 20000 {
		path := filepath.Join(dir, fmt.Sprint("dir", i/100), fmt.Sprint("file", i))
		p.ok(os.MkdirAll(filepath.Dir(path), 0o700))
		p.ok(os.WriteFile(path, fmt.Appendf(nil, "%01000d\n", i), 0o600))
	}
	p.ok(Init(b.Context(), dir))
	sh(b, dir, "git repack -adq; "+settle)
	return open(b, dir)
}

// BenchmarkLargeRepository works on 20,000 files.
func BenchmarkLargeRepository(b *testing.B) {
	p := largeProject(b)
	b.Run("create", func(b *testing.B) {
		p := project{b, p.Repo}
		var plain time.Duration
		for i := 0; b.Loop(); i++ {
			b.StopTimer()
			began := time.Now()
			p.user(fmt.Sprintf("git worktree add -b plain%d .caucus/plain/%[1]d", i))
			plain += time.Since(began)
			b.StartTimer()
			p.worker(fmt.Sprint("w", i), "")
		}
		b.ReportMetric(b.Elapsed().Seconds()/plain.Seconds(), "x-git-worktree-add")
	})
	tree := p.worker("busy", settle+"echo 1 >one; commit one; echo 2 >>dir0/file0; echo 3 >three")
	b.Run("facts", func(b *testing.B) {
		for b.Loop() {
			project{b, p.Repo}.facts(tree)
		}
	})
	b.Run("merge and undo", func(b *testing.B) {
		p := project{b, p.Repo}
		for b.Loop() {
			p.merges(tree)
			_, err := p.UndoMerge(b.Context())
			p.ok(err)
		}
	})
}
