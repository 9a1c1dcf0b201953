package placement

import "slices"

// promise is where a preempting request was last given room, by rank.
type promise struct {
	Key   Key      `json:"key"`
	Hosts []string `json:"hosts"`
}

func (p *promise) size() int {
	size := len(`{"key":{"run":,"replica":-9223372036854775808},"hosts":[]},`) + textSize(p.Key.Run)
	for _, host := range p.Hosts {
		size += textSize(host)
	}
	return size
}

func (s *State) findPromise(key Key) (int, bool) {
	return slices.BinarySearchFunc(s.promises, key, func(p promise, key Key) int { return p.Key.compare(key) })
}

// KeepHolds remembers where a plan's preemptors are to go. Without that, one could later choose the room that was
// cleared for another, and the eviction for it would have been in vain.
func (s *State) KeepHolds(holds []Hold) {
	for _, hold := range holds {
		if hold.Kind == HoldPreemption {
			s.putPromise(promise{Key: hold.For, Hosts: hold.Hosts})
		}
	}
}

func (s *State) putPromise(p promise) {
	if s.waiting[p.Key] == nil {
		return
	}
	s.dropPromise(p.Key)
	i, _ := s.findPromise(p.Key)
	s.promises = slices.Insert(s.promises, i, p)
	s.size += p.size()
}

func (s *State) dropPromise(key Key) {
	if i, found := s.findPromise(key); found {
		s.size -= s.promises[i].size()
		s.promises = slices.Delete(s.promises, i, i+1)
	}
}

// promisedSeats are the seats that a request was promised, if it can still have them once the evicted are gone.
func (p *pass) promisedSeats(c *cursor, e *entry) []option {
	i, found := p.state.findPromise(e.Key)
	if !found || len(p.state.promises[i].Hosts) != c.shape.nodes {
		return nil
	}
	var chosen []option
	for rank, id := range p.state.promises[i].Hosts {
		h := p.host(id)
		if h == nil || !h.isOpen() || rank > 0 && h.site != chosen[0].host.site {
			return nil
		}
		s, suits := seatOn(c.shape.Shape, c.shape.GroupOf(rank), h)
		if !suits || !p.roomWithout(&s, nil) {
			return nil
		}
		chosen = append(chosen, option{seat: &s})
	}
	f := chosen[0].host.site.fleet
	if !f.Preemption || !slices.Contains(c.shape.fleets, f) || gpusOf(chosen) > f.budget(c.user) {
		return nil
	}
	return chosen
}

func allFree(chosen []option) bool {
	return chosen != nil && !slices.ContainsFunc(chosen, func(o option) bool { return !o.host.hasRoom(&o.share) })
}
