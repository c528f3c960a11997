package roles

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"caucus/roles/backend"
)

// places are a user's home and a repository.
type places struct {
	t          *testing.T
	home, root string
}

func newPlaces(t *testing.T) places { return places{t, t.TempDir(), t.TempDir()} }

func (p places) put(dir, name, text string) {
	p.t.Helper()
	if err := os.MkdirAll(filepath.Join(dir, Folder), 0o700); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, Folder, name), []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func (p places) load() *Config {
	p.t.Helper()
	config, err := Load(p.home, p.root)
	if err != nil {
		p.t.Fatal(err)
	}
	return config
}

func (p places) role(name string) Role { return p.load().base(name) }

func TestPresetsHavePromptsAndBypassNothing(t *testing.T) {
	for _, role := range presets() {
		if len(prompt(role.Name)) < 100 || role.Mode == backend.ModeBypass || len(role.AutoApprove) > 0 || strings.Contains(backend.JoinTools(role.Tools, ""), "mcp__") {
			t.Errorf("%+v", role)
		}
	}
}

func TestLayersChangeOnlyTheFieldsThatTheyName(t *testing.T) {
	p := newPlaces(t)
	p.put(p.home, RolesFile, "[roles.worker]\nmodel = 'mine'\nenv = { A = '1' }\n[roles.qa]\nagent_cli = 'codex'\n")
	p.put(p.root, RolesFile, "[roles.worker]\nenv = { B = '2' }\n[roles.docs]\nsystem_prompt_template = '.caucus/docs.md'\n")
	p.put(p.root, "docs.md", "\ufeffWrite docs.\r\n")
	if worker := p.role(Worker); worker.Model != "mine" || len(worker.Env) != 2 || !worker.CanWrite() {
		t.Errorf("%+v", worker)
	}
	if qa := p.role("qa"); qa.CLI != backend.Codex || qa.Model != "" {
		t.Errorf("a model must not follow a role to another CLI: %+v", qa)
	}
	if docs := p.role("docs"); docs.Model != "mine" || docs.Instructions != "Write docs.\n" {
		t.Errorf("%+v", docs)
	}
	free, err := p.load().Resolve("any label", Override{CLI: "Codex", Instructions: "own"})
	if err != nil || free.Name != "any label" || free.Instructions != "own" || free.Model != "" || free.Env != nil || free.Mode != backend.ModeAcceptEdits {
		t.Errorf("%+v, %v", free, err)
	}
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	const clean = "[roles.worker]\nagent_cli = \"codex\"\npermission_mode = \"plan\"\nallowed_tools = [\"WebFetch\"]\ndescription = \"\"\"é\nmore\"\"\"\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	p := newPlaces(t)
	p.put(p.home, RolesFile, clean)
	want := p.load().Roles
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16, "blank lines": "\n\n" + clean + "\n \n",
		"letter case": strings.NewReplacer("roles.worker", "Roles.Worker", "agent_cli", "Agent_CLI", "codex", "CODEX", "plan", "Plan", "WebFetch", "webfetch").Replace(clean),
	} {
		if p.put(p.home, RolesFile, text); !reflect.DeepEqual(p.load().Roles, want) {
			t.Errorf("%s: got %+v", name, p.role(Worker))
		}
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{RolesFile, "[roles.a]\nmodels = 'x'", `roles.toml:2: unknown key "models"; use one of`},
		{RolesFile, "[role.a]\nmodel = 'x'", `unknown key "role"; use one of roles`},
		{RolesFile, "[roles.a]\n\ncommand = 'bash'", "roles.toml:3: this value has the wrong type; write a list of words"},
		{RolesFile, "[roles.a]\npermission_mode = 'yolo'", `roles.toml:2: unknown permission mode "yolo"`},
		{RolesFile, "[roles.a]\nallowed_tools = ['Task']", "roles.toml:2: Task starts agents"},
		{RolesFile, "[roles.a]\nallowed_tools = ['Read, Grep']", "one name per string"},
		{RolesFile, "[roles.a]\nagent_cli = 'codex'\ncommand = ['sh']", "either agent_cli or command"},
		{RolesFile, "[roles.a]\nmodel = “x”", "roles.toml:2:"},
		{RolesFile, "[roles.a]\n[roles.A]", "defined twice"},
		{RolesFile, "[[roles.a]]\nmodel = 'x'", "must be a table"},
		{RolesFile, "[roles.a]\nsystem_prompt_template = '../secret'", "roles.toml:2: cannot read the prompt"},
		{RolesFile, "[roles.a]\nsystem_prompt_template = '/etc/passwd'", "roles.toml:2: cannot read the prompt"},
		{RolesFile, strings.Repeat("#", maxFileSize+1), "limit of 1 MiB"},
		{RolesFile, "a = " + strings.Repeat("[", 500_000), "nested"},
		{RolesFile, "a = " + strings.Repeat("{a=", 20_000) + "1" + strings.Repeat("}", 20_000), "nested"},
		{RolesFile, "[" + strings.Repeat("a.", 100_000) + "a]", "nested"},
		{SettingsFile, "[settings]\nmax_panels = 0", "settings.toml:2: 0 is out of range"},
		{SettingsFile, "[settings]\nmouse = 'yes'", "write true or false"},
		{SettingsFile, "prefix = 'b'", `unknown key "prefix"; use one of settings, worktree`},
		{SettingsFile, "[settings]\nprefix = 'ctrl-m'", "Enter"},
	} {
		p := newPlaces(t)
		p.put(p.root, c.file, c.text)
		if _, err := Load(p.home, p.root); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %.300v, want %q", c.text, err, c.want)
		}
	}
}

