package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

// sharedParts returns a maker of processes that share a database, a Temporal cluster and a key, and nothing else.
func sharedParts(t *testing.T) func(args ...string) *berthtest.Rig {
	temporal, database := berthtest.StartTemporal(t), pgtest.Database(t)
	return func(args ...string) *berthtest.Rig {
		r := berthtest.New(t, berthtest.Options{DatabaseURL: database})
		r.Options.Args = append(args, "--temporal-address", temporal, "--encryption-key-file", r.Write("shared.key", strings.Repeat("5a", 32)))
		return r
	}
}

func TestAWorkerIsKilledWhileJobsRun(t *testing.T) {
	t.Parallel()
	process := sharedParts(t)
	web, doomed, survivor := process("--roles", "web"), process("--roles", "worker"), process("--roles", "worker")
	// Both meet the empty database at once.
	require.NoError(t, web.LaunchWithoutWaiting())
	doomed.Start()
	require.NoError(t, web.Server.AwaitReady(web.Healthy))
	web.Lab(4)

	// The first worker has the broker, the host and two jobs to itself before the second joins.
	var names []string
	for i := range 8 {
		if i == 2 {
			web.AwaitStarts("job", 2)
			survivor.Start()
		}
		names = append(names, fmt.Sprint("job-", i))
		web.Submit(web.HoldTask(names[i]).GPUs(1))
	}
	web.AwaitStarts("job", 4)
	doomed.Kill()

	for _, name := range names {
		web.Release(name)
	}
	for _, name := range names {
		require.Equal(t, 1, web.Reach(name, api.RunDone).Attempt)
		require.Equal(t, "held\nreleased\n", web.Logs(name))
	}
	require.ElementsMatch(t, names, web.Starts("job"), "each started once")
	running := 0
	for _, event := range web.Events("", "job") {
		running += map[berthtest.EventKind]int{berthtest.Started: 1, berthtest.Ended: -1}[event.Kind]
		require.LessOrEqual(t, running, 4, "a block had two owners")
	}

	temporal := web.Temporal()
	web.Until("the runs to be found by Berth's search attributes", func() bool {
		found, err := temporal.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: "BerthProject = 'main' AND BerthUser = 'admin'"})
		return err == nil && found.Count == int64(len(names))
	})
	require.Contains(t, string(web.Send(http.MethodGet, "/temporal/api/v1/namespaces/default/workflows", nil).Body), "run/main/job-0/")
	require.Equal(t, http.StatusNotFound, survivor.User(web.Token).Send(http.MethodGet, "runs", nil).Status, "a worker serves no API")
	require.Equal(t, http.StatusUnauthorized, survivor.Send(http.MethodGet, "/metrics", nil).Status)
	var scraper struct{ Token string }
	web.API(http.MethodPost, "/api/v1/users/admin/tokens", api.TokenRequest{Name: "prometheus"}, &scraper)
	require.Contains(t, string(survivor.User(scraper.Token).Send(http.MethodGet, "/metrics", nil).Body), "go_goroutines")
}

func TestWebReplicasDoNotRevokeEachOthersTokens(t *testing.T) {
	t.Parallel()
	process := sharedParts(t)
	require.Contains(t, refusedStart(t, process("--temporal-namespace", "typo"), 1), `has no namespace "typo"`)

	replicas := []*berthtest.Rig{process("--admin-token="), process("--admin-token=", "--roles", "web")}
	for _, replica := range replicas {
		replica.Start()
	}
	for i, replica := range replicas {
		token, err := os.ReadFile(replica.Path("data/admin-token"))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, replicas[1-i].User(strings.TrimSpace(string(token))).Send(http.MethodGet, "runs", nil).Status)
	}
}

func TestAnExistingClusterBehindMutualTLS(t *testing.T) {
	t.Parallel()
	address, err := berthtest.FreeAddress()
	require.NoError(t, err)
	// The cluster is another berthd's embedded server, whose own worker would take Berth's tasks, so none are made.
	cluster := berthtest.Start(t, berthtest.Options{Args: []string{"--temporal-listen", address}})
	certs := cluster.Path("data/temporal/tls")
	r := berthtest.New(t, berthtest.Options{DatabaseURL: pgtest.Database(t), Args: []string{
		"--roles", "web", "--temporal-address", address, "--temporal-tls-ca-file", certs + "/ca.pem",
	}})
	require.Contains(t, refusedStart(t, r, 1), "connect to Temporal at "+address)

	r.Options.Env = []string{"BERTH_TEMPORAL_TLS_CERT_FILE=" + certs + "/client.pem", "BERTH_TEMPORAL_TLS_KEY_FILE=" + certs + "/client-key.pem"}
	r.Start()
	require.Equal(t, http.StatusOK, r.Send(http.MethodGet, "/temporal/api/v1/namespaces/default", nil).Status)
}
