package audit

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// openers may stand right before a path.
const openers = "`'\"([<*="

var citation = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\S+?):L?(\d+)(?:[-–]L?(\d+))?(?::\d+)?\b[,;]?`)
})

// checkEvidence returns the places that the evidence cites, or an error for the first that does not exist.
func checkEvidence(evidence []string, dir string) ([]string, error) {
	sources := []string{}
	for _, line := range evidence {
		line = line[:min(len(line), maxText)] // its start, which is where a citation stands
		for _, at := range citation().FindAllStringSubmatchIndex(line, -1) {
			word := line[at[2]:at[3]]
			path, found := findCited(line[:at[3]], dir)
			if !found {
				if path = word[strings.LastIndexAny(word, openers)+1:]; !looksLikePath(path, at[0] == 0 && strings.TrimLeft(word, openers) == path) {
					continue
				}
				return nil, fmt.Errorf("the evidence cites %s:%s, and there is no such file", path, line[at[4]:at[5]])
			}
			span := line[at[4]:max(at[5], at[7])]
			first, _ := strconv.Atoi(line[at[4]:at[5]]) // one too large comes back as the largest
			last := first
			if at[6] >= 0 {
				last, _ = strconv.Atoi(line[at[6]:at[7]])
			}
			if min(first, last) < 1 || !hasLine(under(dir, path), max(first, last)) {
				return nil, fmt.Errorf("the evidence cites %s:%s, and the file has no such line", path, span)
			}
			if source := path + ":" + span; !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
	}
	return sources, nil
}

// findCited returns the shortest end of text that names a file. A path may hold spaces and brackets, and follow either.
func findCited(text, dir string) (path string, found bool) {
	const mostWords = 16
	for start, tried := len(text)-1, 0; start >= 0 && tried < mostWords; start-- {
		if start == 0 || strings.IndexByte(" \t,;"+openers, text[start-1]) >= 0 {
			path, tried = strings.TrimRight(text[start:], "`'\"*"), tried+1
			if info, err := os.Stat(under(dir, path)); err == nil && info.Mode().IsRegular() {
				return path, true
			}
		}
	}
	return "", false
}

// looksLikePath tells a missing file from a time, a ratio or an address. A bare word counts only if it leads its line.
func looksLikePath(word string, leads bool) bool {
	extension := strings.TrimPrefix(filepath.Ext(word), ".")
	switch {
	case strings.Contains(word, "://"), !strings.ContainsFunc(word, unicode.IsLetter):
		return false
	case leads, strings.Contains(word, "/"):
		return true
	}
	return extension != "" && unicode.IsLetter(rune(extension[0])) && !slices.Contains([]string{"com", "org", "net", "io", "dev", "local", "internal"}, extension)
}

func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func hasLine(path string, number int) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	lines := bufio.NewReader(file)
	for number > 1 {
		if _, err := lines.ReadSlice('\n'); err == nil {
			number--
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
	}
	_, err = lines.Peek(1)
	return err == nil
}
