package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

const (
	mainBroker = "broker/main"
	// withoutDocker keeps a host from the developer's own daemon.
	withoutDocker = "DOCKER_HOST=unix:///dev/null/docker.sock"
)

// testFleet is a test's own fleet, on a berthd that other tests may share.
type testFleet struct {
	*berthtest.Rig
	t     *testing.T
	name  string
	hosts []*sshtest.Server
}

// newTestFleet starts a host for each count of GPUs, and applies nothing yet. Its addresses are its own, and so are their ports.
func newTestFleet(t *testing.T, r *berthtest.Rig, name string, gpus ...int) *testFleet {
	f := &testFleet{Rig: r.For(t), t: t, name: name}
	network := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250))
	for i, count := range gpus {
		f.hosts = append(f.hosts, sshtest.Start(t, sshtest.Config{
			Address: fmt.Sprint(network, i+1), GPUs: count, Env: []string{withoutDocker},
		}))
	}
	return f
}

// config describes the fleet with all of its hosts.
func (f *testFleet) config() berthtest.Config { return berthtest.SSHFleet(f.name, f.hosts...) }

// applied applies the fleet as it is.
func (f *testFleet) applied() *testFleet {
	f.t.Helper()
	f.Apply(f.config())
	return f
}

// relayed puts a relay before each host, and returns the fleet's configuration by way of them.
func (f *testFleet) relayed() (berthtest.Config, []*sshtest.Relay) {
	config := f.config()
	var relays []*sshtest.Relay
	for i, entry := range hostEntries(config) {
		relays = append(relays, sshtest.StartRelay(f.t, f.hosts[i]))
		entry["port"] = relays[i].Port
	}
	return config, relays
}

func hostEntries(fleet berthtest.Config) []berthtest.Config {
	return fleet["ssh_config"].(berthtest.Config)["hosts"].([]berthtest.Config)
}

// start submits a run to the fleet, and returns once it is in the queue or past it.
func (f *testFleet) start(config berthtest.Config) api.Run {
	f.t.Helper()
	run := f.Submit(config.With("fleets", []string{f.name}))
	f.Until(run.Name+" to reach the queue", func() bool {
		run = f.Run(run.ID)
		return run.Status != api.RunSubmitted
	})
	return run
}

// occupy starts a held task, and returns once its command runs.
func (f *testFleet) occupy(name string, gpus int) api.Run {
	f.t.Helper()
	f.start(f.HoldTask(name).GPUs(gpus))
	f.AwaitStarts(name, 1)
	return f.Reach(name, api.RunRunning)
}

func (f *testFleet) instances() []api.Instance {
	f.t.Helper()
	return berthtest.Get[api.Fleet](f.Rig, "fleets/"+f.name).Instances
}

func (f *testFleet) awaitInstance(index int, status api.InstanceStatus) (instance api.Instance) {
	f.t.Helper()
	err := berthtest.Poll(string(status), func() bool {
		instance = f.instances()[index]
		return instance.Status == status
	})
	require.NoError(f.t, err, "%s is %s: %s", instance.Name, instance.Status, instance.Message)
	return instance
}

// busyBlocks counts them for each instance.
func (f *testFleet) busyBlocks() []int {
	var counts []int
	for _, instance := range f.instances() {
		counts = append(counts, instance.BusyBlocks())
	}
	return counts
}

func (f *testFleet) awaitWhy(run string, code api.WhyCode) (why api.Why) {
	f.t.Helper()
	err := berthtest.Poll(string(code), func() bool {
		return f.Call(http.MethodGet, "runs/"+run+"/why", nil, &why) == nil && why.Code == code // a starved broker answers 503
	})
	require.NoError(f.t, err, "%+v", why)
	return why
}

// logOf takes the query of the logs route, such as "job=1".
func (f *testFleet) logOf(run, query string) string {
	f.t.Helper()
	reply := f.Send(http.MethodGet, "runs/"+run+"/logs?"+query, nil)
	require.Equal(f.t, http.StatusOK, reply.Status, "%s", reply.Body)
	return string(reply.Body)
}

func (f *testFleet) awaitOutput(run, text string) {
	f.t.Helper()
	f.Until(run+" to print "+text, func() bool { return strings.Contains(f.logOf(run, ""), text) })
}

// story lists what the jobs whose names have a prefix recorded, as in "S a, E a".
func (f *testFleet) story(prefix string) string {
	var events []string
	for _, event := range f.Events("", prefix) {
		events = append(events, string(event.Kind)+" "+event.Name)
	}
	return strings.Join(events, ", ")
}

// lockGPUs is a command that locks the job's GPUs for as long as any of its processes lives, and fails if another job has one.
const lockGPUs = `for gpu in ${CUDA_VISIBLE_DEVICES//,/ }; do exec {lock}>>"$HOME/gpu-$gpu.lock"; flock -n $lock || { echo "GPU $gpu is shared"; exit 99; }; done`

// onOneBerthd runs tests in parallel on one berthd.
func onOneBerthd(t *testing.T, r *berthtest.Rig, tests map[string]func(*testing.T, *berthtest.Rig)) {
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tests[name](t, r.For(t))
		})
	}
}

func describeWorkflow(t *testing.T, temporal client.Client, id string) *workflow.WorkflowExecutionInfo {
	t.Helper()
	described, err := temporal.DescribeWorkflowExecution(t.Context(), id, "")
	require.NoError(t, err)
	return described.GetWorkflowExecutionInfo()
}

// readHistory returns the events of one execution, or of the latest if runID is empty.
func readHistory(t *testing.T, temporal client.Client, id, runID string) *history.History {
	t.Helper()
	all := &history.History{}
	for events := temporal.GetWorkflowHistory(t.Context(), id, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		all.Events = append(all.Events, event)
	}
	return all
}
