// Package readmodel reads the store's tables as the API's types. It checks no rights, and writes nothing.
package readmodel

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// Runs returns a page of runs with their jobs, in seven queries at most.
func Runs(ctx context.Context, s *store.Store, filter store.RunFilter) (api.Page[api.Run], error) {
	limit := filter.Limit
	filter.Limit++
	rows, err := s.ListRuns(ctx, filter)
	if err != nil {
		return api.Page[api.Run]{}, err
	}
	rows, cursor := cutPage(rows, limit, func(run store.Run) int64 { return run.Number })
	runs, err := Describe(ctx, s, rows)
	return api.Page[api.Run]{Items: runs, NextCursor: cursor}, err
}

// cutPage takes rows that were read with a limit one too high, which shows whether there is another page.
func cutPage[T any](rows []T, limit int, key func(T) int64) (page []T, cursor string) {
	if len(rows) <= limit {
		return rows, ""
	}
	return rows[:limit], strconv.FormatInt(key(rows[limit-1]), 10)
}

// convert maps rows to a slice that is never nil, so that JSON has [] for none.
func convert[Row, Item any](rows []Row, item func(Row) Item) []Item {
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i] = item(row)
	}
	return items
}

// Run returns one run with its jobs and configuration.
func Run(ctx context.Context, s *store.Store, row store.Run) (api.Run, error) {
	runs, err := Describe(ctx, s, []store.Run{row})
	if err != nil {
		return api.Run{}, err
	}
	return runs[0], nil
}

// Describe completes rows of runs. It reads jobs and points after their runs, so a run that is final never shows one that is not.
func Describe(ctx context.Context, s *store.Store, rows []store.Run) ([]api.Run, error) {
	var ids []string
	for _, row := range rows {
		if row.Status != api.RunSubmitted {
			ids = append(ids, row.ID)
		}
	}
	jobs, err := s.ListLastJobs(ctx, ids)
	if err != nil {
		return nil, err
	}
	byRun := map[string][]store.ListedJob{}
	for _, job := range jobs {
		byRun[job.RunID] = append(byRun[job.RunID], job)
	}
	times, err := s.ListJobTimes(ctx, ids)
	if err != nil {
		return nil, err
	}
	durations := durationsOf(times)
	related, err := readRelatives(ctx, s, rows)
	if err != nil {
		return nil, err
	}
	replicas, err := s.ReplicaCounts(ctx, rows)
	if err != nil {
		return nil, err
	}
	return convert(rows, func(row store.Run) api.Run {
		run, duration := runOf(row, withoutSurplus(row, withoutReplaced(byRun[row.ID]))), durations[row.ID]
		if count, counted := replicas[row.ID]; counted {
			run.Replicas = &count
		}
		run.RanSeconds, run.RunningSince = duration.ran.Seconds(), duration.runningSince.Time()
		related.addTo(&run, row)
		return run
	}), nil
}

// withoutReplaced drops the jobs that have ended and belong to an older revision than some other job.
func withoutReplaced(jobs []store.ListedJob) []store.ListedJob {
	newest := 0
	for _, job := range jobs {
		newest = max(newest, job.Revision)
	}
	return slices.DeleteFunc(jobs, func(job store.ListedJob) bool { return job.FinishedAt != 0 && job.Revision < newest })
}

// withoutSurplus drops the jobs that a service has stopped, while it runs with others.
func withoutSurplus(row store.Run, jobs []store.ListedJob) []store.ListedJob {
	live := slices.ContainsFunc(jobs, func(job store.ListedJob) bool { return job.FinishedAt == 0 })
	if row.Type != spec.TypeService || row.Status != api.RunRunning || !live {
		return jobs
	}
	return slices.DeleteFunc(jobs, func(job store.ListedJob) bool { return job.Status == api.JobTerminated })
}

