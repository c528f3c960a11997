package tui

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"

	"caucus/term"
	"caucus/tui/look"
	"caucus/worktree"
)

// fileMark starts the row that names a file. Every other row starts with its gutter.
const fileMark = "▌ "

// document is text laid out for the pager at one width.
type document struct {
	text  *term.Snapshot
	files []int // the row at which each file starts
}

// layOut wraps styled text by running it through a terminal.
func layOut(styled []byte, cols int) document {
	history := bytes.Count(styled, []byte("\n")) + 2*len(styled)/max(cols, 1)
	screen := term.New(term.Options{Cols: cols, Rows: 1, History: history})
	_, _ = screen.Write(bytes.TrimSuffix(styled, []byte("\r\n"))) // a grid takes everything
	d := document{text: screen.Snapshot()}
	var row []byte
	for i := range d.text.Len() {
		if row = d.text.AppendText(row[:0], i); bytes.HasPrefix(row, []byte(fileMark)) && (i == 0 || !d.text.Wrapped(i-1)) {
			d.files = append(d.files, i)
		}
	}
	return d
}

// fileAt returns the index of the file that a row belongs to, or -1.
func (d document) fileAt(row int) int {
	i, starts := slices.BinarySearch(d.files, row)
	if starts {
		return i
	}
	return i - 1
}

// lineAt returns the number, in the new file, of the line in a row or the first one after it. It is 0 if there is none.
func (d document) lineAt(row int) int {
	for row > 0 && d.text.Wrapped(row-1) {
		row--
	}
	for file := d.fileAt(row); row < d.text.Len() && d.fileAt(row) == file; row++ {
		gutter, _, _ := strings.Cut(strings.TrimLeft(string(d.text.AppendText(nil, row)), " "), " ")
		if number, err := strconv.Atoi(gutter); err == nil && gutter[0] > '0' && (row == 0 || !d.text.Wrapped(row-1)) {
			return number
		}
	}
	return 0
}

// ink is the sequences that a style puts around text. It saves rendering each of many lines.
type ink struct{ on, off string }

func inkOf(style lipgloss.Style) ink {
	on, off, _ := strings.Cut(style.Render("|"), "|")
	return ink{on, off}
}

// colorPatch gives a patch colours, a heading for each file, and the new file's line numbers.
func colorPatch(diff worktree.Diff, theme look.Theme) []byte {
	added, deleted, faint, hunk := inkOf(theme.Good), inkOf(theme.Bad), inkOf(theme.Faint), inkOf(theme.Accent)
	out := make([]byte, 0, 2*len(diff.Patch))
	files, number, inHunk, header := diff.Files, 0, false, ""
	write := func(gutter string, style ink, text string) {
		text = look.Plain(strings.ReplaceAll(text, "\t", "    "))
		out = fmt.Appendf(out, "%s%5s%s %s%s%s\r\n", faint.on, gutter, faint.off, style.on, text, style.off)
	}
	for line := range strings.Lines(diff.Patch) {
		switch line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); {
		case strings.HasPrefix(line, "diff --git "):
			// A file that changes its type has two sections under one header.
			if inHunk = false; line != header && len(files) > 0 {
				if header != "" {
					out = append(out, "\r\n"...)
				}
				out = fmt.Appendf(out, "%s  %s\r\n", theme.Key.Render(fileMark+fileName(files[0])), fileFacts(files[0], &theme))
				files, header = files[1:], line
			}
		case strings.HasPrefix(line, "@@ "):
			_, newRange, _ := strings.Cut(line, " +")
			_, _ = fmt.Sscanf(newRange, "%d", &number) // git wrote it
			inHunk = true
			write("", hunk, line)
		case !inHunk:
			if strings.HasPrefix(line, "old mode ") || strings.HasPrefix(line, "new mode ") {
				write("", faint, line)
			}
		case strings.HasPrefix(line, "-"):
			write("", deleted, line)
		case strings.HasPrefix(line, `\`):
			write("", faint, line)
		case strings.HasPrefix(line, "+"):
			write(strconv.Itoa(number), added, line)
			number++
		default:
			write(strconv.Itoa(number), ink{}, line)
			number++
		}
	}
	return out
}

func fileName(file worktree.FileChange) string {
	if file.OldPath != "" {
		return look.Plain(file.OldPath + " → " + file.Path)
	}
	return look.Plain(file.Path)
}

func fileFacts(file worktree.FileChange, theme *look.Theme) string {
	if file.Binary {
		return theme.Faint.Render(string(file.Status) + ", binary")
	}
	return theme.Faint.Render(string(file.Status)) + " " + theme.Changes(file.Added, file.Deleted)
}

// plainPage makes unstyled text ready for layOut.
func plainPage(text string) []byte {
	var out []byte
	for line := range strings.Lines(text) {
		out = fmt.Appendf(out, " %s\r\n", look.Plain(strings.TrimRight(line, "\r\n")))
	}
	return out
}
