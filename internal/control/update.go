package control

import (
	"context"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// change is how a configuration differs from an active run's.
type change struct {
	latest store.Revision
	// keys are the top-level ones that differ, and restarting those of them that need new processes.
	keys, restarting []string
}

func (s *Service) compare(ctx context.Context, run store.Run, config *spec.Run) (change, error) {
	latest, err := s.Store.LatestRevision(ctx, run.ID)
	if err != nil {
		return change{}, err
	}
	before, after := *latest.Config, *config
	before.Priority, after.Name = run.Priority, run.Name
	c := change{latest: latest}
	c.keys, err = submission.DifferingKeys(before, after)
	c.restarting = submission.Restarting(run.Type, c.keys)
	return c, err
}

// conflict says why the change cannot be applied to the active run, and is empty if it can.
func (c change) conflict(run store.Run) string {
	if len(c.restarting) == 0 || run.Type == spec.TypeService && !slices.Contains(c.keys, "type") && !slices.Contains(c.keys, "schedule") {
		return ""
	}
	return "run " + run.Name + " is active, and its " + strings.Join(c.restarting, ", ") + " cannot be changed: stop it first, or choose another name"
}

// Update applies a configuration to the active run of its name. A service replaces its replicas one at a time if it must.
func (s *Service) Update(ctx context.Context, run store.Run, actor Actor, config *spec.Run) error {
	if run.Status.Final() {
		return refusal.New(refusal.Conflict, "run %s has finished: submit it as a new run", run.Name)
	}
	if err := submission.CheckRun(ctx, s.Store, run.Project, config); err != nil {
		return err
	}
	c, err := s.compare(ctx, run, config)
	if err != nil {
		return err
	}
	if conflict := c.conflict(run); conflict != "" {
		return refusal.New(refusal.Conflict, "%s", conflict)
	}
	if config.Priority != run.Priority {
		if err := s.SetPriority(ctx, run, actor, config.Priority); err != nil {
			return err
		}
	}
	if run.Type == spec.TypeTask {
		return nil
	}
	return s.revise(ctx, run, config, c)
}

// revise stores a revision even if nothing has changed, since applying again is how failed replicas get another chance.
func (s *Service) revise(ctx context.Context, run store.Run, config *spec.Run, c change) error {
	named, generation := *config, c.latest.Generation
	if named.Name = run.Name; len(c.restarting) > 0 {
		var err error // the latest revision may be one that a hook refused
		if generation, err = submission.GenerationServing(ctx, s.Store, run, &named); err != nil {
			return err
		}
	}
	revision, err := s.Store.AddRevision(ctx, run.ID, &named, generation)
	if err != nil {
		return err
	}
	return reconcile.Signal(context.WithoutCancel(ctx), s.Plant, run, wire.Update, submission.TermsOf(run, revision))
}
