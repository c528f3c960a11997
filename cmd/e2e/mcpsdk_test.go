package e2e

import (
	_ "embed"
	"os"
	"path/filepath"
	"testing"

	"caucus/cmd/internal/rig"
)

//go:embed testdata/mcpsdk.mjs
var mcpSDKClient string

func TestRealMCPSDKClientCallsEveryTool(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	if err := os.Symlink(w.NodeModules(), filepath.Join(w.Home, "node_modules")); err != nil {
		t.Fatal(err)
	}
	w.Roles(`
[roles.main]
command = ["sh"]
[roles.shell]
command = ["sh"]
[roles.checker]
command = ["echo", "VERDICT: FAIL"]
`)
	s := w.Start()
	if out := rig.Finish(w.Program("node", w.WriteHome("client.mjs", mcpSDKClient), s.ID)); out.Code != 0 {
		t.Fatal(out)
	}
}
