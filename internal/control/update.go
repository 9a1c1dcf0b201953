package control

import (
	"cmp"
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
	// limits are those of the run's owner.
	limits submission.Limits
	// next is the configuration with its defaults.
	latest, next store.Revision
	// keys are the top-level ones that differ, and restarting those of them that need new processes.
	keys, restarting []string
	// sharesDisk means that a new replica could not start beside an old one.
	sharesDisk bool
}

func (s *Service) compare(ctx context.Context, run store.Run, config *spec.Run) (c change, err error) {
	if c.limits, err = submission.LimitsOf(ctx, s.Store, run.Project, run.User); err != nil {
		return c, err
	}
	if c.latest, err = s.Store.LatestRevision(ctx, run.ID); err != nil {
		return c, err
	}
	if c.next, err = c.limits.Refill(config, c.latest); err != nil {
		return c, err
	}
	if c.sharesDisk, err = submission.ShareDisk(ctx, s.Store, run.Project, c.latest.Config, c.next.Config); err != nil {
		return c, err
	}
	before := *c.latest.Config
	before.Priority, c.next.Config.Name = run.Priority, run.Name
	c.keys, err = submission.ChangedKeys(before, *c.next.Config)
	c.restarting = submission.Restarting(run.Type, c.keys)
	return c, err
}

// conflict says why the change cannot be applied to the active run, and is empty if it can.
func (c change) conflict(run store.Run) string {
	if len(c.restarting) == 0 || run.Type == spec.TypeService && !c.sharesDisk && !slices.ContainsFunc(c.keys, fixedAtSubmission) {
		return ""
	}
	return "run " + run.Name + " is active, and its " + strings.Join(c.restarting, ", ") + " cannot be changed: stop it first, or choose another name"
}

// fixedAtSubmission reports whether not even a service can change a key.
func fixedAtSubmission(key string) bool {
	return slices.Contains([]string{"type", "schedule", "depends_on", "inputs"}, key)
}

// Update applies a configuration to the active run of its name. A service replaces its replicas one at a time if it must.
func (s *Service) Update(ctx context.Context, run store.Run, actor Actor, config *spec.Run) error {
	if run.Status.Final() {
		return refusal.New(refusal.Conflict, "run %s has finished: submit it as a new run", run.Name)
	}
	c, err := s.compare(ctx, run, config)
	if err != nil {
		return err
	}
	if slices.Contains(c.keys, "max_duration") {
		err = c.limits.CheckDuration(c.next.Config)
	}
	if err := cmp.Or(err, submission.CheckRun(ctx, s.Plant, run.Project, run.User, c.next.Config)); err != nil {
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
	return s.revise(ctx, run, c)
}

// revise stores a revision even if nothing has changed, since applying again is how failed replicas get another chance.
func (s *Service) revise(ctx context.Context, run store.Run, c change) (err error) {
	if c.next.Generation = c.latest.Generation; len(c.restarting) > 0 { // the latest revision may be one that a hook refused
		if c.next.Generation, err = submission.GenerationServing(ctx, s.Store, run, c.next.Config); err != nil {
			return err
		}
	}
	revision, err := s.Store.AddRevision(ctx, run.ID, c.next)
	if err != nil {
		return err
	}
	return reconcile.Signal(context.WithoutCancel(ctx), s.Plant, run, wire.Update, submission.TermsOf(run, revision))
}
