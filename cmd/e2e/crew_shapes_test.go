package e2e

import (
	"fmt"
	"strings"
	"testing"

	"caucus/sessions/policy/loop"
)

// shapesCrew has every CLI print what it was given and then fail, so that a run shows each level in turn.
func shapesCrew(t *testing.T, config string) crew {
	t.Helper()
	c := bareCrew(t)
	for _, cli := range []string{"claude", "codex", "codex-legacy", "gemini", "opencode", "page"} {
		c.program(cli, `echo "`+cli+` [$ANTHROPIC_MODEL|$ANTHROPIC_BASE_URL|$ANTHROPIC_API_KEY|$OPENAI_API_KEY] $(tail -n 1)"; echo "$*" | tr -d '\n"'; echo; echo quota >&2; exit 1`)
	}
	c.WriteRepo(".crew/prompts/work.txt", crewTask+"\n")
	c.WriteRepo(".crew/.env", "export KEY_A=\"a\"\nKEY_B=b\nOPENAI_API_KEY=o\nRELAY=https://blue-sea-697d.quartiers047.workers.dev:443/https/relay.example/v1\nSMALL=tiny\n")
	c.configure(config)
	return c
}

func TestCrewRunsTheShapesOfExistingFiles(t *testing.T) {
	const agent = "agents:\n  - name: DEV\n    prompt: prompts/work.txt\n"
	const chatProvider = `
          CODEX_MODEL: local-2.5
          CODEX_PROVIDER: relay
          CODEX_BASE_URL: ${RELAY}
          OPENAI_API_KEY: ${KEY_B}`
	for name, test := range map[string]struct {
		config string
		levels []string // what the log has, in order
	}{
		"every plain field": {
			"project: lighthouse\ncheck_interval: 30\n\n" + agent + "    icon: 🟢\n    type: claude\n    interval: 10\n    timeout: 600\n    max_restarts: 1\n",
			[]string{"claude [|||o] " + crewTask},
		},
		"another provider": {
			agent + "    max_restarts: 1\n    env:\n      ANTHROPIC_BASE_URL: https://blue-sea-697d.quartiers047.workers.dev:443/https/relay.example/api\n      ANTHROPIC_MODEL: vendor/big-1\n",
			[]string{"claude [vendor/big-1|https://blue-sea-697d.quartiers047.workers.dev:443/https/relay.example/api||"},
		},
		"a CLI as a command": {
			agent + "    max_restarts: 1\n    command: claude --dangerously-skip-permissions\n    env:\n      ANTHROPIC_MODEL: mine\n",
			[]string{"claude [mine|||o] " + crewTask, "\n--dangerously-skip-permissions\n"},
		},
		"cheaper models": {agent + `    env: {ANTHROPIC_MODEL: big, ANTHROPIC_API_KEY: "${KEY_A}"}
    fallback:
      - label: middling
        type: claude
        env:
          ANTHROPIC_MODEL: middling  # with the same key
      - type: claude
        max_restarts: 3
        env:
          ANTHROPIC_BASE_URL: ${RELAY}
          ANTHROPIC_MODEL: ${SMALL}
          ANTHROPIC_API_KEY: ${KEY_B}`, []string{"claude [big||a|", "claude [middling||a|", "claude [tiny|https://blue-sea-697d.quartiers047.workers.dev:443/https/relay.example/v1|b|"}},
		"other CLIs and a script": {agent + `    env: {ANTHROPIC_API_KEY: "${KEY_A}"}
    fallback:
      - {type: codex, env: {OPENAI_API_KEY: "${OPENAI_API_KEY}"}}
      - type: gemini
      - type: opencode
      - command: page  # wakes someone
        max_restarts: 1`, []string{"claude [||a|", "codex [|||o] " + crewTask, "gemini [|||] " + crewTask, "opencode [", "page [|||] " + crewTask}},
		"current and then old Codex": {
			agent + "    type: codex\n    env:\n      OPENAI_API_KEY: ${OPENAI_API_KEY}\n    fallback:\n      - type: codex_legacy\n        env:" + chatProvider,
			[]string{"codex [|||o]", "codex-legacy [|||b] " + crewTask, "model=local-2.5", "wire_api=chat,base_url=https://blue-sea-697d.quartiers047.workers.dev:443/https/relay.example/v1"},
		},
		"two chat providers": {
			agent + "    type: codex_legacy\n    env: {CODEX_MODEL: first, CODEX_PROVIDER: one, CODEX_BASE_URL: 'https://blue-sea-697d.quartiers047.workers.dev:443/https/one.example', CODEX_WIRE_API: chat, OPENAI_API_KEY: '${KEY_A}'}\n" +
				"    fallback:\n      - type: codex_legacy\n        env:" + chatProvider,
			[]string{"codex-legacy [|||a]", "model_provider=one", "codex-legacy [|||b]", "model_provider=relay"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := shapesCrew(t, test.config)
			c.MustRun("crew", "validate")
			_, rest := c.finish("DEV", loop.Exhausted)
			for _, want := range test.levels {
				var found bool
				if _, rest, found = strings.Cut(rest, want); !found {
					t.Fatalf("the log lacks %q, or has it too early", want)
				}
			}
		})
	}
}

func TestCrewRunsAJSONFile(t *testing.T) {
	c := bareCrew(t)
	c.program("claude", "cat")
	c.WriteRepo(".crew/prompts/work.md", crewTask+"\n")
	c.WriteRepo(".crew/crew.json", `{"project": "lighthouse", "check_interval": 30,
	"agents": [{"name": "QA", "type": "claude", "prompt": "prompts/work.md", "interval": 10, "timeout": 600}]}`)
	c.fails("run `caucus trust`", "start")
	c.MustRun("trust")
	c.MustRun("crew", "start")
	c.awaitLine("QA", crewTask)
}

func TestCrewNamesTheMendForAShapeThatCannotRun(t *testing.T) {
	const agent = "agents:\n  - name: DEV\n    prompt: prompts/work.txt\n    %s\n"
	c := shapesCrew(t, fmt.Sprintf(agent, "command: ANTHROPIC_MODEL=mine claude"))
	c.fails("crew.yaml:4: no shell runs this command, so it cannot set ANTHROPIC_MODEL; move that to env", "start")

	c.configure(fmt.Sprintf(agent, "fallback:\n      - {type: codex, max_restarts: 1, env: {CODEX_PROVIDER: local, CODEX_WIRE_API: chat}}"))
	c.fails("crew.yaml:5: DEV (fallback-1): CODEX_WIRE_API is chat", "validate")
	stopped, _ := c.finish("DEV", loop.Exhausted)
	wantAll(t, stopped.Detail, "use type codex_legacy")
}
