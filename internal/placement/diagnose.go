package placement

import (
	"slices"
	"strings"
)

// Code sorts the reasons for which a request waits. Clients should expect new ones.
type Code string

// The codes.
const (
	// CodeStarting has room now.
	CodeStarting Code = "starting"
	// CodePreempting waits for evicted runs to stop.
	CodePreempting Code = "preempting"
	// CodeProvisioning waits for machines to boot.
	CodeProvisioning Code = "provisioning"
	// CodeNeverFits would not fit even if all hosts were idle, and cannot rent.
	CodeNeverFits Code = "never_fits"
	// CodeFragmented has enough free in total, but not on enough hosts.
	CodeFragmented Code = "fragmented"
	// CodeBusy waits for other runs to end.
	CodeBusy Code = "busy"
	// CodeReserved would fit but for room that is held for a run ahead of it.
	CodeReserved Code = "reserved"
	// CodeQuota is over max_gpus_per_user.
	CodeQuota Code = "quota"
	// CodeUnavailable needs hosts that are unreachable, draining or set aside.
	CodeUnavailable Code = "unavailable"
	// CodeQuoting waits for the backends to list their offers.
	CodeQuoting Code = "searching"
	// CodeNoOffers fits no host, and finds nothing to rent.
	CodeNoOffers Code = "no_offers"
	// CodeFleetLimit could rent but for nodes.max or max_hourly_spend.
	CodeFleetLimit Code = "fleet_limit"
	// CodeRentAfter fits no host, and has yet to wait out rent_after.
	CodeRentAfter Code = "rent_after"
	// CodeBackoff waits to rent again after a rental failed.
	CodeBackoff Code = "backoff"
)

// verdict is why a class waits.
type verdict struct {
	renting renting
	code    Code
	// summary is one sentence, and advice says what to change.
	summary, advice string
}

// diagnose says why the cursor's requests got nothing.
func (p *pass) diagnose(c *cursor, why renting) verdict {
	if i := slices.IndexFunc(c.verdicts, func(v verdict) bool { return v.renting == why }); i >= 0 {
		return c.verdicts[i]
	}
	v := p.judge(c, why)
	v.renting = why
	c.verdicts = append(c.verdicts, v)
	return v
}

// prospects are what a shape could have at a site under ever kinder assumptions.
type prospects struct {
	// now: this moment, were there no cap. unheld: were there no holds either.
	now, unheld bool
	// booted: once booting hosts are ready. idle: once all runs have ended. ever: were every host working too.
	booted, idle, ever bool
	// scattered means that enough is free in total.
	scattered bool
	// least is the fewest GPUs that it could see there.
	least int
}

func (p *pass) judge(c *cursor, why renting) verdict {
	var open prospects
	var capped *fleetView
	for _, f := range c.shape.fleets {
		for _, s := range f.sites {
			at := p.prospectsAt(c.shape, s)
			if budget := f.budget(c.user); at.ever && (budget < at.least || at.now && f.usage != nil) {
				capped = f
				continue
			}
			open = prospects{
				unheld: open.unheld || at.unheld, booted: open.booted || at.booted, idle: open.idle || at.idle,
				ever: open.ever || at.ever, scattered: open.scattered || at.scattered,
			}
		}
	}
	if why == rentOverCap && capped == nil {
		capped = c.shape.rentIn[slices.IndexFunc(c.shape.rentIn, func(f *fleetView) bool { return f.usage != nil })]
	}
	rental := p.rentalVerdict(c.shape, why)
	switch {
	case why == rentQuoting, why == rentOffersTaken:
		return rental
	case open.unheld:
		return verdict{code: CodeReserved, summary: "The room that it needs is held for a run ahead of it.",
			advice: "Raise its priority, or give it a max_duration that ends before that run is due to start."}.and(rental)
	case open.booted:
		return verdict{code: CodeProvisioning, summary: "It is waiting for a host that is being set up."}
	case capped != nil && (!open.idle || capped.budget(c.user) < c.shape.gpus && p.hasRoomIn(c.shape, capped)):
		return quotaVerdict(c, capped)
	case open.idle && open.scattered:
		return fragmentedVerdict(c.shape).and(rental)
	case open.idle:
		return verdict{code: CodeBusy, summary: "The hosts that suit it are busy."}.and(rental)
	case why != rentNotAllowed:
		return rental
	case open.ever:
		return verdict{code: CodeUnavailable, summary: "It needs hosts that are unreachable, draining or set aside after a failure.",
			advice: "See berth fleet for their state."}
	}
	return p.neverFitsVerdict(c.shape)
}

