package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
)

func TestRealGeminiWorker(t *testing.T) {
	c := newPanelCLI(t, "gemini")
	c.keepUnchanged(c.w.Home + "/.gemini/settings.json")
	c.keepUnchanged(c.w.Home + "/.gemini/trustedFolders.json")
	c.keepUnchanged(c.w.WriteHome(".gemini/GEMINI.md", "The user likes short answers.\n"))
	worker := c.spawn("worker", `auto_approve = ["Bash(echo approved:*)"]`)
	c.checkAnswerAndUsage("The user likes short answers.", 1<<20)
	c.checkPastes()
	c.checkCommit(worker)
	c.checkPermissions(worker.WorktreePath, "interrupted")
	c.checkQuestion("ask_user", `"type": "choice", `, rig.Args{"index": 2}, "SQLite")
	c.checkQuestion("ask_user", `"type": "choice", `, rig.Args{"text": "Redis"}, "Redis")
	c.checkQuestion("ask_user", `"type": "choice", "multiSelect": true, `, rig.Args{"indexes": []int{1, 2}}, "PostgreSQL, SQLite")
	c.checkConversation("compress")
	c.checkFailures()
}

func TestRealGeminiReviewerCannotWriteAndKeepsTheUsersSetup(t *testing.T) {
	c := newPanelCLI(t, "gemini")
	node, server := c.userServer()
	c.keepUnchanged(c.w.WriteHome(".gemini/settings.json", fmt.Sprintf(`{
  // Gemini CLI allows comments here.
  "security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
  "general": {"defaultApprovalMode": "auto_edit"},
  "mcpServers": {"named": {"command": %q, "args": [%[2]q]}, "other": {"command": %[1]q, "args": [%[2]q]}}
}`, node, server)))
	c.w.WriteHome(".gemini/extensions/own/gemini-extension.json", `{"name": "own", "version": "1.0.0"}`)
	c.w.WriteHome(".gemini/extensions/own/GEMINI.md", "From the user's extension.")
	c.w.WriteHome(".gemini/policies/own.toml", "[[rule]]\ntoolName = \"glob\"\ndecision = \"deny\"\npriority = 100\n")
	c.spawn("reviewer", `allowed_tools = ["Read", "Glob", "Bash", "mcp__named"]`)

	prompt := c.begin(modelapi.Tool("mcp_named_greet", "{}"))
	c.choose("awaiting_permission", "mcp__named__greet", rig.Args{"index": 1})
	c.end("done")
	r := c.api.AwaitStep(t, prompt, 1)
	if !strings.Contains(r.LastOutput(), "hello from the user's server") || !r.Contains("From the user's extension.") {
		t.Errorf("the user's server or extension is missing: %v", r)
	}
	for _, tool := range []string{"mcp_other_greet", "mcp_caucus_spawn_role", "glob", "write_file", "replace", "enter_plan_mode", "exit_plan_mode", "invoke_agent"} {
		if slices.Contains(r.Tools, tool) {
			t.Errorf("the reviewer has %s", tool)
		}
	}
	c.run(modelapi.Tool("enter_plan_mode", "{}"), modelapi.Tool("exit_plan_mode", `{"plan_filename": "plan.md"}`), modelapi.WriteFile("written", "text\n"))
	c.checkLongPrompt(catFile)
	if shown := c.Read(c.panel, "scrollback"); strings.Contains(shown, "Policy file") {
		t.Errorf("Gemini CLI finds fault with the policy:\n%s", shown)
	}
	c.checkReadOnly("interrupted")
}

func TestRealGeminiArchitectReadsInPlanMode(t *testing.T) {
	c := newPanelCLI(t, "gemini")
	c.spawn("architect", "")
	r := c.run(modelapi.Shell("touch written"), modelapi.Shell("git log"), modelapi.WriteFile("written", "text\n"), modelapi.Tool("read_file", `{"file_path": "README.md"}`))
	if !strings.Contains(r.LastOutput(), "A repository for one test.") {
		t.Errorf("reading gave %q", r.LastOutput())
	}
	c.expectFile(c.w.Repo+"/written", false)
	c.checkLongPrompt(catFile)
}

func catFile(path string) modelapi.Step { return modelapi.Shell("cat " + path) }

func TestRealGeminiPromptWaitsThroughTrustAndLogin(t *testing.T) {
	c := newPanelCLI(t, "gemini")
	c.w.WriteHome(".gemini/trustedFolders.json", "{}")
	c.keepUnchanged(c.w.WriteHome(".gemini/settings.json", `{"privacy": {"usageStatisticsEnabled": false}}`))
	c.spawn("worker", "")
	c.begin(modelapi.Say("Logged in."))
	c.choose("awaiting_permission", "Do you trust", rig.Args{"index": 1})
	c.choose("awaiting_selection", "authenticate", rig.Args{"index": 2})
	c.AwaitText(c.panel, "Enter Gemini API Key")
	c.Call("send_key", rig.Args{"panel": c.panel, "key": "enter"}, nil)
	if got := c.end("done"); got != "Logged in." {
		t.Errorf("result %q", got)
	}
}

func TestRealGeminiAsMain(t *testing.T) { newPanelCLI(t, "gemini").checkAsMain() }
