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
	// Glob matches a whole name, with * and ?.
	Glob string
	// SweepID selects that sweep's points. Without it, no point is listed.
	SweepID string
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

var globToLike = strings.NewReplacer("*", "%", "?", "_")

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
	where.addIf(f.Glob != "", `name LIKE ? ESCAPE '\'`, globToLike.Replace(escapeLike.Replace(strings.ToLower(f.Glob))))
	where.add("sweep_id = ?", f.SweepID)
	for _, tag := range f.Tags {
		if value, name := s.tagOf(tag.Name); tag.Value == nil {
			where.add(value+" IS NOT NULL", name)
		} else {
			where.add(value+" = ?", name, *tag.Value)
		}
	}
	return where
}

// listedRunColumns leave out the configuration, which can be large.
const listedRunColumns = `number, id, project, name, type, user_name, by_admin, priority, status, reason, message, attempt, version, revision,
	workflow_id, submitted_at, started_at, finished_at, held, points, sweep_id, point_index, params, results, outputs_error, git_commit, git_dirty`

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
	err := s.list(ctx, &runs, "SELECT "+listedRunColumns+" FROM runs"+where.sql()+newest, append(where.args, filter.Limit)...)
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

// CountActiveRuns counts a project's unfinished runs by status. A sweep is one, as in lists.
func (s *Store) CountActiveRuns(ctx context.Context, project string) ([]RunCount, error) {
	var counts []RunCount
	err := s.list(ctx, &counts, `SELECT project, status, COUNT(*) AS count, MIN(submitted_at) AS oldest
		FROM runs WHERE project = ? AND finished_at = 0 AND sweep_id = '' GROUP BY project, status`, project)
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
	j.exit_code, j.blocks, j.gpus, j.price, j.created_at, j.started_at, j.finished_at, j.kept_from, j.kept_until, j.queued_at, j.phases,
	CASE WHEN EXISTS (SELECT 1 FROM log_chunks c WHERE c.job_id = j.id) THEN j.log_dropped ELSE j.log_size END AS log_dropped,
	` + fleetForRun + ` AS fleet, i.name AS instance, i.backend, i.region
	FROM jobs j JOIN instances i ON i.id = j.instance_id JOIN runs r ON r.id = j.run_id`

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
