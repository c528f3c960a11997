package main

import (
	"fmt"
	"log"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"caucus/layout"
)

// The contenders' names, as -with takes them.
const (
	native = "caucus"
	vt10x  = "vt10x"
	tmux   = "tmux"
	zellij = "zellij"
	bare   = "bare"
)

// contender is a way to show panels on a terminal.
type contender struct {
	name, title string
	binary      string // empty if it is absent, or the bare PTY
	zoom        string // the keys that hide all but the focused panel
	// start returns the command that shows these programs, with the focus on the first.
	start func(w *world, binary string, programs [][]string) *exec.Cmd
}

func (c contender) isCaucus() bool { return c.name == native || c.name == vt10x }
func (c contender) absent() bool   { return c.binary == "" && c.name != bare }

// prefix starts a command to caucus.
const prefix = "\x01"

func (b *bench) ours() contender {
	return contender{native, "caucus", b.caucus, prefix + "z", startCaucus("native")}
}

func (b *bench) contenders() []contender {
	all := []contender{
		b.ours(),
		{vt10x, "caucus on vt10x", b.copyOfCaucus(vt10x), prefix + "z", startCaucus("vt10x")},
		peer(tmux, "\x02z", startTmux),
		peer(zellij, "\x10f", startZellij),
		{bare, "Bare PTY", "", "", func(w *world, _ string, programs [][]string) *exec.Cmd {
			return w.command(programs[0][0], programs[0][1:]...)
		}},
	}
	for _, name := range b.with {
		if !slices.ContainsFunc(all, func(c contender) bool { return c.name == name }) {
			failf("no contender is called %q; -help lists them", name)
		}
	}
	return slices.DeleteFunc(all, func(c contender) bool {
		return b.with != nil && !slices.Contains(b.with, c.name)
	})
}

func peer(name, zoom string, start func(*world, string, [][]string) *exec.Cmd) contender {
	if _, err := exec.LookPath(name); err != nil {
		log.Printf("%s is not on PATH", name)
		return contender{name: name, title: name}
	}
	return contender{name, output(exec.Command(name, "-V")), resolve(name), zoom, start}
}

func quoted(words []string, separator string) string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = strconv.Quote(word)
	}
	return strings.Join(out, separator)
}

func roleName(panel int) string {
	if panel == 0 {
		return "main"
	}
	return fmt.Sprint("p", panel)
}

// writeRoles makes a role of each program, and returns the arguments that start them all.
func (w *world) writeRoles(programs [][]string) []string {
	var toml strings.Builder
	var names []string
	for i, argv := range programs {
		fmt.Fprintf(&toml, "[roles.%s]\ncommand = [%s]\n", roleName(i), quoted(argv, ", "))
		names = append(names, roleName(i))
	}
	w.write(".caucus/roles.toml", toml.String())
	return []string{"--roles", strings.Join(names[1:], ",")}
}

func startCaucus(grid string) func(*world, string, [][]string) *exec.Cmd {
	return func(w *world, binary string, programs [][]string) *exec.Cmd {
		return w.command(binary, append(w.writeRoles(programs), "--grid", grid)...)
	}
}

// page is the columns of tiles that show together.
type page [][]layout.Tile

// pages arranges panels as caucus does, so that the peers show as many, as large.
func pages(panels int) (all []page) {
	for next := 0; next < panels; {
		var p page
		for _, tile := range layout.Arrange(layout.Spec{Mode: layout.Tiled, Panels: panels, Focus: next, Cols: cols, Rows: rows}).Tiles {
			if tile.Title.Y == 0 {
				p = append(p, nil)
			}
			p[len(p)-1] = append(p[len(p)-1], tile)
			next++
		}
		all = append(all, p)
	}
	return all
}

func startTmux(w *world, binary string, programs [][]string) *exec.Cmd {
	var script strings.Builder
	fmt.Fprintf(&script, "set -g history-limit %d\nset -as terminal-features xterm*:RGB:sync\n", historyRows)
	open := func(command string, tile layout.Tile) {
		fmt.Fprintln(&script, command, quoted(programs[tile.Panel], " "))
	}
	for i, page := range pages(len(programs)) {
		if i == 0 {
			open(fmt.Sprintf("new-session -x %d -y %d", cols, rows-1), page[0][0])
		} else {
			open("new-window", page[0][0])
		}
		for x, column := range page {
			if x+1 < len(page) {
				open(fmt.Sprint("split-window -d -h -l ", cols-page[x+1][0].Body.X), page[x+1][0])
			}
			for _, tile := range column[1:] {
				open(fmt.Sprint("split-window -v -l ", rows-1-tile.Body.Y), tile)
			}
			script.WriteString("select-pane -t :.+\n")
		}
	}
	script.WriteString("select-window -t :0\n")
	return w.command(binary, "-u", "-S", w.path("tmux.sock"), "-f", w.write("tmux.conf", script.String()), "attach")
}

// startZellij leaves out the bars, frames and saving of sessions, which would only cost it more.
func startZellij(w *world, binary string, programs [][]string) *exec.Cmd {
	kdl := "layout {\n"
	for _, page := range pages(len(programs)) {
		kdl += "tab {\npane split_direction=\"vertical\" {\n"
		for _, column := range page {
			kdl += "pane {\n"
			for _, tile := range column {
				argv := programs[tile.Panel]
				kdl += fmt.Sprintf("pane command=%q focus=%t {\nargs %s\n}\n", argv[0], tile.Panel == 0, quoted(argv[1:], " "))
			}
			kdl += "}\n"
		}
		kdl += "}\n}\n"
	}
	config := fmt.Sprintf("scroll_buffer_size %d\npane_frames false\nsession_serialization false\nshow_startup_tips false\nshow_release_notes false\n", historyRows)
	return w.command(binary, "--config", w.write("zellij.kdl", config), "--new-session-with-layout", w.write("layout.kdl", kdl+"}\n"))
}
