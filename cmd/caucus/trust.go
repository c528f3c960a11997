package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"caucus/roles/crewfile"
	"caucus/sessions/plain"
)

// trustFinders list, for each kind of project folder, the files that apply to the current directory and take trust.
func trustFinders() []func() ([]crewfile.Source, error) {
	return []func() ([]crewfile.Source, error){repositorySources, crewSources, designSources}
}

func repositorySources() ([]crewfile.Source, error) {
	p, err := loadProject()
	if err != nil || p.repo == nil {
		return nil, err
	}
	return []crewfile.Source{{Path: p.repo.Root, Trust: p.config.Trust}}, nil
}

func crewSources() ([]crewfile.Source, error) {
	config, err := readCrew()
	if err != nil && !errors.Is(err, crewfile.ErrNoConfig) {
		return nil, err
	}
	return config.Sources, nil
}

func trustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use: "trust", Short: "Accept what this project's .caucus, .crew and .design files run, set and allow", Args: cobra.NoArgs,
		Example: "  caucus trust\n  caucus trust --revoke",
		RunE:    func(*cobra.Command, []string) error { return setTrust(!revoke) },
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "withdraw the trust")
	return cmd
}

// setTrust goes on past a file that cannot be read, so that one tool's mistake does not hold up another.
func setTrust(given bool) (failed error) {
	var done []string
	for _, find := range trustFinders() {
		sources, err := find()
		failed = errors.Join(failed, err)
		for _, source := range sources {
			switch {
			case slices.Contains(done, source.Path):
			case !given:
				err = source.Trust.Revoke()
			default:
				if err = source.Trust.Give(); err == nil {
					fmt.Printf("Trusted %s\n%s", plain.Line(source.Path), bullets(source.Trust.Powers))
				}
			}
			failed, done = errors.Join(failed, err), append(done, source.Path)
		}
	}
	if len(done) == 0 && failed == nil {
		fmt.Println("Nothing here needs trust: this is not a git repository, and no .crew or .design files apply to it.")
	}
	return failed
}

// refuseUntrusted is the error for a workspace with files that the user has not trusted, or nil.
func refuseUntrusted(w *crewfile.Workspace) error {
	var paths []string
	for _, source := range w.Untrusted() {
		paths = append(paths, source.Path)
	}
	if paths == nil {
		return nil
	}
	return fmt.Errorf("not trusted, or changed since: %s; such files can run programs, so review them and run `caucus trust`", strings.Join(paths, ", "))
}

// ensureTrusted asks for the trust that a workspace needs, if there is someone to ask.
func ensureTrusted(w *crewfile.Workspace) error {
	refusal := refuseUntrusted(w)
	if refusal == nil || !hasTerminal() {
		return refusal
	}
	for _, source := range w.Untrusted() {
		fmt.Fprintf(os.Stderr, "%s:\n%s", plain.Line(source.Path), bullets(source.Trust.Powers))
	}
	if !confirmed("Trust these files?") {
		return refusal
	}
	for i := range w.Sources {
		if err := w.Sources[i].Trust.Give(); err != nil {
			return err
		}
	}
	return nil
}

// trustWritten trusts the file that our own init has just written, and none of those around it.
func trustWritten(w *crewfile.Workspace, path string) error {
	for _, source := range w.Sources {
		if source.Path == path {
			return source.Trust.Give()
		}
	}
	return nil
}

func printProblems(problems crewfile.Problems) {
	here, _ := os.Getwd()
	for _, line := range problems.Lines() {
		fmt.Fprintln(os.Stderr, plain.Line(strings.TrimPrefix(line, here+"/")))
	}
}
