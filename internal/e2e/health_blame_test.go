package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// withoutPeriodicChecks leaves only the checks that follow a failure.
var withoutPeriodicChecks = berthtest.Options{Args: []string{"--health-interval", "24h"}}

// useDocker gives every host the daemon, which is out of its reach while its home has a file named docker-down.
// A command that begins while it has docker-hung never answers.
func (f *testFleet) useDocker(daemon *dockertest.Daemon) {
	client, err := exec.LookPath("docker")
	require.NoError(f.t, err)
	for _, host := range f.hosts {
		require.NoError(f.t, host.Install("docker", fmt.Sprintf(`[ ! -e "$HOME/docker-hung" ] || exec sleep 600
			[ -e "$HOME/docker-down" ] || export %s; exec %s "$@"`, daemon.Env, client)))
		require.NoError(f.t, host.Install("nvidia-ctk", "exit 1")) // only looked for
	}
}

func TestWhoseFaultAFailureIs(t *testing.T) {
	t.Parallel()
	onOneBerthd(t, berthtest.Start(t, withoutPeriodicChecks), map[string]func(*testing.T, *berthtest.Rig){
		"a dead host costs no run":         deadHostCostsNoRun,
		"a job that never began is queued": neverBegunIsQueuedAgain,
		"a rank that hangs is checked":     hangingRankIsChecked,
		"a retry moves if it can":          retryMovesIfItCan,
		"a success is not checked":         successIsNotChecked,
	})
}

func deadHostCostsNoRun(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "dead", 1, 1).applied()
	f.occupy("dead-busy", 1)
	require.NoError(t, f.hosts[1].BreakGPU(0, sshtest.GPUOffTheBus))
	once := berthtest.Config{"on_events": []string{"no-capacity", "error"}, "max_attempts": 1}
	for i := range 6 {
		f.start(berthtest.Task(fmt.Sprint("dead-", i), useGPUs).GPUs(1).With("retry", once))
	}
	f.awaitHealth(1, api.Unhealthy, 0)
	f.Release("dead-busy")
	attempts := 0
	for i := range 6 {
		attempts += f.Reach(fmt.Sprint("dead-", i), api.RunDone).Attempt
	}
	require.Equal(t, 7, attempts, "only the first met the dead GPU")
}

func neverBegunIsQueuedAgain(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "dockerless", 2)
	f.useDocker(dockertest.Start(t, dockertest.Config{}))
	f.applied().mark(0, "docker-down", "")
	f.start(berthtest.Task("dockerless-image", "true").With("image", dockertest.Image).GPUs(0))
	require.Contains(t, f.awaitHealth(0, api.Degraded).Message, "Docker is down (docker says: Cannot connect")
	require.Contains(t, f.awaitWhy("dockerless-image", "unavailable").Hosts[0].Reason, "Docker is down")

	f.start(berthtest.Task("dockerless-bug", "exit 3").GPUs(1))
	require.Equal(t, api.ReasonJobFailed, f.Reach("dockerless-bug", api.RunFailed).Reason, "Docker has no bearing on it")
	f.unmark(0, "docker-down")
	f.applied()
	require.Equal(t, 2, f.Reach("dockerless-image", api.RunDone).Attempt)
}

func TestAJobThatWaitsForAHungDockerMovesOn(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{Args: []string{"--health-interval", "1s"}}), "hung", 1, 1)
	f.useDocker(dockertest.Start(t, dockertest.Config{}))
	f.applied().mark(0, "docker-hung", "")
	f.start(berthtest.Task("image", "true").With("image", dockertest.Image).GPUs(0))
	run := f.Reach("image", api.RunDone)
	require.Equal(t, "hung-1", run.Jobs[0].Instance)
	require.Equal(t, 2, run.Attempt)
}

func TestAFailureWhileBerthdIsDownIsCheckedToo(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, withoutPeriodicChecks), "late", 1, 1).applied()
	f.start(berthtest.Task("late", f.Gate("late"), useGPUs).GPUs(1).With("retry", berthtest.Config{"on_events": []string{"interruption"}}))
	f.Reach("late", api.RunRunning)
	f.Kill()
	require.NoError(t, f.hosts[0].BreakGPU(0, sshtest.GPUOffTheBus))
	f.Release("late")
	time.Sleep(2 * time.Second) // so that the end is old news when berthd learns of it
	f.Start()
	require.Equal(t, "late-1", f.Reach("late", api.RunDone).Jobs[0].Instance)
}

func hangingRankIsChecked(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "ranks", 1, 1, 1).applied()
	f.start(berthtest.Task("ranks-gang", f.Stamp(berthtest.Started, "ranks-gang"), `[ $BERTH_ATTEMPT = 1 ] || exit 0`,
		`[ $BERTH_NODE_RANK = 0 ] || sleep 600`, f.Gate("ranks-gang"), "exit 1").GPUs(1).With("nodes", 2).With("retry", "no-capacity"))
	f.AwaitStarts("ranks-gang", 2)
	require.NoError(t, f.hosts[1].BreakGPU(0, sshtest.GPUOffTheBus))
	f.Release("ranks-gang")
	jobs := f.Reach("ranks-gang", api.RunDone).Jobs
	require.ElementsMatch(t, []string{"ranks-0", "ranks-2"}, []string{jobs[0].Instance, jobs[1].Instance})
	require.Equal(t, api.Healthy, f.instances()[0].Health.Status)
}

