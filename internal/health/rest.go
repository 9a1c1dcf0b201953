package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// evidenceLife is how long a job that lasted speaks for others like it. Code on a shared disk changes unseen.
	evidenceLife = time.Hour
	// evidenceWait bounds the wait for a job elsewhere to last or fail.
	evidenceWait = condition.Lasting + 10*time.Second
	// jobsRead bounds each look at past jobs.
	jobsRead = 200
)

// verdict is what a job says about its host.
type verdict int

const (
	// silent is a job that was stopped or lost early, or whose failure a finding explains.
	silent verdict = iota
	undecided
	lasted
	failedEarly
)

func verdictOf(job store.PastJob) verdict {
	outcome, end := job.Outcome.V, cmp.Or(job.FinishedAt, store.Now())
	switch {
	case outcome.Succeeded(), job.StartedAt != 0 && end.Time().Sub(job.StartedAt.Time()) >= condition.Lasting:
		return lasted
	case job.FinishedAt == 0:
		return undecided
	case outcome.Fault == "" && (outcome.Ending == wire.Exited || outcome.Ending == wire.StartFailed):
		return failedEarly
	}
	return silent
}

// RestIfFailing follows the recorded failure of a job on a host that passed its check. It begins a rest if the host is
// to blame, and tells the broker. The caller must hold on to the job's blocks until it returns.
func RestIfFailing(ctx context.Context, p *plant.Plant, instanceID string) error {
	instance, err := p.Store.Instance(ctx, instanceID)
	if err != nil {
		return err
	}
	if instance.Condition.V.Resting() { // whoever began the rest may not have told the broker yet
		return p.Workflows.Announce(ctx, instance)
	}
	failing, err := isFailing(ctx, p, instance)
	if err != nil || !failing {
		return err
	}
	_, err = p.Store.EditFleet(ctx, instance.Project, instance.Fleet, func(e *store.FleetEdit) error {
		at := slices.IndexFunc(e.Instances, func(i store.Instance) bool { return i.ID == instanceID })
		if at < 0 || e.Instances[at].Condition.V.Resting() || !anotherIsOpen(e.Instances, instance) {
			return nil
		}
		i := e.Instances[at]
		i.Condition.V = i.Condition.V.BeginRest(time.Now())
		return e.Save(i, describe(i))
	})
	if err != nil {
		return err
	}
	if instance, err = p.Store.Instance(ctx, instanceID); err != nil {
		return err
	}
	return p.Workflows.Announce(ctx, instance)
}

func anotherIsOpen(instances []store.Instance, beside store.Instance) bool {
	return slices.ContainsFunc(instances, func(i store.Instance) bool {
		return i.Fleet == beside.Fleet && i.ID != beside.ID && inventory.InService(i)
	})
}

func isLastOpen(ctx context.Context, p *plant.Plant, instance store.Instance) (bool, error) {
	instances, err := p.Store.ListInstances(ctx, store.Window{Project: instance.Project, Fleet: instance.Fleet})
	return !anotherIsOpen(instances, instance), err
}

func isFailing(ctx context.Context, p *plant.Plant, instance store.Instance) (bool, error) {
	c := instance.Condition.V
	if c.OnTrial() {
		verdicts, err := trial(ctx, p, instance)
		return slices.Contains(verdicts, failedEarly) && !slices.Contains(verdicts, lasted), err
	}
	ended, err := p.Store.JobsEndedOn(ctx, instance.ID, store.At(c.CountFrom), jobsRead)
	if err != nil {
		return false, err
	}
	ended = slices.DeleteFunc(ended, func(job store.PastJob) bool { return verdictOf(job) == silent })
	streak := ended[:min(len(ended), condition.Streak)]
	if len(streak) < condition.Streak || slices.ContainsFunc(streak, func(job store.PastJob) bool { return verdictOf(job) == lasted }) {
		return false, nil
	}
	if slices.ContainsFunc(streak, func(job store.PastJob) bool { return job.User != streak[0].User }) {
		return true, nil
	}
	return awaitEvidence(ctx, p, instance, streak)
}

// trial returns the verdicts of the jobs that a host has been given since its rest.
func trial(ctx context.Context, p *plant.Plant, instance store.Instance) ([]verdict, error) {
	jobs, err := p.Store.JobsCreatedOn(ctx, instance.ID, store.At(instance.Condition.V.Rest.Until))
	verdicts := make([]verdict, len(jobs))
	for i, job := range jobs {
		verdicts[i] = verdictOf(job)
	}
	return verdicts, err
}

// awaitEvidence reports whether jobs like a streak's last on another host. It waits for those that have only just
// started there: in the minute that they need, a broken host could fail the whole queue.
func awaitEvidence(ctx context.Context, p *plant.Plant, instance store.Instance, streak []store.PastJob) (bool, error) {
	changed, unsubscribe := p.Store.Subscribe(store.FleetsTopic(instance.Project)) // which covers the jobs of its whole pool
	defer unsubscribe()
	proven, awaited, err := evidence(ctx, p, streak)
	if proven || len(awaited) == 0 || err != nil {
		return proven, err
	}
	if last, err := isLastOpen(ctx, p, instance); last || err != nil {
		return false, err
	}
	for deadline := time.Now().Add(evidenceWait); !proven && len(awaited) > 0 && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-changed:
		case <-time.After(time.Second): // a job that runs on announces nothing
		}
		var open []string
		if proven, open, err = evidence(ctx, p, streak); err != nil {
			return false, err
		}
		awaited = slices.DeleteFunc(awaited, func(id string) bool { return !slices.Contains(open, id) })
	}
	return proven, nil
}

// evidence goes by the youngest decided job of the same work on each other host. It also returns the undecided
// jobs of the hosts that have no such job.
func evidence(ctx context.Context, p *plant.Plant, streak []store.PastJob) (proven bool, open []string, err error) {
	for i, failed := range streak {
		if failed.Work == "" || slices.IndexFunc(streak, func(job store.PastJob) bool { return job.Work == failed.Work }) < i {
			continue
		}
		others, err := p.Store.JobsElsewhere(ctx, failed.Work, failed.InstanceID, store.At(time.Now().Add(-evidenceLife)), jobsRead)
		if err != nil {
			return false, nil, err
		}
		// The other ranks of a gang that failed may only be hanging.
		others = slices.DeleteFunc(others, func(other store.PastJob) bool {
			return slices.ContainsFunc(streak, func(job store.PastJob) bool { return job.RunID == other.RunID && job.LeaseID == other.LeaseID })
		})
		failsOn := map[string]bool{}
		for _, other := range others {
			switch verdictOf(other) {
			case failedEarly:
				failsOn[other.InstanceID] = true
			case lasted:
				if !failsOn[other.InstanceID] {
					return true, nil, nil
				}
			}
		}
		for _, other := range others {
			if verdictOf(other) == undecided && !failsOn[other.InstanceID] {
				open = append(open, other.ID)
			}
		}
	}
	return false, open, nil
}
