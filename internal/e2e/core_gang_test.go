package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestGangsAndPolicies(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	// This one goes first, while nothing else writes to the broker's history.
	t.Run("a fragmented gang holds nothing and costs nothing", func(t *testing.T) { fragmentedGangWaits(t, r) })
	onOneBerthd(t, r, map[string]func(*testing.T, *berthtest.Rig){
		"ranks reach the master":                  ranksReachTheMaster,
		"groups":                                  groupsRunTheirOwnCommands,
		"two big gangs take turns":                bigGangsTakeTurns,
		"a node that fails to start releases all": failedNodeReleasesAll,
		"reserve_after":                           reservationStopsOvertaking,
		"preemption":                              preemptionTakesTheLowest,
		"max_gpus_per_user":                       quotaBlocksNobody,
	})
}

func fragmentedGangWaits(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "frag", 8, 8, 8, 8).applied()
	temporal := f.Temporal()
	for i, gpus := range []int{2, 6, 6, 6} {
		name := fmt.Sprint("filler-", i)
		f.start(f.HoldTask(name).GPUs(gpus).With("instances", []string{fmt.Sprint("frag-", i)}))
		f.Reach(name, api.RunRunning)
	}
	f.start(f.HoldTask("wide").GPUs(4).With("nodes", 3).With("priority", 90))
	require.Len(t, f.awaitWhy("wide", "fragmented").Hosts, 4)
	require.Equal(t, []int{2, 6, 6, 6}, f.busyBlocks())

	var length int64
	f.Until("the broker to be at rest", func() bool {
		described, err := temporal.DescribeWorkflowExecution(t.Context(), mainBroker, "")
		require.NoError(t, err)
		length = described.GetWorkflowExecutionInfo().GetHistoryLength()
		return described.GetPendingWorkflowTask() == nil && len(described.GetPendingActivities()) == 0
	})
	for range 12 { // for longer than a snapshot is kept
		f.awaitWhy("wide", "fragmented")
		time.Sleep(200 * time.Millisecond)
	}
	require.Equal(t, length, describeWorkflow(t, temporal, mainBroker).GetHistoryLength())

	f.start(berthtest.Task("small", "true").GPUs(1)) // would fail if it had to wait
	f.Reach("small", api.RunDone)
	f.Release("filler-1")
	f.Reach("filler-1", api.RunDone)
	require.Equal(t, []int{2, 0, 6, 6}, f.busyBlocks())
	f.Release("filler-2")
	f.AwaitStarts("wide", 3)
	require.Equal(t, []int{6, 4, 4, 6}, f.busyBlocks())
	for _, name := range []string{"wide", "filler-0", "filler-3"} {
		f.Release(name)
		f.Reach(name, api.RunDone)
	}
}

func ranksReachTheMaster(t *testing.T, r *berthtest.Rig) {
	busybox := testkit.Need(t, "busybox", "busybox-static")
	f := newTestFleet(t, r, "ranks", 4, 4, 4).applied()
	master := "$DSTACK_MASTER_NODE_IP:$BERTH_MASTER_PORT"
	f.start(berthtest.Task("ring",
		`echo "rank $DSTACK_NODE_RANK of $DSTACK_NODES_NUM, $DSTACK_GPUS_PER_NODE of $DSTACK_GPUS_NUM GPUs, in $HOME"`,
		`echo $DSTACK_NODES_IPS "and ${{ groups[0].nodes[2].IP_ADDRESS }}"`, `cat "$DSTACK_MPI_HOSTFILE"`,
		`if [ $BERTH_NODE_RANK = 0 ]; then echo "master in $HOME" >page; `+busybox+` httpd -p `+master+`; fi`,
		`until `+busybox+` wget -qO- http://`+master+`/page 2>/dev/null; do sleep 0.1; done`,
		f.Stamp(berthtest.Ended, "ring"), f.Gate("ring"),
	).GPUs(2).With("nodes", 3))
	f.Until("every rank to reach the master", func() bool { return len(f.Events(berthtest.Ended, "ring")) == 3 })
	f.Release("ring")

	var addresses, homes []string
	for _, job := range f.Reach("ring", api.RunDone).Jobs {
		host := f.hosts[job.Instance[len(job.Instance)-1]-'0']
		addresses, homes = append(addresses, host.Address), append(homes, host.Home)
	}
	for rank := range 3 {
		want := fmt.Sprintf("rank %d of 3, 2 of 6 GPUs, in %s\n%s and %s\n%s slots=2\nmaster in %s\n",
			rank, homes[rank], strings.Join(addresses, " "), addresses[2], strings.Join(addresses, " slots=2\n"), homes[0])
		require.Equal(t, want, f.logOf("ring", fmt.Sprint("job=", rank)))
	}
}

