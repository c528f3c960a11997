package contexts

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"caucus/sessions/policy/mesh/mailbox"
)

// Transcript returns a prompt with the turns before it, for an agent that does not remember them.
func Transcript(earlier []Turn, prompt string) string {
	if len(earlier) == 0 {
		return prompt
	}
	var text strings.Builder
	fmt.Fprintf(&text, "This is turn %d of a conversation. The earlier turns come first.\n\n", len(earlier)+1)
	for i, turn := range earlier {
		fmt.Fprintf(&text, "Turn %d:\nUser: %s\nYou: %s\n\n", i+1, turn.Prompt, turn.Response)
	}
	return text.String() + "Current turn:\nUser: " + prompt
}

// SizeWarning returns what to say when a prompt takes the transcript past 50,000, 100,000 or 200,000 bytes.
func SizeWarning(id mailbox.ContextID, earlier []Turn, prompt string) (warning string, due bool) {
	size, before := len(Transcript(earlier, prompt)), 0
	if last := len(earlier) - 1; last >= 0 {
		before = len(Transcript(earlier[:last], earlier[last].Prompt))
	}
	for _, mark := range []int{200, 100, 50} {
		if before < mark*1000 && size >= mark*1000 {
			return fmt.Sprintf("context %s has passed %dK bytes (now %dKB), and every turn pays for all of it; consider a new context", id, mark, size/1000), true
		}
	}
	return "", false
}

// Summary is a context's row in a list.
type Summary struct {
	Agent     string            `json:"agent"`
	ID        mailbox.ContextID `json:"contextId"`
	Turns     int               `json:"turnCount"`
	Idle      mailbox.Millis    `json:"ageMs"`
	LastUsed  mailbox.Time      `json:"lastUsed"`
	OwnerHint *string           `json:"ownerHint"`
	Bytes     int64             `json:"totalBytes"`
	Holder    *int              `json:"affinityPid"`
	Expired   bool              `json:"ttlExceeded"`
}

// List describes the active contexts of one agent, or of all.
func List(home mailbox.Home, agent string) ([]Summary, error) {
	boxes, err := home.Boxes(agent)
	if err != nil {
		return nil, err
	}
	rows := []Summary{}
	for _, box := range boxes {
		active, failed := Store{box}.Active()
		for _, meta := range active {
			rows = append(rows, Store{box}.summary(meta))
		}
		err = errors.Join(err, failed)
	}
	return rows, err
}

func (s Store) summary(meta Meta) Summary {
	row := Summary{
		Agent: s.Agent, ID: meta.ID, Turns: meta.Turns, LastUsed: meta.LastUsed,
		Idle: mailbox.Millis(time.Since(meta.LastUsed.Time).Milliseconds()), Expired: time.Now().After(meta.expiry()),
	}
	if meta.OwnerHint != "" {
		row.OwnerHint = &meta.OwnerHint
	}
	if pid := s.Holder(meta.ID); pid != 0 {
		row.Holder = &pid
	}
	files, _ := os.ReadDir(s.dir(meta.ID)) // it may have been archived just now
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			row.Bytes += info.Size()
		}
	}
	return row
}

// Choice picks some of a context's turns. The zero value picks all.
type Choice struct {
	Tail int `json:"tail,omitempty" jsonschema:"Only this many of the last turns"`
	Turn int `json:"turn,omitempty" jsonschema:"Only this turn, counted from 1"`
}

// Excerpt is a context with the chosen turns.
type Excerpt struct {
	ID    mailbox.ContextID `json:"contextId"`
	Agent string            `json:"agent"`
	Meta  Meta              `json:"meta"`
	First int               `json:"firstTurn"` // the number of Turns[0]
	Turns []Turn            `json:"turns"`
}

// Show reads an active context. With no agent it looks in all.
func Show(home mailbox.Home, agent string, id mailbox.ContextID, choice Choice) (Excerpt, error) {
	if choice.Tail != 0 && choice.Turn != 0 {
		return Excerpt{}, mailbox.Errorf(mailbox.TailAndTurnClash, "ask for the last turns or for one turn, not both")
	}
	store, err := Find(home, agent, id)
	if err != nil {
		return Excerpt{}, err
	}
	meta, err := store.Meta(id)
	if err != nil {
		return Excerpt{}, err
	}
	turns, err := store.turns(meta)
	from, to := 0, len(turns)
	switch {
	case err != nil:
		return Excerpt{}, err
	case choice.Tail < 0 || choice.Turn < 0 || choice.Turn > len(turns):
		return Excerpt{}, fmt.Errorf("%s has %d turns, counted from 1; choose among them", id, len(turns))
	case choice.Turn > 0:
		from, to = choice.Turn-1, choice.Turn
	case choice.Tail > 0:
		from = max(to-choice.Tail, 0)
	}
	return Excerpt{id, store.Agent, meta, from + 1, turns[from:to]}, nil
}
