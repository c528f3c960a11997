package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// bench is a ledger file, and the notices that its edits have raised.
type bench struct {
	*testing.T

	path    string
	notices []string
}

const three = `[{"id": "a"}, {"id": "b"}, {"id": "c"}]`

func newBench(t *testing.T, text string) *bench {
	t.Parallel()
	b := &bench{T: t, path: filepath.Join(t.TempDir(), "rows.json")}
	b.edit(text)
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// edit replaces the file, as most editors do.
func (b *bench) edit(text string) {
	b.must(os.WriteFile(b.path+"~", []byte(text), 0o640))
	b.must(os.Rename(b.path+"~", b.path))
}

func (b *bench) read(path string) string {
	data, err := os.ReadFile(path)
	b.must(err)
	return string(data)
}

func (b *bench) options() Options {
	return Options{Path: b.path, StateDir: filepath.Dir(b.path), CheckpointEvery: 1, Notice: func(text string) { b.notices = append(b.notices, text) }}
}

func (b *bench) open() *Ledger {
	b.Helper()
	l, err := Open(b.options())
	b.must(err)
	return l
}

func crash(l *Ledger) {
	l.journal.Close()
	l.lock.Close()
}

func (b *bench) audit(l *Ledger, id string) {
	b.Helper()
	claim := l.Claim(StageAudit, "A", time.Now())
	if claim == nil || claim.Row.ID != id {
		b.Fatalf("claimed %+v, want %s", claim, id)
	}
	b.must(l.Settle(claim, Set("status", Audited), Set("verdict", "PASS")))
}

// expect checks the file as any reader of JSON sees it.
func (b *bench) expect(want string) {
	b.Helper()
	var rows []struct{ ID, Status string }
	b.must(json.Unmarshal([]byte(b.read(b.path)), &rows))
	if got := fmt.Sprint(rows); got != want {
		b.Fatalf("the file has %s, want %s", got, want)
	}
}

func (b *bench) checkpoints() []string {
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(b.path), "checkpoints", "*"))
	return paths
}

// expectKept checks that the last notice names a copy with that text.
func (b *bench) expectKept(part string) {
	b.Helper()
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(b.path), "edits", "*"))
	if len(paths) != 1 || !strings.Contains(b.notices[len(b.notices)-1], paths[0]) || !strings.Contains(b.read(paths[0]), part) {
		b.Fatalf("copies %q, notices %q", paths, b.notices)
	}
}

func TestRewriteKeepsOrderSpellingAndUnknownFields(t *testing.T) {
	const first = "{\n    \"z\": 1.10,\n    \"id\": 12345678901234567890,\n    \"a\": {\"status\": \"<\\u00e9>\"}"
	const second = `{"id":"b",   "big":1e999,"status":"Skipped"}`
	b := newBench(t, "\ufeff[\r\n"+first+"\n  },\r\n"+second+"]")
	l := b.open()
	b.audit(l, "12345678901234567890")
	b.must(l.Close())
	want := "[\n  " + first + ",\n    \"status\": \"audited\",\n    \"verdict\": \"PASS\"\n  },\n  " + second + "\n]\n"
	if got := b.read(b.path); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
	if info, _ := os.Stat(b.path); info.Mode().Perm() != 0o640 {
		t.Errorf("the mode became %v", info.Mode())
	}
}

func TestMistakesAreNamedAndTheFileIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"[]":                                 "has no rows",
		" ":                                  "has no rows",
		`{"rows": []}`:                       "not a JSON array",
		"[{\"id\": 1},\n{\"id\": \"1\"}]":    `:2: row 2 (id "1") is a duplicate of row 1`,
		"\n[{\"id\": 1},\n\n{\"name\": 2}]":  ":4: row 2 has no id",
		`[{"id": null}, {"id": {}}]`:         "row 2 has no id",
		`[{"id": "a", "status": "done"}]`:    `(id "a") has the unknown status "done"`,
		`[{"id": "a\u0000"}]`:                "NUL",
		`["a"]`:                              "row 1 is not an object",
		"[{\"id\": 1},\n]":                   ":2: invalid character",
		"[{\"id\": \"caf\xe9\"}]":            "not UTF-8",
		`[{"id":` + strings.Repeat("[", 1e5): "exceeded max depth",
	} {
		t.Run(want, func(t *testing.T) {
			b := newBench(t, text)
			if _, err := Open(b.options()); err == nil || !strings.Contains(err.Error(), want) || b.read(b.path) != text {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestCrashKeepsResultsAndReleasesClaims(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	b.audit(l, "a")
	review, claim := l.Claim(StageReview, "R", time.Now()), l.Claim(StageAudit, "A", time.Now())
	l.Claim(StageAudit, "A", time.Now())
	b.must(l.Save())
	b.expect("[{a audited} {b claimed} {c claimed}]")
	if l.Claim(StageReview, "R2", time.Now()) != nil || review == nil {
		t.Fatal("a row must go to exactly one reviewer")
	} else if _, err := Open(b.options()); err == nil {
		t.Fatal("two audits had the ledger")
	}
	b.must(l.Settle(claim, Set("status", Skipped)))
	_, err := l.journal.WriteString("\n{\"id\":\"c\",\"fro")
	b.must(err)
	crash(l)
	b.must(b.open().Close())
	b.expect("[{a audited} {b skipped} {c pending}]")
	if strings.Contains(b.read(b.path), "claimed") {
		t.Fatal("a claim outlived its process")
	}
}

func TestJournalThatOutlivesItsRewriteRepeatsNothing(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	b.audit(l, "a")
	b.must(l.Settle(l.Claim(StageReview, "R", time.Now()), Set("status", Pending), Set("failure_count", 1)))
	b.must(l.rewrite())
	crash(l)
	b.must(b.open().Close())
	b.expect("[{a pending} {b } {c }]")
}

func TestCopyingACheckpointRollsBackWhateverTheJournalHolds(t *testing.T) {
	for _, live := range []bool{false, true} {
		t.Run(fmt.Sprint("live=", live), func(t *testing.T) {
			b := newBench(t, three)
			l := b.open()
			b.audit(l, "a")
			b.must(l.Save())
			b.audit(l, "b")
			// The newest checkpoint has the same rows as the file.
			b.must(os.WriteFile(b.path, []byte(b.read(b.checkpoints()[1])), 0o600))
			if !live {
				crash(l)
				l = b.open()
			}
			b.audit(l, "b")
			crash(l)
			b.must(b.open().Close())
			b.expect("[{a audited} {b audited} {c }]")
		})
	}
}

func TestEditIsMergedWithUnsavedResults(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	b.audit(l, "a")
	claim := l.Claim(StageAudit, "A", time.Now())
	b.edit(`[{"id": "new"}, {"id": "a", "owner": "me"}, {"id": "b", "status": "skipped"}]`)
	b.must(l.Settle(claim, Set("status", Audited)))
	b.audit(l, "new")
	b.must(l.Close())
	b.expect("[{new audited} {a audited} {b skipped}]")
	if !strings.Contains(b.read(b.path), `"owner": "me"`) || len(b.notices) != 1 {
		t.Fatalf("notices %q, file %s", b.notices, b.read(b.path))
	}
}

func TestEditFromAnOldCopyLosesNoResult(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	b.audit(l, "a")
	b.must(l.Save())
	b.edit(three)
	b.must(l.Save())
	for range 3 * maxCheckpoints {
		b.must(l.checkpoints.take(l.texts(nil)))
	}
	b.must(l.Close())
	b.expectKept("PASS")
}

func TestEditThroughAFileHeldOpenAcrossRewritesIsKept(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	held, err := os.OpenFile(b.path, os.O_RDWR, 0)
	b.must(err)
	for _, id := range []string{"a", "b", "c"} {
		b.audit(l, id)
		b.must(l.Save())
	}
	b.must(held.Truncate(0))
	l.Refresh()
	_, err = held.WriteString(`[{"id": "a", "owner": "me"}]`)
	b.must(errors.Join(err, held.Close(), l.Close()))
	b.expect("[{a audited} {b audited} {c audited}]")
	b.expectKept(`"owner": "me"`)
}

func TestWriterThatOutlastsTheAuditIsNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
	b := newBench(t, three)
	held, err := os.OpenFile(b.path, os.O_RDWR, 0)
	b.must(err)
	defer held.Close()
	l := b.open()
	for range 2 * maxReplaced {
		b.must(l.Settle(l.Claim(StageAudit, "A", time.Now())))
		b.must(l.Save())
	}
	if b.must(l.Close()); len(b.notices) != 1 || !strings.Contains(b.notices[0], "will be lost") {
		t.Fatalf("notices %q", b.notices)
	}
}

func TestAgentCannotFinishItsRowByEditing(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	claim := l.Claim(StageAudit, "A", time.Now())
	b.edit(`[{"id": "a", "status": "reviewed"}]`)
	b.must(l.Settle(claim, Set("status", Failed)))
	b.must(l.Close())
	b.expect("[{a failed}]")
	b.expectKept("reviewed")
}

func TestUnreadableEditIsNeverOverwritten(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	b.edit(`[{"id": "a"},`)
	b.audit(l, "a")
	if err := l.Close(); !errors.Is(err, ErrEdited) || b.read(b.path) != `[{"id": "a"},` || len(b.notices) != 1 {
		t.Fatalf("got %v, with notices %q", err, b.notices)
	}
	b.edit(`[{"id": "a"}]`)
	b.must(b.open().Close())
	b.expect("[{a audited}]")
}

func TestBackoffReturnsInFileOrderAndDisputedRowsAreOpen(t *testing.T) {
	b := newBench(t, `[{"id": "late", "status": "backoff", "backoff_until": "2030-01-01T00:00:00Z"}, {"id": "due", "status": "backoff"},
		{"id": "failed", "status": "failed"}, {"id": "disputed", "status": "reviewed", "reviewer_verdict": "DISAGREE"}, {"id": "last"}]`)
	l := b.open()
	defer l.Close()
	var got []string
	for _, year := range []int{2029, 2029, 2030, 2030, 2030} {
		if claim := l.Claim(StageAudit, "A", time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)); claim != nil {
			got = append(got, claim.Row.ID)
		}
	}
	if !slices.Equal(got, []string{"due", "disputed", "late", "last"}) {
		t.Fatal(got)
	}
}

func TestCheckpointsAreThinnedWithAge(t *testing.T) {
	b := newBench(t, three)
	l := b.open()
	defer l.Close()
	for range maxCheckpoints + 2 {
		b.must(l.checkpoints.take(l.texts(nil)))
	}
	var listed manifest
	b.must(json.Unmarshal([]byte(b.read(l.checkpoints.manifestPath())), &listed))
	if len(listed.Checkpoints) != maxCheckpoints || !slices.Equal(listed.Checkpoints, b.checkpoints()) {
		t.Fatalf("the manifest lists %q of %q", listed.Checkpoints, b.checkpoints())
	}
	var taken []time.Time
	for second := range int64(10_000) {
		if taken = append(taken, time.Unix(second, 0)); len(taken) > maxCheckpoints {
			i := leastMissed(taken)
			taken = slices.Delete(taken, i, i+1)
		}
	}
	for _, oldest := range []int64{10, 100, 1000, 10_000} {
		if !slices.ContainsFunc(taken, func(at time.Time) bool { age := 9999 - at.Unix(); return age < oldest && age >= oldest/10 }) {
			t.Errorf("none is from %d to %d s old: %v", oldest/10, oldest, taken)
		}
	}
}

func FuzzRowsSurviveAPatch(f *testing.F) {
	f.Add(three)
	f.Add(`[{ "i\u0064" : 1 , "status":"claimed", "status":"claimed","":[{}] }]`)
	f.Fuzz(func(t *testing.T, text string) {
		var s sheet
		if s.parse("f", text) != nil {
			return
		}
		for _, row := range s.rows {
			after, err := row.With(Set("notes", text), Unset("diagnostics"))
			if err != nil || !json.Valid([]byte(after.text)) || after.ID != row.ID || after.mark() != row.mark() || after.Field("notes") != text {
				t.Fatalf("%s became %s: %v", row.text, after.text, err)
			}
		}
	})
}
