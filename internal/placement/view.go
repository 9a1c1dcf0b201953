package placement

import "slices"

// fleetView is a fleet as one pass sees and uses it up.
type fleetView struct {
	*fleetEntry
	sites []*site
	// usage is the GPUs that each user has or is promised. It is nil without a cap.
	usage map[string]int
	// reserved means that the fleet's one reservation is made.
	reserved bool

	// all is what counts against the limits, and leaving the part of it that is on its way out.
	all, leaving load
	// awaited is how many machines those ahead in the queue may rent once they have quotes.
	awaited int
	// shrunk means that this pass gave back a machine for being idle.
	shrunk bool
}

// load is a number of rented machines and their price.
type load struct {
	machines int
	spend    float64
}

func (l load) plus(other load) load  { return load{l.machines + other.machines, l.spend + other.spend} }
func (l load) minus(other load) load { return load{l.machines - other.machines, l.spend - other.spend} }

// place is where machines can reach each other. The team's own hosts have the zero place.
type place struct{ backend, region, zone string }

func (h *Host) place() place {
	if !h.Rented {
		return place{}
	}
	return place{h.Backend, h.Region, h.Zone}
}

// site is the hosts of one fleet in one place. A lease never spans two.
type site struct {
	place
	id    int
	fleet *fleetView
	hosts []*hostView
}

// hostView is a host as one pass sees and uses it up.
type hostView struct {
	*Host
	site *site
	// order breaks the last tie between hosts.
	order   int
	tenants []tenant
	// free blocks are neither leased nor held. Freeing ones belong to evicted leases and are not yet promised.
	free, freeing int
	// room measures what is free, GPUs first. The host with the least is the tightest fit.
	room int64
	// twin means that it suits just the shapes that the host before it at its site does, names aside.
	twin bool
	// claims are the room that is held for waiting runs.
	claims []claim
	// reservation is the hold on the whole host, if any.
	reservation *reservation
	// usable hosts take leases now, and booting ones will.
	usable, booting bool
	// planned hosts do not exist yet, and retired ones are being given back.
	planned, retired bool
	// changes counts this pass's changes to it, so that what was worked out about it can be kept.
	changes int
	// ends are its tenants in the order that they will leave, once asked for.
	ends []departure
	// victims are its tenants that may be preempted, once asked for.
	victims []victim
}

type claim struct {
	by Key
	share
}

type reservation struct {
	by    Key
	start int64
}

func (p *pass) survey() {
	s := p.state
	fleets := make([]fleetView, len(s.fleets))
	for i, f := range s.fleets {
		fleets[i].fleetEntry = f
		if f.MaxGPUsPerUser > 0 {
			fleets[i].usage = map[string]int{}
		}
		p.fleets = append(p.fleets, &fleets[i])
	}
	views := make([]hostView, len(s.hosts))
	for i, h := range s.hosts {
		f := p.fleet(h.Fleet)
		if f == nil {
			if h.Rented && h.Status != Retiring && len(h.tenants) == 0 {
				p.plan.Retire = append(p.plan.Retire, Retirement{Host: h.ID, Reason: RetireNoFleet})
			}
			continue
		}
		views[i] = hostView{Host: &h.Host, tenants: slices.Clip(h.tenants)}
		p.addHost(&views[i], f)
	}
}

func (p *pass) fleet(name string) *fleetView {
	if i, found := p.state.findFleet(name); found {
		return p.fleets[i]
	}
	return nil
}

func (p *pass) siteAt(f *fleetView, at place) *site {
	for _, s := range f.sites {
		if s.place == at {
			return s
		}
	}
	s := &site{place: at, id: len(p.sites), fleet: f}
	f.sites, p.sites = append(f.sites, s), append(p.sites, s)
	return s
}

func (p *pass) addHost(h *hostView, f *fleetView) {
	h.site, h.order = p.siteAt(f, h.place()), p.hostCount
	if n := len(h.site.hosts); n > 0 {
		h.twin = sameKind(h.Host, h.site.hosts[n-1].Host)
	}
	h.site.hosts = append(h.site.hosts, h)
	p.hostCount++

	h.usable, h.booting, h.retired = h.Status == Ready, h.Status == Booting, h.Status == Retiring
	if until, aside := p.state.hostsAside.until(h.ID, p.now); aside && h.usable {
		h.usable = false
		if len(p.state.waiting) > 0 {
			p.checkAt(until)
		}
	}
	if h.booting {
		p.booting++
	}
	if h.Rented {
		f.all = f.all.plus(h.load())
		if h.retired {
			f.leaving = f.leaving.plus(h.load())
		}
		if h.OfferKey != "" {
			p.rentedFrom[h.OfferKey] = h
		}
	}
	if f.usage != nil {
		for _, t := range h.tenants {
			f.usage[t.lease.Request.User] += len(t.lease.Nodes[t.rank].GPUs)
		}
	}
	p.countBlocks(h)
	h.touch()
}

