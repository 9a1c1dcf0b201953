package submission

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// inPlace lists, for each type, the keys that change without restarting anything.
var inPlace = map[spec.Type][]string{
	spec.TypeTask:           {"priority"},
	spec.TypeDevEnvironment: {"priority", "inactivity_duration"},
	spec.TypeService:        {"priority", "replicas", "scaling", "rate_limits", "retry", "auth", "strip_prefix", "tags", "stop_duration", "notify"},
}

type configuration interface {
	spec.Run | spec.Fleet | spec.Policy | spec.Pool | spec.VolumeConfig
}

// keysOf splits a canonical form into its top-level keys.
func keysOf[T configuration](config T) (keys map[string]json.RawMessage, err error) {
	text, err := json.Marshal(config)
	if err == nil {
		err = json.Unmarshal(text, &keys)
	}
	return keys, err
}

// DifferingKeys compares the top-level keys of two canonical forms.
func DifferingKeys[T configuration](before, after T) (_ []string, err error) {
	var forms [2]map[string]json.RawMessage
	for i, config := range []T{before, after} {
		if forms[i], err = keysOf(config); err != nil {
			return nil, err
		}
	}
	all := maps.Clone(forms[0])
	maps.Copy(all, forms[1])
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return string(forms[0][key]) == string(forms[1][key]) }), nil
}

// ChangedKeys is DifferingKeys for runs. It overlooks a repo's commit, which only labels the files that were uploaded.
func ChangedKeys(before, after spec.Run) ([]string, error) {
	for _, run := range []*spec.Run{&before, &after} {
		run.Repos = slices.Clone(run.Repos)
		for i := range run.Repos {
			run.Repos[i].Commit, run.Repos[i].Dirty = "", false
		}
	}
	return DifferingKeys(before, after)
}

// Restarting returns those of a run's changed keys that need new processes.
func Restarting(runType spec.Type, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(inPlace[runType], key) })
}

// GenerationServing returns the generation in force if its processes can serve a configuration, and otherwise 0.
func GenerationServing(ctx context.Context, db *store.Store, run store.Run, config *spec.Run) (int, error) {
	inForce, err := db.Revision(ctx, run.ID, run.Revision)
	if err != nil {
		return 0, err
	}
	keys, err := ChangedKeys(*inForce.Config, *config)
	if err != nil || len(Restarting(run.Type, keys)) > 0 {
		return 0, err
	}
	return inForce.Generation, nil
}

// TermsOf is what a run's workflow is told of a stored revision.
func TermsOf(run store.Run, revision store.Revision) wire.Terms {
	terms := wire.TermsOf(revision.Config, revision.Number, revision.Generation)
	if run.SweepID != "" { // its sweep has waited for its inputs
		terms.Point, terms.Dependent = true, false
	}
	return terms
}
