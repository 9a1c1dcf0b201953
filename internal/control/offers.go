package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

// Offers lists what could be rented for a run, in the plan's order. With no cloud fleet it lists every backend's offers.
func (s *Service) Offers(ctx context.Context, project string, run *spec.Run, maxOffers int) (api.Plan, error) {
	if err := cmp.Or(submission.CheckFleetNames(ctx, s.Store, project, run), submission.CheckVolumes(ctx, s.Store, project, run)); err != nil {
		return api.Plan{}, err
	}
	holdings, err := inventory.Read(ctx, s.Store, project)
	if err != nil {
		return api.Plan{}, err
	}
	var fleets []placement.Fleet
	for _, fleet := range holdings.Fleets {
		if !fleet.Gone && fleet.Cloud != nil {
			fleets = append(fleets, fleet.Fleet)
		}
	}
	shape, err := submission.ShapeOf(ctx, s.Store, project, run, false)
	if err != nil {
		return api.Plan{}, err
	}
	for _, name := range shape.Fleets {
		if !slices.ContainsFunc(fleets, func(f placement.Fleet) bool { return f.Name == name }) {
			return api.Plan{}, refusal.New(refusal.NotFound, "project %s has no cloud fleet %q", project, name)
		}
	}
	fleetless := len(fleets) == 0
	if fleetless {
		fleets = append(fleets, offers.AnyFleet())
	}
	found := s.Market.Browse(ctx, project, shape, fleets)
	plan := planOfOffers(found, maxOffers)
	for _, name := range found.Partial {
		plan.Warnings = append(plan.Warnings, name+" lists only its first offers, to save its search quota: name a GPU or add a filter to see others")
	}
	plan.OfferState = cmp.Or(plan.OfferState, api.OffersEmpty)
	switch {
	case len(s.Market.Names(project)) == 0:
		plan.OfferState, plan.Warnings = api.OffersNoBackend, append(plan.Warnings, "project "+project+" has no backend: add one to server.yml")
	case fleetless:
		plan.Warnings = append(plan.Warnings, "project "+project+" has no cloud fleet, so no run can rent these yet: an admin applies a fleet with nodes")
	}
	return plan, nil
}

func (s *Service) offerPlan(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet, maxOffers int) api.Plan {
	return planOfOffers(s.Market.Browse(ctx, project, shape, fleets), maxOffers)
}

func planOfOffers(found cloud.Findings, maxOffers int) api.Plan {
	summary := found.Offers.Summary(maxOffers)
	plan := api.Plan{Action: api.ActionCreate, Offers: []api.Offer{}, TotalOffers: summary.Total, OfferState: found.State, Warnings: found.Warnings}
	for _, offer := range summary.Shown {
		plan.Offers = append(plan.Offers, shown(offer))
	}
	if summary.Cheapest != nil {
		plan.Cheapest = new(shown(*summary.Cheapest))
	}
	return plan
}

func shown(o offers.Ranked) api.Offer {
	known := func(figure float64) *float64 {
		if figure == 0 {
			return nil
		}
		return &figure
	}
	return api.Offer{
		Backend: o.Backend, Region: o.Region, Zone: o.Zone, InstanceType: o.InstanceType, Fleet: o.Fleet, CPUs: o.CPUs, MemoryGB: o.MemoryGB,
		GPUName: o.GPUName, GPUCount: o.GPUCount, GPUMemoryGB: o.GPUMemoryGB, Price: o.Price, Spot: o.Spot, Available: o.Available,
		Reliability: known(o.Reliability), DownloadMbps: known(o.DownloadMbps), CUDA: o.CUDA,
		UsualStartSeconds: known(o.UsualStart.Round(time.Second).Seconds()),
	}
}
