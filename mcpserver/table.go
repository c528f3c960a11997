package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

// Call is one call of a tool.
type Call struct {
	context.Context

	// Script is set when the caller is a program, which has no context window to spare.
	Script bool

	progress  func(message string)
	abandoned bool // its client cancelled, and will ignore the reply
	settle    func(reached bool)
}

// Progress tells the caller how a long call is going, if it asked to be told.
func (c *Call) Progress(message string) {
	if c.progress != nil {
		c.progress(message)
	}
}

// Refusal is a tool's error that has a structured result too.
type Refusal struct{ result json.RawMessage }

// Refuse returns an error whose text and structured result are result.
func Refuse[T any](result T) error {
	encoded, err := encodeResult(result)
	if err != nil {
		return err
	}
	return &Refusal{encoded}
}

func (r *Refusal) Error() string { return string(r.result) }

func encodeResult[T any](result T) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // a model reads this
	err := encoder.Encode(result)
	return bytes.TrimSpace(encoded.Bytes()), err
}

func (c *Call) finish(reached bool) {
	if c.settle != nil {
		c.settle(reached)
	}
}

// Tool is one row of a table.
type Tool struct {
	Name        string
	Description string
	Parameters  []Parameter

	readOnly bool
	schema   mcp.ToolOption
	call     func(*Call, []byte) ([]byte, error)
}

// Parameter is one of a tool's arguments.
type Parameter struct {
	Name     string
	Type     string
	Required bool
}

// Define makes a tool of a function. In's fields are its parameters; those without omitempty are required.
func Define[In, Out any](name, description string, run func(*Call, In) (Out, error)) Tool {
	tool := Tool{Name: name, Description: description, schema: mcp.WithInputSchema[In]()}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[In]()) {
		if key, options, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			tool.Parameters = append(tool.Parameters, Parameter{key, jsonType(field.Type), options == ""})
		}
	}
	tool.call = func(call *Call, arguments []byte) ([]byte, error) {
		var in In
		if err := decodeArguments(arguments, tool.Parameters, &in); err != nil {
			return nil, fmt.Errorf("%w; call it as %s", err, tool.Usage())
		}
		out, err := run(call, in)
		if err != nil {
			return nil, err
		}
		return encodeResult(out)
	}
	return tool
}

// ReadOnly marks a tool that changes nothing.
func (t Tool) ReadOnly() Tool {
	t.readOnly = true
	return t
}

// Usage shows the tool with its parameters, the optional ones marked by ?.
func (t Tool) Usage() string {
	var parts []string
	for _, p := range t.Parameters {
		mark := "?"
		if p.Required {
			mark = ""
		}
		parts = append(parts, p.Name+mark+": "+p.Type)
	}
	return t.Name + " {" + strings.Join(parts, ", ") + "}"
}

func (t Tool) describe() mcp.Tool {
	return mcp.NewTool(t.Name, mcp.WithDescription(t.Description), t.schema,
		mcp.WithReadOnlyHintAnnotation(t.readOnly), mcp.WithDestructiveHintAnnotation(!t.readOnly), mcp.WithOpenWorldHintAnnotation(false))
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return jsonType(t.Elem())
	case reflect.Slice:
		return "[" + jsonType(t.Elem()) + "]"
	case reflect.Map:
		return "{" + jsonType(t.Key()) + ": " + jsonType(t.Elem()) + "}"
	case reflect.Struct:
		return "object"
	case reflect.Float64:
		return "number"
	default:
		return t.Kind().String()
	}
}

func decodeArguments[In any](arguments []byte, parameters []Parameter, in *In) error {
	if len(bytes.TrimSpace(arguments)) == 0 {
		arguments = []byte("{}")
	}
	var given map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &given); err != nil {
		return errors.New("the arguments are not a JSON object")
	}
	for name := range given {
		if !slices.ContainsFunc(parameters, func(p Parameter) bool { return p.Name == name }) {
			return fmt.Errorf("there is no argument %q", name)
		}
	}
	for _, p := range parameters {
		if value := given[p.Name]; p.Required && (value == nil || string(value) == "null") {
			return fmt.Errorf("the argument %q is missing", p.Name)
		}
	}
	err := json.Unmarshal(arguments, in)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the argument %q has a %s where it needs %s", mismatch.Field, mismatch.Value, jsonType(mismatch.Type))
	}
	return err
}

// Find returns the tool of that name.
func Find(tools []Tool, name string) (Tool, error) {
	if i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i], nil
	}
	return Tool{}, fmt.Errorf("unknown tool %q; use one of %s", name, names(tools))
}

func names(tools []Tool) string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, ", ")
}
