package document

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

type yamlReader struct {
	cursor *cursor
	budget budget
}

func readYAML(file, text string) (nodes []*Node, err error) {
	r := yamlReader{cursor: newCursor(file, text)}
	empty := &Node{Position: r.cursor.position}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var parsed yaml.Node
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			if len(nodes) == 0 {
				nodes = append(nodes, empty)
			}
			return nodes, nil
		} else if err != nil {
			return nil, syntaxError(file, text, err)
		}
		for _, content := range parsed.Content {
			n, err := r.value(content, 0)
			if err != nil {
				return nil, err
			}
			if n.Kind != Null {
				nodes = append(nodes, n)
			}
		}
	}
}

func (r *yamlReader) position(y *yaml.Node) Position {
	return Position{r.cursor.position.File, y.Line, y.Column}
}

func (r *yamlReader) value(y *yaml.Node, depth int) (*Node, error) {
	n := &Node{Position: r.position(y)}
	if err := r.budget.spend(n.Position, depth, len(y.Value)); err != nil {
		return nil, err
	}
	switch y.Kind {
	case yaml.AliasNode:
		return r.value(y.Alias, depth+1)
	case yaml.MappingNode:
		n.Kind = Map
		return n, r.entries(n, y, depth)
	case yaml.SequenceNode:
		n.Kind = List
		for _, content := range y.Content {
			item, err := r.value(content, depth+1)
			if err != nil {
				return nil, err
			}
			n.Items = append(n.Items, item)
		}
		return n, nil
	}
	return n, r.scalar(n, y)
}

func (r *yamlReader) scalar(n *Node, y *yaml.Node) error {
	// YAML takes the ! of `! grep -q x log` for a tag and drops it, which would invert the command.
	if source := r.cursor.seek(n.Position); strings.HasPrefix(source, "!") {
		if !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null"}, strings.Fields(source[:min(len(source), 8)])[0]) {
			return &Error{n.Position, "YAML reads a leading ! as a tag, and Berth has none", "put the whole value in quotes"}
		}
	}
	if y.ShortTag() != "!!null" {
		n.Kind, n.Text, n.Unquoted = Scalar, y.Value, y.Style == 0
	}
	return nil
}

// entries reads a map, with what its << keys merge into it.
func (r *yamlReader) entries(n *Node, y *yaml.Node, depth int) error {
	var merged []*Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key := y.Content[i]
		if key.Kind != yaml.ScalarNode {
			return &Error{r.position(key), "a key must be plain text", "put a value that starts with { or [ in quotes"}
		}
		r.budget.bytes += len(key.Value)
		item, err := r.value(y.Content[i+1], depth+1)
		if err != nil {
			return err
		}
		item.Key, item.KeyPosition = key.Value, r.position(key)
		switch {
		case key.Value != "<<" || key.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
			n.Items = append(n.Items, item)
		case item.Kind == List:
			merged = append(merged, item.Items...)
		default:
			merged = append(merged, item)
		}
	}
	if err := checkKeys(n.Items); err != nil {
		return err
	}
	return merge(n, merged)
}

func merge(n *Node, sources []*Node) error {
	if len(sources) == 0 {
		return nil
	}
	has := make(map[string]bool)
	for _, item := range n.Items {
		has[item.Key] = true
	}
	for _, source := range sources {
		if source.Kind != Map {
			return &Error{source.Position, "<< merges only maps", "point it at the anchor of a map"}
		}
		for _, item := range source.Items {
			if !has[item.Key] {
				has[item.Key] = true
				n.Items = append(n.Items, item)
			}
		}
	}
	return nil
}

func syntaxError(file, text string, err error) error {
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		return &Error{Position{file, 1, 1}, "this is not valid YAML: " + err.Error(), ""}
	}
	mark := load.Mark
	// These are noticed lines later, so the place to look is where the construct began.
	unclosed := containsAny(load.Message, "end of stream", "expected ':'", "expected ',' or")
	if unclosed && load.ContextMark.Line > 0 {
		mark = load.ContextMark
	}
	at := Position{file, max(mark.Line, 1), max(mark.Column, 1)}
	if strings.Contains(load.Message, "max depth") {
		return tooDeep(at)
	}
	// A slip is often noticed on the line after it.
	lines := newCursor(file, text)
	before, _, _ := strings.Cut(lines.seek(Position{file, at.Line - 1, 1}), "\n")
	line, _, _ := strings.Cut(lines.seek(Position{file, at.Line, 1}), "\n")
	message := strings.ToValidUTF8(load.Message[:min(len(load.Message), 120)], "")
	return &Error{at, "this is not valid YAML: " + message, syntaxFix(load.Message+" "+load.ContextMsg, before, line)}
}

var gluedValue = regexp.MustCompile(`^\s*\w+:\S`)

func syntaxFix(message, before, line string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]
	switch {
	case strings.Contains(indent, "\t") || strings.Contains(message, "tab character"):
		return "indent with spaces, not tabs"
	case strings.Contains(before+line, "\u00a0"):
		return "replace the no-break spaces on this line or the one before with plain ones"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence around the configuration"
	case gluedValue.MatchString(before):
		return "put a space after the colon on the line before"
	case containsAny(message, "anchor", "alias"):
		return "put a value that starts with * or & in quotes"
	case strings.Contains(message, "escape"):
		return "use single quotes, in which a backslash is just a backslash"
	case strings.Contains(message, "quoted scalar"):
		return "close the quote"
	case strings.Contains(message, "expected ':'"):
		return "write key: value, with a space after the colon"
	case strings.Contains(message, "expected ',' or"):
		return "close the bracket, and quote items that hold brackets, braces or commas"
	}
	return "check the indentation, and quote a value that holds ': ' or starts with punctuation"
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
