package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"caucus/mcpserver"
	"caucus/roles/crewfile"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/sessions/policy/design"
)

// designFlags may come before or after the command.
type designFlags struct {
	maxIterations int
	agent         string
	dryRun        bool
}

func designCommand() *cobra.Command {
	var flags designFlags
	cmd := commandGroup("design", "Turn an idea into a plan, with a writer and a reviewer taking turns",
		designInitCommand(&flags), designReviewCommand(&flags), designStatusCommand(), designResetCommand(&flags), versionCommand())
	cmd.Example = "  caucus design init \"Add real-time collaboration with WebSockets\"\n  caucus design review --max-iter 3"
	cmd.PersistentFlags().IntVar(&flags.maxIterations, "max-iter", 0, "the most iterations of a review (default: design.yaml's, or 5)")
	cmd.PersistentFlags().StringVar(&flags.agent, "agent", "", "the type of both agents (default: $CREW_AGENT, or design.yaml's)")
	cmd.PersistentFlags().BoolVar(&flags.dryRun, "dry-run", false, "say what would happen, and change nothing")
	return cmd
}

func readDesign(agent string) (*crewfile.Design, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	return crewfile.LoadDesign(home, ".", os.Environ(), agent)
}

func designSources() ([]crewfile.Source, error) {
	if _, err := os.Stat(crewfile.DesignFolder); err != nil {
		return nil, nil
	}
	config, err := readDesign("")
	if err != nil {
		return nil, err
	}
	return config.Sources, nil
}

// hereDesign is the .design of the current directory.
const hereDesign = design.Folder(crewfile.DesignFolder)

func designSession(root string) policySession {
	return policySession{Dir: filepath.Join(root, crewfile.DesignFolder, "run"), Scope: root, Topic: "design review"}
}

func designIsRunning() bool {
	conn, _, err := designSession(".").dial(mcpserver.Hello{Kind: mcpserver.KindEvents})
	if err == nil {
		conn.Close()
	}
	return err == nil
}

var errReviewRunning = errors.New("a review is running here; watch it with `caucus attach`, or stop it with Ctrl-C in its terminal")

func designInitCommand(flags *designFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "init IDEA|FILE", Short: "Write the idea to .design, with a configuration and prompts",
		Example: "  caucus design init \"A CLI tool for managing container deployments\"\n  caucus design init notes/idea.md",
	}
	force := cmd.Flags().BoolP("force", "f", false, "replace another idea without asking")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		idea := strings.Join(args, " ")
		if _, missing := os.Stat(idea); missing == nil {
			if idea, err = crewfile.ReadFile(idea); err != nil {
				return err
			}
		} else if extension := filepath.Ext(idea); !strings.ContainsAny(idea, " \n") && (extension == ".md" || extension == ".txt") {
			return fmt.Errorf("there is no file %s; give the idea itself, or a file that holds it", idea)
		}
		if flags.agent != "" {
			if _, err := readDesign(flags.agent); err != nil {
				return err
			}
		}
		if flags.dryRun {
			fmt.Println("Would write the idea to .design/idea.txt, and whichever of design.yaml and the prompts are missing.")
			return nil
		} else if designIsRunning() {
			return errReviewRunning
		}
		written, err := hereDesign.Init(idea, flags.agent, *force)
		if errors.Is(err, design.ErrOtherIdea) {
			if !hasTerminal() || !confirmed(err.Error()+". Replace it?") {
				return fmt.Errorf("%w; --force replaces it, and keeps a copy in .design/history", err)
			}
			written, err = hereDesign.Init(idea, flags.agent, true)
		}
		for _, path := range written {
			fmt.Println("wrote", path)
		}
		if status, _ := hereDesign.Status(false); err == nil && status.Plan != "" {
			fmt.Println("`caucus design review` goes on from the present plan; `caucus design reset` clears it.")
		} else if err == nil {
			fmt.Println("Next: `caucus design review`.")
		}
		return err
	}
	return cmd
}

func designReviewCommand(flags *designFlags) *cobra.Command {
	return &cobra.Command{
		Use: "review", Short: "Write and review the plan until it passes", Args: cobra.NoArgs,
		Long: "Write and review the plan until it passes. An interrupted review continues where it stopped.\n" +
			"Exit codes: 0 pass, 1 limit or failure, 2 stale, 3 conflict, 130 interrupted.",
		Example: "  caucus design review\n  caucus design review --max-iter 3 --agent codex",
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := readDesign(flags.agent)
			if err != nil {
				return err
			} else if err := config.Problems.Err(crewfile.Fatal); err != nil {
				return err
			}
			printProblems(config.Problems)
			if cmd.Flags().Changed("max-iter") {
				if config.MaxIterations = flags.maxIterations; flags.maxIterations < 1 || flags.maxIterations > crewfile.MaxIterations {
					return fmt.Errorf("--max-iter is a number from 1 to %d", crewfile.MaxIterations)
				}
			}
			review, err := design.Prepare(config, func(line string) { fmt.Println(plain.Line(line)) })
			if err != nil {
				return err
			} else if step, iteration := review.Next(); flags.dryRun {
				fmt.Printf("Would start iteration %d with the %s. Writer: %s. Reviewer: %s. At most %d iterations.\n",
					iteration, step, plain.Line(config.Writer.Levels[0].Type), plain.Line(config.Reviewer.Levels[0].Type), config.MaxIterations)
				return nil
			} else if err := cmp.Or(ensureTrusted(config.Workspace), designAgentsReady(config)); err != nil {
				return err
			}
			return runReview(config, review)
		},
	}
}

