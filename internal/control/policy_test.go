package control

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	ended   = `status = 'failed', finished_at = 1`
	service = "type: service, name: web, commands: [serve], port: 80, "
)

func TestLimitsBindUsersOnEveryWayIn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		old := r.set(r.submit(user, r.task("priority: 51")), ended)
		r.policy("max_priority: 50, max_duration: 7d")
		again, err := r.Rerun(ctx, old, false)
		require.NoError(t, err)
		for limit, configs := range map[string][]*spec.Run{
			"max_priority of project main, which is 50": {r.task("priority: 51"), again},
			"max_duration of project main, which is 7d": {r.task("max_duration: 169h"), r.task("max_duration: off"), r.parse("type: dev-environment, max_duration: 8d").Run},
		} {
			for _, config := range configs {
				r.refused(refusal.Forbidden, limit, errorOf(r.SubmitAll(ctx, MainProject, user, []*spec.Run{r.task("name: first"), config}, "")))
				applied, err := r.previewApplying(ctx, MainProject, user, config, 0)
				require.NoError(t, err)
				r.refused(refusal.Forbidden, limit, applied.beyondLimits)
				r.submit(projectAdmin, config)
				r.set(r.submit(serverAdmin, r.task("priority: 100")), ended)
			}
		}
		run := r.submit(user, r.task("name: first, priority: 50"))
		require.Equal(t, "7d", r.maxDuration(run))
		require.Equal(t, "off", r.maxDuration(r.submit(user, r.parse(service).Run)))
		require.Equal(t, "off", r.maxDuration(r.submit(projectAdmin, r.task(""))))
		r.refused(refusal.Forbidden, "max_priority", r.SetPriority(ctx, run, user, 51))
		r.refused(refusal.Forbidden, "max_priority", r.Update(ctx, run, user, r.task("priority: 51")))
		r.refused(refusal.Forbidden, "max_duration", r.Update(ctx, run, user, r.task("max_duration: 8d")))
		require.Equal(t, 50, r.now(run).Priority)
	})
}

func TestTheTimeToStopIsNoWayRoundMaxDuration(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		for policy, longest := range map[string]string{
			"max_duration: 1d": "1d", "max_duration: 1m": "5m", "max_duration: 1m, defaults: {stop_duration: 1h}": "1h",
		} {
			r.policy(policy)
			for _, tooLong := range []string{"off", longest + "1s"} {
				_, err := r.Submit(t.Context(), MainProject, user, r.task("stop_duration: "+tooLong), "")
				r.refused(refusal.Forbidden, "max_duration of project main: ask for "+longest+" or less", err)
			}
			r.submit(user, r.task("stop_duration: "+longest))
			r.submit(projectAdmin, r.task("stop_duration: off"))
		}
		r.submit(user, r.parse(service+"stop_duration: off").Run)
	})
}

func TestOnlyAnAdminRaisesAPriorityThatAnAdminHasSet(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		run := r.submit(user, r.task("name: train, priority: 40"))
		require.NoError(t, r.SetPriority(ctx, run, projectAdmin, 10))
		r.refused(refusal.Forbidden, "the admin lead has set the priority of train", r.SetPriority(ctx, run, user, 11))
		r.refused(refusal.Forbidden, "only an admin", r.Update(ctx, r.now(run), user, r.task("priority: 40")))
		applied, err := r.previewApplying(ctx, MainProject, user, r.task("name: train, priority: 40"), 0)
		require.NoError(t, err)
		r.refused(refusal.Forbidden, "only an admin", applied.beyondLimits)
		require.NoError(t, r.SetPriority(ctx, r.now(run), user, 5))

		r.policy("max_priority: 50")
		require.NoError(t, r.SetPriority(ctx, run, projectAdmin, 90))
		require.NoError(t, r.SetPriority(ctx, r.now(run), user, 80))
		again, err := r.Rerun(ctx, r.set(run, ended), false)
		require.NoError(t, err)
		require.Equal(t, 50, again.Priority)

		sweep := r.submit(user, r.task("name: grid, priority: 30, sweep: {count: 5}"))
		point := func(index string) store.Run {
			return r.set(r.submit(user, r.task("priority: 30")), `status = 'running', sweep_id = '`+sweep.ID+`', point_index = `+index)
		}
		require.NoError(t, r.SetPriority(ctx, point("0"), projectAdmin, 1))
		r.refused(refusal.Forbidden, "above 1", r.SetPriority(ctx, sweep, user, 30))
		require.NoError(t, r.SetPriority(ctx, sweep, projectAdmin, 30))
		r.refused(refusal.Forbidden, "above 30", r.SetPriority(ctx, point("1"), user, 31))
	})
}

