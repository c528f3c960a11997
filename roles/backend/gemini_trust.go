package backend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// geminiBlanks returns empty values for the variables in an untrusted folder's .env file. With --skip-trust Gemini CLI
// takes from it every variable that is not set, and some say where the key is sent or name a file to write.
func geminiBlanks(launch Launch, home string) (env []string, err error) {
	const largest = 1 << 20
	dir, home := realPath(launch.Dir), realPath(home)
	if launch.TrustedRoot != "" || geminiTrusts(launch.Env, home, dir) {
		return nil, nil
	}
	path, info := geminiEnvFile(home, dir)
	if info == nil || info.IsDir() { // Python's virtual environments go by that name too
		return nil, nil
	} else if !info.Mode().IsRegular() || info.Size() > largest {
		return nil, fmt.Errorf("%s is not a plain file of at most 1 MiB, and Gemini CLI would load it; remove it, or trust the folder in Gemini CLI", path)
	}
	data, _ := os.ReadFile(path) // what we cannot read, it cannot
	// This finds more names than the CLI does, and never fewer. The space is JavaScript's.
	const space = `[\s\v\pZ\x{feff}]`
	// It takes these from any folder.
	skip := map[string]bool{"GEMINI_API_KEY": true, "GOOGLE_API_KEY": true, "GOOGLE_CLOUD_PROJECT": true, "GOOGLE_CLOUD_LOCATION": true}
	for _, match := range regexp.MustCompile(`(?:^|`+space+`)([\w.-]+)`+space+`*[=:]`).FindAllStringSubmatch(string(data), -1) {
		if name := match[1]; !skip[name] && Getenv(launch.Env, name) == "" {
			env, skip[name] = append(env, name+"="), true
		}
	}
	return env, nil
}

// geminiEnvFile finds the one file that Gemini CLI loads in dir, unless that is the user's own.
func geminiEnvFile(home, dir string) (string, os.FileInfo) {
	for ; ; dir = filepath.Dir(dir) {
		for _, path := range []string{filepath.Join(dir, ".gemini", ".env"), filepath.Join(dir, ".env")} {
			if info, err := os.Stat(path); err == nil && dir == home {
				return "", nil
			} else if err == nil {
				return path, info
			}
		}
		if dir == filepath.Dir(dir) {
			return "", nil
		}
	}
}

// geminiTrusts reports whether the user has told Gemini CLI itself to trust dir. The longest rule that covers it decides.
func geminiTrusts(env []string, home, dir string) bool {
	var rules map[string]string
	data, _ := os.ReadFile(filepath.Join(home, ".gemini", "trustedFolders.json"))
	_ = json.Unmarshal(data, &rules) // no record is no trust
	longest, level := 0, ""
	for path, rule := range rules {
		covered := path
		if rule == "TRUST_PARENT" {
			covered = filepath.Dir(path)
		}
		if strings.HasPrefix(dir+"/", strings.TrimSuffix(realPath(covered), "/")+"/") && len(path) > longest {
			longest, level = len(path), rule
		}
	}
	return Getenv(env, "GEMINI_CLI_TRUST_WORKSPACE") == "true" || slices.Contains([]string{"TRUST_FOLDER", "TRUST_PARENT"}, level)
}

func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}
