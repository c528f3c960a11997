package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"caucus/layout"
	"caucus/sessions"
	"caucus/sessions/plain"
	"caucus/tui/keys"
	"caucus/tui/look"
	"caucus/tui/pager"
	"caucus/tui/paint"
	"caucus/worktree"
)

// review is the diff view: one panel's changes against its base, with keys to comment and merge.
type review struct {
	app   *app
	panel sessions.PanelInfo

	files   []worktree.FileChange
	file    int    // the one that Tab chose, until the view moves; otherwise -1
	styled  []byte // what the pager shows, before wrapping
	doc     document
	pager   *pager.Pager
	refusal string // why the last merge did not land; it shows in place of the diff
	merging bool

	comment  *look.Field
	about    string // what the comment will refer to
	question *confirmation
}

func openReview(a *app, _ keys.Key) tea.Cmd { return a.reviewFrom(a.scene.Focus, 1) }

// reviewFrom opens the first panel with a worktree, looking from an index in a direction.
func (a *app) reviewFrom(start, step int) tea.Cmd {
	panels := a.scene.Panels
	for distance := range panels {
		if panel := panels[(start+step*distance+2*len(panels))%len(panels)]; panel.Branch != "" {
			r := &review{app: a, panel: panel.PanelInfo}
			a.modal, a.overlay = r, false
			r.showText("Reading the changes…")
			return a.holdInput(r.load())
		}
	}
	return a.say(a.theme.Warn, "No panel has a worktree, so there are no changes to review.")
}

func (r *review) load() tea.Cmd {
	a, theme, cols := r.app, r.app.theme, r.body().Cols
	var styled []byte
	var doc document
	read := func() (worktree.Diff, error) {
		diff, err := a.session.Diff(a.ctx, r.panel.ID)
		styled = colorPatch(diff, theme)
		doc = layOut(styled, cols)
		return diff, err
	}
	return later(read, func(diff worktree.Diff, err error) tea.Cmd {
		r.files, r.refusal = diff.Files, ""
		switch {
		case err != nil:
			r.showText(err.Error())
		case len(diff.Files) == 0:
			r.showText("No changes against the base.")
		default:
			r.show(styled, doc)
		}
		return nil
	})
}

func (r *review) show(styled []byte, doc document) {
	r.styled, r.doc, r.file, r.pager = styled, doc, -1, pager.AtStart(doc.text, r.body())
}

func (r *review) showText(text string) {
	styled := plainPage(text)
	r.show(styled, layOut(styled, r.body().Cols))
}

// fileList is beside the diff on a wide terminal. On a narrow one the heading names the file in view.
func (r *review) fileList() layout.Rect {
	const narrowest, widest = 110, 44
	area := r.app.area()
	if area.Cols < narrowest {
		return layout.Rect{}
	}
	return layout.Rect{Y: 1, Cols: min(area.Cols/4, widest), Rows: area.Rows - 1}
}

func (r *review) body() layout.Rect {
	area, left := r.app.area(), r.fileList().Cols
	top := min(1, area.Rows-1)
	return layout.Rect{X: left, Y: top, Cols: area.Cols - left, Rows: area.Rows - top}
}

// currentFile returns the index of the file in view, or -1.
func (r *review) currentFile() int {
	if r.file >= 0 {
		return r.file
	}
	return r.doc.fileAt(r.pager.Mark())
}

func (r *review) turnTo(file int) {
	if n := len(r.doc.files); n > 0 {
		r.file = (file + n) % n
		r.pager.ScrollTo(r.doc.files[r.file])
	}
}

