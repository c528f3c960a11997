package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"caucus/roles"
	"caucus/sessions/plain"
	"caucus/worktree"
)

// project is a repository with the configuration that applies to it.
type project struct {
	repo   *worktree.Repo // nil outside one
	config *roles.Config
}

func openRepo() (*worktree.Repo, error) { return worktree.Open(context.Background(), ".") }

// loadProject reads the configuration for the current directory, which need not be in a repository.
func loadProject() (p project, err error) {
	root := ""
	if p.repo, err = openRepo(); err == nil {
		root = p.repo.Root
	} else if !errors.Is(err, worktree.ErrNotRepository) && !errors.Is(err, worktree.ErrNoGit) {
		return p, err
	}
	p.config, err = loadConfig(root)
	return p, err
}

func loadConfig(root string) (*roles.Config, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	return roles.Load(home, root)
}

func homeDir() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", &failure{exitEnvironment, "HOME is not set; set it to your home folder"}
	}
	return home, nil
}

// openProject is loadProject for a command that needs a repository.
func openProject(dir string) (p project, err error) {
	if p.repo, err = worktree.Open(context.Background(), dir); err == nil {
		p.config, err = loadConfig(p.repo.Root)
	}
	return p, err
}

var errUntrusted = errors.New("this repository's .caucus files can run programs or widen permissions, and are new or have changed; review them and run `caucus trust`")

// ensureTrust asks for the trust that the repository needs, if there is someone to ask.
func (p project) ensureTrust() error {
	trust := &p.config.Trust
	if !trust.Needed() {
		return nil
	} else if !hasTerminal() {
		return errUntrusted
	}
	fmt.Fprintf(os.Stderr, "The files in %s/%s ask for this:\n%s", plain.Line(p.repo.Root), roles.Folder, bullets(trust.Powers))
	if !confirmed("Trust this repository?") {
		return errUntrusted
	}
	return trust.Give()
}
