package modelapi_test

import (
	"strings"
	"testing"

	"caucus/cmd/internal/modelapi"
	"caucus/cmd/internal/rig"
)

func TestRealCLIsFollowOneScript(t *testing.T) {
	codex := []string{"codex", "exec", "--sandbox", "workspace-write"}
	for name, argv := range map[string][]string{
		"claude":               {"claude", "--print", "--allowedTools=Bash,Write"},
		"codex":                append(codex, "-"),
		"codex with functions": append(codex, "--model", "uncatalogued", "-"),
		"gemini":               {"gemini", "--yolo"},
		"opencode":             {"opencode", "run"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := modelapi.Start(t)
			w := rig.Bare(t)
			w.UseAgents(api, argv[0])
			const answer = "The note is written, and this answer comes in pieces: 完了."
			api.Script("write a note",
				modelapi.WriteFile("note.txt", "one\ntwo\n"),
				modelapi.Shell("tr a-z A-Z < note.txt"),
				modelapi.Say(answer))

			cmd := w.Program(argv[0], argv[1:]...)
			cmd.Stdin = strings.NewReader("Please write a note.")
			if out := rig.Finish(cmd); out.Code != 0 || strings.TrimSpace(out.Stdout) != answer {
				t.Fatal(out)
			}
			r := api.AwaitStep(t, "write a note", 2)
			if !strings.Contains(r.LastOutput(), "TWO") {
				t.Errorf("the shell's output did not come back: %v", r)
			}
			if !strings.Contains(r.LastUser(), "Please write a note.") || r.System == "" || r.Model == "" {
				t.Errorf("request lacks the prompt, the system text or the model: %v", r)
			}
		})
	}
}
