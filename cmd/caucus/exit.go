package main

import (
	"errors"
	"os"

	"caucus/mcpserver"
	"caucus/roles"
	"caucus/sessions"
	"caucus/worktree"
)

// exitCode is what kind of failure ended the program.
type exitCode int

const (
	exitBug         exitCode = 1
	exitUser        exitCode = 2
	exitEnvironment exitCode = 3
	exitDamaged     exitCode = 4
)

// failure is an error whose exit code does not follow from its type.
type failure struct {
	Code    exitCode `json:"code"`
	Message string   `json:"message"`
}

func (f *failure) Error() string { return f.Message }

func codeOf(err error) exitCode {
	var (
		known   *failure
		damaged *sessions.DamagedError
		missing *roles.NotInstalledError
		file    *os.PathError
	)
	switch {
	case errors.As(err, &known):
		return known.Code
	case errors.As(err, &damaged):
		return exitDamaged
	case errors.As(err, &missing), errors.As(err, &file), errors.Is(err, worktree.ErrNoGit), errors.Is(err, mcpserver.ErrGone):
		return exitEnvironment
	}
	return exitUser
}
