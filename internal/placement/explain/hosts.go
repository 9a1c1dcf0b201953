package explain

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
)

// rejectedHost is a host that a request did not get.
type rejectedHost struct {
	HostReason
	// distance orders hosts by how near they came: the blocks that are missing, or more for one that is no use.
	distance int
	blocking []placement.Key
}

const (
	distanceUnavailable = 1 << 20
	// distanceUnsuited is lessened by the misfit, which is higher the more checks the host passed.
	distanceUnsuited = 1 << 21
)

// rejectedHosts says why each host does not take the cursor's request, and who is in the way.
func rejectedHosts(p *planner.Pass, c *planner.Cursor, e *state.Entry, code planner.Code) ([]HostReason, []placement.Key) {
	var passed []rejectedHost
	known := p.FleetsOf(c.Owner.Project)
	for _, s := range p.Sites {
		for _, h := range s.Hosts {
			if !h.Planned && slices.Contains(known, s.Fleet) {
				passed = append(passed, rejectHost(p, c, e, h, len(known) == 1))
			}
		}
	}
	slices.SortStableFunc(passed, func(a, b rejectedHost) int { return cmp.Compare(a.distance, b.distance) })
	reasons := make([]HostReason, len(passed))
	var blocking []placement.Key
	for i, h := range passed {
		reasons[i] = h.HostReason
		for _, key := range h.blocking {
			if code != planner.CodeNeverFits && code != planner.CodeBudget && len(blocking) < maxBlocking && !slices.Contains(blocking, key) {
				blocking = append(blocking, key)
			}
		}
	}
	switch code {
	case planner.CodeQuota:
		blocking = ownLeases(p, c)
	case planner.CodeVolumeInUse:
		reasons, blocking = nil, diskHolders(c.Shape)
	}
	return reasons, blocking
}

func rejectHost(p *planner.Pass, c *planner.Cursor, e *state.Entry, h *planner.HostView, onlyFleet bool) rejectedHost {
	out := rejectedHost{HostReason: HostReason{Host: h.ID, Name: h.Name}}
	f := h.Site.Fleet
	group, why := c.Shape.GroupOf(0), fit.Fleet(c.Shape.Shape, &f.Fleet, onlyFleet)
	if why == fit.None {
		group, why = misfitOn(c.Shape, h)
	}
	if why != fit.None {
		out.Reason, out.distance = why.Describe(c.Shape.Shape, group, h.Host), distanceUnsuited-int(why)
		return out
	}
	s, _ := planner.CandidateOn(c.Shape.Shape, group, h)
	findings := findingsOf(h, c.Owner.Project)
	if !s.Usable() || h.Retired {
		out.Reason, out.distance = describeUnusable(&s, findings), distanceUnavailable
		return out
	}
	free := p.FreeFor(h, s.Share)
	out.distance = max(s.Blocks-free, 0)
	limit, remaining := f.Limits.Tightest(c.Owner)
	switch port := h.BoundPort(s.Ports); {
	case free < s.Blocks:
		out.Reason = describeShortage(h, free, "free", s.Blocks) + findings
		out.blocking = runsOn(h, func(*state.Allocation) bool { return true })
	case port != 0:
		out.Reason = "has port " + strconv.Itoa(port) + " in use"
		out.blocking = runsOn(h, func(t *state.Allocation) bool { return h.Binds(t, s.Ports) != 0 })
	case h.Reservation != nil && h.Reservation.By == e.Key:
		out.Reason = "is reserved for it, and has room"
	case !h.Admits(c.Shape.EndsAt):
		out.Reason, out.blocking = "is reserved for a run ahead of it", []placement.Key{h.Reservation.By}
	case !h.HasRoom(s.Share):
		out.Reason = "has its free blocks held for a run ahead of it"
		for _, held := range h.Held {
			out.blocking = append(out.blocking, held.By)
		}
	case limit != nil && (remaining < max(c.Shape.LeastGPUs, s.TiedUp()) || c.Shape.NodeCount == 1):
		out.Reason = "has room, but a budget is spent"
		if usage := limit.Usage(c.Owner); usage.Budget == nil {
			out.Reason = "has room, but the " + usage.Subject + " would pass " + usage.Key
		}
	case c.Shape.NodeCount == 1:
		out.Reason = "has room"
	default:
		out.Reason = "has room for one of its " + phrase.Count(c.Shape.NodeCount, "node")
	}
	return out
}

func describeUnusable(s *planner.Candidate, findings string) string {
	switch h := s.Host; {
	case !h.Usable || h.Retired:
		return describeStatus(h, findings)
	case s.Bar == planner.BarBlocks:
		return describeShortage(h, h.Blocks-len(h.Health.BadBlocks), "in service", s.Blocks) + findings
	case s.Bar == planner.BarDocker:
		return "cannot start the container that the run needs" + findings
	default:
		return "closes for maintenance on " + h.ClosesAt.UTC().Format(api.DateInMessage) +
			", and until then takes only runs whose max_duration ends in time or that retry on interruption"
	}
}

func findingsOf(h *planner.HostView, project string) string {
	if h.Health.Message == "" {
		return ""
	}
	return " (" + h.FindingsFor(project) + ")"
}

func describeStatus(h *planner.HostView, findings string) string {
	switch {
	case h.Retired:
		return "is being given back"
	case h.Status == placement.Ready:
		return "is set aside for a while after it failed to reserve blocks for a run"
	case h.Status == placement.Failed:
		return "did not pass its check"
	}
	return "is " + string(h.Status) + findings
}

func describeShortage(h *planner.HostView, have int, state string, need int) string {
	each, unit := h.GPUsPerBlock(), "GPU"
	if each == 0 {
		each, unit = 1, "block"
	}
	return "has " + strconv.Itoa(have*each) + " of " + phrase.Count(h.Blocks*each, unit) + " " + state +
		", and the run takes " + strconv.Itoa(need*each)
}

func runsOn(h *planner.HostView, keep func(*state.Allocation) bool) []placement.Key {
	var keys []placement.Key
	for i := range h.Allocations {
		if t := &h.Allocations[i]; keep(t) {
			keys = append(keys, t.Lease.Request.Key)
		}
	}
	return keys
}

// appendKeysOn adds the allocations of some hosts, each once, up to maxBlocking.
func appendKeysOn(keys []placement.Key, hosts []*planner.HostView, keep func(*state.Allocation) bool) []placement.Key {
	for _, h := range hosts {
		for _, key := range runsOn(h, keep) {
			if len(keys) < maxBlocking && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// ownLeases are the runs that use up the owner's limits.
func ownLeases(p *planner.Pass, c *planner.Cursor) []placement.Key {
	var keys []placement.Key
	for _, f := range c.Shape.AllowedFleets {
		limit, _ := f.Limits.Tightest(c.Owner)
		for i := 0; limit != nil && i < len(f.Sites); i++ {
			keys = appendKeysOn(keys, f.Sites[i].Hosts, func(t *state.Allocation) bool {
				return limit.Shared(t.Lease.Request.Owner(), c.Owner) && t.Lease.Nodes[t.Rank].TiedUp(&p.State.HostEntry(t.Lease.Nodes[t.Rank].Host).Host) > 0
			})
		}
	}
	return keys
}

// leaving are the runs that are being evicted from some candidates.
func leaving(p *planner.Pass, chosen planner.Assignment) []placement.Key {
	hosts := make([]*planner.HostView, len(chosen))
	for i, o := range chosen {
		hosts[i] = o.Host
	}
	return appendKeysOn(nil, hosts, func(t *state.Allocation) bool { return p.Evicting(t.Lease) })
}
