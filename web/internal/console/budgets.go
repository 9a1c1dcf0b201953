package console

import "github.com/berth-run/berth/internal/api"

// budgetView is a budget as a bar, whose whole length is its limit.
type budgetView struct{ api.Budget }

func readBudgets(v *visit) (views []budgetView, err error) {
	budgets, err := v.project.Budgets(v.ctx)
	for _, budget := range budgets {
		views = append(views, budgetView{budget})
	}
	return views, err
}

// Part is how much of the bar an amount fills.
func (b budgetView) Part(amount float64) float64 { return min(amount/b.Limit, 1) }

// Amount writes a number in the budget's unit.
func (b budgetView) Amount(amount float64) string {
	if b.Unit == api.UnitDollars {
		return dollars(amount)
	}
	return hours(amount)
}

// Tone warns of a budget that is on course to be spent.
func (b budgetView) Tone() string {
	switch {
	case b.Spent:
		return "error"
	case !b.RunsOut.IsZero():
		return "warning"
	}
	return "good"
}
