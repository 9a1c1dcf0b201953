package browser

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestPagesSayWhatIsSo(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, Args: []string{"--log-limit", "1MB"}})
	browser := signedInWindow(t, r)

	t.Run("a secret that is typed with Enter is masked, and a short one is flagged", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		for name, value := range map[string]string{"W": "a-token\n", "PIN": "123"} {
			w.open("/secrets")
			w.fill("#secret", name)
			w.fill("#value", value)
			w.follow("#set-secret button")
		}
		w.see("#secret-PIN", "too short to be masked")
		r.Submit(berthtest.Task("echo", `echo --key $W ${#W}`).With("env", []string{"W=${{ secrets.W }}"}).Queued())
		r.Reach("echo", api.RunDone)
		require.Equal(t, "--key ******* 7\n", r.Logs("echo"))
	})

	t.Run("each line of a secret is masked", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		w.open("/secrets")
		w.fill("#secret", "PEM")
		w.fill("#value", "first-line\nsecond-line\n")
		w.follow("#set-secret button")
		w.fitsAPhone("secrets")
		r.Submit(berthtest.Task("lines", `echo "$PEM" | tac | xargs`).With("env", []string{"PEM=${{ secrets.PEM }}"}).Queued())
		r.Reach("lines", api.RunDone)
		w.open("/runs/lines")
		w.lists(".log-screen div", "*********** **********")
	})

	t.Run("a duration leaves out the backoff", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("flaky", "false").With("retry", berthtest.Config{"on_events": "error,no-capacity", "max_attempts": 3}))
		run := r.Reach("flaky", api.RunFailed)
		require.Greater(t, run.FinishedAt.Sub(run.StartedAt).Seconds(), run.RanSeconds+1)
		shown := fmt.Sprintf("%ds", int(run.RanSeconds))
		w.open("/runs/flaky")
		w.see("#run-facts", "\n"+shown+"\n")
		w.open("/")
		w.lists("#run-"+run.ID+" td:nth-child(6)", shown)
	})

	t.Run("a token's last use is the last", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		var token api.Token
		r.API(http.MethodPost, "/api/v1/users/admin/tokens", api.TokenRequest{Name: "script"}, &token)
		usedAt := jsElement("#token-" + token.ID + " td:nth-child(4) time")
		w.open("/tokens")
		w.await("!" + usedAt)
		for range 2 { // a token's first use is always recorded, so it takes a second to show that later ones are
			since := time.Now().UnixMilli()
			r.Until("the page to show a newer use", func() bool {
				berthtest.Get[api.Whoami](r.User(token.Token), "/api/v1/whoami")
				w.open("/tokens")
				return inPage[bool](w, fmt.Sprintf("Date.parse(%s?.dateTime) >= %d - 1000", usedAt, since))
			})
			time.Sleep(2 * time.Second) // the page gives whole seconds
		}
	})

	t.Run("a log past the limit is not said to be whole", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("noisy", "seq 600000").Queued())
		r.Reach("noisy", api.RunDone)
		w.open("/runs/noisy")
		w.see(".log-screen", "600000")
		w.see(".log-cut", "The download lacks")
	})

	t.Run("a run that would be refused does not start now", func(t *testing.T) {
		w := browser.in(t)
		w.open("/runs/new")
		w.see("#plan", "Starts now")
		w.fill("#field-env", "A=${{ secrets.ABSENT }}")
		w.see("#plan", "It would be refused")
		require.NotContains(t, inPage[string](w, jsElement("#plan")+".innerText"), "Starts now")
	})
}
