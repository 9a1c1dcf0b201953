package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/cloud/rest"
)

const (
	// maxSends bounds the creates of one rental that end with neither a reply nor a machine.
	maxSends = 3
	// journalTimeout bounds recording a create's outcome once the caller has gone.
	journalTimeout = 10 * time.Second
)

// ErrReleased is returned, as backend.Invalid, for a rental that Release has been called for.
var ErrReleased = errors.New("it has been given back")

// Request asks for one machine.
type Request struct {
	backend.CreateRequest
	// Login pulls the image. It is secret, so only the built-in backends that pull images get it.
	Login *boot.Login
	// OnDoubt, unless nil, is told the error of a create whose outcome Acquire then has to find out.
	OnDoubt func(error)
}

// Acquire returns the rental's machine, creating it if it does not exist. It may be repeated after a
// crash at any point, and may block for minutes while it finds out what became of a lost request.
//
// After backend.Transient or backend.Unavailable, call it again. Any other kind is final. Whatever it
// returns, the rental must end with Release. The request's Name is taken from the rental.
func (m *Market) Acquire(ctx context.Context, rental Rental, request Request) (backend.Machine, error) {
	p, err := m.provider(rental.Project, rental.Backend)
	if err != nil {
		return backend.Machine{}, err
	}
	request.Name = rental.Name
	for round := 0; ; round++ {
		machine, err := p.acquireStep(ctx, rental, request)
		if err != nil {
			return backend.Machine{}, err
		}
		if machine != nil {
			return *machine, usable(*machine)
		}
		if err := p.pause(ctx, round); err != nil {
			return backend.Machine{}, fmt.Errorf("find out whether %s was created: %w", rental.Name, err)
		}
	}
}

// Retryable reports whether a backend's error may pass, so that the call is worth repeating.
func Retryable(err error) bool {
	kind := backend.KindOf(err)
	return kind == backend.Transient || kind == backend.Unavailable
}

// usable turns a machine that never started, as after a losing bid, into a reason to try the next offer.
func usable(machine backend.Machine) error {
	if machine.State == backend.Booting || machine.State == backend.Running {
		return nil
	}
	return backend.Errorf(backend.NoCapacity, "machine %s did not start: %s", machine.ID, cmp.Or(machine.Message, string(machine.State)))
}

// acquireStep returns nil while the outcome is open.
func (p *provider) acquireStep(ctx context.Context, rental Rental, request Request) (*backend.Machine, error) {
	state, text, err := rental.load(ctx)
	switch {
	case err != nil:
		return nil, err
	case state.Released:
		return nil, backend.Errorf(backend.Invalid, "%s: %w", rental.Name, ErrReleased)
	case state.MachineID != "":
		return p.resume(ctx, rental, state)
	}
	if state.Sends > 0 {
		settled := state.settled() // judged before listing: only a listing begun afterwards proves absence
		found, err := p.named(ctx, rental)
		switch {
		case err != nil:
			return nil, err
		case len(found) > 0:
			return p.adopt(ctx, rental, found)
		case !settled:
			return nil, nil
		case state.Sends >= maxSends:
			return nil, backend.Errorf(backend.NoCapacity, "%d requests made no %s. The last: %s", state.Sends, p.noun, cmp.Or(state.Doubt, p.name+" did not answer"))
		}
	}
	deadline := time.Now().Add(p.createTimeout)
	state.Sends++
	state.SentAt, state.HiddenUntil = time.Now().UTC(), deadline.Add(p.visibility).UTC()
	if swapped, err := rental.swap(ctx, text, state); !swapped {
		return nil, err
	}
	return p.send(ctx, rental, request, state, deadline)
}

// send makes the one create that sent has announced, and records what came of it.
func (p *provider) send(ctx context.Context, rental Rental, request Request, sent progress, deadline time.Time) (*backend.Machine, error) {
	createCtx, cancel := context.WithDeadline(ctx, deadline)
	machine, createErr := p.create(createCtx, request)
	cancel()
	refused := createErr != nil && backend.KindOf(createErr) != backend.Transient

	recordCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journalTimeout)
	defer cancel()
	state, err := rental.update(recordCtx, func(s *progress) {
		if createErr == nil {
			s.MachineID = cmp.Or(s.MachineID, machine.ID)
		} else if !refused {
			s.Doubt = rest.Tidy(createErr.Error())
		}
		switch {
		case !s.HiddenUntil.Equal(sent.HiddenUntil): // someone else has taken over
		case refused:
			s.Sends, s.HiddenUntil = s.Sends-1, time.Time{}
		case createErr != nil && p.config.Type == Custom: // its worker may carry on until the deadline
		default:
			s.HiddenUntil = time.Now().Add(p.visibility).UTC()
		}
	})
	if createErr != nil && !refused && request.OnDoubt != nil {
		request.OnDoubt(createErr)
	}
	switch {
	case err != nil:
		return nil, err
	case refused:
		return nil, createErr
	case createErr != nil, state.Released, state.Sends > 1, state.MachineID != machine.ID:
		return nil, nil // the next step sorts it out from the journal
	}
	return &machine, nil
}

// adopt records the best of the machines that bear the rental's name.
func (p *provider) adopt(ctx context.Context, rental Rental, found []backend.Machine) (*backend.Machine, error) {
	order := []backend.State{backend.Running, backend.Booting, backend.Reclaimed, backend.Failed, backend.Deleting}
	best := slices.MinFunc(found, func(a, b backend.Machine) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State)), cmp.Compare(a.ID, b.ID))
	})
	state, err := rental.update(ctx, func(s *progress) {
		s.MachineID, s.Adopted = cmp.Or(s.MachineID, best.ID), true
	})
	if err != nil || state.Released || state.MachineID != best.ID {
		return nil, err
	}
	return &best, p.deleteOthers(ctx, found, best.ID)
}

// resume describes the recorded machine, first deleting any duplicate that a crash left.
func (p *provider) resume(ctx context.Context, rental Rental, state progress) (*backend.Machine, error) {
	if state.Adopted || state.Sends > 1 {
		found, err := p.named(ctx, rental)
		if err != nil {
			return nil, err
		}
		if err := p.deleteOthers(ctx, found, state.MachineID); err != nil {
			return nil, err
		}
	}
	machine, err := p.status(ctx, rental, state)
	return &machine, err
}

func (p *provider) deleteOthers(ctx context.Context, machines []backend.Machine, keep string) error {
	for _, machine := range machines {
		if machine.ID == keep || machine.State == backend.Deleting {
			continue
		}
		if err := p.Delete(ctx, machine.Ref()); err != nil {
			return backend.Errorf(backend.Transient, "delete the duplicate %s: %w", machine.ID, err)
		}
	}
	return nil
}

// named lists the machines that bear the rental's name. It does not trust the backend's own filtering,
// because what it returns gets deleted.
func (p *provider) named(ctx context.Context, rental Rental) ([]backend.Machine, error) {
	if rental.Name == "" {
		return nil, backend.Errorf(backend.Invalid, "a rental needs a name")
	}
	return p.List(ctx, backend.Filter{Name: rental.Name, Region: rental.Region})
}
