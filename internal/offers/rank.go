package offers

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// Rank filters the sources' offers for a shape in each fleet that it could rent in, and puts them in
// one order, which does not depend on the order of any argument.
func Rank(shape *placement.Shape, fleets []placement.Fleet, sources []Source) List {
	var available, soldOut []List
	for i := range sources {
		for _, req := range requirements(shape, fleets, &sources[i]) {
			for _, list := range req.lists(&sources[i]) {
				if list[0].Available {
					available = append(available, list)
				} else {
					soldOut = append(soldOut, list)
				}
			}
		}
	}
	return append(merge(available), merge(soldOut)...)
}

// lists sorts what a source has for a requirement. Each list is all available or all sold out.
func (req *requirement) lists(source *Source) []List {
	var admitted List
	for _, offer := range source.Offers {
		offer.Backend = source.Name
		admitted = append(admitted, req.admit(offer)...)
	}
	// Of repeats, keep the one in stock, and then the cheaper.
	slices.SortFunc(admitted, func(a, b Ranked) int {
		return cmp.Or(byIdentity(a, b), trueFirst(a.Available, b.Available), cmp.Compare(a.Price, b.Price), cmp.Compare(b.Score, a.Score))
	})
	admitted = slices.CompactFunc(admitted, func(a, b Ranked) bool { return byIdentity(a, b) == 0 })

	type kind struct{ marketplace, available bool }
	byKind := map[kind]List{}
	for _, r := range admitted {
		k := kind{r.Marketplace, r.Available}
		byKind[k] = append(byKind[k], req.judge(r, source.Seen))
	}
	var lists []List
	for k, list := range byKind {
		order := byPrice
		if k.marketplace {
			order = req.marketplaceOrder()
		}
		slices.SortFunc(list, order)
		lists = append(lists, list)
	}
	return lists
}

func (req *requirement) order() spec.OfferOrder {
	return cmp.Or(req.policies[0].OfferOrder, req.policies[1].OfferOrder, req.policies[2].OfferOrder, spec.OrderRecommended)
}

func (req *requirement) dependable() Dependable {
	run, fleet, source, usual := req.policies[0], req.policies[1], req.policies[2], NoLimits().Dependable
	return Dependable{
		Reliability:  *cmp.Or(run.DependableReliability, fleet.DependableReliability, source.DependableReliability, &usual.Reliability),
		DownloadMbps: *cmp.Or(run.DependableDownloadMbps, fleet.DependableDownloadMbps, source.DependableDownloadMbps, &usual.DownloadMbps),
	}
}

// judge adds what Berth has seen of an offer's place, which overrides what its provider says.
func (req *requirement) judge(r Ranked, seen Experience) Ranked {
	standing, least := seen[PlaceOf(r.Offer)], req.dependable()
	r.UsualStart, r.verdict = standing.usual, standing.verdict
	claimed := r.Reliability >= least.Reliability && r.DownloadMbps >= least.DownloadMbps
	r.Dependable = r.Marketplace && req.order() == spec.OrderRecommended && (r.verdict == quick || r.verdict == unproven && claimed)
	return r
}

func (req *requirement) marketplaceOrder() func(a, b Ranked) int {
	switch req.order() {
	case spec.OrderPrice:
		return byPrice
	case spec.OrderScore:
		return byScore
	}
	return func(a, b Ranked) int {
		if a.Dependable && b.Dependable {
			return byPrice(a, b)
		}
		return cmp.Or(trueFirst(a.Dependable, b.Dependable), cmp.Compare(b.verdict, a.verdict), byScore(a, b))
	}
}

// merge takes the cheapest head each time, which keeps each list's own order.
func merge(lists []List) List {
	var merged List
	for len(lists) > 0 {
		best := 0
		for i := range lists {
			if byPrice(lists[i][0], lists[best][0]) < 0 {
				best = i
			}
		}
		merged, lists[best] = append(merged, lists[best][0]), lists[best][1:]
		if len(lists[best]) == 0 {
			lists = slices.Delete(lists, best, best+1)
		}
	}
	return merged
}

func byPrice(a, b Ranked) int {
	if a.Price != b.Price {
		return cmp.Compare(a.Price, b.Price)
	}
	return byIdentity(a, b)
}

func byScore(a, b Ranked) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return byPrice(a, b)
}

func byIdentity(a, b Ranked) int {
	return cmp.Or(cmp.Compare(a.Backend, b.Backend), cmp.Compare(a.Region, b.Region), cmp.Compare(a.InstanceType, b.InstanceType),
		cmp.Compare(a.Zone, b.Zone), trueFirst(!a.Spot, !b.Spot), cmp.Compare(a.Fleet, b.Fleet), cmp.Compare(a.Group, b.Group))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
