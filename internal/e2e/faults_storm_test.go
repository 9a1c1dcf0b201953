package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/wire"
)

var (
	faultSeed   = flag.Uint64("faults.seed", 1, "seed of the fault suite's runs, faults and moments")
	faultKills  = flag.Int("faults.kills", 4, "how often berthd is killed")
	faultRuns   = flag.Int("faults.runs", 24, "how many runs are submitted over those kills; every other fault gets as many as a kill")
	faultRounds = flag.Int("faults.rounds", 1, "how often each other fault is repeated")
)

const (
	stormHosts, stormGPUs = 3, 2
	// shared is recorded by a job that finds one of its GPUs locked by another.
	shared berthtest.EventKind = "X"
)

// storm is a steady load on a fleet while faults strike. Its jobs keep their own record, which is what gets checked.
type storm struct {
	*testFleet
	random *rand.Rand
	// harmsJobs allows attempts to be lost, and harmsLogs their output. Other faults may cost neither.
	harmsJobs, harmsLogs bool
	// onlyInterruptions makes jobs use their GPUs, and leaves errors without a retry.
	onlyInterruptions bool
	// experiments adds a sweep with outputs, and a run that takes them as inputs, to every batch.
	experiments bool

	runs       []*stormRun
	submitting sync.WaitGroup
	faults     map[string]int
	recoveries []time.Duration
}

type stormRun struct {
	name            string
	nodes, attempts int
	// points is set for a sweep, whose nodes and attempts are those of each point.
	points int
	// loud says that its log begins with loudLog.
	loud bool
	// ended is the reason that it may have instead of succeeding.
	ended api.Reason
}

func newStorm(t *testing.T, r *berthtest.Rig) *storm {
	testkit.Need(t, "flock", "util-linux")
	return &storm{
		testFleet: newTestFleet(t, r, "lab", slices.Repeat([]int{stormGPUs}, stormHosts)...),
		random:    rand.New(rand.NewPCG(*faultSeed, 0)), faults: map[string]int{},
	}
}

func (s *storm) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

// task records each job as NAME.ATTEMPT.RANK, and fails until its last attempt.
func (s *storm) task(run *stormRun, lasts time.Duration) berthtest.Config {
	s.runs = append(s.runs, run)
	job := "$BERTH_RUN_NAME.$BERTH_ATTEMPT.$BERTH_NODE_RANK"
	lock, use, retry := lockGPUs, "true", "always"
	if s.onlyInterruptions { // a host with a bad GPU names the others by UUID
		lock = strings.Replace(lock, "${CUDA_VISIBLE_DEVICES//,/ }", `$(nvidia-smi --query-gpu=uuid --format=csv,noheader -i "$CUDA_VISIBLE_DEVICES" | grep ^GPU-)`, 1)
		use, retry, run.attempts = useGPUs, "no-capacity", 1
	}
	return berthtest.Task(run.name,
		strings.Replace(lock, "exit 99", s.Stamp(shared, job), 1), s.Stamp(berthtest.Started, job),
		"echo before", fmt.Sprintf("sleep %.2f", lasts.Seconds()), use, "echo after",
		fmt.Sprintf("[ $BERTH_ATTEMPT -ge %d ]", run.attempts), s.Stamp(berthtest.Ended, job),
	).GPUs(1).With("nodes", run.nodes).With("retry", retry).With("fleets", []string{s.name})
}

func (s *storm) newRun() *stormRun {
	return &stormRun{name: fmt.Sprint("run-", len(s.runs)), nodes: 1, attempts: 1}
}

func (s *storm) randomTask() berthtest.Config {
	run, gpus := s.newRun(), 1
	switch s.random.IntN(10) {
	case 0:
		run.nodes = 2
	case 1:
		run.attempts = 2
	case 2:
		gpus = stormGPUs
	}
	return s.task(run, s.upTo(time.Second)).GPUs(gpus).With("priority", s.random.IntN(3))
}

// insist submits a run as a careful client does: again under the same key, until it is acknowledged.
func (s *storm) insist(config berthtest.Config) {
	request := berthtest.Request{Method: http.MethodPost, Path: "runs", Body: config, Header: http.Header{"Idempotency-Key": {fmt.Sprint(config["name"])}}}
	var reply berthtest.Reply
	err := berthtest.Poll("an acknowledgement", func() bool {
		var err error
		reply, err = s.Do(request)
		return err == nil && reply.Status < http.StatusInternalServerError || s.t.Context().Err() != nil
	})
	assert.NoError(s.t, err)
	assert.Equal(s.t, http.StatusCreated, reply.Status, "%s", reply.Body)
}

