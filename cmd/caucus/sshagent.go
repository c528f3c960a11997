package main

import (
	"log/slog"

	"github.com/google/renameio/v2"

	"caucus/roles/backend"
)

const envSSHAgent = "SSH_AUTH_SOCK"

// sshAgentLink is the path by which panels reach the user's ssh agent. A forwarded
// agent dies with its connection, so the link follows the terminal that attached last.
type sshAgentLink string

func agentLinkBeside(socket string) sshAgentLink { return sshAgentLink(socket + ".agent") }

// adopt returns env with the link in place of its agent, if it has one.
func (link sshAgentLink) adopt(env []string) []string {
	if !link.follow(env) {
		return env
	}
	return append(env, envSSHAgent+"="+string(link))
}

func (link sshAgentLink) follow(env []string) bool {
	socket := backend.Getenv(env, envSSHAgent)
	if socket == "" || socket == string(link) {
		return false
	}
	err := renameio.Symlink(socket, string(link))
	if err != nil {
		slog.Warn("cannot link the ssh agent", "error", err)
	}
	return err == nil
}
