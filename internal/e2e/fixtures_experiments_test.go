package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

// firstRelease had none of the features that this file records.
const firstRelease = "v0.1.0"

// loudCommand prints loudLog at once, so that on SQLite it is kept in a file.
const loudCommand = "yes loud | head -c 300000"

var loudLog = strings.Repeat("loud\n", 60_000)

// leaveKeptFiles adds to a data folder a policy, and a finished run with outputs and a large log.
func leaveKeptFiles(r *berthtest.Rig) {
	r.Apply(berthtest.Config{"type": "policy", "fair_share": true})
	r.Submit(berthtest.Task("kept", loudCommand, "echo weights >model").With("outputs", []string{"model"}))
	r.Reach("kept", api.RunDone)
}

// leaveExperiments adds a sweep that waits, and a run that depends on it.
func leaveExperiments(r *berthtest.Rig) {
	r.Submit(berthtest.Task("points", `grep -q weights "$BERTH_INPUTS/kept/model"`).With("inputs", []string{"kept"}).With("sweep", berthtest.Config{"count": 2}))
	r.Submit(berthtest.Task("dependent", "true").With("depends_on", "points"))
	r.Reach("points", api.RunPending)
	r.Reach("dependent", api.RunPending)
}

func carryExperimentsOn(t *testing.T, r *berthtest.Rig) {
	require.True(t, r.Logs("kept") == loudLog, "the large log has changed")
	r.Reach("dependent", api.RunDone)
	require.Equal(t, &api.Sweep{Total: 2, Done: 2}, r.Run("points").Sweep)
}

func playExperiments(f *testFleet) {
	f.start(berthtest.Task("sweep", "echo $BERTH_ATTEMPT >model", `[ $BERTH_RUN_NAME != sweep_1 ] || [ $BERTH_ATTEMPT = 2 ]`).GPUs(1).With("retry", true).
		With("sweep", berthtest.Config{"count": 4}).With("outputs", []string{"model"}))
	f.start(berthtest.Task("dependent", "true").With("inputs", []string{"sweep"}))
	f.Reach("dependent", api.RunDone)
	f.start(berthtest.Task("failing", "false").GPUs(1).With("sweep", berthtest.Config{"count": 9, "max_running": 1, "max_failures": 1}))
	f.start(berthtest.Task("time-limit", `[ $BERTH_ATTEMPT = 2 ] || sleep 600`).GPUs(1).With("max_duration", "2s").
		With("retry", berthtest.Config{"on_events": []string{"no-capacity", "time-limit"}}))
	f.start(berthtest.Task("held", "true").GPUs(8).Queued())
	f.CLI("hold", "held")
	f.CLI("release", "held")
	f.CLI("stop", "-y", "--wait", "held")
	f.Reach("failing", api.RunFailed)
	f.Reach("time-limit", api.RunDone)
	f.Apply(berthtest.Config{"type": "policy", "fair_share": true})
}

func playScaling(t *testing.T, f *testFleet) {
	f.Submit(scaledSite(t, f.Rig, "scaled", "0..2", berthtest.Config{"metric": "rps", "target": 1}).GPUs(1))
	awaitIdle(f.Rig, "scaled")
	askSite(f.Rig, "GET", sitePath("scaled"), nil)
	awaitIdle(f.Rig, "scaled")
	f.CLI("stop", "-y", "--wait", "scaled")
}

// playLargeGang has enough ranks for them to share an activity. One of them fails once.
func playLargeGang(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "wide", slices.Repeat([]int{1}, 21)...).applied()
	f.start(berthtest.Task("large-gang", `[ $BERTH_ATTEMPT = 2 ] || { [ $BERTH_NODE_RANK != 3 ] && sleep 600; }`).GPUs(1).With("nodes", 21).
		With("fleets", []string{"wide"}).With("max_duration", "1h").With("retry", true))
	f.Reach("large-gang", api.RunDone)
	f.CLI("fleet", "delete", "-y", "wide")
}

// playVolume has a server of its own, whose cloud is a stand-in.
func playVolume(t *testing.T) *berthtest.Rig {
	provider := cloudtest.Start(t, cloud.RunPod, cloudtest.Options{})
	r := berthtest.Start(t, berthtest.Options{ServerYML: serverYML(t, map[string][]cloud.Config{"main": {provider.Config()}})})
	r.Apply(berthtest.Config{"type": "volume", "name": "data", "backend": provider.Type, "region": provider.Region(), "size": "10GB"})
	r.Until("the volume", func() bool { return berthtest.Get[api.Volume](r, "volumes/data").Status == api.VolumeActive })
	r.CLI("volume", "delete", "-y", "data")
	r.Until("the volume to go", func() bool { return len(provider.Volumes()) == 0 })
	return r
}
