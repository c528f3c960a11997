package roles

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds the files that users write, far above real use.
const maxFileSize = 1 << 20

// ReadText returns the text of a file as an editor saved it.
func ReadText(file *os.File) (string, error) {
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err == nil && len(data) > maxFileSize {
		err = fmt.Errorf("%s is larger than the limit of 1 MiB; shorten it", file.Name())
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

// tomlFile is a parsed file whose values are decoded one at a time, so that each error has a line.
type tomlFile struct {
	path string
	meta toml.MetaData
	top  table
}

type table map[string]toml.Primitive

// field decodes the value of one key.
type field func(value toml.Primitive) error

// openTOML parses path. A missing file reads as an empty one.
func openTOML(path string) (*tomlFile, error) {
	f := &tomlFile{path: path}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	text, err := ReadText(file)
	if err != nil {
		return nil, err
	}
	if line := tooDeep(text); line > 0 {
		return nil, fmt.Errorf("%s:%d: this is nested beyond the limit of %d levels; flatten it", path, line, maxNesting)
	}
	if f.meta, err = toml.Decode(text, &f.top); err != nil {
		return nil, f.locate(err)
	}
	return f, nil
}

// maxNesting bounds brackets and dotted keys, whose cost in the library grows with the square of their depth.
const maxNesting = 500

// tooDeep returns the first line that may be nested too deeply, or 0. It does not tell text from syntax, so the limit is generous.
func tooDeep(text string) int {
	depth := 0
	for i, line := range strings.Split(text, "\n") {
		depth += strings.Count(line, "[") + strings.Count(line, "{")
		if depth+strings.Count(line, ".") > maxNesting {
			return i + 1
		}
		depth = max(0, depth-strings.Count(line, "]")-strings.Count(line, "}"))
	}
	return 0
}

// locate turns the library's error into "path:line: cause".
func (f *tomlFile) locate(err error) error {
	if parse, ok := errors.AsType[toml.ParseError](err); ok {
		return fmt.Errorf("%s:%d: %s; fix that line", f.path, parse.Position.Line, parse.Message)
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// refusal fails to decode, which is the only way to learn a value's line from the library.
type refusal struct{ error }

func (r refusal) UnmarshalTOML(any) error { return r.error }

func (f *tomlFile) errorAt(value toml.Primitive, cause error) error {
	parse, _ := errors.AsType[toml.ParseError](f.meta.PrimitiveDecode(value, &refusal{cause}))
	if parse.Position.Line == 0 { // a table that only its subtables declare
		return fmt.Errorf("%s: %w", f.path, cause)
	}
	return fmt.Errorf("%s:%d: %w", f.path, parse.Position.Line, cause)
}

// each decodes every key of t, in any letter case, with its field. Keys in first go ahead of the others.
func (f *tomlFile) each(t table, fields map[string]field, first ...string) error {
	keys := slices.Sorted(maps.Keys(t))
	rank := func(key string) int { return -slices.Index(first, strings.ToLower(key)) }
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	seen := map[string]bool{}
	for _, key := range keys {
		name := strings.ToLower(key)
		decode, known := fields[name]
		if !known {
			return f.errorAt(t[key], fmt.Errorf("unknown key %q; use one of %s", key, strings.Join(slices.Sorted(maps.Keys(fields)), ", ")))
		} else if seen[name] {
			return f.errorAt(t[key], fmt.Errorf("%s is set twice, in different letter case; remove one", name))
		}
		seen[name] = true
		if err := decode(t[key]); err != nil {
			return err
		}
	}
	return nil
}

// value makes a field that decodes a T and hands it to set. want describes a T to someone who wrote something else.
func value[T any](f *tomlFile, want string, set func(T) error) field {
	return func(raw toml.Primitive) error {
		var v T
		if err := f.meta.PrimitiveDecode(raw, &v); err != nil {
			if parse, ok := errors.AsType[toml.ParseError](err); ok {
				return f.errorAt(raw, errors.New(parse.Message))
			}
			return f.errorAt(raw, errors.New("this value has the wrong type; write "+want))
		}
		if err := set(v); err != nil {
			return f.errorAt(raw, err)
		}
		return nil
	}
}

// into makes a field that stores its value as it is.
func into[T any](f *tomlFile, want string, target *T) field {
	return value(f, want, func(v T) error { *target = v; return nil })
}

func number(f *tomlFile, target *int, least, most int) field {
	return value(f, "a whole number, without quotes", func(n int) error {
		if *target = n; n < least || n > most {
			return fmt.Errorf("%d is out of range; use %d to %d", n, least, most)
		}
		return nil
	})
}

// section makes a field of a table.
func (f *tomlFile) section(decode func(table) error) field {
	return func(raw toml.Primitive) error {
		var t table
		if err := f.meta.PrimitiveDecode(raw, &t); err != nil || t == nil {
			return f.errorAt(raw, errors.New("this must be a table; start it with its name in single square brackets"))
		}
		return decode(t)
	}
}

const (
	wantText = "text in quotes"
	wantArgv = `a list of words, such as ["make", "test"]`
	wantList = `a list, such as ["a", "b"]`
)
