// Package sim plays a seeded workload on a simulated cluster through the real planner, and checks the
// scheduling invariants after every step. It is a model: jobs start and stop at once, and nothing is rented.
package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// gpusPerHost is also the number of blocks.
const gpusPerHost = 8

const project = "main"

// Config describes one simulation. Equal configurations give equal results.
type Config struct {
	Seed        uint64
	Hosts, Runs int
	// LoadPercent is the share of the cluster's GPU time that arrives.
	LoadPercent int
	// Fleet holds the policies.
	Fleet placement.Fleet
	// Flood, unless it is zero, replaces the mix of users and priorities: see floodWorkload.
	Flood Flood
	// FairShare is the project's rules, if it has fair share.
	FairShare *placement.ProjectRules
	// Poll replaces Berth's queue with a model of dstack's: a run that finds no room sleeps and tries again.
	// Placement itself stays Berth's, so that only the waking differs.
	Poll bool
}

// Size is the shape of a run.
type Size struct{ Nodes, GPUs int }

func (s Size) total() int { return s.Nodes * s.GPUs }

// mix gives each size its share of runs, in percent.
var mix = []struct {
	Size
	percent int
}{{Size{1, 1}, 55}, {Size{1, 2}, 17}, {Size{1, 4}, 13}, {Size{1, 8}, 10}, {Size{3, 4}, 2}, {Size{2, 8}, 2}, {Size{4, 8}, 1}}

// The priorities of the workload, which have 60, 30 and 10 percent of the runs.
const (
	Low    = 0
	Middle = 50
	High   = 90
)

// run is one run of the workload, and what became of it.
type run struct {
	request placement.Request
	size    Size
	// left is the work that it has yet to do. An interrupted run resumes from a checkpoint.
	left time.Duration

	waited  time.Duration
	attempt int
	// misses counts a polling run's tries since it last ran.
	misses int
}

// workload draws the runs in order of arrival. It uses only integers, so that every platform draws the same.
func workload(c Config, random *rand.Rand, start time.Time) []*run {
	runs := make([]*run, c.Runs)
	var work int64
	for i := range runs {
		runs[i] = drawRun(random, i)
		work += int64(runs[i].left/time.Second) * int64(runs[i].size.total())
	}
	meanGap := work * 100 * 1000 / int64(c.Hosts*gpusPerHost*c.LoadPercent*c.Runs)
	at := start
	for _, r := range runs {
		at = at.Add(time.Duration(1+random.Int64N(2*meanGap)) * time.Millisecond)
		r.request.Submitted, r.request.Queued = at, at
	}
	return runs
}

// Flood is a number of users who each have more runs of one GPU waiting than the cluster can finish, beside some who submit modestly.
type Flood struct{ Flooders, Modest, RunsEach int }

// floodWorkload gives the runs of a workload to the modest users, and puts the flooders' runs ahead of them. All have one priority.
func floodWorkload(f Flood, runs []*run, random *rand.Rand, start time.Time) []*run {
	var flood []*run
	for i := range f.Flooders * f.RunsEach {
		r, at := runOfSize(Size{1, 1}, random, len(runs)+i), start.Add(time.Duration(i)*time.Microsecond)
		r.request.User, r.request.Submitted, r.request.Queued = fmt.Sprint("flooder-", i%f.Flooders), at, at
		flood = append(flood, r)
	}
	for _, r := range runs {
		r.request.User = fmt.Sprint("modest-", random.IntN(f.Modest))
	}
	runs = append(flood, runs...)
	for _, r := range runs {
		r.request.Priority = Low
	}
	return runs
}

func drawRun(random *rand.Rand, n int) *run {
	draw, i := random.IntN(100), 0
	for ; draw >= mix[i].percent; i++ {
		draw -= mix[i].percent
	}
	return runOfSize(mix[i].Size, random, n)
}

func runOfSize(size Size, random *rand.Rand, n int) *run {
	r := &run{size: size}
	// From 5 minutes to 5 hours 20, each doubling as likely as the next.
	shortest := int64(300) << random.IntN(6)
	r.left = time.Duration(shortest+random.Int64N(shortest)) * time.Second
	shape := &placement.Shape{
		Groups:      []placement.Group{{Nodes: r.size.Nodes, Resources: spec.Resources{GPU: &spec.GPU{Count: spec.Range[int]{Min: new(r.size.GPUs), Max: new(r.size.GPUs)}}}}},
		Preemptible: random.IntN(2) == 0,
	}
	if random.IntN(10) < 7 {
		shape.Lifetime = time.Duration(2*shortest)*time.Second + 5*time.Minute
	}
	r.request = placement.Request{
		Key: placement.Key{Run: fmt.Sprintf("%016x", n)}, Project: project, User: fmt.Sprint("user-", random.IntN(6)), Wait: true, Shape: shape,
		Priority: []int{Low, Low, Low, Low, Low, Low, Middle, Middle, Middle, High}[random.IntN(10)],
	}
	return r
}
