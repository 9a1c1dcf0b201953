package reconcile

import (
	"context"
	"errors"
	"log/slog"

	"github.com/berth-run/berth/internal/store"
)

// sweepMachines deletes the recorded machines that should be gone, and reports those that Berth never recorded.
func (r *Reconciler) sweepMachines(ctx context.Context) error {
	flagErr := r.flagOrphans(ctx) // first, since it asks no provider
	found, err := r.Market.Sweep(ctx, r.Store.Identity().ID, r.Store.Journal)
	var unrecorded []store.Stray
	for _, stray := range found {
		machine := stray.Machine
		if stray.Recorded && stray.Err == nil {
			slog.Info("deleted a stray machine", "backend", stray.Backend, "machine", machine.ID)
			continue
		}
		slog.Warn("a stray machine is being billed", "backend", stray.Backend, "machine", machine.ID, "error", stray.Err)
		unrecorded = append(unrecorded, store.Stray{
			Project: stray.Project, Backend: stray.Backend, MachineID: machine.ID, MachineName: machine.Name, Price: machine.Price,
		})
	}
	return errors.Join(flagErr, err, r.Store.RecordStrays(ctx, unrecorded, err == nil))
}
