package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Status is where a row stands.
type Status string

// The statuses.
const (
	Pending  Status = "pending"
	Claimed  Status = "claimed"
	Backoff  Status = "backoff"
	Audited  Status = "audited"
	Reviewed Status = "reviewed"
	Skipped  Status = "skipped"
	Failed   Status = "failed"
)

// Statuses lists them in the order in which they are shown.
func Statuses() []Status {
	return []Status{Pending, Claimed, Backoff, Audited, Reviewed, Skipped, Failed}
}

// Row is one task. It is a value: a change makes a new one.
type Row struct {
	ID       string
	Status   Status // never Claimed, since a claim does not outlive its process
	Failures int
	Until    time.Time // the end of a backoff
	text     string    // a JSON object, spelled as in the file
}

// JSON returns the row on one line.
func (r Row) JSON() string {
	var line bytes.Buffer
	_ = json.Compact(&line, []byte(r.text)) // it was valid when it was read
	return line.String()
}

// Field returns a field as text, or "" if the row has none of that name.
func (r Row) Field(name string) string { return gjson.Get(r.text, name).String() }

// mark names a step in a row's life. The engine never brings a row to the same one twice.
func (r Row) mark() string {
	if r.Status == Backoff {
		r.Status = Pending
	}
	return fmt.Sprint(r.Status, "/", r.Failures)
}

// Field is a value for a row. An empty Value removes the field.
type Field struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Set returns a field with that value.
func Set[T ~string | int | bool | []string](name string, value T) Field {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these types always encode
	return Field{name, bytes.TrimSpace(text.Bytes())}
}

// SetTime returns a field that holds a time, in UTC and to the second.
func SetTime(name string, at time.Time) Field { return Set(name, at.UTC().Format(time.RFC3339)) }

// Unset returns what removes a field.
func Unset(name string) Field { return Field{Name: name} }

// With returns the row with those fields changed.
func (r Row) With(fields ...Field) (Row, error) { return parseRow(patch(r.text, fields)) }

// patch changes fields of an object in place and adds new ones at its end. The others keep their order and spelling.
func patch(object string, fields []Field) string {
	const space = " \t\r\n"
	inner := object[1 : len(object)-1]
	before, after := inner[:len(inner)-len(strings.TrimLeft(inner, space))], inner[len(strings.TrimRight(inner, space)):]
	var members []string
	placed := make([]bool, len(fields))
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == key.Str }); i >= 0 {
			value.Raw, placed[i] = string(fields[i].Value), true
		}
		if value.Raw != "" {
			members = append(members, key.Raw+": "+value.Raw)
		}
		return true
	})
	for i, field := range fields {
		if !placed[i] && len(field.Value) > 0 {
			members = append(members, `"`+field.Name+`": `+string(field.Value))
		}
	}
	return "{" + before + strings.Join(members, ","+cmp.Or(before, " ")) + after + "}"
}

// parseRow reads valid JSON. With an error, the row still has its id if it had one.
func parseRow(text string) (Row, error) {
	row, object := Row{text: text}, gjson.Parse(text)
	if !object.IsObject() {
		return row, errors.New(`is not an object; write it as {"id": "..."}`)
	}
	var status, review string
	var claimed, disputed bool
	object.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			if row.ID = value.Str; value.Type == gjson.Number {
				row.ID = value.Raw
			}
		case "status":
			status = value.String()
		case "failure_count":
			row.Failures = int(max(0, value.Int()))
		case "backoff_until":
			row.Until = value.Time()
		case "claimed_by":
			claimed = value.Str != ""
		case "reviewer_verdict":
			review = strings.TrimSpace(value.Str)
		case "reviewer_needs_reaudit":
			disputed = value.Bool()
		}
		return true
	})
	row.Status = cmp.Or(Status(strings.ToLower(strings.TrimSpace(status))), Pending)
	disputed = disputed || review != "" && !strings.EqualFold(review, "AGREE")
	switch {
	case strings.TrimSpace(row.ID) == "":
		return row, errors.New(`has no id; give it an "id" that is a string or a number`)
	case len(row.ID) > maxID || strings.ContainsRune(row.ID, 0):
		return Row{}, fmt.Errorf("has an id with a NUL or over %d bytes; shorten it", maxID)
	case !slices.Contains(Statuses(), row.Status):
		return row, fmt.Errorf("has the unknown status %.40q; use one of %v", status, Statuses())
	case row.Status == Claimed:
		return row.With(Set("status", Pending), Unset("claimed_by"), Unset("claimed_at"))
	case row.Status == Reviewed && disputed: // a review that disagrees finishes nothing
		return row.With(Set("status", Pending))
	case row.Status == Audited && claimed:
		return row.With(Unset("claimed_by"), Unset("claimed_at"))
	}
	return row, nil
}
