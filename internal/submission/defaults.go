package submission

import (
	"encoding/json"
	"maps"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// allDefaults has the limit on max_duration as its default, unless the policy gives another.
func (l Limits) allDefaults() spec.Defaults {
	if l.MaxDuration.IsOff() || l.defaults["max_duration"] != nil {
		return l.defaults
	}
	return l.withMaxDuration(l.defaults)
}

// Fill puts the project's defaults beneath a new run's own keys. The revision that it returns has no number.
func (l Limits) Fill(config *spec.Run) (store.Revision, error) { return fill(l.allDefaults(), config) }

// Refill is Fill for a configuration that is applied to an active run. The run keeps the defaults that it has and those
// that it lacks, so that a later policy makes no file differ from its run. A key that the file has dropped gets today's default.
func (l Limits) Refill(config *spec.Run, latest store.Revision) (store.Revision, error) {
	defaults := spec.Defaults{}
	maps.Copy(defaults, l.allDefaults())
	_, lacking, err := defaults.Fill(*latest.Config)
	if err != nil {
		return store.Revision{}, err
	}
	for _, key := range lacking {
		delete(defaults, key)
	}
	maps.Copy(defaults, latest.Defaults)
	return fill(defaults, config)
}

func fill(defaults spec.Defaults, config *spec.Run) (store.Revision, error) {
	if len(defaults) == 0 {
		return store.Revision{Config: new(*config)}, nil
	}
	filled, keys, err := defaults.Fill(*config)
	if err != nil {
		return store.Revision{}, err
	}
	form, err := keysOf(filled)
	revision := store.Revision{Config: &filled, Defaults: spec.Defaults{}}
	for _, key := range keys {
		revision.Defaults[key] = form[key]
	}
	return revision, err
}

// Stated returns a revision's configuration without the keys that defaults gave it.
func Stated(revision store.Revision) (*spec.Run, error) {
	form, err := keysOf(*revision.Config)
	if err != nil {
		return nil, err
	}
	for key := range revision.Defaults {
		delete(form, key)
	}
	text, err := json.Marshal(form)
	if err != nil {
		return nil, err
	}
	config := new(spec.Run)
	return config, json.Unmarshal(text, config)
}
