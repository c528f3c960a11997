package loop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"caucus/pty"
)

func TestSuspicion(t *testing.T) {
	const limit = time.Minute
	for _, test := range []struct {
		repeats           int
		silent, unchanged time.Duration
		want              string
	}{
		{9, 0, 0, ""}, {10, 0, 0, "it printed"}, {0, limit, limit, "no output"},
		{0, 5 * limit, 0, ""}, {0, 0, limit, ""}, {0, 0, 2 * limit, "output, but"},
	} {
		got := suspicion(slices.Repeat([]string{"again"}, test.repeats), test.silent, test.unchanged, limit)
		if !strings.HasPrefix(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestOurOwnFilesAreNoProgress(t *testing.T) {
	root, since := t.TempDir(), time.Now().Add(-time.Hour)
	write := func(path string) {
		path = filepath.Join(root, path)
		long := since.Add(-time.Hour)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, nil, 0o600) != nil || os.Chtimes(root, long, long) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for _, path := range []string{".crew/run/A.json", "out/A.log", ".git/index", "main.go"} {
		if write(path); changedSince(root, filepath.Join(root, "out"), since) != (path == "main.go") {
			t.Errorf("wrong after %s", path)
		}
	}
}

func TestABuildIsKnownByItsProgram(t *testing.T) {
	for line, want := range map[string]bool{"/usr/bin/go test ./...": true, "python3 -m pytest": true, "sleep 600": false, "claude --print --verbose go": false} {
		if isBuilding(pty.Member{Args: strings.Fields(line)}) != want {
			t.Errorf("%s: want %t", line, want)
		}
	}
}
