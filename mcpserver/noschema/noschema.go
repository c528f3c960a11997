// Package jsonschema keeps the validator of that name out of the binary; go.mod puts it in its place.
//
// mcp-go's server imports the validator for two options that caucus does not use, since mcpserver
// checks arguments itself. The validator compiles five metaschemas as it is initialised, which was
// nearly half the cost of starting this binary, and the binary starts for every hook of every agent.
//
// These are the names that mcp-go mentions. Take the replacement out before using either option.
package jsonschema

import "io"

const absent = "schema validation is not built in; see mcpserver/noschema"

type (
	// Compiler cannot be made.
	Compiler interface {
		AddResource(url string, document any) error
		Compile(url string) (*Schema, error)
	}

	// Schema is never returned.
	Schema struct{ Validate func(value any) error }

	// ValidationError is never returned.
	ValidationError struct {
		error

		Causes           []*ValidationError
		InstanceLocation []string
		ErrorKind        interface{ LocalizedString(printer any) string }
	}
)

// NewCompiler panics, because mcp-go would answer an error by validating nothing.
func NewCompiler() Compiler { panic(absent) }

// UnmarshalJSON panics for the same reason.
func UnmarshalJSON(io.Reader) (any, error) { panic(absent) }
