package design

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caucus/roles/crewfile"
)

// project is a design whose agents are shell scripts. In them, $n counts that agent's runs.
type project struct {
	*testing.T

	root   string
	folder Folder
}

const (
	newPlan = `echo "plan $n" > plan.md`
	pass    = `echo "PASS: true" > review.md`
	// stock has the same headings every time, and a new issue.
	stock = `printf '## Summary\n## Issues\n#1 **[GAP]**: issue %s\n## Verdict\nPASS: false\n' $n > review.md`
)

func newProject(t *testing.T, settings string) project {
	t.Parallel()
	p := project{T: t, root: t.TempDir()}
	p.folder = Folder(filepath.Join(p.root, crewfile.DesignFolder))
	_, err := p.folder.Init("an idea", "", false)
	p.must(err)
	p.write("design.yaml", "writer_agent: {command: sh .design/writer}\nreviewer_agent: {command: sh .design/reviewer, max_restarts: 1}\n"+settings)
	return p
}

func (p project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p project) write(name, text string) {
	p.must(os.WriteFile(p.folder.path(name), []byte(text), 0o600))
}

func (p project) expect(name, part string) {
	p.Helper()
	if text, err := p.folder.read(name); err != nil || !strings.Contains(text, part) {
		p.Fatalf("%s lacks %q: %q, %v", name, part, text, err)
	}
}

// review runs one, which must end that way after those runs in all: w for the writer's and r for the reviewer's.
func (p project) review(writer, reviewer string, want Outcome, runs string) {
	p.Helper()
	p.reviewUntil("", writer, reviewer, want, runs)
}

func (p project) reviewUntil(stopAt, writer, reviewer string, want Outcome, runs string) {
	p.Helper()
	for name, script := range map[string]string{"writer": writer, "reviewer": reviewer} {
		p.write(name, "cd .design; cat > "+name+".prompt; echo "+name[:1]+" >> runs; n=$(grep -c "+name[:1]+" runs)\n"+script)
	}
	config, err := crewfile.LoadDesign(p.TempDir(), p.root, []string{"PATH=/usr/bin:/bin"}, "")
	p.must(errors.Join(err, config.Problems.Err(crewfile.Note)))
	ctx, stop := context.WithCancel(p.Context())
	defer stop()
	r, err := Prepare(config, func(line string) {
		if stopAt != "" && strings.HasPrefix(line, stopAt) {
			stop()
		}
	})
	p.must(err)
	r.Run(ctx)
	got, message := r.Result()
	if ran, _ := p.folder.read("runs"); got != want || strings.ReplaceAll(ran, "\n", "") != runs {
		p.Fatalf("got %s after %q: %s; want %s after %s", got, ran, message, want, runs)
	}
}

func TestRepeatedHeadingsAreNoConflict(t *testing.T) {
	p := newProject(t, "max_iterations: 4")
	p.review(newPlan, stock, Limit, "wrwrwrwr")
	p.expect("writer.prompt", "an idea\n</idea>\n\n<previous-plan>\nplan 3\n")
	p.expect("writer.prompt", "issue 3")
	p.expect("reviewer.prompt", "<plan>\nplan 4\n")
	p.review(newPlan, pass, Passed, "wrwrwrwrwr")
	p.expect("history/plan_v1.md", "plan 1")
	p.expect("history/review_v5.md", "PASS: true")
}

func TestRepeatedIssueIsAConflictUnlessTheReviewPasses(t *testing.T) {
	const repeat = `echo "#$n **[RISK$n]**: No  retries$(echo ... | cut -c-$n)" > review.md;`
	t.Run("conflict", func(t *testing.T) {
		newProject(t, "history: {enabled: false}").review(newPlan, repeat, Conflict, "wrwrwr")
	})
	t.Run("pass", func(t *testing.T) {
		newProject(t, "").review(newPlan, repeat+`[ $n != 3 ] || echo "**PASS**: Yes" >> review.md`, Passed, "wrwrwr")
	})
}

