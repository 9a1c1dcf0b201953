package planner

// score ranks the candidates that one step could take. Each step has a type of its own, whose fields are in order of importance.
type score[S any] interface {
	comparable
	// better reports whether this score comes before another.
	better(S) bool
}

// rater scores a candidate, or says that it cannot be taken.
type rater[S score[S]] func(*Candidate) (S, bool)

// option is a candidate that could be taken, with its score.
type option[S score[S]] struct {
	*Candidate
	score S
}

func (o *option[S]) before(other *option[S]) bool {
	if o.score != other.score {
		return o.score.better(other.score)
	}
	return o.Host.winsTie(other.Host)
}

// winsTie orders the hosts of candidates that score the same: the cheaper, and then the first of its fleet.
func (h *HostView) winsTie(other *HostView) bool {
	if h.price != other.price {
		return h.price < other.price
	}
	return h.index < other.index
}

// packing is the score of a candidate that is free. It leaves the largest gaps for the runs that come later.
type packing struct {
	avoided bool
	// rented puts the team's own hosts first, so that rented ones can go idle and be given back.
	rented bool
	tiedUp int32
	room   int64
}

func (s *Candidate) packing() packing {
	return packing{avoided: s.avoided, rented: s.rented, tiedUp: s.tiedUp, room: s.Host.room}
}

func (a packing) better(b packing) bool {
	switch {
	case a.avoided != b.avoided:
		return b.avoided
	case a.rented != b.rented:
		return b.rented
	case a.tiedUp != b.tiedUp:
		return a.tiedUp < b.tiedUp
	}
	return a.room < b.room
}

// bit lets cmp.Compare put false before true.
func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
