package sessions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"caucus/roles/backend"
)

// grant is a request that the human has allowed a role for the rest of this session process.
// It is not stored, since an agent that can write the record could then approve itself.
type grant struct{ role, name string }

var errMenuChanged = errors.New("the menu has changed since it was read, so nothing was chosen; call read_menu again")

// ReadMenu returns the choice that a panel waits on.
func (e *Engine) ReadMenu(name PanelID) (menu Menu, err error) {
	e.awaitWholeDialog(name)
	err = e.onPanel(name, func(p *panel) error {
		d, err := e.openDialog(p)
		if err == nil {
			menu, p.shown = d.menu, d.menu.ID
		}
		return err
	})
	return menu, err
}

// awaitWholeDialog lets a dialog that has only just been reported get its options.
func (e *Engine) awaitWholeDialog(name PanelID) {
	ctx, cancel := context.WithTimeout(e.ctx, undrawnRest)
	defer cancel()
	_ = e.await(ctx, func() bool { // if time runs out, the caller has it as it is
		p, err := e.find(name)
		return err != nil || p.run == nil || p.run.dialog == nil || p.run.dialog.announced
	})
}

// openDialog looks afresh. A tool that asks for a plain program's menu makes that menu something the panel waits on.
func (e *Engine) openDialog(p *panel) (*dialog, error) {
	if p.run != nil {
		e.look(p)
		p.run.menuWanted = p.isProgram() && p.run.sight.Menu != nil
		if e.advanceDialog(p); p.run.dialog != nil {
			return p.run.dialog, nil
		}
	}
	return nil, fmt.Errorf("%s shows no menu that waits for an answer; read_panel shows its screen", p)
}

// Select answers a panel's menu for a tool. With no menu named, it is the one that a tool was last shown.
func (e *Engine) Select(name PanelID, response Response) error {
	e.awaitWholeDialog(name)
	p, err := locked(e, func() (*panel, error) {
		p, err := e.find(name)
		if err != nil {
			return nil, err
		} else if err := p.drivable(); err != nil {
			return nil, err
		}
		e.now = time.Now()
		d, err := e.openDialog(p)
		switch {
		case err != nil:
			return nil, err
		case !p.mainMayAnswer(d.menu.Kind):
			return nil, errHumansToAnswer(p)
		case response.Menu == "" && p.shown == "":
			response.Menu = d.menu.ID
		case response.Menu == "":
			response.Menu = p.shown
		}
		return p, nil
	})
	if err != nil {
		return err
	}
	response.Grant = false
	return e.answer(p, response, true)
}

// Respond answers an inbox item for the human.
func (e *Engine) Respond(response Response) error {
	p, err := locked(e, func() (*panel, error) {
		for _, p := range e.rec.Panels {
			if p.run != nil && p.run.dialog != nil && p.run.dialog.menu.ID == response.Menu {
				return p, nil
			}
		}
		return nil, errors.New("that request has been answered, or has changed")
	})
	if err != nil {
		return err
	}
	return e.answer(p, response, false)
}

// approveGranted allows a request that the role has a grant for, when its hook's reply cannot.
func (e *Engine) approveGranted(p *panel, q *request) error {
	menu, err := locked(e, func() (ItemID, error) {
		if p.run == nil || p.run.dialog == nil || p.run.dialog.request != q {
			return "", errMenuChanged
		}
		p.run.dialog.alerted = true
		return p.run.dialog.menu.ID, nil
	})
	if err != nil {
		return err
	}
	return e.answer(p, Response{Menu: menu, Indexes: []int{1}}, false)
}

