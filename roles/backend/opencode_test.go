package backend

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
)

// watchOpencode plays events to a watcher, and returns its signals and what it posted.
func watchOpencode(t *testing.T, events string, approved approvedCommands) (signals []Signal, posts *[]string) {
	t.Helper()
	posts = new([]string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodPost:
			body, _ := io.ReadAll(r.Body)
			*posts = append(*posts, r.URL.Path+" "+string(body))
		case r.URL.Path == "/event":
			fmt.Fprint(w, events)
		case r.URL.Path == "/config/providers":
			fmt.Fprint(w, `{"providers":[{"id":"scripted","models":{"m1":{"limit":{"context":100000}}}}]}`)
		default:
			fmt.Fprint(w, `{"cost":0.5,"tokens":{"input":4000,"output":136,"reasoning":4,"cache":{"read":800,"write":1}}}`)
		}
	}))
	t.Cleanup(server.Close)
	watcher := &opencodeWatcher{server: opencodeServer{server.URL, "secret"}, approved: approved, deliver: func(s Signal) { signals = append(signals, s) }}
	ctx := context.Background()
	watcher.server.stream(ctx, func(data []byte) { watcher.handle(ctx, data) })
	return signals, posts
}

func outlineSignals(signals []Signal) (outline []string) {
	for _, s := range signals {
		switch s.Kind {
		case SignalPrompt:
			outline = append(outline, "prompt")
		case SignalStop:
			outline = append(outline, "stop "+s.Text)
		case SignalInterrupt:
			outline = append(outline, "interrupt")
		case SignalFailure:
			outline = append(outline, string(s.Failure.Class))
		case SignalAsk:
			outline = append(outline, fmt.Sprint(s.Request.Ask, s.Request.Grants))
		case SignalAnswered:
			outline = append(outline, "answered")
		default:
		}
	}
	return outline
}

func TestOpencodeEventsOfARecordedSession(t *testing.T) {
	events, err := os.ReadFile("testdata/opencode/events.sse")
	if err != nil {
		t.Fatal(err)
	}
	signals, posts := watchOpencode(t, string(events), approvedCommands{prefixes: []string{"head"}})
	want := []string{
		"prompt", "permission[Bash(git log | head -1 > x)]", "answered", "stop Ran it, and here is a long enough answer.\n\nSecond  paragraph.",
		"prompt", "interrupt", "prompt", "interrupt", "prompt", "interrupt",
		"prompt", "permission[Edit(w.txt)]", "answered", "interrupt", // refused on its screen
		"prompt", "question[]", "answered", "interrupt",
		"prompt", "auth",
		"prompt", "limit",
		"prompt", "stop Done.", // after a compaction, which is no turn
	}
	if got := outlineSignals(signals); !slices.Equal(got, want) {
		t.Errorf("signals\n%q, want\n%q", got, want)
	}
	if len(*posts) == 0 || slices.ContainsFunc(*posts, func(post string) bool { return !strings.Contains(post, "/abort") }) {
		t.Errorf("posted %q, want only the end of the turn that had no quota", *posts)
	}
	usage := Usage{InputTokens: 4801, OutputTokens: 140, ContextTokens: 1234, ContextWindow: 100000, CostUSD: 0.5}
	if !slices.ContainsFunc(signals, func(s Signal) bool { return s.Usage == usage }) {
		t.Errorf("no signal has the usage %+v", usage)
	}
}

