package document

import (
	"bytes"
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// YAML writes the node so that Read gives back the same texts.
func (n *Node) YAML() ([]byte, error) {
	var out bytes.Buffer
	dumper, err := yaml.NewDumper(&out, yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(-1))
	if err != nil {
		return nil, err
	}
	err = errors.Join(dumper.Dump(n.yamlNode()), dumper.Close())
	return out.Bytes(), err
}

func (n *Node) yamlNode() *yaml.Node {
	y := &yaml.Node{Kind: yaml.SequenceNode}
	switch n.Kind {
	case Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case Scalar:
		if n.Bare {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
		}
		return yamlString(n.Text)
	case Map:
		y.Kind = yaml.MappingNode
	}
	for _, item := range n.Items {
		if n.Kind == Map {
			y.Content = append(y.Content, yamlString(item.Key))
		}
		y.Content = append(y.Content, item.yamlNode())
	}
	return y
}

func yamlString(text string) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
	switch {
	case unprintable || strings.TrimSpace(text) != text:
		y.Style = yaml.DoubleQuotedStyle
	case strings.Contains(text, "\n"):
		y.Style = yaml.LiteralStyle
	}
	return y
}
