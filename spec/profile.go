package spec

import (
	"github.com/berth-run/berth/spec/internal/document"
)

// Profile holds defaults for a run's scheduling keys. The zero Profile has none.
type Profile struct {
	// values are checked, but kept as written, so that a configuration and flags can layer on them.
	values   []*document.Node
	warnings []Problem
}

type profileEntry struct {
	name      string
	isDefault bool
	node      *document.Node
}

var profileEntries = distinct(listOf(form[profileEntry]{read: func(v value) profileEntry {
	upgradeRetry(v)
	entry := object[profileEntry]{
		keys: func(e *profileEntry) []key {
			return append([]key{field("name", &e.name, lineText, ""), field("default", &e.isDefault, boolean, "")}, new(Run).profileKeys()...)
		},
		check: func(v value, _ *profileEntry) { v.require("name", "give each profile a name") },
	}.read(v)
	entry.node = v.Node
	return entry
}}), func(e profileEntry) string { return e.name }, "give each profile its own name")

// LoadProfile reads a profiles.yml and returns the named profile, or the default one, if any, for
// an empty name. The error is a Problems. Warnings come with those of Profile.Parse.
func LoadProfile(file string, data []byte, name string) (Profile, error) {
	r := newReader()
	var chosen *document.Node
	if root, ok := r.open(file, data); ok {
		var entries []profileEntry
		if root.succeeds(func() { readKeys(root, []key{field("profiles", &entries, profileEntries, "")}, nil) }) {
			chosen = chooseProfile(root, entries, name)
		}
	}
	warnings, err := r.result()
	if err != nil || chosen == nil {
		return Profile{}, err
	}
	remove(chosen, "name")
	remove(chosen, "default")
	return Profile{values: chosen.Items, warnings: warnings}, nil
}

func chooseProfile(root value, entries []profileEntry, name string) *document.Node {
	var names []string
	for _, e := range entries {
		if e.name == name || name == "" && e.isDefault {
			return e.node
		}
		names = append(names, e.name)
	}
	switch {
	case name == "":
	case names == nil:
		root.fail("there is no profile "+quote(name), "add it under profiles")
	default:
		root.fail("there is no profile "+quote(name), suggest(name, names))
	}
	return nil
}

// fill adds the profile's keys that a configuration leaves unset.
func (p Profile) fill(config *document.Node) {
	for _, n := range p.values {
		if config.Get(n.Key) == nil {
			put(config, n.Key, new(*n))
		}
	}
}
