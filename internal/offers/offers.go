// Package offers filters and ranks what backends could rent. It is pure, and Rank is the one function
// behind what is listed, what is planned and what is tried.
package offers

import (
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// Source is a backend, with the limits that its entry in server.yml sets.
type Source struct {
	Name     string
	Selector spec.CloudSelector
	Policy   spec.OfferPolicy
	// Offers are in any order, and may repeat.
	Offers []backend.Offer
	// Seen is how machines have started so far.
	Seen Experience
}

// Ranked is an offer that would do, with its disk, zone and price settled.
type Ranked struct {
	backend.Offer
	// Fleet is where it would be rented.
	Fleet string
	// Group is the index of the shape's group that it suits.
	Group int
	// Blocks is how many the fleet would split it into.
	Blocks int
	// UsualStart is how long such a machine has lately taken from its create to being ready, or zero if unknown.
	UsualStart time.Duration
	// Dependable marks a marketplace's offer that the recommended order has put first.
	Dependable bool

	verdict verdict
}

// List is offers in the order in which they would be tried. One that suits several fleets or groups
// appears once for each.
type List []Ranked

// Summary is a List as people see it.
type Summary struct {
	Shown []Ranked
	Total int
	// Cheapest is set when the cheapest available offer is not among Shown.
	Cheapest *Ranked
}

// Summary has the first limit offers, each once.
func (l List) Summary(limit int) Summary {
	seen := map[string]bool{}
	var distinct []Ranked
	cheapest := 0
	for _, r := range l {
		if seen[r.Key()] {
			continue
		}
		seen[r.Key()], distinct = true, append(distinct, r)
		if r.Available && r.Price < distinct[cheapest].Price {
			cheapest = len(distinct) - 1
		}
	}
	s := Summary{Shown: distinct[:min(max(limit, 0), len(distinct))], Total: len(distinct)}
	if cheapest >= len(s.Shown) && s.Total > 0 && distinct[cheapest].Available {
		s.Cheapest = &distinct[cheapest]
	}
	return s
}

// Quotes are the available offers for the planner, in order: the first limit of each fleet and group,
// so that a fleet at its limit does not crowd out the others.
func (l List) Quotes(limit int) []placement.Quote {
	type slot struct {
		fleet string
		group int
	}
	taken := map[slot]int{}
	var quotes []placement.Quote
	for _, r := range l {
		if s := (slot{r.Fleet, r.Group}); r.Available && taken[s] < limit {
			taken[s]++
			quotes = append(quotes, r.Quote())
		}
	}
	return quotes
}

// Quote is the offer as the planner sees it.
func (r Ranked) Quote() placement.Quote {
	return placement.Quote{
		Fleet: r.Fleet, OfferKey: r.Key(), Group: r.Group, Single: r.Marketplace, CanCluster: r.Cluster, HostID: r.HostID,
		Host: placement.Host{
			Fleet: r.Fleet, Hardware: hardwareOf(r.Offer), Blocks: r.Blocks,
			Docker: !r.Container, Bridge: !r.Container, Container: r.Container,
			Rented: true, Backend: r.Backend, Region: r.Region, Zone: r.Zone, InstanceType: r.InstanceType, Spot: r.Spot, Price: r.Price,
			Reliability: r.Reliability, Score: r.Score, DownloadMbps: r.DownloadMbps, CUDA: r.CUDA,
		},
	}
}

func hardwareOf(o backend.Offer) placement.Hardware {
	return placement.Hardware{
		Arch: o.Arch, CPUs: o.CPUs, MemoryGB: o.MemoryGB, DiskGB: o.DiskGB,
		GPUs: o.GPUCount, GPUVendor: o.GPUVendor, GPUName: o.GPUName, GPUMemoryGB: o.GPUMemoryGB, ComputeCapability: o.ComputeCapability,
	}
}

// OfferOf is the offer to create for a quote that the planner picked.
func OfferOf(q placement.Quote) backend.Offer {
	h := q.Host
	return backend.Offer{
		Backend: h.Backend, Region: h.Region, Zone: h.Zone, InstanceType: h.InstanceType,
		Arch: h.Arch, CPUs: h.CPUs, MemoryGB: h.MemoryGB, DiskGB: h.DiskGB,
		GPUCount: h.GPUs, GPUVendor: h.GPUVendor, GPUName: h.GPUName, GPUMemoryGB: h.GPUMemoryGB, ComputeCapability: h.ComputeCapability,
		Price: h.Price, Spot: h.Spot, Available: true, Container: h.Container, Cluster: q.CanCluster, Marketplace: q.Single, HostID: q.HostID,
		Reliability: h.Reliability, Score: h.Score, DownloadMbps: h.DownloadMbps, CUDA: h.CUDA,
	}
}

// AnyFleet rules nothing out, for browsing offers outside a fleet.
func AnyFleet() placement.Fleet {
	return placement.Fleet{Cloud: &placement.Cloud{Max: placement.Unlimited, Blocks: 1}}
}
