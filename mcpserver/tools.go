package mcpserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"caucus/roles"
	"caucus/roles/backend"
	"caucus/sessions"
	"caucus/worktree"
)

const serverName = backend.ServerName

// instructions names the tools, since some CLIs show a model nothing else until it asks.
func instructions(tools []Tool) string {
	return "Starts and drives sub-agents in terminal panels. Tools: " + names(tools) + ". A panel is named by its panel_id, or by its role if no other has it."
}

// team runs the tools on one session.
type team struct{ *sessions.Engine }

// Tools returns the table of a session's tools. With a nil engine it can only be read.
func Tools(engine *sessions.Engine) []Tool {
	t := team{engine}
	return []Tool{
		Define("spawn_role", "Start a sub-agent in a new panel. It has no task until you send one, which you can do at once. agent_cli is one of "+backend.AgentNames()+".", t.spawnRole),
		Define("send_keys", "Give a panel a prompt (enter=true), which waits until the panel can take it and ends in one result. Without enter, type the text at once and submit nothing.", t.sendKeys),
		Define("broadcast", "send_keys to several panels.", t.broadcast),
		Define("send_key", "Press one key, to drive a login screen or a plain program.", t.sendKey),
		Define("ctrl_c", "Interrupt a panel's turn. A plain program gets Ctrl-C.", t.ctrlC),
		Define("wait_results", "Return undelivered results as soon as there is one. Without this they come to you as a message when you are idle. Each is delivered once.", t.waitResults),
		Define("register_round", "Hold the results of several panels and deliver them together, once all have finished their prompts and backlog. Returns at once.", t.registerRound),
		Define("cancel_round", "End a round and drop its unsent backlog. Turns under way go on, and their results still come.", t.cancelRound),
		Define("list_panels", "The whole session: panels with state and context use, open rounds, queued prompts, questions and unread results.", t.listPanels).ReadOnly(),
		Define("read_panel", "Read a panel's output as plain text.", t.readPanel).ReadOnly(),
		Define("read_menu", "Read the question and options that a panel waits on.", t.readMenu).ReadOnly(),
		Define("select_option", "Answer a panel's menu. Permission requests are the user's to answer.", t.selectOption),
		Define("diff_panel", "A panel's work against its base, uncommitted changes included. Works after kill_panel too.", t.diffPanel).ReadOnly(),
		Define("merge_panel", "Merge a panel's work into the user's branch, if it has no conflicts and passes the project's check. Otherwise nothing changes, and you get the files or the output to send to its author.", t.mergePanel),
		Define("undo_merge", "Take back the last merge.", t.undoMerge),
		Define("restart_panel", "Replace a panel's process. It keeps its id, worktree, queue and conversation.", t.restartPanel),
		Define("kill_panel", "End a panel and remove its worktree, after saving all its work under a git ref.", t.killPanel),
	}
}

type none struct{}

type onePanel struct {
	Panel sessions.PanelID `json:"panel"`
}

type spawnArguments struct {
	Role       string      `json:"role"                  jsonschema:"A preset (worker, architect, backend, reviewer, qa, scribe, serious-reviewer), a configured role, or any label for a worker"`
	Prompt     string      `json:"prompt,omitempty"      jsonschema:"Standing instructions in place of the role's own; not a task"`
	Worktree   *bool       `json:"worktree,omitempty"    jsonschema:"Its own worktree and branch. By default, true for a role that can write"`
	InWorktree string      `json:"in_worktree,omitempty" jsonschema:"For a role that cannot write: the panel whose worktree it reviews or tests"`
	Model      string      `json:"model,omitempty"`
	CLI        backend.CLI `json:"agent_cli,omitempty"`
	RequestID  string      `json:"request_id,omitempty"  jsonschema:"Any unique text. Repeating it returns the same panel, so a retry is safe"`
}

