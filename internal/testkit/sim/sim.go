package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
)

const (
	// Each host is down for an hour about once a week.
	meanUptime = 7 * 24 * time.Hour
	downtime   = time.Hour
	// stopTime is how long a preempted run takes to checkpoint and stop.
	stopTime = time.Minute
)

// ladder is how long a run sleeps in dstack after each miss. The last step repeats.
var ladder = []time.Duration{15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute}

type event struct {
	at time.Time
	do func()
}

type simulation struct {
	Config
	state state.State
	now   time.Time
	// events are latest first, so that the next comes off the end.
	events []event
	// nextCheck is the broker's one timer.
	nextCheck time.Time

	runs       map[placement.Key]*run
	unfinished int
	// waiting is in queue order. Of these, awake are those that poll in this step.
	waiting, awake []*run
	ids            planner.Sequence
	ledger         ledger
	tally          tally
}

// Run plays a workload to its end. The error names the first invariant that was broken.
func Run(c Config) (Result, error) {
	s := &simulation{Config: c, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), runs: map[placement.Key]*run{}}
	random := rand.New(rand.NewPCG(c.Seed, 0))
	runs := workload(c, random, s.now)
	if c.Flood != (Flood{}) {
		runs = floodWorkload(c.Flood, runs, random, s.now)
	}
	s.unfinished = len(runs)
	s.tally = tally{byUser: map[string]int64{}, from: s.now, until: runs[len(runs)-1].request.Submitted}
	s.build(random)
	for _, r := range slices.Backward(runs) {
		s.runs[r.request.Key] = r
		s.at(r.request.Submitted, func() { s.enqueue(r) })
	}
	for s.unfinished > 0 {
		if err := s.step(); err != nil {
			return Result{}, fmt.Errorf("seed %d at %s: %w", c.Seed, s.now.Format(time.DateTime), err)
		}
	}
	return s.tally.result(runs, c.Hosts*gpusPerHost), nil
}

// build makes the cluster, and settles when its hosts will fail.
func (s *simulation) build(random *rand.Rand) {
	s.Fleet.Name, s.Fleet.Cluster = "pool", true
	s.state.PutFleet(s.Fleet)
	if s.FairShare != nil {
		rules := *s.FairShare
		rules.Name = project
		s.state.SetSharing(placement.Sharing{Projects: []placement.ProjectRules{rules}})
	}
	s.ledger = newLedger()
	for i := range s.Hosts {
		h := placement.Host{ID: fmt.Sprint("pool-", i), Fleet: s.Fleet.Name, Index: i, Status: placement.Ready, Blocks: gpusPerHost,
			Hardware: placement.Hardware{CPUs: 64, GPUs: gpusPerHost}}
		s.setStatus(h, placement.Ready)
		for at := s.now; ; at = at.Add(downtime) {
			if at = at.Add(time.Duration(random.Int64N(int64(2*meanUptime/time.Second))) * time.Second); at.After(s.tally.until) {
				break
			}
			s.at(at, func() { s.fail(h) })
			s.at(at.Add(downtime), func() { s.setStatus(h, placement.Ready) })
		}
	}
}

// at schedules an event, after any that are due at the same time.
func (s *simulation) at(when time.Time, do func()) {
	i, _ := slices.BinarySearchFunc(s.events, when, func(e event, when time.Time) int { return when.Compare(e.at) })
	s.events = slices.Insert(s.events, i, event{when, do})
}

// step moves to the next moment at which anything happens, and plans once.
func (s *simulation) step() error {
	next := s.nextCheck
	if n := len(s.events); n > 0 && (next.IsZero() || s.events[n-1].at.Before(next)) {
		next = s.events[n-1].at
	}
	if next.IsZero() {
		return errors.New("runs are waiting, and nothing will ever wake them")
	}
	s.tally.elapse(s.now, next, &s.ledger)
	s.now = next
	for n := len(s.events); n > 0 && !s.events[n-1].at.After(s.now); n = len(s.events) {
		e := s.events[n-1]
		s.events = s.events[:n-1]
		e.do()
	}
	if s.Poll {
		return s.poll()
	}
	plan := planner.Decide(&s.state, s.now, placement.Unlimited, nil)
	s.nextCheck = plan.NextCheck
	s.tally.Tries += len(plan.Leases)
	if err := s.apply(plan); err != nil {
		return err
	}
	return s.checkSettled(plan)
}

