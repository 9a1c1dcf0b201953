// Package spec is Berth's configuration language: it parses and validates the YAML of runs,
// fleets, volumes, policies and pools, and defines its canonical form. It does no I/O.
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

// The types of configuration. The first three are runs.
const (
	TypeTask           Type = "task"
	TypeService        Type = "service"
	TypeDevEnvironment Type = "dev-environment"
	TypeFleet          Type = "fleet"
	TypeVolume         Type = "volume"
	TypePolicy         Type = "policy"
	TypePool           Type = "pool"
)

var allTypes = []Type{TypeTask, TypeService, TypeDevEnvironment, TypeFleet, TypeVolume, TypePolicy, TypePool}

// Config is one configuration. Exactly one of its fields is set.
type Config struct {
	Run    *Run
	Fleet  *Fleet
	Policy *Policy
	Pool   *Pool
	Volume *VolumeConfig
}

// Type returns the type of the field that is set.
func (c Config) Type() Type {
	switch {
	case c.Run != nil:
		return c.Run.Type
	case c.Policy != nil:
		return TypePolicy
	case c.Pool != nil:
		return TypePool
	case c.Volume != nil:
		return TypeVolume
	}
	return TypeFleet
}

// Name returns the name of the run, fleet, volume or pool. It is empty if the server is to choose one, and for a policy.
func (c Config) Name() string {
	switch {
	case c.Run != nil:
		return c.Run.Name
	case c.Fleet != nil:
		return c.Fleet.Name
	case c.Pool != nil:
		return c.Pool.Name
	case c.Volume != nil:
		return c.Volume.Name
	}
	return ""
}

// MarshalJSON writes the canonical form. Whether &, < and > are escaped is left to the caller's encoder.
func (c Config) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	var err error
	switch {
	case c.Run != nil:
		err = encoder.Encode(c.Run)
	case c.Policy != nil:
		err = encoder.Encode(c.Policy)
	case c.Pool != nil:
		err = encoder.Encode(c.Pool)
	case c.Volume != nil:
		err = encoder.Encode(c.Volume)
	default:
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
	case TypePolicy:
		*c = Config{Policy: new(Policy)}
		return json.Unmarshal(data, c.Policy)
	case TypePool:
		*c = Config{Pool: new(Pool)}
		return json.Unmarshal(data, c.Pool)
	case TypeVolume:
		*c = Config{Volume: new(VolumeConfig)}
		return json.Unmarshal(data, c.Volume)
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
