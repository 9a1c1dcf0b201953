package spec

import (
	"errors"
	"slices"
	"strings"
)

// Locate adds a file's lines to the Problems that the server found in it after parsing, which have only a Path. A path
// that the file lacks gets the line of the nearest key around it. Any other error is returned as it is.
func Locate(file string, data []byte, err error) error {
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		return err
	}
	root, ok := newReader().open(file, data)
	if !ok {
		return err
	}
	problems = slices.Clone(problems)
	for i := range problems {
		p := &problems[i]
		at := root.nearestTo(p.Path).key()
		p.File, p.Line, p.Column = file, at.Line, at.Column
	}
	return problems
}

// nearestTo returns the value with a path, or else the innermost one that would hold it.
func (v value) nearestTo(path string) value {
	nearest := v
	for i := range v.Items {
		item := v.item(i)
		// A key may have a dot in it, so several items can match.
		if rest, within := strings.CutPrefix(path, item.path); within && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			if inner := item.nearestTo(path); len(inner.path) > len(nearest.path) {
				nearest = inner
			}
		}
	}
	return nearest
}
