package web

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
)

const scaledService = "type: service\nname: chat\ncommands: [ls]\nport: 8000\nreplicas: 0..4\nscaling: {metric: rps, target: 1}\n"

func TestScalingRefusesWhatAFileCouldNotSay(t *testing.T) {
	r := newRig(t)
	r.admin.must(201, "POST P/runs", scaledService)
	r.control.take()
	r.admin.refused(400, "POST P/runs/chat/scale", "", "must give the replicas")
	r.admin.refused(400, "POST P/runs/chat/scale", `{"replicas":3}`, "must be a string")
	r.admin.refused(400, "POST P/runs/chat/scale", `{"replicas":"300"}`, "from 0 to 256")
	r.admin.refused(400, "POST P/runs/theirs/scale", `{"replicas":"2"}`, "only a service can be scaled")
	assert.Contains(t, r.admin.browser().must(400, "POST /runs/chat/scale", "replicas=4..1").text, "runs backwards")
	assert.Empty(t, r.control.take())
}

func TestAServiceShowsItsReplicasAndTheTrafficOfEveryProcess(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		r := newRigOn(t, database)
		run := decoded[api.Run](r.admin.must(201, "POST P/runs", scaledService))
		require.NoError(t, r.store.RecordWanted(t.Context(), wire.RunReport{RunID: run.ID, Version: 2, Wanted: new(3)}))
		require.NoError(t, r.store.RecordWanted(t.Context(), wire.RunReport{RunID: run.ID, Version: 1, Wanted: new(1)}))
		assert.Equal(t, &api.Replicas{Wanted: 3, Max: 4}, decoded[api.Run](r.admin.must(200, "GET P/runs/chat", "")).Replicas)

		count := func(meter string, at time.Time, counts store.TrafficCounts) {
			minute := store.TrafficMinute{BeganAt: store.At(at.Truncate(time.Minute)), Counts: store.JSON[store.TrafficCounts]{V: counts}}
			require.NoError(t, r.store.PutLoad(t.Context(), store.Load{RunID: run.ID, Meter: meter}, []store.TrafficMinute{minute}))
		}
		lately := time.Now().Add(-5 * time.Minute)
		count("one", lately, store.TrafficCounts{Errors: 2, Latencies: map[int64]int64{2000: 90}})
		count("two", lately, store.TrafficCounts{Limited: 7, Latencies: map[int64]int64{3e6: 10}})
		count("two", lately.Add(-store.TrafficKept), store.TrafficCounts{Limited: 1000})
		traffic := decoded[api.Traffic](r.admin.must(200, "GET P/runs/chat/traffic", ""))
		assert.Equal(t, api.TrafficFigures{Requests: 107, Errors: 2, Limited: 7, MedianSeconds: 0.002, P95Seconds: 3}, traffic.Total)
		assert.Len(t, traffic.Minutes, 1)

		page := r.admin.browser().must(200, "GET /runs/chat", "").text
		for _, shown := range []string{"0/3 ready", `value="0..4"`, `id="traffic-requests">107<`, "Median latency: last 2.0 ms", "Requests a minute: last 0, at most 107"} {
			assert.Contains(t, page, shown)
		}
		assert.Contains(t, r.admin.browser().must(200, "GET /", "").text, "0/3 ready")
	})
}

func TestAServiceThatIsScaledToZeroIsNotInTheQueuesMetrics(t *testing.T) {
	r := newRig(t)
	r.database.Seed(t, storetest.Rows{Runs: []store.Run{{ID: "1000000000000002", Name: "chat", Type: "service", WaitingOn: api.WhyIdle}}})
	scrape := r.admin.must(200, "GET /metrics", "").text
	assert.Contains(t, scrape, `berth_runs{project="main",status="pending"} 1`)
	assert.Contains(t, scrape, `berth_queue_depth{project="main"} 0`)
	assert.Contains(t, scrape, `berth_queue_oldest_seconds{project="main"} 0`)
}

func TestBesideServicesOnHTTPSASessionNeedsACookieThatNoOtherHostCanSet(t *testing.T) {
	r := newRig(t)
	handler, err := New(Config{
		Store: r.store, Control: r.control, TemporalUI: http.NotFoundHandler(),
		Origins: proxy.Origins{Domain: "apps.example.com", Berth: url.URL{Scheme: "https", Host: "berth.example.com"}},
	})
	require.NoError(t, err)
	get := func(address, cookie string) *httptest.ResponseRecorder {
		request, reply := httptest.NewRequest("GET", address, nil), httptest.NewRecorder()
		request.Header.Set("Cookie", cookie)
		handler.ServeHTTP(reply, request)
		return reply
	}
	link := decoded[api.SignInLink](r.admin.must(201, "POST V/signin-links", ""))
	session, err := http.ParseSetCookie(get("https://berth.example.com"+link.Path, "").Header().Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, session.Secure)
	assert.Equal(t, 200, get("https://berth.example.com/api/v1/whoami", "__Host-berth_session="+session.Value).Code)
	assert.Equal(t, 401, get("https://berth.example.com/api/v1/whoami", "berth_session="+session.Value).Code)
	assert.Equal(t, 401, get("https://chat--main.apps.example.com/api/v1/whoami", "__Host-berth_session="+session.Value).Code)
}
