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

func TestATurnThatWasNeverCountedIsReplaced(t *testing.T) {
	store, meta := minted(t, mailbox.Home(t.TempDir()), "w", NewID())
	if err := write(store.turnPath(meta.ID, 1), Turn{Prompt: "cut short"}); err != nil {
		t.Fatal(err)
	}
	for _, prompt := range []string{"a", "b", "c"} {
		if _, err := store.Append(meta.ID, Turn{Prompt: prompt}); err != nil {
			t.Fatal(err)
		}
	}
	for choice, want := range map[Choice]string{{}: "abc", {Tail: 2}: "bc", {Tail: 9}: "abc", {Turn: 2}: "b", {Turn: 4}: "", {Tail: 1, Turn: 1}: ""} {
		shown, err := Show(store.Home, "", meta.ID, choice)
		var got strings.Builder
		for _, turn := range shown.Turns {
			got.WriteString(turn.Prompt)
		}
		if got.String() != want || (err != nil) != (want == "") {
			t.Errorf("%+v: got %q, %v", choice, &got, err)
		}
	}
}

func TestPurgeDeletesOnlyOldArchives(t *testing.T) {
	home := mailbox.Home(t.TempDir())
	store, recent := minted(t, home, "w", NewID())
	_, old := minted(t, home, "w", NewID())
	_, active := minted(t, home, "w", NewID())
	old.LastUsed.Time = time.Now().Add(-2 * time.Hour)
	active.LastUsed = old.LastUsed
	if err := errors.Join(store.writeMeta(old), store.writeMeta(active), store.Archive(old.ID), store.Archive(recent.ID)); err != nil {
		t.Fatal(err)
	}
	total, _, err := Purge(home, "", time.Hour)
	kept, _ := mailbox.List(store.Path(mailbox.Contexts, archiveDir), "")
	if _, gone := store.Meta(active.ID); err != nil || gone != nil || total != 1 || !slices.Equal(kept, []string{string(recent.ID)}) {
		t.Error(total, kept, err, gone)
	}
}
