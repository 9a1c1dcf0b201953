package control

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// withArtifacts lets runs have inputs.
func withArtifacts(t *testing.T, test func(*testing.T, rig)) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		r.Artifacts = new(artifact.Store)
		test(t, r)
	})
}

// endedPoint stores a point of a sweep as if it had run.
func (r rig) endedPoint(sweep store.Run, index int, status api.RunStatus) store.Run {
	revision, err := r.Store.LatestRevision(r.t.Context(), sweep.ID)
	require.NoError(r.t, err)
	config, id := revision.Config.AtPoint(index), store.NewID()
	config.Inputs = nil // a point has no dependencies of its own
	point, err := r.Store.CreateRun(r.t.Context(), store.Run{
		ID: id, Project: sweep.Project, Name: config.Name, Type: sweep.Type, User: sweep.User, WorkflowID: id, SweepID: sweep.ID, PointIndex: index,
	}, &config)
	require.NoError(r.t, err)
	config.Inputs = revision.Config.Inputs
	revision, err = r.Store.AddRevision(r.t.Context(), id, store.Revision{Generation: 1, Config: &config})
	require.NoError(r.t, err)
	return r.set(point, fmt.Sprintf("status = '%s', finished_at = 1, revision = %d", status, revision.Number))
}

const endedDone = "status = 'done', finished_at = 1"

func TestARunIsKeptWhileAnActiveOneTakesItsOutputs(t *testing.T) {
	withArtifacts(t, func(t *testing.T, r rig) {
		for _, input := range []string{"lr", "lr_1"} {
			sweep := r.submit(user, r.task("name: lr, sweep: {count: 2}"))
			point := r.endedPoint(sweep, 1, api.RunDone)
			sweep = r.set(sweep, endedDone)
			taker := r.submit(user, r.task("name: report, inputs: ["+input+"]"))

			for _, run := range []store.Run{sweep, point} {
				r.refused(refusal.Conflict, "report is still active", r.DeleteRun(t.Context(), run))
			}
			expired, err := r.Store.ExpireRuns(t.Context(), store.Now(), 10)
			require.NoError(t, err)
			require.Zero(t, expired, input)
			require.False(t, r.now(point).Deleted)

			r.set(taker, endedDone)
			expired, err = r.Store.ExpireRuns(t.Context(), store.Now(), 10)
			require.NoError(t, err)
			require.Equal(t, 2, expired)
			require.True(t, r.now(point).Deleted)
		}
	})
}

func TestARunIsEitherDeletedOrTakenAsInputs(t *testing.T) {
	withArtifacts(t, func(t *testing.T, r rig) {
		for round := range 30 {
			target := r.set(r.submit(user, r.task(fmt.Sprint("name: train-", round))), endedDone)
			taker := store.Run{ID: store.NewID(), Project: MainProject, Name: fmt.Sprint("report-", round), Type: spec.TypeTask}
			config := r.task("inputs: [" + target.Name + "]")
			deleted := make(chan error)
			go func() { deleted <- r.Store.DeleteRun(t.Context(), target.ID) }()
			_, taken := r.Store.CreateRuns(t.Context(), []store.Submission{{Run: taker, Config: config}})
			if err := <-deleted; taken == nil {
				r.refused(refusal.Conflict, taker.Name+" is still active", err)
			} else {
				require.NoError(t, err)
				r.refused(refusal.Invalid, "has no such run", taken)
			}
		}
	})
}

func TestAPointThatHasYetToStartIsNotTakenForAnEarlierSweeps(t *testing.T) {
	withArtifacts(t, func(t *testing.T, r rig) {
		earlier := r.submit(user, r.task("name: lr, sweep: {count: 3}"))
		done := r.endedPoint(earlier, 0, api.RunDone)
		r.endedPoint(earlier, 1, api.RunFailed)
		r.set(earlier, endedDone)
		again := r.submit(user, r.task("name: lr, sweep: {count: 3, only: 1..2}"))

		for _, name := range []string{"lr_1", "lr_2"} {
			config := r.task("inputs: [" + name + "]")
			r.refused(refusal.Invalid, name+", which has yet to start: depend on the sweep lr", errorOf(r.Submit(t.Context(), MainProject, user, config, "")))
			r.refused(refusal.Invalid, "has yet to start", errorOf(r.previewDependencies(t.Context(), MainProject, config, nil)))
		}
		target := func(name string) string {
			all, err := r.Store.Dependencies(t.Context(), r.submit(user, r.task("inputs: ["+name+"]")).ID)
			require.NoError(t, err)
			return all[0].TargetID
		}
		require.Equal(t, done.ID, target("lr_0"), "the new sweep leaves this point out")
		require.Equal(t, r.endedPoint(again, 1, api.RunDone).ID, target("lr_1"))
	})
}

func TestAPointThatRunsAgainWaitsAsItsSweepDid(t *testing.T) {
	withArtifacts(t, func(t *testing.T, r rig) {
		r.submit(user, r.task("name: train"))
		sweep := r.submit(user, r.task("name: probe, sweep: {count: 2}, inputs: [train], depends_on: [{run: train, when: finished}]"))
		again, err := r.Rerun(t.Context(), r.endedPoint(sweep, 1, api.RunFailed), false)
		require.NoError(t, err)
		require.Equal(t, "probe-1", again.Name)
		require.Equal(t, []spec.Dependency{{Run: "train", When: spec.WhenFinished}}, again.Dependencies())

		for keys, want := range map[string]*spec.Retry{
			"name: plain": {OnEvents: []spec.RetryEvent{spec.RetryNoCapacity}, Duration: spec.Off},
			"name: errors, retry: {on_events: [error], max_attempts: 2}": {
				OnEvents: []spec.RetryEvent{spec.RetryNoCapacity, spec.RetryError}, Duration: spec.Off, MaxAttempts: 2,
			},
			"name: always, retry: always": r.task("retry: always").Retry,
		} {
			again, err := r.Rerun(t.Context(), r.endedPoint(r.submit(user, r.task("sweep: {count: 2}, "+keys)), 1, api.RunFailed), false)
			require.NoError(t, err)
			require.Equal(t, want, again.Retry, keys)
		}
	})
}