func TestMaxWaitingHoldsUnderConcurrentSubmissionsAndSeesASweepOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		r.policy("max_waiting_per_user: 5")
		sweep := r.set(r.submit(user, r.task("sweep: {count: 100}")), `status = 'running'`)
		r.set(r.submit(user, r.task("")), `status = 'pending', sweep_id = '`+sweep.ID+`'`)
		r.set(r.submit(user, r.task("")), `status = 'running'`)
		keyed, err := r.Submit(ctx, MainProject, user, r.task(""), "key")
		require.NoError(t, err)
		config := r.task("")
		r.refused(refusal.Forbidden, "would have 6 runs waiting", errorOf(r.SubmitAll(ctx, MainProject, user, []*spec.Run{config, config, config, config}, "")))

		var taken atomic.Int32
		var all sync.WaitGroup
		for i := range 30 {
			all.Go(func() {
				if _, err := r.Submit(ctx, MainProject, user, config, strconv.Itoa(i)); err == nil {
					taken.Add(1)
				} else {
					assert.ErrorContains(t, err, "max_waiting_per_user of project main is 5")
				}
			})
		}
		all.Wait()
		require.EqualValues(t, 3, taken.Load())
		repeat, err := r.Submit(ctx, MainProject, user, config, "key")
		require.NoError(t, err)
		require.Equal(t, keyed.ID, repeat.ID)
		applied, err := r.previewApplying(ctx, MainProject, user, config, 0)
		require.NoError(t, err)
		r.refused(refusal.Forbidden, "max_waiting_per_user", applied.beyondLimits)
		for range 6 {
			r.submit(projectAdmin, config)
		}
	})
}

func TestAPolicyTakesEffectOnActiveRuns(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		running := func(keys string) store.Run { return r.set(r.submit(user, r.task(keys)), `status = 'running'`) }
		favoured := r.submit(user, r.task("max_duration: 1h"))
		require.NoError(t, r.SetPriority(t.Context(), favoured, projectAdmin, 90))
		want := map[string]store.Run{
			"50 2h":  r.submit(user, r.task("priority: 100, max_duration: 30d")),
			"50 off": running("priority: 100"),
			"1 2h":   running("priority: 1, sweep: {count: 5}"),
			"2 2h":   running("priority: 2, schedule: {cron: '0 * * * *'}"),
			"3 off":  r.submit(user, r.parse(service+"priority: 3").Run),
			"90 1h":  favoured,
			"99 off": r.submit(projectAdmin, r.task("priority: 99")),
		}
		r.policy("max_priority: 50, max_duration: 2h")
		for standing, run := range want {
			require.Equal(t, standing, strconv.Itoa(r.now(run).Priority)+" "+r.maxDuration(run))
		}
	})
}

func TestAnUnchangedFileStaysUnchangedWhateverThePolicyDoes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		r.policy("defaults: {retry: no-capacity, stop_duration: 1m, idle_duration: 1m}")
		files := []*spec.Run{r.task("name: train, stop_duration: 9s"), r.task("name: grid, sweep: {count: 2}"), r.parse(service + "stop_duration: 9s").Run}
		var runs []store.Run
		for _, file := range files {
			runs = append(runs, r.submit(user, file))
		}
		require.Contains(t, runs[0].Config, `"stop_duration":9,"idle_duration":60`)
		for _, keys := range []string{"max_duration: 2h", "", "defaults: {stop_duration: 3m, rent_after: 1h, max_duration: 1h}"} {
			r.policy(keys)
			for _, file := range files {
				applied, err := r.previewApplying(ctx, MainProject, user, file, 0)
				require.NoError(t, err)
				require.Equal(t, api.ActionUnchanged, applied.action, "%s under %q: %v", file.Name, keys, applied.changes)
				require.NoError(t, applied.beyondLimits)
			}
		}

		require.NoError(t, r.Update(ctx, runs[2], user, r.parse(service).Run))
		latest, err := r.Store.LatestRevision(ctx, runs[2].ID)
		require.NoError(t, err)
		require.Equal(t, "3m", latest.Config.StopDuration.String(), "a key that is dropped gets today's default")
		require.Equal(t, 1, latest.Generation)

		again, err := r.Rerun(ctx, r.set(runs[0], ended), false)
		require.NoError(t, err)
		require.Equal(t, files[0], again)
	})
}

func TestAPolicyIsPlannedAndABadOneChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		plan := func(keys string) (api.Plan, error) {
			return r.Plan(t.Context(), MainProject, projectAdmin, r.parse("type: policy, "+keys), 0)
		}
		const first = "max_priority: 5, fair_share: {weights: {user-1: 2, gone: 3}}"
		planned, err := plan(first)
		require.NoError(t, err)
		require.Equal(t, api.ActionCreate, planned.Action)
		require.Equal(t, []string{"fair_share.weights: gone is not a member of project main, so their weight has no effect"}, planned.Warnings)
		r.policy(first)
		planned, err = plan("max_priority: 5")
		require.NoError(t, err)
		require.Equal(t, []string{"fair_share changes"}, planned.Changes)

		const bad = "defaults: {fleets: [vision/lab]}"
		_, err = r.ApplyPolicy(t.Context(), MainProject, r.parse("type: policy, "+bad).Policy)
		require.ErrorAs(t, err, new(spec.Problems))
		require.ErrorContains(t, err, "defaults.fleets: fleet vision/lab is another project's")
		require.Equal(t, err, errorOf(plan(bad)))
		planned, err = plan(first)
		require.NoError(t, err)
		require.Equal(t, api.ActionUnchanged, planned.Action)
	})
}
