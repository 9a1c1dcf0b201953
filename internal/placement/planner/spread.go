package planner

// spreading is the score of a free candidate for a service's replica. It keeps the replicas apart, so that losing a host loses few of them.
type spreading struct {
	packing
	// siblings are the run's other replicas on the host.
	siblings int
}

func (a spreading) better(b spreading) bool {
	if a.avoided == b.avoided && a.rented == b.rented && a.siblings != b.siblings {
		return a.siblings < b.siblings
	}
	return a.packing.better(b.packing)
}

// spreadRoom is tightestRoom among the hosts that have the fewest replicas of the request's run.
func (p *Pass) spreadRoom(try *search, as step) Assignment {
	shape, run := try.Shape, try.entry().Key.Run
	rate := func(s *Candidate) (spreading, bool) {
		score := spreading{packing: s.packing()}
		for i := range s.Host.Allocations {
			score.siblings += int(bit(s.Host.Allocations[i].Lease.Request.Key.Run == run))
		}
		return score, shape.canTake(s)
	}
	var best choice[spreading]
	for s := range try.sites {
		if chosen := choose(shape, shape.open.at(shape.Shape, s, shape.couldTake), try.allowanceIn(s.Fleet), rate); chosen.beats(best) {
			best = chosen
		}
	}
	if best == nil {
		try.fail(as)
	}
	return best.assignment()
}
