package placement

import "slices"

// seat is a host that suits a node of one group, and what the node would take of it.
type seat struct {
	host *hostView
	share
	// tier orders hosts whatever their load: the team's own first, then by the GPUs that the node ties up.
	tier int64
	// evictions are the ways to make room there, once asked for: without and with a taste for gangs.
	evictions [2]*eviction
}

// rank orders the seats of a group. Lower is better.
type rank [5]int64

// option is a seat that could be taken.
type option struct {
	*seat
	rank rank
}

func (o *option) before(other *option) bool {
	for i := range o.rank {
		if o.rank[i] != other.rank[i] {
			return o.rank[i] < other.rank[i]
		}
	}
	if o.host.Price != other.host.Price {
		return o.host.Price < other.host.Price
	}
	return o.host.order < other.host.order
}

func seatOn(shape *Shape, group *Group, h *hostView) (seat, bool) {
	taken, why := fit(shape, group, h.Host, &h.site.fleet.Fleet)
	return seat{host: h, share: taken, tier: bit(h.Rented)<<32 | int64(taken.blocks*h.gpusPerBlock())}, why == fits
}

// seating is the seats of each group at one site.
type seating [][]seat

// seatings finds seats only when they are first asked for, and remembers how many of a site's hosts it
// has looked at, since a pass adds hosts as it rents.
type seatings struct {
	bySite []seating
	seen   []int
}

// hostFilter reports whether a seat of so many blocks on a host is worth keeping.
type hostFilter func(h *hostView, blocks int) bool

func (all *seatings) at(shape *Shape, s *site, worthTrying hostFilter) seating {
	for len(all.bySite) <= s.id {
		all.bySite, all.seen = append(all.bySite, nil), append(all.seen, 0)
	}
	if all.bySite[s.id] == nil {
		all.bySite[s.id] = make(seating, len(shape.Groups))
	}
	groups, unseen := all.bySite[s.id], s.hosts[all.seen[s.id]:]
	for g := range groups {
		groups[g] = appendSeats(groups[g], shape, &shape.Groups[g], unseen, worthTrying)
	}
	all.seen[s.id] = len(s.hosts)
	return groups
}

func appendSeats(seats []seat, shape *Shape, group *Group, hosts []*hostView, worthTrying hostFilter) []seat {
	var found seat
	var known, suits bool
	for i, h := range hosts {
		known = known && h.twin && len(shape.Instances) == 0
		if !worthTrying(h, 1) {
			continue
		}
		if !known {
			found, suits = seatOn(shape, group, h)
			known = true
		}
		if suits && worthTrying(h, found.blocks) {
			if len(seats) == cap(seats) && len(seats) >= i/2 && i > 8 {
				seats = slices.Grow(seats, len(hosts)-i) // Most hosts suit it, so grow just once.
			}
			found.host = h
			seats = append(seats, found)
		}
	}
	return seats
}

// shortlist keeps the best options of a group. No group needs more than the gang has nodes, since the
// other ranks cannot take more hosts than that.
type shortlist struct {
	options []option
	size    int
}

func (l *shortlist) offer(o *option) {
	n := len(l.options)
	if n == l.size {
		if !o.before(&l.options[n-1]) {
			return
		}
		n--
	}
	i := n
	for i > 0 && o.before(&l.options[i-1]) {
		i--
	}
	l.options = slices.Insert(l.options[:n], i, *o)
}

// rater ranks a seat, or says that it cannot be taken.
type rater func(*seat) (rank, bool)

// shortlists ranks each group's seats, leaving out those that alone would exceed the budget.
func (c *cursor) shortlists(groups seating, budget int, rate rater) []shortlist {
	lists := make([]shortlist, len(groups))
	for g, seats := range groups {
		lists[g].size = c.shape.nodes
		allowance := c.allowance(g, budget)
		var o option
		for i := range seats {
			var ok bool
			o.seat = &seats[i]
			switch o.rank, ok = rate(o.seat); {
			case !ok:
			case o.gpus > allowance:
				c.capped = true
			default:
				lists[g].offer(&o)
			}
		}
	}
	return lists
}

// choose finds a seat for every rank at one site, within the user's cap, or none at all.
func (c *cursor) choose(s *site, groups seating, rate rater) []option {
	budget := s.fleet.budget(c.user)
	return c.complete(c.shortlists(groups, budget, rate), budget)
}

// allowance is the most GPUs that one node of a group may see if the others see the least.
func (c *cursor) allowance(group, budget int) int {
	return budget - c.shape.gpus + c.shape.Groups[group].minGPUs()
}

func (c *cursor) complete(lists []shortlist, budget int) []option {
	chosen := match(c.shape.Shape, lists)
	if chosen == nil || slices.ContainsFunc(chosen, option.isEmpty) {
		return nil
	}
	if gpusOf(chosen) > budget {
		c.capped = true
		return nil
	}
	return chosen
}

func (o option) isEmpty() bool { return o.seat == nil }

func gpusOf(chosen []option) int {
	gpus := 0
	for _, o := range chosen {
		if !o.isEmpty() {
			gpus += o.gpus
		}
	}
	return gpus
}

// better reports whether one choice of seats beats another, judging each by its worst seat.
func better(a, b []option) bool {
	return a != nil && (b == nil || worst(a).before(worst(b)))
}

func worst(chosen []option) *option {
	last := &chosen[0]
	for i := range chosen {
		if last.before(&chosen[i]) {
			last = &chosen[i]
		}
	}
	return last
}

// match gives as many ranks as it can a host of their own, and leaves the others empty. It returns nil
// if no rank has one.
func match(shape *Shape, lists []shortlist) []option {
	if !slices.ContainsFunc(lists, func(l shortlist) bool { return len(l.options) > 0 }) {
		return nil
	}
	chosen := make([]option, shape.Nodes())
	if len(lists) == 1 {
		copy(chosen, lists[0].options)
		return chosen
	}
	m := matching{chosen: chosen, rankOn: map[*hostView]int{}}
	for g, l := range lists {
		for range shape.Groups[g].Nodes {
			m.options = append(m.options, l.options)
		}
	}
	for rank := range chosen {
		m.seat(rank, map[*hostView]bool{})
	}
	return chosen
}

// matching seats ranks that ask for different things. A first-come choice could give a small rank the only
// host that suits a large one, so a rank may move an earlier one on (an augmenting path).
type matching struct {
	options [][]option
	chosen  []option
	rankOn  map[*hostView]int
}

func (m *matching) seat(rank int, tried map[*hostView]bool) bool {
	for _, o := range m.options[rank] {
		if _, taken := m.rankOn[o.host]; !taken {
			m.chosen[rank], m.rankOn[o.host] = o, rank
			return true
		}
	}
	for _, o := range m.options[rank] {
		if tried[o.host] {
			continue
		}
		tried[o.host] = true
		if m.seat(m.rankOn[o.host], tried) {
			m.chosen[rank], m.rankOn[o.host] = o, rank
			return true
		}
	}
	return false
}
