package sessions

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
)

// Raw keys from a tool must not approve a request, switch a mode or reach a CLI's shell escape.
// So an agent takes them only where none of those can be: at its login screens, at a question, and
// at an idle composer. There a tool can append, delete from the end and submit, which keeps the first
// character one that it was allowed to type.

// Key names a key, such as "enter", "ctrl-c" or "f5".
type Key string

const (
	keyEnter     Key = "enter"
	keyEscape    Key = "esc"
	keyBackspace Key = "backspace"
	keyInterrupt Key = "ctrl-c"
)

func (k Key) normal() Key {
	name := strings.TrimSpace(string(k))
	if len(name) == 1 {
		return Key(name)
	}
	name = strings.NewReplacer("+", "-", "control-", "ctrl-", "escape", "esc", "return", "enter", "page-", "page").Replace(strings.ToLower(name))
	return Key(name)
}

// bytes returns what a terminal sends for the key.
func (k Key) bytes(applicationCursor bool) (string, error) {
	name := string(k)
	if rest, ok := strings.CutPrefix(name, "alt-"); ok {
		keys, err := Key(rest).bytes(applicationCursor)
		return "\x1b" + keys, err
	}
	if letter, ok := strings.CutPrefix(name, "ctrl-"); ok && len(letter) == 1 && letter[0] > '@' {
		return string(letter[0] & 0x1f), nil
	}
	if i := slices.Index([]string{"up", "down", "right", "left", "", "end", "", "home"}, name); i >= 0 && name != "" {
		if applicationCursor {
			return "\x1bO" + string(rune('A'+i)), nil
		}
		return "\x1b[" + string(rune('A'+i)), nil
	}
	if n, err := strconv.Atoi(strings.TrimPrefix(name, "f")); err == nil && name[0] == 'f' && n >= 1 && n <= 12 {
		return "\x1b" + []string{"OP", "OQ", "OR", "OS", "[15~", "[17~", "[18~", "[19~", "[20~", "[21~", "[23~", "[24~"}[n-1], nil
	}
	named := map[Key]string{
		keyEnter: "\r", keyEscape: "\x1b", keyBackspace: "\x7f", "tab": "\t", "space": " ", "shift-tab": "\x1b[Z", "shift-enter": "\x1b[13;2u",
		"insert": "\x1b[2~", "delete": "\x1b[3~", "pageup": "\x1b[5~", "pagedown": "\x1b[6~",
	}
	if keys, ok := named[k]; ok {
		return keys, nil
	} else if len(name) == 1 {
		return name, nil
	}
	return "", fmt.Errorf("unknown key %q; use a character, enter, esc, tab, space, backspace, delete, up, down, left, right, home, end, pageup, pagedown, f1 to f12, or ctrl- or alt- before one", name)
}

// keyScope is how much of a panel's keyboard a tool has.
type keyScope int

const (
	scopeAll keyScope = iota
	scopeDialog
	scopeComposer
)

func (e *Engine) keyScopeOf(p *panel) (keyScope, error) {
	if err := p.takesKeys(); err != nil {
		return 0, err
	}
	r := p.run
	e.look(p)
	e.advanceDialog(p)
	switch {
	case r.delivery != nil && !r.delivery.suspended:
		return 0, fmt.Errorf("a prompt is being typed into %s; try again in a moment", p)
	case r.dialog != nil && !p.mainMayAnswer(r.dialog.menu.Kind):
		return 0, errHumansToAnswer(p)
	case p.isProgram():
		return scopeAll, nil
	case r.dialog != nil && r.dialog.request != nil:
		return 0, fmt.Errorf("%s shows a menu; answer it with read_menu and select_option", p)
	case r.dialog != nil, !r.ready, r.loggingIn && r.covered() && p.Turn == nil, r.covered() && p.role.Approver == roles.ApproverMain:
		return scopeDialog, nil
	case p.Turn != nil || r.busy() || r.covered():
		return 0, fmt.Errorf("%s is not at its prompt, so a key might answer a permission request; use send_keys with enter=true, which waits, or ctrl_c", p)
	case r.sight.Composer == backend.ComposerDraft && (r.staged == "" || p.console.typing().keys != r.humanKeys), !e.keysHaveShown(p, p.console.typing()):
		return 0, fmt.Errorf("the user has a draft in %s; use send_keys with enter=true, which waits", p)
	}
	return scopeComposer, nil
}

func (p *panel) takesKeys() error {
	if err := p.drivable(); err != nil {
		return err
	} else if p.run == nil || p.console.current() == nil {
		return fmt.Errorf("%s is %s, so it takes no keys; wait for it, or use restart_panel", p, p.reported.state)
	}
	return nil
}

// onRunningPanel is onPanel once any start of the panel has launched its program.
func (e *Engine) onRunningPanel(name PanelID, change func(*panel) error) (Receipt, error) {
	receipt := Receipt{ID: PromptID(newID()), Status: Submitted, Reason: "sent as keys, which are no task"}
	if err := e.awaitLaunch(name); err != nil {
		return Receipt{}, err
	}
	err := e.onPanel(name, func(p *panel) error {
		receipt.Panel = p.ID
		return change(p)
	})
	return receipt, err
}

// Type types text into a panel at once, without submitting it.
func (e *Engine) Type(name PanelID, text string) (Receipt, error) {
	return e.onRunningPanel(name, func(p *panel) error { return e.typeText(p, text) })
}

