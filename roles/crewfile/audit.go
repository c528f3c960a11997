package crewfile

import (
	"fmt"
	"path/filepath"
	"time"
)

// Audit is the audit section. Its paths are absolute.
type Audit struct {
	Inventory         string
	CheckpointEvery   int
	CompletionCommand string // a script for bash
	ReportCommand     string // a script for bash
	RowBackoff        bool
	Backoff           time.Duration
	MaxFailures       int
	Verify            []string
}

func (c *Config) defaultInventory() string {
	return filepath.Join(c.Folder(), "state", "audit-results.json")
}

func (c *Config) defaultAudit() *Audit {
	return &Audit{Inventory: c.defaultInventory(), CheckpointEvery: 10, RowBackoff: true, Backoff: 600 * time.Second, MaxFailures: 3}
}

func (c *Config) auditFields(d *Document, a *Audit) Fields {
	return Fields{
		"inventory":          c.pathField(d, &a.Inventory),
		"checkpoint_every":   d.Int(&a.CheckpointEvery, 0, 1<<30),
		"completion_command": c.pathField(d, &a.CompletionCommand),
		"report_command":     c.pathField(d, &a.ReportCommand),
		"enable_row_backoff": d.Bool(&a.RowBackoff),
		"backoff":            d.Seconds(&a.Backoff),
		"max_failures":       d.Int(&a.MaxFailures, 1, 1000),
		"verify":             d.Command(&a.Verify),
	}
}

func (c *Config) auditPowers(p *powers) {
	a := c.Audit
	p.note(a.Inventory != c.defaultInventory(), fmt.Sprintf("the audit rewrites %q", c.fromRoot(a.Inventory)))
	p.note(a.CompletionCommand != "", fmt.Sprintf("the audit's gate runs %q", c.fromRoot(a.CompletionCommand)))
	p.note(a.ReportCommand != "", fmt.Sprintf("the audit's report runs %q", c.fromRoot(a.ReportCommand)))
	p.note(a.Verify != nil, fmt.Sprintf("each row runs %q", a.Verify))
}
