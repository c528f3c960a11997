package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"caucus/cmd/internal/rig"
	"caucus/sessions"
	"caucus/sessions/policy/loop"
)

// recorder stands in for an agent CLI. It saves its arguments, the files that they name and its environment.
const recorder = `[ "$1" = --version ] && exec echo 9.9.9
{ printf '%s\n' "$@"; for arg; do [ -f "${arg#*=}" ] && cat "${arg#*=}"; done; } > "$TMPDIR/$CAUCUS_PANEL_ID.args"
env > "$TMPDIR/$CAUCUS_PANEL_ID.env"
echo recorded; exec cat`

// filesUnder maps the path of each file to its text, and of each folder to nothing.
func filesUnder(t *testing.T, w *rig.World, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if files[path] = ""; err == nil && entry.Type().IsRegular() {
			files[path] = w.Read(path)
		}
		return err
	}))
	return files
}

func TestAgentsAreGivenNoMoreThanTheirRoleAndTheUsersFilesStay(t *testing.T) {
	t.Parallel()
	for cli, sign := range map[string]struct{ settings, bypass, trusted string }{
		"claude": {".claude/settings.json", "bypassPermissions", ""},
		"codex":  {".codex/config.toml", "danger-full-access", "trust_level"},
		"gemini": {".gemini/settings.json", "approval-mode=yolo", "GEMINI_CLI_TRUST_WORKSPACE=true"},
	} {
		t.Run(cli, func(t *testing.T) {
			const key = "value-of-the-key"
			role := "agent_cli = '" + cli + "'\nenv = { TEAM_API_KEY = '" + key + "' }\n"
			w := newWorld(t, "[roles.main]\n"+role+"[roles.worker]\n"+role)
			crew{w, t}.program(cli, recorder)
			w.WriteHome(sign.settings, "")
			started := func(s *rig.Session, panel string) (args, env string) {
				s.AwaitText(panel, "recorded")
				path := filepath.Join(w.Getenv("TMPDIR"), s.Panel(panel).ID)
				return w.Read(path + ".args"), w.Read(path + ".env")
			}
			home := filesUnder(t, w, w.Home)

			s := w.Start("--roles", "worker")
			mainArgs, mainEnv := started(s, "main")
			workerArgs, workerEnv := started(s, "worker")
			wantNone(t, mainArgs+workerArgs, key, sign.bypass, "dangerously")
			wantAll(t, workerEnv, key)
			for panel, driving := range map[string]bool{"main": true, "worker": false} {
				args, _ := started(s, panel)
				given := args + asJSON(filesUnder(t, w, filepath.Join(s.Dir(), "panels", s.Panel(panel).ID)))
				wantEqual(t, map[string]bool{panel: regexp.MustCompile(`mcp-serve\b`).MatchString(given)}, map[string]bool{panel: driving})
			}
			w.MustRun("stop")
			wantNone(t, asJSON(filesUnder(t, w, s.Dir())), key)
			wantEqual(t, filesUnder(t, w, w.Home), home)

			if sign.trusted != "" {
				wantNone(t, mainArgs+mainEnv+workerArgs+workerEnv, sign.trusted)
				w.MustRun("trust")
				args, env := started(w.Start(), "main")
				wantAll(t, args+env, sign.trusted)
			}
		})
	}
}

func TestNoToolCallWidensARole(t *testing.T) {
	s := startTeam(t, shellMain)
	for name, value := range map[string]string{
		"permission_mode": "bypassPermissions", "allowed_tools": "Write", "auto_approve": "Bash", "approver": "main", "command": "sh", "env": "A=1",
	} {
		s.refuses("spawn_role", rig.Args{"role": "reviewer", name: value}, `"`+name+`"`)
	}
	wantEqual(t, len(s.Panels()), 1)
}

func TestMainAnswersPermissionRequestsOnlyAsTheApprover(t *testing.T) {
	s := startTeam(t, shellMain+"[roles.qa]\nagent_cli = 'scripted'\napprover = 'main'\n")
	for _, role := range []string{"worker", "qa"} {
		s.Send(s.agent(role, ""), "[[permission]]")
		s.AwaitState(role, "awaiting_permission")
	}
	notices := s.collect(0, 1).Notices
	wantEqual(t, []string{notices[0].Role, string(notices[len(notices)-1].Kind)}, []string{"qa", string(sessions.NoticeQuestion)})
	wantEqual(t, len(notices), 1)
	s.refuses("select_option", rig.Args{"panel": "worker", "index": 1}, "only the user")
	s.Call("select_option", rig.Args{"panel": "qa", "index": 1}, nil)
	wantEqual(t, s.result(sessions.StatusDone, "").Role, "qa")
}

func TestSocketsArePrivateAndASharedFolderIsRefused(t *testing.T) {
	w := newWorld(t, shellMain)
	dir := filepath.Join(w.Root, "sockets")
	w.Setenv("CAUCUS_RUNTIME_DIR", dir)
	w.Start()
	sockets, _ := filepath.Glob(filepath.Join(dir, "*"))
	wantEqual(t, len(sockets), 1)
	for path, mode := range map[string]os.FileMode{dir: 0o700, sockets[0]: 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		wantEqual(t, info.Mode().Perm(), mode)
	}
	w.MustRun("stop")
	must(t, os.Chmod(dir, 0o777))
	wantAll(t, w.Run("--detach").Stderr, "only you can write to")
	must(t, os.Chmod(dir, 0o700))
}

func TestCrewRunKeepsItsPromptOutOfArgumentsAndDeletesNoConversation(t *testing.T) {
	t.Parallel()
	for _, cli := range []string{"claude", "codex", "gemini", "opencode"} {
		t.Run(cli, func(t *testing.T) {
			c := newCrew(t, "agents: [{name: A, prompt: task.md, type: "+cli+", max_restarts: 1}]")
			c.program(cli, `[ "$1" = --version ] && exec echo 9.9.9; echo "$@" > "$TMPDIR/args"; cat > "$TMPDIR/input"; exit 1`)
			kept := []string{c.WriteRepo(".claude/conversations/old", "kept"), c.WriteHome(".claude/conversations/old", "kept")}
			c.finish("A", loop.Exhausted)
			wantAll(t, c.Read(c.Getenv("TMPDIR"), "input"), crewTask)
			wantNone(t, c.Read(c.Getenv("TMPDIR"), "args"), crewTask, "dangerously", "bypassPermissions", "yolo", "danger-full-access")
			wantEqual(t, c.Read(kept[0])+c.Read(kept[1]), "keptkept")
		})
	}
}