func TestOnlyPowersNeedTrustAndAChangeWithdrawsIt(t *testing.T) {
	p := newPlaces(t)
	p.put(p.root, RolesFile, "[roles.worker]\nmodel = 'x'\nallowed_tools = ['Read']\npermission_mode = 'plan'\n[roles.new]\nagent_cli = 'codex'")
	if trust := p.load().Trust; trust.Needed() {
		t.Errorf("narrowing needs no trust: %q", trust.Powers)
	}
	for _, text := range []string{
		"command = ['sh']", "agent_cli = 'scripted'", "env = { A = '1' }", "env = { A = '2' }", "permission_mode = 'acceptEdits'", "auto_approve = ['Bash']",
		"allowed_tools = ['Write']", "approver = 'main'", "fallback = [{ command = './x' }]", "fallback = [{ env = { A = '1' } }]",
		"[worktree]\nsetup = ['x']", "[worktree]\ncheck = ['x']", "[worktree]\ncopy = ['.env']",
	} {
		if strings.HasPrefix(text, "[") {
			p.put(p.root, SettingsFile, text)
		} else {
			p.put(p.root, RolesFile, "[roles.reviewer]\n"+text)
		}
		trust := p.load().Trust
		if !trust.Needed() || trust.Give() != nil || p.load().Trust.Needed() {
			t.Errorf("%s must need trust until it is given", text)
		}
	}
}

func TestStartersLoadAndNeedNoTrust(t *testing.T) {
	p := newPlaces(t)
	examples := strings.NewReplacer("# [", "[")
	for _, starter := range Starters()[:2] {
		p.put(p.root, starter.Path, starter.Text)
		var uncommented strings.Builder
		for line := range strings.Lines(examples.Replace(starter.Text)) {
			if strings.Contains(line, " = ") {
				line = strings.TrimPrefix(line, "# ")
			}
			uncommented.WriteString(line)
		}
		p.put(p.home, starter.Path, uncommented.String())
	}
	if config := p.load(); config.Trust.Needed() || config.base("server").Command == nil || config.Worktree.Check == nil {
		t.Errorf("%+v", config)
	}
}

func TestEnvironmentDropsOuterMarkersAndExpandsTheRolesOwn(t *testing.T) {
	role := Role{Env: map[string]string{"MODEL": "${TEAM}-$$1"}}
	got := role.Environment([]string{"TEAM=big", "TMUX=x", "CLAUDECODE=1", "TERM_PROGRAM=x", "TERM=screen", EnvPanel + "=x", "GIT_DIR=x", "TERMINFO=kept"})
	if want := []string{"TEAM=big", "TERMINFO=kept", "TERM=xterm-256color", "COLORTERM=truecolor", "MODEL=big-$1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
