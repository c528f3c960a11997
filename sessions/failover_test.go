package sessions

import (
	"testing"
	"time"
)

func TestALimitWithNoResetTimeIsTriedAgainEverMoreSeldom(t *testing.T) {
	var r refusals
	now := time.Now()
	for _, minutes := range []time.Duration{5, 10, 20, 40, 80, 160} {
		r.count(StatusLimited, now)
		if at, ok := r.nextTry(time.Time{}); !ok || at.Sub(now) != minutes*time.Minute {
			t.Fatalf("want %d minutes, got %s, %t", minutes, at.Sub(now), ok)
		}
	}
	r.count(StatusLimited, now)
	if _, ok := r.nextTry(time.Time{}); ok {
		t.Error("an empty quota is tried for ever")
	}
	r.count(StatusDone, now)
	r.count(StatusLimited, now)
	if at, _ := r.nextTry(time.Time{}); at.Sub(now) != 5*time.Minute {
		t.Errorf("after a success, got %s", at.Sub(now))
	}
}

func TestAResetTimeThatHasPassedIsNotTriedInATightLoop(t *testing.T) {
	var r refusals
	now := time.Now()
	for _, seconds := range []time.Duration{0, 5, 10, 20, 40, 80, 160, 320, 320} {
		r.count(StatusLimited, now)
		if at, ok := r.nextTry(now); !ok || at.Sub(now) != seconds*time.Second {
			t.Fatalf("want %d s, got %s, %t", seconds, at.Sub(now), ok)
		}
	}
}
