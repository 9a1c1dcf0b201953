package state

import "github.com/berth-run/berth/internal/placement"

// Apply carries out a decision that was made for this State.
//
// A broker replays this function and not the planner, so a change to what it does needs a workflow.GetVersion. A new
// field of the decision needs none, since no older history has it.
func (s *State) Apply(d placement.Decision) {
	for _, grant := range d.Grants {
		request, waiting := s.Request(grant.Key)
		switch lease := (placement.Lease{ID: grant.Lease, Request: request, Nodes: grant.Nodes, Since: d.At}); {
		case !waiting:
		case grant.Point != "":
			s.startPoint(lease, grant.Point)
		default:
			s.AddLease(lease)
		}
	}
	for _, denial := range d.Denials {
		s.Dequeue(denial.Key)
	}
	for _, eviction := range d.Evictions {
		s.MarkEvicting(eviction)
	}
	for _, nomination := range d.Nominations {
		s.putNomination(nomination)
	}
	for _, retirement := range d.Retirements {
		if host, known := s.Host(retirement.Host); known {
			host.Status = placement.Retiring
			s.PutHost(host, d.At)
		}
	}
	for _, rental := range d.Rentals {
		for _, quote := range rental.Quotes {
			s.PutHost(quote.Host, d.At)
		}
	}
}
