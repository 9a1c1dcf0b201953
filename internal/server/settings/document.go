package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
)

// document walks a YAML file and collects its mistakes. A nil node stands for one that is absent.
type document struct {
	path string
	errs []error
}

func (d *document) failf(at *yaml.Node, format string, args ...any) {
	d.errs = append(d.errs, fmt.Errorf("%s:%d:%d: %s", d.path, at.Line, at.Column, fmt.Sprintf(format, args...)))
}

func (d *document) parse(text []byte) *yaml.Node {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			d.failSyntax(err)
			return nil
		case root == nil:
			root = resolve(next.Content[0])
		case resolve(next.Content[0]) != nil:
			d.failf(&next, "a second document starts here; merge it into the first")
		}
	}
}

func (d *document) failSyntax(err error) {
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok && syntax.Mark.Line > 0 {
		d.failf(&yaml.Node{Line: syntax.Mark.Line, Column: syntax.Mark.Column}, "%s", syntax.Message)
		return
	}
	d.errs = append(d.errs, fmt.Errorf("%s: %w", d.path, err))
}

// resolve follows an alias, and takes null for absent.
func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == "!!null" {
		return nil
	}
	return node
}

type pair struct{ key, value *yaml.Node }

// pairs returns a map's entries, without those that are null.
func (d *document) pairs(node *yaml.Node) []pair {
	if node == nil {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		d.failf(node, "expected keys and values here")
		return nil
	}
	var pairs []pair
	seen := map[string]bool{}
	for entry := range slices.Chunk(node.Content, 2) {
		key, value := entry[0], resolve(entry[1])
		if seen[key.Value] {
			d.failf(key, "%s is given twice", key.Value)
		} else if value != nil {
			pairs = append(pairs, pair{key, value})
		}
		seen[key.Value] = true
	}
	return pairs
}

// fields returns a map's values by key, and refuses keys that are not known.
func (d *document) fields(node *yaml.Node, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, p := range d.pairs(node) {
		fields[p.key.Value] = p.value
		if slices.Contains(known, p.key.Value) {
			continue
		}
		hint := "the keys here are " + strings.Join(known, ", ")
		if i := slices.IndexFunc(known, func(key string) bool { return levenshtein.ComputeDistance(key, p.key.Value) <= 2 }); i >= 0 {
			hint = "did you mean " + known[i] + "?"
		}
		d.failf(p.key, "unknown key %q; %s", p.key.Value, hint)
	}
	return fields
}

func (d *document) list(node *yaml.Node) []*yaml.Node {
	if node == nil {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		d.failf(node, "expected a list here, with - before each entry")
		return nil
	}
	var items []*yaml.Node
	for _, item := range node.Content {
		if value := resolve(item); value != nil {
			items = append(items, value)
		} else {
			d.failf(item, "this entry is empty")
		}
	}
	return items
}

func (d *document) text(node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode || node.Value == "" {
		d.failf(node, "expected a name here")
	}
	return node.Value
}

func (d *document) required(parent *yaml.Node, fields map[string]*yaml.Node, key string) string {
	if fields[key] == nil {
		d.failf(parent, "%s is required", key)
		return ""
	}
	return d.text(fields[key])
}
