package draft

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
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
	text := strings.Join(items, separator)
	if ok && slices.ContainsFunc(items, func(item string) bool { return strings.ContainsAny(item, unfit) }) {
		ok = f.shape == script && !strings.Contains(text, "\r") && slices.Equal(splitCommands(text), items)
	}
	if !ok {
		return "", false
	}
	return text, true
}

func oneLine(value *yaml.Node) (string, bool) {
	if value.Kind == yaml.ScalarNode {
		return value.Value, !strings.ContainsAny(value.Value, "\r\n")
	}
	line, err := encode(&yaml.Node{Kind: value.Kind, Style: yaml.FlowStyle, Content: value.Content})
	if err != nil || strings.ContainsAny(line, "\n#") {
		return "", false
	}
	return line, true
}

func (f Field) items(value *yaml.Node) (items []string, ok bool) {
	switch {
	case value.Kind == yaml.ScalarNode:
		return []string{f.item([]*yaml.Node{value})}, true
	case value.Kind == yaml.MappingNode && f.shape != variables:
	case !slices.ContainsFunc(value.Content, func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode }):
		for nodes := range slices.Chunk(value.Content, stride(value)) {
			items = append(items, f.item(nodes))
		}
		return items, true
	}
	return nil, false
}

// item is how the control shows a list's item, or a variable's name and value.
func (f Field) item(nodes []*yaml.Node) string {
	switch {
	case len(nodes) == 2 && !isNull(nodes[1]):
		return nodes[0].Value + "=" + nodes[1].Value
	case f.shape == script:
		return strings.TrimRight(nodes[0].Value, "\n")
	}
	return nodes[0].Value
}

// value turns a control's text into YAML, or nil if it is blank. Variables that were a map stay one.
func (f Field) value(text string, old *yaml.Node) *yaml.Node {
	trimmed := strings.TrimSpace(text)
	switch {
	case trimmed == "":
		return nil
	case f.shape == scalar:
		return scalarValue(trimmed)
	case f.shape == words:
		return listValue(strings.Fields(strings.ReplaceAll(text, ",", " ")), yaml.FlowStyle)
	case f.shape == script:
		return listValue(splitCommands(text), 0)
	}
	items := slices.DeleteFunc(strings.Split(text, "\n"), isBlank)
	if old != nil && old.Kind == yaml.MappingNode {
		return variablesValue(items)
	}
	return listValue(items, 0)
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func scalarValue(text string) *yaml.Node {
	var flow yaml.Node
	if strings.ContainsAny(text[:1], "{[") && yaml.Unmarshal([]byte(text), &flow) == nil && isFlow(flow.Content[0]) && !shared(&flow) {
		return flow.Content[0]
	}
	if text == "~" || strings.EqualFold(text, "null") {
		return stringNode(text)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
}

func listValue(items []string, style yaml.Style) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: style}
	for _, item := range items {
		list.Content = append(list.Content, stringNode(item))
	}
	return list
}

func variablesValue(items []string) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, item := range items {
		name, text, stated := strings.Cut(item, "=")
		value := stringNode(text)
		if !stated {
			value = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		}
		mapping.Content = append(mapping.Content, stringNode(name), value)
	}
	return mapping
}