// designAgentsReady finds a missing reviewer before the writer has been paid for.
func designAgentsReady(config *crewfile.Design) error {
	for _, agent := range []crewfile.Agent{config.Writer, config.Reviewer} {
		if _, err := agent.Program(agent.Environment(config.Env), config.Root); err != nil && agent.Fallback == nil {
			return fmt.Errorf("the %s cannot run: %w; or choose another with --agent, or in .design/design.yaml", agent.Name, err)
		}
	}
	return nil
}

// runReview is the session process itself, so that Ctrl-C stops the agents and `caucus attach` shows them.
func runReview(config *crewfile.Design, review *design.Review) error {
	hangup, release := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGPIPE, syscall.SIGINT, syscall.SIGTERM)
	defer release()
	session := designSession(config.Root)
	session.run = func(engine *sessions.Engine, _ json.RawMessage) ([]mcpserver.Tool, error) {
		context.AfterFunc(hangup, engine.Stop)
		fmt.Println("Watch the agents with `caucus attach` in another terminal.")
		return nil, review.Start(engine)
	}
	if err := session.runHere(); errors.Is(err, sessions.ErrLive) {
		return errReviewRunning
	} else if err != nil {
		return err
	}
	outcome, message := review.Result()
	switch outcome {
	case design.Passed:
		fmt.Println(message, "It is in .design/plan.md.")
		return nil
	case design.Stale:
		return &failure{2, message}
	case design.Conflict:
		return &failure{3, message}
	case design.Interrupted:
		return &failure{128 + exitCode(syscall.SIGINT), message + " `caucus design review` continues from there."}
	default:
		return errors.New(message)
	}
}

func designStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the idea, and how its review stands", Args: cobra.NoArgs, Example: "  caucus design status --format json"}
	chosen := addFormatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		status, err := hereDesign.Status(designIsRunning())
		if err != nil {
			return err
		} else if *chosen == formatJSON {
			return printJSON(status)
		}
		state := string(status.State)
		if status.Step != "" {
			state += ", at the " + string(status.Step)
		}
		idea, _, _ := strings.Cut(status.Idea, "\n")
		rows := [][]string{
			{"Idea:", fmt.Sprintf("%.200s", idea)}, {"State:", state}, {"Iteration:", fmt.Sprint(status.Iteration)},
			{"Plan:", cmp.Or(status.Plan, "none")}, {"Review:", cmp.Or(status.Review, "none")}, {"History:", fmt.Sprint("versions up to ", status.History)},
		}
		if status.History == 0 {
			rows = rows[:len(rows)-1]
		}
		for _, issue := range status.OpenIssues {
			rows = append(rows, []string{"Issue:", issue})
		}
		if status.Message != "" {
			rows = append(rows, []string{"Outcome:", status.Message})
		}
		return printTable(rows)
	}
	return cmd
}

func designResetCommand(flags *designFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "reset", Short: "Delete the plan, the review and the history, and keep the idea", Args: cobra.NoArgs, Example: "  caucus design reset --force"}
	force := cmd.Flags().BoolP("force", "f", false, "do not ask")
	cmd.RunE = func(*cobra.Command, []string) error {
		const doomed = "plan.md, review.md and history in .design"
		switch _, err := hereDesign.Idea(); {
		case err != nil:
			return err
		case flags.dryRun:
			fmt.Println("Would delete " + doomed + ".")
			return nil
		case designIsRunning():
			return errReviewRunning
		case !*force && !confirmed("Delete "+doomed+"?"):
			return errors.New("nothing was deleted; answer y, or use --force")
		}
		if err := hereDesign.Reset(); err != nil {
			return err
		}
		fmt.Println("Deleted " + doomed + ". The idea is kept.")
		return nil
	}
	return cmd
}

// designTools are served beside a crew's.
func designTools() []mcpserver.Tool {
	type idea struct {
		Idea string `json:"idea" jsonschema:"what is to be designed, in at most 102,400 characters"`
	}
	return []mcpserver.Tool{
		mcpserver.Define("design_status", "Show the project's design idea, and how its review stands.",
			func(*mcpserver.Call, struct{}) (design.Status, error) { return hereDesign.Status(designIsRunning()) }).ReadOnly(),
		mcpserver.Define("design_init", "Set up .design for an idea, which `caucus design review` then turns into a plan. It never replaces another idea.",
			func(_ *mcpserver.Call, in idea) (design.Status, error) {
				if _, err := hereDesign.Init(in.Idea, "", false); errors.Is(err, design.ErrOtherIdea) {
					return design.Status{}, fmt.Errorf("%w; the user can replace it with `caucus design init --force`", err)
				} else if err != nil {
					return design.Status{}, err
				}
				return hereDesign.Status(designIsRunning())
			}),
	}
}
