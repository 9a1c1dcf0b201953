package placement_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/spec"
)

func disk(zone string, names ...string) placement.VolumeSite {
	return placement.VolumeSite{Location: placement.Location{Backend: "aws", Region: "east", Zone: zone}, Disks: names}
}

func mounts(sites ...placement.VolumeSite) runOption {
	return shaped(func(s *placement.Shape) { s.Runtime.NamedVolumes, s.Volumes = true, sites })
}

func TestWhereVolumesLetARunBe(t *testing.T) {
	a, b, pods := disk("east-1").Location, disk("east-2").Location, placement.Location{Backend: "runpod", Region: "EU"}
	all := placement.Volumes{}
	for name, at := range map[string]placement.Location{"aa": a, "aa2": a, "bb": b, "d-0": a, "d-1": a, "e-0": a, "e-1": b, "net": pods, "net2": pods} {
		all[name] = placement.Volume{Location: at, ID: "id-" + name, Name: name, Disk: at != pods}
	}
	network := placement.VolumeSite{Location: pods, Network: placement.NetworkMount{ID: "id-net", Name: "net", Path: "/d"}}
	for keys, want := range map[string]struct {
		sites   []placement.VolumeSite
		problem string
	}{
		"volumes: ['/a:/b']":                                  {},
		"volumes: [{name: [aa, aa2, bb, net], path: /d}]":     {sites: []placement.VolumeSite{disk("east-1", "aa"), disk("east-2", "bb"), network}},
		"volumes: [{name: [bb, aa], path: /d}, 'aa2:/e']":     {sites: []placement.VolumeSite{disk("east-1", "aa", "aa2")}},
		"nodes: 2\nvolumes: ['d-${{ dstack.node_rank }}:/d']": {sites: []placement.VolumeSite{disk("east-1", "d-0", "d-1")}},
		"nodes: 2\nvolumes: ['net:/d']":                       {sites: []placement.VolumeSite{network}},
		"nodes: 2\nvolumes: ['e-${{ dstack.node_rank }}:/d']": {problem: "e-0 is in aws east-1, where e-1 is not"},
		"nodes: 2\nvolumes: ['aa:/d']":                        {problem: "give each node its own"},
		"volumes: ['d-${{ berth.node_rank }}:/d', 'd-0:/e']":  {problem: "one node mounts at one path"},
		"volumes: ['aa:/d', 'bb:/e']":                         {problem: "must be in one place"},
		"volumes: ['net:/d', 'net2:/e']":                      {problem: "mounts one volume"},
		"volumes: [{name: [gone, lost], path: /d}]":           {problem: "no volume gone or lost"},
	} {
		config, _, err := spec.Parse("run.yml", []byte("type: task\ncommands: [x]\n"+keys))
		require.NoError(t, err, keys)
		sites, err := all.SitesFor(config.Run)
		if require.Equal(t, want.sites, sites, keys); want.problem != "" {
			require.ErrorContains(t, err, want.problem, keys)
		} else {
			require.NoError(t, err, keys)
		}
	}
}

func TestAVolumeConfinesItsRun(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.idleMachine(offer("near", 1, 1))
	w.PutFleet(placement.Fleet{Name: "pool"})
	w.add(gpuHost("own", 1))
	w.submit("run", 1, mounts(disk("east-2", "data")))
	w.quote(offer("near", 1, 1))
	why := w.why("run")
	require.Contains(t, why.Message, "in aws east-2, where its volumes are")
	require.Contains(t, why.Hosts[0].Reason, "is not in aws east-2")
	w.quote(offer("near", 1, 1), offer("far", 1, 2, zone("east-2")))
	require.Empty(t, placed(w.rents("run:far")))

	w.submit("orphan", 1, mounts(), noWait)
	require.Equal(t, "Its volumes have been deleted.", w.step().Denied[0].Message)
}

func TestARunThatWaitsForADiskTakesNothing(t *testing.T) {
	w := newWorld(t, placement.Fleet{Name: "cloud", Preemption: true, ReserveAfter: time.Nanosecond, Cloud: &placement.Cloud{Max: 5, IdleDuration: time.Hour}})
	data := mounts(disk("east-1", "data"))
	w.submit("first", 1, data, preemptible)
	w.submit("second", 1, data, noWait)
	w.quote(offer("two", 2, 1))
	require.Empty(t, w.rents("first:two").Denied)
	require.Equal(t, keys("first"), w.why("second").Blocking, "the disk is kept while the machine boots")
	w.setStatus("m1", placement.Ready)
	w.starts("first@m1")

	w.reprioritise("second", 50)
	w.submit("other", 1)
	plan := w.starts("other@m1")
	require.Equal(t, planner.Plan{Leases: plan.Leases, NextCheck: plan.NextCheck}, plan)
	why := w.why("second")
	require.Equal(t, planner.CodeVolumeInUse, why.Code)
	require.Equal(t, "Volume data is in use, and a disk serves one run at a time. It waits for that run to end.", why.Message)
	require.Equal(t, keys("first"), why.Blocking)
	listed, _ := explain.List(&w.State, w.now)
	require.Equal(t, planner.CodeVolumeInUse, listed[0].Code)

	var restored state.State
	require.NoError(t, json.Unmarshal(w.encoded(), &restored))
	require.Empty(t, planner.Decide(&restored, w.now, placement.Unlimited, nil).Rentals)
	w.finish("first")
	w.starts("second@m1")
}

