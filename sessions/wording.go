package sessions

import (
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"caucus/roles/backend"
)

// wording is what is typed for a prompt.
type wording struct {
	text  string
	local backend.LocalCommand // set when it is no task
}

// fullText returns all that the agent is to be told for a prompt.
func (e *Engine) fullText(p *panel, pr *prompt) (string, error) {
	text := pr.Text
	if text == "" {
		data, err := os.ReadFile(e.promptPath(pr.ID))
		if err != nil {
			return "", err
		}
		text = string(data)
	}
	if pr.Handover != "" {
		text += p.handoverText(pr.Handover)
	}
	return text, nil
}

// word decides what to type: the prompt, the CLI's spelling of a local command, or a line that points to the prompt's file.
func (e *Engine) word(p *panel, pr *prompt) (wording, error) {
	whole, err := e.fullText(p, pr)
	if err != nil {
		return wording{}, err
	}
	text, path := whole, e.promptPath(pr.ID)
	trimmed := strings.TrimSpace(text)
	command, rest, _ := strings.Cut(trimmed, " ")
	if own, ok := p.run.backend.Profile().Commands[backend.LocalCommand(command)]; ok && !strings.Contains(trimmed, "\n") &&
		(rest == "" || backend.LocalCommand(command) == backend.Compact) {
		return wording{strings.TrimSpace(own + " " + plainText(rest)), backend.LocalCommand(command)}, nil
	}
	if text = strings.TrimRight(text, "\r\n"); p.isProgram() && programTakes(p, text) || !p.isProgram() && composerTakes(text) && composerTakes(p.run.staged+text) {
		return wording{text: text}, nil
	}
	if pr.Handover != "" {
		path = e.promptPath(pr.ID + "-handover")
	}
	if pr.Text != "" || pr.Handover != "" {
		e.files, e.dirty = append(e.files, pendingFile{path: path, text: whole}), true
	}
	lead := ""
	if p.run.staged != "" {
		lead = " "
	}
	return wording{text: lead + "Your next message is in a file. Read all of it and act on it as if it had been typed here: " + path}, nil
}

// composerTakes reports whether an agent CLI would pass a paste of text to its model unchanged, and run nothing.
func composerTakes(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case text == "", len(text) > maxPaste, !utf8.ValidString(text), strings.ContainsFunc(text, isInvisible):
		return false
	case unicode.IsSpace(first), strings.ContainsRune("!/&?:$", first): // shell escapes, commands and shortcuts
		return false
	case slices.Contains([]string{"exit", "quit"}, strings.ToLower(strings.TrimSpace(text))):
		return false
	}
	for word := range strings.FieldsSeq(text) {
		// A mention has the CLI read the file with no permission check.
		if path, ok := strings.CutPrefix(word, "@"); ok && path != "" && (strings.ContainsAny(path[:1], `/~"`) || strings.Contains(path, "..")) {
			return false
		}
	}
	return true
}

// programTakes is composerTakes for a plain program.
func programTakes(p *panel, text string) bool {
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) }) {
		return false
	}
	if p.run.reports() && strings.Contains(text, "\n") && !p.console.Term.Modes().BracketedPaste {
		return false // each line would be a turn
	}
	if process := p.console.current(); process != nil {
		limit := process.LineLimit()
		for line := range strings.Lines(text) {
			if limit > 0 && len(line) >= limit {
				return false
			}
		}
	}
	return true
}
