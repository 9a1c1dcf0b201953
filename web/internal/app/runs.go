package app

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// RunQuery selects runs. Empty fields select everything.
type RunQuery struct {
	// Status is a comma-separated list of statuses, "active" and "finished".
	Status string
	User   string
	Type   spec.Type
	// Name matches any part of a name.
	Name string
	// Glob matches a whole name, with * and ?.
	Glob string
	// Sweep is a name or an ID. With it only that sweep's points are selected, and without it no point is.
	Sweep string
	// Tags are each NAME=VALUE, or NAME for any value. A run must have them all.
	Tags []string
	Paging
}

var (
	activeStatuses   = api.ActiveStatuses()
	finishedStatuses = []api.RunStatus{api.RunDone, api.RunFailed, api.RunTerminated}
	runTypes         = []spec.Type{spec.TypeTask, spec.TypeService, spec.TypeDevEnvironment}
)

func parseStatuses(list string) ([]api.RunStatus, error) {
	var statuses []api.RunStatus
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch status := api.RunStatus(strings.TrimSpace(word)); {
		case status == "":
		case status == "active":
			statuses = append(statuses, activeStatuses...)
		case status == "finished":
			statuses = append(statuses, finishedStatuses...)
		case status.Final() || slices.Contains(activeStatuses, status):
			statuses = append(statuses, status)
		default:
			return nil, refusal.New(refusal.Invalid, "%.64q is not a status: use active, finished, or any of %s", word, listStatuses())
		}
	}
	slices.Sort(statuses)
	return slices.Compact(statuses), nil
}

func listStatuses() string {
	var words []string
	for _, status := range slices.Concat(activeStatuses, finishedStatuses) {
		words = append(words, string(status))
	}
	return strings.Join(words, ", ")
}

const (
	maxTagFilters = 20
	maxGlob       = 100
)

var tagName = grammar{"a tag's name", regexp.MustCompile(`^[A-Za-z0-9_-]{1,60}$`), "1 to 60 letters, digits, underscores and hyphens"}

func parseTags(texts []string) (tags []store.TagFilter, err error) {
	for _, text := range texts {
		name, value, stated := strings.Cut(text, "=")
		if err := cmp.Or(checkRange("the number of tags", len(texts), 0, maxTagFilters), tagName.check(name), checkText(value)); err != nil {
			return nil, err
		}
		tag := store.TagFilter{Name: name}
		if stated {
			tag.Value = &value
		}
		tags = append(tags, tag)
	}
	return tags, nil
}

// filter checks a query.
func (p *Project) filter(ctx context.Context, query RunQuery) (store.RunFilter, error) {
	statuses, badStatus := parseStatuses(query.Status)
	before, limit, badPaging := query.keyset()
	tags, badTag := parseTags(query.Tags)
	if err := cmp.Or(badStatus, badPaging, badTag, checkText(query.User, query.Name, query.Glob), checkRange("the length of glob", len(query.Glob), 0, maxGlob)); err != nil {
		return store.RunFilter{}, err
	}
	if query.Type != "" && !slices.Contains(runTypes, query.Type) {
		return store.RunFilter{}, refusal.New(refusal.Invalid, "%.64q is not a type of run: use one of %s", query.Type, runTypes)
	}
	filter := store.RunFilter{
		Project: p.name, Statuses: statuses, User: query.User, Type: query.Type, NamePart: query.Name, Glob: query.Glob, Tags: tags, Before: before, Limit: limit,
	}
	if query.Sweep == "" {
		return filter, nil
	}
	sweep, err := p.findSweep(ctx, query.Sweep)
	filter.SweepID = sweep.ID
	return filter, err
}

// Runs lists runs, newest first.
func (p *Project) Runs(ctx context.Context, query RunQuery) (api.Page[api.Run], error) {
	filter, err := p.filter(ctx, query)
	if err != nil {
		return api.Page[api.Run]{}, err
	}
	return readmodel.Runs(ctx, p.store, filter)
}

// RunCounts counts the unfinished runs by status.
func (p *Project) RunCounts(ctx context.Context) (map[api.RunStatus]int, error) {
	rows, err := p.store.CountActiveRuns(ctx, p.name)
	counts := map[api.RunStatus]int{}
	for _, row := range rows {
		counts[row.Status] = row.Count
	}
	return counts, err
}

// FindRun returns the row of a run, by ID or by name.
func (p *Project) FindRun(ctx context.Context, run string) (store.Run, error) {
	return p.store.FindRun(ctx, p.name, run)
}

// Run returns a run with its jobs and configuration. Here as everywhere, run is an ID or a name.
func (p *Project) Run(ctx context.Context, run string) (api.Run, error) {
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return api.Run{}, err
	}
	return readmodel.Run(ctx, p.store, row)
}

// Jobs lists the jobs of a run's attempts, newest attempt first, up to an attempt unless that is 0.
func (p *Project) Jobs(ctx context.Context, run string, upToAttempt, limit int) ([]api.Job, error) {
	limit, badLimit := pageSize(limit)
	row, err := p.FindRun(ctx, run)
	if err := cmp.Or(badLimit, checkRange("up_to_attempt", upToAttempt, 0, math.MaxInt32), err); err != nil {
		return nil, err
	}
	return readmodel.Jobs(ctx, p.store, row.ID, upToAttempt, limit)
}

const defaultPoints = 120

// Usage returns at most points readings (a default for 0) of each of a run's present jobs.
func (p *Project) Usage(ctx context.Context, run string, since time.Time, points int) ([]api.Usage, error) {
	points = cmp.Or(points, defaultPoints)
	found, err := p.Run(ctx, run)
	if err := cmp.Or(checkRange("points", points, 1, MaxLimit), err); err != nil {
		return nil, err
	}
	return readmodel.Usage(ctx, p.store, found.Jobs, since, points)
}

// JobUsage is Usage for one job of any attempt. The job must come from this project's Run or Jobs.
func (p *Project) JobUsage(ctx context.Context, job api.Job, points int) (api.Usage, error) {
	usage, err := readmodel.Usage(ctx, p.store, []api.Job{job}, time.Time{}, cmp.Or(points, defaultPoints))
	if err != nil {
		return api.Usage{}, err
	}
	return usage[0], nil
}

// Why explains what a run is waiting for.
func (p *Project) Why(ctx context.Context, run string) (api.Why, error) {
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return api.Why{}, err
	}
	why, err := p.control.Why(ctx, row)
	return withLists(why), err
}

// withLists makes JSON say [] for none.
func withLists(why api.Why) api.Why {
	why.BlockingRuns, why.Hosts = append([]string{}, why.BlockingRuns...), append([]api.HostReason{}, why.Hosts...)
	return why
}

// Queue lists waiting runs in the order in which they are served.
func (p *Project) Queue(ctx context.Context, offset, limit int) (api.Queue, error) {
	limit, err := pageSize(limit)
	if err := cmp.Or(err, checkRange("offset", offset, 0, 1<<30)); err != nil {
		return api.Queue{}, err
	}
	queue, err := p.control.Queue(ctx, p.name, offset, limit)
	queue.Items, queue.Holds = append([]api.QueueEntry{}, queue.Items...), append([]api.Hold{}, queue.Holds...)
	return queue, err
}