func (r *review) press(key keys.Key) tea.Cmd {
	a, name := r.app, key.String()
	switch question := r.question; {
	case question != nil:
		r.question = nil
		return question.answer(key)
	case r.comment != nil:
		return r.typeComment(key)
	case r.pager.Prompt() != nil:
		name = ""
	}
	switch name {
	case "tab", "]":
		r.turnTo(r.currentFile() + 1)
	case "shift+tab", "[":
		r.turnTo(r.currentFile() - 1)
	case "right":
		return a.reviewFrom(a.indexOf(r.panel.ID)+1, 1)
	case "left":
		return a.reviewFrom(a.indexOf(r.panel.ID)-1, -1)
	case "r":
		return r.load()
	case "c":
		r.comment, r.about = &look.Field{}, r.subject()
	case "m":
		r.question = &confirmation{a, "Merge", "Merge the work of " + r.panel.Role + " into your checkout?", r.merge}
	case "u":
		r.question = &confirmation{a, "Undo", "Undo the last merge?", r.undo}
	default:
		r.file = -1
		return a.afterPager(r.pager.Press(key))
	}
	return nil
}

// subject tells the author what a comment is about: the failed merge, or the place in view and any selection.
func (r *review) subject() string {
	file := r.currentFile()
	switch {
	case r.refusal != "":
		return r.refusal
	case file < 0:
		return "Review comment on your changes."
	}
	place := r.files[file].Path
	if line := r.doc.lineAt(r.pager.Mark()); r.file < 0 && line > 0 {
		place += fmt.Sprintf(", near line %d", line)
	}
	return strings.TrimRight("Review comment on "+place+":\n"+r.pager.TakeSelection(), "\n")
}

func (r *review) typeComment(key keys.Key) tea.Cmd {
	a, draft := r.app, r.comment
	switch key.String() {
	case "esc", "ctrl+c":
		r.comment = nil
	case "enter":
		if r.comment = nil; draft.String() == "" && r.refusal == "" {
			return nil
		}
		text := strings.TrimSpace(r.about + "\n\n" + draft.String())
		return attempt(func() error { return a.session.Comment(r.panel.ID, text) }, func(err error) tea.Cmd {
			if err != nil && r.comment == nil {
				r.comment = draft
			}
			return a.report(err, "Sent to "+r.panel.Role+".")
		})
	default:
		draft.Press(key)
	}
	return nil
}

func (r *review) merge() tea.Cmd {
	a := r.app
	r.merging = true
	merge := func() (worktree.MergeResult, error) { return a.session.Merge(a.ctx, r.panel.ID) }
	return later(merge, func(result worktree.MergeResult, err error) tea.Cmd {
		if r.merging = false; err != nil || result.Merged {
			return a.report(err, fmt.Sprintf("Merged %s as %.10s. In the diff view, u undoes it.", r.panel.Role, result.Commit))
		}
		reason := "Not merged: " + cmp.Or(result.Reason, "the work conflicts with the base")
		r.refusal = strings.TrimSpace(strings.Join(slices.Concat([]string{reason}, result.Conflicts, []string{ansi.Strip(result.CheckOutput)}), "\n"))
		r.showText(r.refusal)
		if a.modal == modal(r) {
			return nil
		}
		return a.say(a.theme.Bad, reason)
	})
}

func (r *review) undo() tea.Cmd {
	a := r.app
	undo := func() (worktree.UndoResult, error) { return a.session.UndoMerge(a.ctx) }
	return later(undo, func(result worktree.UndoResult, err error) tea.Cmd {
		return a.report(err, fmt.Sprintf("Undid the merge of %s. It is kept in %s.", result.Name, result.Ref))
	})
}

func (r *review) wheel(lines int) {
	r.file = -1
	r.pager.ScrollTo(r.pager.Top() + lines)
}

func (r *review) click(x, y int) {
	list := r.fileList()
	if file := r.firstListed() + y - list.Y; list.Contains(x, y) && file < len(r.files) {
		r.turnTo(file)
	} else if r.body().Contains(x, y) {
		r.file, r.app.gesture = -1, &gesture{pager: r.pager, x: x, y: y}
	}
}

func (r *review) field() *look.Field { return cmp.Or(r.comment, r.pager.Prompt()) }

