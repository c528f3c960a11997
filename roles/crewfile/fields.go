package crewfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"caucus/roles"
)

// Scalar makes a field that hands a single value's text to set, and reports its error.
func (d *Document) Scalar(set func(text string) error) Field {
	return func(node *Node) {
		if node.Kind != yaml.ScalarNode {
			d.Errorf(node, "this must be a single value, not a list or a mapping")
		} else if strings.ContainsRune(node.Value, 0) {
			d.Errorf(node, "this holds a NUL character; remove it")
		} else if err := set(node.Value); err != nil {
			d.Errorf(node, "%v", err)
		}
	}
}

// Text makes a field of any single value.
func (d *Document) Text(target *string) Field {
	return d.Scalar(func(text string) error { *target = strings.TrimSpace(text); return nil })
}

// Bool makes a field of a yes or no.
func (d *Document) Bool(target *bool) Field {
	return d.Scalar(func(text string) error {
		word := strings.ToLower(strings.TrimSpace(text))
		if *target = slices.Contains([]string{"true", "yes", "on", "1"}, word); !*target && !slices.Contains([]string{"false", "no", "off", "0"}, word) {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		return nil
	})
}

// Int makes a field of a whole number.
func (d *Document) Int(target *int, least, most int) Field {
	return d.Scalar(func(text string) error {
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || n < float64(least) || n > float64(most) || n != float64(int(n)) {
			return fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		*target = int(n)
		return nil
	})
}

// Seconds makes a field of a time: a number of seconds, or one with units such as 10m.
func (d *Document) Seconds(target *time.Duration) Field {
	return d.Scalar(func(text string) error {
		const longest = 366 * 24 * time.Hour
		text = strings.TrimSpace(text)
		span, err := time.ParseDuration(text)
		if seconds, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
			span, err = time.ParseDuration(strconv.FormatFloat(seconds, 'f', -1, 64) + "s")
		}
		if err != nil || span < 0 || span > longest {
			return fmt.Errorf("%q is not a time of up to a year; give seconds, such as 600", text)
		}
		*target = span
		return nil
	})
}

// Choice makes a field of one of a few words.
func Choice[T ~string](d *Document, target *T, choices ...T) Field {
	return d.Scalar(func(text string) error {
		var words []string
		for _, choice := range choices {
			if words = append(words, string(choice)); strings.EqualFold(string(choice), strings.TrimSpace(text)) {
				*target = choice
				return nil
			}
		}
		return fmt.Errorf("%q is not one of %s", text, strings.Join(words, ", "))
	})
}

// List makes a field of at most so many items. A single value stands for a list of one.
func (d *Document) List(most int, item Field) Field {
	return func(node *Node) {
		switch {
		case node.Kind == yaml.ScalarNode:
			item(node)
		case node.Kind != yaml.SequenceNode:
			d.Errorf(node, "this must be a list; start each item with `- `")
		case len(node.Content) > most:
			d.Errorf(node, "this list has %d items, and the limit is %d", len(node.Content), most)
		default:
			for _, value := range node.Content {
				item(resolve(value))
			}
		}
	}
}

// Texts makes a field of a list of single values.
func (d *Document) Texts(target *[]string) Field {
	const most = 1000
	return d.List(most, d.Scalar(func(text string) error { *target = append(*target, strings.TrimSpace(text)); return nil }))
}

const maxValueBytes = 64 << 10

// Env makes a field of variables. Their references are left for roles.Role.Environment to expand.
func (d *Document) Env(target *map[string]string) Field {
	return func(node *Node) {
		*target = map[string]string{}
		for _, e := range d.entries(node, 0) {
			d.Scalar(func(value string) error {
				switch {
				case !isVariableName(e.key.Value):
					return fmt.Errorf("%q cannot be a variable's name; use letters, digits and _", e.key.Value)
				case len(value) > maxValueBytes:
					return fmt.Errorf("the value of %s is over the limit of 64 KiB", e.key.Value)
				case isNull(e.value):
					value = ""
				}
				(*target)[e.key.Value] = value
				return nil
			})(e.value)
		}
	}
}

const letters, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"

func isVariableName(name string) bool {
	return name != "" && strings.Trim(name, letters+strings.ToUpper(letters)+digits+"_") == ""
}

// Command makes a field of a command line, or of a list of its words. No shell will run it.
func (d *Document) Command(target *[]string) Field {
	return func(node *Node) {
		if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
			d.List(len(node.Content), d.Scalar(func(word string) error { *target = append(*target, word); return nil }))(node)
			return
		}
		d.Scalar(func(line string) error {
			if strings.TrimSpace(line) == "" {
				return nil
			}
			words, err := roles.SplitCommand(line)
			if err != nil {
				return err
			} else if name, _, sets := strings.Cut(words[0], "="); sets && isVariableName(name) {
				return fmt.Errorf("no shell runs this command, so it cannot set %s; move that to env", name)
			}
			for _, operator := range []string{"|", "||", "&&", "&", ";", "<", ">", ">>", "2>", "2>&1"} {
				if slices.Contains(words, operator) && slices.Contains(strings.Fields(line), operator) {
					return errors.New("no shell runs this command, so " + operator + " does not work; put it in a wrapper script")
				}
			}
			*target = words
			return nil
		})(node)
	}
}
