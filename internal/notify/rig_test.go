package notify

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
)

func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }

type rig struct {
	t        *testing.T
	database storetest.Database
	store    *store.Store
}

// newRig gives the project notifications at base/NAME, which get the ends of the runs that name them.
func newRig(t *testing.T, database storetest.Database, base string, names ...string) rig {
	r := rig{t: t, database: database, store: database.Open(t)}
	var all []store.Notification
	for _, name := range names {
		all = append(all, store.Notification{Project: storetest.Project, Name: name, URL: base + "/" + name, Format: api.FormatJSON})
	}
	require.NoError(t, r.store.SetNotifications(t.Context(), all))
	return r
}

// startSender runs one as another process would, until stop is called or the test ends.
func (r rig) startSender(transport http.RoundTripper) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	sender := &Sender{Store: r.database.Open(r.t), Transport: transport}
	if r.database.Config.PostgresURL == "" { // on SQLite only one store hears of its changes
		sender.Store = r.store
	}
	var running sync.WaitGroup
	running.Go(func() { sender.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

// endRuns ends that many runs with `notify: name`.
func (r rig) endRuns(name string, count int) {
	runs := make([]store.Run, count)
	for i := range runs {
		id := store.NewID()
		runs[i] = store.Run{ID: id, Name: "run-" + id, Config: `{"notify":"` + name + `"}`}
	}
	r.database.Seed(r.t, storetest.Rows{Runs: runs})
	for _, run := range runs {
		require.NoError(r.t, r.store.RecordReport(r.t.Context(), wire.RunReport{
			RunID: run.ID, Project: storetest.Project, Version: 1, Standing: wire.Standing{Status: api.RunDone, Reason: api.ReasonAllJobsDone},
		}))
	}
}

func (r rig) waiting() bool {
	backlogs, err := r.store.Backlogs(r.t.Context())
	require.NoError(r.t, err)
	return len(backlogs) > 0
}

// receiver notes the requests that it gets. As a transport it needs no network, and so works in virtual time.
type receiver struct {
	// answer is told how many requests came before.
	answer func(w http.ResponseWriter, r *http.Request, earlier int)
	began  time.Time

	mu       sync.Mutex
	requests []request
}

type request struct {
	path, id string
	at       time.Duration
}

func newReceiver(answer func(w http.ResponseWriter, r *http.Request, earlier int)) *receiver {
	return &receiver{answer: answer, began: time.Now()}
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rc.mu.Lock()
	earlier := len(rc.requests)
	rc.requests = append(rc.requests, request{r.URL.Path, r.Header.Get(api.HeaderMessageID), time.Since(rc.began)})
	rc.mu.Unlock()
	rc.answer(w, r, earlier)
}

func (rc *receiver) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	rc.ServeHTTP(reply, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

// seen returns the seconds at which a path was asked, and the distinct IDs of its messages.
func (rc *receiver) seen(path string) (seconds []int, ids []string) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for _, r := range rc.requests {
		if r.path == path {
			seconds, ids = append(seconds, int(r.at.Seconds())), append(ids, r.id)
		}
	}
	slices.Sort(ids)
	return seconds, slices.Compact(ids)
}
