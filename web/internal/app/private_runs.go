package app

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// needIfPrivate keeps everybody but its owner, admins too, from a run that uses a personal secret. The action completes "only its owner may …".
func (p *Project) needIfPrivate(ctx context.Context, run store.Run, action string) error {
	if own, err := p.submitted(ctx, run); err != nil || own {
		return err
	}
	if private, err := p.store.IsPrivate(ctx, run); err != nil || !private {
		return err
	}
	return store.PrivateRun(run, action)
}

// needInputs refuses a run that takes another's private run as inputs. A name in the run's pipeline means the caller's own new run.
func (p *Project) needInputs(ctx context.Context, config spec.Config, pipeline []spec.Config) error {
	for _, name := range config.Run.Inputs {
		if name != config.Name() && slices.ContainsFunc(pipeline, func(c spec.Config) bool { return c.Name() == name }) {
			continue
		}
		input, err := p.FindRun(ctx, name)
		if err == nil {
			err = p.needIfPrivate(ctx, input, "take it as inputs")
		}
		if err != nil && refusal.KindOf(err) != refusal.NotFound { // which the submission puts into better words
			return err
		}
	}
	return nil
}
