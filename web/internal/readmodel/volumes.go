package readmodel

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// Volumes lists a project's volumes, by name.
func Volumes(ctx context.Context, s *store.Store, project string) ([]api.Volume, error) {
	rows, err := s.Volumes(ctx, project)
	volumes := make([]api.Volume, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		volumes[i], err = Volume(ctx, s, rows[i])
	}
	return volumes, err
}

// Volume describes one, with who has it.
func Volume(ctx context.Context, s *store.Store, row store.Volume) (api.Volume, error) {
	config := row.Config.V
	volume := api.Volume{
		ID: row.ID, Name: row.Name, Status: row.Status, Message: row.Message, Kind: row.Kind,
		Backend: config.Backend, Region: config.Region, Zone: cmp.Or(row.Zone, config.AvailabilityZone), SizeGB: row.SizeGB, Price: row.Price,
		VolumeID: cmp.Or(row.ProviderID, config.VolumeID), External: row.External(), Attachment: row.Attachment, Runs: []string{},
		CreatedBy: row.CreatedBy, CreatedAt: row.CreatedAt.Time(), Configuration: config,
	}
	users, err := s.VolumeUsers(ctx, row.ID)
	if err != nil {
		return volume, err
	}
	for _, user := range users {
		if !slices.Contains(volume.Runs, user.Run) {
			volume.Runs = append(volume.Runs, user.Run)
		}
	}
	if row.InstanceID != "" {
		instance, err := s.Instance(ctx, row.InstanceID)
		if volume.Instance = instance.Name; err != nil {
			return volume, err
		}
	}
	due, err := s.CleanupTime(ctx, row)
	if due != 0 {
		volume.CleanupAt = new(due.Time())
	}
	return volume, err
}

// addVolumes puts the volumes of some projects on a report, dearest first.
func addVolumes(ctx context.Context, s *store.Store, cost *api.Cost, projects []store.Project) error {
	for _, project := range projects {
		lines, err := s.VolumeCosts(ctx, store.Window{Project: project.Name, From: store.At(cost.From), To: store.At(cost.To)})
		if err != nil {
			return err
		}
		for _, line := range lines {
			cost.Volumes, cost.VolumeDollars = append(cost.Volumes, line), cost.VolumeDollars+line.Dollars
		}
	}
	slices.SortStableFunc(cost.Volumes, func(a, b api.VolumeCost) int { return cmp.Compare(b.Dollars, a.Dollars) })
	cost.Total.Dollars += cost.VolumeDollars
	return nil
}