func TestAPassLooksOnceAtThoseWhoWaitForADisk(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.idleMachine(offer("eight", 8, 1))
	for i := range 500 {
		w.submit(fmt.Sprint("run-", i), 1, mounts(disk("east-1", "data")))
	}
	w.starts("run-0@m1")
	p := planner.NewPass(&w.State, w.now, placement.Unlimited, nil)
	p.Walk(nil)
	require.Equal(t, 1, p.Visits)
}

func TestARunTakesTheAlternativeThatIsFree(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.idleMachine(offer("near", 8, 1))
	for _, name := range []string{"first", "second", "third"} {
		w.submit(name, 1, mounts(disk("east-1", "one"), disk("east-2", "two")))
	}
	w.quote(offer("near", 8, 1), offer("far", 8, 2, zone("east-2")))
	require.Equal(t, []string{"first@m1"}, placed(w.rents("second:far")))
	require.Contains(t, w.why("third").Message, "Volumes one, two are in use")
}

func TestAContainerServesOnlyTheMountThatItWasRentedWith(t *testing.T) {
	network := func(id, path string) runOption {
		return mounts(placement.VolumeSite{Location: placement.Location{Backend: "aws", Region: "east"}, Network: placement.NetworkMount{ID: id, Name: "data", Path: path}})
	}
	pod := offer("pod", 8, 1, func(q *placement.Quote) { q.Host.Container = true })
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.idleMachine(pod, network("1", "/data"))
	w.submit("without", 1)
	w.submit("elsewhere", 1, network("1", "/other"))
	w.submit("namesake", 1, network("2", "/data"))
	w.submit("same", 1, network("1", "/data"))
	w.submit("too", 1, network("1", "/data"))
	w.quote(pod)
	require.Equal(t, []string{"same@m1", "too@m1"}, placed(w.rents("without:pod", "elsewhere:pod", "namesake:pod")))
}

func TestNoDiskHasTwoLeases(t *testing.T) {
	choices := [][]placement.VolumeSite{
		{disk("east-1", "a")}, {disk("east-1", "a", "b")}, {disk("east-1", "b"), disk("east-2", "c")}, {disk("east-2", "c", "d")}, nil,
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, placement.Fleet{
			Name: "cloud", Cluster: true, Preemption: true, ReserveAfter: time.Duration(seed % 2), Cloud: &placement.Cloud{Max: 2 + int(seed%3), IdleDuration: time.Hour},
		})
		for round := 0; round < 30 || w.Waiting() > 0; round++ {
			require.Less(t, round, 400, "seed %d: some run never starts", seed)
			if options := []runOption{priority(random.IntN(3)), nodes(1 + random.IntN(2)), preemptible}; round < 30 {
				if sites := choices[random.IntN(len(choices))]; sites != nil {
					options = append(options, mounts(sites...))
				}
				w.submit(fmt.Sprint("run-", round), 1+random.IntN(2), options...)
			}
			w.quote(offer("near", 2, 1), offer("far", 2, 2, zone("east-2")))
			w.step()
			taken := map[string]bool{}
			for _, l := range w.Leases() {
				h, _ := w.Host(l.Nodes[0].Host)
				require.Equal(t, l.Request.Shape.Runtime.NamedVolumes, l.Request.Shape.VolumesAt(h.Location()) != nil, "seed %d", seed)
				for _, name := range l.Request.Shape.DisksAt(h.Location()) {
					require.False(t, taken[name], "seed %d: %s has two leases", seed, name)
					taken[name] = true
				}
				if random.IntN(3) == 0 {
					w.finish(l.Request.Key.Run)
				}
			}
			for _, h := range w.Hosts() {
				if h.Status == placement.Retiring {
					w.RemoveHost(h.ID)
				} else if random.IntN(2) == 0 {
					w.setStatus(h.ID, placement.Ready)
				}
			}
		}
	}
}
