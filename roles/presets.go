package roles

import (
	"slices"

	"caucus/roles/backend"
)

const presetSource = "preset"

func presets() []Role {
	var (
		read  = []backend.Tool{backend.ToolRead, backend.ToolGlob, backend.ToolGrep}
		write = []backend.Tool{backend.ToolEdit, backend.ToolWrite}
		shell = []backend.Tool{backend.ToolBash}
		todo  = []backend.Tool{backend.ToolTodoWrite}
		web   = []backend.Tool{backend.ToolWebFetch, backend.ToolWebSearch}
	)
	preset := func(name string, cli backend.CLI, model string, mode backend.Mode, tools []backend.Tool, description string) Role {
		instructions := prompt(name)
		if name != Main {
			instructions += "\n" + prompt("subagent")
		}
		return Role{
			Name: name, Description: description, CLI: cli, Model: model, Access: backend.Access{Tools: tools, Mode: mode},
			Approver: ApproverHuman, Instructions: instructions, Source: presetSource,
		}
	}
	const claude, codex = backend.Claude, backend.Codex
	const large, medium, small = backend.ClaudeLarge, backend.ClaudeMedium, backend.ClaudeSmall
	return []Role{
		preset(Main, claude, large, backend.ModeDefault, slices.Concat(read, write, shell, todo, web), "Talks to you, works, and leads the team"),
		preset(Worker, claude, medium, backend.ModeAcceptEdits, slices.Concat(read, write, shell, todo), "Takes any piece of the work"),
		preset("architect", claude, large, backend.ModePlan, slices.Concat(read, web, todo), "Designs and plans; changes nothing"),
		preset("backend", claude, medium, backend.ModeAcceptEdits, slices.Concat(read, write, shell, todo, web), "Implements server-side code"),
		preset("reviewer", claude, large, backend.ModeDefault, slices.Concat(read, shell), "Reviews a change"),
		preset("qa", claude, small, backend.ModeDefault, slices.Concat(read, shell), "Runs the tests and tries the change"),
		preset("scribe", claude, small, backend.ModeAcceptEdits, slices.Concat(read, write), "Writes documentation"),
		preset("serious-reviewer", codex, "", backend.ModeDefault, slices.Concat(read, shell), "Gives a second review, from another model"),
	}
}
