package host_test

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/dockertest"
)

// prefetchRig has a df that says how much of Docker's disk is free, since no test can choose that.
type prefetchRig struct {
	dockerRig
	registry *dockertest.Registry
}

func newPrefetchRig(t *testing.T, r dockerRig, username, password string) prefetchRig {
	p := prefetchRig{r, dockertest.StartRegistry(t, username, password)}
	require.NoError(t, r.server.Install("df", "echo 'Filesystem 1024-blocks Used Available Capacity Mounted on'; cat "+r.dir+"/disk"))
	p.disk("1000000 500000 500000 50%")
	return p
}

func (r prefetchRig) disk(figures string) {
	name := filepath.Join(r.dir, "disk")
	require.NoError(r.t, os.WriteFile(name+".new", []byte("/dev/a disk  "+figures+" /var/lib\n"), 0o600))
	require.NoError(r.t, os.Rename(name+".new", name))
}

func (r prefetchRig) prefetch(image string) host.Prefetched {
	r.t.Helper()
	outcome, err := r.Prefetch(r.ctx, image, nil)
	require.NoError(r.t, err)
	return outcome
}

// begin returns once a prefetch is downloading a new image, which the gate holds.
func (r prefetchRig) begin(ctx context.Context, name string) (image string, _ *dockertest.Gate, _ <-chan host.Prefetched) {
	gate, outcome := dockertest.NewGate(), make(chan host.Prefetched, 1)
	image = r.registry.Push(name+":1", name, gate.Hold)
	go func() {
		got, _ := r.Prefetch(ctx, image, nil)
		outcome <- got
	}()
	eventually(r.t, "the download", gate.Busy)
	return image, gate, outcome
}

func (r prefetchRig) awaitGivenUp(image string) {
	eventually(r.t, "the pull to end", func() bool { return len(commandLines("-q\x00--\x00"+image)) == 0 })
}

func (r prefetchRig) jobIn(image string) host.Job {
	job := r.job("cat /content")
	job.Container.Image = image
	return job
}

func testPrefetch(t *testing.T, docked dockerRig) {
	const password = "pass'word of the prefetch test"
	r := newPrefetchRig(t, docked, "puller", password)
	image := r.registry.Push("ahead:1", "pulled ahead", nil)
	_, err := r.Prefetch(r.ctx, image, &host.RegistryAuth{Username: "puller", Password: "wrong"})
	require.ErrorIs(t, err, host.ErrPullFailed)
	require.Regexp(t, "(?i)unauthorized", err.Error())
	for _, want := range []host.Prefetched{host.ImagePulled, host.ImagePresent} {
		outcome, err := r.Prefetch(r.ctx, image, &host.RegistryAuth{Username: "puller", Password: password})
		require.NoError(t, err)
		require.Equal(t, want, outcome)
	}
	require.Equal(t, "pulled ahead", r.output(r.jobIn(image)), "its log has no pull")
	requireNowhereIn(t, r.state, base64.StdEncoding.EncodeToString([]byte("puller:"+password)))
}

func testPrefetchOfAMovingTag(t *testing.T, docked dockerRig) {
	r := newPrefetchRig(t, docked, "", "")
	image := r.registry.Push("moving:latest", "one", nil)
	require.Equal(t, host.ImagePulled, r.prefetch(image))
	require.Equal(t, host.ImagePresent, r.prefetch(image))
	r.registry.Push("moving:latest", "two", nil)
	require.Equal(t, host.ImagePulled, r.prefetch(image))
}

func testPrefetchTakesTurns(t *testing.T, docked dockerRig) {
	r := newPrefetchRig(t, docked, "", "")
	image, _, outcome := r.begin(r.ctx, "first")
	second := r.registry.Push("second:1", "second", nil)
	require.Equal(t, host.PullBusy, r.prefetch(second))

	jobsGate := dockertest.NewGate()
	job := r.start(r.jobIn(r.registry.Push("urgent:1", "urgent", jobsGate.Hold)))
	require.Equal(t, host.PullBusy, <-outcome, "a job's pull goes first")
	r.awaitGivenUp(image)
	require.Equal(t, host.PullBusy, r.prefetch(second))
	jobsGate.Open()
	job.await("urgent").end()

	image, gate, outcome := r.begin(r.ctx, "joined")
	job = r.start(r.jobIn(image)).await("Pulling")
	gate.Open()
	require.Equal(t, host.ImagePulled, <-outcome, "a job that needs the same image joins the pull")
	job.await("Status:").end()

	ctx, cancel := context.WithCancel(r.ctx)
	image, _, _ = r.begin(ctx, "unwanted")
	cancel()
	r.awaitGivenUp(image)
	eventually(t, "the turn to be free", func() bool { return r.prefetch(second) == host.ImagePulled })
}

func testPrefetchLeavesRoom(t *testing.T, docked dockerRig) {
	r := newPrefetchRig(t, docked, "", "")
	image, gate, outcome := r.begin(r.ctx, "large")
	r.disk("1000000 900001 99999 90%")
	require.Equal(t, host.PullNoRoom, <-outcome)
	r.awaitGivenUp(image)
	gate.Open()
	require.Equal(t, host.PullNoRoom, r.prefetch(image))
	r.disk("unknown")
	require.Equal(t, host.PullNoRoom, r.prefetch(image))
	r.disk("4000000000 3940000000 60000000 99%")
	require.Equal(t, host.ImagePulled, r.prefetch(image), "a large disk needs less than a tenth")
}
