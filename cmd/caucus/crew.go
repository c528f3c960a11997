package main

import (
	"os"

	"github.com/spf13/cobra"

	"caucus/roles/crewfile"
)

func crewCommand() *cobra.Command {
	return &cobra.Command{Use: "crew", Short: "Run agents in a supervised loop, each with a fallback chain"}
}

// readCrew reads the configuration for the current directory, whatever its problems.
func readCrew() (*crewfile.Config, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	return crewfile.Load(home, ".", os.Environ())
}
