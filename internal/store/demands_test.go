package store_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// project is a project with the hosts a and b, and a broker.
type project struct {
	*store.Store
	t        *testing.T
	database storetest.Database
	broker   wire.BrokerEpoch
}

func inEachProject(t *testing.T, test func(*testing.T, *project)) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		y := &project{Store: database.Open(t), t: t, database: database}
		database.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "a", Fleet: "lab"}, {ID: "b", Fleet: "lab", Number: 1}}})
		y.broker = y.begin(100)
		test(t, y)
	})
}

func (y *project) begin(epoch int64) wire.BrokerEpoch {
	broker := wire.BrokerEpoch{Project: storetest.Project, Epoch: epoch}
	var err error
	broker.Epoch, err = y.BeginEpoch(y.t.Context(), broker)
	require.NoError(y.t, err)
	return broker
}

// submit stores a run and its first request, and returns a lease that would answer it.
func (y *project) submit(id int64, hosts ...string) placement.Lease {
	name := "run-" + strconv.FormatInt(id, 10)
	run := store.Run{ID: store.NewID(), Project: storetest.Project, Name: name, Type: spec.TypeTask, User: "user-1", SubmittedAt: store.Now()}
	_, err := y.CreateRun(y.t.Context(), run, &spec.Run{Type: spec.TypeTask, Name: name, Commands: []string{"train"}})
	require.NoError(y.t, err)
	lease := placement.Lease{ID: id, Request: placement.Request{Key: placement.Key{Run: run.ID}, Seq: 1}}
	for _, host := range hosts {
		lease.Nodes = append(lease.Nodes, placement.Node{Host: host, Blocks: []int{0}})
	}
	y.ask(lease, 1)
	return lease
}

// ask records a request if seq is odd, and otherwise a release.
func (y *project) ask(lease placement.Lease, seq int) {
	demand := wire.Demand{Key: lease.Request.Key, Seq: seq}
	if seq%2 == 1 && seq != wire.LastSeq {
		demand.Request = &placement.Request{Key: demand.Key, Seq: seq}
	}
	assert.NoError(y.t, y.RecordDemands(y.t.Context(), []wire.Demand{demand}))
}

func (y *project) settle(lease placement.Lease, grant bool) store.LeaseFate {
	fate, err := y.SettleLease(y.t.Context(), y.broker, lease, func(i store.Instance, blocks []int, request *placement.Request) bool {
		return grant && inventory.Admits(i, blocks, request)
	})
	assert.NoError(y.t, err)
	return fate
}

// recovered maps each run that a new broker would know of to its lease, or to 0 if it waits.
func (y *project) recovered() map[string]int64 {
	claimants, err := y.Claimants(y.t.Context(), storetest.Project)
	require.NoError(y.t, err)
	leases := map[string]int64{}
	for _, claimant := range claimants {
		leases[claimant.Request.V.Key.Run] = 0
		if lease := claimant.Lease.V; lease != nil {
			leases[claimant.Request.V.Key.Run] = lease.ID
		}
	}
	return leases
}

func (y *project) report(lease placement.Lease, version int64, status api.RunStatus) {
	require.NoError(y.t, y.RecordReport(y.t.Context(), wire.RunReport{
		RunID: lease.Request.Key.Run, Project: storetest.Project, Version: version, Standing: wire.Standing{Status: status},
	}))
}

func TestTheFirstWordOnALeaseStands(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		granted, withdrawn := y.submit(1, "a"), y.submit(2, "b")
		for _, first := range []bool{true, false} {
			require.Equal(t, store.LeaseFate{Granted: true}, y.settle(granted, first))
			require.Equal(t, store.LeaseFate{Withdrawn: true}, y.settle(withdrawn, !first))
		}
		require.Equal(t, map[string]int64{granted.Request.Key.Run: 1, withdrawn.Request.Key.Run: 0}, y.recovered())
		withdrawn.ID = 3
		require.True(t, y.settle(withdrawn, true).Granted, "the request keeps its place, and another lease may answer it")
		require.EqualValues(t, 3, y.recovered()[withdrawn.Request.Key.Run])
	})
}

func TestALeaseOnAHostThatIsOutOfServiceIsWithdrawnWhole(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		_, err := y.SuspectInstance(t.Context(), "b", "no answer")
		require.NoError(t, err)
		require.True(t, y.settle(y.submit(1, "a", "b"), true).Withdrawn)
		require.True(t, y.settle(y.submit(2, "a", "unknown"), true).Withdrawn)
		_, err = y.EditInstance(t.Context(), "a", func(i *store.Instance) (string, error) {
			i.Drained = true
			return "", nil
		})
		require.NoError(t, err)
		require.True(t, y.settle(y.submit(3, "a"), true).Withdrawn)
	})
}

