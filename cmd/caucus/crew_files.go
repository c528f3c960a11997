package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"caucus/roles"
	"caucus/roles/crewfile"
	"caucus/sessions/plain"
	"caucus/sessions/policy/loop"
)

func crewInitCommand() *cobra.Command {
	var (
		name        string
		from        []string
		list, force bool
	)
	cmd := &cobra.Command{
		Use: "init [TEMPLATE]", Short: "Write an annotated crew.yaml and its prompts to .crew/",
		Example: "  caucus crew init\n  caucus crew init --list-templates\n  caucus crew init --template code-review\n  caucus crew init audit --from 'src/**/*.go'",
		RunE: func(_ *cobra.Command, args []string) error {
			if list {
				table := [][]string{{"TEMPLATE", "AGENTS"}}
				for _, t := range crewfile.Templates() {
					table = append(table, []string{t.Name, t.Description})
				}
				return printTable(table)
			}
			if name == "" && len(args) > 0 {
				name, args = args[0], args[1:]
			}
			switch template, err := crewfile.FindTemplate(cmp.Or(name, crewfile.DefaultTemplate)); {
			case err != nil:
				return err
			case from == nil && len(args) > 0:
				return errors.New("name one template")
			case template.Name == crewfile.AuditTemplate:
				return initAudit(template, append(from, args...), force) // the shell may have expanded the pattern
			case from != nil:
				return errors.New("--from makes the rows of an audit; run `caucus crew init audit --from GLOB`")
			default:
				if err = initCrew(template, force); err == nil {
					fmt.Println("Read the prompts, then run `caucus crew start`. The agents edit files, and run until you stop them.")
				}
				return err
			}
		},
	}
	cmd.Flags().StringVarP(&name, "template", "t", "", "which agents to start from")
	cmd.Flags().StringVar(&name, "mode", "", "the same as --template")
	cmd.Flags().StringArrayVar(&from, "from", nil, "for an audit: add a row for each file that this glob matches")
	cmd.Flags().BoolVar(&list, "list-templates", false, "list the templates")
	cmd.Flags().BoolVar(&force, "force", false, "replace crew.yaml without asking; the old one is kept beside it")
	return cmd
}

// initCrew never overwrites a prompt, and keeps a copy of a configuration that it replaces.
func initCrew(template crewfile.Template, force bool) error {
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	_, notGit := openRepo()
	files := template.Files(root, notGit == nil)
	if err := setAsideConfig(force); err != nil {
		return err
	}
	for _, dir := range []string{"logs", "run", "shared"} {
		if err := os.MkdirAll(filepath.Join(crewfile.CrewFolder, dir), 0o700); err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if _, err := writeNew(filepath.Join(crewfile.CrewFolder, path), files[path], 0o644); err != nil {
			return err
		}
	}
	if err := ignoreInGit(crewfile.CrewFolder, ".env", "logs/", "run/"); err != nil {
		return err
	}
	config, err := readCrew()
	if err != nil {
		return err
	}
	return trustWritten(config.Workspace, config.Path)
}

func setAsideConfig(force bool) error {
	home, err := homeDir()
	if err != nil {
		return err
	}
	path, _ := crewfile.Locate(home, ".")
	own := filepath.Join(crewfile.CrewFolder, filepath.Base(path))
	if _, err := os.Lstat(own); path == "" || err != nil {
		return nil
	}
	if !force && !confirmed(own+" exists. Replace it?") {
		fmt.Fprintln(os.Stderr)
		return fmt.Errorf("%s was kept; --force replaces it", own)
	}
	backup := own + ".bak"
	for n := 2; fileExists(backup); n++ {
		backup = fmt.Sprint(own, ".bak", n)
	}
	fmt.Println("moved", own, "to", backup)
	return os.Rename(own, backup)
}

func fileExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ignoreInGit adds the patterns that a folder's own .gitignore lacks.
func ignoreInGit(dir string, patterns ...string) error {
	path := filepath.Join(dir, ".gitignore")
	text, err := crewfile.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	for _, pattern := range patterns {
		if !slices.Contains(lines, pattern) {
			lines = append(lines, pattern)
		}
	}
	return renameio.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644, renameio.WithTempDir(dir))
}

func crewEditCommand() *cobra.Command {
	return &cobra.Command{
		Use: "edit AGENT", Short: "Open an agent's prompt in $EDITOR; its next run gets the change", Example: "  caucus crew edit QA", Args: cobra.ExactArgs(1),
		RunE: withCrew(validCrew, func(config *crewfile.Config, args []string) error {
			agents, err := config.Find(args...)
			if err != nil {
				return err
			}
			return editFile(agents[0].Prompt)
		}),
	}
}

