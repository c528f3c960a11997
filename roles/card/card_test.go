package card

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caucus/roles/backend"
)

func folderWith(t testing.TB, file, text string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "gemini-worker")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func mustLoad(t *testing.T, text string) *Card {
	t.Helper()
	c, err := Load(folderWith(t, File, text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestBuiltInWorkersCannotWriteUntilTheCardAllowsIt(t *testing.T) {
	for _, worker := range BuiltIn() {
		dir := filepath.Join(t.TempDir(), worker.Name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		} else if _, err := worker.Seed(dir); err != nil {
			t.Fatal(err)
		}
		c, err := Load(dir)
		if err != nil {
			t.Fatal(err)
		}
		role := c.Role(ReadOnly)
		if _, refused := c.Grant(Write); refused == nil || c.Unrestricted() || role.CLI != worker.CLI || role.Model != "" || role.CanWrite() || role.Has(backend.ToolBash) {
			t.Errorf("%s: %+v", worker.Name, role)
		}
	}
}

func TestCrewmatesStockCardIsHeldToReadingAndAnEditedOneRunsAsWritten(t *testing.T) {
	const stock = `{"model": "gemini", "headlessFlag": "-p", "cliCommand": ["gemini", "-p", "{prompt}", "--approval-mode", "auto_edit", "--skip-trust"]}`
	if c := mustLoad(t, stock); c.Unrestricted() || c.Role(ReadOnly).CLI != backend.Gemini {
		t.Errorf("%+v", c.Role(ReadOnly))
	}
	if c := mustLoad(t, strings.Replace(stock, "auto_edit", "yolo", 1)); !c.Unrestricted() || !slices.Contains(c.Role(ReadOnly).Command, "yolo") {
		t.Errorf("%+v", c.Role(ReadOnly))
	}
}

func TestAnotherWorkersCommandRunsAsWrittenEvenIfItIsAStockOne(t *testing.T) {
	if c := mustLoad(t, `{"cliCommand": ["codex", "exec", "--skip-git-repo-check", "{prompt}"]}`); !c.Unrestricted() {
		t.Errorf("%+v", c.Role(ReadOnly))
	}
}

func TestACopyOfABuiltInCardFollowsItsOwnSettings(t *testing.T) {
	c := mustLoad(t, `{"agent_cli": "codex", "model": "big", "cliCommand": ["caucus", "mesh", "run", "codex-worker", "--", "{prompt}"]}`)
	if role := c.Role(ReadOnly); c.Unrestricted() || role.CLI != backend.Codex || role.Model != "big" {
		t.Errorf("%+v", role)
	}
}

func TestAReadOnlyTaskSkipsTheLevelsThatCannotBeHeld(t *testing.T) {
	c := mustLoad(t, `{"agent_cli": "Codex", "model": "big", "permissions": {"allowed_modes": ["Write"]}, "fallback": [{"type": "kimi"}, {"agent_cli": "claude"}]}`)
	if mode, _ := c.Grant(""); mode != ReadOnly {
		t.Errorf("the default is %s", mode)
	}
	if role := c.Role(ReadOnly); role.Levels() != 2 || role.LevelLabel(1) != "fallback-2" || role.Model != "big" || role.AtLevel(1).Model != "" {
		t.Errorf("%+v", role)
	}
	if role := c.Role(Write); role.Levels() != 3 || !role.CanWrite() || role.Mode == backend.ModeBypass {
		t.Errorf("%+v", role)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"cliCommand\": [\"a\",]}":                    "agent-card.json:2: this is not JSON",
		"{\n\n\"cliCommand\": \"echo hi\"}":               "agent-card.json:3: cliCommand cannot be this string",
		`{}`:                                              "names nothing to run",
		`{"cliCommand": ["{prompt}"]}`:                    "a program's name",
		`{"agent_cli": "nobody"}`:                         "unknown agent CLI",
		`{"permissions": {"allowed_modes": ["yolo"]}}`:    "unknown mode",
		`{"cliCommand": ["a"], "env": {"A=B": ""}}`:       "variable's name",
		`{"cliCommand": ["a"], "fallback": [{"type":1}]}`: "fallback.type",
		strings.Repeat("[", 100_000):                      "exceeded max depth",
		strings.Repeat(" ", 2<<20):                        "limit of 1 MiB",
	} {
		if _, err := Load(folderWith(t, File, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
	for _, size := range []string{"0", "2.5", `"many"`, "1e30"} {
		if _, err := LoadConfig(folderWith(t, ConfigFile, `{"poolSize": `+size+`}`)); err == nil {
			t.Errorf("a pool of %s was accepted", size)
		}
	}
}

func TestSettingsAsPeopleSaveThemReadTheSame(t *testing.T) {
	for _, text := range []string{"\ufeff{\r\n\"poolSize\": 4\r\n}", `{"PoolSize": 4.0, "timeoutMs": 3e5}`, `{"poolSize": "4", "timeoutMs": null, "extra": 1}`} {
		if config, err := LoadConfig(folderWith(t, ConfigFile, text)); err != nil || config.PoolSize != 4 || config.TimeoutMs != 300_000 {
			t.Errorf("%q: %+v, %v", text, config, err)
		}
	}
}

func FuzzACardNeverGrantsWriteUnasked(f *testing.F) {
	f.Add(`{"agent_cli": "codex", "permissions": {"allowed_modes": ["write"]}, "fallback": [{"command": "a 'b c'", "timeout": 5}, {"type": "kimi"}]}`)
	f.Add(`{"cliCommand": ["echo", "{prompt}"], "env": {"A": "$B"}}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(dir, File), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(dir)
		if err != nil {
			return
		}
		mode, _ := c.Grant("")
		role := c.Role(mode)
		for n := range role.Levels() {
			if level := role.AtLevel(n); !c.mayWrite() && (level.CanWrite() || mode != "" && unconfined(level)) {
				t.Errorf("level %d can write: %+v", n, level)
			}
		}
	})
}
