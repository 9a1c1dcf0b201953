package budget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
)

// CheckEvery is the longest pause between two checks of the budgets.
const CheckEvery = 10 * time.Second

// warnAt is the percentage of a budget at which its project is first told.
const warnAt = 80

// Watcher keeps what the store says of every project's budgets up to date. Several processes may each have one.
type Watcher struct {
	Store   *store.Store
	watches map[string]*watch
}

// watch is what a Watcher remembers of one project.
type watch struct {
	meter     meter
	announced []store.BudgetAlert
}

// Check looks at every project once, and reports whether it stored anything. The brokers must then be settled.
func (w *Watcher) Check(ctx context.Context) (stored bool, err error) {
	projects, err := w.Store.AllProjectRules(ctx)
	last := w.watches
	w.watches = map[string]*watch{}
	for _, rules := range projects {
		if len(rules.Policy.V.Budgets)+len(rules.Spent.V) == 0 {
			continue
		}
		project := last[rules.Name]
		if project == nil {
			project = &watch{meter: meter{db: w.Store, project: rules.Name}}
		}
		w.watches[rules.Name] = project
		changed, failed := project.check(ctx, rules)
		stored, err = stored || changed, errors.Join(err, failed)
	}
	return stored, err
}

// Review is Check for one project, whose policy has just changed.
func Review(ctx context.Context, db *store.Store, project string) error {
	rules, err := db.ProjectRules(ctx, project)
	if err != nil {
		return err
	}
	_, err = (&watch{meter: meter{db: db, project: project}}).check(ctx, rules)
	return err
}

func (w *watch) check(ctx context.Context, rules store.ProjectRules) (stored bool, err error) {
	remembered := len(w.meter.settled) > 0
	spent, alerts, err := w.judge(ctx, rules)
	if err != nil || slices.Equal(spent, rules.Spent.V) && slices.EqualFunc(alerts, w.announced, sameAlert) {
		return false, err
	}
	if remembered { // each process has kept sums of its own, so only a full count may change anything
		w.meter.settled, w.meter.until = nil, time.Time{}
		return w.check(ctx, rules)
	}
	if stored, err = w.meter.db.SetSpentBudgets(ctx, rules, spent, alerts); stored {
		w.announced = alerts
	}
	return stored, err
}

func sameAlert(a, b store.BudgetAlert) bool {
	return a.Percent == b.Percent && a.Budget.Name == b.Budget.Name && a.Budget.User == b.Budget.User && a.Budget.Resets.Equal(b.Budget.Resets)
}

func (w *watch) judge(ctx context.Context, rules store.ProjectRules) (spent []placement.SpentBudget, alerts []store.BudgetAlert, err error) {
	now := time.Now()
	lines, err := assess(rules.Policy.V.Budgets, nil, now, w.meter.at(ctx, now))
	for _, b := range lines {
		switch {
		case b.Spent:
			spent = append(spent, placement.SpentBudget{User: b.User, Dollars: b.Unit == api.UnitDollars, Stop: b.Stop, Name: b.Name, Resets: b.Resets})
			alerts = append(alerts, alertOf(rules.Name, b, 100))
		case b.Used >= b.Limit*warnAt/100:
			alerts = append(alerts, alertOf(rules.Name, b, warnAt))
		}
	}
	return spent, alerts, err
}

func alertOf(project string, b api.Budget, percent int) store.BudgetAlert {
	who, share := "Project "+project, strconv.Itoa(percent)+"% of "
	if b.PerUser {
		who = "User " + b.User + " of project " + project
	}
	detail := fmt.Sprintf("Used so far: %s. It resets on %s.", amount(b.Unit, strconv.FormatFloat(b.Used, 'f', 2, 64)), b.Resets.Format(api.DateInMessage))
	switch {
	case b.Spent && b.Stop:
		detail += " Until then, jobs that draw on it are interrupted and do not start."
	case b.Spent:
		detail += " Until then, no job that draws on it starts."
	}
	return store.BudgetAlert{Budget: b, Percent: percent, Title: who + " has used " + share + "the budget of " + b.Name, Detail: detail}
}
