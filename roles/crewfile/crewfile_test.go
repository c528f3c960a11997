package crewfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
)

// tree writes files, given as path and text in turn, under a new folder.
func tree(t testing.TB, files ...string) string {
	t.Helper()
	root := physical(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(root, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func load(t testing.TB, name, text string) (*Config, []string) {
	t.Helper()
	root := tree(t, ".crew/"+name, text, ".crew/p.md", "Work.")
	config, err := Load(t.TempDir(), root, nil)
	if problems, ok := errors.AsType[Problems](err); ok {
		config.Problems = problems
	} else if err != nil {
		t.Fatal(err)
	}
	lines := config.Problems.Lines()
	for i := range lines {
		lines[i] = strings.ReplaceAll(lines[i], root+"/.crew/", "")
	}
	return config, lines
}

func TestEveryProblemIsReportedWithItsLine(t *testing.T) {
	_, got := load(t, "crew.yaml", `projet: x
agents:
  - name: has space
    type: claud
    prompt: missing.md
    intervall: 5
    timeout: soon
  - prompt: p.md
    command: MODEL=x claude
    fallback:
      - command: a | b
        max_restarts: 0
        env: {"A B": c}
    prompt: p.md
watchdog: {on_stuck: panic, colour: red}
`)
	want := []string{
		`1: unknown key "projet"; did you mean "project"?`, `3: "has space" cannot be`, `4: unknown type "claud"; did you mean "claude"?`, "5: the prompt file",
		`6: unknown key "intervall"; did you mean "interval"?`, `7: "soon" is not a time`, "8: this agent has no name", "9: no shell runs this command, so it cannot set MODEL",
		"11: no shell runs this command, so | does not work", `12: "0" is not a whole number`, `13: "A B" cannot be`, "14: prompt is set twice",
		`15: "panic" is not one of`, `15: unknown key "colour", which is ignored`,
	}
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || !strings.HasPrefix(got[i], "crew.yaml:"+want[i]) {
			t.Fatalf("problem %d is wrong in:\n%s", i, strings.Join(got, "\n"))
		}
	}
}

func TestAFileThatCannotBeReadIsRefusedQuickly(t *testing.T) {
	bomb := "a0: &a0 {x-k: v}\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", i+1, i)
	}
	for _, test := range [][3]string{
		{"crew.yaml", "agents:\n\t- name: A", "crew.yaml:2: this is not YAML"},
		{"crew.json", "{\n\"agents\": [\n{},]}", "crew.json:3: this is not JSON"},
		{"crew.json", "{\n\"agents\": [{\"name\": \"A\", \"prompt\": \"p.md\",\n\"timeout\": []}]}", "crew.json:3: this must be a single value"},
		{"crew.json", strings.Repeat("[", 100_000), "this is not JSON"},
		{"crew.yaml", "", "there are no agents"},
		{"crew.yaml", bomb + "agents: [*a30]", "its anchors expand"},
		{"crew.yaml", "agents: [&a {<<: *a}]", "its anchors expand"},
		{"crew.yaml", "agents: [{name: a, prompt: p.md}, {name: A, prompt: p.md}]", "two agents named A"},
		{"crew.yaml", "agents: [{name: a, prompt: p.md, count: 2}, {name: a-2, prompt: p.md}]", "a second agent named a-2"},
		{"crew.yaml", "agents: [{name: a, prompt: p.md}]\n---\nwatchdog: {enabled: true}", "crew.yaml:2: a second YAML document"},
	} {
		if _, got := load(t, test[0], test[1]); !strings.Contains(strings.Join(got, "\n"), test[2]) {
			t.Errorf("%.60q: want %q, got %q", test[1], test[2], got)
		}
	}
}

