package notify

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

// inVirtualTime runs a test with the notifications a and b.
func inVirtualTime(t *testing.T, test func(*testing.T, rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, storetest.SQLite(t), "http://127.0.0.1", "a", "b")) })
}

func TestAMessageIsRetriedWithBackoffAndOneID(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, earlier int) {
			if earlier < 8 {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		r.startSender(rc)
		r.endRuns("a", 1)
		time.Sleep(time.Hour)
		seconds, ids := rc.seen("/a")
		require.Equal(t, []int{0, 5, 15, 35, 75, 155, 315, 615, 915}, seconds)
		require.Len(t, ids, 1)
		require.False(t, r.waiting())
	})
}

func TestRetryAfterHoldsBackEveryMessageOfItsAddress(t *testing.T) {
	for header, want := range map[string][]int{
		"90":                            {0, 90, 90},
		"Sat, 01 Jan 2000 00:02:00 GMT": {0, 120, 120}, // virtual time begins that midnight
		"99999999999999999999":          {0, 3600, 3600},
		"Fri, 31 Dec 1999 00:00:00 GMT": {0, 1, 5},
		"-7":                            {0, 1, 5},
		"soon":                          {0, 1, 5},
	} {
		inVirtualTime(t, func(t *testing.T, r rig) {
			rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, earlier int) {
				if earlier == 0 {
					w.Header().Set("Retry-After", header)
					w.WriteHeader(http.StatusTooManyRequests)
				}
			})
			r.endRuns("a", 2)
			r.startSender(rc)
			time.Sleep(2 * time.Hour)
			seconds, _ := rc.seen("/a")
			require.Equal(t, want, seconds, header)
		})
	}
}

func TestAnAddressThatHangsHoldsUpNoOther(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		rc := newReceiver(func(_ http.ResponseWriter, request *http.Request, _ int) {
			if request.URL.Path == "/a" {
				<-request.Context().Done()
			}
		})
		r.startSender(rc)
		r.endRuns("a", 20)
		time.Sleep(3 * time.Second)
		r.endRuns("b", 2)
		time.Sleep(27 * time.Second)
		hung, _ := rc.seen("/a")
		require.Equal(t, []int{0, 11, 22}, hung)
		sound, _ := rc.seen("/b")
		require.Equal(t, []int{3, 3}, sound)
	})
}

func TestAMessageIsGivenUpADayAfterItsFirstFailure(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		givenUp := func() float64 {
			var metric dto.Metric
			require.NoError(t, metrics.Notification(storetest.Project, "a").GivenUp.Write(&metric))
			return metric.GetCounter().GetValue()
		}
		before := givenUp()
		r.endRuns("a", 1)
		time.Sleep(72 * time.Hour) // berthd is down, which does not count
		r.startSender(newReceiver(func(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusNotFound) }))
		time.Sleep(24*time.Hour - time.Second)
		r.endRuns("a", 1)
		require.Equal(t, before, givenUp())

		time.Sleep(lastBackoff)
		require.Equal(t, before+1, givenUp())
		require.True(t, r.waiting(), "the later message has its own day")
		events, err := r.store.ListEvents(t.Context(), store.EventFilter{Project: storetest.Project, Limit: 10})
		require.NoError(t, err)
		require.Len(t, events, 1)
		require.NotEmpty(t, events[0].Run)
		require.Equal(t, "Gave up notifying a after 24 hours: it answered 404 Not Found", events[0].Message)
	})
}

func TestTheMessageOfAProcessThatDiedWhileSendingIsSentAgain(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		r.endRuns("a", 1)
		d, _, err := r.store.ClaimDelivery(t.Context(), store.Backlog{Project: storetest.Project, Name: "a"}, time.Now().Add(claimFor))
		require.NoError(t, err)
		rc := newReceiver(func(http.ResponseWriter, *http.Request, int) {})
		r.startSender(rc)
		time.Sleep(time.Hour)
		seconds, ids := rc.seen("/a")
		require.Equal(t, []int{30}, seconds)
		require.Equal(t, []string{d.Message.V.ID}, ids)
	})
}

func TestAShutdownWaitsForTheReply(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		stop := r.startSender(newReceiver(func(http.ResponseWriter, *http.Request, int) { time.Sleep(2 * time.Second) }))
		r.endRuns("a", 1)
		time.Sleep(time.Second)
		stop()
		require.False(t, r.waiting())
	})
}

func TestSeveralProcessesSendEachMessageOnce(t *testing.T) {
	rc := newReceiver(func(http.ResponseWriter, *http.Request, int) {})
	server := httptest.NewServer(rc)
	t.Cleanup(server.Close)
	r := newRig(t, storetest.Postgres(t), server.URL, "a", "b")
	for range 3 {
		r.startSender(nil)
	}
	const each = 50
	r.endRuns("a", each)
	r.endRuns("b", each)
	// Sooner than the senders would look by themselves, so they have been told.
	require.Eventually(t, func() bool { return !r.waiting() }, lookEvery-10*time.Second, 20*time.Millisecond)
	for _, path := range []string{"/a", "/b"} {
		seconds, ids := rc.seen(path)
		require.Len(t, seconds, each)
		require.Len(t, ids, each)
	}
}
