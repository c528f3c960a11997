package crewfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"caucus/roles"
)

// maxKeys bounds the keys that a file may have once its anchors are expanded.
const maxKeys = 100_000

// Node is a value in a Document.
type Node = yaml.Node

// Field decodes the value of one key, and reports what is wrong with it to its Document.
type Field func(value *Node)

// Fields are the keys that a mapping may have.
type Fields map[string]Field

// Document is a YAML or JSON file that is being decoded.
type Document struct {
	Path     string
	Problems Problems

	root *Node
	keys int
}

// Open parses a file, as JSON if its name says so. A syntax error comes as Problems.
func Open(path string) (*Document, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// ReadFile returns the text of a file as an editor saved it.
func ReadFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	return roles.ReadText(file)
}

func parse(path, text string) (*Document, error) {
	d := &Document{Path: path, root: &Node{Kind: yaml.MappingNode, Line: 1}}
	if filepath.Ext(path) == ".json" {
		if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
			syntax, _ := errors.AsType[*json.SyntaxError](err)
			return nil, Problems{{path, 1 + strings.Count(text[:syntax.Offset], "\n"), "this is not JSON: " + err.Error(), Fatal}}
		}
		d.root = (&jsonTree{text: text, line: 1, tokens: json.NewDecoder(strings.NewReader(text))}).value()
		return d, nil
	}
	var top, next Node
	documents := yaml.NewDecoder(strings.NewReader(text))
	err := documents.Decode(&top)
	if err == nil {
		err = documents.Decode(&next)
	}
	if len(next.Content) > 0 && !isNull(next.Content[0]) {
		return nil, Problems{{path, next.Line, "a second YAML document starts here; remove the --- line", Fatal}}
	} else if err != nil && !errors.Is(err, io.EOF) {
		parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
		line, _ := strconv.Atoi(parts[1]) // some errors have none
		return nil, Problems{{path, line, "this is not YAML: " + parts[2] + "; check the quotes, and indent with spaces", Fatal}}
	}
	if len(top.Content) > 0 {
		d.root = top.Content[0]
	}
	return d, nil
}

// jsonTree turns valid JSON into nodes with lines. The YAML parser would refuse its surrogate pairs.
type jsonTree struct {
	text   string
	tokens *json.Decoder
	offset int64
	line   int
}

func (t *jsonTree) value() *Node {
	t.tokens.UseNumber()
	token, _ := t.tokens.Token() // the text is valid
	t.line += strings.Count(t.text[t.offset:t.tokens.InputOffset()], "\n")
	t.offset = t.tokens.InputOffset()
	node := &Node{Kind: yaml.ScalarNode, Line: t.line, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		node.Tag = "!!null"
	case string:
		node.Tag = "!!str"
	case json.Delim:
		if node.Kind, node.Value = yaml.SequenceNode, ""; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for t.tokens.More() {
			node.Content = append(node.Content, t.value())
		}
		_, _ = t.tokens.Token() // the closing bracket
	}
	return node
}

// Decode gives each of the file's top-level keys to its field.
func (d *Document) Decode(fields Fields) {
	d.Section(fields)(d.root)
	slices.SortStableFunc(d.Problems, func(a, b Problem) int { return a.Line - b.Line })
}

// Errorf reports a fatal problem with a value.
func (d *Document) Errorf(at *Node, format string, args ...any) {
	d.Report(at.Line, Fatal, fmt.Sprintf(format, args...))
}

// Report adds a problem, once however many aliases lead to it.
func (d *Document) Report(line int, severity Severity, message string) {
	const most = 200
	if problem := (Problem{d.Path, line, message, severity}); (len(d.Problems) < most || d.Problems.Err(severity) == nil) && !slices.Contains(d.Problems, problem) {
		d.Problems = append(d.Problems, problem)
	}
}

func resolve(node *Node) *Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *Node) bool { return node.ShortTag() == "!!null" }

type entry struct{ key, value *Node }

// entries lists a mapping's own keys, and then those that `<<` merges in and it does not set.
func (d *Document) entries(node *Node, depth int) (entries []entry) {
	const deepest = 32
	if isNull(node) {
		return nil
	} else if node.Kind != yaml.MappingNode {
		d.Errorf(node, "this must be a mapping, with lines such as `key: value`")
		return nil
	} else if d.keys += 1 + len(node.Content)/2; d.keys > maxKeys || depth > deepest {
		d.Report(0, Fatal, fmt.Sprintf("its anchors expand to over %d keys or %d levels; use fewer", maxKeys, deepest))
		return nil
	}
	var merged []*Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		switch key, value := resolve(pair[0]), resolve(pair[1]); {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case seen[key.Value]:
			d.Errorf(key, "%s is set twice; remove one", key.Value)
		default:
			entries, seen[key.Value] = append(entries, entry{key, value}), true
		}
	}
	for _, source := range merged {
		for _, e := range d.entries(resolve(source), depth+1) {
			if !seen[e.key.Value] {
				entries, seen[e.key.Value] = append(entries, e), true
			}
		}
	}
	return entries
}

// Section makes a field of a mapping. Its keys may be in any letter case; one with no value counts as left out.
func (d *Document) Section(fields Fields) Field {
	return func(node *Node) {
		seen := map[string]bool{}
		for _, e := range d.entries(node, 0) {
			name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(e.key.Value)), "-", "_")
			switch field := fields[name]; {
			case field == nil && (e.value.Anchor != "" || strings.HasPrefix(name, "x_") || name == "$schema"): // a place to keep anchors
			case field == nil:
				d.unknownKey(e.key, name, slices.Sorted(maps.Keys(fields)))
			case seen[name]:
				d.Errorf(e.key, "%s is set twice; remove one", name)
			case !isNull(e.value):
				seen[name] = true
				field(e.value)
			}
		}
	}
}

// unknownKey is fatal for a likely typo, which may be of a limit that the user counts on.
func (d *Document) unknownKey(key *Node, name string, known []string) {
	if near := Nearest(name, known); near != "" {
		d.Errorf(key, "unknown key %q; did you mean %q?", key.Value, near)
	} else {
		d.Report(key.Line, Flaw, fmt.Sprintf("unknown key %q, which is ignored; the keys here are %s", key.Value, strings.Join(known, ", ")))
	}
}

// Nearest returns the known word that a typo most likely meant, or "".
func Nearest(typo string, known []string) (nearest string) {
	const longest = 64
	best := max(2, len(typo)/3) + 1
	for _, word := range known {
		if len(typo) > longest {
			break
		}
		if distance := levenshtein.ComputeDistance(typo, word); distance < best && distance < len(word) {
			nearest, best = word, distance
		}
	}
	return nearest
}
