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

// copies is a folder of copies of a ledger, named for their times and thinned with age.
type copies struct {
	dir   string
	taken []time.Time // oldest first
}

func openCopies(dir string) *copies {
	c := &copies{dir: dir}
	removeStaged(dir, func(name string) bool { return strings.HasSuffix(name, "Z.json") })
	entries, _ := os.ReadDir(dir) // the first copy makes it
	for _, entry := range entries {
		if at, err := time.Parse(checkpointName, entry.Name()); err == nil {
			c.taken = append(c.taken, at)
		}
	}
	return c
}

func (c *copies) path(at time.Time) string { return filepath.Join(c.dir, at.Format(checkpointName)) }

// add has save write a copy, and returns its path.
func (c *copies) add(save func(path string) error) (string, error) {
	at := time.Now().UTC().Truncate(time.Second)
	if n := len(c.taken); n > 0 && !at.After(c.taken[n-1]) {
		at = c.taken[n-1].Add(time.Second)
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return "", err
	} else if err := save(c.path(at)); err != nil {
		return "", err
	}
	c.taken = append(c.taken, at)
	var err error
	for len(c.taken) > maxCheckpoints {
		i := leastMissed(c.taken)
		err = errors.Join(err, os.RemoveAll(c.path(c.taken[i])))
		c.taken = slices.Delete(c.taken, i, i+1)
	}
	return c.path(at), err
}

// addRows adds a copy that rolls the ledger back when it is copied over it.
func (c *copies) addRows(rows iter.Seq[string]) (string, error) {
	return c.add(func(path string) error { return write(path, rows, checkpointEnd) })
}

// checkpoints are the regular copies, with their manifest beside the folder.
type checkpoints struct {
	*copies

	manifest manifest
}

type manifest struct {
	CreatedAt   string   `json:"created_at"`
	Inventory   string   `json:"inventory"`
	Checkpoints []string `json:"checkpoints"`
	Version     int      `json:"version"`
}

func openCheckpoints(stateDir, inventory string) (*checkpoints, error) {
	c := &checkpoints{copies: openCopies(filepath.Join(stateDir, "checkpoints"))}
	c.manifest.CreatedAt = time.Now().UTC().Format(time.RFC3339)
	data, _ := os.ReadFile(c.manifestPath())
	_ = json.Unmarshal(data, &c.manifest) // only its date matters; the folder says the rest
	c.manifest.Inventory, c.manifest.Version = inventory, 1
	return c, os.MkdirAll(c.dir, 0o700)
}

func (c *checkpoints) manifestPath() string { return filepath.Join(c.dir, "..", "manifest.json") }

func (c *checkpoints) take(rows iter.Seq[string]) error {
	if _, err := c.addRows(rows); err != nil {
		return err
	}
	c.manifest.Checkpoints = nil
	for _, at := range c.taken {
		c.manifest.Checkpoints = append(c.manifest.Checkpoints, c.path(at))
	}
	data, _ := json.MarshalIndent(c.manifest, "", "  ") // it always encodes
	return renameio.WriteFile(c.manifestPath(), append(data, '\n'), 0o600)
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
