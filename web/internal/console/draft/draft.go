// Package draft keeps the run form's fields and its YAML in step. The YAML is the one truth: a changed
// field is written into it, and every field is then read back from it.
package draft

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/spec"
)

// Draft is a configuration that is being written.
type Draft struct {
	YAML string
	// Fields is keyed by path.
	Fields   map[string]State
	Errors   []spec.Problem
	Warnings []spec.Problem
	// Configs is set when there are no errors. It has several for a pipeline, whose fields are all locked.
	Configs []spec.Config
}

// State is what one field shows.
type State struct {
	Value string `json:"value"`
	Error string `json:"error"`
	// Locked means that the value can be changed only in the YAML.
	Locked bool `json:"locked"`
	// Hidden means that this type of run has no such key.
	Hidden bool `json:"hidden"`
}

// Edit writes the changed fields, given by path, into the YAML and checks the result.
// The rest of the text stays exactly as it is.
func Edit(text string, changed map[string]string) (Draft, error) {
	for field := range eachField {
		typed, ok := changed[field.Path]
		if !ok {
			continue
		}
		doc := readDocument(text)
		if doc.state(field).Locked {
			continue
		}
		old, _ := doc.find(field.Path)
		var err error
		if text, err = doc.set(field, field.value(typed, old)); err != nil {
			return Draft{}, fmt.Errorf("write the field %s as YAML: %w", field.Path, err)
		}
	}
	return Read(text), nil
}

// Read checks a configuration and fills the fields from it.
func Read(text string) Draft { return ReadCompleted(text, func(spec.Config) error { return nil }) }

// ReadCompleted is Read for a text that leaves out private values. complete adds them to Configs alone, or says why it cannot.
func ReadCompleted(text string, complete func(spec.Config) error) Draft {
	d := Draft{YAML: text, Fields: map[string]State{}}
	d.check(complete)
	doc := readDocument(text)
	runType := spec.TypeTask
	for field := range eachField {
		state := doc.state(field)
		if field.Path == "type" && state.Value != "" {
			runType = spec.Type(strings.ToLower(state.Value))
		}
		state.Error = d.errorAt(field.Path)
		foreign := field.types != nil && !slices.Contains(field.types, runType)
		state.Hidden = foreign && state.Value == "" && state.Error == ""
		d.Fields[field.Path] = state
	}
	return d
}

func (d *document) state(field Field) State {
	if d == nil {
		return State{Locked: true}
	}
	node, editable := d.find(field.Path)
	if !editable {
		return State{Locked: true}
	}
	value, fits := field.show(node)
	return State{Value: value, Locked: !fits}
}

func (d *Draft) check(complete func(spec.Config) error) {
	configs, warnings, err := spec.ParseAll("", []byte(d.YAML))
	d.Warnings = warnings
	for _, config := range configs {
		if err = checkRun(config, complete); err != nil {
			break
		}
	}
	if err == nil {
		d.Configs = configs
		return
	}
	problems, ok := errors.AsType[spec.Problems](err)
	if !ok {
		problems = spec.Problems{{Message: err.Error()}}
	}
	d.Errors = problems
}

func checkRun(config spec.Config, complete func(spec.Config) error) error {
	switch {
	case config.Policy != nil:
		return spec.Problems{{Path: "type", Message: "this form submits runs", Fix: "an admin applies a policy under Sharing"}}
	case config.Pool != nil:
		return spec.Problems{{Path: "type", Message: "this form submits runs", Fix: "a server admin applies a pool under Pools"}}
	case config.Volume != nil:
		return spec.Problems{{Path: "type", Message: "this form submits runs", Fix: "an admin applies a volume with berth apply"}}
	case config.Run == nil:
		return spec.Problems{{Path: "type", Message: "this form submits runs", Fix: "apply a fleet with berth apply, which reads its SSH keys"}}
	}
	if err := complete(config); err != nil {
		return err
	}
	return config.CheckResolved()
}

// errorAt returns the first few errors at or under a key.
func (d Draft) errorAt(path string) string {
	const most = 3
	var found []string
	for _, p := range d.Errors {
		rest, under := strings.CutPrefix(p.Path, path)
		if under && (rest == "" || rest[0] == '.' || rest[0] == '[') && len(found) < most {
			found = append(found, spec.Problem{Message: p.Message, Fix: p.Fix}.String())
		}
	}
	return strings.Join(found, "\n")
}
