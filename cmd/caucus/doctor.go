package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
	"caucus/worktree"
)

type health string

const (
	healthy health = "ok"
	warning health = "warn"
	broken  health = "FAIL"
)

// finding is one line of doctor's. Unless healthy, its text has the fix.
type finding struct {
	Health  health `json:"health"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

func check(subject, text string, err error) finding {
	if err != nil {
		return finding{broken, subject, err.Error()}
	}
	return finding{healthy, subject, text}
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check git, the agent CLIs, hooks, roles and the terminal", Example: "  caucus doctor", Args: cobra.NoArgs}
	chosen := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		findings := examine(cmd.Context())
		if *chosen == formatJSON {
			err = printJSON(findings)
		} else {
			var table [][]string
			for _, f := range findings {
				table = append(table, []string{string(f.Health), f.Subject, f.Text})
			}
			err = printTable(table)
		}
		if slices.ContainsFunc(findings, func(f finding) bool { return f.Health == broken }) {
			return &failure{Code: exitEnvironment}
		}
		return err
	}
	return cmd
}

func examine(ctx context.Context) []finding {
	gitVersion, err := worktree.Version(ctx)
	findings := []finding{check("git", gitVersion, err)}
	p, err := loadProject()
	if findings = append(findings, check("configuration", "roles and settings can be read", err)); err != nil {
		p.config = roles.Defaults()
	} else if p.repo == nil {
		findings = append(findings, finding{warning, "repository", worktree.ErrNotRepository.Error()})
	} else if p.config.Trust.Needed() {
		findings = append(findings, finding{warning, "trust", errUntrusted.Error()})
	}
	return slices.Concat(findings, examineAgents(ctx, p.config), examineRoles(p),
		[]finding{check("hooks", "a signal from a panel's hook reached its session", hookRoundTrip()), examineBinary(ctx)},
		examineTerminal(ctx, p.config.Settings.Prefix))
}

func examineAgents(ctx context.Context, config *roles.Config) []finding {
	main, _ := config.Find(roles.Main)
	agents := backend.Agents()
	findings := make([]finding, len(agents))
	var asking sync.WaitGroup
	for i, b := range agents {
		asking.Go(func() {
			profile, env := b.Profile(), roles.Role{}.Environment(os.Environ())
			path, err := roles.Role{CLI: profile.CLI}.Program(env, "")
			if findings[i] = check(string(profile.CLI), "", err); err != nil {
				if main.CLI != profile.CLI {
					findings[i].Health = warning
				}
				return
			}
			found := roles.AskVersion(ctx, path, env)
			findings[i].Text = fmt.Sprintf("%s at %s (checked against %s)", found, path, profile.Checked)
			if profile.Lacks != nil && len(profile.Lacks(found)) > 0 {
				findings[i].Health = warning
				findings[i].Text += fmt.Sprintf("; %s; upgrade with `%s`", strings.Join(profile.Lacks(found), "; "), profile.Install)
			}
		})
	}
	asking.Wait()
	return findings
}

func examineRoles(p project) (findings []finding) {
	root := ""
	if p.repo != nil {
		root = p.repo.Root
	}
	for _, role := range p.config.Roles {
		warn := func(text string) { findings = append(findings, finding{warning, "role " + role.Name, text}) }
		if role.Command != nil {
			if _, err := role.Program(role.Environment(os.Environ()), root); err != nil {
				findings = append(findings, check("role "+role.Name, "", err))
			}
			continue
		}
		for _, tool := range role.Tools {
			if !tool.Known() {
				warn(fmt.Sprintf("allowed_tools has %q, which caucus does not know; check its spelling in %s", tool, role.Source))
			}
		}
		for _, rule := range role.AutoApprove {
			if tool, _, _ := strings.Cut(rule, "("); !role.Has(backend.Tool(tool)) && !strings.HasPrefix(tool, "mcp__") {
				warn(fmt.Sprintf("auto_approve has %q, but the role lacks that tool; add it to allowed_tools", rule))
			}
		}
		if role.Mode == backend.ModeBypass {
			warn("it runs everything unasked and outside any sandbox; prefer auto_approve rules")
		}
	}
	if findings == nil {
		return []finding{{healthy, "roles", fmt.Sprintf("the allowlists of %d roles are in order", len(p.config.Roles))}}
	}
	return findings
}

// hookRoundTrip has the scripted agent take a turn in a scratch session, through a real terminal, hook and socket.
func hookRoundTrip() error {
	b, err := scratchSession()
	if err != nil {
		return err
	}
	if err := b.launch(); err != nil {
		endDemo(b.Root)
		return err
	}
	call := func(hello mcpserver.Hello) (string, error) {
		conn, output, err := dialSession(string(b.ID), hello)
		if err == nil {
			conn.Close()
		}
		return string(output), err
	}
	defer call(mcpserver.Hello{Kind: mcpserver.KindStop}) //nolint:errcheck // there is nothing more to do about it
	if _, err := call(mcpserver.Hello{Kind: mcpserver.KindCall, Tool: "send_keys", Payload: []byte(`{"panel":"main","text":"ping","enter":true}`)}); err != nil {
		return err
	}
	results, err := call(mcpserver.Hello{Kind: mcpserver.KindCall, Tool: "wait_results", Payload: []byte(`{"panels":["main"],"timeout_secs":20}`)})
	if err == nil && (!strings.Contains(results, `"status":"`+string(sessions.StatusDone)) || strings.Contains(results, `"inferred"`)) {
		err = fmt.Errorf("no signal came from a test panel's hook; check that this program can be run from its path, and that %s allows sockets", mcpserver.EnvRuntimeDir)
	}
	return err
}

