package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
)

// A workflow task that times out is run again later, perhaps on more news. SQL has the first one's report by then.
func TestAReportOutranksThatOfADiscardedTask(t *testing.T) {
	lastVersion := func(stoppedAt time.Duration) int64 {
		r := newTask(t, "retry: true")
		r.full = true
		r.stopAt(stoppedAt, api.ReasonStoppedByUser)
		r.run()
		return r.reports[len(r.reports)-1].Version
	}
	require.Greater(t, lastVersion(time.Minute+3*time.Second), lastVersion(time.Minute))
}
