package store

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// ProjectRules is all that bounds a project's runs.
type ProjectRules struct {
	Name   string                        `db:"name"`
	Policy JSON[spec.Policy]             `db:"policy"`
	Spent  JSON[[]placement.SpentBudget] `db:"spent"`
	// Pool names the one whose broker serves it, if any. PoolConfig is zero once that pool is deleted.
	Pool       string          `db:"pool"`
	PoolConfig JSON[spec.Pool] `db:"pool_config"`
	// LimitsChangedAt is 0 once its active runs are known to be within its limits.
	LimitsChangedAt Micros `db:"limits_changed_at"`
}

// InPool is the project's entry in its pool. It is nil for a project that is in none, or is leaving it.
func (r ProjectRules) InPool() *spec.PoolProject {
	for i, member := range r.PoolConfig.V.Projects {
		if member.Name == r.Name {
			return &r.PoolConfig.V.Projects[i]
		}
	}
	return nil
}

const selectRules = `SELECT name, policy, spent, pool, limits_changed_at,
	COALESCE((SELECT config FROM pools WHERE pools.name = projects.pool), '') AS pool_config FROM projects `

// ProjectRules returns those of one project.
func (s *Store) ProjectRules(ctx context.Context, project string) (ProjectRules, error) {
	var rules ProjectRules
	err := s.get(ctx, &rules, selectRules+`WHERE name = ?`, project)
	return rules, orNotFound(err, "there is no project %q", project)
}

// AllProjectRules returns those of every project, in order of name.
func (s *Store) AllProjectRules(ctx context.Context) ([]ProjectRules, error) {
	var all []ProjectRules
	err := s.list(ctx, &all, selectRules+`ORDER BY name`)
	return all, err
}

// UserRules is a project's rules, with what decides which of them bind a user.
type UserRules struct {
	ProjectRules
	ServerAdmin bool `db:"server_admin"`
	// Role is empty for somebody who is no member.
	Role api.Role `db:"role"`
}

// RulesOfUser returns those of a project for a user, who need not exist.
func (s *Store) RulesOfUser(ctx context.Context, project, user string) (UserRules, error) {
	var rules UserRules
	err := s.get(ctx, &rules, `SELECT p.*, EXISTS (SELECT 1 FROM users WHERE name = ? AND admin) AS server_admin,
		COALESCE((SELECT role FROM members WHERE project = p.name AND user_name = ?), '') AS role
		FROM (`+selectRules+`WHERE name = ?) AS p`, user, user, project)
	return rules, orNotFound(err, "there is no project %q", project)
}

// SetPolicy replaces a project's policy. If that changes it, the project's broker is stale.
func (s *Store) SetPolicy(ctx context.Context, project string, policy spec.Policy) error {
	return s.write(ctx, func(t *tx) error {
		text := JSON[spec.Policy]{policy}
		changed, err := t.update(`UPDATE projects SET policy = ?, limits_changed_at = ? WHERE name = ? AND policy <> ?`, text, Now(), project, text)
		if err != nil || !changed {
			return err
		}
		return t.outdateBrokerOf(project)
	})
}

// limitsChanged notes that a project's active runs may now pass their limits.
func (t *tx) limitsChanged(project string) error {
	return t.exec(`UPDATE projects SET limits_changed_at = ? WHERE name = ?`, Now(), project)
}

// limitsChangedEverywhere follows the loss of an admin's rights, after which the limits of every project bind their runs.
func (t *tx) limitsChangedEverywhere() error {
	return t.exec(`UPDATE projects SET limits_changed_at = ?`, Now())
}

// LimitsEnforced notes that a project's active runs are within some rules, unless those have changed again.
func (s *Store) LimitsEnforced(ctx context.Context, rules ProjectRules) error {
	return s.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE projects SET limits_changed_at = 0 WHERE name = ? AND limits_changed_at = ?`, rules.Name, rules.LimitsChangedAt)
	})
}

// LimitedRun is an active run, without its Config.
type LimitedRun struct {
	Run
	// PriorityBy is the admin who set its priority, or else its owner.
	PriorityBy string `db:"priority_by"`
}

// RunsToLimit returns a project's active runs, oldest first.
func (s *Store) RunsToLimit(ctx context.Context, project string) ([]LimitedRun, error) {
	var runs []LimitedRun
	err := s.list(ctx, &runs, `SELECT COALESCE(`+priorityAdmin+`, user_name) AS priority_by, priority_version, `+listedRunColumns+`
		FROM runs WHERE project = ? AND finished_at = 0 ORDER BY number`, project)
	return runs, err
}
