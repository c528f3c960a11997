package crewfile

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"caucus/roles/backend"
)

// Check lists what would stand in the way of agents on this machine. It runs nothing.
// What stops level 0 has the given severity, since a file may be valid where its CLI is not installed.
func (c *Config) Check(agents []Agent, unready Severity) (problems Problems) {
	for _, agent := range agents {
		for n, level := range agent.Levels {
			report := func(severity Severity, message string) {
				problem := Problem{c.Path, level.Line, fmt.Sprintf("%s (%s): %s", agent.Group, level.Label, message), severity}
				if !slices.Contains(problems, problem) {
					problems = append(problems, problem)
				}
			}
			role, severity, own := agent.AtLevel(n), unready, agent.Env
			if n > 0 {
				severity, own = Note, agent.Fallback[n-1].Env
			}
			env := role.Environment(c.Env)
			if _, err := role.Program(env, c.Root); err != nil {
				report(severity, err.Error())
			}
			if err := backend.CheckVariables(role.CLI, env); err != nil {
				report(max(severity, Flaw), err.Error())
			}
			if unset := c.unsetIn(own); unset != nil {
				report(Note, "its env refers to "+strings.Join(unset, ", ")+", which is not set in your environment or a .env file")
			}
			if agent.MaxCost > 0 && role.Command == nil && !role.Backend().Profile().ReportsCost {
				report(Note, level.Type+" reports no cost, so max_cost cannot stop it; set max_runs too")
			}
		}
		if _, err := agent.ReadPrompt(); err != nil && agent.Prompt != "" && (unready == Fatal || exists(agent.Prompt)) {
			problems = append(problems, Problem{c.Path, agent.Line, agent.Name + ": " + err.Error(), max(unready, Flaw)})
		}
	}
	return problems
}

func (c *Config) unsetIn(env map[string]string) (unset []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		os.Expand(env[name], func(variable string) string {
			if isVariableName(variable) && backend.Getenv(c.Env, variable) == "" && !slices.Contains(unset, variable) {
				unset = append(unset, variable)
			}
			return ""
		})
	}
	return unset
}
