package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var buildDir string

// Main runs a package's tests and removes the binary that they built.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "caucus-build"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// build compiles caucus, with the race detector if the tests have it.
var build = sync.OnceValues(func() (string, error) {
	if buildDir == "" {
		return "", errors.New("this package's TestMain must call rig.Main")
	}
	binary := filepath.Join(buildDir, "caucus")
	args := []string{"build", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "caucus/cmd/caucus")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building caucus: %w\n%s", err, out)
	}
	return binary, visitSources()
})

// visitSources lists the module's folders. The go command reuses a test's result
// until something that the test opened changes, and cannot see what a build read.
func visitSources() error {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	return filepath.WalkDir(filepath.Dir(string(goMod)), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}
