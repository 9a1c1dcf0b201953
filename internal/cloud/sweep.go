package cloud

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/berth-run/berth/activities/backend"
)

// Lookup returns the journal's text for the machine of that name, in any project, and whether Berth
// has recorded such a machine at all.
type Lookup func(ctx context.Context, name string) (journal string, recorded bool, err error)

// Stray is a machine that bears the installation's name and that no rental wants.
type Stray struct {
	Project string
	Backend string
	Machine backend.Machine
	// Recorded strays are deleted by the sweep. The others are only reported, for an admin to judge.
	Recorded bool
	// Err says why deleting a recorded stray failed.
	Err error
}

// Sweep looks through every backend for strays. It deletes those that were released or that duplicate a
// rental's machine. The error names each backend or region that could not be searched; the others still are.
func (m *Market) Sweep(ctx context.Context, installationID string, lookup Lookup) ([]Stray, error) {
	strays, errs := make([][]Stray, len(m.providers)), make([]error, len(m.providers))
	var searches sync.WaitGroup
	for i, p := range m.providers {
		searches.Go(func() { strays[i], errs[i] = p.sweep(ctx, namePrefix(installationID), lookup) })
	}
	searches.Wait()

	var all []Stray
	seen := map[[2]string]bool{} // projects may share an account
	for _, found := range strays {
		for _, stray := range found {
			if key := [2]string{stray.Machine.Name, stray.Machine.ID}; !seen[key] {
				seen[key] = true
				all = append(all, stray)
			}
		}
	}
	return all, errors.Join(errs...)
}

func (p *provider) sweep(ctx context.Context, prefix string, lookup Lookup) ([]Stray, error) {
	machines, err := p.List(ctx, backend.Filter{Prefix: prefix})
	var strays []Stray
	var errs []error
	if err != nil {
		errs = append(errs, fmt.Errorf("sweep project %s: %w", p.project, err))
	}
	for _, machine := range machines {
		if machine.State == backend.Deleting {
			continue
		}
		text, recorded, err := lookup(ctx, machine.Name)
		state, parseErr := parseProgress(text)
		if err = errors.Join(err, parseErr); err != nil {
			errs = append(errs, fmt.Errorf("look up %s: %w", machine.Name, err))
			continue
		}
		stray := Stray{Project: p.project, Backend: p.name, Machine: machine, Recorded: recorded}
		if recorded {
			if !state.Released && (state.MachineID == "" || state.MachineID == machine.ID) {
				continue
			}
			stray.Err = p.Delete(ctx, machine.Ref())
		}
		strays = append(strays, stray)
	}
	return strays, errors.Join(errs...)
}
