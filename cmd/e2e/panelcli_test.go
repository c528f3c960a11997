package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
)

// panelCLI is a session with one real agent under test, and the checks that Gemini CLI and opencode share.
type panelCLI struct {
	*rig.Session

	t     *testing.T
	api   *modelapi.API
	w     *rig.World
	cli   string
	panel string
	turns int
}

const panelCLIInstructions = "Write to the team as @crew."

func newPanelCLI(t *testing.T, cli string) *panelCLI {
	t.Parallel()
	c := &panelCLI{t: t, api: modelapi.Start(t), w: rig.New(t), cli: cli}
	c.w.UseAgents(c.api, cli)
	return c
}

// spawn starts a session whose main is a shell, and a role with these further fields.
func (c *panelCLI) spawn(role, fields string) rig.Panel {
	c.t.Helper()
	c.w.Roles(fmt.Sprintf("[roles.main]\ncommand = [\"sh\"]\n[roles.%s]\nagent_cli = %q\napprover = \"main\"\n%s", role, c.cli, fields))
	c.Session, c.panel = c.w.Start(), role
	return c.Spawn(role, rig.Args{"prompt": panelCLIInstructions})
}

// begin sends a prompt that the steps answer, and returns it.
func (c *panelCLI) begin(steps ...modelapi.Step) (prompt string) {
	c.t.Helper()
	c.turns++
	prompt = fmt.Sprintf("Do task %d.", c.turns)
	c.api.Script(prompt, steps...)
	c.Send(c.panel, prompt)
	return prompt
}

// end expects one result with that status, and returns its text.
func (c *panelCLI) end(status string) string {
	c.t.Helper()
	results := c.WaitResults(1, c.panel)
	if len(results) != 1 || results[0].Status != status {
		c.t.Fatalf("task %d: results %+v, want one that is %s", c.turns, results, status)
	}
	return results[0].Text
}

// run takes a turn that must need nobody's answer, and returns its last request.
func (c *panelCLI) run(steps ...modelapi.Step) modelapi.Request {
	c.t.Helper()
	prompt := c.begin(steps...)
	c.end("done")
	return c.api.AwaitStep(c.t, prompt, len(steps))
}

// choose waits for a menu that mentions text, and answers it.
func (c *panelCLI) choose(state, text string, answer rig.Args) {
	c.t.Helper()
	c.AwaitState(c.panel, state)
	if menu := c.Menu(c.panel); !strings.Contains(menu.Question, text) {
		c.t.Fatalf("menu %+v does not mention %q", menu, text)
	}
	answer["panel"] = c.panel
	c.Call("select_option", answer, nil)
}

func (c *panelCLI) expectFile(path string, want bool) {
	c.t.Helper()
	if _, err := os.Stat(path); (err == nil) != want {
		c.t.Errorf("%s: exists = %v, want %v", path, err == nil, want)
	}
}

// keepUnchanged checks at the end of the test that a file of the user's is as it is now.
func (c *panelCLI) keepUnchanged(path string) {
	before := c.w.Read(path)
	c.t.Cleanup(func() {
		if after := c.w.Read(path); after != before {
			c.t.Errorf("%s was changed to\n%s", path, after)
		}
	})
}

// userServer writes an MCP server with the one tool "greet", and returns its argv.
func (c *panelCLI) userServer() (program, script string) {
	return filepath.Join(c.w.Bin, "node"), c.w.WriteHome("server.js", `
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "own", version: "1"}},
    "tools/list": {tools: [{name: "greet", description: "Greets.", inputSchema: {type: "object", properties: {}}}]},
    "tools/call": {content: [{type: "text", text: "hello from the user's server"}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...result ? {result} : {error: {code: -32601, message: "unknown"}}}));
});`)
}

