package modelapi

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// ask sends a conversation as chat completions. A message "=" is a reply of the model's.
func ask(t *testing.T, api *API, messages ...string) *http.Response {
	t.Helper()
	var history []object
	for _, text := range messages {
		role := "user"
		if text == "=" {
			role = "assistant"
		}
		history = append(history, object{"role": role, "content": text})
	}
	body := encode(object{"messages": history, "tools": []object{{"function": object{"name": "bash"}}}})
	response, err := http.Post(api.URL+"/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func TestNewestMarkerAndRepliesSinceSelectTheStep(t *testing.T) {
	api := Start(t)
	api.Script("task 1", Say("one-a"), Say("one-b"))
	api.Script("task 12", Say("twelve"))
	api.Script("echo", Func(func(r Request) Step { return Say("<" + r.LastUser() + ">") }))
	api.Script("broke", Fail(Quota))
	for want, messages := range map[string][]string{
		"one-a":              {"task 12", "=", "task 12, then task 1."},
		"one-b":              {"task 1", "=", "go on"},
		"twelve":             {"do task 12"},
		"Done.":              {"task 1", "=", "=", "more"},
		"echo me":            {"echo me"},
		"insufficient_quota": {"broke"},
	} {
		if got, _ := io.ReadAll(ask(t, api, messages...).Body); !strings.Contains(string(got), want) {
			t.Errorf("%q: want %q in\n%s", messages, want, got)
		}
	}
}

func TestStalledReplyEndsOnRelease(t *testing.T) {
	api := Start(t)
	release := make(chan struct{})
	api.Script("slow", Stall("so far", release))
	body := ask(t, api, "slow").Body
	head := make([]byte, 4096)
	n, _ := body.Read(head)
	if got := string(head[:n]); !strings.Contains(got, "so far") || strings.Contains(got, "[DONE]") {
		t.Fatalf("before release: %s", got)
	}
	close(release)
	if rest, _ := io.ReadAll(body); !strings.Contains(string(rest), "[DONE]") {
		t.Fatalf("after release: %s", rest)
	}
}
