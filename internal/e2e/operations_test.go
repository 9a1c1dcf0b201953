package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestMaintenanceBesideOtherFeatures(t *testing.T) {
	t.Parallel()
	onOneBerthd(t, berthtest.Start(t, berthtest.Options{Args: []string{"--health-interval", "1s", "--sweep-interval", "1s"}}), map[string]func(*testing.T, *berthtest.Rig){
		"a host is busy while files are saved from it": busyWhileFilesAreSaved,
		"a window ends on a host that is away":         windowEndsOnAHostThatIsAway,
	})
}

func busyWhileFilesAreSaved(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "saving", 1)
	gateTar(t, r, f.hosts[0], "tar-saving")
	f.applied().start(keeping(berthtest.Task("saver", "echo one >slow"), "slow"))
	f.AwaitStarts("tar-saving", 1)
	f.Until("its block to be free", func() bool { return f.busyBlocks()[0] == 0 })
	require.Equal(t, api.InstanceBusy, f.instances()[0].Status)
	f.Release("tar-saving")
	f.Reach("saver", api.RunDone)
	require.Equal(t, api.InstanceIdle, f.instances()[0].Status)
}

func windowEndsOnAHostThatIsAway(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "away", 1).applied()
	f.CLI("fleet", "drain", "away")
	f.hosts[0].Stop()
	f.awaitInstance(0, api.InstanceUnreachable)
	f.CLI("fleet", "drain", "away", "--for", "2s")
	f.Until("the window to end", func() bool { return !f.instances()[0].Drained })
	require.Equal(t, api.InstanceUnreachable, f.instances()[0].Status)
	require.NoError(t, f.hosts[0].Restart())
	f.start(berthtest.Task("away-after", "true").GPUs(1).Queued())
	f.Reach("away-after", api.RunDone)
}