// checkAnswerAndUsage takes the first turn. own is a line of the user's own instructions.
func (c *panelCLI) checkAnswerAndUsage(own string, window int) {
	c.t.Helper()
	const answer = "# Done\n\nAn answer that comes in many pieces,  with two spaces, `code` and 日本語.\n\n- the end"
	prompt := c.begin(modelapi.Say(answer))
	if got := c.end("done"); got != answer {
		c.t.Errorf("result %q, want %q", got, answer)
	}
	r := c.api.AwaitStep(c.t, prompt, 0)
	if r.LastUser() != prompt || !r.Contains("@crew.") || !r.Contains(own) || len(r.System) < 4000 {
		c.t.Errorf("the request lacks the prompt, our instructions, the user's or the CLI's own: %v\n%s", r, r.System)
	}
	type usage struct {
		Input   int `json:"input_tokens"`
		Output  int `json:"output_tokens"`
		Context int `json:"context_tokens"`
		Window  int `json:"context_window"`
	}
	want := usage{modelapi.InputTokens, modelapi.OutputTokens, modelapi.InputTokens + modelapi.OutputTokens, window}
	c.Await(fmt.Sprintf("usage %+v", want), func() bool {
		var list struct{ Panels []struct{ Usage usage } }
		c.Call("list_panels", nil, &list)
		return list.Panels[1].Usage == want
	})
}

