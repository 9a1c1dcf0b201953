package machine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// volumeStep is the next thing to do for a volume.
type volumeStep uint8

const (
	stepNone volumeStep = iota
	stepCreate
	stepAbandon
	stepBeginAttach
	stepAttach
	stepStayAttached
	stepBeginDetach
	stepDetach
	stepDelete
)

const (
	// volumeRereadEvery is how often a step looks unprompted whether it is still called for. A lease's end is not announced.
	volumeRereadEvery = 3 * time.Second
	firstVolumePause  = 250 * time.Millisecond
	lastVolumePause   = 30 * time.Second
)

// nextStep is what a volume's row and its users call for. A detachment that has begun is always finished.
func nextStep(v store.Volume, users []store.VolumeUser) volumeStep {
	switch v.Attachment {
	case api.Detaching:
		return stepDetach
	case api.Attaching:
		if slices.ContainsFunc(users, func(u store.VolumeUser) bool { return u.InstanceID == v.InstanceID && u.Awaits() }) {
			return stepAttach
		}
		return stepBeginDetach
	case api.Attached:
		if slices.ContainsFunc(users, func(u store.VolumeUser) bool { return u.InstanceID == v.InstanceID }) {
			return stepStayAttached
		}
		return stepBeginDetach
	}
	switch {
	case v.Status == api.VolumeCreating && v.Failure != "":
		return stepAbandon
	case v.Status == api.VolumeCreating:
		return stepCreate
	case v.Status == api.VolumeDeleting:
		return stepDelete
	case v.Status == api.VolumeActive && v.IsDisk() && slices.ContainsFunc(users, store.VolumeUser.Awaits):
		return stepBeginAttach
	}
	return stepNone
}

// volumeWork is one step, and the row that called for it.
type volumeWork struct {
	Activities
	volume store.Volume
	step   volumeStep
	// forceAt is set when a detach first asks the provider, and lasts over the step's tries.
	forceAt time.Time
}

func (a Activities) loadVolumeWork(ctx context.Context, id string) (w volumeWork, err error) {
	if w.volume, err = a.Store.Volume(ctx, id); err != nil {
		return w, err
	}
	users, err := a.Store.VolumeUsers(ctx, id)
	w.Activities, w.step = a, nextStep(w.volume, users)
	return w, err
}

// ManageVolume takes a volume through the steps that its row calls for, until there is none.
func (a Activities) ManageVolume(ctx context.Context, in wire.VolumeInput) (wire.None, error) {
	for {
		w, err := a.loadVolumeWork(ctx, in.ID)
		if err == nil && w.step != stepNone {
			err = w.retry(ctx)
		}
		if err != nil || w.step == stepNone {
			return wire.None{}, err
		}
	}
}

// retry tries the step until it succeeds or is no longer called for. What goes wrong meanwhile is shown beside the volume.
func (w *volumeWork) retry(ctx context.Context) error {
	stepping, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	go func() { leave(w.awaitChange(stepping)) }()
	for pause := firstVolumePause; ; pause = min(2*pause, lastVolumePause) {
		err := w.try(stepping)
		if err == nil {
			return nil
		}
		if stepping.Err() == nil {
			if err := w.report(ctx, err); err != nil {
				return err
			}
		}
		if sleep.For(stepping, pause) == nil {
			continue
		}
		if cause := context.Cause(stepping); !errors.Is(cause, errMovedOn) {
			return cause
		}
		return nil
	}
}

func (w *volumeWork) awaitChange(ctx context.Context) error {
	changed, unsubscribe := w.Store.Subscribe(store.FleetsTopic(w.volume.Project)) // which a job's end touches too
	defer unsubscribe()
	for {
		now, err := w.loadVolumeWork(ctx, w.volume.ID)
		if err != nil {
			return err
		}
		if now.step != w.step || now.volume.AttachmentAt != w.volume.AttachmentAt {
			return errMovedOn
		}
		if err := sleep.For(ctx, firstVolumePause); err != nil { // lets a burst of changes share one look
			return err
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(volumeRereadEvery):
		}
	}
}

func (w *volumeWork) try(ctx context.Context) error {
	switch w.step {
	case stepCreate:
		return w.create(ctx)
	case stepAbandon:
		return w.abandon(ctx)
	case stepBeginAttach:
		return w.beginAttach(ctx)
	case stepAttach:
		return w.attach(ctx)
	case stepBeginDetach:
		return w.beginDetach(ctx)
	case stepDetach:
		return w.detach(ctx)
	case stepDelete:
		return w.delete(ctx)
	}
	<-ctx.Done()
	return ctx.Err()
}

// advance changes the row if it still calls for the step. It outlasts the step, which ends as soon as the row has changed.
func (w *volumeWork) advance(ctx context.Context, change func(*store.Volume, []store.VolumeUser) (event string)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	_, err := w.Store.EditVolume(ctx, w.volume.ID, func(v *store.Volume, users []store.VolumeUser) (string, error) {
		if nextStep(*v, users) != w.step || v.AttachmentAt != w.volume.AttachmentAt {
			return "", store.ErrUnchanged
		}
		return change(v, users), nil
	})
	return err
}

func (w *volumeWork) report(ctx context.Context, cause error) error {
	message := "Berth keeps trying: " + cause.Error()
	if w.step == stepDelete || w.step == stepAbandon {
		message = "It may still be billed, and Berth keeps trying to delete it: " + cause.Error()
	}
	return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
		v.Message = message
		return ""
	})
}

func (w *volumeWork) volumeRental() cloud.Rental {
	v := w.volume
	return cloud.Rental{
		Project: v.Project, Backend: v.Config.V.Backend, Region: v.Config.V.Region, Name: v.ProviderName,
		Journal: journal{name: v.ProviderName, load: w.Store.VolumeJournal, swap: w.Store.SwapVolumeJournal},
	}
}

func (w *volumeWork) ref(providerID string) cloud.VolumeRef {
	config := w.volume.Config.V
	return cloud.VolumeRef{Project: w.volume.Project, Backend: config.Backend, Ref: backend.Ref{ID: providerID, Region: config.Region}}
}

// isFinal reports whether asking a provider again would get the same refusal.
func isFinal(err error) bool {
	return err != nil && !cloud.Retryable(err)
}
