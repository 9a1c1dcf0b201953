package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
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
	policy, started := w.plan.config.UtilizationPolicy, w.job.StartedAt.Time()
	lastAt, lastCPU := started, time.Duration(0)
	pause := samplePause(started) // so that a restart does not sample all jobs while they are being reattached
	if policy != nil {
		pause = firstSamplePause // its window already has a gap
	}
	for ; ; pause = samplePause(started) {
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
		if err := awaitTurn(ctx, w.sampling, policy); err != nil {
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
		if err := w.record(ctx, sample, policy); err != nil {
			return err
		}
	}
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

func (w *watch) record(ctx context.Context, sample store.UsageSample, policy *spec.UtilizationPolicy) error {
	if policy == nil {
		return w.Store.RecordUsage(ctx, w.run.ID, sample, 0)
	}
	window, now := policy.TimeWindow.Std(), sample.SampledAt.Time()
	if err := w.Store.RecordUsage(ctx, w.run.ID, sample, window); err != nil || now.Sub(w.job.StartedAt.Time()) < window {
		return err
	}
	samples, err := w.Store.UsageSince(ctx, w.job.ID, store.At(now.Add(-window)))
	if err != nil {
		return err
	}
	if gpu, idle := idleGPU(samples, now, *policy); idle {
		return w.stopRun(ctx, api.ReasonLowUtilization,
			fmt.Sprintf("GPU %d of %s stayed under %d%% for %s", gpu, w.instance.Name, policy.MinGPUUtilization, policy.TimeWindow))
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

// awaitInactivity stops a dev environment that nobody has been connected to for inactivity_duration.
// It reads the run's latest limit, which can be changed while the job runs.
func (w *watch) awaitInactivity(ctx context.Context, _ *host.Host) error {
	changed, unsubscribe := w.Store.Subscribe(store.RunTopic(w.run.ID))
	defer unsubscribe()
	// Nobody can connect while berthd is down, so a new watch counts afresh.
	watched := time.Now()
	for {
		limit, attached, err := w.inactivity(ctx)
		if err != nil {
			return err
		}
		left := limit.Std() - min(time.Since(watched), time.Since(attached)-store.AttachInterval)
		if left <= 0 {
			return w.stopRun(ctx, api.ReasonInactivity, "Nobody was connected for "+limit.String())
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-time.After(left):
		}
	}
}

func (w *watch) inactivity(ctx context.Context) (limit spec.Duration, attached time.Time, err error) {
	run, err := w.Store.Run(ctx, w.run.ID)
	if err != nil {
		return 0, attached, err
	}
	revision, err := w.Store.Revision(ctx, run.ID, run.Revision)
	if err != nil {
		return 0, attached, err
	}
	job, err := w.Store.Job(ctx, w.job.ID)
	return revision.Config.InactivityDurationOrDefault(), job.AttachedAt.Time(), err
}

func (w *watch) stopRun(ctx context.Context, reason api.Reason, message string) error {
	err := signals.ToRun(ctx, w.Workflows, w.run, wire.Stop, wire.StopRun{Reason: reason, Message: message})
	if errors.Is(err, signals.ErrNoWorkflow) {
		return nil // the sweep reaps it
	}
	return err
}
