package fallback

import (
	"slices"
	"testing"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
)

func TestBackoffDoublesUpToItsCaps(t *testing.T) {
	for interval, want := range map[time.Duration][]time.Duration{
		1:  {1, 2, 4, 8, 16, 32, 64, 64},
		10: {10, 20, 40, 80, 160, 300, 300, 300},
	} {
		chain := Chain{Role: roles.Role{MaxRestarts: 9}, Interval: interval * time.Second}
		var got []time.Duration
		for pause, ok := chain.Fail(backend.FailureOther); ok; pause, ok = chain.Fail(backend.FailureOther) {
			got = append(got, pause/time.Second)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestChainMovesOnAtOnceOnlyWhenARetryCannotHelp(t *testing.T) {
	chain := Chain{Role: roles.Role{MaxRestarts: 2, Fallback: make([]roles.Level, 3)}, Interval: time.Second}
	for i, step := range []struct {
		class backend.FailureClass // "" for a success
		level int
		ok    bool
	}{
		{backend.FailureOther, 0, true}, {"", 0, true}, {backend.FailureOther, 0, true}, {backend.FailureOther, 1, true},
		{"", 1, true}, {backend.FailureLimit, 2, true}, {backend.FailureAuth, 3, true}, {backend.FailureLimit, 3, false},
	} {
		before, pause, ok := chain.Level, time.Duration(0), true
		if step.class == "" {
			chain.Succeed()
		} else {
			pause, ok = chain.Fail(step.class)
		}
		if chain.Level != step.level || ok != step.ok || chain.Level != before && pause != 0 {
			t.Fatalf("step %d: level %d after %s, ok %t", i, chain.Level, pause, ok)
		}
	}
}

func TestAPanelWithNowhereToGoIsLeftAsItIs(t *testing.T) {
	chained := roles.Role{Fallback: make([]roles.Level, 1)}
	for _, trouble := range []sessions.Trouble{{Class: backend.FailureOther}, {Role: chained, Level: 1, Class: backend.FailureLimit}} {
		if retry, ok := ForPanels(trouble); ok {
			t.Errorf("%+v gave %+v", trouble, retry)
		}
	}
}
