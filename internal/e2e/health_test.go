package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// useGPUs is a command that fails unless each of the job's GPUs answers.
const useGPUs = `nvidia-smi -L -i "$CUDA_VISIBLE_DEVICES" >/dev/null`

// awaitHealth waits until an instance's health has a status and just these bad blocks.
func (f *testFleet) awaitHealth(index int, status api.HealthStatus, badBlocks ...int) (health api.Health) {
	f.t.Helper()
	err := berthtest.Poll(string(status), func() bool {
		health = f.instances()[index].Health
		return health.Status == status && slices.Equal(health.BadBlocks, badBlocks)
	})
	require.NoError(f.t, err, "%+v", health)
	return health
}

// awaitChecks waits until a host whose fleet has countChecks has been checked that many more times.
func (f *testFleet) awaitChecks(index, count int) {
	f.t.Helper()
	before := f.checks(index)
	f.Until("checks", func() bool { return f.checks(index) >= before+count })
}

// countChecks is a health_check that fails while the host's home has a file named sick.
const countChecks = `echo >>checks; ! cat sick 2>/dev/null`

func (f *testFleet) checks(index int) int {
	text, _ := os.ReadFile(filepath.Join(f.hosts[index].Home, "checks")) // missing until the first
	return len(text)
}

func (f *testFleet) mark(index int, name, content string) {
	f.t.Helper()
	require.NoError(f.t, os.WriteFile(filepath.Join(f.hosts[index].Home, name), []byte(content), 0o600))
}

func (f *testFleet) unmark(index int, name string) {
	f.t.Helper()
	require.NoError(f.t, os.Remove(filepath.Join(f.hosts[index].Home, name)))
}

func TestPeriodicChecks(t *testing.T) {
	t.Parallel()
	onOneBerthd(t, berthtest.Start(t, berthtest.Options{Args: []string{"--health-interval", "1s"}}), map[string]func(*testing.T, *berthtest.Rig){
		"one GPU is set aside":                   oneGPUIsSetAside,
		"a driver that is down stops no job":     driverDownStopsNoJob,
		"damage waits for an admin":              damageWaitsForAnAdmin,
		"a host shrinks only when accepted":      hostShrinksOnlyWhenAccepted,
		"health_check closes a host":             healthCheckClosesAHost,
		"one GPU is drained, one host is barred": drainOneGPU,
		"a maintenance window":                   maintenanceWindow,
	})
}

func oneGPUIsSetAside(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "aside", 4).applied()
	task := func(name string) berthtest.Config {
		return berthtest.Task(name, `echo "$CUDA_VISIBLE_DEVICES"`, f.Gate("aside")).GPUs(1).With("retry", "no-capacity")
	}
	for i, name := range []string{"aside-beside", "aside-hit"} {
		f.start(task(name))
		f.awaitOutput(name, fmt.Sprintln(i))
	}
	require.NoError(t, f.hosts[0].BreakGPU(1, sshtest.GPUOffTheBus))
	require.Regexp(t, `^GPU 1 \(GPU-\S+\): no answer .*device handle`, f.awaitHealth(0, api.Degraded, 1).Message)
	f.awaitOutput("aside-hit", "100000000002\n") // the end of a UUID
	require.Contains(t, f.CLI("event", "--run", "aside-hit"), "The fault is aside-0's: GPU 1 (GPU-")

	f.start(berthtest.Task("aside-whole", useGPUs).GPUs(4).Queued())
	require.Contains(t, f.awaitWhy("aside-whole", "unavailable").Hosts[0].Reason, "has 3 of 4 GPUs in service, and the run takes 4 (GPU 1")
	require.Regexp(t, `(?s)busy \(degraded\).*aside-0: GPU 1`, f.CLI("fleet", "get", "aside"))
	scrape := string(f.Send(http.MethodGet, "/metrics", nil).Body)
	require.Contains(t, scrape, `berth_instance_health{fleet="aside",health="degraded",project="main"} 1`)
	require.Contains(t, scrape, `berth_blocks{fleet="aside",project="main",state="unavailable"} 1`)

	f.Release("aside")
	require.Equal(t, []int{1, 2}, []int{f.Reach("aside-beside", api.RunDone).Attempt, f.Reach("aside-hit", api.RunDone).Attempt})
	require.Equal(t, api.RunPending, f.Run("aside-whole").Status)
	require.NoError(t, f.hosts[0].MendGPU(1))
	f.Reach("aside-whole", api.RunDone)
	down := berthtest.Get[api.Timeline](f.Rig, "timeline?fleet=aside").Lanes[0].Downtimes
	require.Len(t, down, 1)
	require.Equal(t, []any{api.DowntimeDegraded, []int{1}, false}, []any{down[0].Kind, down[0].Blocks, down[0].End.IsZero()})
}

func driverDownStopsNoJob(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "upgrade", 2)
	f.Apply(f.config().With("health_check", countChecks))
	f.occupy("upgrade-week", 2)
	require.NoError(t, f.hosts[0].Install("nvidia-smi", "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18"))
	require.Contains(t, f.awaitHealth(0, api.Unhealthy, 0, 1).Message, "GPUs 0, 1: no answer (nvidia-smi says: Failed to initialize NVML")
	f.awaitChecks(0, 3)
	f.Release("upgrade-week")
	require.Equal(t, 1, f.Reach("upgrade-week", api.RunDone).Attempt)
}

