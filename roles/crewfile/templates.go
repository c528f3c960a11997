package crewfile

import (
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

//go:embed starters
var starters embed.FS

// Template is a starting point for a crew.
type Template struct {
	Name, Description string
	Agents            []Starter
	Layout            string // the file in starters that makes crew.yaml
}

// Starter is an agent of a Template.
type Starter struct {
	Name, Icon, Prompt string
	Interval           int
}

// DefaultTemplate is what a plain init writes.
const DefaultTemplate = "full"

// AuditTemplate is the one that comes with a ledger.
const AuditTemplate = "audit"

// Templates lists what init can write.
func Templates() []Template {
	const layout = "crew.yaml.tmpl"
	qa := func(prompt string) Starter { return Starter{"QA", "🔴", prompt, 10} }
	dev := func(prompt string) Starter { return Starter{"DEV", "🔵", prompt, 10} }
	janitor := Starter{"JANITOR", "🟢", "janitor", 1800}
	return []Template{
		{"code-review", "QA proves defects, and DEV fixes them", []Starter{qa("qa"), dev("dev")}, layout},
		{"security-audit", "QA proves security weaknesses, and DEV fixes them", []Starter{qa("security"), dev("dev")}, layout},
		{"refactor", "DEV simplifies the code, and JANITOR tidies", []Starter{dev("refactor"), janitor}, layout},
		{"docs", "DEV writes documentation, and JANITOR tidies", []Starter{dev("docs"), janitor}, layout},
		{DefaultTemplate, "QA, DEV and JANITOR (the default)", []Starter{qa("qa"), dev("dev"), janitor}, layout},
		{AuditTemplate, "AUDITOR and REVIEWER work through a ledger of rows", []Starter{{Prompt: "auditor"}, {Prompt: "reviewer"}}, "audit.yaml.tmpl"},
	}
}

// FindTemplate returns the template of that name.
func FindTemplate(name string) (Template, error) {
	var names []string
	for _, t := range Templates() {
		if names = append(names, t.Name); strings.EqualFold(t.Name, name) {
			return t, nil
		}
	}
	return Template{}, fmt.Errorf("there is no template %q; use one of %s", name, strings.Join(names, ", "))
}

// Files returns what the template puts in the .crew of the project at root, by path. Without git there are no worktrees.
func (t Template) Files(root string, inGit bool) map[string]string {
	approved := projectCommands(root)
	if inGit && t.Layout == "crew.yaml.tmpl" {
		approved = append(approved, "Bash(git merge:*)") // each other's branches
	}
	rules := []string{`  # - "Bash(make test:*)"`}
	for i, rule := range approved {
		rules = append(rules[:i], fmt.Sprintf("  - %q", rule))
	}
	var agents []string
	for i, agent := range t.Agents {
		layout := "agent.yaml.tmpl"
		if i == 0 {
			layout = "first-agent.yaml.tmpl"
		}
		agents = append(agents, starter(layout,
			"{name}", agent.Name, "{icon}", agent.Icon, "{prompt}", agent.Prompt, "{interval}", fmt.Sprint(agent.Interval), "{worktrees}", fmt.Sprint(inGit)))
	}
	config := starter(t.Layout,
		"{project}", strconv.Quote(filepath.Base(root)), "{approved}", strings.Join(rules, "\n"), "{agents}", strings.Join(agents, "\n"))
	files := map[string]string{"crew.yaml": config, ".env.example": starter("env.example")}
	for _, agent := range t.Agents {
		files["prompts/"+agent.Prompt+".md"] = starter("prompts/" + agent.Prompt + ".md")
	}
	return files
}

// starter returns a file with some words replaced. text/template would stop the
// linker from dropping unused methods, which adds a fifth to the binary.
func starter(name string, replacements ...string) string {
	text, _ := starters.ReadFile("starters/" + name) // a test starts every template
	return strings.NewReplacer(replacements...).Replace(string(text))
}

// projectCommands guesses the build and test commands from the files at a project's root, as auto_approve rules.
func projectCommands(root string) (rules []string) {
	has := func(names string) bool {
		return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return exists(filepath.Join(root, name)) })
	}
	for _, kind := range []struct{ signs, commands string }{
		{"go.mod go.work", "go build,go test,go vet,gofmt"},
		{"Cargo.toml", "cargo build,cargo test,cargo check,cargo clippy,cargo fmt"},
		{"package.json", "npm test,npm run build,npm run test,npm run lint"},
		{"pnpm-lock.yaml", "pnpm test,pnpm build,pnpm lint"},
		{"yarn.lock", "yarn test,yarn build,yarn lint"},
		{"bun.lock bun.lockb", "bun test,bun run build"},
		{"pyproject.toml setup.py pytest.ini tox.ini requirements.txt", "pytest,python -m pytest,python3 -m pytest,ruff check"},
		{"uv.lock", "uv run pytest"},
		{"Gemfile", "bundle exec rspec,bundle exec rake test"},
		{"pom.xml", "mvn compile,mvn test"},
		{"gradlew", "./gradlew build,./gradlew test"},
		{"Package.swift", "swift build,swift test"},
		{"mix.exs", "mix compile,mix test"},
		{"CMakeLists.txt", "cmake --build,ctest"},
		{"Makefile makefile GNUmakefile", "make build,make test,make check"},
	} {
		for command := range strings.SplitSeq(kind.commands, ",") {
			if has(kind.signs) {
				rules = append(rules, "Bash("+command+":*)")
			}
		}
	}
	return rules
}
