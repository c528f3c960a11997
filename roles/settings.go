package roles

import (
	"errors"
	"fmt"
	"strings"

	"caucus/layout"
	"caucus/term"
)

// Settings is the [settings] table.
type Settings struct {
	ScrollbackLines      int
	RoundFallbackSecs    int
	CaptureTurnLimit     int
	CaptureOpenTurnBytes int
	MaxPanels            int
	Mouse                bool
	Prefix               Prefix
	Layout               layout.Mode
	Grid                 term.GridKind
}

// WorktreeSettings is the [worktree] table.
type WorktreeSettings struct {
	Copy  []string // globs of ignored files that a new worktree gets
	Setup []string // run in a new worktree
	Check []string // must pass before a merge lands
}

// MaxFallbackSecs is the longest that a round or a wait may be asked to last.
const MaxFallbackSecs = 3600

func defaultSettings() Settings {
	return Settings{
		ScrollbackLines: 10_000, RoundFallbackSecs: 600, CaptureTurnLimit: 64, CaptureOpenTurnBytes: 4 << 20,
		MaxPanels: 64, Mouse: true, Prefix: "a", Layout: layout.Tiled, Grid: term.GridNative,
	}
}

func (c *Config) applySettings(path string) error {
	f, err := openTOML(path)
	if err != nil {
		return err
	}
	return f.each(f.top, map[string]field{
		"settings": f.section(func(t table) error { return f.each(t, settingsFields(f, &c.Settings)) }),
		"worktree": f.section(func(t table) error { return f.each(t, worktreeFields(f, &c.Worktree)) }),
	})
}

func settingsFields(f *tomlFile, s *Settings) map[string]field {
	return map[string]field{
		"scrollback_lines":        number(f, &s.ScrollbackLines, 0, 1_000_000),
		"round_fallback_secs":     number(f, &s.RoundFallbackSecs, 1, MaxFallbackSecs),
		"capture_turn_limit":      number(f, &s.CaptureTurnLimit, 1, 10_000),
		"capture_open_turn_bytes": number(f, &s.CaptureOpenTurnBytes, 1, 1<<30),
		"max_panels":              number(f, &s.MaxPanels, 1, 512),
		"mouse":                   into(f, "true or false", &s.Mouse),
		"prefix":                  value(f, wantText, func(text string) (err error) { s.Prefix, err = ParsePrefix(text); return err }),
		"layout":                  value(f, wantText, func(text string) (err error) { s.Layout, err = layout.ParseMode(text); return err }),
		"grid":                    value(f, wantText, func(text string) (err error) { s.Grid, err = term.ParseGridKind(text); return err }),
	}
}

func worktreeFields(f *tomlFile, w *WorktreeSettings) map[string]field {
	return map[string]field{
		"copy":  into(f, wantList, &w.Copy),
		"setup": into(f, wantArgv, &w.Setup),
		"check": into(f, wantArgv, &w.Check),
	}
}

// Prefix is the letter that, with Ctrl, starts a command to the multiplexer.
type Prefix string

// ParsePrefix reads "b", "ctrl-b", "C-b" or "^b", in any letter case.
func ParsePrefix(text string) (Prefix, error) {
	letter := strings.ToLower(strings.TrimSpace(text))
	for _, spelling := range []string{"ctrl-", "ctrl+", "control-", "c-", "^"} {
		letter = strings.TrimPrefix(letter, spelling)
	}
	if len(letter) != 1 || letter[0] < 'a' || letter[0] > 'z' {
		return "", fmt.Errorf("%q is not a prefix; use a letter, such as b or ctrl-b", text)
	}
	if strings.ContainsAny(letter, "ijm") {
		return "", errors.New("terminals send Ctrl-I, Ctrl-J and Ctrl-M as Tab and Enter; choose another letter for the prefix")
	}
	return Prefix(letter), nil
}
