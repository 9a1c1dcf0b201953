package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-run/berth/activities/backend"
)

// StrayVolume is a volume that bears the installation's name and that no rental wants.
type StrayVolume struct {
	Project string
	Backend string
	Volume  backend.Volume
	// Released strays are deleted by the sweep. The others may hold data, so they are only reported.
	Released bool
	// Err says why deleting a released stray failed.
	Err error
}

// SweepVolumes looks through every backend for stray volumes. The error names each backend or region that could not be searched.
func (m *Market) SweepVolumes(ctx context.Context, installationID string, lookup Lookup) ([]StrayVolume, error) {
	var all []StrayVolume
	var errs []error
	for _, p := range m.providers {
		client, ok := p.client.(backend.Volumes)
		if !ok {
			continue
		}
		strays, err := p.sweepVolumes(ctx, client, backend.Filter{Prefix: volumePrefix(installationID)}, lookup)
		errs = append(errs, err)
		for _, stray := range strays { // projects may share an account
			if !slices.ContainsFunc(all, func(s StrayVolume) bool { return s.Volume.ID == stray.Volume.ID }) {
				all = append(all, stray)
			}
		}
	}
	return all, errors.Join(errs...)
}

func (p *provider) sweepVolumes(ctx context.Context, client backend.Volumes, filter backend.Filter, lookup Lookup) ([]StrayVolume, error) {
	volumes, err := call(ctx, p, client.ListVolumes, filter)
	var strays []StrayVolume
	var errs []error
	if err != nil {
		errs = append(errs, fmt.Errorf("sweep the volumes of project %s: %w", p.project, err))
	}
	for _, volume := range volumes {
		if !filter.Matches(volume.Name) || volume.State == backend.VolumeDeleting {
			continue
		}
		text, recorded, err := lookup(ctx, volume.Name)
		state, parseErr := parseProgress(text)
		if err = errors.Join(err, parseErr); err != nil {
			errs = append(errs, fmt.Errorf("look up %s: %w", volume.Name, err))
			continue
		}
		if recorded && !state.Released && (state.MachineID == "" || state.MachineID == volume.ID) {
			continue
		}
		made := state.Sends > 0 && (state.onlyID() == "" || state.onlyID() == volume.ID)
		stray := StrayVolume{Project: p.project, Backend: p.name, Volume: volume, Released: recorded && state.Released && made}
		if stray.Released {
			stray.Err = do(ctx, p, client.DeleteVolume, volume.Ref())
		}
		strays = append(strays, stray)
	}
	return strays, errors.Join(errs...)
}