// examineBinary checks the caucus that scripts in panels would find.
func examineBinary(ctx context.Context) finding {
	const subject = "caucus"
	path, err := roles.LookPath("caucus", os.Environ(), "")
	if err != nil {
		return finding{warning, subject, "it is not on PATH; agents do not need that, but scripts in panels must use $" + roles.EnvBinary}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	output, _ := exec.CommandContext(ctx, path, "version").Output()
	if theirs := strings.TrimSpace(string(output)); theirs != "caucus "+version() {
		return finding{warning, subject, fmt.Sprintf("this is %s, but %s is another version (%q); remove or upgrade that one", version(), path, theirs)}
	}
	return finding{healthy, subject, version() + " at " + path}
}

func examineTerminal(ctx context.Context, prefix roles.Prefix) []finding {
	if !hasTerminal() {
		return []finding{{warning, "terminal", "there is none here to check; run doctor in the one that you use"}}
	}
	size, colours := terminalSize(), colorprofile.Env(os.Environ())
	terminal := finding{healthy, "terminal", fmt.Sprintf("%s, %dx%d, %s", os.Getenv("TERM"), size.Cols, size.Rows, colours)}
	if colours != colorprofile.TrueColor {
		terminal.Health, terminal.Text = warning, terminal.Text+"; colours are approximated; set COLORTERM=truecolor if it has them all"
	}
	findings := []finding{terminal}
	if os.Getenv("TMUX") == "" {
		return findings
	}
	if asked, err := roles.ParsePrefix(os.Getenv(envPrefix)); err == nil {
		prefix = asked
	}
	output, _ := exec.CommandContext(ctx, "tmux", "show-options", "-gv", "prefix").Output()
	if theirs, _ := roles.ParsePrefix(string(output)); theirs == prefix {
		return append(findings, finding{warning, "tmux", fmt.Sprintf("its prefix is Ctrl-%s too, so caucus never sees it; use --prefix or %s", strings.ToUpper(string(prefix)), envPrefix)})
	}
	return append(findings, finding{healthy, "tmux", "its prefix differs from that of caucus"})
}
