package draft

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/berth-run/berth/spec"
)

// document is YAML that is edited in place, so that every byte outside the changed key stays as it was typed.
type document struct {
	*source
	// root is nil while the text has only comments.
	root *yaml.Node
}

// readDocument returns nil unless the text is empty or one mapping.
func readDocument(text string) *document {
	if len(text) > spec.MaxSize || !utf8.ValidString(text) {
		return nil
	}
	var parsed yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&parsed)
	if errors.Is(err, io.EOF) {
		return &document{source: newSource(text)}
	}
	if err != nil || parsed.Content[0].Kind != yaml.MappingNode || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return nil
	}
	return &document{newSource(text), parsed.Content[0]}
}

// find returns the value at a path, or nil. It is not editable if a change could reach other keys through an anchor.
func (d *document) find(path string) (value *yaml.Node, editable bool) {
	if value = d.root; value == nil {
		return nil, true
	}
	for key := range strings.SplitSeq(path, ".") {
		if value.Kind != yaml.MappingNode || !unadorned(value, d.source) {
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

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func shared(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || node.Anchor != "" || slices.ContainsFunc(node.Content, shared)
}

// unadorned reports whether a collection starts with its first entry or its bracket, and not with an anchor or a tag.
func unadorned(node *yaml.Node, s *source) bool {
	at := s.start(node)
	return s.skip(properties, at) == at
}

// set returns the text with a value at an editable path. A nil value removes the key, and a parent that this leaves empty.
func (d *document) set(field Field, value *yaml.Node) (string, error) {
	path := strings.Split(field.Path, ".")
	if d.root == nil {
		return d.begin(path, value)
	}
	mapping := d.root
	for len(path) > 1 {
		at := keyIndex(mapping, path[0])
		if at < 0 || isNull(mapping.Content[at+1]) {
			break
		}
		child := mapping.Content[at+1]
		if value == nil && len(child.Content) == 2 && keyIndex(child, path[1]) == 0 {
			path = path[:1]
			break
		}
		mapping, path = child, path[1:]
	}
	at := keyIndex(mapping, path[0])
	if value == nil && (at < 0 || len(path) > 1) {
		return d.text, nil
	}
	if at >= 0 && value != nil && field.shape != scalar {
		if old := mapping.Content[at+1]; old.Kind == value.Kind && unadorned(old, d.source) {
			items := d.collection(old)
			err := items.become(value, field.item)
			return items.write(), err
		}
	}
	keys := d.collection(mapping)
	err := keys.put(nest(path, value))
	return keys.write(), err
}

// begin writes the first key, under the comments that are there.
func (d *document) begin(path []string, value *yaml.Node) (string, error) {
	if value == nil {
		return d.text, nil
	}
	key, value := nest(path, value)
	first, err := encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}})
	if d.text != "" && !strings.HasSuffix(d.text, "\n") {
		first = "\n" + first
	}
	return d.text + first + "\n", err
}

// nest returns a path's first key, and the value under the rest of its keys.
func nest(path []string, value *yaml.Node) (key, nested *yaml.Node) {
	for _, name := range slices.Backward(path[1:]) {
		value = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{stringNode(name), value}}
	}
	return stringNode(path[0]), value
}

// put sets, adds or with a nil value removes one key of a map.
func (c *collection) put(key, value *yaml.Node) (err error) {
	if at := keyIndex(c.node, key.Value); at >= 0 {
		if old := &c.entries[at/2]; value == nil {
			old.text = ""
		} else {
			*old, err = c.replace(*old, key, value)
		}
		return err
	}
	at := len(c.entries)
	if key.Value == "name" { // a name reads best under the type
		at = min(1, at)
	}
	added, err := c.newEntry(key, value)
	c.entries = slices.Insert(c.entries, at, added)
	return err
}

func stringNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
