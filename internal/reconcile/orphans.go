package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/store"
)

// flagOrphans says beside each rented instance whether its backend has left server.yml. One that is leaving says so itself.
func (r *Reconciler) flagOrphans(ctx context.Context) error {
	instances, err := r.Store.RentedInstances(ctx)
	for _, instance := range instances {
		orphaned := !slices.Contains(r.Market.Names(instance.Project), instance.Backend)
		warning := "backend " + instance.Backend + " is " + cloud.ErrNotConfigured.Error() + ", so Berth cannot delete this machine, which may still be billed"
		if orphaned == strings.HasPrefix(instance.Message, warning) {
			continue
		}
		_, editErr := r.Store.EditInstance(ctx, instance.ID, func(i *store.Instance) (string, error) {
			rest, flagged := strings.CutPrefix(i.Message, warning)
			switch {
			case i.Leaving() || flagged == orphaned:
				return "", store.ErrUnchanged
			case flagged:
				i.Message = strings.TrimPrefix(rest, "; ")
				return "Its backend is back in server.yml", nil
			}
			i.Message = strings.TrimSuffix(warning+"; "+i.Message, "; ")
			return "Its " + warning, nil
		})
		err = errors.Join(err, editErr)
	}
	return err
}
