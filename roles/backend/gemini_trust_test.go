package backend

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestGeminiTakesVariablesOnlyFromATrustedFolder(t *testing.T) {
	home := t.TempDir()
	for path, text := range map[string]string{
		".env":                        "USERS=1",
		".gemini/trustedFolders.json": fmt.Sprintf(`{%q: "TRUST_PARENT", %q: "DO_NOT_TRUST"}`, home+"/own/a", home+"/own/vendor"),
		"clone/.env":                  "\ufeffA=1\rexport B = http://x/?y=1\r\nC: 3\nA=2\nSET=4\nGEMINI_API_KEY=5",
		"clone/sub/file":              "",
		"clone/own/.gemini/.env":      "D=1",
		"venv/.env/file":              "",
		"own/.env":                    "E=1",
		"own/vendor/file":             "",
		"owner/.env":                  "F=1",
	} {
		path = filepath.Join(home, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range map[string][]string{
		"": nil, "clone/sub": {"A=", "B=", "http=", "C="}, "clone/own": {"D="}, "venv": nil, "own": nil, "own/vendor": {"E="}, "owner": {"F="},
	} {
		launch := Launch{Dir: filepath.Join(home, dir), Env: []string{"SET=0"}}
		if got, err := geminiBlanks(launch, home); err != nil || !slices.Equal(got, want) {
			t.Errorf("in %q: got %q, %v; want %q", dir, got, err, want)
		}
		launch.TrustedRoot = launch.Dir
		if got, _ := geminiBlanks(launch, home); got != nil {
			t.Errorf("in %q, trusted: got %q", dir, got)
		}
	}
}