// sameKind reports whether two hosts of one site differ in nothing that fit looks at but their names.
func sameKind(a, b *Host) bool {
	return a.Hardware == b.Hardware && a.Blocks == b.Blocks && a.Rented == b.Rented &&
		a.Docker == b.Docker && a.Bridge == b.Bridge && a.NVCC == b.NVCC && slices.Equal(a.Pythons, b.Pythons) &&
		a.InstanceType == b.InstanceType && a.Spot == b.Spot && a.Price == b.Price && a.Container == b.Container && a.Image == b.Image &&
		a.Reliability == b.Reliability && a.Score == b.Score && a.DownloadMbps == b.DownloadMbps && a.CUDA == b.CUDA
}

func (h *Host) load() load { return load{machines: 1, spend: h.Price} }

// countBlocks goes block by block, because leases from before a host was split anew can overlap.
func (p *pass) countBlocks(h *hostView) {
	owners := p.blockOwners(h)
	for _, owner := range owners {
		switch owner {
		case 0:
			h.free++
		case ownedByEvicted:
			h.freeing++
		}
	}
}

const (
	ownedByEvicted = 1 << iota
	ownedByRunning
)

// blockOwners says who has each block. The result is good until the next call.
func (p *pass) blockOwners(h *hostView) []uint8 {
	p.scratch = append(p.scratch[:0], make([]uint8, max(h.Blocks, 0))...)
	for i := range h.tenants {
		owner := uint8(ownedByRunning)
		if p.evicting(h.tenants[i].lease) {
			owner = ownedByEvicted
		}
		for _, b := range h.tenants[i].blocks {
			if b >= 0 {
				p.scratch[b] |= owner
			}
		}
	}
	return p.scratch
}

func (p *pass) evicting(l *Lease) bool {
	return l.Evicting || len(p.evicted) > 0 && p.evicted[l]
}

// budget is how many more GPUs a user may have in the fleet.
func (f *fleetView) budget(user string) int {
	if f.usage == nil {
		return Unlimited
	}
	return max(f.MaxGPUsPerUser-f.usage[user], 0)
}

func (f *fleetView) charge(user string, gpus int) {
	if f.usage != nil {
		f.usage[user] += gpus
	}
}

func (h *hostView) touch() {
	h.changes++
	h.ends, h.victims = nil, nil
	if h.GPUs > 0 {
		h.room = int64(h.free*h.gpusPerBlock()) << 32
	} else {
		h.room = int64(h.free*h.CPUs) << 8 / int64(max(h.Blocks, 1))
	}
}

// idle reports whether nothing runs on the host and nobody is counting on it.
func (h *hostView) idle() bool {
	return len(h.claims) == 0 && h.reservation == nil && len(h.tenants) == 0
}

// clash is a port in both lists, or zero.
func clash(a, b []int) int {
	for _, port := range a {
		if slices.Contains(b, port) {
			return port
		}
	}
	return 0
}

// binds is one of ports that a tenant has on the host's network, or zero.
func (h *hostView) binds(t *tenant, ports []int) int {
	if len(ports) == 0 {
		return 0
	}
	port := clash(ports, t.group().Ports)
	if port == 0 {
		return 0
	}
	shape := t.lease.Request.Shape
	// If the host or fleet changed since, how the tenant was started is unknown: assume the worst.
	if mode, why := modeOn(shape, h.Host, &h.site.fleet.Fleet); why == fits && !onHostNetwork(shape, h.Host, &h.site.fleet.Fleet, mode) {
		return 0
	}
	return port
}

// boundPort is one of ports that some tenant has, or zero.
func (h *hostView) boundPort(ports []int) int {
	for i := range h.tenants {
		if port := h.binds(&h.tenants[i], ports); port != 0 {
			return port
		}
	}
	return 0
}

func (h *hostView) portClaimed(ports []int) bool {
	return len(ports) > 0 && slices.ContainsFunc(h.claims, func(c claim) bool { return clash(ports, c.ports) != 0 })
}

// hasRoom reports whether a share is there for the taking, reservations aside.
func (h *hostView) hasRoom(s *share) bool {
	return h.free >= s.blocks && (len(s.ports) == 0 || h.boundPort(s.ports) == 0 && !h.portClaimed(s.ports))
}

// admits reports whether the host's reservation, if any, lets in a run that would end at a time.
func (h *hostView) admits(end int64) bool {
	return h.reservation == nil || h.reservation.start != never && end <= h.reservation.start
}
