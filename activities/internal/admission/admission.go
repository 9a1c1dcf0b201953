// Package admission holds the activities that prepare a hook's input and apply its amendments.
package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// maxHookConfig keeps a hook's input under Temporal's 2 MB. JSON writes some characters in six bytes, so a file of 1 MiB can exceed it.
const maxHookConfig = 1_900_000

// Activities serves the activities.
type Activities struct{ *plant.Plant }

func (a Activities) load(ctx context.Context, ref wire.RevisionRef) (store.Run, store.Revision, error) {
	run, err := a.Store.Run(ctx, ref.RunID)
	if err != nil {
		return run, store.Revision{}, err
	}
	revision, err := a.Store.Revision(ctx, ref.RunID, ref.Revision)
	return run, revision, err
}

// Describe returns a run as hooks see it, without the values of its env.
func (a Activities) Describe(ctx context.Context, ref wire.RevisionRef) (hook.Run, error) {
	run, revision, err := a.load(ctx, ref)
	if err != nil {
		return hook.Run{}, err
	}
	config, err := json.Marshal(revision.Config.Redacted())
	if len(config) > maxHookConfig {
		message := fmt.Sprintf("the configuration takes %d bytes as JSON, and a hook can be sent %d", len(config), maxHookConfig)
		return hook.Run{}, temporal.NewNonRetryableApplicationError(message, "TooLarge", nil)
	}
	return hook.Run{
		ID: run.ID, Project: run.Project, Name: run.Name, Type: string(run.Type), User: run.User,
		Priority: run.Priority, SubmittedAt: run.SubmittedAt.Time(), Config: config,
	}, err
}

// StoreEnv keeps what before_start hooks added, for the jobs of a lease.
func (a Activities) StoreEnv(ctx context.Context, in wire.HookEnv) (wire.None, error) {
	return wire.None{}, a.Store.SetHookEnv(ctx, in)
}

// Amend stores an admit hook's changes, if the result passes the checks of a submission.
func (a Activities) Amend(ctx context.Context, amendment wire.Amendment) (wire.Amended, error) {
	run, revision, err := a.load(ctx, amendment.RevisionRef)
	if err != nil {
		return wire.Amended{}, err
	}
	config, err := amend(revision.Config, amendment.Keys)
	if err != nil {
		return wire.Amended{Invalid: err.Error()}, nil
	}
	limits, err := submission.LimitsOf(ctx, a.Store, run.Project, run.User)
	if err != nil {
		return wire.Amended{}, err
	}
	if err := cmp.Or(holdToLimits(limits, config, amendment.Keys), submission.CheckRun(ctx, a.Plant, run.Project, run.User, config)); refusal.KindOf(err) != 0 {
		return wire.Amended{Invalid: err.Error()}, nil
	} else if err != nil {
		return wire.Amended{}, err
	}
	if run.Type == spec.TypeService {
		if revision.Generation, err = submission.AmendedGeneration(ctx, a.Store, run, revision, config); err != nil {
			return wire.Amended{}, err
		}
	}
	revision.Config = config
	if err := a.Store.ReplaceRevision(ctx, run.ID, revision); err != nil {
		return wire.Amended{}, err
	}
	if _, set := amendment.Keys["priority"]; set && config.Priority != run.Priority {
		// A priority that an admin has set stays, or applying again would have the hook raise it.
		if changed, err := a.Store.SetPriority(ctx, run.ID, config.Priority); err == nil {
			run = changed
		} else if refusal.KindOf(err) != refusal.Forbidden {
			return wire.Amended{}, err
		}
	}
	return wire.Amended{
		Terms:    submission.TermsOf(run, revision),
		Priority: wire.Priority{Value: run.Priority, Version: run.PriorityVersion},
	}, nil
}

// holdToLimits checks the keys that a hook has changed. If it removed max_duration, the run gets the limit.
func holdToLimits(limits submission.Limits, config *spec.Run, changes object) error {
	if _, changed := changes["priority"]; changed {
		if err := limits.CheckPriority(config.Priority); err != nil {
			return err
		}
	}
	if changes["max_duration"] == nil && changes["stop_duration"] == nil {
		return nil
	}
	if config.MaxDuration == nil && limits.TooLong(config) {
		config.MaxDuration = &limits.MaxDuration
	}
	return limits.CheckDuration(config)
}

type object = map[string]json.RawMessage

func amend(config *spec.Run, changes object) (*spec.Run, error) {
	var keys object
	if err := convert(config, &keys); err != nil {
		return nil, err
	}
	changes = maps.Clone(changes)
	if added, changed := changes["env"]; changed {
		env := object{}
		if err := convert(config.Env.Values(), &env); err != nil {
			return nil, err
		}
		var variables object
		if err := json.Unmarshal(added, &variables); err != nil {
			return nil, errors.New("env must be an object")
		}
		// A hook sees values as null, so one that sends back the env it was given must not wipe them.
		maps.DeleteFunc(variables, func(_ string, value json.RawMessage) bool { return isNull(value) })
		var err error
		if changes["env"], err = json.Marshal(patch(env, variables)); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(patch(keys, changes))
	if err != nil {
		return nil, err
	}
	amended, _, err := spec.Parse("", text)
	if err != nil {
		return nil, err
	}
	if amended.Type() != config.Type || amended.Name() != config.Name {
		return nil, errors.New("a hook cannot change a run's type or name")
	}
	if (amended.Run.Sweep == nil) != (config.Sweep == nil) || !slices.Equal(amended.Run.Dependencies(), config.Dependencies()) || !slices.Equal(amended.Run.Inputs, config.Inputs) {
		return nil, errors.New("a hook cannot add or remove a sweep, nor change depends_on or inputs")
	}
	return amended.Run, amended.CheckResolved()
}

// patch sets keys, and removes those that are null.
func patch(target, changes object) object {
	if target == nil {
		target = object{}
	}
	for key, value := range changes {
		if target[key] = value; isNull(value) {
			delete(target, key)
		}
	}
	return target
}

func isNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

func convert[From any](from From, to *object) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
