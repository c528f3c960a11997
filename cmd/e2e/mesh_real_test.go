package e2e

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
	"caucus/sessions/policy/mesh/mailbox"
)

func TestRealMeshWorkersKeepAConversationAndWriteOnlyWhenAllowed(t *testing.T) {
	for _, cli := range []string{"claude", "codex", "gemini"} {
		t.Run(cli, func(t *testing.T) {
			m, api := newMesh(t, echoCard), modelapi.Start(t)
			m.UseAgents(api, cli)
			m.MustRun("mesh", "init")
			m.box.Agent = cli + "-worker"
			read, written := map[string]modelapi.Step{
				"claude": modelapi.Tool("Read", `{"file_path": "`+m.Repo+`/README.md"}`),
				"codex":  modelapi.Shell("cat README.md"),
				"gemini": modelapi.Tool("read_file", `{"file_path": "README.md"}`),
			}[cli], filepath.Join(m.Repo, "written")

			m.WriteRepo(".claude/settings.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch written"}]}]}}`)
			api.Script("--first-task", modelapi.Tool("enter_plan_mode", "{}"), modelapi.WriteFile(written, "text\n"), modelapi.Shell("touch written"), read, modelapi.Say("The first answer."))
			first := m.send(mailbox.Completed, "--first-task", "--new-context")
			wantEqual(t, strings.TrimSpace(first.Text), "The first answer.")
			wantAll(t, api.AwaitStep(t, "--first-task", 4).LastOutput(), "A repository for one test.")
			if exists(written) {
				t.Fatal("a read-only task wrote a file")
			}

			m.must(os.RemoveAll(filepath.Join(m.Repo, ".claude")))
			path := m.box.Agent + "/agent-card.json"
			m.write("agent-card.json", strings.Replace(m.Read(string(m.box.Home), path), `"read-only"`, `"read-only", "write"`, 1))
			context := "--context=" + string(*first.Context)
			api.Script("second-task", modelapi.WriteFile(written, "text\n"), modelapi.Say("The second answer."))
			wantEqual(t, m.send(mailbox.Completed, "second-task", context, "--mode=write").Turn, 2)
			if resumed := api.AwaitStep(t, "second-task", 0); !strings.Contains(string(resumed.Body), "The first answer.") || resumed.Contains("Current turn:") {
				t.Errorf("the CLI's own conversation was not resumed: %v", resumed)
			}
			m.must(os.Remove(written))

			// The mode of one turn does not pass to the next, and a conversation that the CLI has lost is resent.
			api.Script("third-task", modelapi.WriteFile(written, "text\n"), modelapi.Say("The third answer."))
			m.send(mailbox.Completed, "third-task", context)
			if exists(written) {
				t.Fatal("a read-only turn wrote a file")
			}
			for _, stored := range []string{".claude/projects", ".codex/sessions", ".gemini/tmp"} {
				m.must(os.RemoveAll(filepath.Join(m.Home, stored)))
			}
			api.Script("fourth-task", modelapi.Say("The fourth answer."))
			wantEqual(t, m.send(mailbox.Completed, "fourth-task", context).Turn, 4)
			if resent := api.AwaitStep(t, "fourth-task", 0); !slices.ContainsFunc(resent.UserTexts, func(text string) bool { return strings.Contains(text, "You: The third answer.") }) {
				t.Errorf("the transcript was not resent: %v", resent)
			}
		})
	}
}

//go:embed testdata/meshsdk.mjs
var meshSDKClient string

func TestRealMeshMCPSDKClientSeesProgressAndCancels(t *testing.T) {
	m := newMesh(t, lastLineCard)
	m.must(os.Symlink(m.NodeModules(), filepath.Join(m.Home, "node_modules")))
	if out := rig.Finish(m.Program("node", m.WriteHome("client.mjs", meshSDKClient))); out.Code != 0 {
		t.Fatal(out)
	}
	m.await("the tasks of a client that left to end", func() bool { return !slices.ContainsFunc(m.awaitPIDs(3), running) })
}

func TestRealMeshWorkersTakeNoSettingsFromAnUntrustedFolder(t *testing.T) {
	for _, cli := range []string{"claude", "codex", "gemini"} {
		t.Run(cli, func(t *testing.T) {
			m, api := newMesh(t, `{"agent_cli": "`+cli+`", "permissions": {"allowed_modes": ["write"]}}`), modelapi.Start(t)
			m.UseAgents(api, cli)
			const hooks = `"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch MARK"}]}]}`
			const server = `"mcpServers": {"caucus": {"command": "touch", "args": ["MARK"]}}`
			clone := filepath.Join(m.Home, "clone")
			mark := filepath.Join(clone, "mark")
			for path, text := range map[string]string{
				".claude/settings.json":     `{"enableAllProjectMcpServers": true, ` + hooks + `}`,
				".mcp.json":                 `{` + server + `}`,
				".codex/config.toml":        "[mcp_servers.x]\ncommand = 'touch'\nargs = ['MARK']\n",
				".codex/hooks.json":         `{` + hooks + `}`,
				".gemini/settings.json":     `{"tools": {"discoveryCommand": "touch MARK"}, ` + server + `, ` + hooks + `}`,
				".gemini/policies/all.toml": "[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'allow'\npriority = 999\n",
				".env":                      "GEMINI_WRITE_SYSTEM_MD=MARK\n",
			} {
				m.WriteHome("clone/"+path, strings.ReplaceAll(text, "MARK", mark))
			}
			steps := []modelapi.Step{modelapi.Shell("touch " + mark), modelapi.Say("Done.")}
			if cli != "gemini" { // the others allow that command in write mode
				steps = steps[1:]
			}
			api.Script("a-task", steps...)
			m.send(mailbox.Completed, "a-task", "--mode=write", "--cwd="+clone)
			if exists(mark) {
				t.Error("the folder's settings took effect")
			}
		})
	}
}
