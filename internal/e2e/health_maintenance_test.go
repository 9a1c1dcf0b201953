package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func drainOneGPU(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "fan", 2, 1).applied()
	task := func(name string) berthtest.Config {
		return f.HoldTask(name).GPUs(1).With("exclude_instances", []string{"fan-1"})
	}
	f.start(task("fan-first"))
	f.AwaitStarts("fan-first", 1)
	cliFails(t, f.Rig, "fan-0 has no GPU 2", "fleet", "drain", "fan", "fan-0", "--gpu", "2")
	cliFails(t, f.Rig, "name the instance", "fleet", "drain", "fan", "--gpu", "0")
	waiting := f.Spawn("fan-drain", f.ClientCommand("fleet", "drain", "fan", "fan-0", "--gpu", "0", "--reason", "noisy fan", "--wait"))
	require.Contains(t, f.awaitHealth(0, api.Degraded, 0).Message, "drained (noisy fan)")
	f.start(task("fan-second"))
	require.Equal(t, []int{1}, f.Reach("fan-second", api.RunRunning).Jobs[0].Blocks)
	require.False(t, waiting.Exited())
	f.Release("fan-first")
	f.Until("the drain to end", waiting.Exited)
	require.Contains(t, waiting.Log(), "No job is left on GPU 0 of fan-0")

	f.start(task("fan-third"))
	require.Contains(t, f.awaitWhy("fan-third", "busy").Hosts[1].Reason, "exclude_instances")
	f.CLI("fleet", "undrain", "fan", "fan-0", "--gpu", "0")
	require.Equal(t, []int{0}, f.Reach("fan-third", api.RunRunning).Jobs[0].Blocks)
	f.Release("fan-second")
	f.Release("fan-third")
}

func maintenanceWindow(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "window", 4).applied()
	f.occupy("window-before", 1)
	cliFails(t, f.Rig, "which has passed", "fleet", "drain", "window", "--at", "2020-01-01")
	require.Equal(t, http.StatusBadRequest, f.Send(http.MethodPost, "fleets/window/drain", api.InstanceRequest{At: time.Now().Add(time.Hour), Until: time.Now()}).Status)
	f.CLI("fleet", "drain", "window", "window-0", "--at", "2h", "--for", "1h", "--reason", "new driver")
	planned := f.instances()[0].Maintenance
	require.Equal(t, []any{"new driver", time.Hour}, []any{planned.Reason, planned.Until.Sub(planned.At)})
	require.WithinDuration(t, time.Now().Add(2*time.Hour), planned.At, 10*time.Minute)
	require.Contains(t, f.CLI("fleet", "get", "window"), "maintenance from")

	f.start(f.HoldTask("window-long").GPUs(1).With("max_duration", "2h"))
	require.Contains(t, f.awaitWhy("window-long", "unavailable").Hosts[0].Reason, "closes for maintenance")
	f.start(berthtest.Task("window-short", "true").GPUs(1).With("max_duration", "1h"))
	f.Reach("window-short", api.RunDone)
	f.start(f.HoldTask("window-retries").GPUs(1).With("retry", "no-capacity"))
	f.AwaitStarts("window-retries", 1)

	// A window that begins now takes the place of the planned one.
	f.CLI("fleet", "drain", "window", "--for", "1h", "--wait")
	require.Equal(t, api.ReasonInterrupted, f.Reach("window-before", api.RunFailed).Reason)
	f.Reach("window-retries", api.RunPending)
	require.True(t, f.instances()[0].Drained)

	require.NoError(t, f.hosts[0].SetGPUs(8, false))
	f.CLI("fleet", "drain", "window", "--for", "2s")
	f.Release("window-long")
	f.Release("window-retries")
	f.Reach("window-long", api.RunDone)
	require.Equal(t, 2, f.Reach("window-retries", api.RunDone).Attempt)
	reopened := f.instances()[0]
	require.Equal(t, []any{8, false, api.Maintenance{}}, []any{reopened.GPUCount, reopened.Drained, reopened.Maintenance})
}
