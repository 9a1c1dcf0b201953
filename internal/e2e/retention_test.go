package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestRetentionDeletesOldFinishedRunsAndNoOthers(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.Submit(berthtest.Task("old", "echo gone"))
	old := r.Reach("old", api.RunDone)
	active := r.Hold("active")
	r.AwaitStarts("active", 1)
	r.Until("both runs to be over a second old", func() bool {
		return time.Since(old.FinishedAt) > time.Second && time.Since(active.SubmittedAt) > time.Second
	})

	r.Options.Args = []string{"--retention", "1s"} // berthd looks at its start, and then each hour
	r.Restart()
	r.Until("the old run to go", func() bool { return r.Send(http.MethodGet, "runs/"+old.ID, nil).Status == http.StatusNotFound })
	require.Equal(t, http.StatusNotFound, r.Send(http.MethodGet, "runs/"+old.ID+"/logs", nil).Status)

	r.Release("active")
	r.Reach("active", api.RunDone)
	require.Equal(t, "held\nreleased\n", r.Logs("active"))
}