func groupsRunTheirOwnCommands(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "groups", 2, 0, 2).applied()
	const place = `rank $BERTH_NODE_RANK of $BERTH_NODES_NUM, $BERTH_GPUS_PER_NODE of $BERTH_GPUS_NUM GPUs, in $HOME`
	f.start(berthtest.Config{"type": "task", "name": "grouped", "groups": []berthtest.Config{
		{"name": "head", "nodes": 1, "resources": berthtest.Config{"gpu": 0},
			"commands": []string{`echo "head, ` + place + `, leads ${{ groups[1].nodes[0].IP_ADDRESS }} ${{ groups[1].nodes[1].IP_ADDRESS }}"`}},
		{"name": "workers", "nodes": 2, "resources": berthtest.Config{"gpu": 2},
			"commands": []string{`echo "worker, ` + place + `, joins ${{ groups[0].nodes[0].IP_ADDRESS }}"`}},
	}})
	jobs := f.Reach("grouped", api.RunDone).Jobs
	require.Len(t, jobs, 3)
	host := func(rank int) *sshtest.Server { return f.hosts[jobs[rank].Instance[len("groups-")]-'0'] }
	require.Equal(t, fmt.Sprintf("head, rank 0 of 3, 0 of 4 GPUs, in %s, leads %s %s\n", f.hosts[1].Home, host(1).Address, host(2).Address),
		f.logOf("grouped", "job=0"))
	for rank := 1; rank <= 2; rank++ {
		require.Equal(t, fmt.Sprintf("worker, rank %d of 3, 2 of 4 GPUs, in %s, joins %s\n", rank, host(rank).Home, f.hosts[1].Address),
			f.logOf("grouped", fmt.Sprint("job=", rank)))
	}
}

func bigGangsTakeTurns(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "turns", 2, 2, 2).applied()
	for _, name := range []string{"turn-a", "turn-b"} {
		f.start(f.HoldTask(name).GPUs(2).With("nodes", 2))
	}
	f.AwaitStarts("turn-a", 2)
	require.Equal(t, []string{"turn-a"}, f.awaitWhy("turn-b", "busy").BlockingRuns)
	require.ElementsMatch(t, []int{2, 2, 0}, f.busyBlocks())
	f.Release("turn-a")
	f.AwaitStarts("turn-b", 2)
	require.Equal(t, "S turn-a, S turn-a, E turn-a, E turn-a, S turn-b, S turn-b", f.story("turn-"))
	f.Release("turn-b")
	f.Reach("turn-b", api.RunDone)
}

func failedNodeReleasesAll(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "broken", 1, 1).applied()
	// On one host, a file lies where the job's upload must go.
	require.NoError(t, os.WriteFile(filepath.Join(f.hosts[0].Home, "project"), nil, 0o600))
	f.Write("half/note", "text")
	f.Apply(berthtest.Task("half", lockGPUs, "sleep 600").GPUs(1).With("nodes", 2).With("fleets", []string{f.name}).
		With("files", []string{"half:~/project/code"}), "-d")
	run := f.Reach("half", api.RunFailed)
	require.Regexp(t, `^Rank \d: Could not start: cannot place the files`, run.Message)
	require.Equal(t, []int{0, 0}, f.busyBlocks())
	f.start(berthtest.Task("whole", lockGPUs).GPUs(1).With("nodes", 2))
	f.Reach("whole", api.RunDone)
}

func reservationStopsOvertaking(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "reserved", 2)
	f.Apply(f.config().With("reserve_after", "1s"))
	f.start(f.HoldTask("res-long").GPUs(1).With("max_duration", "10h"))
	f.AwaitStarts("res-long", 1)
	f.start(f.HoldTask("res-big").GPUs(2))
	f.Until("the reservation", func() bool {
		return slices.ContainsFunc(berthtest.Get[api.Queue](f.Rig, "queue").Holds, func(h api.Hold) bool { return h.Run == "res-big" })
	})
	f.start(f.HoldTask("res-late").GPUs(1))
	f.awaitWhy("res-late", "reserved")
	f.start(berthtest.Task("res-brief", f.Stamp(berthtest.Started, "res-brief")).GPUs(1).Queued().With("max_duration", "10m"))
	f.Reach("res-brief", api.RunDone)
	for _, name := range []string{"res-late", "res-big", "res-long"} {
		f.Release(name)
	}
	f.Reach("res-late", api.RunDone)
	require.Equal(t, []string{"res-long", "res-brief", "res-big", "res-late"}, f.Starts("res-"))
}

