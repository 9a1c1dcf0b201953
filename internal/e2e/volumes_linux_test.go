package e2e

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/disktest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
)

// volumeTenant is a project whose cloud's disks are loop devices, which its machines really format and mount.
type volumeTenant struct {
	tenant
	*diskShelf
}

// diskShelf has the device behind each of a cloud's disks.
type diskShelf struct {
	mu      sync.Mutex
	byID    map[string]*disktest.Disk
	unused  []*disktest.Disk
	yanking bool
}

func (s *diskShelf) disk(id string) *disktest.Disk {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID[id] == nil {
		s.byID[id], s.unused = s.unused[0], s.unused[1:]
	}
	return s.byID[id]
}

// expectYank says that the next disk to leave its machine does so because the machine has died.
func (s *diskShelf) expectYank(expected bool) (was bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, s.yanking = s.yanking, expected
	return was
}

type volumeScenario struct {
	provider cloud.Type
	disks    int
	play     func(*testing.T, volumeTenant)
}

// startVolumeTenants fails the test if a disk is ever taken from a machine that still has it mounted.
func startVolumeTenants(t *testing.T, scenarios map[string]volumeScenario) (*berthtest.Rig, func(*testing.T, string) volumeTenant) {
	disktest.Need(t)
	docker := dockertest.Start(t, dockertest.Config{})
	clouds, shelves, backends := map[string]*cloudtest.Cloud{}, map[string]*diskShelf{}, map[string][]cloud.Config{}
	for name, s := range scenarios {
		shelf := &diskShelf{byID: map[string]*disktest.Disk{}}
		options := cloudtest.Options{SSH: true, Env: []string{docker.Env}}
		if s.provider == cloud.AWS {
			options.Offers = []cloudtest.Offer{{Number: 1, Price: 1}}
			options.OnAttach = func(v cloudtest.Volume, m cloudtest.Machine, _ string) {
				assert.NoError(t, shelf.disk(v.ID).Plug(m.Host, v.Serial))
			}
			options.OnDetach = func(v cloudtest.Volume, m cloudtest.Machine, _ string) {
				if shelf.expectYank(false) {
					shelf.disk(v.ID).Unmount()
				}
				assert.Empty(t, shelf.disk(v.ID).Mounts(), "%s was detached while it was mounted", v.ID)
				assert.NoError(t, disktest.Unplug(m.Host, v.Serial))
			}
		}
		clouds[name], shelves[name] = cloudtest.Start(t, s.provider, options), shelf
		for range s.disks {
			shelf.unused = append(shelf.unused, disktest.New(t))
		}
		backends[name] = []cloud.Config{clouds[name].Config()}
	}
	r := berthtest.Start(t, berthtest.Options{ServerYML: serverYML(t, backends), Args: []string{"--sweep-interval", "2s", "--lost-after", "30s"}})
	return r, func(t *testing.T, name string) volumeTenant {
		p := tenantOf(t, r, name)
		p.cloud = clouds[name]
		return volumeTenant{p, shelves[name]}
	}
}

func (p volumeTenant) config(name string) berthtest.Config {
	return berthtest.Config{"type": "volume", "name": name, "backend": p.cloud.Type, "region": p.cloud.Region(), "size": "10GB"}
}

// apply is Apply with a file of the project's own.
func (p volumeTenant) apply(config berthtest.Config, flags ...string) string {
	p.t.Helper()
	text, err := json.Marshal(config)
	require.NoError(p.t, err)
	return p.CLI(append([]string{"apply", "-y", "-f", p.Write(p.own("config.yml"), string(text))}, flags...)...)
}

func (p volumeTenant) volume(name string) api.Volume {
	return berthtest.Get[api.Volume](p.Rig, "volumes/"+name)
}

// mounting is a task in a container that has a volume at /data, and sees the gates.
func (p volumeTenant) mounting(volume, name string, commands ...string) berthtest.Config {
	return berthtest.Task(cmp.Or(name, "task"), commands...).With("image", dockertest.Image).With("volumes", []string{volume + ":/data", p.Dir + ":" + p.Dir})
}

func (p volumeTenant) output(task berthtest.Config) string {
	p.t.Helper()
	run := p.Submit(task)
	p.Reach(run.ID, api.RunDone)
	return p.Logs(run.ID)
}

