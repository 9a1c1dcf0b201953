package job

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// blame finds out whose fault it is that a job did not succeed, and adds that to its outcome. It reports whether the host answered.
func (w *watch) blame(ctx context.Context, outcome wire.Outcome) (_ wire.Outcome, answered bool, err error) {
	suspicious, err := w.isSuspicious(ctx, outcome)
	if err != nil {
		return outcome, false, err
	}
	instance, err := w.Store.Instance(ctx, w.instance.ID)
	// Jobs run on, and so may fail, while their host is inspected again. After a lost job it is inspected anyway.
	checkable := instance.Status == api.InstanceReady || outcome.Ending != wire.Lost && !instance.Leaving()
	if err == nil && suspicious && checkable {
		if outcome.Ending != wire.Lost && !outcome.Uncollected {
			w.freeDisk(ctx)
		}
		instance, answered, err = health.Check(ctx, w.Plant, instance)
	}
	if err != nil || w.plan.config.IgnoreDrain { // it is there to meet the fault
		return outcome, answered, err
	}

	job, stopping := w.forBlame(instance, outcome)
	finding, found := instance.SeenBy(w.run.Project).Condition.V.Bearing(job, time.Now())
	if found = found && (suspicious || stopping || !outcome.Ran); found && finding.Kind == host.FaultDisk && outcome.Ran {
		var again bool
		again, err = w.metFullDiskBefore(ctx)
		found = !again
	}
	if found {
		outcome.Fault = string(finding.Kind)
		outcome.Message += ". The fault is " + instance.Name + "'s: " + instance.Layout().Describe(finding)
	}
	outcome.HostSound = !found && (outcome.Ending == wire.Exited || outcome.Ending == wire.StartFailed)
	return outcome, answered, err
}

// dockerPause is the time between two looks at a host's health, while a job there waits for its container.
const dockerPause = 2 * time.Second

// stopIfDockerIsDown ends a start that waits for a Docker which a check has found hung, so that blame can queue its run again.
func (a *Activities) stopIfDockerIsDown(ctx context.Context, machine *host.Host, instanceID, jobID string) error {
	for sleep.For(ctx, dockerPause) == nil {
		instance, err := a.Store.Instance(ctx, instanceID)
		if err != nil {
			return err
		}
		if instance.Health().DockerDown && machine.Stop(ctx, jobID, 0) == nil { // the watch notices a host that does not answer
			break
		}
	}
	return nil
}

// protectQueue sees to it that the broker knows what a job's end says about its host, before it hears of the end.
func (w *watch) protectQueue(ctx context.Context, outcome wire.Outcome) error {
	switch {
	case outcome.HostSound:
		return health.RestIfFailing(ctx, w.Plant, w.instance.ID)
	case outcome.Fault == "":
		return nil
	}
	instance, err := w.Store.Instance(ctx, w.instance.ID)
	if err != nil {
		return err
	}
	return w.Workflows.Announce(ctx, instance) // whoever made the finding may not have got so far
}

// isSuspicious reports whether a job's end calls for a check. A rank that is stopped because another failed may be the cause.
func (w *watch) isSuspicious(ctx context.Context, outcome wire.Outcome) (bool, error) {
	if outcome.Ending != wire.Stopped || len(w.plan.order.Nodes) == 1 {
		return outcome.Ending != wire.Stopped && outcome.Ending != wire.Reclaimed, nil
	}
	failures, err := w.Store.FailuresOfAttempt(ctx, w.run.ID, w.job.Replica, w.job.Attempt)
	return len(failures) > 0, err
}

// freeDisk removes the job's files ahead of the check, so that a disk which they filled is no finding.
func (w *watch) freeDisk(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, hostDeadline)
	defer cancel()
	if machine, err := w.Host(w.instance); err == nil {
		_ = machine.Remove(ctx, w.job.ID) // tidy tries again
	}
}

// forBlame also reports whether one of the job's GPUs is so bad that its jobs are stopped.
func (w *watch) forBlame(instance store.Instance, outcome wire.Outcome) (job condition.Job, stopping bool) {
	job = condition.Job{Container: w.plan.job.Container != nil, Created: w.job.CreatedAt.Time(), Began: outcome.Ran}
	gpus, stopGPUs := instance.Facts.V.GPUs, instance.Health().StopGPUs
	for _, position := range w.plan.node().GPUs {
		if position < len(gpus) {
			job.GPUs, stopping = append(job.GPUs, gpus[position].ID), stopping || slices.Contains(stopGPUs, position)
		}
	}
	return job, stopping
}

// metFullDiskBefore reports whether the attempt before ended on a full disk too. Then the run is what fills them, and
// it must not be sent round the fleet.
func (w *watch) metFullDiskBefore(ctx context.Context) (bool, error) {
	failures, err := w.Store.FailuresOfAttempt(ctx, w.run.ID, w.job.Replica, w.job.Attempt-1)
	return slices.ContainsFunc(failures, func(f store.JSON[wire.Outcome]) bool { return f.V.Ran && f.V.Fault == string(host.FaultDisk) }), err
}

// workOf is the same for jobs that run the same commands on the same code. It leaves out env, in which experiments differ.
func workOf(project string, config *spec.Run, rank int) string {
	parts := []string{project, config.Image, config.Python, config.Entrypoint}
	for _, repo := range config.Repos {
		parts = append(parts, repoID(config), repo.Branch, repo.Hash)
	}
	for _, file := range config.Files {
		parts = append(parts, file.Upload)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", parts, groupOf(config, rank).Commands))
	return hex.EncodeToString(sum[:10])
}