func (r *review) status() (string, []look.Hint) {
	switch {
	case r.question != nil:
		return r.question.status()
	case r.refusal != "":
		return "Diff", []look.Hint{{Key: "c", Action: "hand this back to the author"}, {Key: "r", Action: "show the diff"}, {Key: "q", Action: "exit"}}
	}
	return "Diff", []look.Hint{
		{Key: "q", Action: "exit"}, {Key: "Tab", Action: "file"}, {Key: "/", Action: "search"}, {Key: "c", Action: "comment"},
		{Key: "m", Action: "merge"}, {Key: "u", Action: "undo"}, {Key: "←/→", Action: "panel"}, {Key: "v", Action: "select"}, {Key: "r", Action: "reload"},
	}
}

func (r *review) layers() []paint.Layer {
	a, body := r.app, r.body()
	if r.doc.text.Cols() != body.Cols {
		file := r.currentFile()
		r.show(r.styled, layOut(r.styled, body.Cols))
		r.turnTo(max(file, 0))
	}
	r.pager.Place(body)
	heading := layout.Rect{Cols: a.area().Cols, Rows: body.Y}
	layers := append([]paint.Layer{look.Layer(heading, r.heading(heading.Cols)), r.listLayer()}, a.pagerLayers(r.pager)...)
	switch {
	case r.question != nil:
		return append(layers, r.question.layers()...)
	case r.comment != nil:
		return append(layers, a.promptLayer(" Comment to "+look.Cut(look.Plain(r.panel.Role), body.Cols/4)+": ", r.comment))
	}
	return layers
}

func (r *review) heading(cols int) string {
	theme, panel, name := &r.app.theme, r.panel, look.Plain(r.panel.Role)
	if i := r.app.indexOf(panel.ID); i >= 0 {
		panel = r.app.scene.Panels[i].PanelInfo
		name = look.Name(i, panel)
	}
	added, deleted := 0, 0
	for _, file := range r.files {
		added, deleted = added+file.Added, deleted+file.Deleted
	}
	parts := []string{look.Pill(theme.Accent, name), plain.Count(len(r.files), "file"), theme.Changes(added, deleted)}
	if r.merging {
		parts = append(parts, theme.Warn.Render("merging…"))
	}
	if len(panel.Conflicts) > 0 {
		parts = append(parts, theme.Bad.Render(plain.Count(len(panel.Conflicts), "conflict")))
	}
	if file := r.currentFile(); file >= 0 && r.fileList().Empty() {
		parts = append(parts, fmt.Sprintf("%d/%d %s", file+1, len(r.files), fileName(r.files[file])))
	}
	parts = append(parts, theme.Faint.Render(look.Plain(panel.Branch)))
	position := " " + r.pager.Position() + " "
	return look.Fit(strings.Join(parts, "  "), cols-len(position)) + theme.Faint.Render(position)
}

func (r *review) firstListed() int {
	rows := r.fileList().Rows
	return max(min(r.currentFile()-rows/2, len(r.files)-rows), 0)
}

func (r *review) listLayer() paint.Layer {
	theme, rect, first, current := &r.app.theme, r.fileList(), r.firstListed(), r.currentFile()
	lines := make([]string, rect.Rows)
	for y := range lines {
		if i := first + y; i < len(r.files) {
			counts := " " + theme.Changes(r.files[i].Added, r.files[i].Deleted)
			room, path := rect.Cols-4-ansi.StringWidth(counts), look.Plain(r.files[i].Path)
			if over := ansi.StringWidth(path) - room; over > 0 {
				path = ansi.TruncateLeft(path, over+1, "…")
			}
			lines[y] = theme.Choice(look.Fit(path, room), i == current) + counts
		}
		lines[y] = look.Fit(lines[y], rect.Cols-1) + theme.Rule.Render("│")
	}
	return look.Layer(rect, lines...)
}