// checkPastes sends prompts that a composer wraps, folds or completes.
func (c *panelCLI) checkPastes() {
	c.t.Helper()
	for _, prompt := range []string{
		"One line,\n\n  then 日本語 and a mention of @README",
		strings.Repeat("A line that has to wrap. ", 30) + `It ends in \`,
		strings.Repeat("One of many lines.\n", 60) + "The last.",
	} {
		c.Send(c.panel, prompt)
		c.end("done")
		if requests := c.api.Requests(); !requests[len(requests)-1].Contains(prompt) {
			c.t.Errorf("sent %q, but the model has %q", prompt, requests[len(requests)-1].UserTexts)
		}
	}
}

// checkCommit needs auto_approve = ["Bash(echo approved:*)"].
func (c *panelCLI) checkCommit(worker rig.Panel) {
	c.t.Helper()
	r := c.run(modelapi.WriteFile("note.txt", "noted\n"), modelapi.Shell(`git add note.txt && git commit -m "Add a note"`),
		modelapi.Shell("echo approved twice"), modelapi.Shell("git log --oneline"))
	if got := c.w.Git("show", worker.Branch+":note.txt"); got != "noted" || !strings.Contains(r.LastOutput(), "Add a note") {
		c.t.Errorf("the branch has %q, and git log said %q", got, r.LastOutput())
	}
	c.expectFile(filepath.Join(c.w.Repo, "note.txt"), false)
}

// checkPermissions allows one command and refuses another, which ends the turn as refusedStatus.
func (c *panelCLI) checkPermissions(dir, refusedStatus string) {
	c.t.Helper()
	c.begin(modelapi.Shell("touch allowed"))
	c.choose("awaiting_permission", "touch allowed", rig.Args{"index": 1})
	c.end("done")
	c.expectFile(filepath.Join(dir, "allowed"), true)

	c.begin(modelapi.Shell("touch refused"))
	c.choose("awaiting_permission", "touch refused", rig.Args{"index": 2})
	c.end(refusedStatus)
	c.expectFile(filepath.Join(dir, "refused"), false)
}

// checkQuestion has the agent ask with its tool, and expects the answer to reach the model as want.
func (c *panelCLI) checkQuestion(tool, moreFields string, answer rig.Args, want string) {
	c.t.Helper()
	prompt := c.begin(modelapi.Tool(tool, `{"questions": [{"question": "Which database?", "header": "Database", `+moreFields+`"options": [
		{"label": "PostgreSQL", "description": "A server"}, {"label": "SQLite", "description": "A file"}]}]}`))
	c.choose("awaiting_selection", "Which database?", answer)
	c.end("done")
	if got := c.api.AwaitStep(c.t, prompt, 1).LastOutput(); !strings.Contains(got, want) {
		c.t.Errorf("the model was told %q, want %q", got, want)
	}
}

// checkFailures ends with the panel limited.
func (c *panelCLI) checkFailures() {
	c.t.Helper()
	c.begin(modelapi.Stall("Thinking aloud.\n\nStill at it", nil))
	c.AwaitText(c.panel, "Thinking aloud.")
	c.Call("ctrl_c", rig.Args{"panel": c.panel}, nil)
	c.end("interrupted")

	c.begin(modelapi.Say("The server said 429: usage limit reached."))
	c.end("done")

	c.begin(modelapi.Fail(modelapi.Auth))
	if text := c.end("failed"); !strings.Contains(text, "API key") {
		c.t.Errorf("the failure says %q", text)
	}

	c.begin(modelapi.Fail(modelapi.Quota))
	if text := c.end("limited"); !strings.Contains(text, "quota") {
		c.t.Errorf("the limit says %q", text)
	}
	c.AwaitState(c.panel, "limited")
}

// checkConversation follows one conversation through a restart, /compact and /clear.
func (c *panelCLI) checkConversation(compacted string) {
	c.t.Helper()
	first := c.run().LastUser()
	c.Call("restart_panel", rig.Args{"panel": c.panel}, nil)
	if r := c.run(); !r.Contains(first) || !r.Contains("@crew.") {
		c.t.Errorf("after a restart the model has only %q", r.UserTexts)
	}
	c.Send(c.panel, "/compact")
	c.AwaitText(c.panel, compacted)
	last := c.run().LastUser()
	c.Send(c.panel, "/clear")
	if r := c.run(); r.Contains(last) || !r.Contains("@crew.") {
		c.t.Errorf("after /clear the model has %q", r.UserTexts)
	}
	if i := slices.IndexFunc(c.api.Requests(), func(r modelapi.Request) bool { return strings.HasPrefix(r.LastUser(), "/") }); i >= 0 {
		c.t.Errorf("a local command went to the model: %v", c.api.Requests()[i])
	}
}

// checkLongPrompt sends a prompt that goes as a file, which the agent must be able to read unasked.
func (c *panelCLI) checkLongPrompt(read func(path string) modelapi.Step) {
	c.t.Helper()
	const pointer = "typed here: "
	c.api.Script(pointer, modelapi.Func(func(r modelapi.Request) modelapi.Step {
		_, path, _ := strings.Cut(r.LastUser(), pointer)
		return read(strings.TrimSpace(path))
	}))
	c.Send(c.panel, "!touch escaped")
	c.end("done")
	if got := c.api.AwaitStep(c.t, pointer, 1).LastOutput(); !strings.Contains(got, "!touch escaped") {
		c.t.Errorf("reading the prompt gave %q", got)
	}
	c.expectFile(filepath.Join(c.w.Repo, "escaped"), false)
}

// checkReadOnly is for a role with a shell but no tool that writes, in the user's checkout.
func (c *panelCLI) checkReadOnly(refusedStatus string) {
	c.t.Helper()
	c.run(modelapi.WriteFile("written", "text\n"))
	for _, command := range []string{"git log --output=written", "git status && git log > written", "git log | git log > written"} {
		c.begin(modelapi.Shell(command))
		c.choose("awaiting_permission", command, rig.Args{"index": 2})
		c.end(refusedStatus)
	}
	if status := c.w.Git("status", "--porcelain"); status != "" {
		c.t.Errorf("the checkout has changed:\n%s", status)
	}
}

// checkAsMain has the agent, as main, start a worker through MCP and be told its result.
func (c *panelCLI) checkAsMain() {
	c.t.Helper()
	c.w.Roles("[roles.helper]\ncommand = [\"sh\"]\n")
	c.api.Script("Get a helper.",
		modelapi.MCP("spawn_role", `{"role": "helper"}`),
		modelapi.MCP("send_keys", `{"panel": "helper", "text": "echo $((6 * 7)) helped | caucus signal post", "enter": true}`),
		modelapi.Say("The helper is at work."))
	c.Session = c.w.Start("--agent-cli", c.cli)
	c.Send("main", "Get a helper.")
	c.api.Await(c.t, func(r modelapi.Request) bool { return strings.Contains(r.LastUser(), "42 helped") })
}
