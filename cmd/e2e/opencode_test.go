package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
)

func TestRealOpencodeWorker(t *testing.T) {
	c := newPanelCLI(t, "opencode")
	c.keepUnchanged(c.w.Home + "/.config/opencode/opencode.json")
	c.keepUnchanged(c.w.WriteHome(".config/opencode/AGENTS.md", "The user likes short answers.\n"))
	worker := c.spawn("worker", `auto_approve = ["Bash(echo approved:*)"]`)
	c.checkAnswerAndUsage("The user likes short answers.", 100000)
	c.checkPastes()
	c.checkCommit(worker)
	c.checkPermissions(worker.WorktreePath, "done")
	c.checkQuestion("question", "", rig.Args{"index": 2}, "SQLite")
	c.checkQuestion("question", "", rig.Args{"text": "Redis"}, "Redis")
	c.checkQuestion("question", `"multiple": true, `, rig.Args{"indexes": []int{1, 2}}, "PostgreSQL, SQLite")
	c.checkLongPrompt(func(path string) modelapi.Step { return modelapi.Tool("read", fmt.Sprintf(`{"filePath": %q}`, path)) })
	forged := c.Dir() + "/prompts/forged.md"
	c.run(modelapi.WriteFile(forged, "text\n"))
	c.expectFile(forged, false)
	c.checkConversation("Compaction")
	c.checkFailures()
}

func TestRealOpencodeReviewerCannotWriteAndKeepsTheUsersSetup(t *testing.T) {
	c := newPanelCLI(t, "opencode")
	node, server := c.userServer()
	c.w.Setenv("OPENCODE_CONFIG_CONTENT", fmt.Sprintf(`{"permission": {"*": "allow", "edit": "allow", "glob": "deny"},
		"mcp": {"named": {"type": "local", "command": [%q, %q]}, "other": {"type": "local", "command": [%[1]q, %[2]q]}}}`, node, server))
	c.spawn("reviewer", `allowed_tools = ["Read", "Glob", "Bash", "mcp__named"]`)

	prompt := c.begin(modelapi.Tool("named_greet", "{}"))
	c.choose("awaiting_permission", "named_greet", rig.Args{"index": 1})
	c.end("done")
	r := c.api.AwaitStep(t, prompt, 1)
	if !strings.Contains(r.LastOutput(), "hello from the user's server") {
		t.Errorf("the user's server is missing: %v", r)
	}
	slices.Sort(r.Tools)
	if want := []string{"bash", "named_greet", "question", "read"}; !slices.Equal(r.Tools, want) {
		t.Errorf("the reviewer has %q, want %q", r.Tools, want)
	}
	c.checkReadOnly("done")

	// The session's only child with a port is this opencode.
	children := rig.Finish(c.w.Program("ps", "-ww", "-A", "-o", "ppid=,args=")).Stdout
	port := regexp.MustCompile(`(?m)^ *` + strconv.Itoa(c.PID()) + ` .*--port=(\d+)`).FindStringSubmatch(children)
	if port == nil {
		t.Fatal("the session runs no opencode")
	}
	response, err := http.Get("http://127.0.0.1:" + port[1] + "/session")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		t.Errorf("without the password, its server answers %s", response.Status)
	}
}

func TestRealOpencodeAsMain(t *testing.T) { newPanelCLI(t, "opencode").checkAsMain() }