func retryMovesIfItCan(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "moves", 1, 1).applied()
	task := func(name string) berthtest.Config {
		return berthtest.Task(name, f.Gate(name), `[ $BERTH_ATTEMPT = 2 ]`).GPUs(1).With("retry", "always")
	}
	f.Release("moves-on")
	f.start(task("moves-on"))
	require.Equal(t, "moves-1", f.Reach("moves-on", api.RunDone).Jobs[0].Instance)

	f.occupy("moves-busy", 1)
	f.start(task("moves-not"))
	f.Reach("moves-not", api.RunRunning)
	f.start(f.HoldTask("moves-urgent").GPUs(1).With("priority", 100))
	f.Release("moves-not")
	require.Equal(t, "moves-1", f.Reach("moves-not", api.RunDone).Jobs[0].Instance, "it kept its blocks")
	f.Release("moves-busy")
	f.Release("moves-urgent")
}

func successIsNotChecked(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "counted", 1)
	f.Apply(f.config().With("health_check", countChecks))
	for i, command := range []string{"true", "true", "true", "false"} {
		require.Equal(t, 1, f.checks(0), "the one when it joined")
		f.start(berthtest.Task(fmt.Sprint("counted-", i), command).GPUs(1))
		f.Reach(fmt.Sprint("counted-", i), api.RunDone, api.RunFailed)
	}
	require.Equal(t, 2, f.checks(0), "the run is told only after the check")
}

// queueOf submits runs to a drained fleet, opens it, and returns how many of them fail.
func (f *testFleet) queueOf(count int, commands ...string) (failed int) {
	f.CLI("fleet", "drain", f.name)
	for i := range count {
		f.Submit(berthtest.Task(fmt.Sprint(f.name, "-run-", i), commands...).GPUs(1).With("retry", "no-capacity").With("fleets", []string{f.name}))
	}
	f.CLI("fleet", "undrain", f.name)
	for i := range count {
		if f.Reach(fmt.Sprint(f.name, "-run-", i), api.RunDone, api.RunFailed).Status == api.RunFailed {
			failed++
		}
	}
	return failed
}

func (f *testFleet) rests() int {
	return strings.Count(f.CLI("event", "--fleet", f.name), "so it rests until")
}

// endRest brings the end of an instance's rest forward.
func (f *testFleet) endRest(index int) {
	db, id := databaseOf(f.t, f.Rig), f.instances()[index].ID
	var stored store.JSON[condition.Condition]
	require.NoError(f.t, db.Get(&stored, db.Rebind(`SELECT health FROM instances WHERE id = ?`), id))
	stored.V.Rest.Until = time.Now()
	_, err := db.Exec(db.Rebind(`UPDATE instances SET health = ? WHERE id = ?`), stored, id)
	require.NoError(f.t, err)
	require.Contains(f.t, f.awaitHealth(index, api.Degraded).Message, "one at a time")
}

// faultQueue is how many runs are queued at a fault that no check sees, and by a user whose runs all crash.
const faultQueue = 200

func TestAnInvisibleFaultCostsFewRuns(t *testing.T) {
	t.Parallel()
	const blocks, work = 4, `[ ! -e "$HOME/cursed" ]`
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{Args: []string{"--health-interval", "1s"}}), "cursed", blocks, blocks).applied()
	f.mark(0, "cursed", "")
	// The sound host's first jobs take long enough for the other to fail the whole queue, were it left to.
	slowAtFirst := fmt.Sprintf(`[ -e %[1]s ] || { sleep 3; touch %[1]s; }`, f.Path("warm"))
	failed := f.queueOf(faultQueue, work, slowAtFirst)
	rests := f.rests()
	t.Logf("%d of %d runs failed, in %d rests", failed, faultQueue, rests)
	require.Positive(t, rests)
	require.LessOrEqual(t, failed, 4+blocks+rests-1)

	onTrial := func(name string) {
		f.start(berthtest.Task(name, f.Gate(name), work).GPUs(1).Queued().With("instances", []string{"cursed-0"}))
	}
	f.endRest(0)
	onTrial("trial-fails")
	f.Reach("trial-fails", api.RunRunning)
	onTrial("trial-lasts")
	require.Contains(t, f.awaitWhy("trial-lasts", "busy").Hosts[0].Reason, "one at a time")
	f.Release("trial-fails")
	f.Reach("trial-fails", api.RunFailed)
	require.Equal(t, rests+1, f.rests())

	f.unmark(0, "cursed")
	f.endRest(0)
	f.Release("trial-lasts")
	f.Reach("trial-lasts", api.RunDone)
	f.awaitHealth(0, api.Healthy)
}

func TestOneUsersBugRestsNoHost(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, withoutPeriodicChecks), "buggy", 4, 4).applied()
	require.Equal(t, faultQueue, f.queueOf(faultQueue, "exit 1"))
	require.NotRegexp(t, "Unhealthy|Degraded", f.CLI("event", "--fleet", "buggy"))

	// A second user's failures are evidence, but not against the fleet's last open host.
	other := f.AddMember("user-2", api.RoleUser)
	for _, instance := range []string{"buggy-0", "buggy-1"} {
		other.Submit(berthtest.Task("on-"+instance, "exit 2").With("instances", []string{instance}))
		f.Reach("on-"+instance, api.RunFailed)
	}
	all := f.instances()
	require.Equal(t, []api.HealthStatus{api.Unhealthy, api.Healthy}, []api.HealthStatus{all[0].Health.Status, all[1].Health.Status})
}
