package placement

// findRoom is the tightest fit for the cursor's request on hosts that are ready, or nil.
func (p *pass) findRoom(c *cursor) []option {
	if c.knownToFail(stepPlace) {
		return nil
	}
	var best []option
	for s := range p.sitesFor(c) {
		groups := c.shape.open.at(c.shape.Shape, s, func(h *hostView, blocks int) bool { return h.usable && h.free >= blocks })
		budget := s.fleet.budget(c.user)
		if chosen := c.complete(c.tightest(groups, budget), budget); better(chosen, best) {
			best = chosen
		}
	}
	if best == nil {
		c.fail(stepPlace)
	}
	return best
}

// tightest is shortlists for seats that are free now. It is the planner's inner loop, so it turns away most seats
// on two comparisons, and forgets those that are gone: nothing is freed during a pass.
func (c *cursor) tightest(groups seating, budget int) []shortlist {
	lists := make([]shortlist, len(groups))
	for g, seats := range groups {
		list, allowance := &lists[g], c.allowance(g, budget)
		list.size = c.shape.nodes
		tier, room, price, order := never, never, 0.0, 0
		for i := 0; i < len(seats); i++ {
			s := &seats[i]
			h := s.host
			switch {
			case s.tier > tier, s.tier == tier && (h.room > room || h.room == room && h.Price >= price && h.order > order):
			case !c.shape.canTake(s):
				seats[i] = seats[len(seats)-1]
				seats, i = seats[:len(seats)-1], i-1
			case s.gpus > allowance:
				c.capped = true
			default:
				// Seats move as others are dropped, but only from behind this one.
				if list.offer(&option{seat: s, rank: rank{s.tier, h.room}}); len(list.options) == list.size {
					last := list.options[list.size-1]
					tier, room, price, order = last.tier, last.host.room, last.host.Price, last.host.order
				}
			}
		}
		groups[g] = seats
	}
	return lists
}

// canTake reports whether the shape could have a seat this moment, were its host ready.
func (v *shapeView) canTake(s *seat) bool {
	return s.host.hasRoom(&s.share) && s.host.admits(v.end) && !s.host.retired
}

// dropTaken forgets the seats that are gone. Nothing is freed during a pass, so they cannot come back.
func (v *shapeView) dropTaken(groups seating) {
	for g, seats := range groups {
		for i := 0; i < len(seats); {
			if v.canTake(&seats[i]) {
				i++
				continue
			}
			seats[i] = seats[len(seats)-1]
			seats = seats[:len(seats)-1]
		}
		groups[g] = seats
	}
}

// lease gives a request its seats.
func (p *pass) lease(e *entry, chosen []option) {
	l := &Lease{Request: e.Request, Since: timeOf(p.now), Nodes: make([]Node, len(chosen))}
	for rank, o := range chosen {
		h := o.host
		l.Nodes[rank] = p.nodeOn(h, &o.share)
		h.tenants = append(h.tenants, tenant{lease: l, rank: rank, blocks: l.Nodes[rank].Blocks})
		h.free -= o.blocks
		h.touch()
		h.site.fleet.charge(e.User, o.gpus)
	}
	p.plan.Leases = append(p.plan.Leases, *l)
}

// nodeOn takes free blocks. It prefers an aligned run of them, since neighbouring GPUs share the fastest links.
func (p *pass) nodeOn(h *hostView, s *share) Node {
	owners := p.blockOwners(h)
	n := Node{Host: h.ID, Of: h.Blocks, Blocks: make([]int, 0, s.blocks)}
	for b := alignedRun(owners, s.blocks); len(n.Blocks) < s.blocks; b++ {
		if owners[b] == 0 {
			n.Blocks = append(n.Blocks, b)
		}
	}
	each := h.gpusPerBlock()
	for i := range s.gpus {
		n.GPUs = append(n.GPUs, n.Blocks[i/each]*each+i%each)
	}
	return n
}

// alignedRun is where a run of free blocks starts at a multiple of its length, or 0 if there is none.
func alignedRun(owners []uint8, length int) int {
	run := 0
	for b, owner := range owners {
		if b%length == 0 {
			run = 0
		}
		if owner == 0 {
			run++
		}
		if run == length {
			return b + 1 - length
		}
	}
	return 0
}

// hold keeps seats for a request that cannot start yet. It takes blocks that are being freed before those
// that are free, which others can use meanwhile.
func (p *pass) hold(e *entry, chosen []option, kind HoldKind) {
	var held []string
	for _, o := range chosen {
		h, blocks := o.host, o.blocks
		if kind == HoldPreemption {
			promised := min(h.freeing, blocks)
			h.freeing, blocks = h.freeing-promised, blocks-promised
		}
		h.free -= blocks
		h.claims = append(h.claims, claim{by: e.Key, share: o.share})
		h.touch()
		h.site.fleet.charge(e.User, o.gpus)
		if !h.booting {
			held = append(held, h.ID)
		}
	}
	if held != nil {
		p.plan.Holds = append(p.plan.Holds, Hold{For: e.Key, Kind: kind, Fleet: chosen[0].host.Fleet, Hosts: held})
	}
}
