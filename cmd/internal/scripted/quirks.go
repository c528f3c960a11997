package scripted

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// quirks are the ways that real CLIs get in a prompt's way. A model's name lists them, as in "seed=7,deaf=300,dialogs=10".
type quirks struct {
	deaf      int  // the most milliseconds for which Enter is swallowed after a paste
	deafAll   bool // it always is
	dialogs   int  // the percentage of pastes that a dialog follows at once
	distrusts bool // it opens with a trust dialog
	hookless  bool
	random    *rand.Rand
}

func quirksOf(model string) quirks {
	values := map[string]int{}
	for item := range strings.SplitSeq(model, ",") {
		name, value, valued := strings.Cut(item, "=")
		if values[name], _ = strconv.Atoi(value); !valued {
			values[name] = 1
		}
	}
	return quirks{
		deaf: values["deaf"], deafAll: values["stuck"] > 0, dialogs: values["dialogs"], distrusts: values["distrusts"] > 0, hookless: values["hookless"] > 0,
		random: rand.New(rand.NewPCG(uint64(values["seed"]), 0)),
	}
}

func (q quirks) roll(percent int) bool { return q.random.IntN(100) < percent }

func (q quirks) deafness() time.Duration {
	if q.deafAll {
		return time.Hour
	}
	return time.Duration(q.random.IntN(q.deaf+1)) * time.Millisecond
}
