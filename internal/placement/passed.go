package placement

import (
	"cmp"
	"slices"
	"strconv"
)

// passedHost is a host that a request did not get.
type passedHost struct {
	HostReason
	// distance orders hosts by how near they came: the blocks that are missing, or more for one that is no use.
	distance int
	blocking []Key
}

const (
	distanceUnavailable = 1 << 20
	// distanceUnsuited is lessened by the misfit's nearness.
	distanceUnsuited = 1 << 21
)

// passedOver says why each host does not take the cursor's request, and who is in the way.
func (p *pass) passedOver(c *cursor, code Code) ([]HostReason, []Key) {
	var passed []passedHost
	for _, s := range p.sites {
		for _, h := range s.hosts {
			if !h.planned {
				passed = append(passed, p.passOver(c, h))
			}
		}
	}
	slices.SortStableFunc(passed, func(a, b passedHost) int { return cmp.Compare(a.distance, b.distance) })
	reasons := make([]HostReason, len(passed))
	var blocking []Key
	for i, h := range passed {
		reasons[i] = h.HostReason
		for _, key := range h.blocking {
			if code != CodeNeverFits && len(blocking) < MaxBlocking && !slices.Contains(blocking, key) {
				blocking = append(blocking, key)
			}
		}
	}
	if code == CodeQuota {
		blocking = c.ownLeases()
	}
	return reasons, blocking
}

func (p *pass) passOver(c *cursor, h *hostView) passedHost {
	out := passedHost{HostReason: HostReason{Host: h.ID, Name: h.Name}}
	f := h.site.fleet
	group, why := c.shape.GroupOf(0), fleetMisfit(c.shape.Shape, &f.Fleet, len(p.fleets) == 1)
	if why == fits {
		group, why = c.shape.misfitOn(h)
	}
	if why != fits {
		out.Reason, out.distance = why.describe(c.shape.Shape, group, h.Host), distanceUnsuited-why.nearness()
		return out
	}
	if !h.usable || h.retired {
		out.Reason, out.distance = h.describeStatus(), distanceUnavailable
		return out
	}
	s, _ := seatOn(c.shape.Shape, group, h)
	free := p.unleased(h)
	out.distance = max(s.blocks-free, 0)
	switch port := h.boundPort(s.ports); {
	case free < s.blocks:
		out.Reason = h.describeShortage(free, s.blocks)
		out.blocking = h.tenantKeys(func(*tenant) bool { return true })
	case port != 0:
		out.Reason = "has port " + strconv.Itoa(port) + " in use"
		out.blocking = h.tenantKeys(func(t *tenant) bool { return h.binds(t, s.ports) != 0 })
	case h.reservation != nil && h.reservation.by == c.own:
		out.Reason = "is reserved for it, and has room"
	case !h.admits(c.shape.end):
		out.Reason, out.blocking = "is reserved for a run ahead of it", []Key{h.reservation.by}
	case !h.hasRoom(&s.share):
		out.Reason = "has its free blocks held for a run ahead of it"
		for _, held := range h.claims {
			out.blocking = append(out.blocking, held.by)
		}
	case f.budget(c.user) < max(c.shape.gpus, s.gpus) || c.shape.nodes == 1:
		out.Reason = "has room, but the user would pass max_gpus_per_user"
	default:
		out.Reason = "has room for one of its " + count(c.shape.nodes, "node")
	}
	return out
}

func (h *hostView) describeStatus() string {
	switch {
	case h.retired:
		return "is being given back"
	case h.Status == Ready:
		return "is set aside for a while after a job failed to start there"
	case h.Status == Failed:
		return "did not pass its check"
	}
	return "is " + string(h.Status)
}

func (h *hostView) describeShortage(free, need int) string {
	each, unit := h.gpusPerBlock(), "GPU"
	if each == 0 {
		each, unit = 1, "block"
	}
	return "has " + strconv.Itoa(free*each) + " of " + count(h.Blocks*each, unit) + " free, and the run takes " + strconv.Itoa(need*each)
}

func (h *hostView) tenantKeys(keep func(*tenant) bool) []Key {
	var keys []Key
	for i := range h.tenants {
		if t := &h.tenants[i]; keep(t) {
			keys = append(keys, t.lease.Request.Key)
		}
	}
	return keys
}

// keysOn lists the tenants of some hosts, each once, up to MaxBlocking.
func keysOn(hosts []*hostView, keep func(*tenant) bool) []Key {
	var keys []Key
	for _, h := range hosts {
		for _, key := range h.tenantKeys(keep) {
			if len(keys) < MaxBlocking && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// ownLeases are the runs that use up the user's cap.
func (c *cursor) ownLeases() []Key {
	var hosts []*hostView
	for _, f := range c.shape.fleets {
		for _, s := range f.sites {
			if f.usage != nil {
				hosts = append(hosts, s.hosts...)
			}
		}
	}
	return keysOn(hosts, func(t *tenant) bool { return t.lease.Request.User == c.user && len(t.lease.Nodes[t.rank].GPUs) > 0 })
}

// leaving are the runs that are being evicted from some seats.
func (p *pass) leaving(chosen []option) []Key {
	hosts := make([]*hostView, len(chosen))
	for i, o := range chosen {
		hosts[i] = o.host
	}
	return keysOn(hosts, func(t *tenant) bool { return p.evicting(t.lease) })
}
