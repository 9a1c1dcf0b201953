package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
)

// Release deletes the rental's machine, and any other of its name, and forbids creating one. It returns
// nil only once the provider confirms that none is left and every create has had time to show, which
// may take minutes. After any error the machine may still be billed: call it again.
func (m *Market) Release(ctx context.Context, rental Rental) error {
	state, err := rental.update(ctx, func(s *progress) { s.Released = true })
	if err != nil || state.Sends == 0 {
		return err
	}
	p, err := m.provider(rental.Project, rental.Backend)
	if err != nil {
		return fmt.Errorf("%s may still be billed: %w", rental.Name, err)
	}
	return p.release(ctx, rental)
}

func (p *provider) release(ctx context.Context, rental Rental) error {
	for round := 0; ; round++ {
		if gone, err := p.releaseStep(ctx, rental); gone || err != nil {
			return err
		}
		if err := p.pause(ctx, round); err != nil {
			return fmt.Errorf("wait for %s to confirm that %s is gone: %w", p.name, rental.Name, err)
		}
	}
}

func (p *provider) releaseStep(ctx context.Context, rental Rental) (gone bool, err error) {
	state, _, err := rental.load(ctx)
	if err != nil {
		return false, err
	}
	settled := state.settled() // judged before looking: only a look begun afterwards proves absence
	left, shown, lookErr := p.remains(ctx, rental, state)
	if state.MachineID == "" && len(left) > 0 { // before deleting: it belongs on the bill even if that fails
		_, err = rental.update(ctx, func(s *progress) { s.MachineID = cmp.Or(s.MachineID, left[0].ID) })
	}
	if err := errors.Join(err, p.deleteOthers(ctx, left, ""), lookErr); err != nil {
		return false, err
	}
	if shown {
		state, err = rental.update(ctx, func(s *progress) {
			if s.Sends == 1 { // the only create has shown its machine, so there is nothing to wait for
				s.HiddenUntil = time.Time{}
			}
		})
		settled = settled || state.HiddenUntil.IsZero()
	}
	return err == nil && settled && len(left) == 0, err
}

// remains finds what is left of a rental by ID and by name, and whether the provider knows of it at all.
// Beside an error it returns what is still worth deleting, so that one broken call does not leave a machine billed.
func (p *provider) remains(ctx context.Context, rental Rental, state progress) (left []backend.Machine, shown bool, err error) {
	left, listErr := p.named(ctx, rental)
	listed := slices.ContainsFunc(left, func(m backend.Machine) bool { return m.ID == state.MachineID })
	if state.MachineID == "" || listed {
		return left, len(left) > 0, listErr
	}
	machine, getErr := p.Get(ctx, backend.Ref{ID: state.MachineID, Region: rental.Region})
	if getErr != nil {
		machine = backend.Machine{ID: state.MachineID, Region: rental.Region, State: backend.Running}
	}
	if machine.State != backend.Gone {
		left = append(left, machine)
	}
	return left, len(left) > 0 || !unknown(machine), errors.Join(listErr, getErr)
}
