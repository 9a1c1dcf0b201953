package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// steadyLoad posts to a service, since the proxy cannot hide a dropped POST by sending it again.
type steadyLoad struct {
	mu       sync.Mutex
	versions map[string]int
	failures []error
}

func startSteadyLoad(t *testing.T, r *berthtest.Rig, name string) *steadyLoad {
	load := &steadyLoad{versions: map[string]int{}}
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for range 4 {
		clients.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
				var echo siteEcho
				err := r.Call("POST", sitePath(name), []byte("work"), &echo)
				load.mu.Lock()
				if load.versions[echo.Version]++; err != nil {
					load.failures = append(load.failures, err)
				}
				load.mu.Unlock()
			}
		})
	}
	return load
}

func (l *steadyLoad) served(version string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.versions[version]
}

func (l *steadyLoad) awaitMore(r *berthtest.Rig, version string) {
	before := l.served(version)
	r.Until("more replies of version "+version, func() bool { return l.served(version) > before+20 })
}

func (l *steadyLoad) expectNoneDropped(t *testing.T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.Logf("replies by version: %v", l.versions)
	assert.Empty(t, l.failures)
}

func TestServiceRollsWithoutDroppingARequest(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(2, 1)
	version := func(v string) berthtest.Config {
		return siteProbed(siteService(t, r, "site", v)).With("replicas", 2).GPUs(1)
	}
	r.Release("ready-1")
	r.Apply(version("1"), "-d")
	awaitReplicas(r, "site", 1, 2)
	first, second := askSite(r, "GET", sitePath("site"), nil), askSite(r, "GET", sitePath("site"), nil)
	assert.ElementsMatch(t, []string{"0", "1"}, []string{first.Replica, second.Replica}, "replicas take turns")
	load := startSteadyLoad(t, r, "site")

	r.Apply(version("never"), "-d")
	r.Until("the new replica to fail its probe", func() bool {
		return strings.Count(string(r.Send("GET", "runs/site/logs?replica=2", nil).Body), "not ready") >= 3
	})
	load.awaitMore(r, "1")
	run := r.Run("site")
	assert.Contains(t, run.Message, "0 of 2 replicas are ready")
	assert.Len(t, slices.DeleteFunc(run.Jobs, func(job api.Job) bool { return !job.Ready || job.Revision != 1 }), 2)

	r.Apply(version("crashes").With("commands", []string{"echo $BERTH_PORT", "exit 1"}), "-d")
	r.Until("the update to fail", func() bool { return strings.Contains(r.Run("site").Message, "the old replicas stay") })
	load.awaitMore(r, "1")

	r.Release("ready-2")
	r.Apply(version("2"), "-d")
	awaitReplicas(r, "site", 4, 2)
	old := load.served("1")
	load.awaitMore(r, "2")
	assert.Equal(t, old, load.served("1"))

	r.Apply(version("2").With("replicas", 1), "-d")
	awaitReplicas(r, "site", 4, 1)
	load.awaitMore(r, "2")
	assert.Zero(t, load.served("never"))
	load.expectNoneDropped(t)
}

func TestServiceReplicasComeAndGo(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 2})
	r.Submit(siteProbed(siteService(t, r, "site", "1")).With("replicas", 2).With("retry", "always"))
	r.Reach("site", api.RunRunning)
	r.Until("a probe to fail", func() bool { return strings.Contains(r.Logs("site"), "not ready") })
	expectRefusal(t, r.Send("GET", sitePath("site"), nil), 503, "no ready replica")
	r.Release("ready-1")
	awaitReplicas(r, "site", 1, 2)

	expectRefusal(t, r.Send("POST", sitePath("site")+"crash", nil), 502, "no valid reply")
	r.Until("the crashed replica to serve again", func() bool { return askSite(r, "GET", sitePath("site"), nil).Attempt == "2" })
	var attempts []int
	for _, job := range r.Run("site").Jobs {
		attempts = append(attempts, job.Attempt)
	}
	assert.ElementsMatch(t, []int{1, 2}, attempts, "the other replica is left alone")

	r.Restart()
	assert.Equal(t, "1", askSite(r, "GET", sitePath("site"), nil).Version, "replicas serve at once after berthd restarts")

	r.Release("sick-0")
	r.Until("replica 0 to leave traffic", func() bool { return !r.Run("site").Jobs[0].Ready })
	for range 4 {
		require.Equal(t, "1", askSite(r, "GET", sitePath("site"), nil).Replica)
	}
}

func TestServiceOutlivesTheLossOfAHost(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	hosts := r.Lab(1, 1)
	r.Submit(siteService(t, r, "site", "1").With("replicas", 2).GPUs(1))
	awaitReplicas(r, "site", 1, 2)
	hosts[0].Stop()
	large := strings.Repeat("too large to be held ", 1<<16)
	for range 2 {
		assert.True(t, large == askSite(r, "POST", sitePath("site"), []byte(large)).Body)
	}
	load := startSteadyLoad(t, r, "site")
	load.awaitMore(r, "1")
	load.expectNoneDropped(t)
}
