// Package crewmate is the table of the mesh's tools, under the names and shapes that crewmate gave them.
package crewmate

import (
	"cmp"
	"errors"
	"fmt"

	"caucus/mcpserver"
	"caucus/roles/card"
	"caucus/sessions"
	"caucus/sessions/policy/mesh"
	"caucus/sessions/policy/mesh/contexts"
	"caucus/sessions/policy/mesh/mailbox"
)

// Instructions is what a server of only these tools tells its client.
const Instructions = "Hands tasks to other coding agents. Choose a ready one from crewmate_list_agents, then call crewmate_send_and_wait."

type table struct{ mesh.Sender }

// Tools returns the tools, which send as sender.
func Tools(sender mesh.Sender) []mcpserver.Tool {
	t := table{sender}
	return []mcpserver.Tool{
		define("send_and_wait", "Give a headless mesh worker a prompt that stands alone, and wait for its answer. It can read files but cannot ask questions.", t.sendAndWait),
		define("list_agents", "The mesh workers, with strengths, readiness, modes and load.", t.listAgents).ReadOnly(),
		define("status", "Where one mesh task is, or each worker's counts.", t.status).ReadOnly(),
		define("cancel", "Cancel a queued or running mesh task.", t.cancel),
		define("new_context", "Start an empty conversation with a mesh worker.", t.newContext),
		define("list_contexts", "The active conversations with mesh workers.", t.listContexts).ReadOnly(),
		define("show_context", "The turns of a conversation with a mesh worker.", t.showContext).ReadOnly(),
		define("destroy_context", "End a conversation with a mesh worker. It is archived, not deleted.", t.destroyContext),
		define("purge_archived", "Delete archived conversations for good.", t.purgeArchived),
	}
}

// define gives an error that has a code its structured result.
func define[In, Out any](name, description string, run func(*mcpserver.Call, In) (Out, error)) mcpserver.Tool {
	return mcpserver.Define("crewmate_"+name, description, func(call *mcpserver.Call, in In) (Out, error) {
		out, err := run(call, in)
		if coded, ok := errors.AsType[*mailbox.Error](err); ok {
			err = mcpserver.Refuse(coded)
		}
		return out, err
	})
}

type sendArguments struct {
	Agent      string            `json:"agent"`
	Prompt     string            `json:"prompt"`
	Place      *mailbox.Place    `json:"context,omitempty"`
	Timeout    mailbox.Millis    `json:"timeoutMs,omitempty"`
	Context    mailbox.ContextID `json:"contextId,omitempty"  jsonschema:"Continue this conversation"`
	NewContext bool              `json:"newContext,omitempty" jsonschema:"Start a conversation; the result has its contextId"`
	OwnerHint  string            `json:"ownerHint,omitempty"  jsonschema:"A label for the new conversation"`
	Mode       card.Mode         `json:"mode,omitempty"       jsonschema:"read-only (the default), or write if the worker allows it"`
}

func (t table) sendAndWait(call *mcpserver.Call, in sendArguments) (mailbox.Result, error) {
	result, err := t.Send(call, mailbox.Request{
		Agent: in.Agent, Prompt: &in.Prompt, Place: *cmp.Or(in.Place, &mailbox.Place{}), Timeout: in.Timeout,
		Context: in.Context, NewContext: in.NewContext, OwnerHint: in.OwnerHint, Mode: in.Mode,
	}, mesh.Observer{Progress: call.Progress})
	if result.ID != "" && result.Status != mailbox.Completed {
		err = mcpserver.Refuse(result)
	}
	return result, err
}

type agentList struct {
	Agents []mesh.Agent `json:"agents"`
}

func (t table) listAgents(*mcpserver.Call, struct{}) (agentList, error) {
	agents, err := mesh.Agents(t.Home, t.Env)
	return agentList{agents}, err
}

type statusArguments struct {
	Task mailbox.TaskID `json:"taskId,omitempty"`
}

