package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestTheQueueOnARealHost(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{Args: []string{"--sweep-interval", "1s"}})
	t.Run("freed blocks go by priority, then by age", func(t *testing.T) { freedBlocksGoByPriority(t, r) })
	t.Run("a broker continues as new under a stream of signals", func(t *testing.T) { brokerContinuesAsNew(t, r) })
	t.Run("a terminated broker shares no block and loses no waiter", func(t *testing.T) { brokerIsTerminated(t, r) })
	t.Run("a change that was stored but not signalled reaches the broker", func(t *testing.T) {
		f := newTestFleet(t, r, "untold", 1).applied()
		f.CLI("fleet", "drain", "untold")
		f.start(berthtest.Task("patient", "true").GPUs(1).Queued())
		f.awaitWhy("patient", "unavailable")
		database := storetest.Database{Config: store.Config{SQLitePath: r.Path("data", "berth.db"), PostgresURL: r.Options.DatabaseURL}}
		_, err := database.SQL(t).Exec(`UPDATE instances SET drained = FALSE, version = version + 1 WHERE fleet = 'untold'`)
		require.NoError(t, err)
		f.Reach("patient", api.RunDone)
	})
	t.Run("a drain that finds no broker still evicts", func(t *testing.T) {
		f := newTestFleet(t, r, "orphan", 1).applied()
		f.occupy("evicted", 1)
		require.NoError(t, f.Temporal().TerminateWorkflow(t.Context(), mainBroker, "", "test"))
		f.API(http.MethodPost, "fleets/orphan/drain", api.InstanceRequest{Evict: true}, nil)
		require.Equal(t, api.ReasonInterrupted, f.Reach("evicted", api.RunFailed).Reason)
	})
}

func freedBlocksGoByPriority(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "eight", 8).applied()
	var holders, low, high []string
	for i := range 8 {
		holders = append(holders, f.occupy(fmt.Sprint("busy-", i), 1).Name)
	}
	for i := range 6 {
		low = append(low, f.start(f.HoldTask(fmt.Sprint("waiter-50-", i)).GPUs(1).With("priority", 50)).Name)
	}
	for i := range 6 {
		high = append(high, f.start(f.HoldTask(fmt.Sprint("waiter-51-", i)).GPUs(1).With("priority", 51)).Name)
	}
	want := append(high, low...)
	holders = append(holders, want...)
	for i := range want {
		f.Release(holders[i])
		require.Equal(t, want[:i+1], f.AwaitStarts("waiter-", i+1))
	}
	for _, name := range holders {
		f.Release(name)
	}
	for _, name := range holders {
		require.Equal(t, 1, f.Reach(name, api.RunDone).Attempt)
	}
}

func brokerContinuesAsNew(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "two", 2).applied()
	temporal := f.Temporal()
	f.occupy("through", 1)
	first := describeWorkflow(t, temporal, mainBroker).GetExecution().GetRunId()

	// These requests fit nowhere and are not in SQL, so only the broker's own state can keep them.
	config, _, err := spec.Parse("", []byte("type: task\ncommands: [train]\nresources: {gpu: 64}"))
	require.NoError(t, err)
	shape := placement.ShapeOf(config.Run, false)
	const runs = 8
	var signals atomic.Int64
	var stream errgroup.Group
	for range 2 {
		stream.Go(func() error {
			for execution := first; execution == first; {
				for range 20 {
					key := placement.Key{Run: fmt.Sprint("stream-", signals.Add(1))}
					demand := wire.Demand{Key: key, Seq: 1, Request: &placement.Request{Key: key, Seq: 1, Submitted: time.Now(), Wait: true, Shape: shape}}
					if err := temporal.SignalWorkflow(t.Context(), mainBroker, "", string(wire.Request), demand); err != nil {
						return err
					}
				}
				latest, err := temporal.DescribeWorkflowExecution(t.Context(), mainBroker, "")
				if err != nil {
					return err
				}
				execution = latest.GetWorkflowExecutionInfo().GetExecution().GetRunId()
			}
			return nil
		})
	}
	for i := range runs {
		name := fmt.Sprint("amid-", i)
		f.start(berthtest.Task(name, lockGPUs, f.Stamp(berthtest.Started, name), "sleep 0.2").GPUs(1).Queued())
	}
	require.NoError(t, stream.Wait())
	for i := range runs {
		f.Reach(fmt.Sprint("amid-", i), api.RunDone)
	}
	require.Len(t, f.Starts("amid-"), runs)

	reply, err := temporal.QueryWorkflow(t.Context(), mainBroker, "", wire.SnapshotQuery)
	require.NoError(t, err)
	var state state.State
	require.NoError(t, reply.Get(&state))
	require.EqualValues(t, signals.Load(), state.Waiting())
	require.Len(t, state.Leases(), 1)
	f.Release("through")
	f.Reach("through", api.RunDone)
}

func brokerIsTerminated(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "pair", 2).applied()
	temporal := f.Temporal()
	line := []api.Run{f.occupy("line-a", 1), f.occupy("line-b", 1)}
	for i, name := range []string{"line-e", "line-d", "line-c"} {
		f.start(f.HoldTask(name).GPUs(1).With("priority", 10*i))
	}
	f.CLI("priority", "line-e", "90")

	want := []string{"line-a", "line-b", "line-e", "line-c", "line-d"}
	for i, next := range want[2:] {
		require.NoError(t, temporal.TerminateWorkflow(t.Context(), mainBroker, "", "test"))
		if i != 1 { // the sweep starts the next broker, or else the release does
			f.Until("a new broker", func() bool { return describeWorkflow(t, temporal, mainBroker).GetCloseTime() == nil })
			require.Equal(t, []string{want[i], want[i+1]}, f.Starts("line-")[i:])
		}
		f.Release(want[i])
		require.Equal(t, want[:i+3], f.AwaitStarts("line-", i+3))
		line = append(line, f.Reach(next, api.RunRunning))
		require.Equal(t, line[i].Jobs[0].Blocks, line[i+2].Jobs[0].Blocks, "%s must have the block that was freed", next)
	}
	for _, name := range want {
		f.Release(name)
		f.Reach(name, api.RunDone)
	}
	require.Equal(t, []int{0}, f.busyBlocks())
}
