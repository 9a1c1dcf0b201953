package wire

// RunGang is RunJob for many ranks of one attempt. Each pending activity makes every write to its workflow dearer,
// so one for each rank of a large gang would cost Temporal the square of their number.
const RunGang Activity[GangOrder, []RankResult] = "RunGang"

// GangOrder is the input of RunGang, which returns once every rank has reached the milestone, or one's end is decisive.
type GangOrder struct {
	// JobOrder is that of every rank, but for its number.
	JobOrder
	Ranks []int `json:"ranks"`
	// MasterDone says that the end of rank 0 ends the attempt.
	MasterDone bool `json:"master_done,omitempty"`
	// Stopping says that the ranks are being stopped already, so that no single end is news.
	Stopping bool `json:"stopping,omitempty"`
}

// OfRank is one rank's order.
func (g GangOrder) OfRank(rank int) JobOrder {
	order := g.JobOrder
	order.Rank = rank
	return order
}

// Decisive reports whether a result calls for the other ranks to be stopped.
func (g GangOrder) Decisive(result RankResult) bool {
	return !g.Stopping && result.Reached == Ended && (!result.Outcome.Succeeded() || g.MasterDone && result.Rank == 0)
}

// RankResult is a milestone of one rank. RunGang lists them in the order in which they were reached.
type RankResult struct {
	Rank int `json:"rank"`
	JobResult
}
