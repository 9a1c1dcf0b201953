package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/budget"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// limitsSettle is the time from a change of limits to the last pass over the active runs. By then the submissions that
// were checked against the old limits are stored.
const limitsSettle = time.Minute

// watchBudgets returns a task that has the brokers hear of each budget that is spent, or no longer is.
func (r *Reconciler) watchBudgets() func(context.Context) error {
	watcher := budget.Watcher{Store: r.Store}
	return func(ctx context.Context) error {
		stored, err := watcher.Check(ctx)
		if !stored {
			return err
		}
		_, failed := SettleBrokers(ctx, r.Plant) // the inspection repeats this if it fails
		return errors.Join(err, failed)
	}
}

// finishLimits makes the last pass for each project whose limits have changed, and so finishes one that a crash cut short.
func (r *Reconciler) finishLimits(ctx context.Context) error {
	projects, err := r.Store.AllProjectRules(ctx)
	for _, project := range projects {
		if project.LimitsChangedAt == 0 || time.Since(project.LimitsChangedAt.Time()) < limitsSettle {
			continue
		}
		failed := EnforceLimits(ctx, r.Plant, project.Name)
		if failed == nil {
			failed = r.Store.LimitsEnforced(ctx, project)
		}
		err = errors.Join(err, failed)
	}
	return err
}

// EnforceLimits brings a project's active runs within the max_priority and max_duration that bind them now. It is safe to
// repeat and to run in several processes, and signals again what an earlier call may have stored and not signalled.
func EnforceLimits(ctx context.Context, p *plant.Plant, project string) error {
	rules, err := p.Store.ProjectRules(ctx, project)
	if err != nil {
		return err
	}
	if policy, member := rules.Policy.V, rules.InPool(); policy.MaxPriority == nil && policy.MaxDuration == nil && (member == nil || member.MaxPriority == nil) {
		return nil
	}
	runs, err := p.Store.RunsToLimit(ctx, project)
	if err != nil {
		return err
	}
	limits := map[string]submission.Limits{}
	for _, run := range runs {
		for _, user := range []string{run.User, run.PriorityBy} {
			if _, known := limits[user]; known {
				continue
			}
			if limits[user], err = submission.LimitsOf(ctx, p.Store, project, user); err != nil {
				return err
			}
		}
	}
	var all errgroup.Group
	all.SetLimit(repairWidth)
	for _, run := range runs {
		all.Go(func() error {
			return errors.Join(limitPriority(ctx, p, run.Run, limits[run.PriorityBy]), limitDuration(ctx, p, run.Run, limits[run.User]))
		})
	}
	return all.Wait()
}

// limitPriority takes the limits of whoever chose the run's priority.
func limitPriority(ctx context.Context, p *plant.Plant, run store.Run, limits submission.Limits) (err error) {
	if run.Priority > limits.MaxPriority {
		if run, err = p.Store.LowerPriority(ctx, run.ID, limits.MaxPriority); err != nil {
			return unlessFinished(err)
		}
	}
	if run.Priority != limits.MaxPriority || run.PriorityVersion == 0 {
		return nil
	}
	return Signal(ctx, p, run, wire.Reprioritise, wire.Priority{Value: run.Priority, Version: run.PriorityVersion, By: limits.PriorityLimit})
}

// limitDuration leaves alone a run that has started, unless it has points or triggers to come.
func limitDuration(ctx context.Context, p *plant.Plant, run store.Run, limits submission.Limits) error {
	if limits.MaxDuration.IsOff() || run.Type == spec.TypeService {
		return nil
	}
	latest, err := p.Store.LatestRevision(ctx, run.ID)
	if err != nil {
		return unlessFinished(err)
	}
	waits := run.Status == api.RunSubmitted || run.Status == api.RunPending
	if limits.TooLong(latest.Config) && (waits || run.Points > 0 || latest.Config.Schedule != nil) {
		event := fmt.Sprintf("Its max_duration becomes %s, which is the max_duration of project %s", limits.MaxDuration, run.Project)
		latest = limits.Shorten(latest)
		latest.Number++
		if added, err := p.Store.PutRevision(ctx, run, latest, event); err != nil {
			return err
		} else if !added { // another was applied meanwhile
			return limitDuration(ctx, p, run, limits)
		}
	}
	if latest.Number == run.Revision {
		return nil
	}
	return Signal(ctx, p, run, wire.Update, submission.TermsOf(run, latest))
}

// unlessFinished drops the refusal that a run gives once it has ended.
func unlessFinished(err error) error {
	if refusal.KindOf(err) != 0 {
		return nil
	}
	return err
}
