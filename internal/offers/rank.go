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
		for _, d := range demands(shape, fleets, &sources[i]) {
			for _, list := range d.lists(&sources[i]) {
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

// lists sorts what a source has for a demand. Each list is all available or all sold out.
func (d *demand) lists(source *Source) []List {
	var admitted List
	for _, offer := range source.Offers {
		offer.Backend = source.Name
		admitted = append(admitted, d.admit(offer)...)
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
		byKind[k] = append(byKind[k], r)
	}
	var lists []List
	for k, list := range byKind {
		order := byPrice
		if k.marketplace {
			order = d.marketplaceOrder()
		}
		slices.SortFunc(list, order)
		lists = append(lists, list)
	}
	return lists
}

func (d *demand) marketplaceOrder() func(a, b Ranked) int {
	run, fleet, source := d.policies[0], d.policies[1], d.policies[2]
	switch cmp.Or(run.OfferOrder, fleet.OfferOrder, source.OfferOrder) {
	case spec.OrderPrice:
		return byPrice
	case spec.OrderScore:
		return byScore
	}
	reliability := *cmp.Or(run.DependableReliability, fleet.DependableReliability, source.DependableReliability, new(dependableReliability))
	mbps := *cmp.Or(run.DependableDownloadMbps, fleet.DependableDownloadMbps, source.DependableDownloadMbps, new(dependableMbps))
	dependable := func(r Ranked) bool { return r.Reliability >= reliability && r.DownloadMbps >= mbps }
	return func(a, b Ranked) int {
		if dependable(a) && dependable(b) {
			return byPrice(a, b)
		}
		return cmp.Or(trueFirst(dependable(a), dependable(b)), byScore(a, b))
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
