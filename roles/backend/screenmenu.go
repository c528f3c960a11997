package backend

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"caucus/term"
)

// ScreenMenu is a list of options that was read off the screen.
type ScreenMenu struct {
	Ask      Ask // empty when the screen does not say
	Question string
	Options  []ScreenOption
	Numbered bool // a digit picks an option; otherwise arrows and Enter do
	Multiple bool // options have tick boxes
	FreeText bool // the last option takes text
	YesNo    bool // a line that ends in y/n
	Cursor   int  // index into Options
	// GiveUp, if not 0, numbers the option of a provider's error menu that ends the turn, so that its failure is reported.
	GiveUp int

	lastRow  int
	doneLast bool // a row below the options submits the ticks, and Up wraps round to it
}

// ScreenOption is one option of a ScreenMenu.
type ScreenOption struct {
	Option

	Number int
	Ticked bool
}

const (
	cursorGlyphs = "❯›●>▸→"
	scrollGlyphs = "↑↓"
	frameGlyphs  = "│┃ \u00a0"
)

// menuRow is a row split into the parts that a menu would have.
type menuRow struct {
	cursor bool
	number int // 0 without one
	indent int // the column where the number or text starts
	text   string
}

func splitMenuRow(line string) menuRow {
	var row menuRow
	rest := strings.TrimLeft(line, frameGlyphs)
	if glyph, size := utf8.DecodeRuneInString(rest); strings.ContainsRune(cursorGlyphs+scrollGlyphs, glyph) && strings.HasPrefix(rest[size:], " ") {
		row.cursor = strings.ContainsRune(cursorGlyphs, glyph)
		rest = strings.TrimLeft(rest[size:], " ")
	}
	row.indent = utf8.RuneCountInString(line[:len(line)-len(rest)])
	if end := strings.IndexAny(rest, ".)"); end > 0 && end <= 2 && strings.HasPrefix(rest[end+1:], " ") {
		if number, err := strconv.Atoi(rest[:end]); err == nil && number > 0 {
			row.number, rest = number, rest[end+1:]
		}
	}
	row.text = strings.Trim(rest, frameGlyphs)
	return row
}

// readMenu finds the lowest list on the screen that has a cursor on one of two or more options.
func readMenu(screen term.TextScreen) *ScreenMenu {
	rows := make([]menuRow, len(screen.Rows))
	at, width := -1, 0
	for y, row := range screen.Rows {
		width = max(width, utf8.RuneCountInString(row.Text))
		if rows[y] = splitMenuRow(row.Text); rows[y].cursor {
			at = y
		}
	}
	if at < 0 {
		return nil
	}
	menu := &ScreenMenu{Numbered: rows[at].number > 0}
	first := firstOptionRow(rows, at)
	for y := first; y < len(rows) && rows[y].text != ""; y++ {
		row := rows[y]
		option := isOption(row, rows[at])
		if !option && row.indent <= rows[at].indent {
			break
		}
		if option {
			if row.cursor && y != at {
				return nil // quoted lines, not a cursor
			} else if y == at {
				menu.Cursor = len(menu.Options)
			}
			menu.add(row)
		} else {
			word, _, _ := strings.Cut(row.text, " ")
			const margin = 3
			menu.extend(row.text, utf8.RuneCountInString(screen.Rows[y-1].Text+word)+margin >= width)
		}
		menu.lastRow = y
	}
	// Unnumbered lines behind a cursor glyph are also how CLIs echo a prompt, so those need a footer as well.
	if len(menu.Options) < 2 || !menu.Numbered && !isFooter(screen.Rows[menu.lastRow+1:]) {
		return nil
	}
	menu.Question = questionAbove(rows[:first])
	return menu
}

func isOption(row, current menuRow) bool {
	if current.number > 0 {
		return row.number > 0 && row.indent <= current.indent+1
	}
	return row.text != "" && row.indent == current.indent
}

func firstOptionRow(rows []menuRow, at int) int {
	first := at
	for y := at - 1; y >= 0 && rows[y].text != "" && rows[first].number != 1; y-- {
		if isOption(rows[y], rows[at]) {
			first = y
		} else if rows[y].indent <= rows[at].indent {
			break
		}
	}
	return first
}

func (m *ScreenMenu) add(row menuRow) {
	option := ScreenOption{Number: row.number, Option: Option{Label: row.text}}
	if !m.Numbered {
		option.Number = len(m.Options) + 1
	}
	if box, label, found := strings.Cut(row.text, "] "); found && strings.HasPrefix(box, "[") && utf8.RuneCountInString(box) == 2 {
		m.Multiple, option.Ticked, option.Label = true, box != "[ ", label
	}
	m.Options = append(m.Options, option)
}

// extend adds a row to the last option: to its label when that has wrapped, else to its description.
func (m *ScreenMenu) extend(text string, wrapped bool) {
	option := &m.Options[len(m.Options)-1]
	if !wrapped || option.Description != "" {
		option.Description = strings.TrimSpace(option.Description + " " + text)
	} else {
		option.Label += " " + text
	}
}

// questionAbove joins the rows between the options and the rule or frame that opens the dialog.
func questionAbove(rows []menuRow) string {
	const most = 12
	var lines []string
	for _, row := range slices.Backward(rows) {
		if row.cursor || len(lines) == most || strings.ContainsAny(row.text, "─▔╭") {
			break
		}
		if row.text != "" && !strings.HasPrefix(row.text, "╌") {
			lines = append(lines, row.text)
		}
	}
	slices.Reverse(lines)
	return strings.Join(lines, " ")
}

// isFooter reports whether rows name the keys of a menu.
func isFooter(rows []term.TextRow) bool {
	return slices.ContainsFunc(rows, func(row term.TextRow) bool {
		return slices.ContainsFunc(strings.Fields(strings.ToLower(row.Text)), func(word string) bool {
			return slices.Contains([]string{"enter", "esc", "escape", "navigate", "↑/↓"}, strings.Trim(word, "()[]<>:,."))
		})
	})
}

// Keys returns the keystrokes, to be sent one at a time, that choose the numbered options or answer with text.
func (m *ScreenMenu) Keys(numbers []int, text string) []string {
	const enter, tab, up, down = "\r", "\t", "\x1b[A", "\x1b[B"
	last := m.Options[len(m.Options)-1].Number
	switch {
	case m.YesNo:
		return []string{"yn"[numbers[0]-1:numbers[0]] + enter}
	case text != "":
		return []string{strconv.Itoa(last), text, enter}
	case m.Multiple:
		var keys []string
		cursor := m.Options[m.Cursor].Number
		for _, option := range m.Options {
			if option.Ticked != slices.Contains(numbers, option.Number) {
				keys, cursor = append(keys, strconv.Itoa(option.Number)), option.Number
			}
		}
		if m.doneLast {
			return append(append(keys, slices.Repeat([]string{up}, cursor)...), enter)
		}
		return append(keys, tab, enter)
	case m.Numbered && numbers[0] <= 9:
		return []string{strconv.Itoa(numbers[0])}
	}
	steps := numbers[0] - m.Options[m.Cursor].Number
	return append(append(slices.Repeat([]string{down}, max(steps, 0)), slices.Repeat([]string{up}, max(-steps, 0))...), enter)
}
