package design

import (
	"cmp"
	_ "embed" // the starter files
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"caucus/roles"
	"caucus/roles/backend"
)

// MaxIdea is the longest idea, in characters.
const MaxIdea = 102_400

// The files of a Folder.
const (
	ideaFile    = "idea.txt"
	planFile    = "plan.md"
	reviewFile  = "review.md"
	stateFile   = "state.json"
	historyName = "history"
)

var (
	//go:embed starter/design.yaml
	starterConfig string
	//go:embed starter/plan_writer.md
	writerPrompt string
	//go:embed starter/reviewer.md
	reviewerPrompt string
)

// Folder is the path of a .design folder.
type Folder string

// ErrNoIdea says that nothing has been set up.
var ErrNoIdea = errors.New("there is no .design/idea.txt here; start with `caucus design init \"your idea\"`")

// ErrOtherIdea says that Init would replace an idea.
var ErrOtherIdea = errors.New(".design/idea.txt holds another idea")

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// read returns a file's text, or "" if there is none. It follows no link out of the project, since the text goes to a model.
func (f Folder) read(name string) (string, error) {
	file, err := os.OpenInRoot(filepath.Dir(string(f)), filepath.Join(filepath.Base(string(f)), name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	text, err := roles.ReadText(file)
	if strings.TrimSpace(text) == "" {
		return "", err
	}
	return text, err
}

// create writes a file unless there is one.
func (f Folder) create(name, text string) (written bool, err error) {
	if _, err := os.Lstat(f.path(name)); err == nil {
		return false, nil
	} else if err := os.MkdirAll(filepath.Dir(f.path(name)), 0o777); err != nil {
		return false, err
	}
	return true, renameio.WriteFile(f.path(name), []byte(text), 0o666)
}

// Idea returns the idea.
func (f Folder) Idea() (string, error) {
	idea, err := f.read(ideaFile)
	if idea == "" && err == nil {
		err = ErrNoIdea
	}
	return idea, err
}

// Init writes the idea, and whichever of the configuration and prompts are missing. It returns the files that it wrote.
// An agent other than "" is both writer and reviewer. Another idea is replaced only if asked, and then kept in the history.
func (f Folder) Init(idea, agent string, replace bool) (written []string, err error) {
	if idea = strings.TrimSpace(idea); idea == "" {
		return nil, errors.New("the idea is empty; say in a sentence or more what is to be designed")
	} else if len([]rune(idea)) > MaxIdea {
		return nil, fmt.Errorf("the idea is over the limit of %d characters; shorten it, and name files for the details", MaxIdea)
	}
	old, err := f.read(ideaFile)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(old) != idea {
		if old != "" && !replace {
			return nil, ErrOtherIdea
		} else if err := f.archive("idea", ".txt", old); err != nil {
			return nil, err
		} else if err := f.remove(ideaFile, stateFile); err != nil {
			return nil, err
		}
	}
	for _, file := range [][2]string{
		{ideaFile, idea + "\n"},
		{"design.yaml", fmt.Sprintf(starterConfig, cmp.Or(agent, string(backend.Claude)), cmp.Or(agent, string(backend.Codex)))},
		{"prompts/plan_writer.md", writerPrompt}, {"prompts/reviewer.md", reviewerPrompt}, {".gitignore", ".env\nrun/\n" + stateFile + "\n"},
	} {
		if fresh, err := f.create(file[0], file[1]); err != nil {
			return written, err
		} else if fresh {
			written = append(written, f.path(file[0]))
		}
	}
	return written, os.MkdirAll(f.path(historyName), 0o777)
}

// Reset deletes the plan, the review and the history.
func (f Folder) Reset() error { return f.remove(planFile, reviewFile, historyName, stateFile) }

func (f Folder) remove(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(f.path(name)))
	}
	return err
}

// archive puts text in the history as stem, or under a numbered name if that holds something else.
func (f Folder) archive(stem, extension, text string) error {
	for n := 1; text != ""; n++ {
		name := filepath.Join(historyName, stem+extension)
		if n > 1 {
			name = filepath.Join(historyName, fmt.Sprintf("%s.%d%s", stem, n, extension))
		}
		if written, err := f.create(name, text); written || err != nil {
			return err
		} else if kept, err := f.read(name); kept == text || err != nil {
			return err
		}
	}
	return nil
}

// lastVersion is the highest N of the history's plan_vN.md and review_vN.md.
func (f Folder) lastVersion() (last int) {
	entries, _ := os.ReadDir(f.path(historyName)) // there may be none
	for _, entry := range entries {
		_, number, _ := strings.Cut(entry.Name(), "_v")
		var n int
		if _, err := fmt.Sscanf(number, "%d.md", &n); err == nil {
			last = max(last, n)
		}
	}
	return last
}

// Step is which agent's turn it is.
type Step string

// The steps of an iteration.
const (
	StepWrite  Step = "writer"
	StepReview Step = "reviewer"
)

// progress is how far a review has come. It is saved after each step.
type progress struct {
	Outcome   Outcome    `json:"outcome"`
	Message   string     `json:"message"`
	Iteration int        `json:"iteration"` // as the history numbers it
	First     int        `json:"first"`     // the iteration that this review began with
	Step      Step       `json:"step"`
	Plan      string     `json:"plan"` // its digest
	Unchanged int        `json:"unchanged"`
	Issues    [][]string `json:"issues"` // of each of this review's iterations
}

func (f Folder) progress() (p progress, err error) {
	text, err := f.read(stateFile)
	if err == nil && text != "" && json.Unmarshal([]byte(text), &p) != nil {
		err = fmt.Errorf("%s is damaged; delete it to start a new review of the present plan", f.path(stateFile))
	}
	return p, err
}

func (f Folder) save(p progress) error {
	data, _ := json.MarshalIndent(p, "", "  ") // it always encodes
	return renameio.WriteFile(f.path(stateFile), append(data, '\n'), 0o600)
}

// Status is what a folder holds.
type Status struct {
	Idea       string   `json:"idea"`
	State      Outcome  `json:"state"`
	Message    string   `json:"message,omitempty"`
	Iteration  int      `json:"iteration"`
	Step       Step     `json:"step,omitempty"` // that is running, or comes next
	Plan       string   `json:"plan,omitempty"` // a path
	Review     string   `json:"review,omitempty"`
	OpenIssues []string `json:"open_issues"`
	History    int      `json:"history_versions"`
}

// Status describes the folder, in which a review is running or not.
func (f Folder) Status(running bool) (Status, error) {
	idea, ideaErr := f.Idea()
	p, stateErr := f.progress()
	plan, planErr := f.read(planFile)
	review, reviewErr := f.read(reviewFile)
	s := Status{Idea: strings.TrimSpace(idea), State: cmp.Or(p.Outcome, NotStarted), Message: p.Message, History: f.lastVersion(), OpenIssues: []string{}}
	s.Iteration = cmp.Or(p.Iteration, s.History)
	switch {
	case p.Outcome == Running && !running:
		s.State = Interrupted
	case p.Outcome == Passed && p.Plan != digest(plan):
		s.State, s.Message = Edited, "The plan has changed since it passed."
	}
	if p.Outcome.resumes() {
		s.Step = p.Step
	}
	if plan != "" {
		s.Plan = f.path(planFile)
	}
	if review != "" {
		s.Review, s.OpenIssues = f.path(reviewFile), append(s.OpenIssues, issuesIn(review)...)
	}
	return s, cmp.Or(ideaErr, stateErr, planErr, reviewErr)
}