// status has two shapes: a Location, or Counts by agent.
func (t table) status(_ *mcpserver.Call, in statusArguments) (any, error) {
	if in.Task != "" {
		return t.Home.Locate(in.Task)
	}
	boxes, err := t.Home.Boxes("")
	counts := map[string]mailbox.Counts{}
	for _, box := range boxes {
		if err == nil {
			counts[box.Agent], err = box.Count()
		}
	}
	return counts, err
}

type cancelArguments struct {
	Task  mailbox.TaskID `json:"taskId"`
	Agent string         `json:"agent,omitempty"`
}

type cancellation struct {
	cancelArguments

	Written bool   `json:"written"`
	Path    string `json:"path"`
}

func (t table) cancel(_ *mcpserver.Call, in cancelArguments) (cancellation, error) {
	if in.Agent == "" {
		at, err := t.Home.Locate(in.Task)
		if err != nil {
			return cancellation{}, err
		} else if at.Agent == nil {
			return cancellation{}, fmt.Errorf("no worker has the task %s; check its id", in.Task)
		}
		in.Agent = *at.Agent
	}
	box, err := t.Home.Find(in.Agent)
	if err != nil {
		return cancellation{}, err
	}
	return cancellation{in, true, box.CancelPath(in.Task)}, box.Cancel(in.Task)
}

type newContextArguments struct {
	Agent     string         `json:"agent"`
	OwnerHint string         `json:"ownerHint,omitempty"`
	TTL       mailbox.Millis `json:"ttlMs,omitempty" jsonschema:"How long it may lie idle; 30 minutes by default"`
}

type newContext struct {
	contexts.Meta

	OwnerHint *string `json:"ownerHint"`
}

func (t table) newContext(_ *mcpserver.Call, in newContextArguments) (made newContext, err error) {
	box, err := t.Home.Find(in.Agent)
	if err != nil {
		return made, err
	} else if in.OwnerHint != "" {
		made.OwnerHint = &in.OwnerHint
	}
	made.Meta, err = contexts.Store{Box: box}.Mint(contexts.NewID(), in.OwnerHint, in.TTL)
	return made, err
}

type anyAgent struct {
	Agent string `json:"agent,omitempty" jsonschema:"By default, every worker"`
}

type contextList struct {
	Contexts []contexts.Summary `json:"contexts"`
}

func (t table) listContexts(_ *mcpserver.Call, in anyAgent) (contextList, error) {
	rows, err := contexts.List(t.Home, in.Agent)
	return contextList{rows}, err
}

type oneContext struct {
	ID mailbox.ContextID `json:"contextId"`
	anyAgent
}

type showArguments struct {
	oneContext
	contexts.Choice
}

func (t table) showContext(_ *mcpserver.Call, in showArguments) (contexts.Excerpt, error) {
	return contexts.Show(t.Home, in.Agent, in.ID, in.Choice)
}

type destroyed struct {
	oneContext

	ArchivedAt mailbox.Time `json:"archivedAt"`
}

func (t table) destroyContext(_ *mcpserver.Call, in oneContext) (destroyed, error) {
	store, err := contexts.Find(t.Home, in.Agent, in.ID)
	if err != nil {
		return destroyed{}, err
	}
	in.Agent = store.Agent
	return destroyed{in, mailbox.Now()}, store.Archive(in.ID)
}

type purgeArguments struct {
	OlderThan string `json:"olderThan" jsonschema:"Time since last use, such as 7d, 24h, 30m or 0s"`
	anyAgent
}

type purge struct {
	Purged    int               `json:"purged"`
	Cutoff    int64             `json:"cutoffMs"`
	OlderThan string            `json:"olderThan"`
	PerAgent  []contexts.Purged `json:"perAgent"`
}

func (t table) purgeArchived(_ *mcpserver.Call, in purgeArguments) (purge, error) {
	age, err := sessions.ParseAge(in.OlderThan)
	if err != nil {
		return purge{}, mailbox.Errorf(mailbox.InvalidDuration, "%v", err)
	}
	total, perAgent, err := contexts.Purge(t.Home, in.Agent, age)
	return purge{total, age.Milliseconds(), in.OlderThan, perAgent}, err
}
