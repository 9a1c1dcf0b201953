package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/spec/internal/document"
)

// maxProblems bounds the reply to a file that is wrong throughout.
const maxProblems = 100

// reader collects what is found while one configuration is read.
type reader struct {
	errors, warnings Problems
	// failures counts errors, including those past maxProblems.
	failures int
	// misspelt holds the paths that unknown keys were probably meant to be, so that they are not
	// also reported as missing.
	misspelt map[string]bool
	// shortForms holds, for a map that overrides made of a scalar, that scalar.
	shortForms map[*document.Node]*document.Node
	// withReferences are checked last, against the whole configuration.
	withReferences []referenceSite
}

func newReader() *reader {
	return &reader{misspelt: map[string]bool{}, shortForms: map[*document.Node]*document.Node{}}
}

// result returns the warnings and the error, each in the order of the file.
func (r *reader) result() ([]Problem, error) {
	for _, problems := range []Problems{r.errors, r.warnings} {
		slices.SortStableFunc(problems, func(a, b Problem) int {
			return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
		})
	}
	if more := r.failures - len(r.errors); more > 0 {
		r.errors = append(r.errors, Problem{Message: fmt.Sprintf("and %d more problems", more)})
	}
	return r.warnings, r.errors.orNil()
}

// value is a node on its way through a reader. Its Node is nil for a key that is not stated.
type value struct {
	*document.Node
	reader *reader
	path   string
}

func (v value) stated() bool { return v.Node != nil }

func (v value) childPath(key string) string {
	if len(key) > 64 || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		key = quote(key)
	}
	if v.path == "" {
		return key
	}
	return v.path + "." + key
}

func (v value) get(key string) value { return value{v.Get(key), v.reader, v.childPath(key)} }

func (v value) has(key string) bool { return v.Get(key) != nil }

// lacks reports whether a key is absent, and not just misspelt.
func (v value) lacks(key string) bool { return !v.has(key) && !v.reader.misspelt[v.childPath(key)] }

// item returns a list's item or a map's value.
func (v value) item(i int) value {
	if v.Kind == document.Map {
		return value{v.Items[i], v.reader, v.childPath(v.Items[i].Key)}
	}
	return value{v.Items[i], v.reader, index(v.path, i)}
}

// list returns a list's items, or the value itself where one stands without brackets.
func (v value) list() []value {
	if v.Kind != document.List {
		return []value{v}
	}
	items := make([]value, len(v.Items))
	for i := range items {
		items[i] = v.item(i)
	}
	return items
}

// part returns a piece of a scalar, to be read as if it stood there alone.
func (v value) part(text string) value {
	v.Node = &document.Node{Position: v.Position, Kind: document.Scalar, Text: text}
	return v
}

// key returns the value's key, for problems that are about the key.
func (v value) key() value {
	if v.KeyPosition.Line > 0 {
		v.Node = &document.Node{Position: v.KeyPosition}
	}
	return v
}

func (v value) problem(message, fix string) Problem {
	return Problem{File: v.File, Line: v.Line, Column: v.Column, Path: v.path, Message: message, Fix: fix}
}

func (v value) fail(message, fix string) {
	if v.reader.failures++; v.reader.failures <= maxProblems {
		v.reader.errors = append(v.reader.errors, v.problem(message, fix))
	}
}

func (v value) warn(message, fix string) {
	if len(v.reader.warnings) < maxProblems {
		v.reader.warnings = append(v.reader.warnings, v.problem(message, fix))
	}
}

// invalid reports that a scalar is not what its key takes.
func (v value) invalid(want, fix string) { v.fail(quote(v.Text)+" is not "+want, fix) }

// refuse reports a feature of dstack's that Berth lacks.
func (v value) refuse(feature, fix string) { v.fail("not supported: "+feature, fix) }

// require reports a key that the map lacks.
func (v value) require(key, fix string) {
	if v.lacks(key) {
		v.path = v.childPath(key)
		v.key().fail(key+" is missing", fix)
	}
}

// exclude reports each of the others that is stated beside key.
func (v value) exclude(key, fix string, others ...string) {
	for _, other := range others {
		if v.has(key) && v.has(other) {
			v.get(other).key().fail(other+" cannot be combined with "+key, fix)
		}
	}
}

// succeeds reports whether read finds no error.
func (v value) succeeds(read func()) bool {
	before := v.reader.failures
	read()
	return v.reader.failures == before
}

// raw returns a scalar exactly as written.
func (v value) raw(want string) (string, bool) {
	switch {
	case v.Kind == document.Null:
		v.fail("expected "+want+", but found nothing", "fill it in or remove it")
	case v.Kind == document.List:
		v.fail("expected "+want+", but found a list", "give one value, in quotes if it starts with [")
	case v.Kind == document.Map:
		v.fail("expected "+want+", but found a map", "put a value that holds ': ' or starts with { in quotes")
	case strings.ContainsRune(v.Text, 0):
		v.fail("the text holds a NUL character", "remove it")
	default:
		return v.Text, true
	}
	return "", false
}

// text returns a scalar without the space around it.
func (v value) text(want string) (string, bool) {
	text, ok := v.raw(want)
	return strings.TrimSpace(text), ok
}

// word returns a scalar in the spelling of keywords, or nothing if the value is no scalar.
func (v value) word() string {
	if !v.stated() {
		return ""
	}
	return keyword(v.Text)
}

var keywordSeparators = strings.NewReplacer("_", "-", " ", "-")

func keyword(text string) string {
	return keywordSeparators.Replace(strings.ToLower(strings.TrimSpace(text)))
}
