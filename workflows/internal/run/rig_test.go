package run_test

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/run"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

const (
	day = 24 * time.Hour
	// tick is how long any message takes.
	tick    = time.Millisecond
	forever = 1000 * day
)

// script is what a job does if it is left alone.
type script struct {
	pull, readyAfter, runs time.Duration
	// outcome is an exit with 0 unless it is set.
	outcome wire.Outcome
}

func exit(code int) wire.Outcome {
	return wire.Outcome{Ending: wire.Exited, ExitCode: &code, Ran: true, Message: "Exited with code " + strconv.Itoa(code)}
}

type job struct {
	wire.JobOrder
	began, ended time.Duration
	script
	over    bool
	stops   []wire.StopOrder
	drains  []wire.DrainOrder
	waiting []func(wire.JobResult)
}

type timedDemand struct {
	at time.Duration
	wire.Demand
}

// rig stands in for a run's broker and hosts.
type rig struct {
	*virtual.World
	t  *testing.T
	in wire.RunInput
	// full makes requests wait for open, or be denied.
	full bool
	// stopTakes is how long a job needs to end after a stop, with the exit code 0.
	stopTakes time.Duration
	script    func(wire.JobOrder) script
	// drainTakes is how long a service's requests need to finish.
	drainTakes time.Duration

	demands []timedDemand
	latest  map[int]wire.Demand
	granted map[int]wire.LeaseRef
	leases  int64
	jobs    []*job
	gangs   []wire.GangOrder
	reports []wire.RunReport
}

func terms(t *testing.T, yaml string, revision, generation int) wire.Terms {
	t.Helper()
	config, _, err := spec.Parse("test.yml", []byte(yaml))
	require.NoError(t, err)
	return wire.TermsOf(config.Run, revision, generation)
}

// newTask returns a rig for a task with further keys, whose attempts follow the scripts. The last script repeats.
func newTask(t *testing.T, keys string, scripts ...script) *rig {
	r := newRig(t, "type: task\ncommands: [train]\n"+keys)
	r.script = func(order wire.JobOrder) script { return scripts[min(order.Attempt, len(scripts))-1] }
	return r
}

func newRig(t *testing.T, yaml string) *rig {
	r := &rig{World: virtual.New(t), t: t, stopTakes: time.Second, latest: map[int]wire.Demand{}, granted: map[int]wire.LeaseRef{}}
	r.in = wire.RunInput{ID: "0123456789abcdef", Project: "main", User: "user-1", Submitted: virtual.Epoch, Terms: terms(t, yaml, 1, 1)}
	virtual.Serve(r.World, wire.Report, r.report)
	virtual.ServeSlowly(r.World, wire.RunJob, r.runJob)
	virtual.ServeSlowly(r.World, wire.RunGang, r.runGang)
	virtual.Serve(r.World, wire.StopJob, r.stopJob)
	virtual.ServeSlowly(r.World, wire.DrainJob, r.drainJob)
	return r
}

func (r *rig) report(report wire.RunReport) (wire.None, error) {
	r.reports = append(r.reports, report)
	for _, demand := range report.Demands {
		r.demand(demand)
	}
	return wire.None{}, nil
}

func (r *rig) demand(demand wire.Demand) {
	replica := demand.Key.Replica
	r.demands = append(r.demands, timedDemand{r.Now(), demand})
	if demand.Seq <= r.latest[replica].Seq {
		return
	}
	for _, j := range r.jobs {
		if j.Replica == replica && !j.over {
			r.t.Errorf("replica %d gave back its lease while job %s ran", replica, j.ID())
		}
	}
	r.latest[replica] = demand
	r.After(tick, func() { r.answer(replica) })
}

func (r *rig) answer(replica int) {
	demand := r.latest[replica]
	ref := wire.LeaseRef{Replica: replica, Seq: demand.Seq}
	switch {
	case demand.Request == nil || r.granted[replica].Seq == demand.Seq:
	case !r.full:
		r.leases++
		ref.Lease = r.leases
		r.granted[replica] = ref
		nodes := make([]wire.Node, r.in.Terms.Nodes)
		for rank := range nodes {
			nodes[rank].InstanceID = strconv.Itoa(rank)
		}
		virtual.Signal(r.World, wire.Grant, wire.Granted{LeaseRef: ref, Nodes: nodes})
	case !demand.Request.Wait:
		virtual.Signal(r.World, wire.Denied, wire.Notice{LeaseRef: ref, Message: "no room"})
	}
}

// open frees capacity, which wakes whoever is in the queue.
func (r *rig) open() {
	r.full = false
	for replica := range len(r.latest) {
		r.answer(replica)
	}
}

func (r *rig) evict() {
	virtual.Signal(r.World, wire.Evict, wire.Notice{LeaseRef: r.granted[0], Message: "preempted"})
}

