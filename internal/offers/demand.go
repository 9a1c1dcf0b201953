package offers

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/gpu"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/spec"
)

const (
	defaultMinReliability = 0.9
	dependableReliability = 0.98
	dependableMbps        = 500.0
	// slack forgives rounding in prices and shares.
	slack = 1e-9
)

// demand is what one group of a run asks of one backend, within one fleet.
type demand struct {
	shape *placement.Shape
	fleet *placement.Fleet
	group int
	// job must fit some of a machine's blocks, and machine the whole of it.
	job, machine spec.Resources
	// selectors and policies are the run's, the fleet's and the backend's, in that order.
	selectors [3]spec.CloudSelector
	policies  [3]spec.OfferPolicy
}

func demands(shape *placement.Shape, fleets []placement.Fleet, source *Source) []demand {
	var all []demand
	for i := range fleets {
		fleet := &fleets[i]
		if !mayRent(shape, fleet) {
			continue
		}
		own := cmp.Or(fleet.Cloud.Shape, &placement.Shape{})
		if !fit.Allows(shape.Selector.Backends, source.Name) || !fit.Allows(own.Selector.Backends, source.Name) {
			continue
		}
		for group := range shape.Groups {
			all = append(all, demand{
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

func (d *demand) query(spot bool) backend.Query {
	job, machine := gpuOf(d.job), gpuOf(d.machine)
	query := backend.Query{Spot: spot, MinGPUs: max(job.Count.MinOr(0), machine.Count.MinOr(0)), MaxGPUs: machine.Count.MaxOr(0)}
	if blocks := d.fleet.Cloud.Blocks; blocks == 0 || blocks == 1 {
		query.MaxGPUs = cmp.Or(job.Count.MaxOr(0), query.MaxGPUs)
	}
	if query.GPUNames = job.Name; len(job.Name) == 0 {
		query.GPUNames = machine.Name
	}
	query.GPUNames = slices.Sorted(slices.Values(query.GPUNames))
	return query
}

// allowsSpot follows the run's policy, or else the fleet's, within what the fleet and the backend state.
func (d *demand) allowsSpot(spot bool) bool {
	forbids := func(s spec.CloudSelector) bool { return s.SpotPolicy != "" && !s.SpotPolicy.Allows(spot) }
	return cmp.Or(d.selectors[0].SpotPolicy, d.selectors[1].SpotPolicy).Allows(spot) && !slices.ContainsFunc(d.selectors[:], forbids)
}

// admit returns an offer as it would be rented: not at all, once, or once for each zone.
func (d *demand) admit(offer backend.Offer) []Ranked {
	if !d.allowsSpot(offer.Spot) || d.fleet.Cluster && !offer.Cluster {
		return nil
	}
	offer = d.settle(offer)
	blocks, err := placement.BlockCount(d.fleet.Cloud.Blocks, hardwareOf(offer))
	if err != nil || !d.selects(offer) || !d.meetsLimits(offer) || !d.fits(offer, blocks) {
		return nil
	}
	ranked := Ranked{Offer: offer, Fleet: d.fleet.Name, Group: d.group, Blocks: blocks}
	host := ranked.Quote().Host
	if _, err := launch.On(d.shape, &host, d.fleet); err != nil {
		return nil
	}
	return d.byZone(ranked)
}

func (d *demand) selects(o backend.Offer) bool {
	for _, s := range d.selectors {
		if !fit.Allows(s.Regions, o.Region) || !fit.Allows(s.InstanceTypes, o.InstanceType) || s.MaxPrice > 0 && o.Price > s.MaxPrice+slack {
			return false
		}
	}
	spend := d.fleet.Cloud.MaxHourlySpend
	return o.Price >= 0 && (spend <= 0 || o.Price*float64(d.shape.Groups[d.group].Nodes) <= spend+slack)
}

// byZone ties an offer to each of its zones where the zone matters: in a cluster, or when zones are named.
func (d *demand) byZone(r Ranked) []Ranked {
	named := slices.ContainsFunc(d.selectors[:], func(s spec.CloudSelector) bool { return len(s.AvailabilityZones) > 0 })
	if !named && !d.fleet.Cluster {
		return []Ranked{r}
	}
	zones := r.Zones
	if r.Zone != "" || len(zones) == 0 {
		zones = []string{r.Zone}
	}
	var tied []Ranked
	for _, zone := range zones {
		if !slices.ContainsFunc(d.selectors[:], func(s spec.CloudSelector) bool { return !fit.Allows(s.AvailabilityZones, zone) }) {
			r.Zone, r.Zones = zone, nil
			tied = append(tied, r)
		}
	}
	return tied
}

// meetsLimits lets a first-party cloud off for a figure that it does not publish, but not a marketplace.
func (d *demand) meetsLimits(o backend.Offer) bool {
	meets := func(figure, least float64) bool { return figure >= least || figure == 0 && !o.Marketplace }
	reliabilityStated := false
	for _, p := range d.policies {
		if p.MinReliability != nil {
			if reliabilityStated = true; !meets(o.Reliability, *p.MinReliability) {
				return false
			}
		}
		if p.MinScore > 0 && !meets(o.Score, p.MinScore) || !meets(o.DownloadMbps, p.MinDownloadMbps) {
			return false
		}
	}
	cudaMet := gpu.CompareVersions(o.CUDA, d.minCUDA()) >= 0 || o.CUDA == "" && !o.Marketplace
	return cudaMet && (reliabilityStated || o.Reliability == 0 || o.Reliability >= defaultMinReliability)
}

// minCUDA is "0.0" where there is no limit.
func (d *demand) minCUDA() string {
	version := strconv.FormatFloat(max(d.policies[0].MinCUDA, d.policies[1].MinCUDA, d.policies[2].MinCUDA), 'f', -1, 64)
	if !strings.Contains(version, ".") {
		version += ".0"
	}
	return version
}
