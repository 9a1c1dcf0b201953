package budget

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

const (
	// settleTime is how long after it happens a job's start or end is usually in the store.
	settleTime = time.Minute
	// recountEvery is how long a sum of past jobs is used. It is wrong only by what berthd heard of late.
	recountEvery = 10 * time.Minute
)

// meter measures one project's usage. It keeps the sum of each period's jobs, so that a later reading adds only the recent ones.
type meter struct {
	db      *store.Store
	project string
	// settled has, by the start of each period, the users' usage from then to until.
	settled map[store.Micros]map[string]api.Spend
	until   time.Time
}

// at returns the measure as of a time. It reads each span once.
func (m *meter) at(ctx context.Context, now time.Time) measure {
	if now.Sub(m.until) > recountEvery {
		m.settled, m.until = map[store.Micros]map[string]api.Spend{}, now.Add(-settleTime)
	}
	readings := map[store.Micros]usage{}
	return func(from time.Time) (_ usage, err error) {
		start := store.At(from)
		if readings[start] == nil {
			readings[start], err = m.read(ctx, start, store.At(now))
		}
		return readings[start], err
	}
}

func (m *meter) read(ctx context.Context, from, now store.Micros) (_ usage, err error) {
	split := max(from, store.At(m.until))
	if m.settled[from] == nil {
		if m.settled[from], err = m.db.HeldByUser(ctx, m.project, from, split); err != nil {
			return nil, err
		}
	}
	recent, err := m.db.HeldByUser(ctx, m.project, split, now)
	if err != nil {
		return nil, err
	}
	used, whole := usage{}, api.Spend{}
	for _, part := range []map[string]api.Spend{m.settled[from], recent} {
		for user, spend := range part {
			used[user] = used[user].Plus(spend)
			whole.GPUHours += spend.GPUHours
		}
	}
	whole.Dollars, err = m.db.RentBetween(ctx, m.project, from, now)
	used[""] = whole
	return used, err
}

// Report returns how a project's budgets stand now, with their forecasts.
func Report(ctx context.Context, db *store.Store, project string) ([]api.Budget, error) {
	rules, err := db.ProjectRules(ctx, project)
	if err != nil {
		return nil, err
	}
	members, err := db.Members(ctx, project)
	if err != nil {
		return nil, err
	}
	var submitters []string
	for _, member := range members {
		if member.Role.Covers(api.RoleUser) {
			submitters = append(submitters, member.User)
		}
	}
	now := time.Now()
	since := (&meter{db: db, project: project}).at(ctx, now)
	lines, err := assess(rules.Policy.V.Budgets, submitters, now, since)
	for i := 0; err == nil && i < len(lines); i++ {
		err = forecast(&lines[i], now, since)
	}
	return lines, err
}
