package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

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

// drainThatWaits starts `berth fleet drain --wait`, and sees that it does not return.
func (f *testFleet) drainThatWaits(args ...string) *berthtest.Process {
	f.t.Helper()
	drain := f.Spawn(f.name+"-drain", f.ClientCommand(append([]string{"fleet", "drain", "--wait", f.name}, args...)...))
	f.Until("the drain to begin", func() bool { return strings.Contains(drain.Log(), "takes no new jobs") })
	require.Never(f.t, drain.Exited, time.Second, 20*time.Millisecond)
	return drain
}

func TestMaintenanceSeesAnotherProjectsRun(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	f := newTestFleet(t, r, "shared", 2).applied()
	r.CLI("project", "create", "guests")
	r.Apply(berthtest.Config{"type": "pool", "name": "lab", "shared_login": true, "fleets": []string{"main/shared"}, "projects": []berthtest.Config{{"name": "main"}, {"name": "guests"}}})
	guest := r.User(r.Token)
	guest.Project = "guests"
	guest.Submit(r.HoldTask("guest").GPUs(1).Queued())
	r.AwaitStarts("guest", 1)
	drain := f.drainThatWaits("shared-0", "--gpu", "0")

	require.NoError(t, f.hosts[0].SetGPUs(4, false))
	r.API(http.MethodPost, "fleets/shared/trust", api.InstanceRequest{Instance: "shared-0"}, nil) // which inspects it again
	r.Until("its inspection", func() bool { return f.instances()[0].Status != api.InstanceProvisioning })
	require.Len(t, f.instances()[0].Blocks, 2)
	require.Contains(t, f.instances()[0].Message, "cannot take effect until its runs have ended")
	r.Release("guest")
	guest.Reach("guest", api.RunDone)
	r.Until("the drain to end", drain.Exited)
}

func busyWhileFilesAreSaved(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "saving", 1)
	gateTar(t, r, f.hosts[0], "tar-saving")
	f.applied().start(keeping(berthtest.Task("saver", "echo one >slow"), "slow"))
	f.AwaitStarts("tar-saving", 1)
	f.Until("its block to be free", func() bool { return f.busyBlocks()[0] == 0 })
	require.Equal(t, api.InstanceBusy, f.instances()[0].Status)
	drain := f.drainThatWaits()
	f.Release("tar-saving")
	f.Until("the drain to end", drain.Exited)
	require.Equal(t, map[string]string{"slow": "one\n"}, keptFiles(t, r, "saver"))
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
