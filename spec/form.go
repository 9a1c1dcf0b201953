package spec

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/berth-run/berth/spec/internal/document"
)

// form is the grammar of one kind of value. The parser, the YAML writer and the JSON Schema all
// come from it, so they cannot disagree on which keys there are.
type form[T any] struct {
	// read reports its errors through the value, and returns whatever it has.
	read   func(value) T
	write  func(T) *document.Node
	schema func() *schema
}

// key is one key of a map, bound to the field that it fills.
type key struct {
	name, doc string
	read      func(value)
	// write is nil for a key that the canonical form lacks, and returns nil for an unset one.
	write func() *document.Node
	// schema is nil for a key that is only ever refused.
	schema func() *schema
}

func field[T any](name string, target *T, f form[T], doc string) key {
	return key{name: name, doc: doc, schema: f.schema,
		read: func(v value) { *target = f.read(v) },
		write: func() *document.Node {
			if reflect.ValueOf(target).Elem().IsZero() {
				return nil
			}
			return f.write(*target)
		}}
}

// spelling marks a key as one more way to write another.
func (k key) spelling() key {
	k.write = nil
	return k
}

// inert is a key that is accepted and leaves nothing in the canonical form.
func inert[T any](name string, f form[T], doc string, check func(value, T)) key {
	return key{name: name, doc: doc, schema: f.schema, read: func(v value) { check(v, f.read(v)) }}
}

// unsupported is a key of dstack's that is refused, unless it asks for nothing.
func unsupported(name, feature, fix string) key {
	return key{name: name, read: func(v value) {
		if !v.asksForNothing() {
			v.key().refuse(feature, fix)
		}
	}}
}

// asksForNothing reports whether the value is false or an empty list.
func (v value) asksForNothing() bool {
	on, isBoolean := booleanWords[v.word()]
	return isBoolean && !on || v.Kind == document.List && len(v.Items) == 0
}

// object is the grammar of a map with known keys.
type object[T any] struct {
	// name makes it a definition of its own in the schema.
	name string
	keys func(*T) []key
	// short reads a scalar that stands for the map, and shorten writes one where it can.
	short   func(value, *T)
	shorten func(T) string
	// check sees the map once its keys are read.
	check func(value, *T)
	// misplaced explains a key that belongs somewhere else.
	misplaced func(name string) string
}

func (o object[T]) form() form[T] { return form[T]{o.read, o.write, o.schema} }

func (o object[T]) read(v value) T {
	var t T
	short := v
	if v.Kind == document.Map {
		short.Node = v.reader.shortForms[v.Node]
	}
	if short.stated() {
		if o.short == nil || short.Kind != document.Scalar {
			short.expectedMap(keyNames(o.keys(&t)))
			return t
		}
		if _, ok := short.raw("text"); !ok || !v.succeeds(func() { o.short(short, &t) }) {
			return t
		}
	}
	if v.Kind == document.Map {
		readKeys(v, o.keys(&t), o.misplaced)
	}
	if o.check != nil {
		o.check(v, &t)
	}
	return t
}

func (v value) expectedMap(keys []string) {
	found := map[document.Kind]string{document.Null: "nothing", document.Scalar: "a single value", document.List: "a list"}
	v.fail("expected a map, but found "+found[v.Kind], "write indented key: value lines, such as "+keys[0]+": …")
}

func readKeys(v value, keys []key, misplaced func(string) string) {
	known := make([]*document.Node, 0, min(len(v.Items), len(keys)))
	for i, item := range v.Items {
		at := slices.IndexFunc(keys, func(k key) bool { return k.name == item.Key })
		if at < 0 {
			unknownKey(v, v.item(i), keys, misplaced)
			continue
		}
		if known = append(known, item); item.Kind != document.Null {
			keys[at].read(v.item(i))
		}
	}
	if len(known) < len(v.Items) {
		v.Items = known // so that a flood of unknown keys does not slow each later look-up
	}
}

func unknownKey(parent, v value, keys []key, misplaced func(string) string) {
	fix := ""
	if v.reader.failures < maxProblems {
		if misplaced != nil {
			fix = misplaced(v.Key)
		}
		known := keyNames(keys)
		near := nearest(v.Key, known)
		switch {
		case fix != "":
		case near != "":
			v.reader.misspelt[parent.childPath(near)] = true
			fix = "did you mean " + near + "?"
		case len(known) <= 12:
			fix = suggest(v.Key, known)
		default:
			fix = "remove it, or look it up in docs/configuration.md"
		}
	}
	v.key().fail("unknown key "+quote(v.Key), fix)
}

// keyNames returns the keys that are worth suggesting.
func keyNames(keys []key) []string {
	var names []string
	for _, k := range keys {
		if k.schema != nil {
			names = append(names, k.name)
		}
	}
	return names
}

func (o object[T]) write(t T) *document.Node {
	if o.shorten != nil {
		if text := o.shorten(t); text != "" {
			return writeShort(text)
		}
	}
	n := &document.Node{Kind: document.Map}
	for _, k := range o.keys(&t) {
		if k.write == nil {
			continue
		}
		if item := k.write(); item != nil {
			item.Key = k.name
			n.Items = append(n.Items, item)
		}
	}
	return n
}

// optional tells a stated zero from an unset key.
func optional[T any](f form[T]) form[*T] {
	return form[*T]{
		read:   func(v value) *T { return new(f.read(v)) },
		write:  func(t *T) *document.Node { return f.write(*t) },
		schema: f.schema,
	}
}

// listOf reads a list, or one item without brackets. An empty list is an unset key.
func listOf[T any](f form[T]) form[[]T] {
	return form[[]T]{
		read: func(v value) []T {
			var items []T
			for _, item := range v.list() {
				items = append(items, f.read(item))
			}
			return items
		},
		write: func(items []T) *document.Node {
			n := &document.Node{Kind: document.List}
			for _, item := range items {
				n.Items = append(n.Items, f.write(item))
			}
			return n
		},
		schema: func() *schema {
			return &schema{AnyOf: []*schema{{Type: []string{"array"}, Items: f.schema()}, f.schema()}}
		},
	}
}

// writeMap returns the writer of a map whose keys are the user's own, which it sorts.
func writeMap[T any](f form[T]) func(map[string]T) *document.Node {
	return func(all map[string]T) *document.Node {
		n := &document.Node{Kind: document.Map}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			item := f.write(all[name])
			item.Key, n.Items = name, append(n.Items, item)
		}
		return n
	}
}

// then passes what was read without error through one more step, which may check or rewrite it.
func (f form[T]) then(step func(value, T) T) form[T] {
	read := f.read
	f.read = func(v value) (t T) {
		if v.succeeds(func() { t = read(v) }) {
			t = step(v, t)
		}
		return t
	}
	return f
}

// distinct refuses a list in which two items have the same identity. An empty identity is none.
func distinct[T any](f form[[]T], identity func(T) string, fix string) form[[]T] {
	return f.then(func(v value, items []T) []T {
		seen := map[string]bool{"": false}
		for i, item := range v.list() {
			id := identity(items[i])
			if seen[id] {
				item.fail(quote(id)+" is listed twice", fix)
			}
			seen[id] = id != ""
		}
		return items
	})
}

// atMost bounds a list.
func atMost[T any](most int, f form[[]T]) form[[]T] {
	return f.then(func(v value, all []T) []T {
		if len(all) > most {
			v.key().fail("more than "+strconv.Itoa(most)+" are listed", "list fewer")
		}
		return all
	})
}
