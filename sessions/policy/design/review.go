package design

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// passes reports whether the last verdict in a review is a pass.
func passes(review string) (pass bool) {
	for line := range strings.Lines(strings.ToLower(strings.ReplaceAll(review, "**", ""))) {
		if label, value, _ := strings.Cut(line, ":"); strings.TrimSpace(label) == "pass" {
			value = strings.TrimSpace(value)
			first, _, _ := strings.Cut(words(value), " ")
			pass = value == "true" || value == "yes" || pass && first != "false" && first != "no" // "Pass: 4 of 4 checks" is no verdict
		}
	}
	return pass
}

// issuesIn returns the titles of a review's open issues, which are lines such as "#1 **[SECURITY]**: title".
func issuesIn(review string) (titles []string) {
	var (
		issue    = regexp.MustCompile(`^(?:#+ +|[-*] +)?(?:#\d+[.:)]? *(?:\[[^\]]*\]|[A-Z_]+:)?|\d+[.)] *\[[^\]]*\])[ :-]*(.+)`)
		resolved = regexp.MustCompile(`(?i)\b(resolved|fixed|addressed|closed)\b`)
		notYet   = regexp.MustCompile(`(?i)\b(not|be|partly|partially)\b`)
		marked   = regexp.MustCompile(`(?i)[\[(](resolved|fixed|addressed|closed)[\])]`)
		settled  bool // under a heading for what has been dealt with
	)
	for line := range strings.Lines(strings.ReplaceAll(review, "**", "")) {
		line = strings.TrimSpace(line)
		if parts := issue.FindStringSubmatch(line); parts == nil && strings.HasPrefix(line, "#") {
			settled = resolved.MatchString(line) && !notYet.MatchString(line)
		} else if parts != nil && !settled && !marked.MatchString(line) && words(parts[1]) != "" {
			titles = append(titles, parts[1])
		}
	}
	return titles
}

// words is what two spellings of one title have in common.
func words(title string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), " ")
}

// recurring returns an issue that each of the last n reviews raised, or "".
func recurring(reviews [][]string, n int) string {
	if len(reviews) < n {
		return ""
	}
	for _, title := range reviews[len(reviews)-1] {
		key := words(title)
		lacks := func(review []string) bool {
			return !slices.ContainsFunc(review, func(other string) bool { return words(other) == key })
		}
		if !slices.ContainsFunc(reviews[len(reviews)-n:], lacks) {
			return title
		}
	}
	return ""
}
