package submission

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// CheckVolumes refuses a run that names a volume which is not active, or whose volumes leave it no place to run.
func CheckVolumes(ctx context.Context, db *store.Store, project string, run *spec.Run) error {
	names := run.VolumeNames()
	if len(names) == 0 {
		return nil
	}
	active, err := db.ActiveVolumes(ctx, project)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, found := active[name]; !found {
			return whyNotActive(ctx, db, project, name)
		}
	}
	shape := placement.Shape{}
	if shape.Volumes, err = active.SitesFor(run); err != nil {
		return refusal.New(refusal.Invalid, "%v", err)
	}
	allowed := func(s placement.VolumeSite) bool {
		return fit.Allows(run.Backends, s.Backend) && fit.Allows(run.Regions, s.Region) && fit.Allows(run.AvailabilityZones, s.Zone)
	}
	switch disks := shape.Disks(); {
	case !slices.ContainsFunc(shape.Volumes, allowed):
		return refusal.New(refusal.Invalid, "its volumes are in %s, which its backends, regions or availability_zones rule out", shape.VolumePlaces())
	case len(disks) > 0 && run.MaxReplicas() > 1:
		return refusal.New(refusal.Invalid, "volume %s is a disk, which serves one replica at a time: run one replica, or use a network volume", disks[0])
	}
	return nil
}

func whyNotActive(ctx context.Context, db *store.Store, project, name string) error {
	volume, err := db.FindVolume(ctx, project, name)
	switch {
	case refusal.KindOf(err) == refusal.NotFound:
		return refusal.New(refusal.Invalid, "project %s has no volume %s: an admin applies one with type: volume", project, name)
	case err != nil:
		return err
	case volume.Status == api.VolumeFailed:
		return refusal.New(refusal.Invalid, "volume %s has failed: %s", name, volume.Message)
	}
	return refusal.New(refusal.Invalid, "volume %s is %s, and a run mounts only one that is active: see `berth volume`", name, volume.Status)
}

// ShareDisk reports whether two configurations could both need one disk, and so cannot be relied on to run side by side.
func ShareDisk(ctx context.Context, db *store.Store, project string, a, b *spec.Run) (bool, error) {
	others := b.VolumeNames()
	common := slices.DeleteFunc(a.VolumeNames(), func(name string) bool { return !slices.Contains(others, name) })
	if len(common) == 0 {
		return false, nil
	}
	active, err := db.ActiveVolumes(ctx, project)
	return slices.ContainsFunc(common, func(name string) bool { return active[name].Disk }), err
}
