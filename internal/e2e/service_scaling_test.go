package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestServiceScaling(t *testing.T) {
	t.Parallel()
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 12})
	var all sync.WaitGroup
	defer all.Wait()
	for name, test := range map[string]func(*testing.T, *berthtest.Rig){
		"through 0, 4 and 0 replicas":   func(t *testing.T, r *berthtest.Rig) { followsLoad(t, r, r) },
		"rate limits":                   func(t *testing.T, r *berthtest.Rig) { limitsRates(t, r, r) },
		"holding has bounds":            holdsWithinBounds,
		"a stream outlasts its replica": drainsStreams,
		"a sick replica is restarted":   restartsSickReplicas,
		"scale and restart":             scalesAndRestarts,
		"one model has two services":    spreadsOverAModel,
	} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, rig.For(t)) }) })
	}
}

func TestServiceScalingAcrossWebProcesses(t *testing.T) {
	t.Parallel()
	process := sharedParts(t)
	first, second := process(), process("--roles", "web")
	first.Start()
	second.Token = first.Token
	second.Start()
	first.Lab(6)
	var all sync.WaitGroup
	defer all.Wait()
	for name, test := range map[string]func(*testing.T, *berthtest.Rig, *berthtest.Rig){"load": followsLoad, "rate limits": limitsRates} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, first.For(t), second.For(t)) }) })
	}
}

func scaledSite(t *testing.T, r *berthtest.Rig, name, replicas string, scaling berthtest.Config) berthtest.Config {
	return siteService(t, r, name, name).With("replicas", replicas).
		With("scaling", scaling.With("window", "1s").With("scale_up_delay", 0).With("scale_down_delay", "1s"))
}

// whyOf outlasts a broker that is too busy to answer in time.
func whyOf(r *berthtest.Rig, name string) (why api.Why) {
	r.Until("why "+name+" waits", func() bool { return r.Call("GET", "runs/"+name+"/why", nil, &why) == nil })
	return why
}

func storyOf(r *berthtest.Rig, name string) string { return r.CLI("event", "--run", name) }

func awaitIdle(r *berthtest.Rig, name string) {
	r.Until(name+" to have no replica", func() bool {
		for _, job := range r.Run(name).Jobs {
			if job.FinishedAt.IsZero() {
				return false
			}
		}
		return whyOf(r, name).Code == api.WhyIdle
	})
}

// gatedStream is a reply that has begun, and that ends once its gate is released.
type gatedStream struct {
	siteEcho
	rest io.Reader
}

func openGated(t *testing.T, r *berthtest.Rig, name, gate string) (stream gatedStream) {
	request, err := http.NewRequestWithContext(t.Context(), "POST", r.URL+sitePath(name)+"?until="+gate, strings.NewReader("work"))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+r.Token)
	reply, err := (&http.Client{}).Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = reply.Body.Close() })
	require.Equal(t, http.StatusOK, reply.StatusCode)
	body := bufio.NewReader(reply.Body)
	line, err := body.ReadBytes('\n')
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(line, &stream.siteEcho))
	stream.rest = body
	return stream
}

func (s gatedStream) requireWhole(t *testing.T) {
	rest, err := io.ReadAll(s.rest)
	require.NoError(t, err)
	require.Equal(t, "the end\n", string(rest))
}

// followsLoad splits its streams between two web processes, which may be one.
func followsLoad(t *testing.T, r, other *berthtest.Rig) {
	run := r.Submit(scaledSite(t, r, "tide", "0..4", berthtest.Config{"metric": "concurrency", "target": 2}))
	awaitIdle(r, "tide")
	assert.Equal(t, 401, r.User("").Send("GET", sitePath("tide"), nil).Status)

	var streams []gatedStream
	for i := range 7 {
		streams = append(streams, openGated(t, []*berthtest.Rig{other, r}[i%2], "tide", "ebb"))
	}
	assert.Equal(t, 1, strings.Count(storyOf(r, "tide"), "Scaling from 0 to"))
	awaitReplicas(r, "tide", 1, 4)
	assert.Contains(t, whyOf(r, "tide").Message, "4 of 4 replicas are ready")
	assert.Regexp(t, `tide .* running +4/4 `, r.CLI("ps"))
	last := openGated(t, other, "tide", "low-water")
	assert.NotEqual(t, "0", last.Replica, "the first replica has more streams than any other")

	t.Run("without dropping a request", func(t *testing.T) {
		load := startSteadyLoad(t, r, "tide")
		load.awaitMore(r, "tide")
		r.Release("ebb")
		for _, stream := range streams {
			stream.requireWhole(t)
		}
		r.Until("the load to fall", func() bool { return strings.Contains(storyOf(r, "tide"), "No longer needed") })
		load.awaitMore(r, "tide")
		load.expectNoneDropped(t)
	})
	r.Until("the last stream to want one replica", func() bool { return strings.Contains(whyOf(r, "tide").Message, "1 of 1 replicas") })
	r.Release("low-water")
	last.requireWhole(t)
	awaitIdle(r, "tide")
	assert.Equal(t, run.ID, r.Run("tide").ID)
	assert.Equal(t, "tide", askSite(other, "POST", sitePath("tide"), []byte("again")).Version)
	assert.Len(t, r.Run("tide").Jobs, 1, "the replicas of earlier rises are not listed")
}