func TestOtherSpellingsReadAsTheCleanFile(t *testing.T) {
	const clean = "agents:\n  - name: QA\n    icon: 🔴\n    prompt: p.md\n    timeout: 120\n    worktree: true\n    env: {PORT: \"007\"}\n"
	gist := func(name, text string) Agent {
		config, problems := load(t, name, text)
		if len(problems) > 0 {
			t.Fatalf("%q: %q", text, problems)
		}
		agent := config.Agents[0]
		agent.Line, agent.Levels, agent.Source, agent.Prompt = 0, nil, "", filepath.Base(agent.Prompt)
		return agent
	}
	want := gist("crew.yaml", clean)
	if want.Timeout != 2*time.Minute || want.CLI != backend.Claude || want.Mode != backend.ModeAcceptEdits {
		t.Fatalf("got %+v", want)
	}
	for _, other := range [][2]string{
		{"crew.yaml", "\uFEFF# A comment\r\n" + strings.ReplaceAll(clean, "\n", "  # more\r\n")},
		{"crew.yml", "base: &base {Timeout: 2m, name: X, worktree: yes}\nagents: [{<<: *base, name: QA, icon: 🔴, type: Claude, prompt: p.md, env: {PORT: 007}, fallback: }]"},
		{"crew.json", "{\n\t\"agents\": [{\"name\": \"QA\", \"icon\": \"\\ud83d\\udd34\", \"prompt\": \"p.md\", \"timeout\": \"120\", \"worktree\": true, \"model\": null, \"env\": {\"PORT\": \"007\"}}]}"},
	} {
		if got := gist(other[0], other[1]); !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\ngot  %+v\nwant %+v", other[1], got, want)
		}
	}
}

func TestTheNearestFileIsUsedAndProjectsStayApart(t *testing.T) {
	root := tree(t, "home/.crew/crew.json", "", "dev/.crew/crew.yaml", "", "dev/.crew/crew.json", "", "dev/app/.git/HEAD", "", "dev/app/src/x", "",
		"dev/own/.git", "", "dev/own/.crew/crew.json", "", "dev/own/src/x", "", "dev/plain/x", "", "away/x", "", ".git/no-repository", "")
	for dir, want := range map[string]string{
		"dev/app/src": "dev/.crew/crew.yaml dev/app", "dev/own/src": "dev/own/.crew/crew.json dev/own",
		"dev/plain": "dev/.crew/crew.yaml dev/plain", "away": "home/.crew/crew.json away",
	} {
		path, project := Locate(filepath.Join(root, "home"), filepath.Join(root, dir))
		if got := strings.ReplaceAll(path+" "+project, root+"/", ""); got != want {
			t.Errorf("from %s: got %s, want %s", dir, got, want)
		}
	}
}

func TestAStrayGitFolderIsNoProject(t *testing.T) {
	top := tree(t, ".git/stray", "", ".crew/crew.yaml", "", "plain/file", "")
	if _, root := Locate(t.TempDir(), filepath.Join(top, "plain")); root != filepath.Join(top, "plain") {
		t.Errorf("the project is %s", root)
	}
}

func TestDotenvFilesMergeWithTheNearestWinning(t *testing.T) {
	root := tree(t, "home/.crew/.env", "A=global\nB=global\nC=global\n", "dev/.design/.env", "\uFEFFexport B=\"parent\" # why\r\nC=parent\r\n",
		"dev/app/.crew/.env", "C=${B}-$SHELLS\nD='$(date) $A'", "dev/bad/.crew/.env", "A=\"two\nlines\"\n\nsecret words\nB=1\n")
	w := OpenWorkspace(filepath.Join(root, "home"), filepath.Join(root, "dev/app"), CrewFolder, []string{"A=shell", "SHELLS=own"})
	var got []string
	for _, name := range []string{"A", "B", "C", "D"} {
		got = append(got, backend.Getenv(w.Env, name))
	}
	if strings.Join(got, ",") != "global,parent,parent-own,$(date) $A" || len(w.Untrusted()) != 2 {
		t.Errorf("got %q, and %d files need trust", got, len(w.Untrusted()))
	}
	problems := OpenWorkspace(filepath.Join(root, "home"), filepath.Join(root, "dev/bad"), CrewFolder, nil).Problems
	if len(problems) != 1 || problems[0].Line != 4 || strings.Contains(problems.Error(), "secret") {
		t.Errorf("got %v", problems)
	}
}

