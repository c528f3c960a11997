package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"caucus/roles/backend"
	"caucus/roles/crewfile"
	"caucus/sessions/plain"
	"caucus/sessions/policy/loop"
	"caucus/tui/dashboard"
)

// reporting makes a command that prints what get returns, as JSON or with show.
func reporting[T any](cmd *cobra.Command, get func(*crewfile.Config) (T, error), show func(T) error) *cobra.Command {
	chosen := addFormatFlag(cmd)
	cmd.Args = cobra.NoArgs
	cmd.RunE = withCrew(findCrew, func(config *crewfile.Config, _ []string) error {
		value, err := get(config)
		if err != nil {
			return err
		} else if *chosen == formatJSON {
			return printJSON(value)
		}
		return show(value)
	})
	return cmd
}

func crewStatusCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "status", Short: "Show each agent's state, level and last output", Example: "  caucus crew status --format json",
	}, fullStatusOfCrew, crewStatus.print)
}

// frame is what status prints and monitor shows.
func (s crewStatus) frame() dashboard.Frame {
	frame := dashboard.Frame{Title: s.Project, Columns: []string{"AGENT", "STATE", "PID", "LEVEL", "RUNS", "COST", "NOW", "LAST OUTPUT"}}
	frame.Summary, frame.Notes = auditLines(s.Audit)
	for _, a := range s.Agents {
		pid, cost := "-", 0.0
		if a.PID != 0 {
			pid = fmt.Sprint(a.PID)
		}
		for _, spend := range a.History.Spending {
			cost += spend.CostUSD
		}
		now, price := cmp.Or(a.Job, a.Detail, "-"), "-"
		if cost > 0 {
			price = dollars(&cost)
		}
		const roomForNow = 48
		if len(now) > roomForNow {
			frame.Notes, now = append(frame.Notes, a.Name+": "+now), "see below"
		}
		frame.Rows = append(frame.Rows, dashboard.Row{Name: a.Name, Icon: a.Icon, Tone: toneOf(a), Cells: []string{
			a.Name, string(a.State), pid, fmt.Sprint(a.Level, " ", a.Label), fmt.Sprint(a.History.Runs), price, now, fmt.Sprintf("%.100s", a.LastLine),
		}})
		rules := slices.DeleteFunc(slices.Clone(a.Denials), func(rule string) bool { return rule == backend.SandboxDenial })
		if len(rules) < len(a.Denials) {
			frame.Notes = append(frame.Notes, a.Name+" was denied by its sandbox; its log says what. To give it all your access, add this to the agent, and restart:", "  "+backend.SandboxDenial)
		}
		if len(rules) > 0 {
			frame.Notes = append(frame.Notes, a.Name+" was denied some tools. To allow one, add its line under auto_approve in crew.yaml, and restart:")
		}
		for _, rule := range rules {
			frame.Notes = append(frame.Notes, fmt.Sprintf("  - %q", rule))
		}
	}
	return frame
}

func toneOf(a loop.AgentStatus) dashboard.Tone {
	switch {
	case a.State == loop.Exhausted, a.State == loop.Stale:
		return dashboard.Bad
	case a.State == loop.Stopped:
		return dashboard.Quiet
	case a.State == loop.Limited, a.Level > 0:
		return dashboard.Wary
	}
	return dashboard.Good
}

func (s crewStatus) print() error {
	frame := s.frame()
	table := [][]string{frame.Columns}
	for _, row := range frame.Rows {
		table = append(table, row.Cells)
	}
	printLines(frame.Summary)
	err := printTable(table)
	if len(frame.Notes) > 0 {
		fmt.Println()
	}
	printLines(frame.Notes)
	return err
}

func printLines(lines []string) {
	for _, line := range lines {
		fmt.Println(plain.Line(line))
	}
}

func crewMonitorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "monitor", Short: "Watch the agents live; Enter opens one's panel", Example: "  caucus crew monitor", Args: cobra.NoArgs,
		RunE: withCrew(findCrew, func(config *crewfile.Config, _ []string) error {
			if hasTerminal() {
				return dashboard.Run(crewBoard{config})
			}
			status, err := fullStatusOfCrew(config)
			if err != nil {
				return err
			}
			return status.print()
		}),
	}
}

// crewBoard is a crew as the dashboard drives it.
type crewBoard struct{ config *crewfile.Config }

func (b crewBoard) Frame() (dashboard.Frame, error) {
	status, err := fullStatusOfCrew(b.config)
	return status.frame(), err
}

func (b crewBoard) Tail(name string, lines int) []string {
	return tailOfLog(loop.LogPath(b.config, name), lines)
}

func (b crewBoard) Open(name string) (*exec.Cmd, error) {
	status, err := statusOfCrew(b.config)
	if err == nil && status.Session == "" {
		return nil, fmt.Errorf("no agent is running, so there are no panels; r starts %s", name)
	} else if _, err := callCrew[crewAgents](b.config, "crew_show", crewAgents{[]string{name}}); err != nil {
		return nil, err
	}
	binary, err := os.Executable()
	cmd := exec.Command(binary, "attach", string(status.Session))
	cmd.Args[0] = "caucus" // under its own name it may be another tool
	return cmd, err
}

