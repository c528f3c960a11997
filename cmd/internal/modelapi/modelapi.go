// Package modelapi is a scripted model API on loopback, so that tests can drive
// the real agent CLIs with no account and no network.
//
// One server speaks four dialects. Each decodes its request into a neutral
// [Request] and renders a neutral [Step], so one script serves every CLI.
//
// The server keeps no place in a script. The newest user text that holds a
// marker selects the script, and the number of model replies since that text
// selects the step. A retried request thus gets the same step again, and any
// number of agents can follow one script at once. Requests that a CLI makes for
// itself, such as for a title or a summary, are answered without a script.
package modelapi

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Key is the dummy API key for every dialect. The server does not check it.
const Key = "dummy-key-for-the-scripted-model-api"

// The usage that every reply reports.
const (
	InputTokens  = 1200 // of which CachedTokens came from the cache
	CachedTokens = 200
	OutputTokens = 34
)

// patience bounds Await. A CLI can take 30 s to start on a busy machine.
const patience = 90 * time.Second

// API is a running server.
type API struct {
	// URL has no path; OpenAI's clients want "/v1" added.
	URL string

	mu        sync.Mutex
	scripts   map[string][]Step
	otherwise Step
	requests  []Request
	arrived   chan struct{} // closed and replaced on each request
}

// dialect is one vendor's wire format.
type dialect interface {
	decode(path string, r *Request) error
	// sideAnswer is the text for a request that the CLI made for itself.
	sideAnswer(r Request) string
	call(a action, r Request) toolCall
	fail(w http.ResponseWriter, f Failure)
	answer(s *stream, r Request)
}

// Start runs a server until the test ends. A failed test logs the requests.
func Start(t testing.TB) *API {
	a := &API{scripts: map[string][]Step{}, otherwise: Say("Done."), arrived: make(chan struct{})}
	server := httptest.NewUnstartedServer(http.HandlerFunc(a.serve))
	ctx, release := context.WithCancel(context.Background())
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	a.URL = server.URL
	t.Cleanup(func() {
		release()
		server.Close()
		if t.Failed() {
			t.Logf("model API requests:\n%s", a.summary())
		}
	})
	return a
}

// Script sets the steps that follow a user text holding marker.
func (a *API) Script(marker string, steps ...Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.scripts[marker] = steps
}

// Otherwise sets the step for requests that no script covers: at first Say("Done.").
func (a *API) Otherwise(step Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.otherwise = step
}

// Requests returns the requests so far, without those a CLI made for itself.
func (a *API) Requests() []Request {
	requests, _ := a.snapshot()
	return slices.DeleteFunc(requests, func(r Request) bool { return r.side })
}

// Await returns the first of Requests, past or to come, that matches.
func (a *API) Await(t testing.TB, match func(Request) bool) Request {
	t.Helper()
	timeout := time.After(patience)
	for {
		requests, arrived := a.snapshot()
		if i := slices.IndexFunc(requests, func(r Request) bool { return !r.side && match(r) }); i >= 0 {
			return requests[i]
		}
		select {
		case <-arrived:
		case <-timeout:
			t.Fatalf("no matching request reached the model API in %v", patience)
		}
	}
}

// AwaitStep returns the request that a script's step, counted from 0, answers.
func (a *API) AwaitStep(t testing.TB, marker string, step int) Request {
	t.Helper()
	return a.Await(t, func(r Request) bool { return r.Marker == marker && r.Step == step })
}

func (a *API) snapshot() ([]Request, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests), a.arrived
}

func (a *API) summary() string {
	var b strings.Builder
	requests, _ := a.snapshot()
	for _, r := range requests {
		fmt.Fprintln(&b, r)
	}
	return b.String()
}

func route(path string) (Vendor, dialect) {
	switch {
	case strings.HasSuffix(path, "/v1/messages"):
		return Anthropic, anthropic{}
	case strings.HasSuffix(path, "/responses"):
		return Responses, responses{}
	case strings.HasSuffix(path, "/chat/completions"):
		return Chat, chat{}
	case strings.HasSuffix(path, "enerateContent"): // streamed or not
		return Gemini, gemini{}
	}
	return "", nil
}

func (a *API) serve(w http.ResponseWriter, hr *http.Request) {
	vendor, d := route(hr.URL.Path)
	if d == nil || hr.Method != http.MethodPost {
		http.NotFound(w, hr)
		return
	}
	body, err := io.ReadAll(hr.Body)
	r := Request{Vendor: vendor, Header: hr.Header, Body: body}
	if err == nil {
		err = d.decode(hr.URL.Path, &r)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	step := a.record(&r)
	if r.side {
		step = Say(d.sideAnswer(r))
	}
	s := &stream{ctx: hr.Context(), w: w}
	for step.next != nil {
		step = step.next(s.ctx, r)
	}
	if step.failure != "" {
		d.fail(w, step.failure)
		return
	}
	s.step = step
	if step.action != nil {
		s.call = new(d.call(*step.action, r))
	}
	d.answer(s, r)
}

// record places a request in its script, keeps it and returns its step.
func (a *API) record(r *Request) Step {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.Marker, r.Step = a.place(r.history)
	a.requests = append(a.requests, *r)
	close(a.arrived)
	a.arrived = make(chan struct{})
	if steps := a.scripts[r.Marker]; r.Step < len(steps) {
		return steps[r.Step]
	}
	return a.otherwise
}

// place finds the newest marker and counts the replies after it. Within one
// text the last marker wins, and of two at one spot the longer.
func (a *API) place(history []entry) (marker string, replies int) {
	for _, e := range slices.Backward(history) {
		if e.reply {
			replies++
			continue
		}
		last := -1
		for m := range a.scripts {
			if at := strings.LastIndex(e.text, m); at > last || at == last && at >= 0 && len(m) > len(marker) {
				last, marker = at, m
			}
		}
		if last >= 0 {
			return marker, replies
		}
	}
	return "", replies
}
