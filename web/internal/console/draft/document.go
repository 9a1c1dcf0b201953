package draft

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-run/berth/spec"
)

// document is YAML that is edited as a tree, so that comments, order and unknown keys survive.
type document struct{ node yaml.Node }

// readDocument returns nil unless the text is empty or one mapping.
func readDocument(text string) *document {
	if len(text) > spec.MaxSize {
		return nil
	}
	var d document
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&d.node)
	if errors.Is(err, io.EOF) {
		empty := &yaml.Node{Kind: yaml.MappingNode, HeadComment: strings.TrimSpace(text)}
		return &document{yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{empty}}}
	}
	if err != nil || d.root().Kind != yaml.MappingNode || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return nil
	}
	return &d
}

func (d *document) root() *yaml.Node { return d.node.Content[0] }

func (d *document) text() (string, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&d.node), encoder.Close())
	return text.String(), err
}

// find returns the value at a path, or nil. It is not editable if a change could reach other keys through an anchor.
func (d *document) find(path string) (value *yaml.Node, editable bool) {
	value = d.root()
	for key := range strings.SplitSeq(path, ".") {
		if value.Kind != yaml.MappingNode || value.Anchor != "" {
			return nil, false
		}
		at := keyIndex(value, key)
		if at < 0 {
			return nil, keyIndex(value, "<<") < 0
		}
		if value = value.Content[at+1]; isNull(value) {
			return nil, value.Anchor == ""
		}
	}
	return value, !shared(value)
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func shared(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || node.Anchor != "" || slices.ContainsFunc(node.Content, shared)
}

// set puts a value at an editable path. A nil value removes the key, and a parent that this leaves empty.
func set(mapping *yaml.Node, path string, value *yaml.Node) {
	key, rest, nested := strings.Cut(path, ".")
	at := keyIndex(mapping, key)
	if nested {
		child := &yaml.Node{Kind: yaml.MappingNode}
		if at >= 0 && !isNull(mapping.Content[at+1]) {
			child = mapping.Content[at+1]
		}
		set(child, rest, value)
		if value = child; len(child.Content) == 0 {
			value = nil
		}
	}
	switch {
	case at >= 0 && value == nil:
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	case at >= 0:
		value.LineComment = mapping.Content[at+1].LineComment
		mapping.Content[at+1] = value
	case value != nil:
		if key != "name" { // a name reads best under the type
			at = len(mapping.Content)
		} else {
			at = min(2, len(mapping.Content))
		}
		mapping.Content = slices.Insert(mapping.Content, at, stringNode(key), value)
	}
}

func stringNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
