package browser

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestBrowserKnowsWhoseRunItIs(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Apply(berthtest.SSHFleet("lab", sshtest.Start(t, sshtest.Config{})))
	owner := r.AddMember("user-1", api.RoleUser)
	first := owner.Submit(berthtest.Task("private", `echo "$KEY"`, r.Gate("private")).With("env", []string{"KEY=hidden-value"}))
	r.Reach("private", api.RunRunning)
	admin := signedInWindow(t, r)

	t.Run("someone else is told whose run it is, and what to fill in", func(t *testing.T) {
		w := admin.in(t)
		w.open("/runs/private")
		w.follow("#resubmit")
		w.see("#source", "only for user-1, so fill in KEY")
		w.fitsAPhone("resubmit-other")
		w.fill("#field-name", "private")
		w.fill("#field-env", "KEY=mine")
		w.see("#plan", "user-1's")
	})

	t.Run("a run says who changed its priority and who stopped it", func(t *testing.T) {
		w, r := admin.in(t), r.For(t)
		w.open("/runs/private")
		w.fill("#priority", "90")
		w.follow("#priority")
		w.see("#events", "Priority set to 90 by admin")
		r.API(http.MethodPost, "runs/private/stop", nil, nil)
		w.see("#run-status", "terminated")
		w.see("#run-message", "At the request of admin")
	})

	t.Run("its owner resubmits it without typing anything", func(t *testing.T) {
		w, r := admin.in(t), r.For(t)
		r.Release("private")
		w.press("#account summary")
		w.follow("#sign-out button")
		w.open("/runs/private")
		w.signIn(owner.Token)
		w.follow("#resubmit")
		w.see("#source", "carry over unless you type others: KEY")
		w.holds("#field-priority", "90")
		require.NotContains(t, inPage[string](w, "document.documentElement.outerHTML"), "hidden-value")
		w.fitsAPhone("resubmit-own")
		w.fill("#field-name", "again")
		w.follow("#submit-run")
		again := r.Reach("again", api.RunDone)
		require.NotEqual(t, first.ID, again.ID)
		require.Equal(t, 90, again.Priority)
		require.Equal(t, "hidden-value\n", r.Logs("again"))
	})
}
