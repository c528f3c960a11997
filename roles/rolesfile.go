package roles

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"caucus/roles/backend"
)

// applyRoles lays one roles.toml over the roles so far.
func (c *Config) applyRoles(path, root string, project bool) error {
	f, err := openTOML(path)
	if err != nil {
		return err
	}
	return f.each(f.top, map[string]field{"roles": f.section(func(all table) error {
		// New roles build on the worker as it stood before this file.
		before := Config{Roles: slices.Clone(c.Roles)}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if err := checkName(name); err != nil {
				return f.errorAt(all[name], err)
			}
			role, i := before.base(name), c.index(name)
			if i >= 0 && c.Roles[i].Source == path {
				return f.errorAt(all[name], fmt.Errorf("role %q is defined twice, in different letter case; merge the two", name))
			}
			role.Source = path
			err := f.section(func(t table) error {
				// A change of CLI resets the model and the variables, so it goes first.
				return f.each(t, roleFields(f, &role, root, project), "command", "agent_cli")
			})(all[name])
			if err != nil {
				return err
			}
			if i >= 0 {
				c.Roles[i] = role
			} else {
				c.Roles = append(c.Roles, role)
			}
		}
		return nil
	})})
}

func roleFields(f *tomlFile, role *Role, root string, project bool) map[string]field {
	namedCLI := false
	return map[string]field{
		"description":     into(f, wantText, &role.Description),
		"model":           into(f, wantText, &role.Model),
		"allowed_tools":   into(f, wantList, &role.Tools),
		"permission_mode": into(f, wantText, &role.Mode),
		"auto_approve":    into(f, wantList, &role.AutoApprove),
		"approver":        into(f, wantText, &role.Approver),
		"agent_cli": value(f, wantText, func(cli backend.CLI) (err error) {
			namedCLI = true
			*role, err = role.withCLI(cli)
			return err
		}),
		"command": value(f, wantArgv, func(argv []string) error {
			if namedCLI {
				return errors.New("a role has either agent_cli or command; remove one")
			} else if len(argv) == 0 || argv[0] == "" {
				return errors.New(`command needs a program, such as ["bash"]`)
			}
			role.CLI, role.Model, role.Command = backend.Plain, "", argv
			return nil
		}),
		"env":          envField(f, &role.Env),
		"max_restarts": number(f, &role.MaxRestarts, 1, maxRestartsLimit),
		"fallback": func(raw toml.Primitive) error {
			var tables []table
			if f.meta.PrimitiveDecode(raw, &tables) != nil || len(tables) > MaxLevels {
				return f.errorAt(raw, fmt.Errorf("fallback is a list of at most %d levels; start each with [[roles.%s.fallback]]", MaxLevels, role.Name))
			}
			role.Fallback = make([]Level, len(tables))
			for i, t := range tables {
				if err := f.each(t, levelFields(f, &role.Fallback[i])); err != nil {
					return err
				}
			}
			return nil
		},
		"system_prompt_template": value(f, wantText, func(path string) error {
			if root == "" && !filepath.IsAbs(path) {
				return nil // there is no repository to read it from, and nothing will run
			}
			text, err := readTemplate(root, path, project)
			if err == nil {
				*role, err = role.with(Override{Instructions: text})
			}
			return err
		}),
	}
}

func envField(f *tomlFile, target *map[string]string) field {
	const want = `a table of text, such as { NAME = "value" }`
	return value(f, want, func(env map[string]string) error {
		if env == nil {
			return errors.New("env must be " + want)
		}
		for name := range env {
			if name == "" || strings.ContainsAny(name, "= \x00") {
				return fmt.Errorf("%q cannot be a variable's name", name)
			}
		}
		*target = overlay(*target, env)
		return nil
	})
}

func levelFields(f *tomlFile, level *Level) map[string]field {
	cli := value(f, wantText, func(cli backend.CLI) error {
		role, err := Role{}.withCLI(cli)
		level.CLI = role.CLI
		return err
	})
	return map[string]field{
		"label": into(f, wantText, &level.Label), "agent_cli": cli, "type": cli, "model": into(f, wantText, &level.Model),
		"env": envField(f, &level.Env), "max_restarts": number(f, &level.MaxRestarts, 1, maxRestartsLimit),
		"timeout": value(f, "a number of seconds", func(seconds uint32) error {
			level.Timeout = time.Duration(seconds) * time.Second
			return nil
		}),
		"command": func(raw toml.Primitive) error {
			if into(f, wantArgv, &level.Command)(raw) == nil && len(level.Command) > 0 {
				return nil
			}
			return value(f, wantArgv, func(line string) (err error) { level.Command, err = SplitCommand(line); return err })(raw)
		},
	}
}

// readTemplate reads a prompt. A repository's own file cannot name one outside it, which would send that to the model.
func readTemplate(root, path string, project bool) (string, error) {
	var file *os.File
	var err error
	if filepath.IsAbs(path) && !project {
		file, err = os.Open(path)
	} else {
		file, err = os.OpenInRoot(root, path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the prompt: %w; give the path of a file in the repository, from its root", err)
	}
	return ReadText(file)
}