func (p volumeTenant) awaitVolume(name string, status api.VolumeStatus, words string) {
	p.t.Helper()
	var v api.Volume
	err := berthtest.Poll("a volume that is "+string(status), func() bool {
		v = p.volume(name)
		return v.Status == status && strings.Contains(v.Message, words)
	})
	require.NoError(p.t, err, "%+v", v)
}

func (p volumeTenant) awaitDetached(name string) {
	p.t.Helper()
	p.Until("the detachment", func() bool { return p.volume(name).Attachment == "" })
}

func (p volumeTenant) awaitNoVolumes() {
	p.t.Helper()
	p.Until("the volumes to go", func() bool { return len(berthtest.Get[api.List[api.Volume]](p.Rig, "volumes").Items) == 0 })
}

// requireNoLeak checks that the provider made so many volumes, has none left, and tore none from a machine.
func (p volumeTenant) requireNoLeak(made int) {
	p.t.Helper()
	require.Empty(p.t, p.cloud.Volumes())
	require.Len(p.t, p.cloud.VolumeHistory(), made)
	for _, v := range p.cloud.VolumeHistory() {
		require.Zero(p.t, v.Forced)
	}
}

var volumeOps = []cloudtest.Op{cloudtest.CreateVolume, cloudtest.GetVolume, cloudtest.ListVolumes, cloudtest.Attach, cloudtest.Detach, cloudtest.DeleteVolume}

// They share a test because a machine has only so many loop devices.
func TestVolumes(t *testing.T) {
	t.Parallel()
	scenarios := map[string]volumeScenario{
		"disk":     {cloud.AWS, 1, aDiskServesOneRunAfterAnother},
		"faults":   {cloud.AWS, 1, everyStepOfADiskFails},
		"existing": {cloud.AWS, 1, anExistingDiskIsNeitherFormattedNorDeleted},
		"gang":     {cloud.AWS, 2, eachRankHasItsDisk},
		"network":  {cloud.RunPod, 0, podsShareANetworkVolume},
		"pods":     {cloud.RunPod, 0, aPodServesOnlyRunsThatMountItsVolumeThere},
	}
	t.Run("used", func(t *testing.T) {
		_, open := startVolumeTenants(t, scenarios)
		sideBySide(t, scenarios, func(t *testing.T, name string, s volumeScenario) { s.play(t, open(t, name)) })
	})
	t.Run("killed", berthdIsKilledAtEachStepOfADisk)
}

func aDiskServesOneRunAfterAnother(t *testing.T, p volumeTenant) {
	p.applyFleet(cloudFleet("0..3"))
	require.Contains(t, string(p.Send(http.MethodPost, "runs", p.mounting("data", "early", "true")).Body), "has no volume data")
	require.Contains(t, p.apply(p.config("data").With("availability_zone", "us-east-1b")), "active")
	require.Contains(t, p.apply(p.config("data").With("availability_zone", "us-east-1b")), "unchanged")
	require.Equal(t, http.StatusConflict, p.Send(http.MethodPost, "volumes", p.config("data")).Status)

	p.Submit(p.mounting("data", "first", "echo one >/data/log", p.Gate(p.own("first"))).With("working_dir", "/data").With("outputs", []string{"log"}))
	p.Reach("first", api.RunRunning)
	p.Submit(p.mounting("data", "second", "cp /data/log /data/copy", "echo two >>/data/copy", "mv -f /data/copy /data/log").With("user", "guest"))
	require.Equal(t, []string{"first"}, p.awaitWhy("second", "volume_in_use", "Volume data is in use").BlockingRuns)
	require.Len(t, p.cloud.History(), 1, "nothing is rented for a run that waits")
	require.Regexp(t, `data +active +aws +us-east-1b +10GB +\$\S+ a month +cloud-0 +first`, p.CLI("volume"))
	require.Contains(t, p.TryCLI("volume", "delete", "data", "-y").Stderr, "stop first, second first")
	p.Release(p.own("first"))
	p.Reach("second", api.RunDone)
	require.Equal(t, "one\n", string(p.Send(http.MethodGet, "runs/first/outputs/log", nil).Body))
	p.awaitReturned(1)

	// A container outlives a stand-in machine, so this one ends by itself once the machine has been taken.
	p.Submit(p.mounting("data", "third", `[ "$BERTH_ATTEMPT" = 1 ] || exec cat /data/log`, "echo three >>/data/log; sync; echo written", p.Gate(p.own("third"))).With("retry", true))
	p.Reach("third", api.RunRunning)
	p.Until("the write", func() bool { return strings.Contains(p.Logs("third"), "written") })
	p.expectYank(true)
	p.cloud.Reclaim(p.cloud.Machines()[0].ID)
	p.Until("the next machine", func() bool { return len(p.cloud.History()) == 3 })
	require.NoError(t, p.OpenGate(p.own("third")))
	require.Equal(t, 2, p.Reach("third", api.RunDone).Attempt)
	require.Equal(t, "one\ntwo\nthree\n", p.Logs("third"))

	service := p.mounting("data", "server", "sleep 600").With("type", "service").With("port", 8123).With("retry", "no-capacity").With("creation_policy", "reuse")
	require.Contains(t, string(p.Send(http.MethodPost, "runs", service.With("replicas", 2)).Body), "one replica at a time")
	p.awaitReturned(3)
	p.Submit(service)
	require.Equal(t, http.StatusConflict, p.Send(http.MethodPut, "runs/server", service.With("port", 8124)).Status, "its next replica would wait for it for ever")
	p.stop("server")
	p.Reach("server", api.RunTerminated)

	require.Contains(t, p.CLI("volume", "delete", "data", "-y"), "Deleted")
	p.requireNoLeak(1)
	cost := p.cost(api.CostByRun)
	require.Positive(t, cost.VolumeDollars)
	require.Equal(t, []api.VolumeCost{{Project: p.Project, Name: "data", Dollars: cost.VolumeDollars}}, cost.Volumes)
	require.InDelta(t, cost.Used.Dollars+cost.Idle.Dollars+cost.VolumeDollars, cost.Total.Dollars, 1e-12)
}

