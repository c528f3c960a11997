package backend

import "errors"

// Kimi is Moonshot's kimi-cli. Kimi Code, which installs a command of the same name, refuses its flags.
const Kimi CLI = "kimi"

type kimi struct{ batchOnly }

// Profile says Unconfined since the limit on tools in Batch rests on the documentation alone, and no run has tested it.
func (kimi) Profile() Profile {
	return Profile{CLI: Kimi, Program: "kimi", Install: "uv tool install kimi-cli", Provider: []string{"KIMI_"}, HeadlessOnly: true, Unconfined: true}
}

// Batch gives the agent only the tools that may run unasked, since print mode approves every call.
func (kimi) Batch(launch Launch, promptFile string) (Command, Reader, error) {
	type agent struct {
		Extend string   `json:"extend"`
		Tools  []string `json:"tools"`
	}
	access, limited := launch.Access.unattended(), agent{"default", []string{}}
	for _, t := range []struct {
		tool    Tool
		name    string
		unasked bool
	}{
		{ToolRead, "file:ReadFile", true}, {ToolGlob, "file:Glob", true}, {ToolGrep, "file:Grep", true},
		{ToolEdit, "file:StrReplaceFile", access.Mode == ModeAcceptEdits}, {ToolWrite, "file:WriteFile", access.Mode == ModeAcceptEdits},
		{ToolBash, "shell:Shell", false}, {ToolWebFetch, "web:FetchURL", false}, {ToolWebSearch, "web:SearchWeb", false},
	} {
		if access.Has(t.tool) && (t.unasked || access.Mode == ModeBypass || access.approves(t.tool)) {
			limited.Tools = append(limited.Tools, "kimi_cli.tools."+t.name)
		}
	}
	file, err := writeJSON(launch.StateDir, "kimi-agent.yaml", struct {
		Version int   `json:"version"`
		Agent   agent `json:"agent"`
	}{1, limited})
	args := []string{"--quiet", "--agent-file=" + file}
	if launch.Model != "" {
		args = append(args, "--model="+launch.Model)
	}
	return Command{Args: args}, &textReader{}, errors.Join(err, preparePrompt(promptFile, launch.Instructions))
}
