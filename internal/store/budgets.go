package store

import (
	"context"
	"reflect"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
)

// hoursWithin is the SQL for the part of the time from start to end that lies in the span w. An end of 0 has yet to come.
func hoursWithin(start, end string) string {
	return `CASE WHEN ` + start + ` > 0 AND ` + start + ` < w.until AND (` + end + ` = 0 OR ` + end + ` > w.since) THEN
		CAST(CASE WHEN ` + end + ` = 0 OR ` + end + ` > w.until THEN w.until ELSE ` + end + ` END
			- CASE WHEN ` + start + ` < w.since THEN w.since ELSE ` + start + ` END AS DOUBLE PRECISION) / 3600000000 ELSE 0 END`
}

const spanOfTime = `(SELECT CAST(? AS BIGINT) AS since, CAST(? AS BIGINT) AS until) AS w`

// HeldByUser sums, by owner, what a project's runs held between two times on any project's hosts. It reads only the
// runs that were active since the first.
func (s *Store) HeldByUser(ctx context.Context, project string, from, to Micros) (map[string]api.Spend, error) {
	var sums []struct {
		User     string  `db:"user_name"`
		Dollars  float64 `db:"dollars"`
		GPUHours float64 `db:"gpu_hours"`
	}
	// The project is compared through || so that the runs are found by their end, and not among all that it ever had.
	err := s.list(ctx, &sums, `SELECT user_name, SUM(price * hours) AS dollars, SUM(gpus * hours) AS gpu_hours FROM (
			SELECT r.user_name, j.price, j.gpus, `+hoursWithin("j.created_at", "j.finished_at")+` + `+hoursWithin("j.kept_from", "j.kept_until")+` AS hours
			FROM `+spanOfTime+` CROSS JOIN runs r CROSS JOIN jobs j
			WHERE j.run_id = r.id AND (r.finished_at = 0 OR r.finished_at > ?) AND r.project || '' = ?
		) AS held WHERE hours > 0 GROUP BY user_name`, from, to, from, project)
	if err != nil {
		return nil, err
	}
	held := make(map[string]api.Spend, len(sums))
	for _, sum := range sums {
		held[sum.User] = api.Spend{Dollars: sum.Dollars, GPUHours: sum.GPUHours}
	}
	return held, nil
}

// RentBetween is the dollars that a project's rented machines and volumes cost between two times, busy or not.
func (s *Store) RentBetween(ctx context.Context, project string, from, to Micros) (dollars float64, err error) {
	err = s.get(ctx, &dollars, `SELECT COALESCE(SUM(i.price * `+hoursWithin("i.rented_at", "i.terminated_at")+`), 0)
		FROM `+spanOfTime+` CROSS JOIN instances i WHERE i.project = ? AND (i.terminated_at = 0 OR i.terminated_at > ?)`, from, to, project, from)
	if err != nil {
		return 0, err
	}
	volumes, err := s.VolumeCosts(ctx, Window{Project: project, From: from, To: to})
	for _, volume := range volumes {
		dollars += volume.Dollars
	}
	return dollars, err
}

// BudgetAlert says that a percentage of a budget is used.
type BudgetAlert struct {
	Budget        api.Budget
	Percent       int
	Title, Detail string
}

// SetSpentBudgets replaces the list of a project's spent budgets, and announces the alerts that are new in their
// periods. If the list changes, the project's broker is stale. It stores nothing if the policy or the list is no longer
// that of the rules from which they were worked out, so that a slow process cannot undo what a quicker one found.
func (s *Store) SetSpentBudgets(ctx context.Context, from ProjectRules, spent []placement.SpentBudget, alerts []BudgetAlert) (stored bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		var now ProjectRules
		if err := t.get(&now, t.forChange(selectRules+`WHERE name = ?`), from.Name); err != nil {
			return err
		}
		if stored = reflect.DeepEqual(now.Policy, from.Policy) && slices.Equal(now.Spent.V, from.Spent.V); !stored {
			return nil
		}
		for _, alert := range alerts {
			if err := t.announce(from.Name, alert); err != nil {
				return err
			}
		}
		if err := t.exec(`DELETE FROM budget_alerts WHERE project = ? AND resets_at < ?`, from.Name, Now()); err != nil || slices.Equal(spent, now.Spent.V) {
			return err
		}
		if err := t.exec(`UPDATE projects SET spent = ? WHERE name = ?`, JSON[[]placement.SpentBudget]{spent}, from.Name); err != nil {
			return err
		}
		return t.outdateBrokerOf(from.Name)
	})
	return stored && err == nil, err
}

func (t *tx) announce(project string, alert BudgetAlert) error {
	b := alert.Budget
	news, err := t.update(`INSERT INTO budget_alerts (project, budget, user_name, resets_at, percent) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (project, budget, user_name, resets_at) DO UPDATE SET percent = excluded.percent WHERE budget_alerts.percent < excluded.percent`,
		project, b.Name, b.User, At(b.Resets), alert.Percent)
	if err != nil || !news {
		return err
	}
	if err := t.fleetEvent(project, "", "", alert.Title+". "+alert.Detail); err != nil {
		return err
	}
	return t.notify(project, func() (*api.Message, string, error) {
		return &api.Message{Event: api.EventBudget, Title: alert.Title, Detail: alert.Detail, Budget: &b}, "", nil
	})
}
