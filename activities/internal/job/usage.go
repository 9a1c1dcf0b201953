package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	// A job is sampled often while it is young, when people watch it, and then less.
	firstSamplePause = 3 * time.Second
	lastSamplePause  = 30 * time.Second
	samplesPerSecond = 4
)

func samplePause(started time.Time) time.Duration {
	return min(max(time.Since(started)/4, firstSamplePause), lastSamplePause)
}

// sampleUsage records what the job uses, and enforces utilization_policy. A sample that fails is skipped.
func (w *watch) sampleUsage(ctx context.Context, machine *host.Host) error {
	policies, started := policiesOf(w.plan.config, w.plan.fleet), w.job.StartedAt.Time()
	lastAt, lastCPU := started, time.Duration(0)
	pause := samplePause(started) // so that a restart does not sample all jobs while they are being reattached
	if len(policies) > 0 {
		pause = firstSamplePause // its window already has a gap
	}
	for ; ; pause = samplePause(started) {
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
		var shortest *spec.UtilizationPolicy
		if len(policies) > 0 {
			shortest = &policies[0]
		}
		if err := awaitTurn(ctx, w.sampling, shortest); err != nil {
			return context.Cause(ctx)
		}
		sampling, cancel := context.WithTimeout(ctx, hostDeadline)
		usage, err := machine.Usage(sampling, w.job.ID)
		cancel()
		if err != nil {
			continue
		}
		now := time.Now()
		sample := store.UsageSample{
			JobID: w.job.ID, SampledAt: store.At(now), MemoryBytes: usage.MemoryBytes,
			CPUPercent: 100 * max(usage.CPUTime-lastCPU, 0).Seconds() / max(now.Sub(lastAt), time.Second).Seconds(),
		}
		lastAt, lastCPU = now, usage.CPUTime
		for _, gpu := range usage.GPUs {
			reading := store.GPUSample{MemoryBytes: gpu.MemoryBytes}
			if gpu.Known {
				reading.Percent = &gpu.Utilization
			}
			sample.GPUs.V = append(sample.GPUs.V, reading)
		}
		if policies, err = w.currentPolicies(ctx); err != nil {
			return err
		}
		if err := w.record(ctx, sample, policies); err != nil {
			return err
		}
	}
}

// policiesOf returns the run's utilization_policy and its fleet's, where they have one, the shorter window first.
func policiesOf(run *spec.Run, fleet *spec.Fleet) (policies []spec.UtilizationPolicy) {
	for _, policy := range []*spec.UtilizationPolicy{run.UtilizationPolicy, fleet.UtilizationPolicy} {
		if policy != nil {
			policies = append(policies, *policy)
		}
	}
	slices.SortStableFunc(policies, func(a, b spec.UtilizationPolicy) int { return cmp.Compare(a.TimeWindow, b.TimeWindow) })
	return policies
}

// currentPolicies reads the fleet again, since it can be applied while the job runs.
func (w *watch) currentPolicies(ctx context.Context) ([]spec.UtilizationPolicy, error) {
	row, err := w.Store.Fleet(ctx, w.plan.instance().Project, w.plan.instance().Fleet)
	if err != nil {
		return nil, err
	}
	fleet, err := w.Store.FleetConfig(row)
	if err != nil {
		return nil, err
	}
	return policiesOf(w.plan.config, fleet), nil
}

// awaitTurn waits until a job may be sampled. One with a policy goes out of turn rather than wait for over
// a fifth of its window, since a window with long gaps stops nothing.
func awaitTurn(ctx context.Context, sampling *rate.Limiter, policy *spec.UtilizationPolicy) error {
	if policy == nil {
		return sampling.Wait(ctx)
	}
	patience, cancel := context.WithTimeout(ctx, policy.TimeWindow.Std()/5)
	defer cancel()
	if sampling.Wait(patience) != nil { // at once, if its turn would come too late
		<-patience.Done()
	}
	return ctx.Err()
}

func (w *watch) record(ctx context.Context, sample store.UsageSample, policies []spec.UtilizationPolicy) error {
	var keep time.Duration
	if len(policies) > 0 {
		keep = policies[len(policies)-1].TimeWindow.Std()
	}
	if err := w.Store.RecordUsage(ctx, w.run.ID, sample, keep); err != nil {
		return err
	}
	for _, policy := range policies {
		window, now := policy.TimeWindow.Std(), sample.SampledAt.Time()
		if now.Sub(w.job.StartedAt.Time()) < window {
			break
		}
		samples, err := w.Store.UsageSince(ctx, w.job.ID, store.At(now.Add(-window)))
		if err != nil {
			return err
		}
		if gpu, idle := idleGPU(samples, now, policy); idle {
			// One that writes its last checkpoint or finishes its requests must not end a run that is to go on.
			if row, err := w.Store.Job(ctx, w.job.ID); err != nil || row.Stopping {
				return err
			}
			message := fmt.Sprintf("GPU %d of %s stayed under %d%% for %s", gpu, w.instance.Name, policy.MinGPUUtilization, policy.TimeWindow)
			if own := w.plan.config.UtilizationPolicy; own == nil || *own != policy {
				message += ", which its fleet's utilization_policy does not allow"
			}
			return w.stopRun(ctx, api.ReasonLowUtilization, message)
		}
	}
	return nil
}

// idleGPU finds a GPU that was under the policy's floor in every sample of the window that ends now.
// A window with a gap of over half its length, as after an outage, proves nothing.
func idleGPU(samples []store.UsageSample, now time.Time, policy spec.UtilizationPolicy) (gpu int, idle bool) {
	window := policy.TimeWindow.Std()
	previous := now.Add(-window)
	for _, sample := range samples {
		if sample.SampledAt.Time().Sub(previous) > window/2 {
			return 0, false
		}
		previous = sample.SampledAt.Time()
	}
	if len(samples) == 0 {
		return 0, false
	}
	for gpu := range samples[len(samples)-1].GPUs.V {
		if !slices.ContainsFunc(samples, func(s store.UsageSample) bool {
			return gpu >= len(s.GPUs.V) || s.GPUs.V[gpu].Percent == nil || *s.GPUs.V[gpu].Percent >= float64(policy.MinGPUUtilization)
		}) {
			return gpu, true
		}
	}
	return 0, false
}
