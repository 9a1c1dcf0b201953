// Package spec is Berth's configuration language: it parses and validates the YAML of runs and
// fleets, and defines its canonical form. It does no I/O.
//
// json.Marshal of a Config, Run or Fleet is the canonical form, and json.Unmarshal reads that
// form, and only that form, back without validating it. Whatever a person wrote goes through Parse.
// Unset keys stay unset, so defaults are given by methods.
package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/berth-run/berth/spec/internal/document"
)

// MaxSize is the most bytes that a configuration may have.
const MaxSize = document.MaxSize

// Type says what a configuration describes.
type Type string

// The types of configuration. All but TypeFleet are runs.
const (
	TypeTask           Type = "task"
	TypeService        Type = "service"
	TypeDevEnvironment Type = "dev-environment"
	TypeFleet          Type = "fleet"
)

// Config is one configuration. Exactly one of its fields is set.
type Config struct {
	Run   *Run
	Fleet *Fleet
}

// Type returns the type of the run or fleet.
func (c Config) Type() Type {
	if c.Run != nil {
		return c.Run.Type
	}
	return TypeFleet
}

// Name returns the name of the run or fleet, which is empty if the server is to choose one.
func (c Config) Name() string {
	switch {
	case c.Run != nil:
		return c.Run.Name
	case c.Fleet != nil:
		return c.Fleet.Name
	}
	return ""
}

// MarshalJSON writes the canonical form. Whether &, < and > are escaped is left to the caller's encoder.
func (c Config) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	var err error
	if c.Run != nil {
		err = encoder.Encode(c.Run)
	} else {
		err = encoder.Encode(c.Fleet)
	}
	return bytes.TrimSpace(out.Bytes()), err
}

// UnmarshalJSON reads the canonical form.
func (c *Config) UnmarshalJSON(data []byte) error {
	var head *struct {
		Type Type `json:"type"`
	}
	if err := json.Unmarshal(data, &head); err != nil || head == nil {
		return err
	}
	switch head.Type {
	case TypeFleet:
		*c = Config{Fleet: new(Fleet)}
		return json.Unmarshal(data, c.Fleet)
	case TypeTask, TypeService, TypeDevEnvironment:
		*c = Config{Run: new(Run)}
		return json.Unmarshal(data, c.Run)
	case "":
		return errors.New("the configuration has no type")
	}
	return fmt.Errorf("unknown configuration type %q", head.Type)
}

// Env maps the names of environment variables to their values. A nil value is a bare name, which
// the client fills in from its own environment.
type Env map[string]*string

// Values returns the variables that have a value.
func (e Env) Values() map[string]string {
	values := make(map[string]string, len(e))
	for name, value := range e {
		if value != nil {
			values[name] = *value
		}
	}
	return values
}

// valueOr returns what p points to, or the default if the key is unset.
func valueOr[T any](p *T, unset T) T {
	if p == nil {
		return unset
	}
	return *p
}
