package health

import (
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
)

const (
	// How often Advance looks for a job that has lasted on a host on trial, and whether a resting one has become
	// its fleet's last. Neither is announced, so that a job which succeeds has nothing to do.
	trialPause = time.Second
	restPause  = 10 * time.Second
)

// Advance makes the changes that time brings to a ready instance: the start and end of its maintenance window,
// of its rest and of its trial. It returns the row, and when to call again at the latest, which may be zero.
func Advance(ctx context.Context, p *plant.Plant, instance store.Instance) (_ store.Instance, next time.Time, err error) {
	if instance, err = advanceWindow(ctx, p, instance); err != nil {
		return instance, next, err
	}
	if instance, err = advanceRest(ctx, p, instance); err != nil {
		return instance, next, err
	}
	window, c := instance.Maintenance.V, instance.Condition.V
	times := []time.Time{window.At, window.Until}
	if c.OnTrial() {
		times = append(times, time.Now().Add(trialPause))
	} else if c.Resting() {
		times = append(times, time.Now().Add(restPause), c.Rest.Until)
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) > 0 {
		next = slices.MinFunc(times, time.Time.Compare)
	}
	return instance, next, nil
}

func due(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }

func advanceWindow(ctx context.Context, p *plant.Plant, instance store.Instance) (_ store.Instance, err error) {
	if window := instance.Maintenance.V; !due(window.At) && !due(window.Until) {
		return instance, nil
	}
	if due(instance.Maintenance.V.Until) && instance.Rented() { // inspecting it as new would end its rental at any fault
		if instance, _, err = Check(ctx, p, instance); err != nil {
			return instance, err
		}
	}
	return edit(ctx, p, instance.ID, func(i *store.Instance) (string, bool) {
		switch window := &i.Maintenance.V; {
		case i.Status != api.InstanceReady:
		case due(window.Until):
			if !i.Rented() {
				i.Status, i.Message = api.InstanceProvisioning, ""
			}
			return endWindow(i), true
		case due(window.At):
			i.Drained, i.Evicting, window.At = true, true, time.Time{}
			return "Drained for its maintenance window, and its runs are interrupted", true
		}
		return "", false
	})
}

func endWindow(i *store.Instance) (event string) {
	i.Drained, i.Evicting, i.Maintenance.V = false, false, api.Maintenance{}
	return "Its maintenance window has ended"
}

// EndOverrunWindow ends the window of a host that has not come back in time, which Advance never sees. Its outage is then
// a fault that people hear of. It is checked when it does come back.
func EndOverrunWindow(ctx context.Context, p *plant.Plant, instance store.Instance) error {
	overrun := func(i store.Instance) bool {
		return due(i.Maintenance.V.Until) && (i.Status == api.InstanceUnreachable || i.Status == api.InstanceFailed)
	}
	if !overrun(instance) {
		return nil
	}
	_, err := edit(ctx, p, instance.ID, func(i *store.Instance) (string, bool) {
		if !overrun(*i) {
			return "", false
		}
		return endWindow(i), true
	})
	return err
}

func advanceRest(ctx context.Context, p *plant.Plant, instance store.Instance) (store.Instance, error) {
	read := instance.Condition.V.Rest
	if read == nil {
		return instance, nil
	}
	var over bool
	var err error
	switch {
	case read.OnTrial:
		var verdicts []verdict
		verdicts, err = trial(ctx, p, instance)
		over = slices.Contains(verdicts, lasted)
	case due(read.Until):
		over = true
	default:
		over, err = isLastOpen(ctx, p, instance)
	}
	if err != nil || !over {
		return instance, err
	}
	return edit(ctx, p, instance.ID, func(i *store.Instance) (string, bool) {
		switch c := &i.Condition.V; {
		case c.Rest == nil || c.Rest.Count != read.Count || c.Rest.OnTrial != read.OnTrial:
			return "", false
		case read.OnTrial:
			*c = c.Forgive(time.Now())
		default:
			*c = c.BeginTrial(time.Now())
		}
		return describe(*i), true
	})
}