func TestTrustNamesWhatAFileCanDoAndHidesItsKeys(t *testing.T) {
	config, _ := load(t, "crew.yaml", `log_dir: /elsewhere
agents: [{name: A, prompt: ../../private, auto_approve: Bash, env: {MY_KEY: literal}, fallback: [{command: ./page}]}]
watchdog: {on_stuck_command: ./tell}`)
	powers := strings.Join(config.Sources[0].Trust.Powers, "\n")
	for _, want := range []string{"/elsewhere", "private\" to its model", `["Bash"] unasked`, "MY_KEY", "./page", "./tell"} {
		if !strings.Contains(powers, want) || strings.Contains(powers, "literal") {
			t.Fatalf("want %s, and no key, in:\n%s", want, powers)
		}
	}
}

func TestEveryTemplateIsValid(t *testing.T) {
	for _, template := range Templates() {
		files := template.Files(tree(t, "Cargo.toml", ""), true)
		var written []string
		for path, text := range files {
			written = append(written, ".crew/"+path, text)
		}
		config, err := Load(t.TempDir(), tree(t, written...), nil)
		if err = errors.Join(err, config.Problems.Err(Note), config.Check(config.Agents, Note).Err(Flaw)); err != nil {
			t.Fatalf("%s: %v", template.Name, err)
		}
		if agent := config.Agents[0]; config.Audit == nil && (!agent.Worktree || agent.AutoApprove[1] != "Bash(cargo test:*)") {
			t.Errorf("%s: %+v", template.Name, agent)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("x-a: &a {prompt: p, env: {A: b}}\nagents: [{<<: *a, name: A, count: 2, fallback: [{command: 'a \"b'}]}]\naudit:\nwatchdog: {ai_judge: {enabled: on}}", false)
	f.Add(`{"agents": [{"name": "A", "timeout": 1e3, "allowed_tools": ["Read", null], "command": []}]}`, true)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		d, err := parse(map[bool]string{true: "crew.json"}[isJSON], text)
		if err != nil {
			return
		}
		c := &Config{Workspace: &Workspace{}, Root: "/nowhere", Path: "/nowhere/.crew/crew.yaml"}
		c.decode(d)
		c.powers()
		for _, agent := range c.Agents {
			if len(agent.Levels) != agent.Role.Levels() || d.Problems.Err(Fatal) == nil && (agent.Name == "" || strings.ContainsAny(agent.Name, "/.")) {
				t.Errorf("accepted %+v", agent)
			}
		}
	})
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	manual, err := ReadFile("../../docs/crew.md")
	examples := strings.Split(manual, "```yaml\n")[1:]
	if err != nil || len(examples) == 0 {
		t.Fatal("no examples:", err)
	}
	for _, example := range examples {
		example, _, _ = strings.Cut(example, "```")
		if _, problems := load(t, "crew.yaml", strings.ReplaceAll(example, "prompts/dev.md", "p.md")); len(problems) > 0 {
			t.Errorf("%q in:\n%s", problems, example)
		}
	}
}

func TestADesignPassesOnOnlyTrustThatWasGiven(t *testing.T) {
	home, root := t.TempDir(), tree(t, ".design/design.yaml", "agent: claude")
	design, err := LoadDesign(home, root, nil, "")
	if err != nil || design.TrustedRoot() != "" {
		t.Fatalf("before trust: %q, %v", design.TrustedRoot(), err)
	}
	trust := roles.LoadTrust(home, root, nil)
	if err := trust.Give(); err != nil || design.TrustedRoot() != root {
		t.Errorf("after it: %q, %v", design.TrustedRoot(), err)
	}
}