func runOf(row store.Run, jobs []store.ListedJob) api.Run {
	run := api.Run{
		ID: row.ID, Project: row.Project, Name: row.Name, Type: string(row.Type), User: row.User, Priority: row.Priority,
		Status: row.Status, Reason: row.Reason, Message: row.Message, Attempt: row.Attempt, Revision: row.Revision,
		SubmittedAt: row.SubmittedAt.Time(), StartedAt: row.StartedAt.Time(), FinishedAt: row.FinishedAt.Time(),
		WorkflowID: row.WorkflowID, Jobs: convert(jobs, jobOf), Config: json.RawMessage(row.Config),
		Held: row.Held && !row.Status.Final(), Results: row.Results.V, OutputsError: row.OutputsError, GitCommit: row.GitCommit, GitDirty: row.GitDirty,
	}
	if row.Type == spec.TypeService {
		run.ServicePath = "/proxy/services/" + row.Project + "/" + row.Name + "/"
	}
	return run
}

func jobOf(row store.ListedJob) api.Job {
	return api.Job{
		ID: row.ID, Replica: row.Replica, Attempt: row.Attempt, Rank: row.Rank, Revision: row.Revision,
		Status: row.Status, Message: row.Message, Ready: row.Ready, ExitCode: row.ExitCode,
		Fleet: row.Fleet, Instance: row.Instance, Backend: row.Backend, Region: row.Region,
		Blocks: append([]int{}, row.Blocks.V...), GPUs: row.GPUs, Price: row.Price,
		CreatedAt: row.CreatedAt.Time(), StartedAt: row.StartedAt.Time(), FinishedAt: row.FinishedAt.Time(),
		KeptFrom: row.KeptFrom.Time(), KeptUntil: row.KeptUntil.Time(), LogDropped: row.LogDropped, Phases: phasesOf(row.Job),
	}
}

// Jobs returns the jobs of a run's attempts, newest attempt first, up to an attempt unless that is 0.
func Jobs(ctx context.Context, s *store.Store, runID string, upToAttempt, limit int) ([]api.Job, error) {
	rows, err := s.ListJobs(ctx, runID, upToAttempt, limit)
	return convert(rows, jobOf), err
}

// Usage returns at most points readings for each of the jobs.
func Usage(ctx context.Context, s *store.Store, jobs []api.Job, since time.Time, points int) ([]api.Usage, error) {
	rows, err := s.ListSamples(ctx, convert(jobs, func(job api.Job) string { return job.ID }), store.At(since), points)
	if err != nil {
		return nil, err
	}
	byJob := map[string][]store.UsageSample{}
	for _, row := range rows {
		byJob[row.JobID] = append(byJob[row.JobID], row)
	}
	return convert(jobs, func(job api.Job) api.Usage {
		return api.Usage{JobID: job.ID, Replica: job.Replica, Attempt: job.Attempt, Rank: job.Rank, Samples: convert(byJob[job.ID], sampleOf)}
	}), nil
}

func sampleOf(row store.UsageSample) api.UsageSample {
	return api.UsageSample{
		Time: row.SampledAt.Time(), CPUPercent: row.CPUPercent, MemoryBytes: row.MemoryBytes, GPUs: convert(row.GPUs.V, gpuOf),
	}
}

func gpuOf(row store.GPUSample) api.GPUUsage {
	if row.Percent == nil {
		return api.GPUUsage{Unmeasured: true, MemoryBytes: row.MemoryBytes}
	}
	return api.GPUUsage{Percent: *row.Percent, MemoryBytes: row.MemoryBytes}
}

// Events returns a page of events, newest first.
func Events(ctx context.Context, s *store.Store, filter store.EventFilter) (api.Page[api.Event], error) {
	limit := filter.Limit
	filter.Limit++
	rows, err := s.ListEvents(ctx, filter)
	rows, cursor := cutPage(rows, limit, func(event store.ListedEvent) int64 { return event.ID })
	return api.Page[api.Event]{NextCursor: cursor, Items: convert(rows, func(row store.ListedEvent) api.Event {
		return api.Event{
			ID: row.ID, Time: row.HappenedAt.Time(), RunID: row.RunID, Run: row.Run, Fleet: row.Fleet, Instance: row.Instance, Message: row.Message,
		}
	})}, err
}
