package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// FleetView is a fleet as one pass sees and uses it up.
type FleetView struct {
	*state.FleetEntry
	Sites  []*Site
	Limits Limits
	// lent means that it has borrowers, if only some that are stopping.
	lent bool
	// nested means that it lends past its users' quotas, which lie within those of a pool's projects.
	nested bool
	// reserved means that the fleet's one reservation is made.
	reserved bool

	// Rented is what counts against the limits, and leaving the part of it that is on its way out.
	Rented, leaving load
	// awaited is how many machines those ahead in the queue may rent once they have quotes.
	awaited int
	// shrunk means that this pass gave back a machine for being idle.
	shrunk bool
}

// load is a number of rented machines and their price.
type load struct {
	Machines int
	Spend    float64
}

func (l load) plus(other load) load  { return load{l.Machines + other.Machines, l.Spend + other.Spend} }
func (l load) minus(other load) load { return load{l.Machines - other.Machines, l.Spend - other.Spend} }

// place is where machines can reach each other. The team's own hosts have the zero place.
type place struct{ backend, region, zone string }

func placeOf(h *placement.Host) place {
	if !h.Rented {
		return place{}
	}
	return place{h.Backend, h.Region, h.Zone}
}

func (p place) location() placement.Location {
	return placement.Location{Backend: p.backend, Region: p.region, Zone: p.zone}
}

// Site is the hosts of one fleet in one place. A lease never spans two.
type Site struct {
	place
	id    int
	Fleet *FleetView
	Hosts []*HostView
}

func (p *Pass) survey() {
	s := p.State
	fleets := make([]FleetView, len(s.FleetEntries()))
	for i, f := range s.FleetEntries() {
		fleets[i].FleetEntry = f
		fleets[i].Limits = p.limitsOf(&f.Fleet)
		fleets[i].nested = f.Borrowing && s.Sharing().Shares(f.Name)
		p.Fleets, p.nested = append(p.Fleets, &fleets[i]), p.nested || fleets[i].nested
	}
	views := make([]HostView, len(s.HostEntries()))
	p.hosts = views
	for i, h := range s.HostEntries() {
		f := p.fleet(h.Fleet)
		if f == nil {
			if h.Rented && h.Status != placement.Retiring && len(h.Allocations) == 0 {
				p.Plan.Retire = append(p.Plan.Retire, placement.Retirement{Host: h.ID, Reason: placement.RetireNoFleet})
			}
			continue
		}
		views[i] = HostView{Host: &h.Host, Allocations: slices.Clip(h.Allocations)}
		p.addHost(&views[i], f)
	}
}

func (p *Pass) fleet(name string) *FleetView {
	if i, found := p.State.FleetIndex(name); found {
		return p.Fleets[i]
	}
	return nil
}

func (p *Pass) siteAt(f *FleetView, at place) *Site {
	for _, s := range f.Sites {
		if s.place == at {
			return s
		}
	}
	s := &Site{place: at, id: len(p.Sites), Fleet: f}
	f.Sites, p.Sites = append(f.Sites, s), append(p.Sites, s)
	return s
}

func (p *Pass) addHost(h *HostView, f *FleetView) {
	h.Site, h.price, h.index = p.siteAt(f, placeOf(h.Host)), h.Price, p.hostCount
	if n := len(h.Site.Hosts); n > 0 {
		h.likePrevious = SameKind(h.Host, h.Site.Hosts[n-1].Host) && h.barsNobody() && h.Site.Hosts[n-1].barsNobody()
	}
	h.Site.Hosts = append(h.Site.Hosts, h)
	p.hostCount++

	h.Usable, h.Booting, h.Retired = h.Status == placement.Ready, h.Status == placement.Booting, h.Status == placement.Retiring
	h.testable = h.Usable || h.Status == placement.Draining || h.Status == placement.Unhealthy
	if !h.ClosesAt.IsZero() {
		h.openFor = h.ClosesAt.Sub(placement.TimeOf(p.Now))
	}
	if until, aside := p.State.HostAside(h.ID, p.Now); aside && h.testable {
		h.Usable, h.testable = false, false
		if p.State.Waiting() > 0 {
			p.checkAt(until)
		}
	}
	if h.Booting {
		p.booting++
	}
	if h.Rented {
		f.Rented = f.Rented.plus(loadOf(h.Host))
		if h.Retired {
			f.leaving = f.leaving.plus(loadOf(h.Host))
		}
		if h.OfferKey != "" {
			p.rentedFrom[h.OfferKey] = h
		}
	}
	if len(f.Limits) > 0 {
		for _, t := range h.Allocations {
			f.Limits.Charge(&t.Lease.Request, t.Lease.Nodes[t.Rank].TiedUp(h.Host))
		}
	}
	p.countBlocks(h)
	h.touch()
}

// SameKind reports whether two hosts of one site differ in nothing that fit looks at but their names.
func SameKind(a, b *placement.Host) bool {
	return a.Hardware == b.Hardware && a.Blocks == b.Blocks && a.Rented == b.Rented &&
		a.Docker == b.Docker && a.Bridge == b.Bridge && a.NVCC == b.NVCC && slices.Equal(a.Pythons, b.Pythons) &&
		a.InstanceType == b.InstanceType && a.Spot == b.Spot && a.Price == b.Price && a.Container == b.Container && a.Image == b.Image && a.Volume == b.Volume &&
		a.Reliability == b.Reliability && a.Score == b.Score && a.DownloadMbps == b.DownloadMbps && a.CUDA == b.CUDA
}

func loadOf(h *placement.Host) load { return load{Machines: 1, Spend: h.Price} }