func scalesAndRestarts(t *testing.T, r *berthtest.Rig) {
	r.Submit(siteService(t, r, "shop", "shop"))
	awaitReplicas(r, "shop", 1, 1)
	load := startSteadyLoad(t, r, "shop")
	assert.Equal(t, "Asked shop for replicas: 2.\n", r.CLI("scale", "shop", "2"))
	r.Until("a second replica", func() bool { return *r.Run("shop").Replicas == api.Replicas{Ready: 2, Wanted: 2, Min: 2, Max: 2} })
	assert.Equal(t, 1, r.Run("shop").Jobs[0].Revision, "the first replica stays")
	r.CLI("restart", "shop")
	awaitReplicas(r, "shop", 3, 2)
	load.awaitMore(r, "shop")
	load.expectNoneDropped(t)
	expectRefusal(t, r.Send("POST", "runs/shop/scale", []byte(`{"replicas":"0..2"}`)), 400, "no scaling for a range to follow")
	assert.Regexp(t, `Replicas +2 of 2 ready\n.*Requests +\d+ in the last hour; 0 failed`, r.CLI("run", "get", "shop"))
}

func holdsWithinBounds(t *testing.T, r *berthtest.Rig) {
	config := siteProbed(scaledSite(t, r, "slow", "0..1", berthtest.Config{"metric": "rps", "target": 1, "hold_timeout": "2s", "hold_requests": 2}))
	r.Submit(config)
	awaitIdle(r, "slow")
	assert.Equal(t, 401, r.User("").Send("GET", sitePath("slow"), nil).Status)
	assert.Equal(t, 401, r.User("berth_not-a-token-at-all").Send("GET", sitePath("slow"), nil).Status)
	time.Sleep(time.Second) // a wake would have come by now
	assert.Equal(t, api.WhyIdle, whyOf(r, "slow").Code)
	assert.NotContains(t, storyOf(r, "slow"), "Scaling")

	replies := make(chan berthtest.Reply)
	for range 3 {
		go func() {
			reply, _ := r.Do(berthtest.Request{Method: "GET", Path: sitePath("slow")})
			replies <- reply
		}()
	}
	for _, words := range []string{"2 requests already wait", "ready within 2s", "ready within 2s"} {
		reply := <-replies
		expectRefusal(t, reply, 503, words)
		assert.Equal(t, "10", reply.Header.Get("Retry-After"))
	}
	r.Until("the wake, which may come after its requests have given up", func() bool {
		return strings.Contains(storyOf(r, "slow"), "Scaling from 0 to 1 replicas: a request has come")
	})
	assert.Contains(t, string(r.Send("GET", "/metrics", nil).Body), `berth_service_requests_total{code="503",project="main",service="slow"} 3`)
}

func drainsStreams(t *testing.T, r *berthtest.Rig) {
	config := siteService(t, r, "long", "1")
	r.Submit(config)
	awaitReplicas(r, "long", 1, 1)
	stream := openGated(t, r, "long", "said-all")
	r.CLI("scale", "long", "0")
	r.Until("the replica to leave traffic", func() bool { return r.Send("GET", sitePath("long"), nil).Status == 503 })
	time.Sleep(4 * time.Second) // longer than a retired replica lingers, and the site dies of its SIGINT
	r.Release("said-all")
	stream.requireWhole(t)
	awaitIdle(r, "long")

	r.Apply(config.With("stop_duration", "1s"), "-d")
	awaitReplicas(r, "long", 3, 1)
	stream = openGated(t, r, "long", "never")
	r.CLI("stop", "-y", "--wait", "long")
	_, err := io.ReadAll(stream.rest)
	assert.Error(t, err, "stop_duration bounds the wait")
}

