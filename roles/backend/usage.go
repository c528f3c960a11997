package backend

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"os"
)

// Usage is what a conversation has consumed. A zero field is unknown.
type Usage struct {
	InputTokens   int64   `json:"input_tokens"`
	OutputTokens  int64   `json:"output_tokens"`
	ContextTokens int64   `json:"context_tokens"`
	ContextWindow int64   `json:"context_window"`
	CostUSD       float64 `json:"cost_usd,omitempty"`
}

// ContextPercent is how full the context is, or 0 when that is unknown.
func (u Usage) ContextPercent() int {
	if u.ContextWindow == 0 {
		return 0
	}
	return int((u.ContextTokens*100 + u.ContextWindow - 1) / u.ContextWindow)
}

// Merge returns u with the fields that newer knows.
func (u Usage) Merge(newer Usage) Usage {
	return Usage{
		InputTokens:   cmp.Or(newer.InputTokens, u.InputTokens),
		OutputTokens:  cmp.Or(newer.OutputTokens, u.OutputTokens),
		ContextTokens: cmp.Or(newer.ContextTokens, u.ContextTokens),
		ContextWindow: cmp.Or(newer.ContextWindow, u.ContextWindow),
		CostUSD:       cmp.Or(newer.CostUSD, u.CostUSD),
	}
}

// Tally is the running Usage of one transcript.
type Tally struct {
	Usage

	lastMessage string // a message that spans several lines counts once
	offset      int64
}

// Read adds the whole lines that the transcript has gained since the last call.
func (t *Tally) Read(meter func(*Tally, []byte), transcript string) error {
	file, err := os.Open(transcript)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewReader(io.NewSectionReader(file, t.offset, math.MaxInt64-t.offset))
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		t.offset += int64(len(line))
		meter(t, line)
	}
}

// Add returns the usage of u's runs and one more.
func (u Usage) Add(run Usage) Usage {
	run.InputTokens, run.OutputTokens, run.CostUSD = u.InputTokens+run.InputTokens, u.OutputTokens+run.OutputTokens, u.CostUSD+run.CostUSD
	return run
}
