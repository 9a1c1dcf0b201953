package console

import (
	"strings"

	"github.com/berth-run/berth/spec"
)

// editor is a form whose one control is the YAML of a policy or a pool.
type editor struct {
	YAML   string
	Errors []spec.Problem
}

// editor shows a text, or what was typed in its place if that was refused.
func (v *visit) editor(text string) editor {
	if v.action == "apply" && v.Posted.Has("yaml") {
		text = v.text("yaml")
	}
	return editor{YAML: text, Errors: v.Faults}
}

// applyPosted reads an editor's YAML and applies it. Faults that only the server can find get their lines too.
func applyPosted(v *visit, apply func(spec.Config) error) error {
	text := []byte(v.text("yaml"))
	config, _, err := spec.Parse("", text)
	if err != nil {
		return err
	}
	return spec.Locate("", text, apply(config))
}

// defaultsOf writes the keys that a policy fills in, as the policy has them.
func defaultsOf(defaults spec.Defaults) (string, error) {
	text, err := spec.Config{Policy: &spec.Policy{Type: spec.TypePolicy, Defaults: defaults}}.YAML()
	_, keys, _ := strings.Cut(string(text), "\n") // after the type
	return keys, err
}
