package draft

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// collection is the text of a list or a map, cut into entries. Those that are not changed are written back byte for byte.
type collection struct {
	source *source
	node   *yaml.Node
	// indent is that of the entries, in block style.
	indent string
	// The entries take the place of the text between from and to.
	from, to int
	entries  []entry
}

// entry is an item with its dash, or a key with its value.
type entry struct {
	// before is what leads up to it: comments and indentation, or in flow style a comma. after is the rest of its last line.
	before, text, after string
	// nodes are the item, or the key and the value. A new entry has none.
	nodes []*yaml.Node
}

func (s *source) collection(node *yaml.Node) *collection {
	c := &collection{source: s, node: node, from: s.start(node)}
	gap := comments
	if isFlow(node) {
		c.from, gap = c.from+1, separators
	} else {
		c.indent = strings.Repeat(" ", node.Column-1)
		c.from -= len(c.indent)
	}
	c.to = c.from
	for i := 0; i < len(node.Content); i += stride(node) {
		start, end := s.skip(gap, c.to), s.entryEnd(node, i)
		e := entry{before: s.text[c.to:start], text: s.text[start:end], nodes: node.Content[i : i+stride(node)]}
		if c.to = end; !isFlow(node) {
			c.to = s.skip(restOfLine, end)
			e.after = s.text[end:c.to]
		}
		c.entries = append(c.entries, e)
	}
	return c
}

// write returns the whole text, with the entries as they now are. An entry without text leaves only the comments above it.
func (c *collection) write() string {
	var written strings.Builder
	for _, e := range c.entries {
		switch {
		case isFlow(c.node) && e.text == "":
			continue
		case isFlow(c.node):
			e.before = withComma(e.before, written.Len() > 0)
		case e.text == "":
			e = entry{before: strings.TrimRight(e.before, " ")}
		case written.Len() > 0 && !strings.HasSuffix(written.String(), "\n"):
			written.WriteString("\n")
		}
		written.WriteString(e.before + e.text + e.after)
	}
	return c.source.text[:c.from] + written.String() + c.source.text[c.to:]
}

// withComma adds or removes the comma in what stands before an entry in flow style.
func withComma(before string, wanted bool) string {
	at := len(comments.FindString(before))
	switch has := at < len(before); {
	case has == wanted:
		return before
	case wanted:
		return "," + cmp.Or(before, " ")
	case before == ", ":
		return ""
	}
	return before[:at] + before[at+1:]
}

// newEntry writes an item, or a key and its value, in the collection's style.
func (c *collection) newEntry(nodes ...*yaml.Node) (entry, error) {
	text, err := encode(&yaml.Node{Kind: c.node.Kind, Style: c.node.Style & yaml.FlowStyle, Content: nodes})
	if err != nil {
		return entry{}, err
	}
	if isFlow(c.node) {
		return entry{text: text[1 : len(text)-1]}, nil
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines[1:] {
		if line != "" {
			lines[i+1] = c.indent + line
		}
	}
	return entry{before: c.indent, text: strings.Join(lines, "\n"), after: "\n"}, nil
}

// replace returns a new entry in the place of an old one, whose comments it takes over.
func (c *collection) replace(old entry, nodes ...*yaml.Node) (entry, error) {
	e, err := c.newEntry(nodes...)
	e.before = old.before
	if first, rest, several := strings.Cut(e.text, "\n"); several { // at its end, a comment could be read as part of it
		e.text = first + strings.TrimRight(old.after, "\r\n") + "\n" + rest
	} else {
		e.after = old.after
	}
	return e, err
}

// become changes the entries into those of another collection of the same kind. same gives equal entries the same text.
func (c *collection) become(wanted *yaml.Node, same func(nodes []*yaml.Node) string) error {
	rest, toCome := c.entries, map[string]int{}
	for nodes := range slices.Chunk(wanted.Content, stride(wanted)) {
		toCome[same(nodes)]++
	}
	ahead := map[string]int{}
	for _, e := range rest {
		ahead[same(e.nodes)]++
	}
	next := func() (e entry) {
		e, rest = rest[0], rest[1:]
		ahead[same(e.nodes)]--
		return e
	}
	c.entries = nil
	for nodes := range slices.Chunk(wanted.Content, stride(wanted)) {
		var e entry
		var err error
		switch text := same(nodes); {
		case ahead[text] > 0:
			for e = next(); same(e.nodes) != text; e = next() {
				c.entries = append(c.entries, entry{before: e.before})
			}
		case len(rest) > 0 && toCome[same(rest[0].nodes)] == 0:
			e, err = c.replace(next(), nodes...)
		default:
			e, err = c.newEntry(nodes...)
		}
		if err != nil {
			return err
		}
		toCome[same(nodes)]--
		c.entries = append(c.entries, e)
	}
	for _, e := range rest {
		c.entries = append(c.entries, entry{before: e.before})
	}
	return nil
}

// encode writes a node without a final line break, and folds no line.
func encode(node *yaml.Node) (string, error) {
	text, err := yaml.Dump(nullsSpelled(node, false), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return strings.TrimSuffix(string(text), "\n"), err
}

// nullsSpelled returns a copy that has the word null within brackets, where the encoder would make empty text of an omitted value.
func nullsSpelled(node *yaml.Node, flow bool) *yaml.Node {
	spelled := *node
	if flow && isOmitted(node) {
		spelled.Value = "null"
	}
	spelled.Content = nil
	for _, child := range node.Content {
		spelled.Content = append(spelled.Content, nullsSpelled(child, flow || isFlow(node)))
	}
	return &spelled
}
