package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

// AttachInterval is how often an open connection to a job is noted, for inactivity_duration.
const AttachInterval = 5 * time.Second

// ErrNoLease means that a job's lease has been given back, so the job must not start.
var ErrNoLease = errors.New("the job's lease is no longer held")

// Job is one rank of one attempt.
type Job struct {
	ID          string             `db:"id"`
	RunID       string             `db:"run_id"`
	Replica     int                `db:"replica"`
	Attempt     int                `db:"attempt"`
	Rank        int                `db:"node_rank"`
	Revision    int                `db:"revision"`
	LeaseID     int64              `db:"lease_id"`
	InstanceID  string             `db:"instance_id"`
	Blocks      JSON[[]int]        `db:"blocks"`
	GPUs        int                `db:"gpus"`
	Price       float64            `db:"price"`
	Work        string             `db:"work"`
	Status      api.JobStatus      `db:"status"`
	Ready       bool               `db:"ready"`
	Stopping    bool               `db:"stopping"`
	ExitCode    *int               `db:"exit_code"`
	Message     string             `db:"message"`
	Outcome     JSON[wire.Outcome] `db:"outcome"`
	SealedMasks []byte             `db:"sealed_masks"`
	LogSize     int64              `db:"log_size"`
	LogDropped  int64              `db:"log_dropped"`
	AttachedAt  Micros             `db:"attached_at"`
	CreatedAt   Micros             `db:"created_at"`
	StartedAt   Micros             `db:"started_at"`
	FinishedAt  Micros             `db:"finished_at"`
	KeptFrom    Micros             `db:"kept_from"`
	KeptUntil   Micros             `db:"kept_until"`
	// QueuedAt is when the wait for its lease began. Only a lease's first job has it.
	QueuedAt Micros       `db:"queued_at"`
	Tagged   JSON[Tagged] `db:"tagged"`
	// Uncollected says that it has outputs or a checkpoint, which have yet to be collected from its host.
	Uncollected bool               `db:"uncollected"`
	Phases      JSON[[]PhaseEntry] `db:"phases"`
}

// Job returns a job by ID.
func (s *Store) Job(ctx context.Context, id string) (Job, error) {
	var job Job
	err := s.get(ctx, &job, `SELECT * FROM jobs WHERE id = ?`, id)
	return job, orNotFound(err, "there is no job %s", id)
}

// LiveJobs returns a run's unfinished jobs, by replica and rank.
func (s *Store) LiveJobs(ctx context.Context, runID string) ([]Job, error) {
	var jobs []Job
	err := s.list(ctx, &jobs, `SELECT * FROM jobs WHERE run_id = ? AND finished_at = 0 ORDER BY replica, node_rank`, runID)
	return jobs, err
}

// LiveJobIDsOn lists the unfinished jobs of an instance.
func (s *Store) LiveJobIDsOn(ctx context.Context, instanceID string) ([]string, error) {
	var ids []string
	err := s.list(ctx, &ids, `SELECT id FROM jobs WHERE instance_id = ? AND finished_at = 0`, instanceID)
	return ids, err
}

// JobQuery picks one job of a run. An unset attempt is the last; an unset replica is the first that is
// live, or else the last.
type JobQuery struct {
	Replica, Attempt *int
	Rank             int
}

// FindJob returns the job that a query picks, and whether there is one.
func (s *Store) FindJob(ctx context.Context, runID string, query JobQuery) (job Job, found bool, err error) {
	replica, attempt := -1, -1
	if query.Replica != nil {
		replica = *query.Replica
	}
	if query.Attempt != nil {
		attempt = *query.Attempt
	}
	err = s.get(ctx, &job, `SELECT * FROM jobs WHERE run_id = ? AND node_rank = ? AND ? IN (replica, -1) AND ? IN (attempt, -1)
		ORDER BY finished_at > 0, CASE WHEN finished_at = 0 THEN replica ELSE -replica END, attempt DESC LIMIT 1`,
		runID, query.Rank, replica, attempt)
	if errors.Is(err, sql.ErrNoRows) {
		return Job{}, false, nil
	}
	return job, err == nil, err
}

// lockRun comes first in every transaction that changes both a job and its run, so that they cannot deadlock.
func (t *tx) lockRun(id string) error {
	if !t.store.postgres {
		return nil
	}
	return t.get(new(string), `SELECT id FROM runs WHERE id = ? FOR NO KEY UPDATE`, id)
}

