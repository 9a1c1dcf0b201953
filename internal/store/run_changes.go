package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
)

// priorityAdmin is the admin who set the priority of a row of runs, or that of its sweep. It is null if none has.
const priorityAdmin = `COALESCE((SELECT user_name FROM admin_priorities WHERE run_id = runs.id), (SELECT user_name FROM admin_priorities WHERE run_id = runs.sweep_id))`

// withActivePoints selects a run and, if it is a sweep, its active points. It takes the run's ID, project and ID.
const withActivePoints = `(id = ? OR project = ? AND sweep_id = ? AND status IN ` + activeStatuses + `)`

// SetPriority changes an unfinished run's priority, and that of a sweep's active points. It returns the run. It refuses
// to raise one that an admin has set.
func (s *Store) SetPriority(ctx context.Context, id string, priority int) (Run, error) {
	return s.changePriority(ctx, id, func(t *tx, run *Run) error {
		if err := checkRaise(t.list, *run, priority); err != nil {
			return err
		}
		return t.setPriority(run, priority)
	})
}

// SetPriorityAsAdmin is SetPriority for an admin, whose choice only an admin can then raise.
func (s *Store) SetPriorityAsAdmin(ctx context.Context, id string, priority int, admin string) (Run, error) {
	return s.changePriority(ctx, id, func(t *tx, run *Run) error {
		err := t.exec(`INSERT INTO admin_priorities (run_id, user_name) SELECT id, CAST(? AS TEXT) FROM runs WHERE `+withActivePoints+`
			ON CONFLICT (run_id) DO UPDATE SET user_name = excluded.user_name`, admin, run.ID, run.Project, run.ID)
		if err != nil {
			return err
		}
		return t.setPriority(run, priority)
	})
}

// LowerPriority sets a run's priority to a limit, if it is above that.
func (s *Store) LowerPriority(ctx context.Context, id string, limit int) (Run, error) {
	return s.changePriority(ctx, id, func(t *tx, run *Run) error {
		if run.Priority <= limit {
			return nil
		}
		return t.setPriority(run, limit)
	})
}

func (s *Store) changePriority(ctx context.Context, id string, change func(*tx, *Run) error) (run Run, err error) {
	err = s.write(ctx, func(t *tx) error {
		if run, err = t.lockActive(id, "its priority no longer matters"); err != nil {
			return err
		}
		return change(t, &run)
	})
	return run, err
}

func (t *tx) setPriority(run *Run, priority int) (err error) {
	run.Priority = priority
	run.PriorityVersion, err = setVersioned(t, *run, "priority", "priority_version", priority)
	return err
}

// CheckRaise returns the refusal that SetPriority would.
func (s *Store) CheckRaise(ctx context.Context, run Run, priority int) error {
	return checkRaise(s.lister(ctx), run, priority)
}

func checkRaise(list lister, run Run, priority int) error {
	var lower []LimitedRun
	err := list(&lower, `SELECT name, priority, `+priorityAdmin+` AS priority_by FROM runs
		WHERE `+withActivePoints+` AND priority < ? AND `+priorityAdmin+` IS NOT NULL ORDER BY priority, number LIMIT 1`, run.ID, run.Project, run.ID, priority)
	if err != nil || len(lower) == 0 {
		return err
	}
	return refusal.New(refusal.Forbidden, "the admin %s has set the priority of %s, so only an admin may raise it above %d", lower[0].PriorityBy, lower[0].Name, lower[0].Priority)
}

// PriorityAdmin names the admin who set a run's priority, if one has.
func (s *Store) PriorityAdmin(ctx context.Context, id string) (admin string, err error) {
	err = s.get(ctx, &admin, `SELECT COALESCE(`+priorityAdmin+`, '') FROM runs WHERE id = ?`, id)
	return admin, err
}

// SetHeld holds or releases a run that waits, or a sweep with its active points. It returns the run.
func (s *Store) SetHeld(ctx context.Context, id string, held bool) (run Run, err error) {
	err = s.write(ctx, func(t *tx) error {
		if run, err = t.lockActive(id, "it can be neither held nor released"); err != nil {
			return err
		}
		waits := run.Status == api.RunSubmitted || run.Status == api.RunPending || run.Points > 0 && run.Status == api.RunRunning
		if held && !waits {
			return refusal.New(refusal.Conflict, "run %s is %s, and only a run that waits can be held", run.Name, run.Status)
		}
		if run.Held == held && run.Points == 0 {
			return nil
		}
		run.Held = held
		run.HoldVersion, err = setVersioned(t, run, "held", "hold_version", held)
		return err
	})
	return run, err
}

func (t *tx) lockActive(id, otherwise string) (run Run, err error) {
	if err := t.lockRun(id); err != nil {
		return run, err
	}
	err = t.get(&run, `SELECT * FROM runs WHERE id = ? AND finished_at = 0`, id)
	if errors.Is(err, sql.ErrNoRows) {
		err = refusal.New(refusal.Conflict, "the run has finished, so %s", otherwise)
	}
	return run, err
}

// setVersioned sets a column of a run and of its active points, under a version that is higher than any of theirs.
func setVersioned[T int | bool](t *tx, run Run, column, versionColumn string, value T) (version int, err error) {
	const whole = ` WHERE ` + withActivePoints
	if err := t.get(&version, `SELECT MAX(`+versionColumn+`) + 1 FROM runs`+whole, run.ID, run.Project, run.ID); err != nil {
		return 0, err
	}
	t.touch(RunsTopic(run.Project), RunTopic(run.ID))
	return version, t.exec(`UPDATE runs SET `+column+` = ?, `+versionColumn+` = ?`+whole, value, version, run.ID, run.Project, run.ID)
}