func everyStepOfADiskFails(t *testing.T, p volumeTenant) {
	p.applyFleet(cloudFleet("0..1").With("idle_duration", "1h"))
	faults := []cloudtest.Fault{cloudtest.LoseReply, cloudtest.Drop, cloudtest.EmptyReply}
	for _, fault := range faults {
		strike := func() {
			p.cloud.Heal()
			for _, op := range volumeOps {
				p.cloud.Fail(op, fault)
			}
		}
		strike()
		p.apply(p.config("data"))
		device := p.disk(p.volume("data").VolumeID)
		strike()
		p.output(p.mounting("data", "", "echo "+string(fault)+" >>/data/log"))
		p.awaitDetached("data")
		require.Equal(t, string(fault)+"\n", p.output(p.mounting("data", "", "cat /data/log")))
		strike()
		p.CLI("volume", "delete", "data", "-y")
		require.Empty(t, p.cloud.Volumes())
		device.WriteAt(make([]byte, disktest.Size), 0)
		p.mu.Lock()
		p.unused = append(p.unused, device)
		p.mu.Unlock()
	}
	p.cloud.Heal()
	p.cloud.Fail(cloudtest.CreateVolume, cloudtest.OverQuota)
	p.API(http.MethodPost, "volumes", p.config("data"), nil)
	p.awaitVolume("data", api.VolumeFailed, "aws: ")
	p.apply(p.config("data"))

	device := p.disk(p.volume("data").VolumeID)
	device.WriteAt([]byte("written by someone else"), 0)
	before := device.Hash()
	p.Submit(p.mounting("data", "raw", "true"))
	require.Contains(t, p.Reach("raw", api.RunFailed).Message, "it has no file system")
	p.awaitDetached("data")
	require.Equal(t, before, device.Hash())

	p.cloud.Fail(cloudtest.Attach, cloudtest.BadKey)
	p.Submit(p.mounting("data", "refused", "true"))
	require.Contains(t, p.Reach("refused", api.RunFailed).Message, "volume data could not be attached: aws: ")
	p.cloud.FailAlways(cloudtest.Attach, cloudtest.ServerError)
	p.Submit(p.mounting("data", "stopped", "true"))
	p.awaitWhy("stopped", api.WhyAttaching, "Berth keeps trying")
	p.stop("stopped")
	p.Reach("stopped", api.RunTerminated)

	p.cloud.FailAlways(cloudtest.DeleteVolume, cloudtest.ServerError)
	p.CLI("volume", "delete", "data", "-y", "-d")
	p.awaitVolume("data", api.VolumeDeleting, "may still be billed")
	p.cloud.Heal()
	p.awaitNoVolumes()
	p.requireNoLeak(len(faults) + 1)
}

