package draft

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// show returns a value as the field's control holds it, or false if the control could not give it back unchanged.
func (f Field) show(value *yaml.Node) (string, bool) {
	if value == nil {
		return "", true
	}
	if f.shape == scalar {
		return oneLine(value)
	}
	items, ok := f.items(value)
	separator, unfit := "\n", "\r\n"
	if f.shape == words {
		separator, unfit = ", ", "\r\n, "
	}
	if !ok || slices.ContainsFunc(items, func(item string) bool { return strings.ContainsAny(item, unfit) }) {
		return "", false
	}
	return strings.Join(items, separator), true
}

func oneLine(value *yaml.Node) (string, bool) {
	if value.Kind == yaml.ScalarNode {
		return value.Value, !strings.ContainsAny(value.Value, "\r\n")
	}
	flow := yaml.Node{Kind: value.Kind, Style: yaml.FlowStyle, Content: value.Content}
	text, err := yaml.Marshal(&flow)
	line := strings.TrimSpace(string(text))
	if err != nil || strings.ContainsAny(line, "\n#") {
		return "", false
	}
	return line, true
}

func (f Field) items(value *yaml.Node) (items []string, ok bool) {
	if slices.ContainsFunc(value.Content, func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode }) {
		return nil, false
	}
	switch {
	case value.Kind == yaml.ScalarNode:
		return []string{value.Value}, true
	case value.Kind == yaml.SequenceNode:
		for _, item := range value.Content {
			items = append(items, item.Value)
		}
	case f.shape == variables:
		for pair := range slices.Chunk(value.Content, 2) {
			item := pair[0].Value
			if !isNull(pair[1]) {
				item += "=" + pair[1].Value
			}
			items = append(items, item)
		}
	default:
		return nil, false
	}
	return items, true
}

// value turns a control's text into YAML, or nil if it is blank. Items that old has too keep their comments.
func (f Field) value(text string, old *yaml.Node) *yaml.Node {
	trimmed := strings.TrimSpace(text)
	switch {
	case trimmed == "":
		return nil
	case f.shape == scalar:
		return scalarValue(trimmed)
	case f.shape == words:
		list := listValue(strings.Fields(strings.ReplaceAll(text, ",", " ")), old)
		list.Style = yaml.FlowStyle
		return list
	}
	items := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if f.shape == variables && old != nil && old.Kind == yaml.MappingNode {
		return variablesValue(items, old)
	}
	return listValue(items, old)
}

func scalarValue(text string) *yaml.Node {
	var flow yaml.Node
	if strings.ContainsAny(text[:1], "{[") && yaml.Unmarshal([]byte(text), &flow) == nil && !shared(&flow) {
		return flow.Content[0]
	}
	if text == "~" || strings.EqualFold(text, "null") {
		return stringNode(text)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
}

func listValue(items []string, old *yaml.Node) *yaml.Node {
	known := map[string]*yaml.Node{}
	if old != nil {
		for _, item := range old.Content {
			known[item.Value] = item
		}
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		if known[item] == nil {
			known[item] = stringNode(item)
		}
		list.Content = append(list.Content, known[item])
	}
	return list
}

func variablesValue(items []string, old *yaml.Node) *yaml.Node {
	known := map[string][]*yaml.Node{}
	for pair := range slices.Chunk(old.Content, 2) {
		known[pair[0].Value] = pair
	}
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, item := range items {
		name, text, stated := strings.Cut(item, "=")
		key, value := stringNode(name), stringNode(text)
		if !stated {
			value = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		}
		if pair := known[name]; pair != nil {
			key, value.LineComment = pair[0], pair[1].LineComment
		}
		mapping.Content = append(mapping.Content, key, value)
	}
	return mapping
}
