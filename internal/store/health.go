package store

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
)

// Layout is the instance's GPUs and blocks. A rented machine's blocks have only the GPUs of its offer.
func (i Instance) Layout() condition.Layout {
	gpus := i.Facts.V.GPUs
	if i.Rented() {
		gpus = gpus[:min(len(gpus), i.Rental.V.Host.GPUs)]
	}
	return condition.Layout{GPUs: gpus, Blocks: i.Blocks}
}

// Health sums up the instance's condition.
func (i Instance) Health() condition.Summary {
	return i.Condition.V.Summary(i.Layout(), i.CreatedAt.Time())
}

// ShownStatus is the status that people see, which is unreachable only for a host that did not answer.
func (i Instance) ShownStatus() api.InstanceStatus {
	if i.Status == api.InstanceUnreachable && i.ShownAs != "" {
		return i.ShownAs
	}
	return i.Status
}

// SuspectInstance keeps new jobs off a host that did not answer, until it has been inspected and cleared of stale
// ones, and returns the row. It always raises the version, so a clearing that began earlier does not count.
func (s *Store) SuspectInstance(ctx context.Context, id, why string) (Instance, error) {
	return s.suspend(ctx, id, "", why, "Unreachable: ")
}

// RecheckInstance is SuspectInstance for a host that answered.
func (s *Store) RecheckInstance(ctx context.Context, id, why string) (Instance, error) {
	return s.suspend(ctx, id, api.InstanceProvisioning, why, "Out of service until it has been inspected: ")
}

func (s *Store) suspend(ctx context.Context, id string, shownAs api.InstanceStatus, why, lead string) (Instance, error) {
	return s.EditInstance(ctx, id, func(i *Instance) (string, error) {
		if i.Status != api.InstanceReady {
			return "", nil
		}
		i.Status, i.ShownAs, i.Message = api.InstanceUnreachable, shownAs, why
		return lead + why, nil
	})
}
