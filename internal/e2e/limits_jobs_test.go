package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// atTheEdge runs the limits of docs/limits.md at their full size, which takes too long for every change.
var atTheEdge = os.Getenv("BERTH_TEST_LIMITS") != ""

func sized(usual, edge int) int {
	if atTheEdge {
		return edge
	}
	return usual
}

// await is Until for a step that may take many minutes at the edge, and logs how long it took.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	began, patience := time.Now(), time.Duration(sized(1, 10))*berthtest.Patience
	for pause := 20 * time.Millisecond; !done(); pause = min(2*pause, time.Second) {
		require.Less(t, time.Since(began), patience, "waiting for %s", what)
		time.Sleep(pause)
	}
	t.Logf("%s: %s", what, time.Since(began).Round(100*time.Millisecond))
}

func awaitEnd(t *testing.T, r *berthtest.Rig, name string, want api.RunStatus) (run api.Run) {
	t.Helper()
	await(t, name+" to end", func() bool {
		run = r.Run(name)
		return run.Status.Final()
	})
	require.Equal(t, want, run.Status, "%s: %s", run.Reason, run.Message)
	return run
}

// listeners is a service whose replicas do no more than open a port.
func listeners(t *testing.T, r *berthtest.Rig, name string, replicas int) berthtest.Config {
	testkit.Need(t, "perl", "perl")
	const listen = `exec perl -MSocket -e 'socket(S, PF_INET, SOCK_STREAM, 0);
		bind(S, sockaddr_in($ENV{BERTH_PORT}, INADDR_LOOPBACK)) or die $!; listen(S, 99); sleep'`
	return berthtest.Task(name, r.Stamp(berthtest.Started, name+"-$BERTH_REPLICA"), listen).
		With("type", "service").With("port", 8000).With("replicas", replicas).Queued()
}

func awaitReady(t *testing.T, r *berthtest.Rig, name string, replicas int) {
	t.Helper()
	await(t, fmt.Sprint(replicas, " replicas to be ready"), func() bool {
		run := r.Run(name)
		require.False(t, run.Status.Final(), "%s: %s", run.Reason, run.Message)
		for _, job := range run.Jobs {
			require.True(t, job.FinishedAt.IsZero(), "replica %d: %s", job.Replica, job.Message)
		}
		return len(slices.DeleteFunc(run.Jobs, func(job api.Job) bool { return !job.Ready })) == replicas
	})
}

// The usual size is past the 100 signals that Temporal keeps for a workflow task.
func TestLimitOfReplicas(t *testing.T) {
	replicas := sized(128, 256)
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: replicas})
	r.Submit(listeners(t, r, "wide", replicas))
	awaitReady(t, r, "wide", replicas)

	r.Restart()
	r.API(http.MethodPost, "runs/wide/stop", nil, nil)
	run := awaitEnd(t, r, "wide", api.RunTerminated)
	require.Equal(t, api.ReasonStoppedByUser, run.Reason)
	require.Len(t, r.Starts("wide"), replicas, "each starts once")
	for _, job := range run.Jobs {
		require.Equal(t, api.JobTerminated, job.Status, job.Message)
	}
}

func TestLimitOfNodesAndHosts(t *testing.T) {
	nodes := sized(24, 256)
	prepare := hookAt("before_start", "Prepare").With("task_queue", "main-before_start")
	p := tenantOf(t, berthtest.Start(t, berthtest.Options{ServerYML: serverYML(t, nil, prepare)}), "main")
	const hookEnv = 16<<10 - len("LONG")
	p.servePrepare(func(hook.BeforeStartInput) (map[string]string, error) {
		return map[string]string{"LONG": strings.Repeat("x", hookEnv)}, nil
	})

	key, _ := sshtest.NewKey()
	var hosts []berthtest.Config
	var last *sshtest.Server
	for i := range nodes {
		last = sshtest.Start(t, sshtest.Config{Address: fmt.Sprintf("127.251.%d.%d", i/250, 1+i%250), PrivateKey: key})
		hosts = append(hosts, berthtest.Config{"hostname": last.Address, "port": last.Port, "internal_ip": last.Address})
	}
	p.applyFleet(berthtest.SSHFleet("lab").With("blocks", 1).With("ssh_config", berthtest.Config{"user": last.User, "ssh_key": key, "hosts": hosts}))
	await(t, fmt.Sprint(nodes, " hosts to join"), func() bool {
		instances := berthtest.Get[api.Fleet](p.Rig, "fleets/lab").Instances
		return len(instances) == nodes && !slices.ContainsFunc(instances, func(i api.Instance) bool { return i.Status != api.InstanceIdle })
	})

	check := fmt.Sprintf(`set -- $BERTH_NODES_IPS; [ "$# ${#LONG}" = "%d %d" ]`, nodes, hookEnv)
	p.Submit(berthtest.Task("gang", check, p.Stamp(berthtest.Started, "rank-$BERTH_NODE_RANK")).With("nodes", nodes).Queued())
	awaitEnd(t, p.Rig, "gang", api.RunDone)
	starts := p.Starts("rank")
	require.Len(t, starts, nodes)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(starts))), nodes)
}

func TestLimitOfListsWithManyReplicas(t *testing.T) {
	replicas := sized(6, 100)
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: replicas})
	instances := []berthtest.Config{{"hostname": "localhost"}}
	for i := range 999 {
		instances = append(instances, berthtest.Config{"hostname": fmt.Sprint(strings.Repeat("x", 750), i)})
	}
	r.Submit(listeners(t, r, "listed", replicas).With("instances", instances))
	awaitReady(t, r, "listed", replicas)

	r.Restart()
	r.API(http.MethodPost, "runs/listed/stop", nil, nil)
	require.Equal(t, api.ReasonStoppedByUser, awaitEnd(t, r, "listed", api.RunTerminated).Reason)
	require.Len(t, r.Starts("listed"), replicas)
}