func (e *Engine) typeText(p *panel, text string) error {
	scope, err := e.keyScopeOf(p)
	if err != nil {
		return err
	}
	r := p.run
	if scope != scopeAll {
		acts := func(text string) bool {
			return strings.TrimSpace(text) != "" && !composerTakes(strings.TrimSpace(text))
		}
		if acts(text) || acts(r.staged+text) || plainText(text) != text || len(text) > maxPaste {
			return errors.New("an agent CLI might act on this text rather than read it; send it with enter=true, and use send_key for special keys")
		}
		if scope == scopeComposer {
			r.staged += text
		}
		if p.console.Term.Modes().BracketedPaste && (len(text) > 1 || scope == scopeComposer) {
			text = pasteStart + text + pasteEnd
		}
	}
	r.humanKeys = p.console.typing().keys
	e.press(p, text)
	return nil
}

// Press sends one key to a panel at once.
func (e *Engine) Press(name PanelID, key Key) (Receipt, error) {
	return e.onRunningPanel(name, func(p *panel) error { return e.pressKey(p, key.normal()) })
}

// Interrupt ends a panel's turn, or sends a plain program Ctrl-C.
func (e *Engine) Interrupt(name PanelID) (Receipt, error) { return e.Press(name, keyInterrupt) }

func (e *Engine) pressKey(p *panel, key Key) error {
	keys, err := key.bytes(p.console.Term.Modes().AppCursor)
	switch {
	case err != nil:
		return err
	case key == keyInterrupt || key == keyEscape:
		return e.cancelWith(p, key, keys)
	case len(key) == 1 || key == "space":
		return e.typeText(p, keys)
	}
	scope, err := e.keyScopeOf(p)
	if err != nil {
		return err
	}
	allowed := []Key{keyEnter, keyBackspace}
	if scope == scopeDialog {
		allowed = append(allowed, "up", "down", "tab")
	}
	if scope != scopeAll && !slices.Contains(allowed, key) {
		return fmt.Errorf("%s could change an agent's mode or command line; here a tool may send text, esc, ctrl-c and %v", key, allowed)
	}
	if staged := []rune(p.run.staged); key == keyBackspace && len(staged) > 0 {
		p.run.staged = string(staged[:len(staged)-1])
	}
	p.run.humanKeys = p.console.typing().keys
	e.press(p, keys)
	return nil
}

// cancelWith sends a key that can only refuse or stop, so it is allowed anywhere.
func (e *Engine) cancelWith(p *panel, key Key, keys string) error {
	if err := p.takesKeys(); err != nil {
		return err
	}
	r := p.run
	e.look(p)
	if !p.isProgram() && r.ready {
		switch {
		case r.dialog == nil && p.Turn != nil && !p.Turn.paused.IsZero():
			e.endPausedTurn(p)
			return nil
		case r.dialog != nil || r.covered():
			keys = "\x1b"
		case p.Turn != nil || r.busy() || r.delivery != nil:
			keys = r.backend.Profile().Interrupt
		case key == keyInterrupt && r.staged != "":
			keys, r.staged = r.backend.Profile().ClearDraft, ""
		default:
			return nil // at an idle prompt it would make the CLI exit, rewind, or drop the human's draft
		}
	}
	r.interrupted = e.now
	e.press(p, keys)
	if key == keyInterrupt && !p.gated() && p.Turn != nil && (p.Signals || e.roundOf(p.ID) != nil) {
		end := ending{status: StatusInterrupted, inferred: true, quiet: true}
		e.catchUp(p)
		e.dropAhead(p, end) // the terminal discards unread input
		e.endTurn(p, end)
	}
	return nil
}

// asAnswer returns the response that text is to the panel's open question. It names no menu if text is a prompt.
func (e *Engine) asAnswer(p *panel, text string) Response {
	short := strings.ToLower(strings.TrimSpace(text))
	index, err := strconv.Atoi(short)
	yesNo := slices.Index([]string{"y", "n", "yes", "no"}, short)
	d := p.run.dialog
	if p.isProgram() && (err == nil || yesNo >= 0) {
		e.now = time.Now()
		d, _ = e.openDialog(p)
	}
	switch {
	case d == nil || !p.mainMayAnswer(d.menu.Kind):
	case d.wantsText:
		return Response{Menu: d.menu.ID, Text: text}
	case yesNo >= 0 && d.screen != nil && d.screen.YesNo:
		return Response{Menu: d.menu.ID, Indexes: []int{yesNo%2 + 1}}
	case err == nil && len(d.menu.Options) > 0:
		return Response{Menu: d.menu.ID, Indexes: []int{index}}
	}
	return Response{}
}

// sendAsKeys handles the two kinds of submitted text that are no prompt: a bare Enter, and the answer to a question.
func (e *Engine) sendAsKeys(name PanelID, text string) (receipt Receipt, handled bool, err error) {
	if text == "" {
		receipt, err = e.Press(name, keyEnter)
		return receipt, true, err
	}
	var response Response
	_, _ = locked(e, func() (bool, error) {
		if p, err := e.find(name); err == nil && p.run != nil {
			response = e.asAnswer(p, text)
			receipt = Receipt{PromptID(newID()), p.ID, Submitted, "it answered the open question"}
		}
		return true, nil
	})
	if response.Menu == "" {
		return Receipt{}, false, nil
	}
	return receipt, true, e.Select(name, response)
}