func (b crewBoard) Stop(name string) error {
	_, err := stopCrew(b.config, []string{name})
	return err
}

func (crewBoard) Restart(name string) error {
	config, err := validCrew()
	if err == nil {
		_, _, err = startCrew(config, []string{name}, loop.Options{Restart: true})
	}
	return err
}

func crewPsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ps", Short: "Show each agent's processes", Example: "  caucus crew ps", Args: cobra.NoArgs,
		RunE: withCrew(findCrew, func(config *crewfile.Config, _ []string) error {
			status, err := statusOfCrew(config)
			for _, agent := range status.Agents {
				fmt.Println(plain.Line(agent.Name), agent.State)
				for _, p := range agent.Processes() {
					fmt.Printf("  %s%d %.160s\n", strings.Repeat("  ", p.Depth), p.PID, plain.Line(strings.Join(p.Args, " ")))
				}
			}
			return err
		}),
	}
}

func reportOfCrew(config *crewfile.Config) (loop.Report, error) {
	status, err := statusOfCrew(config)
	return loop.NewReport(context.Background(), config, status.Agents), err
}

func crewReportCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "report", Short: "Show each agent's runs and errors, and where their work conflicts", Example: "  caucus crew report",
	}, reportOfCrew, func(report loop.Report) error {
		table := [][]string{{"AGENT", "STATE", "RUNS", "ERRORS", "LIMITS", "TIMEOUTS", "TIME", "WORK", "LAST ERROR"}}
		for _, a := range report.Agents {
			work := "-"
			if a.Work != nil {
				work = fmt.Sprintf("%s unmerged on %s", plain.Count(len(a.Work.Files), "file"), a.Branch)
			} else if len(a.Edited) > 0 {
				work = plain.Count(len(a.Edited), "file")
			}
			table = append(table, []string{
				a.Name, string(a.State), fmt.Sprint(a.Runs), fmt.Sprint(a.Errors), fmt.Sprint(a.Limits), fmt.Sprint(a.Timeouts),
				age(int64(a.Seconds)), work, cmp.Or(a.LastError, "-"),
			})
		}
		if err := printTable(table); err != nil || len(report.Conflicts) == 0 {
			fmt.Println("\nNo file conflicts are known.")
			return err
		}
		fmt.Println()
		table = [][]string{{"CONFLICT", "BETWEEN"}}
		for _, conflict := range report.Conflicts {
			table = append(table, []string{conflict.File, strings.Join(conflict.Between, ", ")})
		}
		return printTable(table)
	})
}

// crewCost is what a crew has used. A figure that no CLI reported is nil.
type crewCost struct {
	Agents []costRow `json:"agents"`
	Total  costRow   `json:"total"`
}

type costRow struct {
	Agent  string   `json:"agent,omitempty"`
	Type   string   `json:"type,omitempty"`
	Input  *int64   `json:"input_tokens"`
	Output *int64   `json:"output_tokens"`
	Runs   int      `json:"runs"`
	Cost   *float64 `json:"cost_usd"`
}

func known[T int64 | float64](figure T) *T {
	if figure == 0 {
		return nil
	}
	return &figure
}

func costOfCrew(config *crewfile.Config) (crewCost, error) {
	status, err := statusOfCrew(config)
	row := func(agent string, s loop.Spend) costRow {
		return costRow{agent, s.Type, known(s.InputTokens), known(s.OutputTokens), s.Runs, known(s.CostUSD)}
	}
	cost, total := crewCost{Agents: []costRow{}}, loop.Spend{}
	for _, agent := range status.Agents {
		if agent.History.Spending == nil {
			cost.Agents = append(cost.Agents, row(agent.Name, loop.Spend{Type: agent.Type}))
		}
		for _, spend := range agent.History.Spending {
			cost.Agents, total = append(cost.Agents, row(agent.Name, spend)), total.Add(spend)
		}
	}
	cost.Total = row("", total)
	return cost, err
}

func dollars(cost *float64) string {
	if cost == nil {
		return "unknown"
	} else if *cost < 1 {
		return fmt.Sprintf("$%.4f", *cost)
	}
	return fmt.Sprintf("$%.2f", *cost)
}

func crewCostCommand() *cobra.Command {
	tokens := func(n *int64) string {
		if n == nil {
			return "unknown"
		}
		return fmt.Sprint(*n)
	}
	return reporting(&cobra.Command{
		Use: "cost", Short: "Show the tokens and dollars that each CLI has reported", Example: "  caucus crew cost",
	}, costOfCrew, func(cost crewCost) error {
		table, partial := [][]string{{"AGENT", "TYPE", "INPUT", "OUTPUT", "RUNS", "COST"}}, false
		for _, row := range append(cost.Agents, cost.Total) {
			cells := []string{cmp.Or(row.Agent, "total"), row.Type, tokens(row.Input), tokens(row.Output), fmt.Sprint(row.Runs), dollars(row.Cost)}
			if row.Runs == 0 {
				cells[2], cells[3], cells[5] = "-", "-", "-"
			} else if row.Agent == "" && partial && row.Cost != nil {
				cells[5] += " + unknown"
			}
			table, partial = append(table, cells), partial || row.Runs > 0 && row.Cost == nil
		}
		return printTable(table)
	})
}
