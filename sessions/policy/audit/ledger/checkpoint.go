package ledger

import (
	"encoding/json"
	"errors"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	checkpointName = "20060102T150405Z.json"
	maxCheckpoints = 10
)

// checkpoints is a folder of copies of a ledger, with their manifest beside it.
type checkpoints struct {
	dir      string
	taken    []time.Time // oldest first
	manifest manifest
}

type manifest struct {
	CreatedAt   string   `json:"created_at"`
	Inventory   string   `json:"inventory"`
	Checkpoints []string `json:"checkpoints"`
	Version     int      `json:"version"`
}

func openCheckpoints(stateDir, inventory string) (*checkpoints, error) {
	c := &checkpoints{dir: filepath.Join(stateDir, "checkpoints")}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	removeStaged(c.dir, func(name string) bool { return strings.HasSuffix(name, "Z.json") })
	c.manifest.CreatedAt = time.Now().UTC().Format(time.RFC3339)
	data, _ := os.ReadFile(c.manifestPath())
	_ = json.Unmarshal(data, &c.manifest) // only its date matters; the folder says the rest
	c.manifest.Inventory, c.manifest.Version = inventory, 1
	entries, err := os.ReadDir(c.dir)
	for _, entry := range entries {
		if at, err := time.Parse(checkpointName, entry.Name()); err == nil {
			c.taken = append(c.taken, at)
		}
	}
	return c, err
}

func (c *checkpoints) manifestPath() string { return filepath.Join(c.dir, "..", "manifest.json") }

func (c *checkpoints) path(at time.Time) string {
	return filepath.Join(c.dir, at.Format(checkpointName))
}

// take writes a checkpoint, and returns its path.
func (c *checkpoints) take(rows iter.Seq[string]) (string, error) {
	at := time.Now().UTC().Truncate(time.Second)
	if n := len(c.taken); n > 0 && !at.After(c.taken[n-1]) {
		at = c.taken[n-1].Add(time.Second)
	}
	if err := write(c.path(at), rows, checkpointEnd); err != nil {
		return "", err
	}
	c.taken = append(c.taken, at)
	var err error
	for len(c.taken) > maxCheckpoints {
		i := leastMissed(c.taken)
		err = errors.Join(err, os.RemoveAll(c.path(c.taken[i])))
		c.taken = slices.Delete(c.taken, i, i+1)
	}
	c.manifest.Checkpoints = nil
	for _, at := range c.taken {
		c.manifest.Checkpoints = append(c.manifest.Checkpoints, c.path(at))
	}
	data, _ := json.MarshalIndent(c.manifest, "", "  ") // it always encodes
	return c.path(at), errors.Join(err, renameio.WriteFile(c.manifestPath(), append(data, '\n'), 0o600))
}

// leastMissed picks the checkpoint whose loss leaves the smallest gap for its age. The first and the last two stay.
func leastMissed(taken []time.Time) (least int) {
	newest, smallest := taken[len(taken)-1], math.Inf(1)
	for i := 1; i < len(taken)-2; i++ {
		if gap := taken[i+1].Sub(taken[i-1]).Seconds() / newest.Sub(taken[i]).Seconds(); gap < smallest {
			least, smallest = i, gap
		}
	}
	return least
}
