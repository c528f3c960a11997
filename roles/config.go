package roles

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Folder holds configuration in the home directory and in a repository, and a repository's state.
const Folder = ".caucus"

// The files in a Folder that users write.
const (
	RolesFile    = "roles.toml"
	SettingsFile = "settings.toml"
)

// Config is the roles and settings in force for one repository.
type Config struct {
	Roles    []Role // the presets first
	Settings Settings
	Worktree WorktreeSettings
	Trust    Trust
}

// Defaults returns the configuration of a user who has written none.
func Defaults() *Config { return &Config{Roles: presets(), Settings: defaultSettings()} }

// Load reads the configuration of the repository at root, or only the user's if root is empty.
// The result includes what the repository sets even when that is not trusted: check Trust before running anything.
func Load(home, root string) (*Config, error) {
	config := Defaults()
	if err := config.apply(filepath.Join(home, Folder), root, false); err != nil {
		return nil, err
	}
	if root == "" {
		return config, nil
	}
	users := *config
	users.Roles = slices.Clone(config.Roles)
	if resolved, _ := filepath.EvalSymlinks(home); resolved != root {
		if err := config.apply(filepath.Join(root, Folder), root, true); err != nil {
			return nil, err
		}
	}
	config.Trust = LoadTrust(home, root, config.powersBeyond(&users))
	return config, nil
}

func (c *Config) apply(folder, root string, project bool) error {
	if err := c.applyRoles(filepath.Join(folder, RolesFile), root, project); err != nil {
		return err
	}
	return c.applySettings(filepath.Join(folder, SettingsFile))
}

func (c *Config) index(name string) int {
	return slices.IndexFunc(c.Roles, func(r Role) bool { return strings.EqualFold(r.Name, name) })
}

// Find returns the role of that name.
func (c *Config) Find(name string) (Role, error) {
	if i := c.index(strings.TrimSpace(name)); i >= 0 {
		return c.Roles[i], nil
	}
	var names []string
	for _, role := range c.Roles {
		names = append(names, role.Name)
	}
	return Role{}, fmt.Errorf("unknown role %q; use one of %s, or define it in %s/%s", name, strings.Join(names, ", "), Folder, RolesFile)
}

// Resolve returns the role of that name, or for any other label a worker under that label, with o applied.
func (c *Config) Resolve(label string, o Override) (Role, error) {
	label = strings.TrimSpace(label)
	if err := checkName(label); err != nil {
		return Role{}, err
	}
	return c.base(label).with(o)
}

func (c *Config) base(label string) Role {
	if i := c.index(label); i >= 0 {
		return c.Roles[i]
	}
	role := c.Roles[c.index(Worker)]
	role.Name, role.Description = label, ""
	return role
}
