package offers

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/spec"
)

const (
	defaultMinReliability = 0.9
	// slack forgives rounding in prices and shares.
	slack = 1e-9
)

// requirement is what one group of a run asks of one backend, within one fleet.
type requirement struct {
	shape *placement.Shape
	fleet *placement.Fleet
	group int
	// job must fit some of a machine's blocks, and machine the whole of it.
	job, machine spec.Resources
	// selectors and policies are the run's, the fleet's and the backend's, in that order.
	selectors [3]spec.CloudSelector
	policies  [3]spec.OfferPolicy
}

func requirements(shape *placement.Shape, fleets []placement.Fleet, source *Source) []requirement {
	var all []requirement
	for i := range fleets {
		fleet := &fleets[i]
		if !mayRent(shape, fleet) {
			continue
		}
		own := cmp.Or(fleet.Cloud.Shape, &placement.Shape{})
		if !fit.Allows(shape.Selector.Backends, source.Name) || !fit.Allows(own.Selector.Backends, source.Name) {
			continue
		}
		if shape.Runtime.NamedVolumes && !slices.ContainsFunc(shape.Volumes, func(s placement.VolumeSite) bool { return s.Backend == source.Name }) {
			continue
		}
		for group := range shape.Groups {
			all = append(all, requirement{
				shape: shape, fleet: fleet, group: group, job: shape.Groups[group].Resources, machine: own.GroupOf(0).Resources,
				selectors: [3]spec.CloudSelector{shape.Selector, own.Selector, source.Selector},
				policies:  [3]spec.OfferPolicy{shape.Offers.For(source.Name), own.Offers.For(source.Name), source.Policy},
			})
		}
	}
	return all
}

func mayRent(shape *placement.Shape, fleet *placement.Fleet) bool {
	return fleet.Cloud != nil && !shape.ReuseOnly && len(shape.Instances) == 0 && fit.Allows(shape.Fleets, fleet.Name) &&
		shape.Nodes() <= fleet.Cloud.Max && (shape.Nodes() <= 1 || fleet.Cluster)
}

// allowsSpot follows the run's policy, or else the fleet's, within what the fleet and the backend state.
func (req *requirement) allowsSpot(spot bool) bool {
	forbids := func(s spec.CloudSelector) bool { return s.SpotPolicy != "" && !s.SpotPolicy.Allows(spot) }
	return cmp.Or(req.selectors[0].SpotPolicy, req.selectors[1].SpotPolicy).Allows(spot) && !slices.ContainsFunc(req.selectors[:], forbids)
}

// admit returns an offer as it would be rented: not at all, once, or once for each zone.
func (req *requirement) admit(offer backend.Offer) []Ranked {
	if !req.allowsSpot(offer.Spot) || req.fleet.Cluster && !offer.Cluster {
		return nil
	}
	offer = req.settle(offer)
	blocks, err := placement.BlockCount(req.fleet.Cloud.Blocks, hardwareOf(offer))
	if err != nil || !req.selects(offer) || !req.meetsLimits(offer) || !req.fits(offer, blocks) {
		return nil
	}
	ranked := Ranked{Offer: offer, Fleet: req.fleet.Name, Group: req.group, Blocks: blocks}
	host := ranked.Quote().Host
	if _, err := launch.On(req.shape, &host, req.fleet); err != nil {
		return nil
	}
	return slices.DeleteFunc(req.byZone(ranked), req.awayFromVolumes)
}

func (req *requirement) awayFromVolumes(r Ranked) bool {
	return req.shape.Runtime.NamedVolumes && req.shape.VolumesAt(placement.Location{Backend: r.Backend, Region: r.Region, Zone: r.Zone}) == nil
}

func (req *requirement) selects(o backend.Offer) bool {
	for _, s := range req.selectors {
		if !fit.Allows(s.Regions, o.Region) || !fit.Allows(s.InstanceTypes, o.InstanceType) || s.MaxPrice > 0 && o.Price > s.MaxPrice+slack {
			return false
		}
	}
	spend := req.fleet.Cloud.MaxHourlySpend
	return o.Price >= 0 && (spend <= 0 || o.Price*float64(req.shape.Groups[req.group].Nodes) <= spend+slack)
}

// byZone ties an offer to each of its zones where the zone matters: in a cluster, for a disk, or when zones are named.
func (req *requirement) byZone(r Ranked) []Ranked {
	named := slices.ContainsFunc(req.selectors[:], func(s spec.CloudSelector) bool { return len(s.AvailabilityZones) > 0 })
	hasDisk := slices.ContainsFunc(req.shape.Volumes, func(s placement.VolumeSite) bool { return s.Backend == r.Backend && s.Zone != "" })
	if !named && !hasDisk && !req.fleet.Cluster {
		return []Ranked{r}
	}
	zones := r.Zones
	if r.Zone != "" || len(zones) == 0 {
		zones = []string{r.Zone}
	}
	var tied []Ranked
	for _, zone := range zones {
		if !slices.ContainsFunc(req.selectors[:], func(s spec.CloudSelector) bool { return !fit.Allows(s.AvailabilityZones, zone) }) {
			r.Zone, r.Zones = zone, nil
			tied = append(tied, r)
		}
	}
	return tied
}

// meetsLimits lets a first-party cloud off for a figure that it does not publish, but not a marketplace.
func (req *requirement) meetsLimits(o backend.Offer) bool {
	meets := func(figure, least float64) bool { return figure >= least || figure == 0 && !o.Marketplace }
	reliabilityStated := false
	for _, p := range req.policies {
		if p.MinReliability != nil {
			if reliabilityStated = true; !meets(o.Reliability, *p.MinReliability) {
				return false
			}
		}
		if p.MinScore > 0 && !meets(o.Score, p.MinScore) || !meets(o.DownloadMbps, p.MinDownloadMbps) {
			return false
		}
	}
	return req.meetsCUDA(o) && (reliabilityStated || o.Reliability == 0 || o.Reliability >= defaultMinReliability)
}
