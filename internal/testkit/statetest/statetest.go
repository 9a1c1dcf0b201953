// Package statetest sets up a planner's state for tests.
package statetest

import (
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// QuoteAll gives the same offers to the shape of every request, lease and cloud fleet.
func QuoteAll(s *state.State, quotes []placement.Quote, now time.Time) {
	quote := func(shape *placement.Shape) { s.SetQuotes(s.ShapeEntry(shape).Digest, quotes, now) }
	for _, r := range s.Requests() {
		quote(r.Shape)
	}
	for l := range s.EachLease {
		quote(l.Request.Shape)
	}
	for _, f := range s.FleetEntries() {
		if f.Cloud != nil && f.Cloud.Shape != nil {
			quote(f.Cloud.Shape)
		}
	}
}
