package app

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// LogRequest picks a job and a part of its log. A nil Replica or Attempt means the present one.
type LogRequest struct {
	Replica, Attempt *int
	Rank             int
	Follow           bool
	// The part starts at the latest of: byte Offset, the first byte written at Since, and Tail bytes before the end.
	Offset int64
	Since  time.Time
	Tail   int64
	// Exact gives only the job's own bytes: the part starts after a gap and ends before one, with no notice.
	Exact bool
}

// Log is a part of a log that is ready to be read.
type Log struct {
	// Replica and Attempt name the job, which may not exist yet. Offset is the first byte's.
	Replica, Attempt int
	Offset           int64
	// Skipped is how far an exact part starts after where it was asked to.
	Skipped int64
	// Size is how much the job has written so far, and Ended says that it will write no more.
	Size  int64
	Ended bool

	project *Project
	run     store.Run
	query   control.LogQuery
}

// OpenLog settles which bytes a request means, so that a reader who is cut off can resume.
func (p *Project) OpenLog(ctx context.Context, run string, request LogRequest) (*Log, error) {
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return nil, err
	}
	log := &Log{Attempt: 1, Offset: request.Offset, Ended: row.Status.Final(), project: p, run: row}
	log.query = control.LogQuery{JobQuery: store.JobQuery{Replica: request.Replica, Attempt: request.Attempt, Rank: request.Rank}, Follow: request.Follow, Exact: request.Exact}
	job, err := p.control.FindJob(ctx, row, log.query.JobQuery)
	switch {
	case err == nil:
		log.query.Replica, log.query.Attempt = &job.Replica, &job.Attempt
		log.Size, log.Ended = job.LogSize, job.FinishedAt != 0
		if log.Offset, err = p.startOf(ctx, job, request); err == nil && request.Exact {
			err = log.skipGap(ctx, job, request.Tail > 0)
		}
		if err != nil {
			return nil, err
		}
	case refusal.KindOf(err) != refusal.NotFound || !mayBeEmpty(row, request):
		return nil, err
	}
	if log.query.Replica != nil {
		log.Replica = *log.query.Replica
	}
	if log.query.Attempt != nil {
		log.Attempt = *log.query.Attempt
	}
	log.query.Offset = log.Offset
	return log, nil
}

// mayBeEmpty tells a job that has yet to start, whose log is empty or worth waiting for, from a mistaken request.
func mayBeEmpty(run store.Run, request LogRequest) bool {
	var config spec.Run
	if json.Unmarshal([]byte(run.Config), &config) == nil && request.Rank >= config.NodeCount() {
		return false
	}
	return request.Follow || request.Attempt == nil && request.Replica == nil
}

func (p *Project) startOf(ctx context.Context, job store.Job, request LogRequest) (int64, error) {
	start := request.Offset
	if request.Tail > 0 {
		start = max(start, job.LogSize-request.Tail)
	}
	if request.Since.IsZero() {
		return start, nil
	}
	since, err := p.store.LogOffsetAt(ctx, job, store.At(request.Since))
	return max(start, since), err
}

// skipGap moves the start out of a gap. A tail must reach the end, so it also moves past any gap that is ahead.
func (l *Log) skipGap(ctx context.Context, job store.Job, tail bool) error {
	start, err := l.project.store.LogKeptFrom(ctx, job, l.Offset)
	if err == nil && tail && job.LogDropped > 0 {
		start, err = l.project.store.LogWholeFrom(ctx, job, start)
	}
	l.Offset, l.Skipped = start, start-l.Offset
	return err
}

// Copy writes the bytes to w. If the log is followed, it returns once the job has ended or the caller has lost access.
func (l *Log) Copy(ctx context.Context, w io.Writer) error {
	ctx, cancel := l.project.WhileAllowed(ctx)
	defer cancel()
	if err := l.project.control.Logs(ctx, l.run, l.query, w); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}
