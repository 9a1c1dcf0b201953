// Package machine holds the activities of an instance's life. Each reads the instance's row, acts only
// if it is at the right stage, and writes only if the row still calls for it.
package machine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Activities serves the activities.
type Activities struct{ *plant.Plant }

// errMovedOn ends the work of a stage that the instance has left.
var errMovedOn = errors.New("the instance is at another stage")

// rereadEvery is how often a stage reads its row unprompted. A process that dies straight after a write never announces it.
const rereadEvery = time.Minute

// Load returns an instance's stage.
func (a Activities) Load(ctx context.Context, in wire.InstanceInput) (wire.Stage, error) {
	instance, err := a.Store.Instance(ctx, in.ID)
	if err != nil {
		return wire.Stage{}, err
	}
	return wire.Stage{Status: instance.Status, Rented: instance.Rented(), Message: instance.Message}, a.Workflows.Announce(ctx, instance)
}

// during does a stage's work for as long as the instance has one of the statuses, and then loads it.
func (a Activities) during(ctx context.Context, in wire.InstanceInput, work func(context.Context, store.Instance) error, statuses ...api.InstanceStatus) (wire.Stage, error) {
	changed, unsubscribe := a.Store.Subscribe(store.InstanceTopic(in.ID))
	defer unsubscribe()
	instance, err := a.Store.Instance(ctx, in.ID)
	if err != nil {
		return wire.Stage{}, err
	}
	if !slices.Contains(statuses, instance.Status) {
		return a.Load(ctx, in)
	}
	staged, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	go func() {
		for {
			select {
			case <-staged.Done():
				return
			case <-changed:
			case <-time.After(min(rereadEvery, cmp.Or(a.LostAfter, rereadEvery))):
			}
			if now, err := a.Store.Instance(staged, in.ID); err != nil {
				leave(err) // the change will not be announced again
			} else if !slices.Contains(statuses, now.Status) {
				leave(errMovedOn)
			}
		}
	}()
	if err := work(staged, instance); err != nil && !errors.Is(context.Cause(staged), errMovedOn) {
		return wire.Stage{}, err
	}
	return a.Load(ctx, in)
}

// edit changes an instance that still has the status with which it was read.
func (a Activities) edit(ctx context.Context, read store.Instance, change func(*store.Instance) (event string, err error)) (store.Instance, error) {
	return a.Store.EditInstance(ctx, read.ID, func(i *store.Instance) (string, error) {
		if i.Status != read.Status {
			return "", store.ErrUnchanged
		}
		return change(i)
	})
}

// setMessage sets the message that is shown beside an instance.
func (a Activities) setMessage(ctx context.Context, instance store.Instance, message string) error {
	_, err := a.edit(ctx, instance, func(i *store.Instance) (string, error) {
		if i.Message == message {
			return "", store.ErrUnchanged
		}
		i.Message = message
		return "", nil
	})
	return err
}
