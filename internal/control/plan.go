package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

// Plan says what applying a configuration would do now. It changes nothing.
func (s *Service) Plan(ctx context.Context, project string, actor Actor, config spec.Config, maxOffers int) (api.Plan, error) {
	if config.Fleet != nil {
		return s.planFleet(ctx, project, config.Fleet, maxOffers)
	}
	run := config.Run
	if err := submission.CheckFleetNames(project, run); err != nil {
		return api.Plan{}, err
	}
	state, err := s.snapshot(ctx, project, time.Now().Add(-snapshotLife))
	if err != nil {
		return api.Plan{}, err
	}
	shape, now := placement.ShapeOf(run, actor.Admin), time.Now()
	plan := s.offerPlan(ctx, project, shape, state.Fleets(), maxOffers)
	if err := s.planAction(ctx, project, run, &plan); err != nil {
		return plan, err
	}
	switch err := s.wouldAdmit(ctx, project, run, plan.Action); {
	case refusal.KindOf(err) != 0:
		plan.Refusal, plan.Warnings = err.Error(), append(plan.Warnings, err.Error())
		return plan, nil
	case err != nil || plan.Action == api.ActionUpdate || plan.Action == api.ActionUnchanged:
		return plan, err
	}
	why, planned, err := s.explain(ctx, project, state, placement.Request{
		Key: placement.Key{Run: "planned"}, Priority: run.Priority, Submitted: now, Queued: now, User: actor.User,
		Wait: run.Retry.Has(spec.RetryNoCapacity), Shape: shape,
	})
	if err != nil {
		return plan, err
	}
	for _, node := range planned.Nodes {
		host, _ := state.Host(node.Host)
		plan.Instances = append(plan.Instances, host.Name)
	}
	if len(plan.Instances) == 0 {
		plan.Why = &why
	}
	cautions, err := s.cautions(ctx, project, run, shape, state.Fleets(), planned.Nodes)
	plan.Warnings = append(plan.Warnings, cautions...)
	return plan, err
}

// wouldAdmit makes the checks of a submission, except that of uploads, which a client sends only after the plan.
func (s *Service) wouldAdmit(ctx context.Context, project string, run *spec.Run, action api.PlanAction) error {
	if err := submission.CheckSecrets(ctx, s.Store, project, run.SecretNames()); err != nil || action != api.ActionCreate {
		return err
	}
	_, err := roomInQueue(ctx, s.Store, project)
	return err
}

// planAction says how a configuration relates to the active run of its name, if there is one.
func (s *Service) planAction(ctx context.Context, project string, config *spec.Run, plan *api.Plan) error {
	active, err := s.Store.FindRun(ctx, project, config.Name)
	if refusal.KindOf(err) == refusal.NotFound || err == nil && active.Status.Final() {
		return nil
	}
	if err != nil {
		return err
	}
	plan.Owner = active.User
	c, err := s.compare(ctx, active, config)
	switch {
	case c.conflict(active) != "":
		plan.Action, plan.Changes = api.ActionConflict, changeLines(c.keys)
	case len(c.keys) == 0:
		plan.Action = api.ActionUnchanged
	default:
		plan.Action, plan.Changes = api.ActionUpdate, changeLines(c.keys)
		if len(c.restarting) > 0 {
			plan.Changes = append(plan.Changes, "replicas are replaced one at a time, which needs room for one more")
		}
	}
	return err
}

func changeLines(keys []string) []string {
	lines := make([]string, len(keys))
	for i, key := range keys {
		lines[i] = key + " changes"
	}
	return lines
}

// Offers lists what could be rented for a run, in the plan's order. With no cloud fleet it lists every backend's offers.
func (s *Service) Offers(ctx context.Context, project string, run *spec.Run, maxOffers int) (api.Plan, error) {
	if err := submission.CheckFleetNames(project, run); err != nil {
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
	shape := placement.ShapeOf(run, false)
	for _, name := range shape.Fleets {
		if !slices.ContainsFunc(fleets, func(f placement.Fleet) bool { return f.Name == name }) {
			return api.Plan{}, refusal.New(refusal.NotFound, "project %s has no cloud fleet %q", project, name)
		}
	}
	fleetless := len(fleets) == 0
	if fleetless {
		fleets = append(fleets, offers.AnyFleet())
	}
	plan := s.offerPlan(ctx, project, shape, fleets, maxOffers)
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
	found := s.Market.Browse(ctx, project, shape, fleets)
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
	}
}

func (s *Service) planFleet(ctx context.Context, project string, config *spec.Fleet, maxOffers int) (api.Plan, error) {
	plan := api.Plan{Action: api.ActionCreate, Offers: []api.Offer{}}
	if fleet := placement.FleetOf(config); fleet.Cloud != nil {
		plan = s.offerPlan(ctx, project, fleet.Cloud.Shape, []placement.Fleet{fleet}, maxOffers)
	}
	existing, err := s.Store.Fleet(ctx, project, config.Name)
	if refusal.KindOf(err) == refusal.NotFound || err == nil && existing.DeletedAt != 0 {
		return plan, nil
	}
	if err != nil {
		return plan, err
	}
	before, err := s.Store.FleetConfig(existing)
	if err != nil {
		return plan, err
	}
	keys, err := submission.DifferingKeys(*before, *config)
	plan.Action, plan.Changes = api.ActionUpdate, append(changeLines(keys), hostChanges(before, config)...)
	if len(plan.Changes) == 0 {
		plan.Action = api.ActionUnchanged
	}
	return plan, err
}

// hostChanges always has a line for an SSH fleet, since applying one detects its hosts again.
func hostChanges(before, after *spec.Fleet) []string {
	var lines []string
	note := func(hosts, others []spec.Host, what string) {
		for _, h := range hosts {
			if !slices.ContainsFunc(others, func(other spec.Host) bool { return address(targetOf(other)) == address(targetOf(h)) }) {
				lines = append(lines, h.Hostname+what)
			}
		}
	}
	note(after.Hosts(), before.Hosts(), " is added")
	note(before.Hosts(), after.Hosts(), " is removed")
	if after.SSHConfig != nil {
		lines = append(lines, "every host is detected again")
	}
	return lines
}
