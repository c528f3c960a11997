package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"caucus/cmd/internal/rig"
)

// The binary starts for every hook, and all of it that is mapped counts as a session's memory.
func TestStartUpStaysWithinItsBudget(t *testing.T) {
	t.Parallel()
	const budget = 500_000
	w := rig.New(t)
	w.Setenv("GODEBUG", "inittrace=1")
	trace, allocated := w.Run("version").Stderr, 0
	w.Unsetenv("GODEBUG")
	for _, match := range regexp.MustCompile(`(\d+) bytes`).FindAllStringSubmatch(trace, -1) {
		size, _ := strconv.Atoi(match[1])
		allocated += size
	}
	if allocated == 0 || allocated > budget {
		t.Errorf("initialisation allocates %d bytes, with a budget of %d:\n%s", allocated, budget, trace)
	}
	if strings.Contains(w.Read(w.Bin, "caucus"), "reflect.Value.MethodByName") {
		t.Error("something looks methods up by name, as text/template does, so the linker keeps every unused one")
	}
}
