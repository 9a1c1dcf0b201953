package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// newDockedFleet has one host of one block, with a daemon of its own and a disk that is half empty whatever this machine's is.
func newDockedFleet(t *testing.T) (*testFleet, *dockertest.Daemon) {
	docker := dockertest.Start(t, dockertest.Config{})
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "docked")
	f.hosts = append(f.hosts, sshtest.Start(t, sshtest.Config{Env: []string{docker.Env}}))
	require.NoError(t, f.hosts[0].Install("df", "echo Filesystem; echo '/dev/vda 200000000 100000000 100000000 50% /'"))
	f.Apply(f.config().With("blocks", 1))
	return f, docker
}

func phaseNames(run api.Run) (names []api.PhaseName) {
	for _, job := range run.Jobs {
		for _, phase := range job.Phases {
			names = append(names, phase.Name)
		}
	}
	return names
}

func (f *testFleet) awaitEvent(run, text string) {
	f.t.Helper()
	f.Until("the event "+text, func() bool { return strings.Contains(f.CLI("event", "--run", run), text) })
}

func TestImagesArePulledAheadInTheOrderOfTheQueue(t *testing.T) {
	t.Parallel()
	f, _ := newDockedFleet(t)
	registry, gate := dockertest.StartRegistry(t, "", ""), dockertest.NewGate()
	inImage := func(name, image string) berthtest.Config {
		return berthtest.Task(name, "cat /content").With("image", image).Queued()
	}

	f.Submit(inImage("cold", registry.Push("cold:1", "cold", gate.Hold)).With("commands", []string{f.Gate("cold")}).With("volumes", []string{f.Path() + ":" + f.Path()}))
	f.Until("the pull to show", func() bool {
		jobs := f.Run("cold").Jobs
		return len(jobs) > 0 && len(jobs[0].Phases) == 3 && !jobs[0].Phases[1].Since.IsZero()
	})
	require.Regexp(t, `queue \S+, pull \S+ so far, start`, f.CLI("ps", "-v"))
	gate.Open()
	require.Equal(t, []api.PhaseName{api.PhaseQueue, api.PhasePull, api.PhaseStart}, phaseNames(f.Reach("cold", api.RunRunning)))

	f.Submit(inImage("stalled", registry.StalledImage))
	f.Submit(inImage("misspelt", registry.Address+"/absent:1"))
	f.Submit(inImage("warm", registry.Push("warm:1", "warm", nil)))
	f.awaitWhy("warm", "busy")
	f.CLI("stop", "-y", "stalled")
	f.awaitEvent("misspelt", "Its image was not pulled ahead on docked-0, as the pull failed")
	f.awaitEvent("warm", "Its image was pulled ahead on docked-0")
	f.Until("why to know of it", func() bool {
		return strings.Contains(f.awaitWhy("warm", "busy").Message, "Its image is already on docked-0.")
	})
	require.Equal(t, api.RunPending, f.Run("warm").Status)

	require.NoError(t, f.OpenGate("cold"))
	require.Equal(t, []api.PhaseName{api.PhaseQueue, api.PhaseStart}, phaseNames(f.Reach("warm", api.RunDone)))
	require.Equal(t, "warm", f.Logs("warm"))
	require.Equal(t, api.RunFailed, f.Run("misspelt").Status, "the order stays")
}

func TestAPrivateImageIsPulledAheadOnlyOnAHostOfItsProjectAlone(t *testing.T) {
	t.Parallel()
	f, docker := newDockedFleet(t)
	private, public := dockertest.StartRegistry(t, "puller", "the password"), dockertest.StartRegistry(t, "", "")
	require.Zero(t, cliTyped(f.Rig, "the password", "secret", "set", "REGISTRY").Code)
	submitPrivate := func(name string, delay func(*http.Request)) string {
		image := private.Push(name+":1", name, delay)
		f.Submit(berthtest.Task(name, "true").With("image", image).Queued().
			With("registry_auth", berthtest.Config{"username": "puller", "password": "${{ secrets.REGISTRY }}"}))
		return image
	}
	f.Hold("holder")
	submitPrivate("own", nil)
	f.awaitEvent("own", "Its image was pulled ahead")
	var underWay atomic.Bool
	givenUp := submitPrivate("under-way", func(request *http.Request) {
		underWay.Store(true)
		<-request.Context().Done()
	})
	f.Until("its pull to begin", underWay.Load)

	f.CLI("project", "create", "guests")
	f.Apply(berthtest.Config{"type": "pool", "name": "lab", "shared_login": true, "fleets": []string{"main/docked"}, "projects": []berthtest.Config{{"name": "main"}, {"name": "guests"}}})
	keptOff := submitPrivate("shared", nil)
	f.awaitWhy("shared", "busy")
	f.Submit(berthtest.Task("public", "true").With("image", public.Push("public:1", "public", nil)).Queued())
	f.awaitEvent("public", "Its image was pulled ahead") // a host takes images in the order of the queue
	for _, image := range []string{givenUp, keptOff} {
		_, err := docker.Docker("image", "inspect", image)
		require.Error(t, err, image)
	}
}
