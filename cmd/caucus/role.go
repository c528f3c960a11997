package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions/plain"
)

func roleCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the roles", Example: "  caucus role list", Args: cobra.NoArgs}
	listFormat := addFormatFlag(list)
	list.RunE = withConfig(func(config *roles.Config, _ []string) error {
		if *listFormat == formatJSON {
			return printJSON(config.Roles)
		}
		table := [][]string{{"ROLE", "CLI", "MODEL", "MODE", "DESCRIPTION"}}
		for _, role := range config.Roles {
			table = append(table, []string{role.Name, string(role.CLI), cmp.Or(role.Model, "-"), string(role.EffectiveMode()), role.Description})
		}
		return printTable(table)
	})
	show := &cobra.Command{
		Use: "show NAME", Short: "Show a role, and what each CLI is told for it", Example: "  caucus role show reviewer", Args: cobra.ExactArgs(1),
	}
	showFormat := addFormatFlag(show)
	show.RunE = withConfig(func(config *roles.Config, args []string) error {
		role, err := config.Find(args[0])
		if err != nil {
			return err
		} else if *showFormat == formatJSON {
			return printJSON(role)
		}
		return showRole(role)
	})
	return commandGroup("role", "List and show roles", list, show)
}

// commandGroup makes a command that only holds others, and refuses one that it does not have.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short, Example: commands[0].Example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

// withConfig runs a command that only shows the configuration, and so can show what is not trusted yet.
func withConfig(run func(*roles.Config, []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		p, err := loadProject()
		if err != nil {
			return err
		} else if p.config.Trust.Needed() {
			fmt.Fprintln(os.Stderr, "caucus: this includes the repository's .caucus files, which count only after `caucus trust`")
		}
		return run(p.config, args)
	}
}

func showRole(role roles.Role) error {
	rows := [][]string{{"role", role.Name}, {"description", role.Description}, {"from", role.Source}}
	variables := []string{"env", strings.Join(slices.Sorted(maps.Keys(role.Env)), ", ")} // values may be keys
	if role.Command != nil {
		return printTable(append(rows, []string{"command", fmt.Sprintf("%q", role.Command)}, variables, []string{"limits", role.Backend().Mapping(role.Access)}))
	}
	rows = append(rows,
		[]string{"agent_cli", string(role.CLI)}, []string{"model", cmp.Or(role.Model, "the CLI's own")},
		[]string{"allowed_tools", backend.JoinTools(role.Tools, ", ")}, []string{"permission_mode", string(role.EffectiveMode())},
		[]string{"auto_approve", strings.Join(role.AutoApprove, ", ")}, []string{"approver", string(role.Approver)}, variables,
		[]string{"can write", fmt.Sprint(role.CanWrite())})
	for _, b := range backend.Agents() {
		rows = append(rows, []string{"on " + string(b.Profile().CLI), b.Mapping(role.Access)})
	}
	if err := printTable(rows); err != nil {
		return err
	}
	fmt.Println()
	for line := range strings.Lines(role.Instructions) {
		fmt.Println(plain.Line(strings.TrimRight(line, "\n")))
	}
	return nil
}