// poll lets each run that is awake try for itself, as if the others were not there.
func (s *simulation) poll() error {
	slices.SortFunc(s.awake, compareRuns)
	for _, r := range s.awake {
		s.state.Enqueue(r.request)
		plan := planner.Decide(&s.state, s.now, placement.Unlimited, nil)
		s.tally.Tries++
		if err := s.apply(plan); err != nil {
			return err
		}
		if s.state.Dequeue(r.request.Key) {
			s.at(s.now.Add(ladder[min(r.misses, len(ladder)-1)]), func() { s.awake = append(s.awake, r) })
			r.misses++
		}
	}
	s.awake = nil
	return nil
}

func compareRuns(a, b *run) int {
	return cmp.Or(b.request.Priority-a.request.Priority, a.request.Submitted.Compare(b.request.Submitted))
}

func (s *simulation) enqueue(r *run) {
	r.request.Queued, r.misses = s.now, 0
	i, _ := slices.BinarySearchFunc(s.waiting, r, compareRuns)
	s.waiting = slices.Insert(s.waiting, i, r)
	if s.Poll {
		s.awake = append(s.awake, r)
	} else {
		s.state.Enqueue(r.request)
	}
}

func (s *simulation) apply(plan planner.Plan) error {
	decision := plan.Decision(&s.state, s.now, &s.ids)
	for i, l := range plan.Leases {
		l.ID = decision.Grants[i].Lease
		if err := s.start(l, plan.Holds); err != nil {
			return err
		}
	}
	for _, e := range plan.Evict {
		if err := s.checkEviction(e); err != nil {
			return err
		}
		s.tally.Evictions++
		s.at(s.now.Add(stopTime), func() { s.end(e.Lease) })
	}
	s.state.Apply(decision)
	return nil
}

func (s *simulation) start(l placement.Lease, holds []planner.Hold) error {
	r := s.runs[l.Request.Key]
	i, found := slices.BinarySearchFunc(s.waiting, r, compareRuns)
	if !found {
		return fmt.Errorf("run %s got a lease though it was not waiting", l.Request.Key.Run)
	}
	ahead := s.waiting[:i]
	if s.FairShare != nil { // within a priority, age no longer gives the order
		ahead = ahead[:sort.Search(i, func(j int) bool { return ahead[j].request.Priority == r.request.Priority })]
	}
	if err := s.checkGrant(&l, ahead, holds); err != nil {
		return err
	}
	s.waiting = slices.Delete(s.waiting, i, i+1)
	r.waited += s.now.Sub(r.request.Queued)
	r.attempt++
	s.at(s.now.Add(r.left), func() { s.end(l.ID) })
	return nil
}

// end releases a lease that is still there. A run with work left goes back to the queue.
func (s *simulation) end(id int64) {
	l, ok := s.state.Lease(id)
	if !ok {
		return
	}
	s.state.RemoveLease(id, s.now)
	s.ledger.release(&l)
	r := s.runs[l.Request.Key]
	if r.left -= s.now.Sub(l.Since); r.left > 0 {
		s.enqueue(r)
	} else {
		s.unfinished--
	}
}

func (s *simulation) fail(h placement.Host) {
	s.tally.Failures++
	s.setStatus(h, placement.Unreachable)
	for _, l := range s.state.LeasesOn(h.ID) {
		s.end(l.ID)
	}
}

func (s *simulation) setStatus(h placement.Host, status placement.Status) {
	h.Status = status
	s.state.PutHost(h, s.now)
	s.ledger.host(h.ID).up = status == placement.Ready
}
