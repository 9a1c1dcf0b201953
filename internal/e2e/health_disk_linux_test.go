package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestAFullDiskIsNamedUnlessTheJobFilledIt(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, withoutPeriodicChecks)
	f := newTestFleet(t, r, "cramped", 1)
	disk := mountSmallDisk(t, filepath.Join(f.hosts[0].Home, ".berth"), 4)
	r.Start()
	f.applied()

	// The first is refused when its blocks are claimed, and the second when it starts. Neither retries anything.
	for _, name := range []string{"first", "second"} {
		disk.whileFull(t, func() {
			f.start(berthtest.Task(name, "true"))
			require.Contains(t, f.awaitHealth(0, api.Unhealthy).Message, "is full")
			f.awaitWhy(name, "unavailable")
		})
		f.applied().Reach(name, api.RunDone)
	}
	require.NotContains(t, f.CLI("event", "--fleet", "cramped"), "nreachable")

	f.start(berthtest.Task("glutton", "cat /dev/zero >filler").With("retry", "no-capacity"))
	require.Equal(t, api.ReasonJobFailed, f.Reach("glutton", api.RunFailed).Reason)
	require.Equal(t, api.Healthy, f.instances()[0].Health.Status)
}