func damageWaitsForAnAdmin(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "damaged", 1)
	f.Apply(f.config().With("health_check", countChecks))
	f.occupy("damaged-victim", 1)
	require.NoError(t, f.hosts[0].LogXid(0, 48))
	victim := f.Reach("damaged-victim", api.RunFailed)
	require.Equal(t, api.ReasonInterrupted, victim.Reason)
	require.Contains(t, victim.Message, "Xid 48")

	burnIn := f.HoldTask("damaged-test").GPUs(1).With("ignore_drain", true)
	require.Contains(t, string(f.Send(http.MethodPost, "runs", burnIn).Body), "instances")
	burnIn = burnIn.With("instances", []string{"damaged-0"})
	require.Equal(t, http.StatusForbidden, f.AddMember("damaged-user", api.RoleUser).Send(http.MethodPost, "runs", burnIn).Status)
	f.start(burnIn)
	f.AwaitStarts("damaged-test", 1)
	require.NoError(t, f.hosts[0].BreakGPU(0, sshtest.GPUWithECCErrors))
	f.CLI("fleet", "drain", "damaged", "--evict")
	f.Until("the ECC finding", func() bool { return strings.Contains(f.instances()[0].Health.Message, "uncorrected ECC errors (2)") })
	f.awaitChecks(0, 2)
	require.False(t, f.instances()[0].Evicting, "nothing there is being stopped")
	require.True(t, f.Run("damaged-test").SurvivesInterruption())
	f.Release("damaged-test")
	require.Equal(t, 1, f.Reach("damaged-test", api.RunDone).Attempt)

	f.CLI("fleet", "undrain", "damaged")
	f.awaitChecks(0, 2)
	require.Equal(t, api.Healthy, f.instances()[0].Health.Status)
	require.NoError(t, f.hosts[0].LogXid(0, 48))
	f.awaitHealth(0, api.Unhealthy, 0)
}

func hostShrinksOnlyWhenAccepted(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "shrunk", 3).applied()
	require.NoError(t, f.hosts[0].BreakGPU(0, sshtest.GPUGone))
	require.NoError(t, f.hosts[0].Reboot())
	f.applied().awaitHealth(0, api.Degraded, 0)
	require.Len(t, f.instances()[0].Blocks, 3)

	f.occupy("shrunk-held", 1)
	cliFails(t, f.Rig, "while run shrunk-held uses it", "fleet", "accept", "shrunk", "shrunk-0")
	f.Release("shrunk-held")
	require.Equal(t, []int{1}, f.Reach("shrunk-held", api.RunDone).Jobs[0].Blocks)
	f.CLI("fleet", "accept", "shrunk", "shrunk-0")
	instance := f.instances()[0]
	require.Equal(t, []any{2, 2, api.Healthy}, []any{instance.GPUCount, len(instance.Blocks), instance.Health.Status})
	f.start(berthtest.Task("shrunk-both", `echo "$CUDA_VISIBLE_DEVICES"`).GPUs(2))
	f.Reach("shrunk-both", api.RunDone)
	require.Equal(t, "0,1\n", f.Logs("shrunk-both"))
}

func healthCheckClosesAHost(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "custom", 1)
	f.mark(0, "sick", "checking\n/data is not mounted\n")
	cliFails(t, f.Rig, "unhealthy: health_check says: /data is not mounted", "apply", "-y", "-f", cliFile(t, f.Rig, f.config().With("health_check", countChecks)))
	f.start(berthtest.Task("custom-waits", "true").Queued())
	require.Equal(t, "is unhealthy (health_check says: /data is not mounted)", f.awaitWhy("custom-waits", "unavailable").Hosts[0].Reason)
	f.unmark(0, "sick")
	f.Reach("custom-waits", api.RunDone)
	require.Regexp(t, `(?s)unhealthy: health_check says.*Healthy again`, f.CLI("event", "--fleet", "custom"))
}

func TestAHungToolIsNamedWhenAHostJoins(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "stuck", 1)
	require.NoError(t, f.hosts[0].BreakGPU(0, sshtest.GPUHung))
	cliFails(t, f.Rig, "failed: .*nvidia-smi hung for 11s", "apply", "-y", "-f", cliFile(t, f.Rig, f.config()))
}

func TestAnUnhealthyRentedMachineIsGivenBackOnceEmpty(t *testing.T) {
	t.Parallel()
	playRentScenarios(t, map[string]rentScenario{"unhealthy": {provider: cloud.Lambda, play: func(t *testing.T, p tenant) {
		p.applyFleet(cloudFleet("0..1").With("idle_duration", "1h"))
		p.Submit(p.hold("task").With("idle_duration", "1h"))
		p.running("task")
		first := p.instances()[0]
		require.NoError(t, p.cloud.Machines()[0].Host.SetGPUs(0, false))
		p.Until("the finding", func() bool { return p.instances()[0].Health.Status == api.Unhealthy })
		p.finish("task")
		p.awaitReturned(1)
		require.Contains(t, p.said("fleet=cloud"), "Giving it back: it is unhealthy")

		p.Submit(p.hold("next"))
		p.running("next")
		require.NotEqual(t, first.InstanceType, p.instances()[0].InstanceType, "its offer is set aside")
		p.finish("next")
	}}}, "--health-interval", "1s")
}
