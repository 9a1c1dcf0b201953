package control

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// Drain stops new placements on one GPU, on an instance, or on all of a fleet's, now or at a later time.
func (s *Service) Drain(ctx context.Context, project, fleet string, request api.InstanceRequest) error {
	now := time.Now()
	switch window := !request.At.IsZero() || !request.Until.IsZero(); {
	case window && request.GPU != nil:
		return refusal.New(refusal.Invalid, "a maintenance window closes whole hosts: leave out the GPU")
	case !request.At.IsZero() && request.At.Before(now.Add(-time.Minute)): // the minute allows for the caller's clock
		return refusal.New(refusal.Invalid, "the window would begin at %s, which has passed", clock(request.At))
	case !request.Until.IsZero() && (!request.Until.After(now) || !request.Until.After(request.At)):
		return refusal.New(refusal.Invalid, "the window would end at %s, before it begins", clock(request.Until))
	}
	return s.editInstances(ctx, project, fleet, request.Instance, func(i *store.Instance) (string, error) {
		event, err := drain(i, request, now)
		if request.Reason != "" {
			event += ": " + request.Reason
		}
		return event, err
	})
}

func clock(t time.Time) string { return t.UTC().Format(api.DateInMessage) }

func drain(i *store.Instance, request api.InstanceRequest, now time.Time) (event string, err error) {
	interrupted := ""
	if request.Evict {
		interrupted = ", and its runs are interrupted"
	}
	if request.GPU != nil {
		id, err := gpuOf(*i, request)
		if err != nil {
			return "", err
		}
		i.Condition.V = i.Condition.V.DrainGPU(id, request.Reason, request.Evict, now)
		return fmt.Sprintf("GPU %d is drained%s", *request.GPU, interrupted), nil
	}
	m := &i.Maintenance.V
	if m.Reason = cmp.Or(request.Reason, m.Reason); request.At.IsZero() && request.Until.IsZero() {
		i.Drained, i.Evicting = true, request.Evict
		return "Drained" + interrupted, nil
	}
	m.At, m.Until = cmp.Or(request.At, now).UTC(), request.Until.UTC()
	if event = "Maintenance is planned from " + clock(m.At); !m.Until.IsZero() {
		event += " to " + clock(m.Until)
	}
	return event, nil
}

func gpuOf(i store.Instance, request api.InstanceRequest) (string, error) {
	switch gpus, n := i.Layout().GPUs, *request.GPU; {
	case request.Instance == "":
		return "", refusal.New(refusal.Invalid, "name the instance that has GPU %d", n)
	case n < 0 || n >= len(gpus):
		return "", refusal.New(refusal.NotFound, "%s has no GPU %d: it has %d, numbered from 0", i.Name, n, len(gpus))
	default:
		return gpus[n].ID, nil
	}
}

// Undrain opens instances, or one GPU, to new runs again. It also drops a planned window, ends a rest, and overrules
// the findings that no check can clear.
func (s *Service) Undrain(ctx context.Context, project, fleet string, request api.InstanceRequest) error {
	return s.editInstances(ctx, project, fleet, request.Instance, func(i *store.Instance) (string, error) {
		if request.GPU != nil {
			id, err := gpuOf(*i, request)
			if err != nil {
				return "", err
			}
			i.Condition.V = i.Condition.V.Undrain(id, time.Now())
			return fmt.Sprintf("GPU %d is open to new runs", *request.GPU), nil
		}
		i.Drained, i.Evicting, i.Maintenance.V, i.Condition.V = false, false, api.Maintenance{}, i.Condition.V.Undrain("", time.Now())
		return "Open to new runs", nil
	})
}

// Accept has one of the team's own hosts inspected as if it were new, so that it may have less than it had.
func (s *Service) Accept(ctx context.Context, project, fleet, instance string) error {
	if instance == "" {
		return refusal.New(refusal.Invalid, "name the instance to accept")
	}
	return s.editFleet(ctx, project, fleet, func(e *store.FleetEdit) error {
		chosen, err := choose(e, project, fleet, instance)
		if err != nil {
			return err
		}
		for _, i := range chosen {
			if i.Rented() {
				return refusal.New(refusal.Conflict, "%s is rented as its offer describes it: delete it instead", i.Name)
			}
			if err := e.RefuseIfBusy(i, "accept"); err != nil {
				return err
			}
			i.Status, i.Message, i.Accepting = api.InstanceProvisioning, "", true
			if err := e.Save(i, "It will be taken as it is now"); err != nil {
				return err
			}
		}
		return nil
	})
}
