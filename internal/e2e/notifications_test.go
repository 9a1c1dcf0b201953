package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// inbox receives notifications in either format.
type inbox struct {
	mu       sync.Mutex
	down     bool
	refused  []string
	received []inboxMessage
}

type inboxMessage struct {
	api.Message
	Text     string `json:"text"`
	headerID string
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	in.mu.Lock()
	defer in.mu.Unlock()
	m := inboxMessage{headerID: r.Header.Get(api.HeaderMessageID)}
	if err := json.NewDecoder(r.Body).Decode(&m); err != nil || in.down {
		in.refused = append(in.refused, m.headerID)
		http.Error(w, r.URL.String(), http.StatusServiceUnavailable)
		return
	}
	in.received = append(in.received, m)
}

func (in *inbox) setDown(down bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.down = down
}

// await returns the one message that has a text in its title, or in its body for Slack.
func (in *inbox) await(t *testing.T, text string) inboxMessage {
	t.Helper()
	var found []inboxMessage
	require.NoError(t, berthtest.Poll("a message with "+text, func() bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		for _, m := range in.received {
			if strings.Contains(m.Title+m.Text, text) {
				found = append(found, m)
			}
		}
		return len(found) > 0
	}))
	require.Len(t, found, 1)
	return found[0]
}

func TestNotifications(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	tracker, chat, routes := new(inbox), new(inbox), http.NewServeMux()
	routes.Handle("POST /tracker/"+secret, tracker)
	routes.Handle("POST /chat/"+secret, chat)
	receiver := httptest.NewServer(routes)
	t.Cleanup(receiver.Close)
	r := berthtest.Start(t, berthtest.Options{Args: []string{"--health-interval", "1s"}, ServerYML: fmt.Sprintf(`
projects:
  - name: main
    notifications:
      - {name: tracker, url: "%[1]s/tracker/%[2]s", format: json, events: [run_done, run_failed, host_unhealthy, budget]}
      - {name: chat, url: "%[1]s/chat/%[2]s", format: slack}
`, receiver.URL, secret)})
	f := newTestFleet(t, r, "lab", 1)
	r.Apply(f.config().With("health_check", countChecks))
	awaitCount := func(notification, outcome, count string) {
		line := regexp.MustCompile(fmt.Sprintf(`berth_notifications_total{notification=%q,outcome=%q,project="main"} %s\n`, notification, outcome, count))
		r.Until(line.String(), func() bool { return line.Match(r.Send(http.MethodGet, "/metrics", nil).Body) })
	}

	refused := r.Send(http.MethodPost, "runs", berthtest.Task("typo", "true").With("notify", "chta"))
	require.Equal(t, http.StatusBadRequest, refused.Status)
	require.Contains(t, string(refused.Body), "it has chat, tracker")

	broken := r.Submit(berthtest.Task("broken", "exit 3").Queued().With("notify", "chat"))
	failed := tracker.await(t, "main/broken")
	assert.Equal(t, api.EventRunFailed, failed.Event)
	assert.Equal(t, failed.ID, failed.headerID)
	assert.Equal(t, r.Run("broken").Message, failed.Detail)
	assert.Equal(t, r.URL+"/runs/"+broken.ID+"?project=main", failed.Link)
	assert.Contains(t, chat.await(t, "main/broken").Text, "<"+failed.Link+"|Run main/broken by admin failed (job_failed)>")

	r.Submit(berthtest.Task("grid", `test "$BERTH_SWEEP_INDEX" != 1`).With("sweep", berthtest.Config{"count": 3}))
	r.Submit(berthtest.Task("report", "true").With("depends_on", []string{"grid"}))
	assert.Equal(t, api.ReasonDependencyFailed, tracker.await(t, "main/report").Run.Reason)
	assert.Equal(t, &api.Sweep{Total: 3, Done: 2, Failed: 1}, tracker.await(t, "main/grid").Run.Sweep)

	// berthd is killed between a run's end and its delivery.
	tracker.setDown(true)
	r.Submit(berthtest.Task("train", "true").Queued().With("notify", "tracker"))
	awaitCount("chat", "delivered", "1")
	awaitCount("tracker", "failed", "[1-9]")
	r.Until("its warning", func() bool { return strings.Contains(r.Server.Log(), "it answered 503 Service Unavailable") })
	r.Kill()
	require.NotContains(t, r.Server.Log(), secret)
	tracker.setDown(false)
	r.Start()
	assert.Equal(t, tracker.refused[0], tracker.await(t, "Run main/train by admin is done").ID)

	f.mark(0, "sick", "the disk is not mounted")
	sick := tracker.await(t, "Host main/lab-0 is unhealthy")
	assert.Contains(t, sick.Detail, "the disk is not mounted")
	assert.Equal(t, &api.MessageHost{Fleet: "lab", Instance: "lab-0", Kind: api.DowntimeUnhealthy}, sick.Host)

	awaitCount("tracker", "delivered", "2") // since the restart
	r.Kill()
	assert.Len(t, tracker.received, 5)
	assert.Len(t, chat.received, 1)
}