// strike lets a fault loose at a random moment of a new batch of runs.
func (s *storm) strike(name string, fault func()) {
	s.t.Cleanup(s.submitting.Wait)
	kills := max(*faultKills, 1)
	for range (*faultRuns + kills - 1) / kills {
		config, delay := s.randomTask(), s.upTo(time.Second)
		s.submitting.Go(func() {
			time.Sleep(delay)
			s.insist(config)
		})
	}
	if s.experiments {
		sweep, dependent := s.randomExperiment()
		s.submitting.Go(func() {
			s.insist(sweep)
			s.insist(dependent)
		})
	}
	time.Sleep(s.upTo(1500 * time.Millisecond))
	fault()
	s.faults[name]++
	s.submitting.Wait()
	s.checkRecord()
}

// recoverFrom waits until a run that is submitted now has started, and notes how long that took from a time.
func (s *storm) recoverFrom(since time.Time) {
	run := s.newRun()
	s.insist(s.task(run, 0).With("priority", 100))
	s.AwaitStarts(run.name+".", 1)
	s.recoveries = append(s.recoveries, s.Events(berthtest.Started, run.name+".")[0].At.Sub(since))
}

// checkRecord holds at every moment: no block is shared, and no job starts twice.
func (s *storm) checkRecord() {
	require.Empty(s.t, s.Events(shared, ""), "these jobs shared a GPU, or started out of turn")
	seen := map[string]bool{}
	for _, job := range s.Starts("") {
		require.False(s.t, seen[job], "%s started twice", job)
		seen[job] = true
	}
}

// settle waits for the end of every run, checks that none was lost and nothing leaked, and reports.
func (s *storm) settle() {
	for _, run := range s.runs {
		s.checkRun(run)
	}
	s.checkRecord()
	listed := 0
	for page := (api.Page[api.Run]{}); listed == 0 || page.NextCursor != ""; listed += len(page.Items) {
		page = berthtest.Get[api.Page[api.Run]](s.Rig, "runs?limit=1000&cursor="+page.NextCursor)
	}
	require.Equal(s.t, len(s.runs), listed, "each submission makes one run")
	s.checkNothingLeaked()

	s.t.Logf("seed %d, faults %v: %d runs and %d jobs; none lost, none started twice, no block shared or leaked",
		*faultSeed, s.faults, len(s.runs), len(s.Starts("")))
	if count := len(s.recoveries); count > 0 {
		slices.Sort(s.recoveries)
		onTarget, _ := slices.BinarySearch(s.recoveries, 5*time.Second)
		s.t.Logf("from a restart until a new run has started: median %.1f s, worst %.1f s; %d of %d within 5 s",
			s.recoveries[count/2].Seconds(), s.recoveries[count-1].Seconds(), onTarget, count)
	}
}

func (s *storm) checkRun(want *stormRun) {
	if want.points > 0 {
		s.checkSweep(want)
		return
	}
	var run api.Run
	err := berthtest.Poll(want.name, func() bool { return s.Call(http.MethodGet, "runs/"+want.name, nil, &run) == nil && run.Status.Final() })
	if err == nil && want.ended != "" && run.Reason == want.ended {
		return
	}
	if run.Status != api.RunDone || !s.harmsJobs && run.Attempt != want.attempts {
		s.t.Fatalf("%s is %s (%s) after %d attempts, and needed %d:\n%s%s",
			want.name, run.Status, run.Message, run.Attempt, want.attempts, s.CLI("event", "--run", want.name), s.CLI("fleet"))
	}
	last := fmt.Sprintf("%s.%d.", want.name, run.Attempt)
	require.Len(s.t, s.Events(berthtest.Ended, last), want.nodes, "%s is done, but its jobs did not finish", want.name)
	if !s.harmsLogs {
		log, loud := strings.CutPrefix(s.Logs(want.name), loudLog)
		require.Equal(s.t, want.loud, loud, want.name)
		require.Equal(s.t, "before\nafter\n", log, want.name)
	}
}

// checkNothingLeaked asks the broker, SQL and the hosts themselves.
func (s *storm) checkNothingLeaked() {
	whole := berthtest.Task("whole-fleet", lockGPUs).GPUs(stormGPUs).With("nodes", stormHosts).With("retry", "always")
	s.start(whole)
	s.Reach("whole-fleet", api.RunDone)
	require.Equal(s.t, make([]int, stormHosts), s.busyBlocks())
	temporal := s.Temporal()
	s.Until("the broker to hold nothing", func() bool {
		var state state.State
		reply, err := temporal.QueryWorkflow(s.t.Context(), mainBroker, "", wire.SnapshotQuery)
		return err == nil && reply.Get(&state) == nil && state.Waiting()+len(state.Leases()) == 0
	})
}
