package runpod

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

var _ backend.Volumes = (*Backend)(nil)

const (
	minVolumeGB, maxVolumeGB = 10, 4096

	// The API has no price for storage. These are the published ones of the standard tier, in dollars a month for each GB.
	firstTierGB, firstTierPrice, laterTierPrice = 1000, 0.07, 0.05
	hoursPerMonth                               = 730
)

type networkVolume struct {
	ID         string `json:"id,omitempty"`
	Name       string `json:"name"`
	Size       int    `json:"size"`
	DataCenter string `json:"dataCenter"`
	Type       string `json:"type,omitempty"`
}

func (v networkVolume) volume() backend.Volume {
	volume := backend.Volume{ID: v.ID, Name: v.Name, Region: v.DataCenter, State: backend.VolumeReady, SizeGB: v.Size}
	if v.Type == "STANDARD" {
		volume.Price = (firstTierPrice*float64(min(v.Size, firstTierGB)) + laterTierPrice*float64(max(v.Size-firstTierGB, 0))) / hoursPerMonth
	}
	return volume
}

type mounts struct {
	Network []networkMount `json:"network"`
}

type networkMount struct {
	VolumeID string `json:"volumeId"`
	Path     string `json:"path"`
}

func isDataCenter(region string) bool {
	return !slices.Contains([]string{"", anyRegion, communityRegion}, strings.ToLower(region))
}

func mountsOf(request backend.CreateRequest) (mounts, error) {
	switch {
	case len(request.Volumes) == 0:
		return mounts{}, nil
	case len(request.Volumes) > 1:
		return mounts{}, backend.Errorf(backend.Invalid, "a pod can have one volume, not %d", len(request.Volumes))
	case !isDataCenter(request.Offer.Region):
		return mounts{}, backend.Errorf(backend.Invalid, "a pod with a volume must be in its data centre, not in %q", request.Offer.Region)
	}
	return mounts{Network: []networkMount{networkMount(request.Volumes[0])}}, nil
}

// ValidateVolume refuses a volume that RunPod would not make.
func (b *Backend) ValidateVolume(request backend.VolumeRequest) error {
	switch {
	case !isDataCenter(request.Region):
		return backend.Errorf(backend.Invalid, "a volume's region must be a data centre, such as EU-RO-1, not %q", request.Region)
	case request.Zone != "":
		return backend.Errorf(backend.Invalid, "RunPod has no zones")
	case request.SizeGB != 0 && (request.SizeGB < minVolumeGB || request.SizeGB > maxVolumeGB):
		return backend.Errorf(backend.Invalid, "a network volume has %d to %d GB, not %d", minVolumeGB, maxVolumeGB, request.SizeGB)
	}
	return nil
}

// CreateVolume makes a network volume of its data centre's default tier.
func (b *Backend) CreateVolume(ctx context.Context, request backend.VolumeRequest) (backend.Volume, error) {
	if err := b.ValidateVolume(request); err != nil {
		return backend.Volume{}, err
	}
	body := networkVolume{Name: request.Name, Size: request.SizeGB, DataCenter: strings.ToUpper(request.Region)}
	made, err := rest.Do[networkVolume](ctx, b.api, rest.Call{Method: http.MethodPost, Path: "/network-volumes", Body: body, Limits: b.limits, Once: true})
	if err == nil && made.ID == "" {
		err = backend.Errorf(backend.Transient, "the reply to a create names no volume")
	}
	if err != nil {
		return backend.Volume{}, err
	}
	return made.volume(), nil
}

func volumePath(ref backend.Ref) string { return "/network-volumes/" + url.PathEscape(ref.ID) }

// GetVolume describes a network volume.
func (b *Backend) GetVolume(ctx context.Context, ref backend.Ref) (backend.Volume, error) {
	found, err := rest.Do[networkVolume](ctx, b.api, rest.Call{Method: http.MethodGet, Path: volumePath(ref), Limits: b.limits})
	switch {
	case notFound(err):
		return backend.Volume{ID: ref.ID, Region: ref.Region, State: backend.VolumeGone}, nil
	case err != nil:
		return backend.Volume{}, err
	case found.ID == "":
		return backend.Volume{}, backend.Errorf(backend.Transient, "the reply does not describe volume %s", ref.ID)
	case !strings.EqualFold(found.DataCenter, ref.Region):
		return backend.Volume{}, backend.Errorf(backend.Invalid, "volume %s is in %s, not in %s", ref.ID, found.DataCenter, ref.Region)
	}
	return found.volume(), nil
}

// ListVolumes lists the account's network volumes.
func (b *Backend) ListVolumes(ctx context.Context, filter backend.Filter) ([]backend.Volume, error) {
	all, err := listAll(ctx, b, "/network-volumes", url.Values{}, func(p page) []networkVolume { return p.NetworkVolumes })
	var volumes []backend.Volume
	for _, found := range all {
		if filter.Matches(found.Name) && (filter.Region == "" || strings.EqualFold(filter.Region, found.DataCenter)) {
			volumes = append(volumes, found.volume())
		}
	}
	return volumes, err
}

// DeleteVolume destroys a network volume that no pod has. RunPod's API description does not promise to check that.
func (b *Backend) DeleteVolume(ctx context.Context, ref backend.Ref) error {
	pods, err := b.pods(ctx)
	if err != nil {
		return err
	}
	for _, found := range pods {
		if found.machine().State != backend.Gone && slices.ContainsFunc(found.Mounts.Network, func(m networkMount) bool { return m.VolumeID == ref.ID }) {
			return backend.Errorf(backend.Unavailable, "volume %s is mounted in pod %s", ref.ID, found.ID)
		}
	}
	_, err = b.api.Send(ctx, rest.Call{Method: http.MethodDelete, Path: volumePath(ref), Limits: b.limits})
	if notFound(err) {
		return nil
	}
	return err
}