func (r *rig) find(ref wire.JobRef) *job {
	if i := slices.IndexFunc(r.jobs, func(j *job) bool { return j.JobRef == ref }); i >= 0 {
		return r.jobs[i]
	}
	return nil
}

func (r *rig) runJob(order wire.JobOrder, reply func(wire.JobResult)) {
	j := r.find(order.JobRef)
	if j == nil {
		j = &job{JobOrder: order, began: r.Now(), script: r.script(order)}
		r.jobs = append(r.jobs, j)
		r.After(j.pull+j.runs+tick, func() { r.end(j, cmp.Or(j.outcome, exit(0))) })
	}
	replied := false
	once := func(result wire.JobResult) {
		if !replied {
			replied = true
			reply(result)
		}
	}
	j.waiting = append(j.waiting, once)
	switch {
	case j.over:
		r.After(tick, func() { once(wire.JobResult{Reached: wire.Ended, Outcome: j.outcome}) })
	case order.Until == wire.Started:
		r.At(j.began+j.pull, func() { once(wire.JobResult{Reached: wire.Started}) })
	case order.Until == wire.Ready:
		r.At(j.began+j.pull+j.readyAfter, func() { once(wire.JobResult{Reached: wire.Ready}) })
	}
}

func (r *rig) runGang(gang wire.GangOrder, reply func([]wire.RankResult)) {
	r.gangs = append(r.gangs, gang)
	var results []wire.RankResult
	reached, replied := map[int]bool{}, false
	var follow func(wire.JobOrder)
	follow = func(order wire.JobOrder) {
		r.runJob(order, func(result wire.JobResult) {
			if replied {
				return
			}
			news := wire.RankResult{Rank: order.Rank, JobResult: result}
			results, reached[order.Rank] = append(results, news), true
			if replied = gang.Decisive(news) || len(reached) == len(gang.Ranks); replied {
				reply(results)
			} else if order.Until = wire.Ended; result.Reached != wire.Ended {
				follow(order)
			}
		})
	}
	for _, rank := range gang.Ranks {
		follow(gang.OfRank(rank))
	}
}

func (r *rig) end(j *job, outcome wire.Outcome) {
	if j.over {
		return
	}
	j.over, j.ended, j.outcome = true, r.Now(), outcome
	result := wire.JobResult{Reached: wire.Ended, Outcome: outcome, Released: j.ReleaseOnSuccess && outcome.AllowsRelease()}
	result.Lasted = max(j.ended-j.began-j.pull, 0)
	if result.Released {
		r.demand(wire.Demand{Key: r.latest[j.Replica].Key, Seq: wire.LastSeq})
	}
	for _, reply := range j.waiting {
		reply(result)
	}
}

func (r *rig) drainJob(order wire.DrainOrder, reply func(wire.None)) {
	r.After(tick, func() { r.find(order.JobRef).drains = append(r.find(order.JobRef).drains, order) })
	r.After(min(r.drainTakes, order.Until.Sub(virtual.Epoch)-r.Now())+tick, func() { reply(wire.None{}) })
}

func (r *rig) stopJob(order wire.StopOrder) (wire.None, error) {
	r.After(tick, func() {
		j, stopped := r.find(order.JobRef), exit(0)
		stopped.Uncollected, stopped.HoldsBlocks = j.outcome.Uncollected, j.outcome.HoldsBlocks
		j.stops, stopped.Ending = append(j.stops, order), wire.Stopped
		r.After(min(r.stopTakes, order.Grace.Std()), func() { r.end(j, stopped) })
	})
	return wire.None{}, nil
}

// run also checks what holds for every run: it ends with every lease given back, and says so last.
func (r *rig) run() wire.RunResult {
	r.t.Helper()
	env := virtual.Run(r.World, wire.RunWorkflow, run.Workflow, r.in)
	require.NoError(r.t, env.GetWorkflowError())
	var result wire.RunResult
	require.NoError(r.t, env.GetWorkflowResult(&result))
	for replica, demand := range r.latest {
		require.Equal(r.t, wire.LastSeq, demand.Seq, "replica %d never sent its last release", replica)
	}
	last := r.reports[len(r.reports)-1].Standing
	require.Equal(r.t, wire.Standing{Status: result.Reason.Status(), Reason: result.Reason, Message: result.Message}, last)
	return result
}

// gaps are the times from each job's end to the next one's start.
func (r *rig) gaps() []time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(r.jobs); i++ {
		gaps = append(gaps, r.jobs[i].began-r.jobs[i-1].ended)
	}
	return gaps
}

func (r *rig) requireTime(want, got time.Duration) {
	r.t.Helper()
	require.InDelta(r.t, want, got, float64(100*tick), "want %s, got %s", want, got)
}
