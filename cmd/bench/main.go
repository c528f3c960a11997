// Command bench measures caucus from outside, beside tmux, zellij and a bare PTY.
//
// It plays the user's terminal on one side of a multiplexer and the panels' programs on the other,
// and prints Markdown tables that say whether each target is met. Every session gets a world: a
// home, a repository and a PATH of its own. A step that fails panics with a fault, which ends that
// measurement alone and shows in its row. It reads /proc, so it runs on Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// bench is one run of the command.
type bench struct {
	stop   context.Context // ends on an interrupt
	dir    string          // holds the worlds and the workloads
	source string          // the module's root
	self   string
	caucus string

	chosen *regexp.Regexp
	with   []string
	rounds int
	long   bool
	seed   uint64
	faults int
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == playerCommand {
		play(os.Args[2], os.Args[3])
		return
	}
	b := &bench{chosen: regexp.MustCompile("")}
	flag.Func("run", "measure only what this `regexp` matches, of the names that -list prints", func(text string) (err error) {
		b.chosen, err = regexp.Compile(text)
		return err
	})
	flag.Func("with", "compare only these `contenders`, of caucus,vt10x,tmux,zellij,bare", func(text string) error {
		b.with = strings.Split(text, ",")
		return nil
	})
	flag.IntVar(&b.rounds, "rounds", 3, "how many interleaved rounds the medians are taken over")
	flag.Uint64Var(&b.seed, "seed", 1, "the seed of the generated text")
	flag.StringVar(&b.caucus, "caucus", "", "the `binary` to measure (default: build this checkout)")
	flag.BoolVar(&b.long, "long", false, "also run the Go benchmarks that take minutes, whose names start with long/")
	list := flag.Bool("list", false, "print the names of the measurements")
	flag.Parse()
	if flag.NArg() > 0 || b.rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if *list {
		fmt.Println(strings.Join(names(), "\n"))
	} else if err := attempt(func() { b.run(os.Stdout) }); err != nil {
		log.Fatal("bench: ", err)
	}
}

func names() (all []string) {
	for _, t := range trials() {
		all = append(all, t.name)
	}
	for _, f := range features() {
		all = append(all, f.name)
	}
	for _, s := range suites() {
		all = append(all, s.name)
	}
	return all
}

func (b *bench) run(out io.Writer) {
	if !slices.ContainsFunc(names(), b.chosen.MatchString) {
		failf("nothing matches %q; -list prints the names", b.chosen)
	}
	var release func()
	b.stop, release = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	b.dir = must(filepath.EvalSymlinks(must(os.MkdirTemp("", "bench"))))
	defer os.RemoveAll(b.dir)
	b.prepare()

	fmt.Fprintf(out, "%s\n", machine())
	b.compare().print(out)
	b.timeFeatures().print(out)
	b.runSuites().print(out)
	if b.faults > 0 {
		failf("%d measurements failed", b.faults)
	}
}

func (b *bench) prepare() {
	b.self = must(os.Executable())
	b.source = filepath.Dir(output(exec.Command("go", "env", "GOMOD")))
	if b.caucus == "" {
		b.caucus = filepath.Join(b.dir, "built")
		output(exec.Command("go", "build", "-o", b.caucus, "caucus/cmd/caucus"))
	}
	b.caucus = b.copyOfCaucus(native)
}

// copyOfCaucus returns a file that no other process has mapped, which would take a share of its PSS.
func (b *bench) copyOfCaucus(name string) string {
	path := filepath.Join(b.dir, name, "caucus")
	check(os.Mkdir(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, must(os.ReadFile(resolve(b.caucus))), 0o700))
	return path
}

// note reports how a measurement failed, if it did. The run goes on unless it was interrupted.
func (b *bench) note(what string, err error) {
	check(context.Cause(b.stop))
	if err != nil {
		b.faults++
		log.Printf("%s failed: %v", what, err)
	}
}

// fault is what a failed step panics with.
type fault struct{ error }

func attempt(steps func()) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case fault:
			err = value.error
		default:
			panic(value)
		}
	}()
	steps()
	return nil
}

func check(err error) {
	if err != nil {
		panic(fault{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func failf(format string, args ...any) { check(fmt.Errorf(format, args...)) }

// output runs a command that must succeed.
func output(cmd *exec.Cmd) string {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		failf("%v: %w\n%s%s", cmd.Args, err, out, exit.Stderr)
	}
	check(err)
	return strings.TrimSpace(string(out))
}

// resolve returns a program's path as /proc shows it.
func resolve(program string) string {
	return must(filepath.EvalSymlinks(must(filepath.Abs(must(exec.LookPath(program))))))
}
