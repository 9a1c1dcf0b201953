package job

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestIdleGPU(t *testing.T) {
	const unmeasured, none = -1, -1
	now := time.Unix(1_800_000_000, 0)
	sample := func(minutesAgo int, percents ...float64) store.UsageSample {
		s := store.UsageSample{SampledAt: store.At(now.Add(-time.Duration(minutesAgo) * time.Minute))}
		for _, percent := range percents {
			reading := store.GPUSample{Percent: &percent}
			if percent == unmeasured {
				reading.Percent = nil
			}
			s.GPUs.V = append(s.GPUs.V, reading)
		}
		return s
	}
	type samples = []store.UsageSample
	for name, c := range map[string]struct {
		samples samples
		want    int
	}{
		"one idle GPU among busy ones":      {samples{sample(8, 90, 9), sample(4, 90, 0), sample(0, 90, 3)}, 1},
		"the floor itself is busy enough":   {samples{sample(8, 0), sample(4, 10), sample(0, 0)}, none},
		"GPUs that take turns":              {samples{sample(8, 0, 90), sample(4, 90, 0), sample(0, 0, 0)}, none},
		"a reading that is unknown":         {samples{sample(8, 0), sample(4, unmeasured), sample(0, 0)}, none},
		"a GPU that one sample lacks":       {samples{sample(8, 90), sample(4, 90, 0), sample(0, 90, 0)}, none},
		"an outage in the window":           {samples{sample(8, 0), sample(2, 0), sample(0, 0)}, none},
		"an outage at the window's opening": {samples{sample(4, 0), sample(0, 0)}, none},
		"no GPU":                            {samples{sample(8), sample(4), sample(0)}, none},
		"no sample":                         {nil, none},
	} {
		gpu, idle := idleGPU(c.samples, now, spec.UtilizationPolicy{MinGPUUtilization: 10, TimeWindow: spec.Duration(10 * time.Minute)})
		if !idle {
			gpu = none
		}
		require.Equal(t, c.want, gpu, name)
	}
}

func TestAJobWithAPolicyIsSampledOftenEnoughAmongThousands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		sampling := rate.NewLimiter(samplesPerSecond, samplesPerSecond)
		policy := &spec.UtilizationPolicy{TimeWindow: spec.Duration(5 * time.Minute)}
		gaps, counts := make([]time.Duration, 3000), make([]int, 3000)
		var jobs sync.WaitGroup
		for i := range gaps {
			jobs.Go(func() {
				for last := time.Now(); ; last = time.Now() {
					time.Sleep(lastSamplePause)
					if awaitTurn(ctx, sampling, map[bool]*spec.UtilizationPolicy{true: policy}[i%2 == 0]) != nil {
						return
					}
					gaps[i], counts[i] = max(gaps[i], time.Since(last)), counts[i]+1
				}
			})
		}
		jobs.Wait()
		for i := 0; i < len(gaps); i += 2 {
			require.Less(t, gaps[i], policy.TimeWindow.Std()/2, "idleGPU ignores a window with such a gap")
			require.Greater(t, counts[i+1], 4, "the other jobs still get their turns")
		}
	})
}

func TestAJobThatIsBeingStoppedMayLeaveItsGPUIdle(t *testing.T) {
	ctx, database := t.Context(), storetest.SQLite(t)
	// It has no workflows, so a stop of the run would panic.
	w := &watch{Activities: NewActivities(&plant.Plant{Store: database.Open(t)}), plan: &plan{config: &spec.Run{}}}
	var err error
	w.run, err = w.Store.CreateRun(ctx, store.Run{ID: store.NewID(), Project: storetest.Project, Name: "train", Type: spec.TypeTask}, &spec.Run{Type: spec.TypeTask})
	require.NoError(t, err)
	database.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}}})
	database.SQL(t).MustExec(`INSERT INTO leases (project, id, run_id, replica, seq, body) VALUES (?, 0, ?, 0, 1, '{}')`, w.run.Project, w.run.ID)
	ref := wire.JobRef{RunID: w.run.ID, Attempt: 1}
	w.job, err = w.Store.BeginJob(ctx, w.run.Project, store.Job{ID: ref.ID(), RunID: w.run.ID, Attempt: 1, Revision: 1, InstanceID: "lab-0"}, nil)
	require.NoError(t, err)
	require.NoError(t, w.Store.SetStopping(ctx, ref))

	w.job.StartedAt = store.At(time.Now().Add(-20 * time.Minute))
	policies := []spec.UtilizationPolicy{{MinGPUUtilization: 10, TimeWindow: spec.Duration(10 * time.Minute)}}
	for minute := range 20 {
		sample := store.UsageSample{JobID: w.job.ID, SampledAt: store.At(w.job.StartedAt.Time().Add(time.Duration(minute) * time.Minute))}
		sample.GPUs.V = []store.GPUSample{{Percent: new(0.0)}}
		require.NotPanics(t, func() { require.NoError(t, w.record(ctx, sample, policies)) })
	}
}
