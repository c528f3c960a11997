package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// opencodeWatcher turns opencode's events into signals. A turn opens with the text of a user's
// message, which compaction lacks, and ends at the first idle event of its session. No event says that
// the composer is ready, so that is left to the screen.
type opencodeWatcher struct {
	server    opencodeServer
	approved  approvedCommands
	impatient bool

	deliver func(Signal)
	nested  []string         // sessions that a command started inside ours
	prompt  string           // the user's message whose text is still to come
	turn    *opencodeTurn    // nil between turns
	asks    []opencodeAsked  // unanswered; the first has been signalled
	windows map[string]int64 // by provider/model
}

type opencodeTurn struct {
	session string
	reply   string         // the newest of the model's messages
	parts   []opencodePart // its text
	finish  string
	failure *Failure
	aborted bool
}

type opencodeAsked struct {
	id      string
	request *Request
}

type opencodePart struct {
	ID, MessageID, Type, Text string
	Synthetic                 bool
}

type opencodeTokens struct {
	Input, Output, Reasoning int64
	Cache                    struct{ Read, Write int64 }
}

func (t opencodeTokens) in() int64  { return t.Input + t.Cache.Read + t.Cache.Write }
func (t opencodeTokens) out() int64 { return t.Output + t.Reasoning }

// opencodeInfo describes a session or a message.
type opencodeInfo struct {
	ID, ParentID, Role, Mode, Finish, ProviderID, ModelID string
	Time                                                  struct{ Completed int64 }
	Tokens                                                opencodeTokens
	Cost                                                  float64
}

// opencodeEvent holds the properties of every event that we read.
type opencodeEvent struct {
	ID, SessionID, RequestID string
	Info                     opencodeInfo
	Part                     opencodePart
	Status                   struct {
		Type, Message string
		Next          int64
		Attempt       int
	}
	Error struct {
		Name string
		Data struct {
			Message    string
			StatusCode int
		}
	}
	Permission string
	Patterns   []string
	Metadata   struct{ Command, Diff string }
	Questions  []struct {
		Question string
		Options  []Option
		Multiple bool
	}
}

func (w *opencodeWatcher) run(ctx context.Context, deliver func(Signal)) {
	w.deliver = deliver
	w.server.follow(ctx, func(data []byte) { w.handle(ctx, data) })
}

func (w *opencodeWatcher) handle(ctx context.Context, data []byte) {
	var event struct {
		Type       string
		Properties opencodeEvent
	}
	_ = json.Unmarshal(data, &event) // other events use the same names for other types
	e := event.Properties
	switch event.Type {
	case "session.created":
		if e.Info.ParentID != "" {
			w.nested = append(w.nested, e.Info.ID)
		}
	case "permission.asked":
		w.permission(ctx, e)
	case "question.asked":
		w.ask(e.ID, w.question(ctx, e))
	case "permission.replied", "question.replied", "question.rejected":
		w.answered(e.RequestID)
	default:
		if !slices.Contains(w.nested, e.SessionID) {
			w.converse(ctx, event.Type, e)
		}
	}
}

func (w *opencodeWatcher) converse(ctx context.Context, kind string, e opencodeEvent) {
	switch {
	case kind == "message.updated" && e.Info.Role == "user":
		w.prompt = e.Info.ID
	case kind == "message.updated" && e.Info.Time.Completed > 0 && e.Info.Tokens.in() > 0:
		w.deliver(Signal{Usage: w.usage(ctx, e)})
	case kind == "message.part.updated" && e.Part.MessageID == w.prompt && e.Part.Type == "text" && !e.Part.Synthetic:
		if w.prompt = ""; w.turn == nil || w.turn.session != e.SessionID {
			w.turn = &opencodeTurn{session: e.SessionID}
		}
		w.deliver(Signal{Kind: SignalPrompt, Conversation: e.SessionID})
	}
	turn := w.turn
	if turn == nil || turn.session != e.SessionID {
		return
	}
	switch kind {
	case "message.updated":
		turn.message(e.Info)
	case "message.part.updated":
		turn.part(e.Part)
	case "session.status":
		w.retry(ctx, e)
	case "session.error":
		turn.fail(e)
	case "session.idle":
		w.turn, w.asks = nil, nil
		w.deliver(turn.end())
	}
}

func (t *opencodeTurn) message(info opencodeInfo) {
	// Ids grow with time, and an earlier turn's last message can be updated late.
	if info.Role != "assistant" || info.Mode == "compaction" || info.ID < t.reply {
		return
	}
	if info.ID != t.reply {
		*t = opencodeTurn{session: t.session, reply: info.ID} // it got over any error, as by compacting
	}
	t.finish = info.Finish
}

func (t *opencodeTurn) part(part opencodePart) {
	if part.MessageID == t.reply && part.Type == "text" {
		t.parts = append(slices.DeleteFunc(t.parts, func(p opencodePart) bool { return p.ID == part.ID }), part)
	}
}

func (t *opencodeTurn) fail(e opencodeEvent) {
	if e.Error.Name == "MessageAbortedError" {
		t.aborted = true
		return
	}
	failure := classifyDisplay(cmp.Or(e.Error.Data.Message, e.Error.Name))
	switch status := e.Error.Data.StatusCode; {
	case status == 429:
		failure.Class = FailureLimit
	case status == 401 || e.Error.Name == "ProviderAuthError":
		failure.Class = FailureAuth
	}
	t.failure = &failure
}

