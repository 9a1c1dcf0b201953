package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// maxSaves is how many saves one process runs at once. Each has buffers, and a connection's window, in memory.
const maxSaves = 16

var errStalled = errors.New("there was no progress")

// saver saves one of a job's artifacts.
type saver func(context.Context, artifact.Source) (artifact.Saved, error)

// trySave runs a save once, and ends it if it stalls. It also returns how many bytes arrived.
func (a *Activities) trySave(ctx context.Context, job store.Job, instance store.Instance, save saver) (_ artifact.Saved, arrived int64, _ error) {
	if err := a.saves.Acquire(ctx, 1); err != nil {
		return artifact.Saved{}, 0, err
	}
	defer a.saves.Release(1)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(a.patience, func() { cancel(fmt.Errorf("%w for %s", errStalled, spec.Duration(a.patience))) })
	defer stall.Stop()
	var saved artifact.Saved
	folder, err := a.openFolder(ctx, job, instance)
	if err == nil {
		saved, err = save(ctx, artifact.Source{Job: job, Folder: folder, Progress: func(bytes int) {
			arrived += int64(bytes)
			stall.Reset(a.patience)
		}})
	}
	switch {
	case errors.Is(err, store.ErrSuperseded):
		err = nil
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return saved, arrived, err
}

// openFolder first kills a job that counts as ended, and has only been out of reach.
func (a *Activities) openFolder(ctx context.Context, job store.Job, instance store.Instance) (*host.Folder, error) {
	machine, err := a.Host(instance)
	if err != nil {
		return nil, err
	}
	folder, err := machine.Folder(ctx, job.ID)
	if err != nil || folder.Ended || job.FinishedAt == 0 {
		return folder, err
	}
	if err := machine.Stop(ctx, job.ID, 0); err != nil {
		return nil, err
	}
	if _, err := machine.Watch(ctx, job.ID, 0, host.Observer{}); err != nil {
		return nil, err
	}
	return machine.Folder(ctx, job.ID)
}

// saveCheckpoints saves a running job's checkpoint at each interval from its start. A save that fails is told of once, and skipped.
func (w *watch) saveCheckpoints(ctx context.Context, _ *host.Host) error {
	checkpoint, told := w.plan.config.Checkpoint, ""
	hide, err := w.masker()
	if err != nil {
		return err
	}
	interval := checkpoint.IntervalOrDefault().Std()
	for pause := interval; ; {
		if err := sleep.For(ctx, pause-time.Since(w.job.StartedAt.Time())%pause); err != nil {
			return err
		}
		saved, _, err := w.trySave(ctx, w.job, w.instance, func(ctx context.Context, from artifact.Source) (artifact.Saved, error) {
			return w.Artifacts.SaveCheckpoint(ctx, from, checkpoint.Path)
		})
		saved.Warnings = nil // the job may have yet to write one
		events, failure := w.describeSave("checkpoint", saved), ""
		if pause = interval; err != nil {
			// A job that writes at the same interval would otherwise be met in mid-write every time.
			pause, failure = interval/4, w.checkpointFailure(err)
		}
		if failure != told && failure != "" {
			events = append(events, failure)
		}
		told = failure
		for _, event := range events {
			if err := w.Store.RecordEvent(ctx, w.run.Project, w.run.ID, hide(event)); err != nil {
				return err
			}
		}
	}
}

// describeSave returns the lines of the run's story for a save of its checkpoint or outputs.
func (w *watch) describeSave(what string, saved artifact.Saved) (events []string) {
	if saved.Files > 0 {
		events = append(events, w.ofRank(fmt.Sprintf("Saved the %s of attempt %d: %s, %s",
			what, w.job.Attempt, phrase.Count(saved.Files, "file"), artifact.FormatSize(saved.Bytes))))
	}
	return append(events, w.warnings(saved.Warnings)...)
}

func (w *watch) checkpointFailure(err error) string {
	return w.warning(fmt.Sprintf("The checkpoint of attempt %d was not saved, and any earlier one stands: %v", w.job.Attempt, w.told(err)))
}

func (w *watch) warning(message string) string { return "Warning: " + w.ofRank(message) }

func (w *watch) warnings(messages []string) (events []string) {
	for _, message := range messages {
		events = append(events, w.warning(message))
	}
	return events
}

// ofRank says which of a gang's jobs a message is about, unless it is the first.
func (w *watch) ofRank(message string) string {
	if w.job.Rank == 0 {
		return message
	}
	return fmt.Sprintf("Rank %d: %s", w.job.Rank, message)
}

// masker returns a function that hides the job's secrets in a text, as they are in its log.
func (w *watch) masker() (func(string) string, error) {
	masks, err := w.Store.Masks(w.job)
	return func(text string) string { return string(mask([]byte(text), masks)) }, err
}

// keepResults records what the job wrote to BERTH_RESULTS. A service, which has no one end, has none.
func (w *watch) keepResults(ctx context.Context, file string) error {
	if file == "" || w.run.Type == spec.TypeService {
		return nil
	}
	hide, err := w.masker()
	if err != nil {
		return err
	}
	results, warnings := artifact.ParseResults(file, hide)
	return w.Store.SetResults(ctx, w.run, w.job, results, w.warnings(warnings))
}
