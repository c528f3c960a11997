package contexts

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"caucus/sessions/policy/mesh/mailbox"
)

func minted(t *testing.T, home mailbox.Home, agent string, id mailbox.ContextID) (Store, Meta) {
	t.Helper()
	store := Store{mailbox.Box{Home: home, Agent: agent}}
	meta, err := store.Mint(id, "", 0)
	if err != nil {
		t.Fatal(err)
	}
	return store, meta
}

func wantCode(t *testing.T, err error, code mailbox.Code) {
	t.Helper()
	if got, ok := errors.AsType[*mailbox.Error](err); !ok || got.Code != code {
		t.Errorf("got %v, want %s", err, code)
	}
}

func TestAnExpiredContextIsArchivedAndKeptHoweverOld(t *testing.T) {
	store, meta := minted(t, mailbox.Home(t.TempDir()), "w", NewID())
	meta.LastUsed.Time = time.Now().AddDate(-1, 0, 0)
	if err := store.writeMeta(meta); err != nil {
		t.Fatal(err)
	}
	_, err := store.Resume(meta.ID)
	wantCode(t, err, mailbox.ContextNotFound)
	_, err = store.Append(meta.ID, Turn{})
	wantCode(t, err, mailbox.ContextWriteFailed)
	_, err = store.Sweep()
	if _, gone := os.Stat(store.Path(mailbox.Contexts, archiveDir, string(meta.ID), metaFile)); err != nil || gone != nil {
		t.Error(err, gone)
	}
}

func TestAnIDThatTwoAgentsHaveNeedsTheAgent(t *testing.T) {
	home, id := mailbox.Home(t.TempDir()), NewID()
	minted(t, home, "a", id)
	minted(t, home, "b", id)
	_, err := Find(home, "", id)
	wantCode(t, err, mailbox.AmbiguousOwner)
	if store, err := Find(home, "b", id); err != nil || store.Agent != "b" {
		t.Error(store, err)
	}
}

func TestEachSizeWarningComesOnce(t *testing.T) {
	var (
		turns  []Turn
		warned []int
	)
	for n := 1; n <= 9; n++ {
		turn := Turn{Prompt: strings.Repeat("x", 10_000), Response: strings.Repeat("y", 20_000)}
		if _, due := SizeWarning("ctx_aaaaaaaa", turns, turn.Prompt); due {
			warned = append(warned, n)
		}
		turns = append(turns, turn)
	}
	if !slices.Equal(warned, []int{3, 4, 8}) {
		t.Errorf("warned at turns %v", warned)
	}
}