func (t *opencodeTurn) end() Signal {
	var texts []string
	for _, part := range t.parts {
		texts = append(texts, part.Text)
	}
	signal := Signal{Kind: SignalStop, Conversation: t.session, Text: strings.Join(texts, "\n")}
	switch {
	case t.failure != nil:
		signal.Kind, signal.Failure = SignalFailure, *t.failure
	case t.aborted || t.finish == "" || t.finish == "tool-calls": // a refused call ends the turn without an error
		signal.Kind = SignalInterrupt
	}
	return signal
}

// retry ends a turn that opencode would go on retrying although its limit will not pass soon.
func (w *opencodeWatcher) retry(ctx context.Context, e opencodeEvent) {
	const longWait = time.Minute
	if e.Status.Type != "retry" {
		return
	}
	failure, sustained := classifyDisplay(e.Status.Message), w.impatient && e.Status.Attempt >= ImpatientTries
	if failure.Class == FailureLimit && (sustained || isSpent(failure.Message) || time.Until(time.UnixMilli(e.Status.Next)) > longWait) &&
		w.server.post(ctx, "/session/"+url.PathEscape(e.SessionID)+"/abort", nil) == nil {
		w.turn.failure = &failure
	}
}

// usage asks for the session's totals, which include earlier runs. What the server does not tell stays unknown.
func (w *opencodeWatcher) usage(ctx context.Context, e opencodeEvent) Usage {
	type catalogue struct {
		Providers []struct {
			ID     string
			Models map[string]struct{ Limit struct{ Context int64 } }
		}
	}
	model := e.Info.ProviderID + "/" + e.Info.ModelID
	if _, known := w.windows[model]; !known {
		w.windows = map[string]int64{model: 0}
		all, _ := opencodeGet[catalogue](ctx, w.server, "/config/providers")
		for _, provider := range all.Providers {
			if provider.ID == e.Info.ProviderID {
				w.windows[model] = provider.Models[e.Info.ModelID].Limit.Context
			}
		}
	}
	session, _ := opencodeGet[opencodeInfo](ctx, w.server, "/session/"+url.PathEscape(e.SessionID))
	usage := Usage{
		InputTokens: session.Tokens.in(), OutputTokens: session.Tokens.out(), CostUSD: session.Cost,
		ContextTokens: e.Info.Tokens.in() + e.Info.Tokens.out(), ContextWindow: w.windows[model],
	}
	if e.Info.Mode == "compaction" {
		usage.ContextTokens = e.Info.Tokens.out() // the summary is all that is left
	}
	return usage
}

func (w *opencodeWatcher) permission(ctx context.Context, e opencodeEvent) {
	answer := func(d Decision) error {
		reply := map[string]string{"reply": "once"}
		if !d.Allow { // with a message, the turn goes on
			reply = map[string]string{"reply": "reject", "message": cmp.Or(d.Message, "The request was refused.")}
		}
		return w.server.post(ctx, "/permission/"+url.PathEscape(e.ID)+"/reply", rawJSON(reply))
	}
	if e.Permission == "bash" && w.approved.cover(e.Metadata.Command) && answer(Decision{Allow: true}) == nil {
		return
	}
	tool, subject := Tool(e.Permission), cmp.Or(e.Metadata.Command, strings.Join(e.Patterns, " "))
	for _, t := range opencodeTools {
		if t.names == e.Permission {
			tool = t.tool
		}
	}
	w.ask(e.ID, &Request{
		Ask: AskPermission, Call: answer,
		Text:   strings.TrimSpace(fmt.Sprintf("%s: %s\n%s", tool, subject, e.Metadata.Diff)),
		Grants: []string{fmt.Sprintf("%s(%s)", tool, subject)},
	})
}

func (w *opencodeWatcher) question(ctx context.Context, e opencodeEvent) *Request {
	path := "/question/" + url.PathEscape(e.ID)
	request := &Request{Ask: AskQuestion, Call: func(d Decision) error {
		if !d.Allow {
			return w.server.post(ctx, path+"/reject", nil)
		}
		return w.server.post(ctx, path+"/reply", rawJSON(map[string][][]string{"answers": slices.Collect(slices.Chunk(d.Answers, 1))}))
	}}
	for _, q := range e.Questions {
		request.Questions = append(request.Questions, Question{q.Question, q.Options, q.Multiple})
	}
	return request
}

// ask signals requests one at a time, as opencode shows them, though parallel calls raise several at once.
func (w *opencodeWatcher) ask(id string, request *Request) {
	if w.asks = append(w.asks, opencodeAsked{id, request}); len(w.asks) == 1 {
		w.deliver(Signal{Kind: SignalAsk, Request: request})
	}
}

func (w *opencodeWatcher) answered(id string) {
	at := slices.IndexFunc(w.asks, func(a opencodeAsked) bool { return a.id == id })
	if at < 0 {
		return
	}
	if w.asks = slices.Delete(w.asks, at, at+1); at > 0 {
		return
	}
	w.deliver(Signal{Kind: SignalAnswered})
	if len(w.asks) > 0 {
		w.deliver(Signal{Kind: SignalAsk, Request: w.asks[0].request})
	}
}
