package store

import (
	"context"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// RunFilter selects a page of a project's runs. Empty fields select everything.
type RunFilter struct {
	Project  string
	Statuses []api.RunStatus
	User     string
	Type     spec.Type
	// NamePart matches anywhere in a name.
	NamePart string
	// Tags must all be on a run.
	Tags []TagFilter
	// Before is the Number of the previous page's last run.
	Before int64
	Limit  int
}

// TagFilter asks for a tag, whose name has been checked, with a value or else with any.
type TagFilter struct {
	Name  string
	Value *string
}

// tagOf returns SQL for the value of a run's tag, or NULL, and the argument that it takes.
func (s *Store) tagOf(name string) (expression, argument string) {
	if s.postgres {
		return `json_extract_path_text(CAST(config AS json), 'tags', ?)`, name
	}
	return `json_extract(config, ?)`, `$.tags."` + name + `"`
}

var escapeLike = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

func (s *Store) runsWhere(f RunFilter) conditions {
	var where conditions
	where.add("project = ? AND NOT deleted", f.Project)
	where.addIf(f.Before > 0, "number < ?", f.Before)
	where.addIf(f.User != "", "user_name = ?", f.User)
	where.addIf(f.Type != "", "type = ?", f.Type)
	where.addIf(f.NamePart != "", `name LIKE ? ESCAPE '\'`, "%"+escapeLike.Replace(strings.ToLower(f.NamePart))+"%")
	for _, tag := range f.Tags {
		if value, name := s.tagOf(tag.Name); tag.Value == nil {
			where.add(value+" IS NOT NULL", name)
		} else {
			where.add(value+" = ?", name, *tag.Value)
		}
	}
	return where
}

// ListRuns returns runs, newest first and without their Config.
func (s *Store) ListRuns(ctx context.Context, filter RunFilter) ([]Run, error) {
	const newest = " ORDER BY number DESC LIMIT ?"
	where := s.runsWhere(filter)
	if len(filter.Statuses) > 0 {
		// One index walk for each status costs the same whether that status is rare or is nearly every run's.
		var walks []string
		var args []any
		for _, status := range filter.Statuses {
			one := s.runsWhere(filter)
			one.add("status = ?", status)
			walks = append(walks, "SELECT number FROM (SELECT number FROM runs"+one.sql()+newest+") AS walk")
			args = append(append(args, one.args...), filter.Limit)
		}
		where = conditions{}
		where.add("number IN ("+strings.Join(walks, " UNION ALL ")+newest+")", append(args, filter.Limit)...)
	}
	var runs []Run
	err := s.list(ctx, &runs, `SELECT number, id, project, name, type, user_name, priority, status, reason, message, attempt,
		revision, workflow_id, submitted_at, started_at, finished_at FROM runs`+where.sql()+newest, append(where.args, filter.Limit)...)
	return runs, err
}

// RunCount is how many of a project's runs have one status.
type RunCount struct {
	Project string        `db:"project"`
	Status  api.RunStatus `db:"status"`
	Count   int           `db:"count"`
	// Oldest is the earliest submission among them.
	Oldest Micros `db:"oldest"`
}

// CountActiveRuns counts a project's unfinished runs by status.
func (s *Store) CountActiveRuns(ctx context.Context, project string) ([]RunCount, error) {
	var counts []RunCount
	err := s.list(ctx, &counts, `SELECT project, status, COUNT(*) AS count, MIN(submitted_at) AS oldest
		FROM runs WHERE project = ? AND finished_at = 0 GROUP BY project, status`, project)
	return counts, err
}

// ListedJob is what lists show of a job and its instance.
type ListedJob struct {
	Job
	Fleet    string `db:"fleet"`
	Instance string `db:"instance"`
	Backend  string `db:"backend"`
	Region   string `db:"region"`
}

const selectListedJobs = `SELECT j.id, j.run_id, j.replica, j.attempt, j.node_rank, j.revision, j.status, j.message, j.ready,
	j.exit_code, j.blocks, j.gpus, j.price, j.created_at, j.started_at, j.finished_at, j.kept_from, j.kept_until,
	CASE WHEN EXISTS (SELECT 1 FROM log_chunks c WHERE c.job_id = j.id) THEN j.log_dropped ELSE j.log_size END AS log_dropped,
	i.fleet, i.name AS instance, i.backend, i.region
	FROM jobs j JOIN instances i ON i.id = j.instance_id`

// ListLastJobs returns the jobs of each replica's last attempt, for any number of runs in one query.
// Of a scheduled run it returns only those of the latest trigger.
func (s *Store) ListLastJobs(ctx context.Context, runIDs []string) ([]ListedJob, error) {
	if len(runIDs) == 0 {
		return nil, nil
	}
	var where conditions
	addIn(&where, "r.id", runIDs)
	var jobs []ListedJob
	err := s.list(ctx, &jobs, selectListedJobs+`
		JOIN (SELECT a.run_id, a.replica, MAX(a.attempt) AS attempt
			FROM runs r JOIN jobs a ON a.run_id = r.id AND a.replica >= r.first_replica`+where.sql()+` GROUP BY a.run_id, a.replica) AS latest
		ON latest.run_id = j.run_id AND latest.replica = j.replica AND latest.attempt = j.attempt
		ORDER BY j.replica, j.node_rank`, where.args...)
	return jobs, err
}

// ListJobs returns a run's newest jobs, up to an attempt unless that is 0.
func (s *Store) ListJobs(ctx context.Context, runID string, upToAttempt, limit int) ([]ListedJob, error) {
	var where conditions
	where.add("j.run_id = ?", runID)
	where.addIf(upToAttempt > 0, "j.attempt <= ?", upToAttempt)
	var jobs []ListedJob
	err := s.list(ctx, &jobs, selectListedJobs+where.sql()+` ORDER BY j.attempt DESC, j.replica, j.node_rank LIMIT ?`, append(where.args, limit)...)
	return jobs, err
}

// ListSamples cuts the time that the jobs' samples cover into equal steps, and returns each job's last sample of each step, oldest first.
func (s *Store) ListSamples(ctx context.Context, jobIDs []string, since Micros, steps int) ([]UsageSample, error) {
	if len(jobIDs) == 0 {
		return nil, nil
	}
	var where conditions
	addIn(&where, "job_id", jobIDs)
	where.add("sampled_at >= ?", since)
	var span struct {
		Oldest int64 `db:"oldest"`
		Newest int64 `db:"newest"`
	}
	err := s.get(ctx, &span, `SELECT COALESCE(MIN(sampled_at), 0) AS oldest, COALESCE(MAX(sampled_at), 0) AS newest
		FROM usage_samples`+where.sql(), where.args...)
	if err != nil {
		return nil, err
	}
	where.add("sampled_at <= ?", span.Newest)
	step := (span.Newest-span.Oldest)/int64(steps) + 1
	var samples []UsageSample
	err = s.list(ctx, &samples, `SELECT u.job_id, u.sampled_at, u.cpu_percent, u.memory_bytes, u.gpus FROM usage_samples u
		JOIN (SELECT job_id, MAX(sampled_at) AS sampled_at FROM usage_samples`+where.sql()+` GROUP BY job_id, (sampled_at - ?) / ?) AS kept
		ON kept.job_id = u.job_id AND kept.sampled_at = u.sampled_at ORDER BY u.sampled_at`, append(where.args, span.Oldest, step)...)
	return samples, err
}

// EventFilter selects a page of a project's events. Empty fields select everything.
type EventFilter struct {
	Project, RunID, Fleet string
	Since                 Micros
	// After and Before are IDs of events.
	After, Before int64
	Limit         int
}

// ListedEvent is an event with its run's name.
type ListedEvent struct {
	ID         int64  `db:"id"`
	RunID      string `db:"run_id"`
	Run        string `db:"run"`
	Fleet      string `db:"fleet"`
	Instance   string `db:"instance"`
	HappenedAt Micros `db:"happened_at"`
	Message    string `db:"message"`
}

// ListEvents returns events, newest first. A RunID must be that of one of the project's runs.
func (s *Store) ListEvents(ctx context.Context, filter EventFilter) ([]ListedEvent, error) {
	var where conditions
	where.addIf(filter.RunID == "", "e.project = ?", filter.Project)
	where.addIf(filter.RunID != "", "e.run_id = ?", filter.RunID)
	where.addIf(filter.Fleet != "", "e.fleet = ?", filter.Fleet)
	where.addIf(filter.Since != 0, "e.happened_at >= ?", filter.Since)
	where.addIf(filter.After > 0, "e.id > ?", filter.After)
	where.addIf(filter.Before > 0, "e.id < ?", filter.Before)
	where.add("NOT COALESCE(r.deleted, FALSE)")
	var events []ListedEvent
	err := s.list(ctx, &events, `SELECT e.id, e.run_id, COALESCE(r.name, '') AS run, e.fleet, e.instance, e.happened_at, e.message
		FROM events e LEFT JOIN runs r ON r.id = e.run_id`+where.sql()+` ORDER BY e.id DESC LIMIT ?`, append(where.args, filter.Limit)...)
	return events, err
}
