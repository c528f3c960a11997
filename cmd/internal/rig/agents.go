package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"caucus/cmd/internal/modelapi"
)

// agentsVariable names the folder that .ci/install-agents fills.
const agentsVariable = "CAUCUS_TEST_AGENTS"

// NodeModules is where the private agent CLIs and the MCP SDK are installed.
// It skips the test unless the real ones were asked for.
func (w *World) NodeModules() string {
	w.t.Helper()
	dir := os.Getenv(agentsVariable)
	if dir == "" {
		w.t.Skip("needs the real agent CLIs: run .ci/test-agents, which installs them and sets " + agentsVariable)
	}
	w.Link("node")
	return filepath.Join(dir, "node_modules")
}

// UseAgents puts real CLIs on the PATH: claude, codex, gemini or opencode. Each
// is set up as for a user who has logged in and trusted Repo, and talks to api.
func (w *World) UseAgents(api *modelapi.API, names ...string) {
	w.t.Helper()
	logins := map[string]func(url string){
		"claude": w.logInClaude, "codex": w.logInCodex, "gemini": w.logInGemini, "opencode": w.logInOpencode,
	}
	for _, name := range names {
		path := filepath.Join(w.NodeModules(), ".bin", name)
		if _, err := os.Stat(path); err != nil {
			w.t.Fatalf("%s is not installed; run .ci/install-agents: %v", name, err)
		}
		w.must(os.Symlink(path, filepath.Join(w.Bin, name)))
		logins[name](api.URL)
	}
}

type object = map[string]any

func (w *World) writeJSON(path string, v object) {
	data, err := json.MarshalIndent(v, "", "  ")
	w.must(err)
	w.WriteHome(path, string(data))
}

func (w *World) logInClaude(url string) {
	w.Setenv("ANTHROPIC_BASE_URL", url)
	w.Setenv("ANTHROPIC_API_KEY", modelapi.Key)
	w.writeJSON(".claude.json", object{
		"hasCompletedOnboarding": true,
		"customApiKeyResponses":  object{"approved": []string{modelapi.Key[len(modelapi.Key)-20:]}, "rejected": []string{}},
		"projects":               object{w.Repo: object{"hasTrustDialogAccepted": true}},
	})
}

func (w *World) logInCodex(url string) {
	w.Setenv("OPENAI_API_KEY", modelapi.Key)
	// Offline, analytics hold up every exit for 5 s.
	w.WriteHome(".codex/config.toml", fmt.Sprintf(`model_provider = "scripted"

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"

[projects.%q]
trust_level = "trusted"
`, url, w.Repo))
}

func (w *World) logInGemini(url string) {
	w.Setenv("GOOGLE_GEMINI_BASE_URL", url)
	w.Setenv("GEMINI_API_KEY", modelapi.Key)
	w.writeJSON(".gemini/settings.json", object{
		"security": object{"auth": object{"selectedType": "gemini-api-key"}},
		"privacy":  object{"usageStatisticsEnabled": false},
	})
	w.writeJSON(".gemini/trustedFolders.json", object{w.Repo: "TRUST_FOLDER"})
}

func (w *World) logInOpencode(url string) {
	w.Setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
	w.writeJSON(".config/opencode/opencode.json", object{
		"$schema": "https://opencode.ai/config.json", // or opencode adds it to the file
		"model":   "scripted/m1",
		"provider": object{"scripted": object{
			"npm":     "@ai-sdk/openai-compatible",
			"options": object{"baseURL": url + "/v1", "apiKey": modelapi.Key},
			"models":  object{"m1": object{"limit": object{"context": 100000, "output": 4096}}},
		}},
	})
}
