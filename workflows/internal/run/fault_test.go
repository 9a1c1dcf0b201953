package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

var (
	meetsNoDocker = script{outcome: wire.Outcome{Ending: wire.StartFailed, Fault: "docker"}}
	losesItsGPU   = script{runs: time.Minute, outcome: wire.Outcome{Ending: wire.Exited, ExitCode: new(1), Ran: true, Fault: "missing"}}
)

func TestAHostsFaultCostsOnlyARunThatBeganAndHasNoRetry(t *testing.T) {
	for keys, reason := range map[string]api.Reason{
		"": api.ReasonInterrupted, "retry: no-capacity": api.ReasonAllJobsDone, "retry: {on_events: [error], max_attempts: 1}": api.ReasonAllJobsDone,
	} {
		require.Equal(t, api.ReasonAllJobsDone, newTask(t, keys, meetsNoDocker, meetsNoDocker, succeeds).run().Reason, keys)
		require.Equal(t, reason, newTask(t, keys, losesItsGPU, losesItsGPU, succeeds).run().Reason, keys)
	}
}

func TestARunThatNeverBeginsGivesUpAnHourAfterTheFirstFault(t *testing.T) {
	slowly := meetsNoDocker
	slowly.pull = 25 * time.Minute
	r := newTask(t, "", slowly)
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	require.Len(t, r.jobs, 4)
}

func TestALeaseThatIsWithdrawnForAFindingMakesTheRunWait(t *testing.T) {
	r := newTask(t, "", succeeds)
	r.latest[0] = wire.Demand{Seq: 1} // the rig ignores the first request
	r.At(time.Second, func() {
		r.full = true
		virtual.Signal(r.World, wire.Withdrawn, wire.Notice{LeaseRef: wire.LeaseRef{Seq: 1, Lease: 1}, HostFault: true})
	})
	r.At(time.Minute, r.open)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
}

func TestARetryOnASoundHostMovesOnlyIfThereIsRoom(t *testing.T) {
	fails := crashes
	fails.outcome.HostSound = true
	for move, leases := range map[bool]int64{false: 1, true: 2} {
		r := newTask(t, "retry: always", fails, succeeds)
		virtual.Serve(r.World, wire.ShouldMove, func(wire.MoveQuestion) (bool, error) { return move, nil })
		require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
		require.Equal(t, leases, r.leases)
	}
}