func TestTheHighestDemandStandsAndFreesEarlierLeases(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		lease := y.submit(1, "a")
		run := lease.Request.Key.Run
		y.settle(lease, true)
		y.ask(lease, 1)
		require.Equal(t, map[string]int64{run: 1}, y.recovered(), "a repeat changes nothing")
		y.ask(lease, 3)
		y.ask(lease, 2)
		require.Equal(t, map[string]int64{run: 0}, y.recovered())
		require.Equal(t, 3, y.settle(lease, true).Superseded.Request.Seq)
		y.ask(lease, wire.LastSeq)
		y.ask(lease, 5)
		require.Empty(t, y.recovered())
		require.Equal(t, &wire.Demand{Key: lease.Request.Key, Seq: wire.LastSeq}, y.settle(lease, true).Superseded)
	})
}

func TestAGrantThatRacesAReleaseLeavesNoLease(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		for id := range int64(30) {
			lease := y.submit(id+1, "a")
			var all sync.WaitGroup
			all.Go(func() { y.settle(lease, true) })
			all.Go(func() { y.settle(lease, true) })
			all.Go(func() { y.ask(lease, 2) })
			all.Wait()
		}
		var left int
		require.NoError(t, y.database.SQL(t).Get(&left, `SELECT COUNT(*) FROM leases`))
		require.Zero(t, left)
	})
}

func TestANewBrokerShutsOutItsPredecessor(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		old, lease := y.broker, y.submit(1, "a")
		y.broker = y.begin(200)
		require.Equal(t, y.broker, y.begin(old.Epoch), "the old one's late recovery takes nothing back")
		_, err := y.SettleLease(t.Context(), old, lease, inventory.Admits)
		require.ErrorIs(t, err, store.ErrFenced)
		_, err = y.RecordRental(t.Context(), old, store.Instance{ID: "c"}, "")
		require.ErrorIs(t, err, store.ErrFenced)
		_, err = y.RetireInstance(t.Context(), old, "a", "idle")
		require.ErrorIs(t, err, store.ErrFenced)
		require.True(t, y.settle(lease, true).Granted)
	})
}

func TestANewBrokerSeesEveryLeaseThatTheOldOneGranted(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		for id := range int64(30) {
			old, lease := y.broker, y.submit(id+1, "a")
			var granted bool
			var settling sync.WaitGroup
			settling.Go(func() {
				_, err := y.SettleLease(t.Context(), old, lease, inventory.Admits)
				granted = err == nil
			})
			y.broker = y.begin(old.Epoch + 1)
			seen := y.recovered()[lease.Request.Key.Run] == lease.ID
			settling.Wait()
			require.Equal(t, granted, seen)
		}
	})
}

func TestAReapedRunKeepsItsLeaseButGetsNoOther(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		holder, waiter := y.submit(1, "a"), y.submit(2, "b")
		y.settle(holder, true)
		y.report(holder, store.ReapVersion, api.RunTerminating)
		y.report(waiter, store.ReapVersion, api.RunTerminating)
		require.True(t, y.settle(holder, true).Granted, "its jobs may not be dead yet")
		require.Equal(t, &wire.Demand{Key: waiter.Request.Key, Seq: wire.LastSeq}, y.settle(waiter, true).Superseded)
		_, err := y.BeginJob(t.Context(), storetest.Project, jobUnder(holder), nil)
		require.ErrorIs(t, err, store.ErrNoLease)
	})
}

func TestALeaseServesOnlyItsOwnRun(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		own, other := y.submit(1, "a"), y.submit(2, "a")
		require.True(t, y.settle(own, true).Granted)
		other.ID = own.ID
		require.Equal(t, store.LeaseFate{Withdrawn: true}, y.settle(other, true))
		job := store.Job{ID: "job", RunID: other.Request.Key.Run, Attempt: 1, LeaseID: own.ID, InstanceID: "a"}
		_, err := y.BeginJob(t.Context(), storetest.Project, job, nil)
		require.ErrorIs(t, err, store.ErrNoLease)
		job.RunID = own.Request.Key.Run
		_, err = y.BeginJob(t.Context(), storetest.Project, job, nil)
		require.NoError(t, err)
	})
}
