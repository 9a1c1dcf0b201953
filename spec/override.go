package spec

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/berth-run/berth/spec/internal/document"
)

// Override sets one key from text, as a flag or a form field does, with the grammar of the file.
//
// Path is a key such as name, resources.gpu, retry or retry.duration. Overrides of a list (backends,
// fleets, commands, repos) add up and replace the file's list; those of env ("K=V" or "K"), tags ("K=V")
// and ports are merged into the file's. repos.branch and repos.hash apply to the repo. An empty Value
// removes the key.
type Override struct {
	Path  string
	Value string
}

var listKeys = strings.Fields(`backends regions availability_zones instance_types fleets instances exclude_instances commands init
	volumes files repos outputs inputs depends_on retry.on_events resources.gpu.name schedule.cron ssh_config.hosts`)

// override edits the document, so that an override is checked just as the file's own value is.
// Nodes that it adds have no position. It changes copies, since a profile's nodes are shared.
func (v value) override(overrides []Override, wanted func(Override) bool) {
	overrides = slices.Clone(overrides)
	// retry goes before retry.duration, however they were typed.
	slices.SortStableFunc(overrides, func(a, b Override) int {
		return cmp.Compare(strings.Count(a.Path, "."), strings.Count(b.Path, "."))
	})
	started := map[string]bool{}
	for _, o := range overrides {
		if !wanted(o) {
			continue
		}
		if !utf8.ValidString(o.Value) {
			value{new(document.Node), v.reader, o.Path}.fail("the value is not UTF-8", "check your terminal's encoding")
			continue
		}
		if parent, name := v.descend(o); parent != nil {
			applyOverride(parent, name, o, started[o.Path])
			started[o.Path] = true
		}
	}
}

// descend returns the map that holds an override's key, making it if need be, and that key.
func (v value) descend(o Override) (*document.Node, string) {
	parent, steps := v.Node, strings.Split(o.Path, ".")
	for _, step := range steps[:len(steps)-1] {
		old := parent.Get(step)
		if step == "repos" && old != nil && old.Kind == document.List && len(old.Items) == 1 {
			old = old.Items[0]
		}
		if o.Value == "" && (old == nil || old.Kind != document.Map) {
			return nil, ""
		}
		child := &document.Node{Kind: document.Map}
		switch {
		case old == nil:
		case old.Kind == document.Map:
			*child = *old
			child.Items, v.reader.shortForms[child] = slices.Clone(old.Items), v.reader.shortForms[old]
		case step == "retry" && old.Line > 0 && slices.Contains([]string{"false", "never", "no", "off"}, keyword(old.Text)):
			// A flag that tunes the retry overrides a file that has none.
		default:
			child.Position, v.reader.shortForms[child] = old.Position, old
		}
		put(parent, step, child)
		parent = child
	}
	return parent, steps[len(steps)-1]
}

func applyOverride(parent *document.Node, name string, o Override, repeated bool) {
	n, old := writeText(o.Value), parent.Get(name)
	switch {
	case o.Value == "":
		remove(parent, name)
		return
	case o.Path == "env" || o.Path == "tags":
		n = mergeItem(old, n, pairName)
	case o.Path == "ports":
		n = mergeItem(old, n, containerPort)
	case slices.Contains(listKeys, o.Path):
		n = &document.Node{Kind: document.List, Items: []*document.Node{n}}
		if repeated && old != nil {
			n.Items = slices.Concat(old.Items, n.Items)
		}
		if o.Path == "retry.on_events" {
			remove(parent, "on")
			remove(parent, "true")
		}
	}
	put(parent, name, n)
}

// mergeItem returns a list of the old items and the new one, which replaces any with its identity.
func mergeItem(old, item *document.Node, identity func(*document.Node) string) *document.Node {
	list := &document.Node{Kind: document.List}
	switch {
	case old == nil:
	case old.Kind == document.List:
		list.Items = slices.Clone(old.Items)
	case old.Kind == document.Map && !isPort(old):
		for _, entry := range old.Items {
			list.Items = append(list.Items, &document.Node{Kind: document.Map, Items: []*document.Node{entry}})
		}
	default:
		list.Items = []*document.Node{old}
	}
	replaced := func(n *document.Node) bool { return identity(n) == identity(item) }
	list.Items = append(slices.DeleteFunc(list.Items, replaced), item)
	return list
}

func isPort(n *document.Node) bool { return n.Get("container_port") != nil }

func pairName(n *document.Node) string {
	if n.Kind == document.Map && len(n.Items) == 1 {
		return n.Items[0].Key
	}
	name, _, _ := strings.Cut(n.Text, "=")
	return strings.TrimSpace(name)
}

func containerPort(n *document.Node) string {
	if isPort(n) {
		n = n.Get("container_port")
	}
	return strings.TrimSpace(n.Text[strings.LastIndex(n.Text, ":")+1:])
}

func remove(parent *document.Node, name string) {
	parent.Items = slices.DeleteFunc(parent.Items, func(item *document.Node) bool { return item.Key == name })
}

func put(parent *document.Node, name string, n *document.Node) {
	remove(parent, name)
	n.Key = name
	parent.Items = append(parent.Items, n)
}
