// Package mcpserver is a session's socket, and the one table of tools that it
// serves to MCP clients and to `caucus ctl` alike.
//
// A connection opens with one line of JSON, a Hello, and gets one line back, a
// Reply. What follows depends on the Hello's Kind.
package mcpserver

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"caucus/sessions"
)

// EnvRuntimeDir moves the folder that holds the sockets.
const EnvRuntimeDir = "CAUCUS_RUNTIME_DIR"

const socketSuffix = ".sock"

// RuntimeDir returns the user's folder of sockets, having made sure that it is theirs alone.
// It is not under XDG_RUNTIME_DIR, which is deleted at logout, while sessions live on.
func RuntimeDir() (string, error) {
	dir, err := filepath.Abs(cmp.Or(os.Getenv(EnvRuntimeDir), "/tmp/caucus-"+strconv.Itoa(os.Getuid())))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("%w; set %s to a folder of yours", err, EnvRuntimeDir)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() || info.Mode().Perm()&0o022 != 0 {
		return "", fmt.Errorf("%s is not a folder that only you can write to; remove it, or set %s to one that is", dir, EnvRuntimeDir)
	}
	return dir, nil
}

// SocketPath returns where a session listens.
func SocketPath(id sessions.ID) (string, error) {
	const longest = 103 // macOS's limit
	dir, err := RuntimeDir()
	path := filepath.Join(dir, string(id)+socketSuffix)
	if err == nil && len(path) > longest {
		err = fmt.Errorf("%s is too long a path for a socket; set %s to a shorter folder", dir, EnvRuntimeDir)
	}
	return path, err
}

// Listen opens the socket of a session that this process has claimed, in place of any that a crash left.
func Listen(path string) (*net.UnixListener, error) {
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(path, 0o600)
}

// RemoveSocket removes a socket, and the files beside it whose names extend its own.
func RemoveSocket(path string) error {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(path)) {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(path), entry.Name())))
		}
	}
	return err
}

// Live lists the user's sessions that answer, oldest first.
func Live() ([]sessions.ID, error) {
	dir, err := RuntimeDir()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	var ids []sessions.ID
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), socketSuffix); ok {
			conn, err := net.Dial("unix", filepath.Join(dir, entry.Name()))
			if err == nil {
				conn.Close()
			}
			if err == nil || errors.Is(err, syscall.EAGAIN) { // a full queue of connections
				ids = append(ids, sessions.ID(id))
			}
		}
	}
	return ids, err
}