func (e *Engine) answer(p *panel, response Response, byTool bool) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(e.ctx, patience)
	defer cancel()
	current := func() *dialog {
		if p.run == nil || p.run.dialog == nil || p.run.dialog.menu.ID != response.Menu {
			return nil
		}
		return p.run.dialog
	}
	byKeys := false
	// Keys that arrive ahead of their menu land in the composer.
	if err := e.await(ctx, func() bool {
		d := current()
		byKeys = d != nil && (d.request == nil || d.request.Keys != nil)
		return !byKeys || d.request == nil || d.request.seen || p.run.sight.Menu != nil
	}); err != nil {
		return errors.New("the menu has not appeared on the panel's screen; try again, or answer it there")
	}
	if byKeys {
		time.Sleep(dialogRest)
	}
	var finish func() error
	err := e.update(func() (err error) {
		if p.run != nil {
			e.look(p)
			e.advanceDialog(p)
		}
		d := current()
		if d == nil {
			return errMenuChanged
		}
		if finish, err = e.choose(p, d, response); err == nil && byTool && !d.wantsText {
			p.shown = ""
		}
		return err
	})
	if finish == nil {
		return err
	}
	return finish()
}

// choose applies a response, and returns what is left to do outside the lock.
func (e *Engine) choose(p *panel, d *dialog, response Response) (finish func() error, err error) {
	if response.Grant && d.menu.Grantable {
		for _, name := range d.request.Grants {
			e.grants[grant{p.Role, name}] = true
		}
		response.Indexes = []int{1}
	}
	labels, err := d.chosen(response)
	if err != nil {
		return nil, err
	}
	last := d.menu.Options[len(d.menu.Options)-1]
	if asksText := d.menu.Kind == backend.AskQuestion && d.menu.FreeText; asksText && slices.Contains(response.Indexes, last.Index) {
		if labels = slices.DeleteFunc(labels, func(label string) bool { return label == last.Label }); response.Text == "" {
			d.wantsText = true
			return nil, nil
		}
	}
	d.wantsText = false
	q := d.request
	if q == nil {
		p.run.answeredAt = e.now
		return e.pressSlowly(p, d.screen.Keys(response.Indexes, strings.ReplaceAll(plainText(response.Text), "\n", " "))...), nil
	}
	decision := backend.Decision{Allow: slices.Equal(response.Indexes, []int{1}), Message: response.Text}
	if len(q.Questions) > 0 {
		if response.Text != "" {
			labels = append(labels, response.Text)
		}
		if q.answers = append(q.answers, strings.Join(labels, ", ")); len(q.answers) < len(q.Questions) {
			return nil, nil
		}
		decision = backend.Decision{Allow: true, Answers: q.answers}
	}
	p.run.answeredAt = e.now
	defer p.run.closeRequests(func(open *request) bool { return open == q })
	switch {
	case q.Keys != nil:
		return e.pressSlowly(p, q.Keys(decision)), nil
	case q.Call != nil:
		return func() error { return q.Call(decision) }, nil
	}
	q.reply <- q.Reply(decision)
	return nil, nil
}

// chosen checks a response against the menu, and returns the labels that it picks.
func (d *dialog) chosen(response Response) (labels []string, err error) {
	switch menu := d.menu; {
	case len(menu.Options) == 0:
		return nil, errors.New("the dialog's options cannot be read; look at the panel's screen and answer with keys")
	case len(response.Indexes) == 0 && response.Text == "":
		return nil, errors.New("nothing was chosen; give index, indexes or text")
	case len(response.Indexes) > 1 && !menu.Multiple:
		return nil, errors.New("this menu takes one option; give index")
	case response.Text != "" && !menu.FreeText:
		return nil, errors.New("this menu takes no text; give index")
	}
	for _, index := range response.Indexes {
		i := slices.IndexFunc(d.menu.Options, func(o MenuOption) bool { return o.Index == index })
		if i < 0 {
			return nil, fmt.Errorf("there is no option %d; choose from %d to %d", index, d.menu.Options[0].Index, d.menu.Options[len(d.menu.Options)-1].Index)
		}
		labels = append(labels, d.menu.Options[i].Label)
	}
	return labels, nil
}

// pressSlowly sends keystrokes far enough apart that a CLI does not take them for a paste.
func (e *Engine) pressSlowly(p *panel, keys ...string) func() error {
	const gap = 80 * time.Millisecond
	p.run.answeredAt = e.now.Add(time.Duration(len(keys)-1) * gap)
	return func() error {
		for i, key := range keys {
			if i > 0 {
				time.Sleep(gap)
			}
			p.console.write([]byte(key))
		}
		return nil
	}
}
