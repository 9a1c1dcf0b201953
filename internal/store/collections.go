package store

import "context"

// UncollectedJobs returns a run's ended jobs whose files are still on their hosts, up to an attempt.
func (s *Store) UncollectedJobs(ctx context.Context, runID string, attempt int) ([]Job, error) {
	var jobs []Job
	err := s.list(ctx, &jobs, `SELECT * FROM jobs WHERE run_id = ? AND attempt <= ? AND uncollected AND finished_at > 0
		ORDER BY attempt, node_rank`, runID, attempt)
	return jobs, err
}

// Collection is what came of collecting a job's files.
type Collection struct {
	Events []string
	// OutputsError says why the outputs are not whole.
	OutputsError string
}

// EndCollection records that nothing more is wanted of a job's host, unless that is recorded already.
func (s *Store) EndCollection(ctx context.Context, run Run, job Job, c Collection) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.lockRun(run.ID); err != nil {
			return err
		}
		first, err := t.update(`UPDATE jobs SET uncollected = FALSE WHERE id = ? AND uncollected`, job.ID)
		if err != nil || !first {
			return err
		}
		if err := t.dropOutputsBefore(job); err != nil {
			return err
		}
		if err := t.runEvents(run, c.Events); err != nil {
			return err
		}
		if err := t.setOutputsError(run, c.OutputsError); err != nil {
			return err
		}
		t.touch(FleetsTopic(run.Project)) // its host may now be idle
		return t.updateCollecting(job.InstanceID)
	})
}

// setOutputsError keeps the first of a gang's, and the first of a sweep's points'.
func (t *tx) setOutputsError(run Run, message string) error {
	if message == "" {
		return nil
	}
	const set = `UPDATE runs SET outputs_error = ? WHERE id = ? AND outputs_error = ''`
	t.touch(RunsTopic(run.Project), RunTopic(run.ID))
	if err := t.exec(set, storable(message), run.ID); err != nil || run.SweepID == "" {
		return err
	}
	t.touch(RunTopic(run.SweepID))
	return t.exec(set, run.Name+": "+storable(message), run.SweepID)
}

// updateCollecting keeps a rented machine from being given back while a job's files are only there.
func (t *tx) updateCollecting(instanceID string) error {
	return t.editInstance(new(Instance), instanceID, func(i *Instance) (string, error) {
		if !i.Rented() {
			return "", ErrUnchanged
		}
		was := i.Collecting
		err := t.get(&i.Collecting, `SELECT EXISTS (SELECT 1 FROM jobs WHERE instance_id = ? AND uncollected)`, i.ID)
		if err == nil && i.Collecting == was {
			err = ErrUnchanged
		}
		return "", err
	})
}

// forgetEarlierAttempts clears what they left on the run's row, as the first job of a later one starts.
func (t *tx) forgetEarlierAttempts(job Job) error {
	if job.Attempt == 1 {
		return nil
	}
	var stale []Run
	err := t.list(&stale, `SELECT sweep_id, outputs_error FROM runs WHERE id = ? AND (results <> '' OR outputs_error <> '')
		AND NOT EXISTS (SELECT 1 FROM jobs WHERE run_id = runs.id AND attempt = ? AND id <> ? AND started_at > 0)`, job.RunID, job.Attempt, job.ID)
	if err != nil || len(stale) == 0 {
		return err
	}
	if err := t.exec(`UPDATE runs SET results = '', outputs_error = '' WHERE id = ?`, job.RunID); err != nil {
		return err
	}
	sweepID := stale[0].SweepID
	if sweepID == "" || stale[0].OutputsError == "" {
		return nil
	}
	if err := t.lockRun(sweepID); err != nil { // so that the next statement sees a point that has just failed
		return err
	}
	t.touch(RunTopic(sweepID))
	return t.exec(`UPDATE runs SET outputs_error = COALESCE((SELECT p.name || ': ' || p.outputs_error FROM runs p
		WHERE p.sweep_id = ? AND p.sweep_id <> '' AND p.outputs_error <> '' ORDER BY p.point_index LIMIT 1), '') WHERE id = ?`, sweepID, sweepID)
}

// SetCommit records the commit that a run's job has cloned. A sweep has that of its latest point.
func (s *Store) SetCommit(ctx context.Context, run Run, commit string) error {
	return s.write(ctx, func(t *tx) error {
		for _, id := range []string{run.ID, run.SweepID} {
			if err := t.exec(`UPDATE runs SET git_commit = ? WHERE id = ? AND git_commit <> ?`, storable(commit), id, storable(commit)); err != nil {
				return err
			}
		}
		t.touch(RunTopic(run.ID))
		return nil
	})
}
