package backend

import (
	"encoding/base64"
	"strings"
)

// Activity is the state in an OSC 7501 report.
type Activity string

// The activities that a program reports.
const (
	ActivityIdle    Activity = "idle"
	ActivityWorking Activity = "working"
	ActivityBlocked Activity = "blocked"
	ActivityDone    Activity = "done"
	ActivityError   Activity = "error"
	ActivityClear   Activity = "clear"
)

// Status is one OSC 7501 report.
type Status struct {
	Activity Activity
	Ask      Ask    // what a blocked program waits for
	ID       string // set when the report is about a task or dialog rather than the program
	Message  string
}

// ParseStatus reads a report such as "state=blocked:kind=question". ok is false for a state that it does not know.
func ParseStatus(payload string) (status Status, ok bool) {
	// A block of no stated kind might be an approval, so it is the human's.
	status.Ask = AskPermission
	for field := range strings.SplitSeq(payload, ":") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "state":
			status.Activity = Activity(value)
		case "id":
			status.ID = value
		case "kind":
			switch value {
			case "question":
				status.Ask = AskQuestion
			case "auth":
				status.Ask = AskLogin
			}
		case "msg":
			if text, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "=")); err == nil {
				status.Message = string(text)
			}
		}
	}
	switch status.Activity {
	case ActivityIdle, ActivityWorking, ActivityBlocked, ActivityDone, ActivityError, ActivityClear:
		return status, true
	}
	return status, false
}
