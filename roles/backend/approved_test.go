package backend

import "testing"

func TestApprovalCoversOnlyLiteralCommands(t *testing.T) {
	approved := commandsFor(Launch{CommitDirs: []string{"/repo/.git"}, Access: Access{
		Tools:       []Tool{ToolWrite, ToolBash},
		AutoApprove: []string{"Bash(go test:*)", "Bash(npm run *)", "Bash(make | tail)", "Bash(ls)", "Bash(rm * x)", "Bash(:*)", "Edit(docs/**)"},
	}})
	for line, want := range map[string]bool{
		"go test":                          true,
		"go test ./... -run 'A|B'":         true,
		"npm run build && ls":              true,
		"make | tail":                      true,
		"git diff HEAD~2 -- a.go":          true,
		`git add . && git commit -m "A b"`: true,
		"git commit -m 'One\n\n$two'":      true,

		"":                              false,
		"go testify":                    false,
		"ls /":                          false,
		"rm y x":                        false,
		"git push":                      false,
		"go test > out":                 false,
		"go test; rm x":                 false,
		"go test\nrm x":                 false,
		"go test & rm x":                false,
		"go test && rm x":               false,
		"go test $(rm x)":               false,
		"go test \"`rm x`\"":            false,
		"go test *":                     false,
		"A=b go test":                   false,
		"git log | git log > out":       false,
		"git diff --output=out":         false,
		"git diff --out''put=out":       false,
		"git -c core.pager=x log":       false,
		"go test ' && go test '; rm x'": false,
	} {
		if got := approved.cover(line); got != want {
			t.Errorf("%q: approved = %v, want %v", line, got, want)
		}
	}
}

func TestOnlyAWriterInItsOwnWorktreeMayCommit(t *testing.T) {
	for _, launch := range []Launch{
		{Access: Access{Tools: []Tool{ToolWrite, ToolBash}}},
		{Access: Access{Tools: []Tool{ToolBash}}, CommitDirs: []string{"/repo/.git"}},
	} {
		if commandsFor(launch).cover("git commit -m x") {
			t.Errorf("%+v may commit unasked", launch)
		}
	}
}
