package roles

import (
	"testing"
	"time"

	"caucus/roles/backend"
)

func TestALevelGetsNoKeyThatWasMeantForAnother(t *testing.T) {
	role := Role{
		CLI: backend.Claude, Model: "big", Timeout: time.Minute,
		Env: map[string]string{"ANTHROPIC_API_KEY": "${TEAM_KEY}", "ANTHROPIC_MODEL": "opus", "COLOUR": "${UNSET:-red}"},
		Fallback: []Level{
			{Env: map[string]string{"ANTHROPIC_MODEL": "sonnet", "ONLY_HERE": "1"}},
			{Env: map[string]string{"ANTHROPIC_BASE_URL": "http://other.test"}},
			{CLI: backend.Codex},
			{CLI: backend.Codex, Env: map[string]string{"CODEX_PROVIDER": "other"}},
			{CLI: backend.CodexLegacy, Env: map[string]string{"CODEX_BASE_URL": "http://other.test", "OPENAI_API_KEY": "${TEAM_KEY}"}},
			{Command: []string{"notify"}},
		},
	}
	users := []string{"TEAM_KEY=team", "ANTHROPIC_AUTH_TOKEN=token", "OPENAI_API_KEY=openai"}
	names := []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_MODEL", "OPENAI_API_KEY", "ONLY_HERE", "COLOUR"}
	for level, want := range []string{
		"big,team,token,opus,openai,,red",
		"big,team,token,sonnet,openai,1,red",
		",,,,openai,,red",
		",,,,openai,,red",
		",,,,,,red",
		",,,,team,,red",
		",,,,,,red",
	} {
		at := role.AtLevel(level)
		got := at.Model
		for _, name := range names {
			got += "," + backend.Getenv(at.Environment(users), name)
		}
		if got != want || at.Timeout != time.Minute {
			t.Errorf("level %d has %s and a timeout of %s, want %s", level, got, at.Timeout, want)
		}
	}
}

func TestOneProgramsKeyDoesNotFollowToAnother(t *testing.T) {
	role := Role{CLI: backend.Plain, Command: []string{"one"}, Env: map[string]string{"ONE_API_KEY": "key"}, Fallback: []Level{{}, {Command: []string{"two"}}}}
	for level, want := range []string{"key", "key", ""} {
		if got := backend.Getenv(role.AtLevel(level).Environment(nil), "ONE_API_KEY"); got != want {
			t.Errorf("level %d has the key %q", level, got)
		}
	}
}
