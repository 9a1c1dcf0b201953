package machine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
)

// handOverPause is how often an instance looks whether the one before it has let go of their machine.
const handOverPause = 200 * time.Millisecond

// storeError is a fault of the database in the middle of a check, which is not the host's.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (a Activities) owner(instance store.Instance) host.Owner {
	return host.Owner{Installation: a.Store.Identity().ID, Fleet: instance.Project + "/" + instance.Fleet, Instance: instance.ID}
}

// inspectAsOwner inspects a machine that is this instance's or nobody's, or that an instance which is gone left behind.
func (a Activities) inspectAsOwner(ctx context.Context, machine *host.Host, instance store.Instance) (host.Facts, error) {
	me := a.owner(instance)
	for {
		facts, err := machine.Inspect(ctx, me)
		owned, ok := errors.AsType[*host.OwnedError](err)
		if !ok || owned.Owner.Installation != me.Installation {
			return facts, err
		}
		other, err := a.Store.Instance(ctx, owned.Owner.Instance)
		switch {
		case refusal.KindOf(err) == refusal.NotFound, err == nil && other.Status == api.InstanceTerminated:
			err = machine.TakeOver(ctx, owned.Owner, me)
		case err != nil:
			err = storeError{err}
		case other.Leaving(): // it is about to kill every job there
			err = sleep.For(ctx, handOverPause)
		case owned.Owner.Fleet == me.Fleet:
			err = fmt.Errorf("it is the same machine as %s (%s): list it only once", other.Name, other.Hostname)
		default:
			err = owned
		}
		if err != nil {
			return facts, err
		}
	}
}