func anExistingDiskIsNeitherFormattedNorDeleted(t *testing.T, p volumeTenant) {
	p.applyFleet(cloudFleet("0..2").With("idle_duration", "1h"))
	id := p.cloud.PlantVolume(cloudtest.Volume{Name: "theirs"})
	existing := p.config("data").With("volume_id", id)
	p.apply(existing)
	for words, config := range map[string]berthtest.Config{"has a name in Berth already": existing, "has no volume": existing.With("volume_id", "vol-0000000000000000f")} {
		p.API(http.MethodPost, "volumes", config.With("name", "other"), nil)
		p.awaitVolume("other", api.VolumeFailed, words)
	}
	p.CLI("volume", "delete", "other", "-y")

	before := p.disk(id).Hash()
	p.Submit(p.mounting("data", "bare", "true"))
	require.Contains(t, p.Reach("bare", api.RunFailed).Message, "it has no file system")
	p.awaitDetached("data")
	require.Equal(t, before, p.disk(id).Hash())
	p.disk(id).Format(map[string]string{"weights": "precious\n"})
	p.apply(p.mounting("data", "upload", "true").With("files", []string{p.Write("notes", "uploaded\n") + ":/data/notes"}), "-d")
	p.Reach("upload", api.RunDone)
	p.awaitDetached("data")
	require.Equal(t, "precious\nuploaded\n", p.output(p.mounting("data", "", "cat /data/weights /data/notes")))

	// An attach that was given up may take effect late, and leave the disk on a machine that Berth's records do not name.
	p.awaitDetached("data")
	market, err := cloud.NewMarket(map[string][]cloud.Config{p.Project: {p.cloud.Config()}}, cloud.Options{})
	require.NoError(t, err)
	ref := cloud.VolumeRef{Project: p.Project, Backend: "aws", Ref: backend.Ref{ID: id, Region: p.cloud.Region()}}
	_, err = market.AttachVolume(t.Context(), ref, p.cloud.Machines()[0].ID)
	require.NoError(t, err)
	p.Submit(p.mounting("data", "busy", p.Gate(p.own("busy"))).With("exclude_instances", []string{"cloud-0"}))
	p.Reach("busy", api.RunRunning)
	open, err := os.Open(p.disk(id).Mounts()[0])
	require.NoError(t, err)
	p.Release(p.own("busy"))
	p.awaitVolume("data", api.VolumeActive, "has yet to unmount it")
	require.Len(t, p.cloud.Volumes()[0].Machines, 1)
	require.NoError(t, open.Close())
	p.Reach("busy", api.RunDone)

	require.Contains(t, p.CLI("volume", "delete", "data", "-y"), "It stays at aws")
	require.Len(t, p.cloud.Volumes(), 1)
	require.Empty(t, p.cloud.Volumes()[0].Machines)
	require.Zero(t, p.cloud.Calls(cloudtest.DeleteVolume))
	require.Empty(t, p.cost(api.CostByRun).Volumes)
}

func eachRankHasItsDisk(t *testing.T, p volumeTenant) {
	p.applyFleet(cloudFleet("0..2").With("placement", "cluster"))
	p.apply(p.config("part-0"))
	p.apply(p.config("part-0"), "-n", "part-1")
	require.Contains(t, string(p.Send(http.MethodPost, "runs", p.mounting("part-0", "", "true").With("nodes", 2)).Body), "give each node its own")
	p.output(p.mounting("part-${{ dstack.node_rank }}", "", "echo $DSTACK_NODE_RANK >/data/rank").With("nodes", 2))
	require.Equal(t, "0\n1\n", p.output(p.mounting("part-0", "", "cat /a/rank /b/rank").With("volumes", []string{"part-0:/a", "part-1:/b"})))
}