func preemptionTakesTheLowest(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "preempt", 3)
	f.Apply(f.config().With("preemption", true))
	f.occupy("pre-firm", 1) // does not retry on interruption
	for i, name := range []string{"pre-low", "pre-mid"} {
		f.start(f.HoldTask(name).GPUs(1).With("retry", "no-capacity").With("priority", 10+i))
		f.AwaitStarts(name, 1)
	}
	f.start(f.HoldTask("pre-vain").GPUs(3).With("priority", 90))
	f.awaitWhy("pre-vain", "busy")
	f.start(f.HoldTask("pre-high").GPUs(1).With("priority", 80))
	f.AwaitStarts("pre-high", 1)
	f.Reach("pre-low", api.RunPending)
	f.CLI("stop", "-y", "--wait", "pre-vain")
	f.Release("pre-high")
	f.AwaitStarts("pre-low", 2)
	for name, attempts := range map[string]int{"pre-firm": 1, "pre-mid": 1, "pre-low": 2} {
		f.Release(name)
		require.Equal(t, attempts, f.Reach(name, api.RunDone).Attempt, name)
	}
}

func quotaBlocksNobody(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "quota", 4)
	f.Apply(f.config().With("max_gpus_per_user", 2))
	f.occupy("cap-first", 2)
	f.start(f.HoldTask("cap-over").GPUs(1).With("priority", 90))
	f.awaitWhy("cap-over", "quota")
	f.Rig.AddMember("colleague", api.RoleUser).Submit(berthtest.Task("cap-other", "true").GPUs(2).With("fleets", []string{"quota"}))
	f.Reach("cap-other", api.RunDone)
	f.Release("cap-over")
	f.Release("cap-first")
	f.Reach("cap-over", api.RunDone)
	require.Equal(t, "S cap-first, E cap-first, S cap-over, E cap-over", f.story("cap-"))
}

// The shortest window is five minutes, so the jobs are given a past while berthd is down. The sample that decides is real.
func TestUtilizationPolicyStopsAnIdleRun(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "usage", 1, 1, 1).applied()
	require.NoError(t, f.hosts[1].SetGPULoad(90))
	for i, name := range []string{"idle", "busy"} {
		f.start(f.HoldTask(name).GPUs(1).With("instances", []string{fmt.Sprint("usage-", i)}).
			With("utilization_policy", berthtest.Config{"min_gpu_utilization": 10, "time_window": "5m"}))
		f.Reach(name, api.RunRunning)
	}
	f.start(f.HoldTask("plain").GPUs(1))
	f.Reach("plain", api.RunRunning)
	f.Apply(f.config().With("utilization_policy", berthtest.Config{"min_gpu_utilization": 5, "time_window": "6m"}))
	f.Stop()
	db := databaseOf(t, f.Rig)
	db.MustExec(`DELETE FROM usage_samples`)
	db.MustExec(db.Rebind(`UPDATE jobs SET started_at = ?`), store.At(time.Now().Add(-time.Hour)))
	for minutes := range time.Duration(5) {
		db.MustExec(fmt.Sprintf(`INSERT INTO usage_samples (job_id, sampled_at, cpu_percent, memory_bytes, gpus)
			SELECT id, %d, 0, 0, '[{"percent": 0}]' FROM jobs`, store.At(time.Now().Add(-minutes*time.Minute))))
	}
	f.Start()
	run := f.Reach("idle", api.RunTerminated)
	require.Equal(t, api.ReasonLowUtilization, run.Reason)
	require.Contains(t, run.Message, "GPU 0 of usage-0 stayed under 10% for 5m")
	require.Contains(t, f.Reach("plain", api.RunTerminated).Message, "GPU 0 of usage-2 stayed under 5% for 6m, which its fleet's")

	f.Until("the busy GPU's sample", func() bool {
		var count int
		require.NoError(t, db.Get(&count, `SELECT COUNT(*) FROM usage_samples WHERE gpus LIKE '%"percent":90%'`))
		return count > 0
	})
	f.Release("busy")
	f.Reach("busy", api.RunDone)
}