func (p *pass) hasRoomIn(v *shapeView, f *fleetView) bool {
	return slices.ContainsFunc(f.sites, func(s *site) bool { return p.prospectsAt(v, s).now })
}

// and adds why renting does not help either.
func (v verdict) and(rental verdict) verdict {
	v.advice = sentences(v.advice, rental.summary, rental.advice)
	return v
}

func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

// prospectsAt is worked out once for a shape, at the first of its requests to get nothing.
func (p *pass) prospectsAt(v *shapeView, s *site) prospects {
	for len(v.prospects) <= s.id {
		v.prospects = append(v.prospects, nil)
	}
	if known := v.prospects[s.id]; known != nil && !known.now {
		return *known
	}
	groups := v.seats(s)
	could := func(ok func(*seat) bool) bool {
		return v.couldSeat(groups, func(s *seat) (rank, bool) { return rank{}, !s.host.retired && ok(s) }) != nil
	}
	cheapest := v.couldSeat(groups, func(s *seat) (rank, bool) { return rank{int64(s.gpus)}, !s.host.retired && !s.host.planned })
	at := prospects{ever: cheapest != nil, least: gpusOf(cheapest)}
	at.idle = at.ever && could(func(s *seat) bool { return s.host.usable })
	at.unheld = at.idle && could(func(s *seat) bool {
		return s.host.usable && p.unleased(s.host) >= s.blocks && s.host.boundPort(s.ports) == 0
	})
	at.now = at.unheld && could(func(s *seat) bool { return s.host.usable && v.canTake(s) })
	at.scattered = at.idle && v.enoughInTotal(groups)
	at.booted = p.booting > 0 && (v.awaitsCheck(s) ||
		!at.now && could(func(s *seat) bool { return (s.host.usable || s.host.booting) && v.canTake(s) }))
	v.prospects[s.id] = &at
	return at
}

// unleased counts a host's blocks that no lease has, held or not.
func (p *pass) unleased(h *hostView) int {
	if len(h.claims) == 0 {
		return h.free
	}
	n := 0
	for _, owner := range p.blockOwners(h) {
		n += int(bit(owner == 0))
	}
	return n
}

// couldSeat is choose without a user's cap.
func (v *shapeView) couldSeat(groups seating, rate rater) []option {
	chosen := match(v.Shape, (&cursor{shape: v}).shortlists(groups, Unlimited, rate))
	if slices.ContainsFunc(chosen, option.isEmpty) {
		return nil
	}
	return chosen
}

// awaitsCheck reports whether the site has a host that may yet turn out to suit the shape.
func (v *shapeView) awaitsCheck(s *site) bool {
	return slices.ContainsFunc(s.hosts, func(h *hostView) bool {
		if !h.booting || h.Blocks > 0 {
			return false
		}
		_, why := fit(v.Shape, &v.Groups[0], h.Host, &s.fleet.Fleet)
		return why == unchecked
	})
}

// enoughInTotal reports whether the shape would fit if free blocks could be pooled across hosts.
func (v *shapeView) enoughInTotal(groups seating) bool {
	counted := map[*hostView]bool{}
	gpus := 0
	for g, seats := range groups {
		nodes := 0.0
		for i := range seats {
			s := &seats[i]
			if h := s.host; h.usable && h.free > 0 && h.boundPort(s.ports) == 0 {
				nodes += float64(h.free) / float64(s.blocks)
				if len(groups) > 1 && !counted[h] {
					counted[h], gpus = true, gpus+h.free*h.gpusPerBlock()
				}
			}
		}
		if nodes+slack < float64(v.Groups[g].Nodes) {
			return false
		}
	}
	return len(groups) == 1 || gpus >= v.gpus
}
