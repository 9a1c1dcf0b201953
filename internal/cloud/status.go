package cloud

import (
	"context"
	"fmt"

	"github.com/berth-run/berth/activities/backend"
)

// Status describes an acquired machine. One that is too new for its provider to show is Booting, not Gone.
// Reclaimed, or Interrupted in any state, means an interruption.
func (m *Market) Status(ctx context.Context, rental Rental) (backend.Machine, error) {
	p, err := m.provider(rental.Project, rental.Backend)
	if err != nil {
		return backend.Machine{}, err
	}
	state, _, err := rental.load(ctx)
	if err != nil {
		return backend.Machine{}, err
	}
	if state.MachineID == "" {
		return backend.Machine{}, backend.Errorf(backend.Invalid, "%s has not been acquired", rental.Name)
	}
	return p.status(ctx, rental, state)
}

func (p *provider) status(ctx context.Context, rental Rental, state progress) (backend.Machine, error) {
	settled := state.settled()
	machine, err := p.Get(ctx, backend.Ref{ID: state.MachineID, Region: rental.Region})
	if err == nil && unknown(machine) && !settled {
		machine.State = backend.Booting
	}
	return machine, err
}

// unknown tells a machine that the provider has no record of from one that it reports as destroyed.
func unknown(machine backend.Machine) bool {
	return machine.State == backend.Gone && machine.Name == ""
}

// AwaitAddress polls an acquired machine until it is no longer Booting, and rides out errors that may
// pass. It calls progress, unless nil, with each description or such error's text as Message.
func (m *Market) AwaitAddress(ctx context.Context, rental Rental, progress func(backend.Machine)) (backend.Machine, error) {
	p, err := m.provider(rental.Project, rental.Backend)
	if err != nil {
		return backend.Machine{}, err
	}
	for round := 0; ; round++ {
		machine, err := m.Status(ctx, rental)
		switch {
		case Retryable(err):
			machine = backend.Machine{State: backend.Booting, Message: err.Error()}
		case err != nil, machine.State != backend.Booting:
			return machine, err
		}
		if progress != nil {
			progress(machine)
		}
		if err := p.pause(ctx, round); err != nil {
			return machine, fmt.Errorf("wait for %s to boot: %w", rental.Name, err)
		}
	}
}
