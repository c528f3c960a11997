package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"caucus/mcpserver"
	"caucus/roles"
	"caucus/sessions"
	"caucus/worktree"
)

// liveIn lists the live sessions of a repository, oldest first.
func liveIn(repo *worktree.Repo) ([]sessions.ID, error) {
	live, err := mcpserver.Live()
	return slices.DeleteFunc(live, func(id sessions.ID) bool {
		_, err := os.Stat(sessions.StoreIn(sessions.Folder(repo.Home), id).Dir)
		return err != nil
	}), err
}

// liveSession returns the live session that text names, or with no text, the repository's only one.
func liveSession(text string) (sessions.ID, error) {
	if text != "" {
		live, err := mcpserver.Live()
		if err != nil {
			return "", err
		}
		id, err := sessions.Match(live, text)
		if errors.Is(err, sessions.ErrNoSession) {
			if store, _, missing := storedSession([]string{text}); missing == nil {
				err = fmt.Errorf("session %[1]s is not running; bring it back with `caucus resume %[1]s`", store.ID)
			}
		}
		return id, err
	}
	var live []sessions.ID
	repo, err := openRepo()
	if err == nil {
		live, err = liveIn(repo)
	}
	if len(live) == 0 {
		if live = livePoliciesHere(); len(live) > 0 {
			err = nil
		}
	}
	switch {
	case err != nil:
		return "", err
	case len(live) == 0:
		return "", errors.New("this repository has no live session; start one with `caucus`, or see `caucus sessions`")
	case len(live) > 1:
		return "", fmt.Errorf("this repository has %d live sessions; name one of %v", len(live), live)
	}
	return live[0], nil
}

// sessionSocket returns the socket of the session that text names. With no text, inside a panel, that is the panel's own.
func sessionSocket(text string) (string, error) {
	if own := sessions.ID(os.Getenv(roles.EnvSession)); text == "" && own != "" {
		if live, _ := mcpserver.Live(); slices.Contains(live, own) {
			text = string(own)
		}
	}
	id, err := liveSession(text)
	if err != nil {
		return "", err
	}
	return mcpserver.SocketPath(id)
}

// storedSession returns the repository's session that args names, or with no args, its only one.
func storedSession(args []string) (*sessions.Store, *worktree.Repo, error) {
	repo, err := openRepo()
	if err != nil {
		return nil, nil, err
	}
	folder := sessions.Folder(repo.Home)
	ids, err := sessions.IDs(folder)
	switch {
	case err != nil:
		return nil, nil, err
	case len(args) == 0 && len(ids) != 1:
		return nil, nil, fmt.Errorf("this repository has %d sessions; give the id of one from `caucus sessions`", len(ids))
	case len(args) == 0:
		return sessions.StoreIn(folder, ids[0]), repo, nil
	}
	id, err := sessions.Match(ids, args[0])
	return sessions.StoreIn(folder, id), repo, err
}

func firstOrEmpty(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
