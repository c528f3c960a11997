package mesh

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"

	"caucus/sessions/policy/mesh/mailbox"
)

// changes says that something happened to one of a set of paths, and not what.
type changes struct {
	seen    chan struct{}
	watcher *fsnotify.Watcher // made on first use
	err     error             // why there is none
	added   map[string]bool
}

func newChanges() *changes { return &changes{seen: make(chan struct{}, 1), added: map[string]bool{}} }

// add reports whether any path is new. One that has gone is not watched.
func (c *changes) add(paths ...string) (grew bool) {
	if c.watcher == nil && c.err == nil {
		if c.watcher, c.err = fsnotify.NewWatcher(); c.err == nil {
			go c.relay()
		}
	}
	for _, path := range paths {
		if c.err == nil && !c.added[path] {
			c.added[path], grew = true, true
			_ = c.watcher.Add(path)
		}
	}
	return grew
}

func (c *changes) remove(paths ...string) {
	for _, path := range paths {
		delete(c.added, path)
		_ = c.watcher.Remove(path) // it may never have been watched
	}
}

func (c *changes) relay() {
	for open := true; open; {
		select {
		case _, open = <-c.watcher.Events:
		case _, open = <-c.watcher.Errors:
		}
		select {
		case c.seen <- struct{}{}:
		default:
		}
	}
}

func (c *changes) close() {
	if c.watcher != nil {
		go c.watcher.Close() // it is slow
	}
}

// growing reads the lines that a log gains.
type growing struct {
	file    *os.File
	reader  *bufio.Reader
	partial []byte
	emit    func(line string)
}

func openGrowing(path string, emit func(string)) (*growing, error) {
	file, err := mailbox.OpenLog(path)
	return &growing{file: file, reader: bufio.NewReader(file), emit: emit}, err
}

func (g *growing) read() {
	const longest = 1 << 20 // a longer line is passed on in parts
	for {
		part, err := g.reader.ReadSlice('\n')
		if g.partial = append(g.partial, part...); err == nil || len(g.partial) > longest {
			g.flush()
		} else if len(part) == 0 {
			return
		}
	}
}

func (g *growing) flush() {
	if len(g.partial) > 0 {
		g.emit(strings.TrimRight(string(g.partial), "\r\n"))
		g.partial = g.partial[:0]
	}
}

// taskLogs is the streams of one task.
type taskLogs []*growing

func openTaskLogs(box mailbox.Box, id mailbox.TaskID, emit func(string)) taskLogs {
	var logs taskLogs
	for _, stream := range []mailbox.Stream{mailbox.Stderr, mailbox.Stdout} {
		if log, err := openGrowing(box.LogPath(id, stream), emit); err == nil { // the result does not depend on it
			logs = append(logs, log)
		}
	}
	return logs
}

func (t taskLogs) paths() (paths []string) {
	for _, log := range t {
		paths = append(paths, log.file.Name())
	}
	return paths
}

func (t taskLogs) read() {
	for _, log := range t {
		log.read()
	}
}

func (t taskLogs) close() {
	for _, log := range t {
		log.read()
		log.flush()
		log.file.Close()
	}
}

// Tail passes on the last few lines of the event log, and then each new one, until ctx ends. With an agent, only its lines count.
func Tail(ctx context.Context, home mailbox.Home, agent string, emit func(line string)) error {
	const lookBack = 4 << 10
	return followEvents(ctx, home, lookBack, newChanges(), func(event mailbox.Event, line string) {
		if agent == "" || event.Agent == agent {
			emit(line)
		}
	}, func() bool { return true })
}

// followEvents hands on the events from so many bytes back, and calls more after every change, until that reports false.
func followEvents(ctx context.Context, home mailbox.Home, lookBack int64, changes *changes, handle func(mailbox.Event, string), more func() bool) error {
	defer changes.close()
	log, err := openGrowing(home.EventsPath(), func(line string) {
		if event := (mailbox.Event{}); json.Unmarshal([]byte(line), &event) == nil { // the first may be cut
			handle(event, line)
		}
	})
	if err != nil {
		return err
	}
	defer log.file.Close()
	_, _ = log.file.Seek(-lookBack, io.SeekEnd) // a shorter log is read from its start
	if changes.add(home.EventsPath()); changes.err != nil {
		return errCannotWatch(changes.err)
	}
	for log.read(); more(); log.read() {
		select {
		case <-changes.seen:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// Watch passes on the output of the tasks that run in some mailboxes, now and later, until ctx ends.
// Given one task, it passes on all of that one's, and returns when it has a result.
func Watch(ctx context.Context, boxes []mailbox.Box, only mailbox.TaskID, emit func(agent string, id mailbox.TaskID, line string)) error {
	type followed struct {
		box  mailbox.Box
		logs taskLogs
	}
	tasks, changes := map[mailbox.TaskID]followed{}, newChanges()
	begin := func(box mailbox.Box, id mailbox.TaskID) {
		if _, known := tasks[id]; !known && (only == "" || id == only) {
			tasks[id] = followed{box, openTaskLogs(box, id, func(line string) { emit(box.Agent, id, line) })}
		}
	}
	onEvent := func(event mailbox.Event, _ string) {
		for _, box := range boxes {
			if event.Kind == mailbox.TaskClaimed && event.Agent == box.Agent && event.Task.Check() == nil {
				begin(box, event.Task)
			}
		}
	}
	beginRunning := sync.OnceFunc(func() { // once the event log is watched, so that no task slips between the two
		for _, box := range boxes {
			for _, id := range box.Claimed() {
				begin(box, id)
			}
			if only != "" {
				begin(box, only)
			}
		}
	})
	return followEvents(ctx, boxes[0].Home, 0, changes, onEvent, func() bool {
		beginRunning()
		for id, task := range tasks {
			changes.add(task.logs.paths()...)
			if task.logs.read(); task.box.Answered(id) {
				changes.remove(task.logs.paths()...)
				task.logs.close()
				delete(tasks, id)
			}
		}
		return only == "" || len(tasks) > 0
	})
}
