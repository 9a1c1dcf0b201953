package job

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	// collectPatience is how long a collection may go without progress.
	collectPatience = 10 * time.Minute
	// longestCollectPause is that between two tries.
	longestCollectPause = 15 * time.Second
)

var errAborted = errors.New("the run was aborted")

// keepsFiles reports whether a run's jobs leave something to collect.
func keepsFiles(config *spec.Run) bool { return len(keptPaths(config)) > 0 }

func keptPaths(config *spec.Run) []string {
	if config.Checkpoint == nil {
		return config.Outputs
	}
	return append([]string{config.Checkpoint.Path}, config.Outputs...)
}

// sharesFiles reports whether the next job could overwrite what one keeps: in a host's working_dir, or in a volume.
// containerDir is empty for a direct job.
func sharesFiles(config *spec.Run, containerDir string) bool {
	if containerDir == "" {
		return config.WorkingDir != ""
	}
	folder := func(parts ...string) string { return strings.TrimSuffix(path.Join(parts...), "/") + "/" }
	return slices.ContainsFunc(keptPaths(config), func(name string) bool {
		kept := folder(containerDir, name)
		for _, volume := range config.Volumes {
			if mounted := folder(volume.Path); strings.HasPrefix(kept, mounted) || strings.HasPrefix(mounted, kept) {
				return true
			}
		}
		return false
	})
}

// Collect saves the checkpoints and outputs of a run's ended jobs, and then frees their folders.
// A failure of a host or of the blob store is the run's to bear, and no error.
func (a *Activities) Collect(ctx context.Context, order wire.CollectOrder) (wire.None, error) {
	run, err := a.Store.Run(ctx, order.RunID)
	if err != nil {
		return wire.None{}, err
	}
	jobs, err := a.Store.UncollectedJobs(ctx, run.ID, order.Attempt)
	if err != nil {
		return wire.None{}, err
	}
	all, ctx := errgroup.WithContext(ctx)
	for _, job := range jobs {
		all.Go(func() error {
			revision, err := a.Store.Revision(ctx, run.ID, job.Revision)
			if err != nil {
				return err
			}
			c := &collection{watch: &watch{Activities: a, run: run, job: job}, order: order, config: revision.Config}
			if c.instance, err = a.Store.Instance(ctx, job.InstanceID); err != nil {
				return err
			}
			return c.collect(ctx)
		})
	}
	return wire.None{}, all.Wait()
}

// collection is the saving of one ended job's files.
type collection struct {
	*watch
	order  wire.CollectOrder
	config *spec.Run
	// gaveUp is set once the host is to be asked no more.
	gaveUp error
}

func (c *collection) collect(ctx context.Context) error {
	collecting, leave := c.watchers.takeOver(ctx, c.job.ID)
	defer leave()
	if c.order.Aborted {
		c.gaveUp = errAborted
	}
	var result store.Collection
	if checkpoint := c.config.Checkpoint; checkpoint != nil { // first, since a machine that is reclaimed may have only moments
		saved, err := c.persist(collecting, func(ctx context.Context, from artifact.Source) (artifact.Saved, error) {
			return c.Artifacts.SaveCheckpoint(ctx, from, checkpoint.Path)
		})
		result.Events = c.describeSave("checkpoint", saved)
		if err != nil {
			result.Events = append(result.Events, c.checkpointFailure(err))
		}
	}
	var outputs artifact.Saved
	var failure error
	if len(c.config.Outputs) > 0 {
		outputs, failure = c.persist(collecting, func(ctx context.Context, from artifact.Source) (artifact.Saved, error) {
			return c.Artifacts.SaveOutputs(ctx, from, c.config.Outputs, c.config.NodeCount())
		})
		result.Events = append(result.Events, c.describeSave("outputs", outputs)...)
	}
	if collecting.Err() != nil {
		return context.Cause(collecting)
	}
	// What could not be saved may be the only copy of days of work.
	leaveOnHost := failure != nil && !c.order.Aborted && !errors.Is(failure, host.ErrFilesGone) && c.isLast(ctx)
	if failure != nil {
		result.OutputsError = c.ofRank("Not all outputs were kept: " + c.told(failure).Error())
		event := result.OutputsError
		if leaveOnHost && !c.instance.Rented() {
			event += fmt.Sprintf(". Job %s keeps its files on %s for two weeks", c.job.ID, c.instance.Name)
		}
		result.Events = append(result.Events, event)
	}
	if err := c.record(ctx, result); err != nil {
		return err
	}
	if len(c.config.Outputs) > 0 && outputs.Files == 0 {
		c.Artifacts.DeleteReplacedOutputs(ctx, c.job)
	}
	if !leaveOnHost {
		go c.tidy(context.WithoutCancel(ctx))
	}
	return nil
}

