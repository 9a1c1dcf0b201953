package app

import (
	"cmp"
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// Fleets lists the project's fleets and those that its pool shares, with the holder of each block.
func (p *Project) Fleets(ctx context.Context) ([]api.Fleet, error) {
	return readmodel.Fleets(ctx, p.store, p.name, "")
}

// Fleet returns one fleet. A shared one is named as main/lab.
func (p *Project) Fleet(ctx context.Context, name string) (api.Fleet, error) {
	if err := checkText(name); err != nil {
		return api.Fleet{}, err
	}
	fleets, err := readmodel.Fleets(ctx, p.store, p.name, name)
	if err != nil {
		return api.Fleet{}, err
	}
	if len(fleets) == 0 || name == "" {
		return api.Fleet{}, refusal.New(refusal.NotFound, "project %s has no fleet %.64q", p.name, name)
	}
	return fleets[0], nil
}

// ApplyFleet creates or updates a fleet, and does not wait for its instances.
func (p *Project) ApplyFleet(ctx context.Context, config spec.Config) (api.Fleet, error) {
	if err := p.Need(api.RoleAdmin, "apply fleets"); err != nil {
		return api.Fleet{}, err
	}
	if config.Run != nil {
		return api.Fleet{}, refusal.New(refusal.Invalid, "this is the configuration of a %s, not of a fleet: submit it as a run", config.Type())
	}
	if err := cmp.Or(checkType(config, spec.TypeFleet), config.CheckResolved()); err != nil {
		return api.Fleet{}, err
	}
	err := p.control.ApplyFleet(ctx, p.name, config.Fleet)
	if err := p.recorded(ctx, err, "fleet.apply", config.Fleet.Name, ""); err != nil {
		return api.Fleet{}, err
	}
	return p.Fleet(ctx, config.Fleet.Name)
}

// needFleet refuses a change to a fleet by anybody but an admin of the project that owns it.
func (p *Project) needFleet(fleet, action string) error {
	if owner, _ := placement.SplitFleet(fleet); owner != "" && owner != p.name {
		return refusal.New(refusal.Forbidden, "fleet %.64q is another project's: only that project's admins may change it, from within it", fleet)
	}
	return p.Need(api.RoleAdmin, action)
}

// DeleteFleet removes the instances with those numbers, or the whole fleet if there are none.
func (p *Project) DeleteFleet(ctx context.Context, fleet string, instances []int) error {
	if err := cmp.Or(p.needFleet(fleet, "delete fleets"), checkText(fleet)); err != nil {
		return err
	}
	detail := ""
	if len(instances) > 0 {
		detail = fmt.Sprint("instances ", instances)
	}
	return p.recorded(ctx, p.control.DeleteFleet(ctx, p.name, fleet, instances), "fleet.delete", fleet, detail)
}

// maxReason bounds the reason for a drain, in bytes.
const maxReason = 200

// Drain stops new placements on one GPU, on an instance, or on all of a fleet's for an empty name.
func (p *Project) Drain(ctx context.Context, fleet string, request api.InstanceRequest) error {
	if err := cmp.Or(p.needFleet(fleet, "drain fleets"), checkText(fleet, request.Instance, request.Reason)); err != nil {
		return err
	}
	if len(request.Reason) > maxReason {
		return refusal.New(refusal.Invalid, "the reason has %d bytes, and may have %d", len(request.Reason), maxReason)
	}
	action := api.Action("fleet.drain")
	if request.Evict {
		action = "fleet.evict"
	}
	return p.recorded(ctx, p.control.Drain(ctx, p.name, fleet, request), action, fleet, subjectOf(request))
}

func subjectOf(request api.InstanceRequest) string {
	if request.GPU == nil {
		return request.Instance
	}
	return fmt.Sprintf("%s, GPU %d", request.Instance, *request.GPU)
}

// Undrain undoes Drain, and overrules the findings that no check can clear.
func (p *Project) Undrain(ctx context.Context, fleet string, request api.InstanceRequest) error {
	if err := cmp.Or(p.needFleet(fleet, "undrain fleets"), checkText(fleet, request.Instance)); err != nil {
		return err
	}
	return p.recorded(ctx, p.control.Undrain(ctx, p.name, fleet, request), "fleet.undrain", fleet, subjectOf(request))
}

// Accept takes a host as it is now, even with less than it had.
func (p *Project) Accept(ctx context.Context, fleet, instance string) error {
	if err := cmp.Or(p.needFleet(fleet, "accept hosts"), checkText(fleet, instance)); err != nil {
		return err
	}
	return p.recorded(ctx, p.control.Accept(ctx, p.name, fleet, instance), "fleet.accept", fleet, instance)
}

// Trust accepts a host's changed key.
func (p *Project) Trust(ctx context.Context, fleet, instance string) error {
	if err := cmp.Or(p.needFleet(fleet, "trust host keys"), checkText(fleet, instance)); err != nil {
		return err
	}
	return p.recorded(ctx, p.control.TrustHostKey(ctx, p.name, fleet, instance), "fleet.trust", fleet, instance)
}

// Strays lists the machines that carry this installation's ID but that no instance records.
func (p *Project) Strays(ctx context.Context) ([]api.Stray, error) {
	if err := p.Need(api.RoleAdmin, "list stray machines"); err != nil {
		return nil, err
	}
	return readmodel.Strays(ctx, p.store, p.name)
}