func editFile(path string) error {
	editor, err := roles.SplitCommand(cmp.Or(os.Getenv("EDITOR"), os.Getenv("VISUAL"), "vi"))
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	cmd := exec.Command(editor[0], append(editor[1:], path)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor failed: %w; set EDITOR to one that you have", err)
	}
	return nil
}

func crewContextCommand() *cobra.Command {
	return &cobra.Command{
		Use: "context [show|edit|clear]", Short: "Show, edit or clear the text that precedes every prompt", Example: "  caucus crew context edit",
		ValidArgs: []string{"show", "edit", "clear"}, Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: withCrew(findCrew, func(config *crewfile.Config, args []string) error {
			path := loop.ContextPath(config)
			switch action := firstOrEmpty(args); {
			case action == "edit":
				return editFile(path)
			case !fileExists(path):
				fmt.Println("There is no shared context; `caucus crew context edit` writes one.")
				return nil
			case action == "clear":
				fmt.Printf("Cleared; the old text is in %s.bak\n", plain.Line(path))
				return os.Rename(path, path+".bak")
			}
			text, err := crewfile.ReadFile(path)
			if err == nil {
				fmt.Println(strings.TrimRight(plain.Printable(text), "\n"))
			}
			return err
		}),
	}
}

func crewLogsCommand() *cobra.Command {
	var (
		lines    int
		noFollow bool
	)
	cmd := &cobra.Command{
		Use: "logs AGENT", Short: "Print the end of an agent's log, and follow it while the agent runs", Example: "  caucus crew logs QA", Args: cobra.ExactArgs(1),
		RunE: withCrew(findCrew, func(config *crewfile.Config, args []string) error {
			agent, err := oneAgent(config, args[0])
			if err != nil {
				return err
			}
			path := loop.LogPath(config, agent.Name)
			if !fileExists(path) && !agent.State.Live() {
				return fmt.Errorf("%[1]s has no log yet; `caucus crew start %[1]s` starts it", agent.Name)
			} else if noFollow || !agent.State.Live() {
				printLines(tailOfLog(path, lines))
				return nil
			}
			return followLog(config, agent.Name, lines)
		}),
	}
	cmd.Flags().IntVarP(&lines, "lines", "n", 50, "how many earlier lines to print")
	cmd.Flags().BoolVar(&noFollow, "no-follow", false, "print those and return")
	return cmd
}

// tailOf returns the last lines of a file, and leaves it read to the end.
func tailOf(file *os.File, lines int) string {
	const perLine, most = 1 << 10, 1 << 20
	lines = min(max(lines, 0), most)
	if size, err := file.Seek(0, io.SeekEnd); err == nil {
		_, _ = file.Seek(max(0, size-int64(lines)*perLine), io.SeekStart)
	}
	data, _ := io.ReadAll(file) // what could be read is shown
	all := slices.Collect(strings.Lines(plain.Printable(string(data))))
	return strings.Join(all[max(0, len(all)-lines):], "")
}

func tailOfLog(path string, lines int) (tail []string) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for line := range strings.Lines(tailOf(file, lines)) {
		tail = append(tail, strings.TrimSuffix(line, "\n"))
	}
	return tail
}

// followLog prints what a log gains, across rotations, until its agent has ended.
func followLog(config *crewfile.Config, name string, lines int) error {
	path, marker := loop.LogPath(config, name), filepath.Join(loop.RunDir(config), name+".pid")
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	file, err := os.Open(path)
	if err = errors.Join(err, watcher.Add(config.LogDir), watcher.Add(filepath.Dir(marker))); err != nil {
		return err
	}
	defer func() { file.Close() }()
	fmt.Print(tailOf(file, lines))
	for ended := !fileExists(marker); ; {
		data, err := io.ReadAll(file)
		if fmt.Print(plain.Printable(string(data))); err != nil {
			return err
		}
		open, _ := file.Stat()
		if current, err := os.Stat(path); err == nil && !os.SameFile(open, current) && len(data) == 0 {
			file.Close()
			if file, err = os.Open(path); err != nil {
				return err
			}
		} else if ended && len(data) == 0 {
			return nil
		} else if len(data) == 0 {
			select {
			case <-watcher.Events:
			case err := <-watcher.Errors:
				if !errors.Is(err, fsnotify.ErrEventOverflow) { // looking again makes up for lost events
					return err
				}
			}
			if !fileExists(marker) { // a restart removes it for a moment too
				agent, err := oneAgent(config, name)
				ended = err != nil || !agent.State.Live()
			}
		}
	}
}
