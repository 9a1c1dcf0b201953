// Package document reads YAML or JSON into a small tree that remembers where each value stood and
// how it was spelled. It bounds the work that hostile input can cause.
package document

import "fmt"

// The limits on a document. Aliases count as what they stand for.
const (
	MaxSize   = 1 << 20
	maxDepth  = 32
	maxValues = 100_000
)

// Kind is the shape of a Node.
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Position is a place in a file. Lines and columns count from 1, and are 0 where there is none.
type Position struct {
	File         string
	Line, Column int
}

// Node is one value. Scalars are never interpreted, so 3.10, off and 80:22 are the text as written.
type Node struct {
	Position
	Kind Kind
	Text string
	// Items are a list's items, or a map's values in order.
	Items []*Node
	// Key is the key under which the node stands in a map.
	Key         string
	KeyPosition Position
	// Bare marks a scalar to be written as a number or boolean.
	Bare bool
	// Unquoted marks a scalar that was read from YAML without quotes, which is where slips of syntax end up.
	Unquoted bool
}

// Get returns a map's value for a key, or nil if it is absent or null. It may be called on nil.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Kind != Map {
		return nil
	}
	for _, item := range n.Items {
		if item.Key == key && item.Kind != Null {
			return item
		}
	}
	return nil
}

// Error is the reason that a document could not be read.
type Error struct {
	Position
	Message, Fix string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Read parses one document. An empty one is a Null node. The error is an *Error.
func Read(file string, data []byte) (*Node, error) {
	nodes, err := ReadAll(file, data)
	if err != nil {
		return nil, err
	}
	if len(nodes) > 1 {
		return nil, &Error{nodes[1].Position, "the file holds a second document", "give one here; berth apply and the API's pipelines route take several runs"}
	}
	return nodes[0], nil
}

// ReadAll parses the documents of a YAML file that are not empty, or the maps of a JSON list. With none, it returns one Null node.
func ReadAll(file string, data []byte) ([]*Node, error) {
	start := Position{File: file, Line: 1, Column: 1}
	if len(data) > MaxSize {
		return nil, &Error{start, "the configuration is larger than 1 MiB", "move scripts and data into files or a repo"}
	}
	text, err := decodeText(file, data)
	if err != nil {
		return nil, err
	}
	if !looksLikeJSON(text) {
		return readYAML(file, text)
	}
	n, err := readJSON(file, text)
	if err == nil && n.Kind == List {
		return n.Items, nil
	}
	return []*Node{n}, err
}

// budget counts what a document has grown to.
type budget struct{ values, bytes int }

func (b *budget) spend(at Position, depth, bytes int) error {
	b.values++
	b.bytes += bytes
	switch {
	case depth > maxDepth:
		return tooDeep(at)
	case b.values > maxValues:
		return &Error{at, fmt.Sprintf("the configuration has more than %d values, counting what its aliases expand to", maxValues), "shorten it"}
	case b.bytes > MaxSize:
		return &Error{at, "the configuration is larger than 1 MiB once its aliases are expanded", "repeat less through aliases"}
	}
	return nil
}

func tooDeep(at Position) error {
	return &Error{at, fmt.Sprintf("values are nested more than %d levels deep", maxDepth), "look for stray brackets, or an alias that refers to itself"}
}

// checkKeys refuses a map that has a key twice, since either choice would drop a value unseen.
func checkKeys(items []*Node) error {
	seen := make(map[string]int, len(items))
	for _, item := range items {
		if line, ok := seen[item.Key]; ok {
			fix := "keep one of them"
			if item.Key == "type" && item.KeyPosition.Column == 1 {
				fix += ", or start another run with a line of ---"
			}
			return &Error{item.KeyPosition, fmt.Sprintf("the key %.60q is already on line %d", item.Key, line), fix}
		}
		seen[item.Key] = item.KeyPosition.Line
	}
	return nil
}
