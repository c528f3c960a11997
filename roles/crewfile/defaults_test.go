package crewfile

import (
	"testing"
	"time"
)

func TestEveryLevelHasATimeoutUnasked(t *testing.T) {
	config, problems := load(t, "crew.yaml", "agents: [{name: A, prompt: p.md, fallback: [{type: codex}]}]")
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	for level := range 2 {
		if got := config.Agents[0].AtLevel(level).Timeout; got != 10*time.Minute {
			t.Errorf("level %d has a timeout of %s", level, got)
		}
	}
}