func restartsSickReplicas(t *testing.T, r *berthtest.Rig) {
	r.Submit(siteService(t, r, "sick", "sick").With("probes", []berthtest.Config{{"url": "/health", "interval": "100ms", "restart_after": "1s"}}))
	r.Until("why to name the replica", func() bool {
		return strings.Contains(whyOf(r, "sick").Message, "0 of 1 replicas are ready. Replica 0 runs, but")
	})
	time.Sleep(1500 * time.Millisecond) // one that has never been ready is left to start
	r.Release("ready-sick")
	awaitReplicas(r, "sick", 1, 1)
	assert.Equal(t, "1", askSite(r, "GET", sitePath("sick"), nil).Attempt)

	r.Release("sick-attempt-1")
	r.Until("a second attempt", func() bool { return r.Run("sick").Attempt == 2 })
	awaitReplicas(r, "sick", 1, 1)
	assert.Equal(t, "2", askSite(r, "GET", sitePath("sick"), nil).Attempt)
	assert.Contains(t, storyOf(r, "sick"), "Replica 0: Restarting. Probe 1 failed for 1s: status 503")
}

func limitsRates(t *testing.T, r, other *berthtest.Rig) {
	r.Submit(siteService(t, r, "scarce", "1").With("model", berthtest.Config{"name": "scarce"}).With("probes", []berthtest.Config{}).
		With("rate_limits", []berthtest.Config{
			{"prefix": "/a", "rps": 0.001, "burst": 1},
			{"prefix": "/a/free", "rps": 1000, "burst": 100},
			{"prefix": "/keyed", "rps": 0.001, "key": berthtest.Config{"type": "header", "header": "X-Key"}},
			{"prefix": "/v1/", "rps": 0.001, "key": "user"},
		}))
	awaitReplicas(r, "scarce", 1, 1)
	turn := 0
	statuses := func(key string, paths ...string) (got []int) {
		for _, path := range paths {
			request := berthtest.Request{Method: "GET", Path: sitePath("scarce") + path, Header: http.Header{}}
			if turn++; key != "" {
				request.Header.Set("X-Key", key)
			}
			reply, err := []*berthtest.Rig{r, other}[turn%2].Do(request)
			require.NoError(t, err)
			assert.Equal(t, reply.Status == 429, reply.Header.Get("Retry-After") != "")
			got = append(got, reply.Status)
		}
		return got
	}
	assert.Equal(t, []int{200, 200, 429, 429, 429, 429, 200, 200}, statuses("", "a", "a/b", "a", "%61", "/a", "a/free/../b", "a/free", "elsewhere"))
	assert.Equal(t, []int{200, 429}, statuses("one", "keyed", "keyed"))
	assert.Equal(t, []int{200, 429}, statuses("two", "keyed", "keyed"))
	assert.Equal(t, []int{200, 429}, statuses("", "keyed", "keyed"), "requests without the header share a key")

	const chat, body = "/proxy/models/main/v1/chat/completions", `{"model":"scarce"}`
	assert.Equal(t, []int{200}, statuses("", "v1/models"))
	assert.Contains(t, string(other.Send("POST", chat, []byte(body)).Body), `"code":"rate_limit_exceeded"`)
	assert.Equal(t, 200, r.AddMember("colleague", api.RoleViewer).Send("POST", chat, []byte(body)).Status)
}

func spreadsOverAModel(t *testing.T, r *berthtest.Rig) {
	for _, name := range []string{"twin-a", "twin-b"} {
		r.Submit(siteService(t, r, name, name).With("model", "org/twin").With("probes", []berthtest.Config{}))
	}
	awaitReplicas(r, "twin-a", 1, 1)
	awaitReplicas(r, "twin-b", 1, 1)
	ask := func() string {
		echo := askSite(r, "POST", "/proxy/models/main/v1/responses", []byte(`{"model":"org/twin"}`))
		assert.Equal(t, "/v1/responses", echo.URI)
		return echo.Version
	}
	assert.Equal(t, "org/twin", berthtest.Get[struct{ ID string }](r, "/proxy/models/main/v1/models/org/twin").ID)
	assert.ElementsMatch(t, []string{"twin-a", "twin-b"}, []string{ask(), ask()})
	openGated(t, r, "twin-a", "never")
	assert.Equal(t, []string{"twin-b", "twin-b"}, []string{ask(), ask()})
}
