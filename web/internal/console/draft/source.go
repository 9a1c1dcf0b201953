package draft

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// source finds nodes in the text that they were parsed from. The parser says only where each begins.
type source struct {
	text string
	// lines has the offset of each line's start.
	lines []int
	// last is the answer that start gave last, so that a long line is not read anew for each of its nodes.
	last struct{ line, column, offset int }
}

const yamlSpace = " \t\r\n\u0085\u2028\u2029"

var (
	lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	// These match at the start of any text.
	comments     = regexp.MustCompile(`^(?:\s|#.*)*`)
	separators   = regexp.MustCompile(`^(?:[\s,]|#.*)*`)
	properties   = regexp.MustCompile(`^(?:[&!][^\s,\]}]*(?:\s|#.*)*)*`)
	restOfLine   = regexp.MustCompile(`^.*\n?`)
	colon        = regexp.MustCompile(`^(?:[ \t]*:)?`)
	singleQuoted = regexp.MustCompile(`^(?:'(?:[^']|'')*')?`)
	doubleQuoted = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*")?`)
	blockHeader  = regexp.MustCompile(`^[|>+\-0-9]*`)
	blanks       = regexp.MustCompile(`^[ \t]*`)
)

func newSource(text string) *source {
	s := &source{text: text, lines: []int{len(text) - len(strings.TrimPrefix(text, "\ufeff"))}}
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		s.lines = append(s.lines, at[1])
	}
	return s
}

// skip returns the offset after what a pattern matches at another.
func (s *source) skip(pattern *regexp.Regexp, at int) int {
	return at + len(pattern.FindString(s.text[at:]))
}

func (s *source) start(node *yaml.Node) int {
	if node.Line > len(s.lines) {
		return len(s.text)
	}
	at := &s.last
	if at.line != node.Line || at.column > node.Column {
		at.line, at.column, at.offset = node.Line, 1, s.lines[node.Line-1]
	}
	for ; at.column < node.Column; at.column++ {
		_, size := utf8.DecodeRuneInString(s.text[at.offset:])
		at.offset += size
	}
	return at.offset
}

// end returns the offset after a node's last character.
func (s *source) end(node *yaml.Node) int {
	start := s.start(node)
	at := s.skip(properties, start)
	switch {
	case node.Kind == yaml.AliasNode:
		return start + len("*") + len(node.Value)
	case node.Kind != yaml.ScalarNode:
		return s.collectionEnd(node, at)
	case node.Style&yaml.SingleQuotedStyle != 0:
		return s.skip(singleQuoted, at)
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return s.skip(doubleQuoted, at)
	case !isBlockScalar(node) && node.Value == "":
		return start + len(strings.TrimRight(s.text[start:at], yamlSpace))
	case !isBlockScalar(node):
		return s.after(node.Value, at)
	case strings.Trim(node.Value, yamlSpace) == "":
		return s.skip(blockHeader, at)
	}
	at = s.skip(blanks, s.after(node.Value, s.skip(restOfLine, at)))
	for range len(node.Value) - len(strings.TrimRight(node.Value, "\n")) - 1 { // the empty lines that |+ keeps
		at = s.skip(restOfLine, at)
	}
	return at
}

func isBlockScalar(node *yaml.Node) bool { return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

// after reads past a scalar that has no escapes, and so differs from its value in white space alone.
func (s *source) after(value string, at int) int {
	for _, r := range value {
		if !strings.ContainsRune(yamlSpace, r) {
			at += strings.IndexRune(s.text[at:], r) + utf8.RuneLen(r)
		}
	}
	return at
}

func (s *source) collectionEnd(node *yaml.Node, at int) int {
	// The map in [a: b] has no braces of its own.
	bracketed := isFlow(node) && (len(node.Content) == 0 || s.start(node.Content[0]) > at)
	end := at + 1
	if count := len(node.Content); count > 0 {
		end = s.entryEnd(node, count-stride(node))
	}
	if bracketed {
		return s.skip(separators, end) + 1
	}
	return end
}

// entryEnd returns the end of the item, or the key and its value, at an index of a collection's content.
func (s *source) entryEnd(collection *yaml.Node, index int) int {
	last := collection.Content[index+stride(collection)-1]
	if collection.Kind == yaml.MappingNode && isOmitted(last) {
		return s.skip(colon, s.end(collection.Content[index]))
	}
	return s.end(last)
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

// isOmitted reports whether nothing at all is written for a value.
func isOmitted(node *yaml.Node) bool {
	return isNull(node) && node.Value == "" && node.Anchor == "" && node.Style == 0
}

// stride is how many nodes make one entry of a collection.
func stride(collection *yaml.Node) int {
	if collection.Kind == yaml.MappingNode {
		return 2
	}
	return 1
}
