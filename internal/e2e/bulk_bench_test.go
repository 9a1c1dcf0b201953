package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// BenchmarkBulk times one request that stops 2,000 waiting runs, and one that deletes them.
func BenchmarkBulk(b *testing.B) {
	const runs = 2000
	r := berthtest.Start(b, berthtest.Options{LocalBlocks: 1})
	r.Submit(r.HoldTask("holder"))
	r.Reach("holder", api.RunRunning)
	awaitNone := func(status string) {
		r.Until("no run "+status, func() bool {
			return len(berthtest.Get[api.Page[api.Run]](r, "runs?limit=1&glob=many-*&status="+status).Items) == 0
		})
	}
	change := func(action api.BulkAction) {
		var outcomes api.List[api.BulkOutcome]
		began := time.Now()
		r.API(http.MethodPost, "bulk", api.BulkRequest{Action: action, Select: api.Selector{Glob: "many-*"}}, &outcomes)
		b.ReportMetric(time.Since(began).Seconds(), "s/"+string(action))
		require.Len(b, outcomes.Items, runs)
		require.False(b, slices.ContainsFunc(outcomes.Items, func(o api.BulkOutcome) bool { return o.Error != "" }))
	}
	for b.Loop() {
		for i := range runs {
			r.Submit(berthtest.Task(fmt.Sprint("many-", i), "true").Queued())
		}
		awaitNone("submitted")
		change(api.BulkStop)
		awaitNone("active")
		change(api.BulkDelete)
	}
}
