package control

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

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
	sharing, err := s.Store.FleetSharing(ctx, project, config.Name)
	if err != nil {
		return plan, err
	}
	if refused := submission.CheckSharedFleet(config.Name, sharing, config); refused != nil {
		plan.Refusal, plan.Warnings = refused.Error(), append(plan.Warnings, refused.Error())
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