func TestUnchangedPlanIsStaleBeforeTheReviewerRuns(t *testing.T) {
	newProject(t, "").review("echo same > plan.md", stock, Stale, "wrwrw")
}

func TestOnlyThisIterationsReviewOfThisPlanPasses(t *testing.T) {
	p := newProject(t, "max_iterations: 1")
	p.write(reviewFile, "PASS: true\n")
	p.review(newPlan+";"+pass, "true", Failed, "wr")
	p.expect("history/review_v0.md", "PASS: true")
	p.review(newPlan, pass+"; exit 1", Failed, "wrr")
	p.review(newPlan, "true", Failed, "wrrr")
	p.review(newPlan, pass+"; echo more >> plan.md", Limit, "wrrrr")
}

func TestInterruptedReviewContinuesAtItsStep(t *testing.T) {
	p := newProject(t, "max_iterations: 3")
	p.reviewUntil("Iteration 2: the reviewer", newPlan, stock, Interrupted, "wrw")
	p.review(newPlan, stock, Limit, "wrwrwr")
}

func TestWriterMustWriteAPlan(t *testing.T) { newProject(t, "").review("true", pass, Failed, "w") }

func TestNothingIsOverwrittenUnasked(t *testing.T) {
	p := newProject(t, "")
	p.review(newPlan, pass, Passed, "wr")
	p.write(planFile, "my own edit\n")
	if status, _ := p.folder.Status(false); status.State != Edited {
		t.Errorf("an edited plan shows as %s", status.State)
	}
	p.review(newPlan, pass, Passed, "wrwr")
	p.expect("history/plan_v1.md", "plan 1")
	p.expect("history/plan_v1.2.md", "my own edit")
	if _, err := p.folder.Init("another", "", false); !errors.Is(err, ErrOtherIdea) {
		t.Fatal(err)
	}
	_, err := p.folder.Init("another", "", true)
	p.must(err)
	p.expect("history/idea.txt", "an idea")
	p.expect("design.yaml", ".design/writer")
	p.write("design.yaml", "agent: {command: sh .design/writer}\nhistory: {enabled: no}")
	p.review(`[ $DESIGN_STEP = writer ] || `+pass, "", Passed, "wrwrww")
	p.expect("history/plan_v1.md", "plan 1")
}

func TestPlanFromATryThatWasCutShortIsNotStale(t *testing.T) {
	p := newProject(t, "termination: {stale_threshold: 1}")
	p.review("echo plan > plan.md; exit 1", pass, Failed, "w")
	p.review("", pass, Passed, "wwr")
}

func TestLinkOutOfTheProjectIsNotSentToAModel(t *testing.T) {
	p := newProject(t, "")
	secret := filepath.Join(t.TempDir(), "secret")
	p.must(errors.Join(os.WriteFile(secret, []byte("key"), 0o600), os.Symlink(secret, p.folder.path(planFile))))
	p.review(newPlan, pass, Failed, "")
}

func TestVerdictAndIssuesAreReadAsModelsWriteThem(t *testing.T) {
	for review, want := range map[string]bool{
		"pass: TRUE": true, "x\n**PASS:** yes  \n": true, "PASS: false\nPASS: true": true, "PASS: true\nPass: 4 of 4 checks": true,
		"PASS: true\nPASS: false": false, "PASS: true\nPASS: no, see above": false, "PASS: true if mended": false, "Not PASS: true": false, reviewerRules: false,
	} {
		if passes(review) != want {
			t.Errorf("%q: want %v", review, want)
		}
	}
	got := issuesIn("## Issues\n#1 **[A]**: one\n### #2 [B] two\n- **#3 GAP:** three\n4. **[C]**: four\n5. a step\n#6 [D]: old (resolved)\n" +
		"## Resolved\n#7 **[A]**: gone\n## Still to be fixed\n#8 **[A]**: five")
	if !slices.Equal(got, []string{"one", "two", "three", "four", "five"}) {
		t.Errorf("got %q", got)
	}
}