func podsShareANetworkVolume(t *testing.T, p volumeTenant) {
	p.applyFleet(cloudFleet("0..2").With("idle_duration", "1h"))
	p.apply(p.config("data"))
	for _, name := range []string{"first", "second"} {
		p.Submit(p.hold(name).With("volumes", []string{"data:/data"}).With("idle_duration", "1h"))
		p.running(name)
	}
	require.Len(t, p.cloud.Volumes()[0].Machines, 2)
	require.Contains(t, p.cloud.Machines()[0].Request, `"/data"`)
	require.Equal(t, []string{p.own("first"), p.own("second")}, p.volume("data").Runs)
	require.Contains(t, p.apply(p.config("data").With("auto_cleanup_duration", "1s")), "auto_cleanup_duration changes")
	p.finish("first")
	require.Nil(t, p.volume("data").CleanupAt)
	p.finish("second")
	p.awaitNoVolumes()
	p.requireNoLeak(1)
	p.awaitReturned(2)
}

func aPodServesOnlyRunsThatMountItsVolumeThere(t *testing.T, p volumeTenant) {
	p.applyFleet(cloudFleet("0..4").With("idle_duration", "1h"))
	p.apply(p.config("data"))
	p.apply(p.config("other"))
	for _, c := range []struct {
		mounts []string
		pods   int
	}{
		{[]string{"data:/data"}, 1}, {[]string{"data:/data"}, 1}, {[]string{"data:/elsewhere"}, 2}, {[]string{"other:/data"}, 3}, {[]string{}, 4},
	} {
		p.output(berthtest.Task("task", "true").GPUs(1).With("volumes", c.mounts).With("idle_duration", "1h"))
		pods := p.cloud.History()
		require.Len(t, pods, c.pods, "%s", c.mounts)
		type podMount struct{ VolumeID, Path string }
		var sent struct{ Mounts struct{ Network []podMount } }
		require.NoError(t, json.Unmarshal([]byte(pods[c.pods-1].Request), &sent))
		var want []podMount
		for _, mount := range c.mounts {
			name, path, _ := strings.Cut(mount, ":")
			want = append(want, podMount{VolumeID: p.volume(name).VolumeID, Path: path})
		}
		require.Equal(t, want, sent.Mounts.Network)
	}
	require.Contains(t, string(p.Send(http.MethodPost, "runs", berthtest.Task("both", "true").With("volumes", []string{"data:/a", "other:/b"})).Body), "mounts one volume")

	p.CLI("volume", "delete", "data", "-y")
	require.Len(t, p.cloud.Machines(), 2, "only its own pods go with a volume")
	p.CLI("volume", "delete", "other", "-y")
	p.requireNoLeak(2)
}

// berthdIsKilledAtEachStepOfADisk has one project stand in the middle of each request, which has taken effect, when berthd dies.
func berthdIsKilledAtEachStepOfADisk(t *testing.T) {
	stalled := map[string]cloudtest.Op{"create": cloudtest.CreateVolume, "attach": cloudtest.Attach, "detach": cloudtest.Detach, "delete": cloudtest.DeleteVolume}
	scenarios := map[string]volumeScenario{}
	for name := range stalled {
		scenarios[name] = volumeScenario{provider: cloud.AWS, disks: 1}
	}
	r, open := startVolumeTenants(t, scenarios)
	sideBySide(t, stalled, func(t *testing.T, name string, op cloudtest.Op) {
		p := open(t, name)
		p.applyFleet(cloudFleet("0..1").With("idle_duration", "1h"))
		p.cloud.FailAlways(op, cloudtest.Stall)
		if p.API(http.MethodPost, "volumes", p.config("data"), nil); op != cloudtest.CreateVolume {
			p.apply(p.config("data"))
		}
		switch op {
		case cloudtest.Attach, cloudtest.Detach:
			p.Submit(p.mounting("data", "writer", "echo kept >>/data/log"))
		case cloudtest.DeleteVolume:
			p.API(http.MethodDelete, "volumes/data", nil, nil)
		}
		p.Until("the request", func() bool { return p.cloud.Calls(op) > 0 })
	})
	r.Restart()
	sideBySide(t, stalled, func(t *testing.T, name string, op cloudtest.Op) {
		p := open(t, name)
		p.cloud.Heal()
		if op == cloudtest.Attach || op == cloudtest.Detach {
			p.Reach("writer", api.RunDone)
			require.Equal(t, "kept\n", p.output(p.mounting("data", "", "cat /data/log")))
		}
		if op != cloudtest.DeleteVolume {
			p.apply(p.config("data"))
			p.CLI("volume", "delete", "data", "-y")
		}
		p.awaitNoVolumes()
		p.requireNoLeak(1)
	})
}
