package control

import (
	"context"
	"errors"
	"io"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// LogQuery picks a job's log from an offset on. With Follow, Logs waits for the job and ends with it.
type LogQuery struct {
	store.JobQuery
	Follow bool
	Offset int64
	// Exact ends the output at a gap, so that it holds only the job's own bytes and a reader can count them.
	Exact bool
}

var errGap = errors.New("the log has a gap here")

// FindJob returns the job that a query picks, or a refusal while there is none.
func (s *Service) FindJob(ctx context.Context, run store.Run, query store.JobQuery) (store.Job, error) {
	job, found, err := s.Store.FindJob(ctx, run.ID, query)
	if err != nil || found {
		return job, err
	}
	if run.Attempt == 0 {
		return job, refusal.New(refusal.NotFound, "run %s has not started", run.Name)
	}
	return job, refusal.New(refusal.NotFound, "run %s has no such job; its last attempt is number %d", run.Name, run.Attempt)
}

// Logs writes a job's output. Where the middle of a long log was dropped, it writes a notice in its place, or stops.
func (s *Service) Logs(ctx context.Context, run store.Run, query LogQuery, w io.Writer) error {
	job, found, err := s.awaitJob(ctx, run, query)
	if err != nil || !found {
		return err
	}
	changed, unsubscribe := s.Store.Subscribe(store.LogTopic(job.ID))
	defer unsubscribe()
	for offset := query.Offset; ; {
		// The job is read before its log, so a finished one's log is known to be whole.
		if job, err = s.Store.Job(ctx, job.ID); err != nil {
			return err
		}
		offset, err = s.copyLog(ctx, job, offset, query.Exact, w)
		if errors.Is(err, errGap) {
			return nil
		}
		if err != nil || !query.Follow || job.FinishedAt != 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

func (s *Service) awaitJob(ctx context.Context, run store.Run, query LogQuery) (store.Job, bool, error) {
	changed, unsubscribe := s.Store.Subscribe(store.RunTopic(run.ID))
	defer unsubscribe()
	for {
		run, err := s.Store.Run(ctx, run.ID)
		if err != nil {
			return store.Job{}, false, err
		}
		job, found, err := s.Store.FindJob(ctx, run.ID, query.JobQuery)
		if err != nil || found || !query.Follow || run.Status.Final() {
			return job, found, err
		}
		select {
		case <-ctx.Done():
			return job, false, ctx.Err()
		case <-changed:
		}
	}
}

// copyLog writes from an offset up to the job's size as it was read, and returns the offset that it reached.
func (s *Service) copyLog(ctx context.Context, job store.Job, offset int64, exact bool, w io.Writer) (int64, error) {
	gap := func(bytes int64, atEnd bool) error {
		if exact {
			return errGap
		}
		_, err := io.WriteString(w, api.GapNotice(bytes, atEnd))
		return err
	}
	write := func(chunk store.LogChunk) error {
		if dropped := chunk.Offset - offset; dropped > 0 {
			if err := gap(dropped, false); err != nil {
				return err
			}
			offset = chunk.Offset
		}
		_, err := w.Write(chunk.Data[offset-chunk.Offset:])
		offset = chunk.End()
		return err
	}
	for offset < job.LogSize {
		if found, err := s.Store.ReadLog(ctx, job.ID, offset, write); err != nil {
			return offset, err
		} else if !found {
			return job.LogSize, gap(job.LogSize-offset, true)
		}
	}
	return offset, nil
}
