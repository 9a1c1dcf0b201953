package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

const service = "type: service\nport: 80\ncommands: [serve]\n"

var serves = script{readyAfter: time.Minute, runs: forever}

// newService returns a rig for a service that is stopped after a day, and whose revisions follow the scripts.
func newService(t *testing.T, keys string, revisions ...script) *rig {
	r := newRig(t, service+keys)
	r.script = func(order wire.JobOrder) script { return revisions[order.Revision-1] }
	r.stopAt(day, api.ReasonStoppedByUser)
	return r
}

func (r *rig) updateAt(at time.Duration, keys string, revision, generation int) {
	r.At(at, func() { virtual.Signal(r.World, wire.Update, terms(r.t, service+keys, revision, generation)) })
}

// census counts the jobs that exist at a time, and lists the revisions of those that take traffic.
func (r *rig) census(at time.Duration) (alive int, serving []int) {
	for _, j := range r.jobs {
		if j.began <= at && at < j.ended {
			alive++
			if j.began+j.readyAfter <= at && (len(j.stops) == 0 || at < j.ended-r.stopTakes) {
				serving = append(serving, j.Revision)
			}
		}
	}
	return alive, serving
}

func TestARollingUpdateKeepsEveryReplicaServedWithOneExtra(t *testing.T) {
	r := newService(t, "replicas: 3", serves, serves)
	r.updateAt(time.Hour, "replicas: 3", 2, 2)
	r.run()
	for at := time.Hour; at < time.Hour+5*time.Minute; at += 100 * tick {
		alive, serving := r.census(at)
		require.LessOrEqual(t, alive, 4, "at %s", at)
		require.GreaterOrEqual(t, len(serving), 3, "at %s", at)
	}
	_, serving := r.census(2 * time.Hour)
	require.Equal(t, []int{2, 2, 2}, serving)
	require.True(t, r.jobs[0].drains[0].Retired)
}

func TestTheOldReplicasStayUntilARevisionWorks(t *testing.T) {
	for name, broken := range map[string]script{
		"never ready": {readyAfter: forever, runs: forever},
		"crashes":     {readyAfter: forever, runs: time.Second, outcome: exit(1)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newService(t, "replicas: 2", serves, broken, serves)
			r.updateAt(time.Hour, "replicas: 2", 2, 2)
			r.updateAt(10*time.Hour, "replicas: 2", 3, 3)
			r.run()
			_, serving := r.census(9 * time.Hour)
			require.Equal(t, []int{1, 1}, serving)
			alive, serving := r.census(11 * time.Hour)
			require.Equal(t, []int{3, 3}, serving)
			require.Equal(t, 2, alive)
		})
	}
}

func TestChangingTheNumberOfReplicasRestartsNone(t *testing.T) {
	r := newService(t, "replicas: 2", serves, serves, serves)
	r.updateAt(time.Hour, "replicas: 4", 2, 1)
	r.updateAt(3*time.Hour, "replicas: 1", 3, 1)
	r.run()
	require.Len(t, r.jobs, 4)
	for at, want := range map[time.Duration]int{2 * time.Hour: 4, 4 * time.Hour: 1} {
		alive, _ := r.census(at)
		require.Equal(t, want, alive)
	}
}

func TestEachReplicaIsRestartedByItselfEvenAfterACleanExit(t *testing.T) {
	r := newService(t, "replicas: 2\nretry: always", serves)
	r.script = func(order wire.JobOrder) script {
		if order.Replica == 1 && order.Attempt == 1 {
			return script{runs: time.Hour}
		}
		return serves
	}
	r.run()
	require.Len(t, r.jobs, 3)
	require.Equal(t, wire.JobRef{RunID: r.in.ID, Replica: 1, Attempt: 2}, r.jobs[2].JobRef)
}

func TestAServiceFailsWhenItsLastReplicaDoes(t *testing.T) {
	r := newService(t, "replicas: 2", serves)
	r.script = func(order wire.JobOrder) script {
		return script{runs: time.Duration(order.Replica+1) * time.Hour, outcome: exit(1)}
	}
	require.Equal(t, api.ReasonJobFailed, r.run().Reason)
	r.requireTime(2*time.Hour, r.Now())
}
