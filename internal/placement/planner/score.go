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
// The planner's inner loop compares these, and Go keeps a struct in registers only if it has four fields at most.
type packing struct {
	drawbacks
	// hasImage comes last in importance. It stands here to fill a gap, since the inner loop copies scores.
	hasImage bool
	tiedUp   int32
	room     int64
}

// drawbacks put a host behind all others, however tight it is.
type drawbacks struct {
	avoided bool
	// rented puts the team's own hosts first, so that rented ones can go idle and be given back.
	rented bool
}

func (s *Candidate) packing() packing {
	return packing{drawbacks: drawbacks{avoided: s.avoided, rented: s.rented}, tiedUp: s.tiedUp, room: s.Host.room, hasImage: s.hasImage}
}

func (a packing) better(b packing) bool {
	switch {
	case a.avoided != b.avoided:
		return b.avoided
	case a.rented != b.rented:
		return b.rented
	case a.tiedUp != b.tiedUp:
		return a.tiedUp < b.tiedUp
	case a.room != b.room:
		return a.room < b.room
	}
	return a.hasImage && !b.hasImage
}

// bit lets cmp.Compare put false before true.
func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
