package state

import "github.com/berth-run/berth/internal/placement"

// PointsRunning counts the leases of a sweep's points.
func (s *State) PointsRunning(sweepID string) int { return s.pointLeases[sweepID] }

func (s *State) countPoint(l *placement.Lease, sign int) {
	if id := l.Request.SweepID(); id != "" {
		if s.pointLeases[id] += sign; s.pointLeases[id] == 0 {
			delete(s.pointLeases, id)
		}
	}
}

// PointKeys lists those of a sweep's points that wait or have a lease.
func (s *State) PointKeys(sweepID string) []placement.Key {
	var keys []placement.Key
	for _, c := range s.classes {
		for i := 0; c.SweepID == sweepID && i < len(c.Entries); i++ {
			if c.Entries[i].NewPoints() == 0 {
				keys = append(keys, c.Entries[i].Key)
			}
		}
	}
	for i := 0; s.pointLeases[sweepID] > 0 && i < len(s.leases); i++ {
		if s.leases[i].Request.SweepID() == sweepID {
			keys = append(keys, s.leases[i].Request.Key)
		}
	}
	return keys
}

// startPoint turns a lease of a sweep's request into that of its next point. The request leaves the queue with its last.
func (s *State) startPoint(l placement.Lease, runID string) {
	sweep := l.Request
	l.Request, l.SweepSeq = sweep.OfPoint(runID), sweep.Seq
	s.AddLease(l)
	if left := sweep.NewPoints() - 1; left > 0 {
		s.Enqueue(sweep.WithPoints(left))
	} else {
		s.Dequeue(sweep.Key)
	}
}

// returnPoint undoes startPoint, unless the sweep has made a later request, which counts its points afresh.
func (s *State) returnPoint(l *placement.Lease) {
	switch sweep, _ := s.Request(l.SweepKey()); {
	case sweep.Seq == l.SweepSeq:
		s.Enqueue(sweep.WithPoints(sweep.NewPoints() + 1))
	case sweep.Seq < l.SweepSeq:
		sweep = l.Request.WithPoints(1)
		sweep.Key, sweep.Seq = l.SweepKey(), l.SweepSeq
		s.Enqueue(sweep)
	}
}
