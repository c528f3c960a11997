package backend

import (
	"slices"
	"strings"
	"unicode/utf8"

	"caucus/term"
)

// Composer is the state of the box that a prompt is typed into.
type Composer int

// The states of a composer.
const (
	ComposerAbsent Composer = iota
	ComposerEmpty
	ComposerDraft
)

// Sight is what a screen shows.
type Sight struct {
	Composer Composer
	Draft    string // the visible part of what is typed
	Folded   bool   // the draft is a label that stands for a long paste
	Top      int    // the row above the composer
	Busy     bool   // a turn is running
	// Cancelled is set when the screen says that the last turn was cut off, by a CLI that has no signal for that.
	Cancelled bool
	// Throttled is set while the CLI retries a request that has been rate-limited more than once.
	Throttled bool
	// Retrying is set while it retries a rate-limited request, however many times that has been.
	Retrying bool
	// Resumes is set when it says that it will go on by itself once its limit has reset.
	Resumes bool
	Menu    *ScreenMenu
}

// Holds reports whether the draft is text, as far as the screen can tell.
func (s Sight) Holds(text string) bool {
	if s.Folded {
		return true
	}
	draft, text := squeeze(s.Draft), squeeze(text)
	if s.Composer == ComposerAbsent {
		// Without a composer the draft is the cursor's line, which starts with the program's own prompt.
		const enough = 16
		return text != "" && strings.HasSuffix(draft, text[max(0, len(text)-enough):])
	}
	hinted := strings.HasPrefix(text, "/") && strings.HasPrefix(draft, text) // a command's arguments are sketched after it
	return draft != "" && (hinted || strings.HasSuffix(text, draft))
}

// squeeze keeps what wrapping and drawing cannot change: printable ASCII, or for other scripts, everything but space.
func squeeze(text string) string {
	text = strings.Join(strings.Fields(text), "")
	ascii := strings.Map(func(r rune) rune {
		if r > '~' {
			return -1
		}
		return r
	}, text)
	if ascii == "" {
		return text
	}
	return ascii
}

func isRule(row term.TextRow) bool { return strings.HasPrefix(row.Text, "──") }

// ruledComposer finds a composer that lies between two rules and starts with glyph.
// foldLabel is how the CLI begins the label of a long paste.
func ruledComposer(screen term.TextScreen, glyph, foldLabel string) Sight {
	rows := screen.Rows
	bottom := len(rows) - 1
	for bottom >= 0 && !isRule(rows[bottom]) {
		bottom--
	}
	top := bottom - 1
	for top >= 0 && !isRule(rows[top]) {
		top--
	}
	if bottom-top < 2 {
		return Sight{}
	}
	box := rows[top+1 : bottom]
	if slices.ContainsFunc(box[1:], unindented) {
		return Sight{}
	}
	// A draft taller than the screen has lost its top. Only the footer follows it, where a dialog would follow a rule.
	const footerRows = 3
	prompted := strings.HasPrefix(box[0].Text, glyph)
	overflows := len(rows)-1-bottom <= footerRows && box[len(box)-1].Text != "" && (prompted || !unindented(box[0]))
	if top >= 0 && !prompted || top < 0 && !overflows {
		return Sight{}
	}
	return composerOf(box, top, glyph, foldLabel)
}

func unindented(row term.TextRow) bool { return row.Text != "" && !strings.HasPrefix(row.Text, "  ") }

// cursorComposer finds a composer that has no rules, by the cursor in it. A menu hides the cursor.
func cursorComposer(screen term.TextScreen, glyph, foldLabel string) Sight {
	rows, first, last := screen.Rows, screen.CursorRow, screen.CursorRow
	for first > 0 && !unindented(rows[first]) {
		first--
	}
	for last+1 < len(rows) && strings.HasPrefix(rows[last+1].Text, "  ") {
		last++
	}
	if !screen.CursorVisible || !strings.HasPrefix(rows[first].Text, glyph) || first > 0 && rows[first-1].Text != "" {
		return Sight{}
	}
	return composerOf(rows[first:last+1], first-1, glyph, foldLabel)
}

// composerOf reads the rows of a composer whose upper edge is the row top.
func composerOf(box []term.TextRow, top int, glyph, foldLabel string) Sight {
	lines := []string{strings.TrimPrefix(box[0].Solid, glyph)}
	for _, row := range box[1:] {
		lines = append(lines, row.Solid)
	}
	sight := Sight{Composer: ComposerEmpty, Draft: strings.TrimSpace(strings.Join(lines, "\n")), Top: max(top-1, 0)}
	// A caret that is drawn as text undims the first letter of a placeholder.
	if shown := strings.TrimSpace(strings.TrimPrefix(box[0].Text, glyph)); utf8.RuneCountInString(sight.Draft) == 1 && len(shown) > len(sight.Draft) {
		sight.Draft = ""
	}
	if sight.Draft != "" {
		sight.Composer = ComposerDraft
		sight.Folded = strings.HasPrefix(sight.Draft, foldLabel) && strings.HasSuffix(sight.Draft, "]")
	}
	return sight
}

// shows reports whether any of the phrases is on the screen, however the rows wrap it.
func shows(rows []term.TextRow, phrases ...string) bool {
	var all strings.Builder
	for _, row := range rows {
		all.WriteString(row.Text)
	}
	text := strings.ToLower(squeeze(all.String()))
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, strings.ToLower(squeeze(phrase))) })
}
