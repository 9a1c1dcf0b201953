// Package budget works out how a project's budgets stand, and keeps the store's list of the spent ones up to date.
package budget

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// usage is what was drawn on budgets over some time, by user. The whole project's is under the empty name.
type usage map[string]api.Spend

// measure returns the usage from a time until now.
type measure func(from time.Time) (usage, error)

// assess returns a line for each budget, in their order. One that is per user has a line for each of the members and
// for anybody else who has drawn on it, by name.
func assess(budgets []spec.Budget, members []string, now time.Time, since measure) ([]api.Budget, error) {
	lines := []api.Budget{}
	for _, b := range budgets {
		line := api.Budget{Period: b.Period, PerUser: b.PerUser, Stop: b.Stop, Unit: api.UnitGPUHours, Limit: b.GPUHours}
		if b.Dollars > 0 {
			line.Unit, line.Limit = api.UnitDollars, b.Dollars
		}
		line.Name = amount(line.Unit, strconv.FormatFloat(line.Limit, 'f', -1, 64)) + " a " + string(b.Period)
		line.From, line.Resets = b.Period.Around(now)
		used, err := since(line.From)
		if err != nil {
			return nil, err
		}
		users := []string{""}
		if b.PerUser {
			users = slices.AppendSeq(slices.Clone(members), maps.Keys(used))
			slices.Sort(users)
			users = slices.DeleteFunc(slices.Compact(users), func(user string) bool { return user == "" })
		}
		for _, line.User = range users {
			line.Used = used.of(line)
			line.Spent = line.Used >= line.Limit
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// of returns the part that counts against a budget.
func (u usage) of(b api.Budget) float64 {
	if b.Unit == api.UnitDollars {
		return u[b.User].Dollars
	}
	return u[b.User].GPUHours
}

func amount(unit api.BudgetUnit, number string) string {
	if unit == api.UnitDollars {
		return "$" + number
	}
	return number + " GPU-hours"
}

// forecast carries a budget's recent pace on to the end of its period.
func forecast(b *api.Budget, now time.Time, since measure) error {
	span := 24 * time.Hour
	if b.Period == spec.PeriodDay {
		span = time.Hour
	}
	recent, err := since(now.Add(-span))
	perHour := recent.of(*b) / span.Hours()
	if b.Forecast = b.Used + perHour*b.Resets.Sub(now).Hours(); !b.Spent && b.Forecast > b.Limit {
		b.RunsOut = now.Add(time.Duration((b.Limit - b.Used) / perHour * float64(time.Hour))).UTC().Truncate(time.Second)
	}
	return err
}