// isLast also covers a run that has been stopped, or has given up, since it was ordered to collect. In doubt it is true.
func (c *collection) isLast(ctx context.Context) bool {
	if c.order.Last {
		return true
	}
	run, err := c.Store.Run(ctx, c.run.ID)
	return err != nil || run.Status == api.RunTerminating
}

// record masks its messages, which quote the names of files.
func (c *collection) record(ctx context.Context, result store.Collection) error {
	hide, err := c.masker()
	if err != nil {
		return err
	}
	for i, event := range result.Events {
		result.Events[i] = hide(event)
	}
	result.OutputsError = hide(result.OutputsError)
	if err := c.Store.EndCollection(ctx, c.run, c.job, result); err != nil {
		return err
	}
	return c.announceCollecting(ctx)
}

// persist tries a save until it ends, or has got no further than an earlier try for too long. That time is kept
// here and nowhere durable, so berthd's own downtime does not count.
func (c *collection) persist(ctx context.Context, save saver) (artifact.Saved, error) {
	var furthest int64
	stuckSince := time.Now()
	for pause := reconnectPause; c.gaveUp == nil; pause = min(2*pause, longestCollectPause) {
		saved, arrived, err := c.trySave(ctx, c.job, c.instance, save)
		if isFinal(err) || ctx.Err() != nil {
			return saved, err
		}
		if arrived > furthest {
			furthest, stuckSince = arrived, time.Now()
		}
		if instance, err := c.Store.Instance(ctx, c.instance.ID); err == nil {
			c.instance = instance
		}
		switch {
		case c.instance.Leaving(), c.instance.Rented() && c.instance.Rental.V.Reclaimed:
			c.gaveUp = fmt.Errorf("%w: %s is no longer in its fleet", host.ErrFilesGone, c.instance.Name)
		case errors.Is(err, errStalled):
			c.gaveUp = err
		case c.job.Outcome.V.Ending == wire.Lost && !c.order.Last: // the next attempt has waited for this host already
			c.gaveUp = err
		case time.Since(stuckSince) >= c.patience:
			c.gaveUp = fmt.Errorf("%w for %s: %w", errStalled, spec.Duration(c.patience), err)
		default:
			c.gaveUp = sleep.For(ctx, pause)
		}
	}
	return artifact.Saved{}, c.gaveUp
}

// isFinal reports whether another try of a save would end the same way.
func isFinal(err error) bool {
	final := []error{nil, artifact.ErrLimit, artifact.ErrChanged, host.ErrFilesGone, host.ErrUnreadable}
	return slices.ContainsFunc(final, func(kind error) bool { return errors.Is(err, kind) })
}

// announceCollecting tells the broker whether a rented machine still has files to collect.
func (w *watch) announceCollecting(ctx context.Context) error {
	if !w.instance.Rented() {
		return nil
	}
	instance, err := w.Store.Instance(ctx, w.instance.ID)
	if err != nil {
		return err
	}
	return w.Workflows.Announce(ctx, instance)
}