func (t team) spawnRole(call *Call, in spawnArguments) (sessions.PanelInfo, error) {
	return t.Spawn(call, sessions.SpawnRequest{
		Role: in.Role, Prompt: in.Prompt, Model: in.Model, CLI: in.CLI, Worktree: in.Worktree, InWorktree: in.InWorktree, RequestID: in.RequestID,
	})
}

type input struct {
	Text  string `json:"text"`
	Enter bool   `json:"enter,omitempty" jsonschema:"Submit the text as a prompt. Use this for tasks, /compact and /clear"`
}

type receipt struct {
	Receipt sessions.Receipt `json:"receipt"`
}

func wrap(r sessions.Receipt, err error) (receipt, error) { return receipt{r}, err }

func (t team) send(panel sessions.PanelID, in input) (sessions.Receipt, error) {
	if in.Enter {
		return t.Send(panel, in.Text)
	}
	return t.Type(panel, in.Text)
}

type sendArguments struct {
	onePanel
	input
}

func (t team) sendKeys(_ *Call, in sendArguments) (receipt, error) {
	return wrap(t.send(in.Panel, in.input))
}

type broadcastArguments struct {
	Panels []sessions.PanelID `json:"panels"`
	input
}

type receipts struct {
	Receipts []sessions.Receipt `json:"receipts"`
}

// broadcast sends nothing if a name is wrong, so that the corrected call doubles nothing.
func (t team) broadcast(_ *Call, in broadcastArguments) (receipts, error) {
	ids, err := t.Resolve(in.Panels)
	if err != nil || len(ids) == 0 {
		return receipts{}, cmp.Or(err, errors.New("panels is empty; name at least one"))
	}
	out := receipts{make([]sessions.Receipt, len(ids))}
	var sending sync.WaitGroup // together, so that they share their saves
	for i, id := range ids {
		sending.Go(func() {
			defer contain()
			var err error
			if out.Receipts[i], err = t.send(id, in.input); err != nil {
				out.Receipts[i] = sessions.Receipt{Panel: id, Status: sessions.Undelivered, Reason: err.Error()}
			}
		})
	}
	sending.Wait()
	return out, nil
}

type keyArguments struct {
	onePanel
	Key sessions.Key `json:"key" jsonschema:"Such as enter, esc, tab, up, y, ctrl-d, alt-enter or f5"`
}

func (t team) sendKey(_ *Call, in keyArguments) (receipt, error) {
	return wrap(t.Press(in.Panel, in.Key))
}

func (t team) ctrlC(_ *Call, in onePanel) (receipt, error) { return wrap(t.Interrupt(in.Panel)) }

type waitArguments struct {
	Panels  []sessions.PanelID `json:"panels,omitempty"       jsonschema:"By default, every sub-agent"`
	Seconds *float64           `json:"timeout_secs,omitempty" jsonschema:"100 by default, at most 3600; 0 does not wait"`
}

func (t team) waitResults(call *Call, in waitArguments) (*sessions.Batch, error) {
	seconds := 100.0 // Claude Code moves a call to the background at 120 s
	if in.Seconds != nil {
		seconds = *in.Seconds
	}
	if seconds < 0 || seconds > roles.MaxFallbackSecs {
		return nil, fmt.Errorf("timeout_secs must be from 0 to %d", roles.MaxFallbackSecs)
	}
	batch, err := t.Wait(call, sessions.WaitRequest{Panels: in.Panels, Timeout: time.Duration(seconds * float64(time.Second)), Whole: call.Script})
	if err == nil {
		call.settle = func(reached bool) { t.Settle(batch, reached) }
	}
	return batch, err
}

type roundArguments struct {
	Panels  []sessions.PanelID            `json:"panels"`
	Mode    sessions.ReadMode             `json:"read_mode,omitempty"       jsonschema:"last_message (the default) or since_last_turn"`
	Seconds int                           `json:"fallback_secs,omitempty"   jsonschema:"After this long, deliver what is ready and name the rest. 600 by default, at most 3600"`
	Backlog map[sessions.PanelID][]string `json:"backlog,omitempty"         jsonschema:"For each panel, further prompts to send one by one as it finishes"`
	Hints   sessions.Hints                `json:"selection_hints,omitempty" jsonschema:"Answers a question when exactly one option's label has a word of prefer and none of avoid"`
}