// BeginJob records a job before its host hears of it, and returns the row, which may be an earlier call's.
func (s *Store) BeginJob(ctx context.Context, project string, job Job, masks []string) (Job, error) {
	job.Status, job.CreatedAt = api.JobProvisioning, Now()
	var err error
	if job.SealedMasks, err = seal(s, "job/"+job.ID, masks); err != nil {
		return Job{}, err
	}
	err = s.write(ctx, func(t *tx) error {
		if err := t.lockRun(job.RunID); err != nil {
			return err
		}
		if err := t.get(&job, `SELECT * FROM jobs WHERE id = ?`, job.ID); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		leased, err := t.update(`UPDATE runs SET attempt = CASE WHEN attempt < ? THEN ? ELSE attempt END,
			status = CASE WHEN status = 'pending' THEN 'provisioning' ELSE status END,
			message = CASE WHEN status = 'pending' THEN '' ELSE message END, waiting_on = ''
			WHERE id = ? AND version < ? AND EXISTS (SELECT 1 FROM leases WHERE project = ? AND id = ? AND run_id = ? AND replica = ? AND body <> '')`,
			job.Attempt, job.Attempt, job.RunID, ReapVersion, project, job.LeaseID, job.RunID, job.Replica)
		if err != nil {
			return err
		}
		if !leased {
			return ErrNoLease
		}
		if err := t.takeOverKept(job); err != nil {
			return err
		}
		if job.QueuedAt, err = t.queuedAt(project, job); err != nil {
			return err
		}
		if job.Phases.V, err = t.rentPhase(job); err != nil {
			return err
		}
		t.touch(RunsTopic(project), RunTopic(job.RunID), FleetsTopic(project))
		err = t.exec(`INSERT INTO jobs (id, run_id, replica, attempt, node_rank, revision, lease_id, instance_id, blocks, gpus, price,
			status, sealed_masks, created_at, work, uncollected, queued_at, tagged, phases) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			job.ID, job.RunID, job.Replica, job.Attempt, job.Rank, job.Revision,
			job.LeaseID, job.InstanceID, job.Blocks, job.GPUs, job.Price, job.Status, job.SealedMasks, job.CreatedAt, job.Work, job.Uncollected, job.QueuedAt, job.Tagged,
			job.Phases)
		if err != nil || !job.Uncollected {
			return err
		}
		return t.updateCollecting(job.InstanceID)
	})
	return job, err
}

// Masks returns the secrets that a job's log must hide.
func (s *Store) Masks(job Job) ([]string, error) {
	return unseal[[]string](s, "job/"+job.ID, job.SealedMasks)
}

// StartJob records that a job's command has started, and reports whether that was news.
func (s *Store) StartJob(ctx context.Context, project string, job Job, at Micros, event string) (started bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		if err := t.lockRun(job.RunID); err != nil {
			return err
		}
		started, err = t.update(`UPDATE jobs SET status = 'running', started_at = ? WHERE id = ? AND status = 'provisioning'`, at, job.ID)
		if err != nil || !started {
			return err
		}
		err = t.exec(`UPDATE runs SET status = CASE WHEN status IN ('pending', 'provisioning') THEN 'running' ELSE status END,
			started_at = CASE WHEN started_at = 0 THEN ? ELSE started_at END WHERE id = ?`, at, job.RunID)
		if err != nil {
			return err
		}
		if err := t.forgetEarlierAttempts(job); err != nil {
			return err
		}
		t.touch(RunsTopic(project))
		return t.runEvent(project, job.RunID, event)
	})
	return started, err
}

// JobEnd is how a job ended.
type JobEnd struct {
	Outcome wire.Outcome
	Event   string
	// Release also records the replica's last release, if the outcome that stands allows it.
	Release bool
}

// EndJob records a job's end and returns its outcome. If two watchers disagree, the first one's stands.
// The job ended now, unless its FinishedAt says earlier.
func (s *Store) EndJob(ctx context.Context, project string, job Job, end JobEnd) (wire.Outcome, error) {
	end.Outcome.Message = storable(end.Outcome.Message)
	outcome, status := JSON[wire.Outcome]{end.Outcome}, api.JobFailed
	if end.Outcome.Succeeded() {
		status = api.JobDone
	} else if end.Outcome.Ending == wire.Stopped {
		status = api.JobTerminated
	}
	err := s.write(ctx, func(t *tx) error {
		at := max(cmp.Or(job.FinishedAt, Now()), job.CreatedAt, job.StartedAt)
		releases := end.Release && end.Outcome.AllowsRelease()
		first, err := t.update(`UPDATE jobs SET status = ?, ready = FALSE, exit_code = ?, message = ?, outcome = ?, finished_at = ?, uncollected = ?
			WHERE id = ? AND finished_at = 0`, status, end.Outcome.ExitCode, end.Outcome.Message, outcome, at, end.Outcome.Uncollected, job.ID)
		switch {
		case err != nil:
		case first:
			t.touch(RunsTopic(project), FleetsTopic(project), LogTopic(job.ID))
			if err = t.runEventAt(at, project, job.RunID, end.Event); err == nil && !releases {
				err = t.beginKeeping(job.ID)
			}
			if err == nil && job.Uncollected && !end.Outcome.Uncollected {
				err = t.updateCollecting(job.InstanceID)
			}
		default:
			err = t.get(&outcome, `SELECT outcome FROM jobs WHERE id = ?`, job.ID)
		}
		if err != nil || !end.Release || !outcome.V.AllowsRelease() {
			return err
		}
		return t.recordDemand(wire.Demand{Key: placement.Key{Run: job.RunID, Replica: job.Replica}, Seq: wire.LastSeq})
	})
	if err != nil {
		return wire.Outcome{}, fmt.Errorf("record the end of job %s: %w", job.ID, err)
	}
	return outcome.V, nil
}

// SetReady puts a service's job into traffic or takes it out. One that is stopping stays out.
func (s *Store) SetReady(ctx context.Context, project string, job Job, ready bool, event string) error {
	return s.write(ctx, func(t *tx) error {
		changed, err := t.update(`UPDATE jobs SET ready = ? WHERE id = ? AND ready <> ? AND finished_at = 0 AND NOT stopping`, ready, job.ID, ready)
		if err != nil || !changed {
			return err
		}
		t.touch(RunsTopic(project))
		return t.runEvent(project, job.RunID, event)
	})
}

// SetStopping takes a job out of traffic for good.
func (s *Store) SetStopping(ctx context.Context, ref wire.JobRef) error {
	return s.write(ctx, func(t *tx) error {
		t.touch(RunTopic(ref.RunID))
		return t.exec(`UPDATE jobs SET stopping = TRUE, ready = FALSE WHERE id = ?`, ref.ID())
	})
}

// SetAttached notes that someone is connected to a job now.
func (s *Store) SetAttached(ctx context.Context, jobID string) error {
	return s.write(ctx, func(t *tx) error { return t.exec(`UPDATE jobs SET attached_at = ? WHERE id = ?`, Now(), jobID) })
}
