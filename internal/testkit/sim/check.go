package sim

import (
	"fmt"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

// ledger is the simulation's own account of who has which GPU, kept apart from the planner's.
type ledger struct {
	hosts  []*hostAccount
	byID   map[string]*hostAccount
	byUser map[string]int
	busy   int
}

type hostAccount struct {
	id     string
	up     bool
	owners [gpusPerHost]int64
	taken  int
}

func newLedger() ledger { return ledger{byID: map[string]*hostAccount{}, byUser: map[string]int{}} }

func (g *ledger) host(id string) *hostAccount {
	if g.byID[id] == nil {
		g.byID[id] = &hostAccount{id: id}
		g.hosts = append(g.hosts, g.byID[id])
	}
	return g.byID[id]
}

// grant checks that no GPU gets two owners, and that a gang is whole.
func (g *ledger) grant(l *placement.Lease, size Size) error {
	if len(l.Nodes) != size.Nodes {
		return fmt.Errorf("lease %d has %d of %d nodes", l.ID, len(l.Nodes), size.Nodes)
	}
	for _, n := range l.Nodes {
		h := g.host(n.Host)
		if !h.up || len(n.GPUs) != size.GPUs || !slices.Equal(n.GPUs, n.Blocks) || slices.Contains(h.owners[:], l.ID) {
			return fmt.Errorf("lease %d has a node that is down, of the wrong size or on a host twice: %+v", l.ID, n)
		}
		for _, gpu := range n.GPUs {
			if h.owners[gpu] != 0 {
				return fmt.Errorf("leases %d and %d share GPU %d of %s", h.owners[gpu], l.ID, gpu, n.Host)
			}
			h.owners[gpu] = l.ID
		}
		g.count(l, h, len(n.GPUs))
	}
	return nil
}

func (g *ledger) release(l *placement.Lease) {
	for _, n := range l.Nodes {
		h := g.host(n.Host)
		for _, gpu := range n.GPUs {
			h.owners[gpu] = 0
		}
		g.count(l, h, -len(n.GPUs))
	}
}

func (g *ledger) count(l *placement.Lease, h *hostAccount, gpus int) {
	h.taken += gpus
	g.busy += gpus
	g.byUser[l.Request.User] += gpus
}

// fitting are the runs that could start now, each taken alone. A hold that ranks above a run closes its hosts.
func (s *simulation) fitting(runs []*run, holds []planner.Hold) []*run {
	var roomFor [gpusPerHost + 1]int
	for _, h := range s.ledger.hosts {
		for gpus := 0; h.up && gpus <= gpusPerHost-h.taken; gpus++ {
			roomFor[gpus]++
		}
	}
	var fit []*run
	for _, r := range runs {
		if roomFor[r.size.GPUs] >= r.size.Nodes && s.fitsDespite(r, holds) {
			fit = append(fit, r)
		}
	}
	return fit
}

func (s *simulation) fitsDespite(r *run, holds []planner.Hold) bool {
	gpus := s.ledger.byUser[r.request.User] + r.size.total()
	var closed []string
	for _, hold := range holds {
		if holder := s.runs[hold.For]; compareRuns(holder, r) < 0 {
			if closed = append(closed, hold.Hosts...); holder.request.User == r.request.User {
				gpus += holder.size.total()
			}
		}
	}
	hosts := 0
	for _, h := range s.ledger.hosts {
		if h.up && gpusPerHost-h.taken >= r.size.GPUs && !slices.Contains(closed, h.id) {
			hosts++
		}
	}
	return hosts >= r.size.Nodes && (s.Fleet.MaxGPUsPerUser == 0 || gpus <= s.Fleet.MaxGPUsPerUser)
}

// checkGrant enters a lease in the ledger. It counts an inversion if the lease takes room that a waiting run of a
// higher priority could have started in, which a polling queue does and Berth's must not.
func (s *simulation) checkGrant(l *placement.Lease, ahead []*run, holds []planner.Hold) error {
	passed := s.fitting(ahead, holds)
	if len(passed) > 0 && !s.Poll {
		return fmt.Errorf("run %s overtook run %s, which fitted", l.Request.Key.Run, passed[0].request.Key.Run)
	}
	if err := s.ledger.grant(l, s.runs[l.Request.Key].size); err != nil {
		return err
	}
	higher := slices.DeleteFunc(passed, func(r *run) bool { return r.request.Priority == l.Request.Priority })
	if len(s.fitting(higher, holds)) < len(higher) {
		s.tally.Inversions++
	}
	if limit := s.Fleet.MaxGPUsPerUser; limit > 0 && s.ledger.byUser[l.Request.User] > limit {
		return fmt.Errorf("%s has more than %d GPUs", l.Request.User, limit)
	}
	return s.checkBackfill(l, holds)
}

func (s *simulation) checkBackfill(l *placement.Lease, holds []planner.Hold) error {
	for _, hold := range holds {
		inside := slices.ContainsFunc(l.Nodes, func(n placement.Node) bool { return slices.Contains(hold.Hosts, n.Host) })
		if hold.Kind != planner.HoldReservation || !inside || compareRuns(s.runs[l.Request.Key], s.runs[hold.For]) < 0 {
			continue
		}
		if lifetime := l.Request.Shape.Lifetime; lifetime == 0 || s.now.Add(lifetime).After(hold.Start) {
			return fmt.Errorf("run %s may delay the reservation of run %s", l.Request.Key.Run, hold.For.Run)
		}
	}
	return nil
}

func (s *simulation) checkEviction(e placement.Eviction) error {
	l, ok := s.state.Lease(e.Lease)
	if !ok || l.Evicting || !s.Fleet.Preemption || !l.Request.Shape.Preemptible || l.Request.Priority >= s.runs[e.For].request.Priority {
		return fmt.Errorf("run %s may not evict lease %d", e.For.Run, e.Lease)
	}
	return nil
}

// checkSettled checks that a pass left nobody waiting who could start, and lost nobody.
func (s *simulation) checkSettled(plan planner.Plan) error {
	if left := s.fitting(s.waiting, plan.Holds); len(left) > 0 {
		return fmt.Errorf("run %s was left waiting though it fits", left[0].request.Key.Run)
	}
	if len(plan.Holds) > 0 && s.Fleet.ReserveAfter == 0 && !s.Fleet.Preemption {
		return fmt.Errorf("run %s holds hosts in a fleet that has not opted in", plan.Holds[0].For.Run)
	}
	if s.state.Waiting() != len(s.waiting) {
		return fmt.Errorf("the queue has %d runs, not %d", s.state.Waiting(), len(s.waiting))
	}
	return nil
}