func TestOpencodeRequestsComeOneAtATimeUnlessApproved(t *testing.T) {
	asked := func(id, command string) string {
		return fmt.Sprintf(`data: {"type":"permission.asked","properties":{"id":%q,"permission":"bash","metadata":{"command":%q}}}`+"\n", id, command)
	}
	replied := func(id string) string {
		return fmt.Sprintf(`data: {"type":"permission.replied","properties":{"requestID":%q}}`+"\n", id)
	}
	signals, posts := watchOpencode(t, asked("a", "rm a")+asked("b", "git status")+asked("c", "rm c")+replied("b")+replied("a"), approvedCommands{})
	if got, want := outlineSignals(signals), []string{"permission[Bash(rm a)]", "answered", "permission[Bash(rm c)]"}; !slices.Equal(got, want) {
		t.Fatalf("signals %q, want %q", got, want)
	}
	if err := signals[2].Request.Call(Decision{Message: "Keep it."}); err != nil {
		t.Fatal(err)
	}
	if want := []string{`/permission/b/reply {"reply":"once"}`, `/permission/c/reply {"message":"Keep it.","reply":"reject"}`}; !slices.Equal(*posts, want) {
		t.Errorf("posted %q, want %q", *posts, want)
	}
}

func TestOpencodeScreens(t *testing.T) {
	if got, want := sightsIn(t, opencode{}, "opencode-markdown-emoji-100x30"), []string{"empty", "draft LONG", "empty", "busy", "empty"}; !slices.Equal(got, want) {
		t.Errorf("saw %q, want %q", got, want)
	}
}

func TestOpencodePermissionsAreNoWiderThanTheRole(t *testing.T) {
	writer, reader := []Tool{ToolWrite, ToolBash}, []Tool{ToolBash}
	for _, c := range []struct {
		access     Access
		edit, bash verdict // empty when it runs unasked
	}{
		{Access{Tools: writer, Mode: ModeBypass}, "", ""},
		{Access{Tools: reader, Mode: ModeBypass}, deny, opencodeAsk},
		{Access{Tools: writer, Mode: ModeAcceptEdits}, "", opencodeAsk},
		{Access{Tools: writer, Mode: ModeDefault}, opencodeAsk, opencodeAsk},
		{Access{Tools: writer, Mode: ModeDefault, AutoApprove: []string{"Bash"}}, opencodeAsk, ""},
		{Access{Tools: writer, Mode: ModePlan, AutoApprove: []string{"Bash"}}, deny, opencodeAsk},
		{Access{Mode: ModeAcceptEdits}, deny, deny},
	} {
		got := map[string]verdict{}
		for _, rule := range opencodeRulesFor(Launch{Access: c.access}) {
			got[rule.name] = rule.verdict
		}
		if got["edit"] != c.edit || got["bash"] != c.bash || got["task"] != deny || got["*_*"] != deny {
			t.Errorf("%+v maps to %v", c.access, got)
		}
	}
}

func TestOpencodeKeepsTheUsersInlineConfig(t *testing.T) {
	launch := Launch{StateDir: t.TempDir(), MCP: []string{"caucus", "mcp-serve"}}
	launch.Env = []string{opencodeConfigVariable + `={"model":"a/b","instructions":["own.md"],"mcp":{"own":{"type":"remote"}},"permission":{"z":"deny","a":"ask"}}`}
	command, err := opencode{}.Command(launch)
	if err != nil {
		t.Fatal(err)
	}
	config := Getenv(command.Env, opencodeConfigVariable)
	for _, want := range []string{`"model":"a/b"`, `["own.md","` + launch.StateDir, `"own":{"type":"remote"}`, `{"z":"deny","a":"ask"}`, `["caucus","mcp-serve"]`} {
		if !strings.Contains(config, want) {
			t.Errorf("%s is not in %s", want, config)
		}
	}
	if password := Getenv(command.Env, "OPENCODE_SERVER_PASSWORD"); len(password) < 20 || strings.Contains(strings.Join(command.Args, " "), password) {
		t.Errorf("password %q with arguments %q", password, command.Args)
	}
	for _, damaged := range []string{"{", "null", `{"mcp":null}`} {
		launch.Env = []string{opencodeConfigVariable + "=" + damaged}
		if _, err := (opencode{}).Command(launch); err == nil || !strings.Contains(err.Error(), opencodeConfigVariable) {
			t.Errorf("%s gave %v", damaged, err)
		}
	}
}