func (t team) registerRound(_ *Call, in roundArguments) (sessions.RoundInfo, error) {
	return t.RegisterRound(sessions.RoundRequest{Panels: in.Panels, Mode: in.Mode, FallbackSecs: in.Seconds, Backlog: in.Backlog, Hints: in.Hints})
}

type oneRound struct {
	Round sessions.RoundID `json:"round"`
}

type cancelled struct {
	oneRound
	Dropped []string `json:"dropped_backlog"`
}

func (t team) cancelRound(_ *Call, in oneRound) (cancelled, error) {
	dropped, err := t.CancelRound(in.Round)
	return cancelled{in, append([]string{}, dropped...)}, err
}

func (t team) listPanels(*Call, none) (sessions.Briefing, error) { return t.Brief(), nil }

type readArguments struct {
	onePanel
	Mode sessions.ReadMode `json:"mode,omitempty" jsonschema:"screen (the default), scrollback, since_last_turn, last_message or turn"`
	Turn int               `json:"turn,omitempty" jsonschema:"For mode turn; counts from 0"`
	paging
}

type pagedText struct {
	Text string `json:"text"`
	page
}

func (t team) readPanel(call *Call, in readArguments) (out pagedText, err error) {
	text, err := t.Read(in.Panel, cmp.Or(in.Mode, sessions.ReadScreen), in.Turn)
	if err == nil {
		out.Text, out.page, err = in.cut(call, text)
	}
	return out, err
}

func (t team) readMenu(_ *Call, in onePanel) (sessions.Menu, error) { return t.ReadMenu(in.Panel) }

type selectArguments struct {
	onePanel
	Index   *int            `json:"index,omitempty"   jsonschema:"The option's number, from 1"`
	Indexes []int           `json:"indexes,omitempty" jsonschema:"Several numbers, where the menu allows multiple"`
	Text    string          `json:"text,omitempty"    jsonschema:"An answer in your own words, where the menu allows free_text"`
	Menu    sessions.ItemID `json:"menu_id,omitempty" jsonschema:"By default, the menu that you were last shown. One that has changed is refused"`
}

type selected struct {
	Selected bool `json:"selected"`
}

func (t team) selectOption(_ *Call, in selectArguments) (selected, error) {
	if in.Index != nil {
		in.Indexes = append(in.Indexes, *in.Index)
	}
	slices.Sort(in.Indexes)
	return selected{true}, t.Select(in.Panel, sessions.Response{Menu: in.Menu, Indexes: slices.Compact(in.Indexes), Text: in.Text})
}

type diffArguments struct {
	onePanel
	paging
}

type pagedDiff struct {
	worktree.Diff
	page
}

func (t team) diffPanel(call *Call, in diffArguments) (out pagedDiff, err error) {
	if out.Diff, err = t.Diff(call, in.Panel); err == nil {
		out.Patch, out.page, err = in.cut(call, out.Patch)
	}
	return out, err
}

func (t team) mergePanel(call *Call, in onePanel) (worktree.MergeResult, error) {
	return t.Merge(call, in.Panel)
}

func (t team) undoMerge(call *Call, _ none) (worktree.UndoResult, error) { return t.UndoMerge(call) }

type restartArguments struct {
	onePanel
	Fresh bool `json:"fresh,omitempty" jsonschema:"Start a new conversation"`
}

func (t team) restartPanel(call *Call, in restartArguments) (sessions.PanelInfo, error) {
	return t.Restart(call, in.Panel, in.Fresh)
}

func (t team) killPanel(call *Call, in onePanel) (sessions.Killed, error) {
	return t.KillAgent(call, in.Panel)
}
