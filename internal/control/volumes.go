package control

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

// volumeChange is what applying a volume's configuration comes to.
type volumeChange struct {
	action   api.PlanAction
	kind     cloud.VolumeKind
	existing store.Volume
	keys     []string
}

// compareVolume never proposes to replace a volume, which would lose its data.
func (s *Service) compareVolume(ctx context.Context, project string, config *spec.VolumeConfig) (c volumeChange, err error) {
	c.action = api.ActionCreate
	if config.Name == "" {
		return c, refusal.New(refusal.Invalid, "a volume needs the name by which runs will mount it: add name, or pass -n NAME")
	}
	if c.kind, err = s.Market.VolumeKind(project, config.Backend); err != nil {
		return c, refusal.New(refusal.Invalid, "%v", err)
	}
	request := backend.VolumeRequest{Region: config.Region, Zone: config.AvailabilityZone, SizeGB: config.NewSizeGB()}
	if err := s.Market.ValidateVolume(project, config.Backend, request); err != nil {
		return c, refusal.New(refusal.Invalid, "%v", err)
	}
	c.existing, err = s.Store.FindVolume(ctx, project, config.Name)
	switch {
	case refusal.KindOf(err) == refusal.NotFound, err == nil && c.existing.Status == api.VolumeFailed:
		return c, nil
	case err != nil:
		return c, err
	case c.existing.Status == api.VolumeDeleting:
		return c, refusal.New(refusal.Conflict, "volume %s is being deleted: apply it again once it is gone", config.Name)
	}
	if c.keys, err = submission.DifferingKeys(c.existing.Config.V, *config); len(c.keys) == 0 {
		c.action = api.ActionUnchanged
		return c, err
	}
	c.action = api.ActionUpdate
	if fixed := slices.DeleteFunc(slices.Clone(c.keys), func(key string) bool { return key == "auto_cleanup_duration" }); len(fixed) > 0 {
		c.action = api.ActionConflict
		return c, refusal.New(refusal.Conflict, "volume %s exists, and its %s cannot be changed: choose another name, or delete it first", config.Name, strings.Join(fixed, ", "))
	}
	return c, nil
}

func (s *Service) planVolume(ctx context.Context, project string, config *spec.VolumeConfig) (api.Plan, error) {
	c, err := s.compareVolume(ctx, project, config)
	plan := api.Plan{Action: c.action, Changes: changeLines(c.keys), Offers: []api.Offer{}}
	if refusal.KindOf(err) != 0 {
		plan.Refusal, plan.Warnings = err.Error(), []string{err.Error()}
		return plan, nil
	}
	return plan, err
}

// ApplyVolume records a volume, or changes the auto_cleanup_duration of one that exists. It does not wait for the provider.
func (s *Service) ApplyVolume(ctx context.Context, project string, actor Actor, config *spec.VolumeConfig) error {
	c, err := s.compareVolume(ctx, project, config)
	if err != nil || c.action == api.ActionUnchanged {
		return err
	}
	if c.action == api.ActionUpdate {
		_, err := s.Store.EditVolume(ctx, c.existing.ID, func(v *store.Volume, _ []store.VolumeUser) (string, error) {
			if v.Status == api.VolumeDeleting || v.Status == api.VolumeDeleted {
				return "", refusal.New(refusal.Conflict, "volume %s is being deleted", v.Name)
			}
			v.Config.V.AutoCleanupDuration, v.AppliedAt = config.AutoCleanupDuration, store.Now()
			return "", nil
		})
		return err
	}
	volume := store.Volume{ID: store.NewID(), Project: project, Name: config.Name, Kind: string(c.kind), CreatedBy: actor.User}
	if volume.Config.V = *config; config.VolumeID == "" {
		volume.ProviderName = cloud.VolumeName(s.Store.Identity().ID, volume.ID)
	}
	if err := s.Store.CreateVolume(ctx, volume); err != nil {
		return err
	}
	s.startVolume(ctx, volume)
	return nil
}

// DeleteVolume begins to destroy a volume that Berth made, or to forget one that it did not.
func (s *Service) DeleteVolume(ctx context.Context, volume store.Volume, actor Actor) error {
	volume, err := s.Store.DeleteVolume(ctx, volume.ID, actor.User)
	if err == nil {
		s.startVolume(ctx, volume)
	}
	return err
}

func (s *Service) startVolume(ctx context.Context, volume store.Volume) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startDeadline)
	defer cancel()
	if err := s.Workflows.StartVolume(ctx, volume); err != nil {
		slog.Warn("a stored volume has no workflow yet; the reconciler will start it", "volume", volume.ID, "error", err)
	}
}
